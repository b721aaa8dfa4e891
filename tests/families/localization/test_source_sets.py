"""Several sources against dense tables and brute-force matching."""

from itertools import combinations, combinations_with_replacement, permutations

import gymnasium as gym
import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.special import log_softmax
from scipy.stats import norm

import ahtenv
from ahtenv import information
from ahtenv.core.streams import make_episode_keys
from ahtenv.families.localization.matching import estimate_positions
from ahtenv.simulator import Simulator

ENV = "SourceLocalization-v0"
SIZE, WIDTH, NOISE = 4, 1.2, 0.4
POSITIONS = np.array([divmod(cell, SIZE) for cell in range(SIZE**2)])
SQUARED_DISTANCES = ((POSITIONS[:, None] - POSITIONS) ** 2).sum(axis=2)


@pytest.fixture(params=[2, 3])
def source_count(request):
    return request.param


@pytest.fixture
def problem(source_count):
    return ahtenv.make_problem(ENV, sources=source_count, size=SIZE, width=WIDTH, noise=NOISE)


@pytest.fixture
def sets(source_count):
    return np.array(list(combinations(range(SIZE**2), source_count)))


@pytest.fixture
def means(sets):
    """(K, M) the mean reading of each sensor under each set."""
    return np.exp(-SQUARED_DISTANCES / (2 * WIDTH**2))[:, sets].sum(axis=2)


def sample_posteriors(problem, episode_count, sensors):
    simulator = Simulator(problem, make_episode_keys(0, episode_count))
    readings = np.column_stack([simulator.step(np.full(episode_count, sensor))[0] for sensor in sensors])
    return simulator, readings


def test_readings_and_filter_match_summed_fields(problem, means):
    sensors = [0, 5, 5, 14, 11]
    simulator, readings = sample_posteriors(problem, 400, sensors)
    assert (readings - means[sensors][:, simulator.truth].T).std() == pytest.approx(NOISE, rel=0.05)
    log_joint = norm.logpdf(readings[:5, :, None], means[sensors], NOISE).sum(axis=1)
    np.testing.assert_allclose(simulator.state.log_belief[:5], log_softmax(log_joint, axis=1), atol=1e-9)


def test_scores_match_numerical_integration(problem, sets, means):
    model, state = problem.model, sample_posteriors(problem, 3, range(0, 16, 2))[0].state
    outcomes, step = np.linspace(-3, 6, 120, retstep=True)
    joint = state.belief[:, None, None] * norm.pdf(outcomes[:, None], means[:, None], NOISE) * step
    probabilities = joint.sum(axis=3)
    js = information.entropy(probabilities / step) * step - norm.entropy(scale=NOISE)
    assert model.js(state) == pytest.approx(js, abs=0.02 * js.max())

    reductions = model.compute_variance_reduction(state)
    for row, estimates in enumerate(estimate_positions(state.belief, model.source_positions)):
        costs = ((estimates[:, None] - POSITIONS[sets][:, None]) ** 2).sum(axis=3)
        targets = np.array(
            [POSITIONS[cells[linear_sum_assignment(cost)[1]]].ravel() for cells, cost in zip(sets, costs, strict=True)]
        )
        shifts = joint[row] @ targets / probabilities[row, ..., None] - state.belief[row] @ targets
        expected = (probabilities[row] * (shifts**2).sum(axis=2)).sum(axis=1)
        assert reductions[row] == pytest.approx(expected, abs=0.02 * expected.max())


def test_loss_matches_brute_force(problem, sets, source_count):
    loss, state = problem.objective.loss, sample_posteriors(problem, 40, range(16))[0].state
    decisions = np.array(list(combinations_with_replacement(range(SIZE**2), source_count)))
    orders = permutations(range(source_count))
    losses = np.min([SQUARED_DISTANCES[sets[:, None, order], decisions].mean(axis=2) for order in orders], axis=0)
    risks, rows = state.belief @ losses, np.arange(40)
    assert loss.get_incurred_loss(decisions[5 : 5 + len(sets), ::-1], np.arange(len(sets))) == pytest.approx(
        losses.diagonal(5)
    )
    assert loss.compute_risk(state, decisions[3 * rows]) == pytest.approx(risks[rows, 3 * rows])

    selected = [decisions.tolist().index(decision) for decision in loss.decide(state).tolist()]
    assert loss.compute_regret(state) == pytest.approx(risks[rows, selected])
    assert risks[rows, selected].mean() < 1.02 * risks.min(axis=1).mean()


def test_error_rate_is_fraction_of_missed_sources(problem, sets, source_count):
    loss, state = problem.objective.loss, sample_posteriors(problem, 1, [0, 6])[0].state
    decision = [6] + [1] * (source_count - 1)
    expected = [len(set(cells) - set(decision)) / source_count for cells in sets.tolist()]
    assert loss.get_errors(np.tile(decision, (len(sets), 1)), np.arange(len(sets))) == pytest.approx(expected)
    assert loss.get_claimed_errors(state, np.array([decision])) == pytest.approx(state.belief @ expected)


def test_field_sets_highest_local_maxima_as_truth():
    field = np.zeros((7, 7))
    field[0, 5], field[4, 0:3], field[6, 6] = 2, 3, 1
    env = gym.make(ENV, sources=2, field=field, noise=0.1, width=0.5, budget=3, render_mode="rgb_array")
    env.reset(seed=0)
    _, reward, _, _, info = [env.step(sensor) for sensor in (5, 29, 0)][-1]
    assert env.unwrapped.problem.model.hypotheses[info["hypothesis"]] == "r0c5 + r4c1"
    assert (info["decision"].tolist(), reward) == ([5, 29], pytest.approx(0))
    assert env.render().std() > 0
    with pytest.raises(ahtenv.InputError, match="at least 4 local maxima, but it has 3"):
        ahtenv.make_problem(ENV, sources=4, field=field[1:, 1:] + np.pad([[1]], (0, 5)))


def test_prior_is_product_of_cell_weights():
    problem = ahtenv.make_problem(ENV, sources=2, size=3, prior=np.diag([1, 2, 3]))
    prior = {name: mass for name, mass in zip(problem.model.hypotheses, problem.model.prior, strict=True) if mass}
    assert prior == pytest.approx({"r0c0 + r1c1": 2 / 11, "r0c0 + r2c2": 3 / 11, "r1c1 + r2c2": 6 / 11})
    assert problem.model.marginals(problem.start())[0] == pytest.approx(np.diag([5, 8, 9]).ravel() / 11)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sources": 0}, "sources"),
        ({"sources": 5}, "sources"),
        ({"sources": 2, "size": 256}, "size must be from 3 to 16, not 256"),
        ({"sources": 3, "field": np.eye(10)}, "size must be from 3 to 9, not 10"),
        ({"sources": 4, "size": 2}, "size must be from 3 to 6, not 2"),
        ({"sources": 2, "size": 3, "prior": np.diag([1, 0, 0])}, "positive entries, but it has 1"),
        ({"sources": 2, "size": 4, "true_model": {"sources": 3}}, "true_model has 560 hypotheses"),
    ],
)
def test_invalid_arguments_raise(arguments, message):
    with pytest.raises(ahtenv.InputError, match=message):
        ahtenv.make_problem(ENV, **arguments)
