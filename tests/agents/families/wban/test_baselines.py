"""The baselines on WBAN-v0 against an independent simulation and direct integration."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import norm, qmc

import ahtenv
from ahtenv import InputError
from ahtenv.core.streams import make_episode_keys
from ahtenv_agents import evaluate, make_policy
from ahtenv_agents.estimation.estimator import sample_episodes
from ahtenv_agents.families.tracking.baselines import Myopic
from ahtenv_agents.family_spec import get_family_spec


@pytest.fixture(scope="module")
def default_problem():
    return ahtenv.make_problem("WBAN-v0")


def replace_weight(problem, weight):
    return replace(problem, objective=replace(problem.objective, energy_weight=weight))


def measure_per_step(problem, spec, episode_count=2000):
    """Return the mean error rate, distortion and energy per step of the policy `spec`."""
    policy = make_policy(spec, problem) if isinstance(spec, str) else spec
    sample = sample_episodes(policy, make_episode_keys(0, episode_count))[0]
    mean_reward, _, energy = sample.totals.mean(axis=0) / problem.objective.horizon
    return sample.errors.mean(), -mean_reward - problem.objective.energy_weight * energy, energy


@pytest.mark.parametrize(
    ("spec", "weight", "expected", "tolerance"),
    [
        ("equal", 0.03, (0.065, 0.097, 2.40), 0.03),
        ("equal:samples=2", 0.03, (0.020, 0.031, 4.80), 0.05),
        ("myopic", 0.02, (0.024, 0.037, 3.20), 0.05),
        ("myopic", 0.05, (0.062, 0.093, 1.67), 0.05),
    ],
)
def test_baselines_match_independent_simulation(default_problem, spec, weight, expected, tolerance):
    error, distortion, energy = measure_per_step(replace_weight(default_problem, weight), spec)
    assert (error, distortion, energy) == pytest.approx(expected, rel=tolerance)
    assert distortion + weight * energy == pytest.approx(expected[1] + weight * expected[2], rel=0.025)


def test_myopic_matches_direct_integration(default_problem):
    """The reference integrates explicit Gaussians over 4,096 quasi-random outcomes per action."""
    model, rng = default_problem.model, np.random.default_rng(4)
    means, sds = model.means, np.sqrt(np.einsum("mii->mi", model.covariances))
    beliefs = softmax(5 * rng.normal(size=(100, 4)), axis=1)
    forecasts = beliefs @ model.transition_model.transition_matrix
    normals = norm.ppf(qmc.Sobol(6, seed=rng).random(1024))
    costs = np.empty((100, 84))
    for action, counts in enumerate(model.samples):
        mean, sd = means.repeat(counts, axis=1), sds.repeat(counts, axis=1)
        readings = (mean + sd * normals[:, None, : counts.sum()]).reshape(4096, 1, counts.sum())
        posteriors = softmax(norm.logpdf(readings, mean, sd).sum(axis=2), axis=1).T
        squared_norm = (forecasts**2 @ posteriors**2 / (forecasts @ posteriors)).sum(axis=1) / 1024
        costs[:, action] = 1 - squared_norm + 0.03 * counts @ [0.6, 0.8, 1.0]
    actions = make_policy("myopic", default_problem).act(default_problem.state(np.log(beliefs)))
    regrets = costs[np.arange(100), actions] - costs.min(axis=1)
    assert regrets.mean() < 1e-4 and regrets.max() < 0.002  # costs are near 0.13; both are quadratures


def test_myopic_near_tie_at_default_weight(default_problem):
    """The independent simulation gave 0.034, 0.052 and 2.64, which a bias of 0.001 on one action reproduces."""
    _, distortion, energy = measure_per_step(default_problem, "myopic")
    assert distortion + 0.03 * energy < 0.052 + 0.03 * 2.64

    class BiasedMyopic(Myopic):
        def select_greedy(self, reductions, *arguments):
            return super().select_greedy(reductions - 0.001 * (self.model.samples == [2, 2, 0]).all(axis=1), *arguments)

    assert measure_per_step(default_problem, BiasedMyopic(default_problem)) == pytest.approx(
        (0.034, 0.052, 2.64), rel=0.04
    )


@pytest.mark.parametrize("spec", ["myopic", "js", "ejs", "ope", "klz"])
def test_energy_weight_trades_error_for_energy(default_problem, spec):
    errors, _, energies = np.transpose(
        [measure_per_step(replace_weight(default_problem, weight), spec, 20) for weight in (0.005, 0.05, 5)]
    )
    assert energies[0] > energies[1] > energies[2] == 0
    assert errors[0] < errors[1] < errors[2]


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("equal:samples=0", [[0, 0, 0]] * 3),
        ("all-sensors", [[2, 2, 2]] * 3),
        ("round-robin:samples=4", [[4, 0, 0], [0, 4, 0], [0, 0, 4]]),
        ("round-robin:sensors=2", [[1, 1, 0], [1, 0, 1], [0, 1, 1]]),
        ("best-single:sensor=ecg period", [[0, 0, 1]] * 3),
    ],
)
def test_schedule_allocations(default_problem, spec, expected):
    actions = make_policy(spec, default_problem).act(default_problem.state(np.zeros((3, 4)), step=[0, 1, 2]))
    assert default_problem.model.samples[actions].tolist() == expected


def test_best_single_selection_and_budget_check():
    problem = ahtenv.make_problem("WBAN-v0", means=[[0, 0, 0], [0.2, 3, 0.5]], budget=2)
    assert problem.actions[make_policy("best-single", problem).act(problem.start())[0]] == "s2"
    with pytest.raises(InputError, match=r"\[1, 1, 1\] samples"):
        make_policy("equal", problem)


def test_curve_sweeps_weight_except_for_schedules(default_problem):
    (curve,) = get_family_spec(default_problem).compute_curves(default_problem, ["equal", "myopic"], 400, 0)
    fixed, *sweep_points = curve.points
    assert fixed.x == pytest.approx(2.4)
    assert [point.setting for point in sweep_points[1:3]] == ["energy_weight=0.015", "energy_weight=0.03"]
    assert (np.diff([point.x for point in sweep_points]) < 0).all()
    assert (np.diff([point.y for point in sweep_points]) > 0).all()


def test_kalman_error_exceeds_bayes_error(default_problem):
    (linear,) = evaluate(ahtenv.make_problem("WBAN-v0", estimator="kalman"), ["equal"], episodes=300)
    error, distortion, _ = measure_per_step(default_problem, "equal", 300)
    assert 1.2 * error < linear.error_rate < 3 * error
    assert 1.2 * distortion < linear.measures["distortion_per_step"] < 3 * distortion
