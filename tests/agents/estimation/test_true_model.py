"""Evaluation and calibration under a `true_model` that differs from the belief's model."""

from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest

import ahtenv
from ahtenv import InputError
from ahtenv.core.streams import make_episode_keys
from ahtenv.models.world import World
from ahtenv_agents import evaluate, make_policy
from ahtenv_agents.estimation.estimator import estimate_mean, estimate_return
from ahtenv_agents.evaluation.ranking import format_conclusions


def make_likelihoods(accuracy):
    return [[[accuracy, 1 - accuracy], [1 - accuracy, accuracy]]]


@pytest.mark.parametrize(
    ("env", "arguments", "expected_return"),
    [
        ("AHT-v0", {"horizon": 1}, 0.8 * np.log(9)),
        ("AHTStopping-v0", {"max_steps": 1, "penalty": 10}, -1 - 10 * 0.3),
        ("Tracking-v0", {"horizon": 1, "skip": False}, -0.1 - 0.3),
        ("Tracking-v0", {"horizon": 1, "skip": False, "distortion": "mse"}, -0.1 - 0.7 * 0.02 - 0.3 * 1.62),
    ],
)
def test_overestimated_sensor_accuracy(env, arguments, expected_return):
    problem = ahtenv.make_problem(
        env, likelihoods=make_likelihoods(0.9), true_model={"likelihoods": make_likelihoods(0.7)}, **arguments
    )
    (result,) = evaluate(problem, ["js"], episodes=20_000)
    assert result.claimed_error_rate == pytest.approx(0.1)
    assert result.error_rate == pytest.approx(0.3, abs=0.01)
    assert result.return_mean == pytest.approx(expected_return, rel=0.03)


def test_belief_is_independent_of_true_model():
    env = gym.make("WBAN-v0", true_model={"sds": 3, "transition": 0.5, "correlation": 0.8})
    assumed_problem = ahtenv.make_problem("WBAN-v0")
    env.reset(seed=0)
    state = assumed_problem.start()
    for action in (40, 83, 0, 7):
        state = assumed_problem.advance(state, [action], [env.step(action)[-1]["outcome"]]).state
    np.testing.assert_array_equal(env.unwrapped.log_belief, state.log_belief[0])


@pytest.mark.parametrize(
    ("overrides", "min_excess", "max_excess"), [({}, -0.005, 0.005), ({"correlation": 0.9}, 0.03, 1)]
)
def test_correlated_samples_cause_overconfidence(overrides, min_excess, max_excess):
    (result,) = evaluate(ahtenv.make_problem("WBAN-v0", true_model=overrides), ["equal:samples=2"], 500)
    assert min_excess < result.error_rate - result.claimed_error_rate < max_excess


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"budget": 2}, "true_model has 10 experiments"),
        ({"sd": 2}, "true_model: .*'sds'"),
        ({"means": np.zeros((4, 6)), "features_per_sensor": 2}, "true_model has 12 readings"),
        (3, "must be a table"),
    ],
)
def test_incompatible_true_model_raises(overrides, message):
    with pytest.raises(InputError, match=message):
        ahtenv.make_problem("WBAN-v0", true_model=overrides)


@pytest.mark.parametrize(("env", "rival_count"), [("AHT-v0", 2), ("AnomalyDetection-v0", 8)])
def test_only_true_model_allows_degenerate_prior(env, rival_count):
    prior = [1] + [0] * rival_count
    with pytest.raises(ahtenv.InputError, match=r"infinite|no experiment can change"):
        ahtenv.make_problem(env, prior=prior)
    true_model = ahtenv.make_problem(env, true_model={"prior": prior}).true_model
    assert not true_model.sample_initial_state(np.linspace(0.01, 0.99, 20)).any()


class OpaqueSensor(World):
    """A sensor with accuracy 0.9 that can only be sampled."""

    def sample_initial_state(self, uniform):
        return (uniform < 0.5).astype(np.int64)

    def sample(self, state, experiments, truth, uniforms):
        return truth ^ (uniforms[:, 0] < 0.1)


def compute_ruin_return(accuracies, margin, penalty):
    """Return the expected return of testing until the outcome counts differ by `margin` (gambler's ruin)."""
    accuracies = np.array(accuracies)
    errors = 1 / (1 + (accuracies / (1 - accuracies)) ** margin)
    return -np.mean(margin * (1 - 2 * errors) / (2 * accuracies - 1) + penalty * errors)


@pytest.mark.parametrize("accuracies", [(0.9, 0.9), (0.8, 0.95)])
def test_interval_coverage_with_large_penalty(accuracies):
    true_model = {"likelihoods": [[[accuracies[0], 1 - accuracies[0]], [1 - accuracies[1], accuracies[1]]]]}
    problem = ahtenv.make_problem(
        "AHTStopping-v0", likelihoods=make_likelihoods(0.9), penalty=1e5, true_model=true_model
    )
    expected = compute_ruin_return(accuracies, 6, 1e5)
    (result,) = evaluate(problem, ["js"], 2)
    assert result.exact and result.return_ci95[0] <= expected <= result.return_ci95[1]
    sampled = estimate_return(make_policy("js", problem), make_episode_keys(0, 40_000), budget=0)
    means = [estimate_mean(problem, replace(sampled, totals=part)) for part in np.split(sampled.totals, 40)]
    assert sum(low <= expected <= high for low, high in (mean.interval for mean in means)) >= 36


def test_unsampled_errors_widen_intervals():
    problem = ahtenv.make_problem(
        "AHTStopping-v0", likelihoods=make_likelihoods(0.9), penalty=1e6, true_model=OpaqueSensor()
    )
    results = evaluate(problem, ["js", "js:threshold=0.9999"], 200)
    for result, margin in zip(results, (7, 5), strict=True):
        assert result.error_rate == 0
        assert result.return_ci95[0] <= compute_ruin_return(0.9, margin, 1e6) <= result.return_ci95[1]
    assert "not significant" in format_conclusions(problem, results, None)[0]


def test_precision_accounts_for_unsampled_errors():
    problem = ahtenv.make_problem(
        "AHTStopping-v0", likelihoods=make_likelihoods(0.9), penalty=1e5, true_model=OpaqueSensor()
    )
    (result,) = evaluate(problem, ["js"], precision=100)
    assert 3.84 * 1e5 / 100 <= result.episodes < 20_000
    assert result.return_mean - result.return_ci95[0] <= 100
