"""The general baselines, reference their definitions and reference values."""

from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from scipy.special import rel_entr

import ahtenv
from ahtenv.core.streams import Purpose, make_episode_keys
from ahtenv.models.contexts import Context
from ahtenv_agents import evaluate, make_policy
from ahtenv_agents.baselines import designs
from ahtenv_agents.estimation.exact import enumerate_beliefs
from ahtenv_agents.estimation.rollouts import run_rollouts

GENERAL_BASELINES = ["random", "js", "ejs", "ope", "klz", "chernoff", "mgf", "two-phase", "two-phase-mixture"]


@pytest.mark.parametrize(
    ("name", "long_return", "short_return", "cost"),
    [("js", 0.3325, 0.4845, 20.204), ("ejs", 0.6896, 0.6340, 14.627), ("klz", 0.9251, 0.6857, 13.833)],
)
def test_reference_values(name, long_return, short_return, cost):
    def compute_return(env, **arguments):
        return enumerate_beliefs(make_policy(name, ahtenv.make_problem(env, **arguments)), 10**9).totals[0]

    assert round(compute_return("AHT-v0"), 4) == long_return
    assert round(compute_return("AHT-v0", horizon=10), 4) == short_return
    assert round(-compute_return("AHTStopping-v0"), 3) == cost


def test_ope_reference_values():
    """`ope` is stochastic and reaches too many beliefs to enumerate quickly, except at the short horizon."""
    cases = [("AHT-v0", {}, 0.8392), ("AHT-v0", {"horizon": 10}, 0.6268), ("AHTStopping-v0", {}, -15.423)]
    for env, arguments, expected in cases:
        low, high = evaluate(ahtenv.make_problem(env, **arguments), ["ope"], 3000)[0].return_ci95
        assert (low + high) / 2 == pytest.approx(expected, abs=high - low + 5e-5)


@pytest.mark.parametrize("seed", range(5))
def test_js_and_ejs_maximise_divergence_per_cost(seed):
    rng = np.random.default_rng(seed)
    table, costs, beliefs = (rng.dirichlet(np.ones(3), (6, 4)), rng.uniform(1, 2, 6), rng.dirichlet(np.ones(4), 30))
    problem = ahtenv.make_problem("AHTStopping-v0", likelihoods=table, costs=costs)
    for rho in beliefs:
        mixture = np.einsum("m,kmy->ky", rho, table)[:, None]
        others = (mixture - rho[:, None] * table) / (1 - rho[:, None])
        for name, reference in (("js", mixture), ("ejs", others)):
            scores = rel_entr(table, reference).sum(axis=2) @ rho
            assert make_policy(name, problem).act(problem.state(np.log(rho)), rng) == (scores / costs).argmax()


def test_mgf_minimises_metric():
    rng = np.random.default_rng(0)
    table, beliefs = rng.dirichlet(np.ones(3), (6, 4)), rng.dirichlet(np.ones(4), 30)
    problem = ahtenv.make_problem("AHT-v0", likelihoods=table)
    actions = make_policy("mgf:s=0.3", problem).act(problem.state(np.log(beliefs)))
    for rho, action in zip(beliefs, actions, strict=True):
        i = rho.argmax()
        metric = sum(rho[j] ** 0.3 * (table[:, i] ** 0.7 * table[:, j] ** 0.3).sum(axis=1) for j in {0, 1, 2, 3} - {i})
        assert action == metric.argmin()


def test_default_verification_designs():
    model = ahtenv.make_problem("AHT-v0").model
    actual_designs = [designs.solve_verification_design(model, leader) for leader in range(3)]
    np.testing.assert_allclose(actual_designs, [[0, 0, 0.5, 0.5], [1, 0, 0, 0], [0, 1, 0, 0]], atol=1e-9)


def test_exploration_design_matches_grid_search():
    table = np.random.default_rng(1).dirichlet(np.ones(2), (3, 4))
    pairs = np.array([rel_entr(table[:, i], table[:, j]).sum(axis=1) for i in range(4) for j in range(4) if i != j])
    grid = np.array([(a, b, 100 - a - b) for a in range(101) for b in range(101 - a)]) / 100
    design = designs.solve_exploration_design(ahtenv.make_problem("AHT-v0", likelihoods=table).model)
    assert (pairs @ design).min() >= (grid @ pairs.T).min(axis=1).max() * (1 - 1e-3)


