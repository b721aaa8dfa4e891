import gymnasium as gym
import numpy as np
import pytest
from scipy.stats import binom, norm

from ahtenv import make_problem
from ahtenv.core.streams import make_episode_keys
from ahtenv_agents import evaluate, make_policy
from ahtenv_agents.families.anomaly.certification import record_episodes


def make_anomaly(**arguments):
    return make_problem("AnomalyDetection-v0", **arguments)


def test_change_of_measure_matches_closed_form():
    measures = evaluate(make_anomaly(components=1, horizon=70), ["das"], 4000)[0].measures
    expected = norm.sf(70**0.5 - norm.isf(0.1))
    assert measures["wrong_low"] < expected < measures["wrong_high"] < 2 * expected < 2e-12


def test_change_of_measure_randomizes_ties():
    measures = evaluate(make_anomaly(components=1, horizon=12, readings="binary"), ["das"], 20_000)[0].measures
    cutoff = binom.ppf(0.9, 12, 0.4)  # declare safe below this count of ones, and randomize at it
    tie_probability = (0.9 - binom.cdf(cutoff - 1, 12, 0.4)) / binom.pmf(cutoff, 12, 0.4)
    expected = binom.cdf(cutoff - 1, 12, 0.6) + tie_probability * binom.pmf(cutoff, 12, 0.6)
    assert measures["wrong_declaration"] == pytest.approx(expected, rel=0.03)


def test_change_of_measure_matches_counting():
    measures = evaluate(make_anomaly(components=3, horizon=12), ["das"], 10_000)[0].measures
    counted_results = evaluate(
        make_anomaly(components=3, horizon=12, threshold=measures["needed_threshold"]), ["das"], 10_000, 1
    )
    assert counted_results[0].measures["correct_rate"] == pytest.approx(0.9, abs=0.015)
    assert 2 * counted_results[0].error_rate == pytest.approx(measures["wrong_declaration"], abs=0.025)


def test_exploration_time():
    problem = make_anomaly(components=2, horizon=15)
    env = gym.make("AnomalyDetection-v0", components=2, horizon=15)
    policy, times = make_policy("das", problem), set()
    for seed in range(25):
        observation, _ = env.reset(seed=seed)
        beliefs = [np.exp(env.unwrapped.log_belief)]
        for _ in range(15):
            observation, _, _, _, info = env.step(policy.predict(observation)[0])
            beliefs.append(np.exp(env.unwrapped.log_belief))
        minority_steps = [n for n, belief in enumerate(beliefs) if belief[info["hypothesis"]] < 0.5 - 1e-12]
        times.add(time := max(minority_steps, default=-1) + 1)
        assert record_episodes(policy, make_episode_keys(seed, 1)).exploration_times[0] == time
    assert len(times) > 5


def test_true_model_disables_change_of_measure():
    measures = evaluate(make_anomaly(horizon=10, true_model={"sd": 2}), ["das"], 50)[0].measures
    assert "correct_rate" in measures
    assert "wrong_declaration" not in measures


def test_threshold_preserves_return_and_bounds_errors():
    result = evaluate(make_problem("AHT-v0", horizon=10, threshold=4), ["klz"], 4000)[0]
    assert result.return_mean == pytest.approx(0.6857, abs=1e-4)
    assert result.measures["inconclusive_rate"] > 0.1
    assert result.error_rate + result.measures["inconclusive_rate"] == pytest.approx(
        1 - result.measures["correct_rate"]
    )
    assert result.error_rate < 2 * np.exp(-4)
