"""The metrics that `fit` reports must be those of the policy that it names, in any unit of cost."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import norm

from ahtenv import load_problem
from ahtenv.fitting.cases import read_cases
from ahtenv.fitting.folds import Fold
from ahtenv.fitting.stopping import MAX_STEPS, replay_stopping
from ahtenv.fitting.tracking import replay_tracking
from ahtenv.io.problem_schema import Layout
from ahtenv_agents import make_policy
from ahtenv_agents.estimation.cases import estimate_on_cases

TIMED_LAYOUT = Layout(label="y", time="t")
COSTS = np.array([1, 2.5, 7])


@pytest.fixture
def log_path(write_cases):
    """Three states and three tests, with missing results and unlabelled rows."""
    rng, states = np.random.default_rng(0), np.arange(430) // 20 % 3
    tests = {f"x{i}": (states == i) * (1 + i / 2) + rng.normal(size=430) for i in range(3)}
    columns = {name: np.where(rng.random(430) < 0.1, "", values.astype(str)) for name, values in tests.items()}
    return write_cases(t=np.arange(430), y=np.where(np.arange(430) % 7, states.astype(str), ""), **columns)


@pytest.mark.parametrize("model", ["naive-bayes", "mixture"])
def test_tracking_predictions_equal_replaying_js(log_path, fit_cases, model):
    fit_cases(log_path, TIMED_LAYOUT, costs=COSTS, penalty=30, model=model, folds=2)
    for penalty in (10, 30, 1000):
        problem = load_problem(log_path.with_suffix(".toml"), energy_weight=1 / penalty)
        cases = read_cases(log_path, problem, TIMED_LAYOUT)
        predictions = replay_tracking(Fold(problem, cases), problem.objective.horizon, penalty)
        estimate = estimate_on_cases(make_policy("js", problem), cases)
        assert predictions.accuracy == pytest.approx(1 - estimate.errors.mean())
        assert predictions.claimed_accuracy == pytest.approx(1 - estimate.claimed_errors.mean())
        labelled_cases = replace(cases, labels=np.zeros(430, int))
        cost = replay_tracking(Fold(problem, labelled_cases), problem.objective.horizon, penalty).cost
        assert cost == pytest.approx(estimate.totals[:, 2].sum() / 430)


@pytest.mark.filterwarnings("ignore:.*has no label")
@pytest.mark.parametrize(
    ("options", "tolerance"),
    [({}, 1e-9), ({"model": "mixture", "known": ["x1"]}, 1e-9), ({"repeatable": ["x0", "x1"]}, 0.12)],
)
def test_stopping_predictions_equal_replaying_voi(log_path, fit_cases, options, tolerance):
    _, problem = fit_cases(log_path, costs=COSTS, penalty=50, **options)
    cases, penalties = read_cases(log_path, problem, Layout(label="y")), [20, 75, 500]
    problems = [load_problem(log_path.with_suffix(".toml"), max_steps=MAX_STEPS, penalty=each) for each in penalties]
    for problem, predictions in zip(problems, replay_stopping(Fold(problems[0], cases), penalties), strict=True):
        estimate = estimate_on_cases(make_policy("voi", problem), cases)
        assert predictions.accuracy == pytest.approx(1 - estimate.errors.mean(), rel=tolerance)
        assert predictions.cost == pytest.approx(estimate.totals[:, 2].mean(), rel=tolerance)


@pytest.mark.filterwarnings("ignore:.*has no label")
@pytest.mark.parametrize("layout", [None, TIMED_LAYOUT])
def test_tradeoffs_are_invariant_to_cost_unit(log_path, fit_cases, layout):
    def tabulate_fit(factor):
        fit, _ = fit_cases(log_path, layout, costs=factor * COSTS)
        rows = [
            (key / factor, row.accuracy, row.claimed_accuracy, row.cost / factor) for key, row in fit.tradeoffs.items()
        ]
        return [*np.ravel(rows), fit.suggested_penalty / factor, fit.tempering]

    expected = tabulate_fit(1)
    for factor in (1e-6, 0.37, 1e6):
        np.testing.assert_allclose(tabulate_fit(factor), expected)


def test_weak_evidence_accumulates_over_sequence(write_cases, fit_cases):
    rng, rows = np.random.default_rng(0), np.arange(12 * 600)
    labels = rows // 600 % 2
    path = write_cases(patient_id=rows // 600, t=rows % 600, y=labels, x=rng.normal(0.2 * labels))
    fit, problem = fit_cases(path, TIMED_LAYOUT, folds=10)
    bayes_accuracy = norm.cdf(0.1 * np.sqrt(np.arange(1, 601))).mean()
    assert fit.validation.accuracy == pytest.approx(bayes_accuracy, abs=0.08)
    assert fit.tradeoffs[fit.suggested_penalty].accuracy > 0.8
    assert fit.tradeoffs[min(fit.tradeoffs)].accuracy == pytest.approx(0.5, abs=0.2)  # it runs no test
    assert problem.objective.horizon == 600


def test_unlabelled_rows_count_as_transition_steps(write_cases, fit_cases):
    rows = np.arange(800)
    states = rows // 20 % 2
    labels = np.where(rows % 20, states.astype(str), "")
    _, problem = fit_cases(write_cases(t=rows, y=labels, x=np.random.default_rng(0).normal(3 * states)), TIMED_LAYOUT)
    assert problem.model.transition_model.transition_matrix[[0, 1], [1, 0]] == pytest.approx(0.05, abs=0.005)
    assert problem.objective.horizon == 50
