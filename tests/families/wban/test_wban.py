"""WBAN-v0 against path enumeration, explicit Gaussians and Monte Carlo estimates."""

from itertools import product

import gymnasium as gym
import numpy as np
import pytest
from scipy.linalg import block_diag, toeplitz
from scipy.special import softmax
from scipy.stats import multivariate_normal

import ahtenv
from ahtenv import InputError

RNG = np.random.default_rng(0)
MEANS, ROOTS = RNG.normal(size=(3, 3)), RNG.normal(size=(3, 3, 3))
COVARIANCES = ROOTS @ ROOTS.transpose(0, 2, 1) + 0.3 * np.eye(3)
TRANSITION = RNG.dirichlet(np.ones(3), 3)
SMALL = {"means": MEANS, "covariances": COVARIANCES, "transition": TRANSITION, "features_per_sensor": [2, 1]}


@pytest.fixture(scope="module")
def default_problem():
    return ahtenv.make_problem("WBAN-v0")


def compute_moments(samples, state, correlation):
    """Return the mean and covariance of SMALL's readings in `state`, from the Kronecker product over all samples."""
    covariance = np.kron(toeplitz(correlation ** np.arange(3)), COVARIANCES[state])
    indices = [3 * t + f for t in range(samples[0]) for f in (0, 1)] + [3 * t + 2 for t in range(samples[1])]
    return np.tile(MEANS[state], 3)[indices], covariance[np.ix_(indices, indices)]


def test_actions_enumerate_allocations(default_problem):
    samples = default_problem.model.samples
    assert set(map(tuple, samples)) == {row for row in product(range(7), repeat=3) if sum(row) <= 6}
    assert len(default_problem.actions) == 84
    assert default_problem.actions[0] == "skip"
    np.testing.assert_allclose(default_problem.costs, samples @ [0.6, 0.8, 1])


@pytest.mark.parametrize("correlation", [0.0, 0.7, -0.4])
def test_filter_matches_path_enumeration(correlation):
    env = gym.make("WBAN-v0", **SMALL, budget=3, correlation=correlation, energy_weight=0.1)
    env.reset(seed=1)
    allocations, densities = env.unwrapped.problem.model.samples.tolist(), []
    for samples in ([2, 1], [0, 0], [0, 3], [1, 2], [3, 0]):
        _, reward, _, _, info = env.step(allocations.index(samples))
        readings, padding = np.split(info["outcome"], [2 * samples[0] + samples[1]])
        assert not padding.any()
        densities.append(
            [
                multivariate_normal(*compute_moments(samples, i, correlation)).pdf(readings) if any(samples) else 1
                for i in range(3)
            ]
        )
        belief = np.zeros(3)
        for path in product(range(3), repeat=len(densities) + 1):
            likelihoods = np.array(densities)[range(len(densities)), path[1:]]
            belief[path[-1]] += TRANSITION[path[:-1], path[1:]].prod() * likelihoods.prod()
        belief /= belief.sum()
        np.testing.assert_allclose(np.exp(env.unwrapped.log_belief), belief, atol=1e-10)
        assert reward == pytest.approx(-(1 - belief @ belief) - 0.1 * sum(samples))


def test_samples_and_divergences_match_joint_distribution():
    model = ahtenv.make_problem("WBAN-v0", **SMALL, budget=3, correlation=0.6).model
    action, count = model.samples.tolist().index([2, 1]), 40_000
    uniforms = np.random.default_rng(1).random((count, model.noise))
    readings = model.sample(None, np.full(count, action), np.full(count, 2), uniforms)[:, :5]
    mean, covariance = compute_moments([2, 1], 2, 0.6)
    np.testing.assert_allclose(readings.mean(axis=0), mean, atol=0.05)
    np.testing.assert_allclose(np.cov(readings.T), covariance, atol=0.03 * covariance.max())
    log_densities = np.array(
        [multivariate_normal(*compute_moments([2, 1], i, 0.6)).logpdf(readings).mean() for i in range(3)]
    )
    np.testing.assert_allclose(
        model.compute_divergences(2)[action], log_densities[2] - log_densities, rtol=0.03, atol=1e-9
    )


def test_correlation_is_per_sensor():
    model = ahtenv.make_problem("WBAN-v0", correlation=[0.5, 0, -0.8]).model
    expected = block_diag(toeplitz([1, 0.5, 0.25]), 0.64, toeplitz([1, -0.8]))
    np.testing.assert_allclose(model.reading_covariances[model.samples.tolist().index([3, 1, 2]), 0], expected)


