"""Fitting dependent tests, against closed forms."""

import numpy as np
import pytest

from ahtenv import Advisor, make_problem
from ahtenv.fitting.alternatives import Alternatives
from ahtenv.fitting.cases import read_cases
from ahtenv.fitting.confusions import add_confusions
from ahtenv.fitting.dataset import read_dataset
from ahtenv.io.problem_schema import Layout
from ahtenv_agents import make_policy
from ahtenv_agents.estimation.cases import estimate_on_cases
from ahtenv_agents.report.fitting import FitReport


def compare_methods(path, fit):
    dataset = read_dataset(path, Layout(label="y"))
    results = {"voi": fit.tradeoffs} | Alternatives(dataset, fit).validate_methods()
    return FitReport(dataset.classes, results, fit.penalty)


def test_copies_of_a_test_are_bought_and_counted_once(write_cases, fit_cases):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=1500)
    path = write_cases(y=y, **dict.fromkeys("abcd", y ^ (rng.random(1500) < 0.1)))
    fit, problem = fit_cases(path, model="auto", penalty=100)
    estimate = estimate_on_cases(make_policy("voi", problem), read_cases(path, problem, Layout(label="y")))
    assert (fit.model, estimate.totals[:, 2].max()) == ("mixture", 1)
    assert estimate.claimed_errors.mean() == pytest.approx(0.1, abs=0.02)


def test_independent_tests_keep_naive_bayes(write_cases, fit_cases):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=1500)
    fit, _ = fit_cases(
        write_cases(y=y, **{name: y ^ (rng.random(1500) < 0.2) for name in "abc"}), model="auto", penalty=100
    )
    assert fit.model == "naive-bayes"
    assert fit.tradeoffs[100].cost == pytest.approx(2 + 2 * 0.8 * 0.2, abs=0.04)  # a third test breaks a tie


def test_interaction_is_found_and_a_losing_model_is_reported(write_cases, fit_cases):
    a, b, noise = np.random.default_rng(0).integers(2, size=(3, 600))
    path = write_cases(y=a ^ b, a=a, b=b, noise=noise)
    mixture, naive = (
        compare_methods(path, fit_cases(path, model=model, penalty=50)[0]) for model in ("auto", "naive-bayes")
    )
    assert (mixture.predictions.accuracy, mixture.predictions.cost) == (1, pytest.approx(2, abs=0.3))
    assert naive.results["fixed subset"][50].accuracy < 0.6
    assert naive.format_verdict().startswith("The decision tree wins")


def test_alternatives_pay_for_the_tests_that_they_use(write_cases, fit_cases):
    screen, detail = np.random.default_rng(0).random((2, 900))
    path = write_cases(y=(screen > 0.8) & (detail > 0.5), screen=screen > 0.8, detail=detail > 0.5)
    groups = {"visit": {"cost": 3, "experiments": ["screen", "detail"]}}
    report = compare_methods(path, fit_cases(path, costs=[1, 10], shared_costs=groups, penalty=1000)[0])
    tree, subset = (report.results[name][1000] for name in ("decision tree", "fixed subset"))
    assert (tree.accuracy, tree.cost) == (1, pytest.approx(4 + 10 * np.mean(screen > 0.8)))
    assert (subset.accuracy, subset.cost) == (1, 14)
    assert report.results["decision tree"][2].cost == 0


def test_random_labels_are_reported_at_chance(write_cases, fit_cases):
    rng = np.random.default_rng(0)
    path = write_cases(y=np.arange(300) % 2, **{f"x{index}": rng.normal(size=300) for index in range(8)})
    report = compare_methods(path, fit_cases(path, model="auto", penalty=1000)[0])
    assert all(by_penalty[1000].accuracy < 0.56 for by_penalty in report.results.values())
    assert 1 - report.predictions.claimed_accuracy > (1 - report.predictions.accuracy) / 1.5


def test_persistent_sensor_errors_stay_calibrated(write_cases, fit_cases):
    rng, rows = np.random.default_rng(0), np.arange(2400)
    states = rng.integers(2, size=60).repeat(40)
    readings = states ^ (rng.random(240) < 0.15).repeat(10)  # an error lasts ten steps, and affects both sensors
    path = write_cases(t=rows, y=states, a=readings, b=readings)
    fit, problem = fit_cases(path, Layout(label="y", time="t"), model="mixture", penalty=100, folds=2)
    assert fit.content["persistence"] > 0.8
    assert 1 / 1.5 < (1 - fit.tradeoffs[100].accuracy) / (1 - fit.tradeoffs[100].claimed_accuracy) < 1.5
    assert problem.codec.marginal_names == ("0", "1")


@pytest.mark.parametrize("prior", [[0.5, 0.5], [0.99, 0.01]])
def test_confusion_limits_the_belief_even_for_a_rare_class(prior):
    weights, likelihoods, persistence = add_confusions([np.array([[0.9, 0.1], [0.1, 0.9]])], np.array(prior), 0.2, 160)
    arguments = {"components": weights, "likelihoods": likelihoods, "persistence": persistence, "prior": prior}
    problem = make_problem("Tracking-v0", transition=1.0, **arguments)
    advisor = Advisor(problem, make_policy("js", problem))
    for _ in range(20):
        advisor.observe(0, 1)
    assert advisor.belief[1] == pytest.approx(0.8)


def test_repeats_are_independent_evidence_about_the_class(write_cases, fit_cases):
    rng = np.random.default_rng(0)
    y, a, b = rng.integers(2, size=(3, 1000))
    path = write_cases(y=y, a=a, b=b, t=y ^ (rng.random(1000) < 0.2))
    _, problem = fit_cases(path, model="mixture", repeatable=["t"], penalty=100, tempering=1, folds=2)
    advisor = Advisor(problem, make_policy("js", problem))
    for outcome in (1, 1, 0, 1, 1):
        advisor.observe("t", outcome)
    assert advisor.belief[1] == pytest.approx(4**3 / (4**3 + 1), abs=0.01)
