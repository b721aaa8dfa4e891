from fractions import Fraction
from math import log

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp
from scipy.stats import norm

import ahtenv


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 2**32), st.integers(2, 9), st.integers(2, 4))
def test_belief_and_reward_match_exact_fractions(seed, hypothesis_count, outcome_count):
    rng = np.random.default_rng(seed)
    counts = rng.integers(1, 1000, (3, hypothesis_count, outcome_count))
    env = gym.make("AHT-v0", likelihoods=counts / counts.sum(axis=2, keepdims=True), horizon=30)
    env.reset(seed=seed)
    weights, total = [Fraction(1)] * hypothesis_count, 0.0
    for action in rng.integers(3, size=30):
        _, reward, _, _, info = env.step(action)
        total += reward
        rows = zip(weights, counts[action].tolist(), strict=True)
        weights = [weight * Fraction(row[info["outcome"]], sum(row)) for weight, row in rows]
    belief = [weight / sum(weights) for weight in weights]
    assert env.unwrapped.log_belief == pytest.approx([log(rho) for rho in belief], abs=1e-10)
    confidence = sum(float(rho) * log(rho / (1 - rho)) for rho in belief)
    assert total == pytest.approx((confidence + log(hypothesis_count - 1)) / 30, abs=1e-10)


def test_gaussian_update_uses_exact_density():
    means, sds = np.array([[0.0, 1.0, 3.0]]), np.array([[1.0, 0.5, 2.0]])
    env = gym.make("AHT-v0", means=means, sds=sds, prior=[0.5, 0.3, 0.2])
    env.reset(seed=0)
    readings = np.array([env.step(0)[4]["outcome"] for _ in range(20)])
    weights = np.log([0.5, 0.3, 0.2]) + norm.logpdf(readings[:, None], means, sds).sum(axis=0)
    assert env.unwrapped.log_belief == pytest.approx(weights - logsumexp(weights))


def test_belief_recovers_from_extreme_outcomes():
    table = [[[1.0, 1e-300], [1e-300, 1.0]]]
    problem = ahtenv.make_problem("AHT-v0", likelihoods=table, horizon=20_000)
    state = problem.start()
    for outcome in (0, 1):
        for _ in range(10_000):
            state, reward, _ = problem.advance(state, 0, outcome)
        assert np.isfinite([*state.log_belief[0], reward[0]]).all()
        assert logsumexp(state.log_belief) == pytest.approx(0, abs=1e-12)
    assert state.belief[0] == pytest.approx([0.5, 0.5], abs=1e-4)


def test_impossible_outcome_raises_and_keeps_state():
    problem = ahtenv.make_problem("AHTStopping-v0", likelihoods=[[[1, 0], [0, 1]]], outcomes=["off", "on"])
    state = problem.advance(problem.start(), 0, 0).state
    with pytest.raises(ahtenv.ImpossibleOutcomeError, match="'on' of 'u1' is impossible"):
        problem.advance(state, 0, 1)
    assert state.belief.tolist() == [[1, 0]]


def test_state_is_exact_beyond_float64_underflow():
    state = ahtenv.make_problem("AHT-v0").state([[5000.0, 0.0, log(3)]])
    assert state.rivals[0] == pytest.approx([0, 0.25, 0.75])
    assert state.log_odds[0] == state.confidence[0] == pytest.approx(5000 - log(4))


def test_sample_frequencies_match_model():
    table, prior = np.array([[[0.1, 0.0, 0.9], [0.5, 0.3, 0.2]]]), np.array([0.3, 0.7])
    envs = gym.make_vec("AHTStopping-v0", 40_000, likelihoods=table, prior=prior, max_steps=1)
    envs.reset(seed=0)
    info = envs.step(np.zeros(40_000, int))[4]
    frequencies = np.bincount(3 * info["hypothesis"] + info["outcome"], minlength=6) / 40_000
    assert frequencies == pytest.approx((prior[:, None] * table[0]).ravel(), abs=0.008)
    assert frequencies[1] == 0


def test_stopping_reward_is_cost_and_bayes_risk():
    loss = np.array([[0, 1.0], [50, 0]])
    env = gym.make("AHTStopping-v0", likelihoods=[[[0.6, 0.4], [0.3, 0.7]]], costs=[2.5], loss=loss, max_steps=3)
    env.reset(seed=0)
    assert env.step(0)[1] == -2.5
    risks = np.exp(env.unwrapped.log_belief) @ loss
    _, reward, terminated, _, info = env.step(1)
    assert (reward, terminated, info["decision"]) == (pytest.approx(-risks.min()), True, risks.argmin())

    env.reset()
    *_, (_, reward, terminated, truncated, _) = (env.step(0) for _ in range(3))
    assert (terminated, truncated) == (True, False)
    assert reward == pytest.approx(-2.5 - (np.exp(env.unwrapped.log_belief) @ loss).min())