@pytest.mark.parametrize(("budget", "tolerance"), [(6, 0.002), (15, 0.004)])
def test_branches_match_monte_carlo_distortion(budget, tolerance):
    problem = ahtenv.make_problem("WBAN-v0", budget=budget)
    model, rng, count = problem.model, np.random.default_rng(2), 100_000
    np.testing.assert_allclose(model.branches.sum(axis=2), 1)
    for action in rng.choice(len(model.experiments), 8, replace=False):
        forecast = rng.dirichlet(np.full(4, 0.3)) @ model.transition_model.transition_matrix
        actions, truth = np.full(count, action), rng.choice(4, count, p=forecast)
        log_likelihoods = model.compute_log_densities(
            actions, model.sample(None, actions, truth, rng.random((count, budget)))
        )
        sampled_distortion = 1 - (softmax(np.log(forecast) + log_likelihoods, axis=1) ** 2).sum(axis=1).mean()
        state = problem.state(np.log([forecast]))
        reduction = problem.objective.get_risk_reductions(model, state)[0, action]
        assert 1 - forecast @ forecast - reduction == pytest.approx(sampled_distortion, abs=tolerance)


def test_branches_handle_separated_state():
    means = np.array([[0.0], [0.5], [1e4]])
    branches = ahtenv.make_problem("WBAN-v0", means=means, budget=1).model.branches[1]
    np.testing.assert_allclose(branches.sum(axis=1), 1)
    assert branches[2] @ branches[0] == 0


def test_kalman_update_matches_least_squares():
    problem = ahtenv.make_problem("WBAN-v0", **SMALL, budget=2, estimator="kalman")
    rng, count = np.random.default_rng(3), 100_000
    actions = np.full(count, problem.model.samples.tolist().index([1, 1]))
    truth = rng.choice(3, count, p=TRANSITION.mean(axis=0))
    readings = problem.true_model.sample(None, actions, truth, rng.random((count, 4)))
    inputs = np.column_stack([np.ones(count), readings[:, :3]])
    prediction = np.maximum(inputs[:50] @ np.linalg.lstsq(inputs, np.eye(3)[truth])[0], 0)
    after = problem.advance(problem.start(50), actions[:50], readings[:50]).state
    np.testing.assert_allclose(after.belief, prediction / prediction.sum(axis=1, keepdims=True), atol=0.015)


def test_tempering_novelty_and_forgetting():
    settings = {"tempering": [0.3, 0.2], "novelty": 4, "forgetting": 0.25}
    problem = ahtenv.make_problem("WBAN-v0", **SMALL, budget=2, **settings)
    np.testing.assert_allclose(problem.true_model.transition_model.transition_matrix, TRANSITION)
    state, belief = problem.start(), np.full(3, 1 / 3)
    for samples, exponent in (([1, 0], 1), ([1, 0], 0.3), ([1, 1], 0.4), ([0, 1], 0.3)):
        readings = RNG.normal(size=2 * samples[0] + samples[1])
        action = problem.model.samples.tolist().index(samples)
        state = problem.advance(state, [action], [problem.codec.parse_outcome(action, readings)]).state
        densities = [multivariate_normal(*compute_moments(samples, i, 0)).pdf(readings) for i in range(3)]
        belief = (0.75 * belief @ TRANSITION + 0.25 / 3) * np.power(densities, exponent)
        belief /= belief.sum()
        np.testing.assert_allclose(state.belief[0], belief)


def test_parse_readings(default_problem):
    codec, action = default_problem.codec, default_problem.model.samples.tolist().index([2, 0, 1])
    for value in ("0.5 -1 2e1", "[0.5, -1, 20]", [0.5, -1, 20], np.array([0.5, -1, 20, 0, 0, 0])):
        assert codec.parse_outcome(action, value).tolist() == [0.5, -1, 20, 0, 0, 0]
    for value in ("0.5 -1", "0,5 -1 20", "a b c", [1, 2, 3, 4, 5, 6], "1 2 nan", "1 2 1e200", None):
        with pytest.raises(InputError):
            codec.parse_outcome(action, value)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"budget": 200}, "more than 4,096 actions"),
        ({"means": np.eye(60)}, "more than 4,096 actions"),
        ({"means": [[0, 1]]}, "number of activities"),
        ({"covariances": np.ones((4, 3, 3))}, r"covariances\[0\] must be symmetric and positive definite"),
        ({"covariances": np.tile(np.eye(3), (4, 1, 1)), "sds": 1}, "not both"),
        ({"sds": 0}, "sds"),
        ({"features_per_sensor": 2}, "accounts for 2 features"),
        ({"correlation": 1}, "correlation"),
        ({"costs": [1, -1, 1]}, r"costs\[1\]"),
        ({"tempering": 0}, "tempering"),
        ({"tempering": 0.5, "estimator": "kalman"}, "no likelihood to temper"),
    ],
)
def test_invalid_arguments_raise(arguments, message):
    with pytest.raises(InputError, match=message):
        ahtenv.make_problem("WBAN-v0", **arguments)