@pytest.mark.parametrize("name", GENERAL_BASELINES)
@pytest.mark.parametrize(
    "arguments",
    [
        {"likelihoods": [[[1, 0], [0, 1], [0, 1]], [[0.5, 0.5], [1, 0], [0, 1]]]},
        {"prior": [0.5, 0, 0.5], "costs": [0, 1, 1, 2]},
        {"means": [[0, 1, 1], [0, 0, 2]], "loss": [[0, 100, 900], [100, 0, 100], [100, 100, 0]]},
    ],
    ids=["noiseless tests", "zeros", "gaussian"],
)
def test_baselines_stop_at_low_risk(name, arguments):
    policy = make_policy(name, ahtenv.make_problem("AHTStopping-v0", **arguments))
    for step in run_rollouts(policy, make_episode_keys(0, 50, Purpose.EVALUATION)):
        assert np.isfinite(step.rewards).all()
        assert (step.actions[step.done] == len(policy.problem.actions) - 1).all()
        assert (step.rewards[step.done] >= -1.001).all()


def test_tuned_threshold_matches_grid_search():
    problem = ahtenv.make_problem("AHTStopping-v0")
    thresholds = ["tuned", 0.98, 0.99, 0.995, 0.998, 0.999]
    tuned, *fixed = evaluate(problem, [f"klz:threshold={threshold}" for threshold in thresholds], 2)
    assert tuned.return_mean >= max(result.return_mean for result in fixed) - 0.02


def test_predict_matches_exact_beliefs():
    envs = gym.make_vec("AHT-v0", 100)
    problem = envs.unwrapped.problem
    policy, (observations, _) = make_policy("klz", problem), envs.reset(seed=0)
    total = 0.0
    for _ in range(50):
        actions, _ = policy.predict(observations)
        np.testing.assert_allclose(
            problem.decode_observations(observations).log_belief, envs.log_belief, rtol=1e-5, atol=1e-5
        )
        observations, rewards, *_ = envs.step(actions)
        total += rewards.mean()
    assert total == pytest.approx(0.9251, abs=0.1)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("kzl", "Unknown policy"),
        ("ejss", "Did you mean 'ejs'"),
        ("klz:swich=0.8", "Did you mean 'switch'"),
        ("klz:switch", "key=value"),
        ("js:threshold=tuned", "needs a stop action"),
        ("no/such/run", "not a run directory"),
    ],
)
def test_invalid_specs_raise(spec, message):
    with pytest.raises(ahtenv.InputError, match=message):
        make_policy(spec, ahtenv.make_problem("AHT-v0"))


def test_nan_observation_raises():
    problem = ahtenv.make_problem("AHT-v0")
    with pytest.raises(ahtenv.InputError, match="nan"):
        make_policy("js", problem).predict(np.full(problem.observation_size, np.nan))


def test_loss_offset_does_not_delay_stopping():
    base_loss = 95 * (1 - np.eye(3))
    base_result, offset_result = (
        evaluate(ahtenv.make_problem("AHTStopping-v0", loss=loss), ["klz"], 2)[0] for loss in (base_loss, base_loss + 5)
    )
    assert offset_result.return_mean == pytest.approx(base_result.return_mean - 5)


def test_baselines_terminate_with_free_experiment():
    problem = ahtenv.make_problem("AHTStopping-v0", costs=[0, 1, 1, 1])
    assert all(result.return_mean > -20 for result in evaluate(problem, ["js", "klz", "mgf"], 30))


EXTRA_COSTS = np.array([[0.0, 0, 0, 0], [9, 0, 0, 0], [0, 9, 9, 0], [40, 40, 9, 0.5]])  # [step][experiment]


class StepCostContext(Context):
    def get_extra_costs(self, state, experiments):
        return EXTRA_COSTS[state.step[:, None], experiments]


@pytest.mark.parametrize("name", ["js", "ejs", "mgf:s=0.3"])
@pytest.mark.parametrize("costs", [[1, 1, 1, 1], [0, 1, 0, 2]])
def test_greedy_baselines_use_context_costs(name, costs):
    """In a batch of mixed steps, each row must act as in a problem whose fixed costs are that row's total costs."""
    problem = replace(ahtenv.make_problem("AHTStopping-v0", costs=costs), context=StepCostContext())
    log_beliefs, steps = np.log(np.random.default_rng(0).dirichlet(np.ones(3), 80)), np.arange(80) % len(EXTRA_COSTS)
    actions = make_policy(name, problem).act(problem.state(log_beliefs, steps))
    for step, extra_costs in enumerate(EXTRA_COSTS):
        reference = ahtenv.make_problem("AHTStopping-v0", costs=costs + extra_costs)
        policy = make_policy(name, reference).replace_stopping_risk(1.0)
        np.testing.assert_array_equal(actions[steps == step], policy.act(reference.state(log_beliefs[steps == step])))


def test_policy_interface_defaults():
    problem = ahtenv.make_problem("AHT-v0", horizon=2)
    baseline = make_policy("js", problem)
    assert baseline.compute_metrics(make_episode_keys(0, 2)) == {}
    assert (baseline.is_planner, make_policy("optimal", problem).is_planner) == (False, True)
