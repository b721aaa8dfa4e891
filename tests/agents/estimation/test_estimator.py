"""Exact enumeration, control variates and intervals."""

import numpy as np
import pytest

import ahtenv
from ahtenv.core.streams import Purpose, make_episode_keys
from ahtenv_agents import make_policy
from ahtenv_agents.estimation.estimator import estimate_mean, estimate_return, sample_episodes
from ahtenv_agents.estimation.exact import enumerate_beliefs
from ahtenv_agents.estimation.intervals import MeanEstimate, compute_mean_interval, compute_rate_interval


def compute_tree_value(policy, table, costs, weights, step):
    """Return the expected return from the unnormalised `weights`, times their sum, over every outcome sequence."""
    stop_reward = -30 * (weights.sum() - weights.max())
    if step == policy.problem.objective.horizon:
        return stop_reward
    *probabilities, stop_probability = policy.probabilities(policy.problem.state(np.log(weights), step))[0]
    return stop_probability * stop_reward + sum(
        probability * (compute_tree_value(policy, table, costs, after, step + 1) - costs[a] * after.sum())
        for a, probability in enumerate(probabilities)
        if probability
        for after in weights * table[a].T
    )


@pytest.mark.parametrize("name", ["random", "klz", "chernoff"])
def test_enumeration_matches_outcome_tree(name):
    rng = np.random.default_rng(2)
    table, costs = rng.dirichlet(np.ones(2) / 2, (2, 3)), rng.uniform(0.5, 2, 2)
    problem = ahtenv.make_problem("AHTStopping-v0", likelihoods=table, costs=costs, penalty=30, max_steps=5)
    policy = make_policy(name, problem)
    expected = compute_tree_value(policy, table, costs, np.full(3, 1 / 3), 0)
    assert enumerate_beliefs(policy).totals[0] == pytest.approx(expected)


def test_control_variates_reduce_variance_and_keep_coverage():
    policy = make_policy("ope", ahtenv.make_problem("AHT-v0", horizon=10))
    keys, expected = make_episode_keys(0, 40 * 250, Purpose.EVALUATION), enumerate_beliefs(policy).totals[0]
    corrected, uncorrected = estimate_return(policy, keys, budget=0).returns, sample_episodes(policy, keys)[0].returns
    assert corrected.var() < uncorrected.var() / 10
    assert sum(low <= expected <= high for low, high in map(compute_mean_interval, corrected.reshape(40, -1))) >= 34


def test_gaussian_control_variates_are_unbiased():
    """Each reading of N(0, 1) against N(1, 1) adds a divergence of ½ to the confidence."""
    policy = make_policy("js", ahtenv.make_problem("AHT-v0", means=[[0, 1]], horizon=8))
    returns = estimate_return(policy, make_episode_keys(0, 2000, Purpose.EVALUATION)).returns
    assert returns.mean() == pytest.approx(0.5, abs=4 * returns.std() / 2000**0.5)
    assert returns.std() < 0.1


def test_control_variates_ignore_batch_size():
    policy, keys = make_policy("ope", ahtenv.make_problem("AHTStopping-v0")), make_episode_keys(0, 40)
    unbatched, batched = (estimate_return(policy, keys, size, budget=0) for size in (40, 7))
    np.testing.assert_allclose(batched.totals, unbatched.totals, rtol=1e-4)


def test_episode_keys_are_disjoint_by_purpose():
    assert len({key for purpose in Purpose for key in make_episode_keys(0, 100, purpose)}) == 100 * len(Purpose)


def test_rate_interval_with_zero_events():
    assert compute_rate_interval(np.zeros(100)) == pytest.approx((0, 1 - 0.025**0.01))


@pytest.mark.parametrize("factor", [1e-6, 1e6])
def test_control_variates_are_unit_invariant(factor):
    def estimate_scaled(unit):
        problem = ahtenv.make_problem("AHTStopping-v0", costs=unit, penalty=100 * unit, max_steps=8)
        return (
            estimate_return(make_policy("js:threshold=0.9", problem), make_episode_keys(0, 50), budget=0).returns / unit
        )

    np.testing.assert_allclose(estimate_scaled(factor), estimate_scaled(1.0), rtol=1e-3)


@pytest.mark.parametrize("sd", [1e-9, 1e-4])
def test_low_noise_return_equals_divergence(sd):
    policy = make_policy("js", ahtenv.make_problem("AHT-v0", means=[[0, 1]], sds=sd, horizon=3))
    assert estimate_return(policy, make_episode_keys(0, 100)).returns.mean() == pytest.approx(0.5 / sd**2, rel=1e-4)


def test_rare_losses_give_poisson_score_interval():
    losses = -1e5 * (np.arange(100_000) < 5)
    low, _ = MeanEstimate.from_values(losses, below=(1e5, 1e5)).interval
    assert low == pytest.approx(-(5 + 1.96**2 / 2 + 1.96 * np.sqrt(5 + 1.96**2 / 4)), rel=1e-3)


def test_intervals_cover_rare_horizon_episodes():
    """One episode in 450 reaches the horizon, with a risk that more than doubles the expected cost."""
    problem = ahtenv.make_problem("AHTStopping-v0", likelihoods=[[[0.9, 0.1], [0.1, 0.9]]], penalty=1e7, max_steps=22)
    policy = make_policy("js", problem)
    expected = enumerate_beliefs(policy).totals[0]
    samples = (sample_episodes(policy, make_episode_keys(seed, 1000))[0] for seed in range(20))
    intervals = [estimate_mean(problem, sample).interval for sample in samples]
    assert sum(low <= expected <= high for low, high in intervals) >= 18
