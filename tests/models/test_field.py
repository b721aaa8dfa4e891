"""Field models against dense tables, closed forms and numerical integration."""

import numpy as np
import pytest
from scipy.special import log_softmax
from scipy.stats import norm

import ahtenv
from ahtenv import information
from ahtenv.core.streams import make_episode_keys
from ahtenv.simulator import Simulator

SOURCE, BOUNDARY = "SourceLocalization-v0", "BoundaryDetection-v0"


@pytest.fixture(
    params=[
        (SOURCE, {"size": 5, "width": 1.3, "levels": [2, 5]}),
        (SOURCE, {"size": 6, "profile": "laplacian", "width": 2, "noise": 0.3}),
        (BOUNDARY, {"size": 4, "angles": 8, "offsets": 3, "levels": [-1, 1]}),
    ]
)
def problem(request):
    env, arguments = request.param
    return ahtenv.make_problem(env, budget=30, **arguments)


def get_mean_readings(model):
    """Return the (K, M) mean reading of each sensor under each hypothesis."""
    return model.get_fields(np.arange(len(model.hypotheses))).reshape(len(model.hypotheses), -1).T


def make_random_states(problem, scale=2):
    return problem.state(scale * np.random.default_rng(0).standard_normal((6, len(problem.model.prior))))


def test_filter_and_record_match_readings(problem):
    model, rng = problem.model, np.random.default_rng(0)
    simulator, sensors = Simulator(problem, make_episode_keys(0, 1)), rng.integers(model.size**2, size=30)
    readings = np.array([simulator.step(np.array([sensor]))[0][0] for sensor in sensors])
    log_joint = norm.logpdf(readings[:, None], get_mean_readings(model)[sensors], model.sd).sum(axis=0)
    assert simulator.state.log_belief[0] == pytest.approx(log_softmax(log_joint))

    counts, heights = (part.ravel() for part in simulator.problem.context.get_readings(simulator.state))
    assert np.array_equal(counts, np.bincount(sensors, minlength=model.size**2))
    sums = counts * (model.levels[0] + model.contrast * heights)
    assert sums == pytest.approx(np.bincount(sensors, readings, model.size**2), abs=1e-4)


def test_reading_mean_and_sd(problem):
    simulator = Simulator(problem, make_episode_keys(0, 4000))
    errors = simulator.step(np.full(4000, 7))[0] - get_mean_readings(problem.model)[7, simulator.truth]
    assert abs(errors.mean()) < 0.05 * problem.model.sd
    assert errors.std() == pytest.approx(problem.model.sd, rel=0.04)


@pytest.mark.parametrize("scale", [2, 60])
def test_structured_scores_match_dense_table(problem, scale):
    model, state = problem.model, make_random_states(problem, scale)
    assert model.js(state) == pytest.approx(information.js(state, model.branches), rel=1e-3, abs=1e-9)
    assert model.ejs(state) == pytest.approx(information.ejs(state, model.branches), rel=1e-3, abs=1e-5)


def test_js_and_variance_reduction_match_numerical_integration(problem):
    model, state = problem.model, make_random_states(problem)
    outcomes, step = np.linspace(model.levels[0] - 7 * model.sd, model.levels[1] + 7 * model.sd, 400, retstep=True)
    joint = (
        state.belief[:, None, None] * norm.pdf(outcomes[:, None], get_mean_readings(model)[:, None], model.sd) * step
    )
    probabilities = joint.sum(axis=3)
    js = information.entropy(probabilities / step) * step - norm.entropy(scale=model.sd)
    assert model.js(state) == pytest.approx(js, abs=0.02 * js.max())

    coordinates = np.indices((model.size, model.size)).reshape(2, -1).T
    targets = coordinates if problem.env == SOURCE else model.masks / model.size
    shifts = joint @ targets / probabilities[..., None] - (state.belief @ targets)[:, None, None]
    expected, actual = (probabilities * (shifts**2).sum(axis=3)).sum(axis=2), model.compute_variance_reduction(state)
    assert actual[actual > 0] == pytest.approx(expected[actual > 0], abs=0.02 * expected.max())
    assert actual.max(axis=1) == pytest.approx(expected.max(axis=1), rel=0.02)


def test_divergences_match_closed_form(problem):
    model, state, means = problem.model, make_random_states(problem), get_mean_readings(problem.model)
    divergences = (means - means[:, [3]]) ** 2 / (2 * model.sd**2)
    assert model.compute_divergences(3) == pytest.approx(divergences)
    assert model.compute_rival_divergences(3, state) == pytest.approx(state.rivals @ divergences.T)


@pytest.mark.parametrize("env", [SOURCE, BOUNDARY])
def test_truncated_ejs_selects_near_optimal_sensor(env):
    problem = ahtenv.make_problem(env)
    simulator, ratios = Simulator(problem, make_episode_keys(0, 2)), []
    for _ in range(16):
        exact = information.ejs(simulator.state, problem.model.branches)
        selected = problem.model.ejs(simulator.state).argmax(axis=1)
        ratios.append(exact[[0, 1], selected] / exact.max(axis=1))
        simulator.step(selected)
    assert np.mean(ratios) > 0.995


@pytest.mark.parametrize("env", [SOURCE, BOUNDARY])
def test_large_grid_is_scored_without_dense_table(env):
    problem = ahtenv.make_problem(env, size=64)
    model, state = problem.model, make_random_states(problem)[:1]
    for scores in (model.js(state), model.ejs(state), model.compute_variance_reduction(state)):
        assert scores.shape == (1, 4096)
        assert 0 <= scores.min() < scores.max() < np.inf
    assert problem.branch(state, model.candidates(state))[0].sum(axis=2) == pytest.approx(1)
    with pytest.raises(ahtenv.InputError, match="4,096 sensors"):
        model.compute_divergences(0)


def test_extreme_reading_keeps_state_finite(problem):
    state = problem.advance(problem.start(2), [0, 1], [1e12, -1e12]).state
    assert state.belief.sum(axis=1) == pytest.approx(1)
    assert np.abs(problem.encoder.encode(state)).max() <= 1
    assert np.isfinite(problem.model.ejs(state)).all()
    assert np.isfinite(problem.get_features(state)).all()
