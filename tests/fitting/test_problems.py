from pathlib import Path

import numpy as np
import pytest

from ahtenv import InputError, make_problem
from ahtenv.fitting.cases import Cases, read_cases
from ahtenv.fitting.dataset import read_dataset
from ahtenv.fitting.problems import fit_problem
from ahtenv.io.problem_schema import Layout
from ahtenv.io.problem_sheets import read_costs
from ahtenv_agents import make_policy
from ahtenv_agents.estimation.cases import estimate_on_cases

DATA_DIRECTORY = Path(__file__).parents[3] / "shared" / "data"


def test_likelihoods_are_smoothed_observed_counts(write_cases, fit_cases):
    path = write_cases(y="aaaabb", x=["u", "u", "V", "?", "v", "v "], z=[0, 1, 0, 0, 1, ""])
    problem = fit_cases(path, smoothing=0.5, tempering=1, repeatable=["Z"], costs=[2, 3])[1]
    model = problem.model
    expected = [[[2.5 / 4, 1.5 / 4], [0.5 / 3, 2.5 / 3]], [[3.5 / 5, 1.5 / 5], [0.5 / 2, 1.5 / 2]]]
    assert model.likelihoods == pytest.approx(np.array(expected), abs=1e-6)
    assert model.prior == pytest.approx([4 / 6, 2 / 6], abs=1e-6)
    assert (problem.context.once, model.costs.tolist()) == ((0,), [2, 3])


def test_raw_values_map_to_fitted_ranges(write_cases, fit_cases):
    rng = np.random.default_rng(0)
    path = write_cases(
        y=[0, 1] * 150,
        even=rng.normal(size=300),
        skewed=np.where(rng.random(300) < 0.9, 99, rng.random(300)),
        ct=[*["Negative"] * 100, *rng.integers(20, 40, 200)],
    )
    dataset = read_dataset(path, Layout(label="y"))
    assert np.abs(np.bincount(dataset.tests[0].codes) - 75).max() <= 2
    assert [len(test.outcomes) for test in dataset.tests] == [4, 2, 5]
    np.testing.assert_array_equal(read_cases(path, fit_cases(path)[1], dataset.layout).outcomes, dataset.cases.outcomes)


def test_ids_and_constant_columns_are_excluded(write_cases):
    rng = np.random.default_rng(0)
    path = write_cases(
        y=[0, 1] * 20,
        PatientID=rng.integers(9, size=40),
        n=rng.permutation(40) + 100,
        code=[f"k{i}" for i in range(40)],
        site=["x"] * 40,
        blank=[""] * 40,
        income=rng.permutation(40) ** 2,
        acid=rng.random(40),
        notes=[0, 1] * 20,
    )
    dataset = read_dataset(path, Layout(label="y"), ignore=["notes"])
    assert [test.name for test in dataset.tests] == ["income", "acid"]
    assert list(dataset.excluded_columns) == ["PatientID", "n", "code", "site", "blank"]
    assert "PatientID" not in read_dataset(path, Layout(label="y"), categorical=["patientid"]).excluded_columns


def test_cross_validation_matches_bayes_rate(write_cases, fit_cases):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=3000)
    fit, _ = fit_cases(write_cases(y=y, **{name: y ^ (rng.random(3000) < 0.2) for name in "abc"}))
    assert fit.validation.accuracy == pytest.approx(0.8**3 + 3 * 0.8**2 * 0.2, abs=0.015)
    assert fit.tempering == 1
    fit, _ = fit_cases(write_cases(y=y[:200], **{f"x{i}": rng.integers(8, size=200) for i in range(30)}), tempering=1)
    assert fit.validation.accuracy < 0.6  # on the rows that it was fitted to, it is near 0.85


def test_duplicate_tests_stay_calibrated(write_cases, fit_cases):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=2000)
    fit, _ = fit_cases(write_cases(y=y, **dict.fromkeys("abcd", y ^ (rng.random(2000) < 0.25))), penalty=1000)
    assert fit.tradeoffs[1000].claimed_accuracy == pytest.approx(0.75, abs=0.05)


def test_transitions_follow_time_order_per_subject(write_cases, fit_cases):
    labels, days = np.array(list("aaabbbaa" + "bbbbaaab")), [f"{day}/01/2024" for day in range(9, 17)] * 2
    order = np.random.default_rng(0).permutation(16)
    path = write_cases(y=labels[order], day=np.array(days)[order], subject=order // 8, x=(labels == "a")[order])
    _, problem = fit_cases(path, Layout(label="y", time="day"), smoothing=0)
    assert (problem.env, problem.model.experiments) == ("Tracking-v0", ("x", "skip"))
    assert problem.model.transition_model.transition_matrix == pytest.approx(np.array([[5, 2], [2, 5]]) / 7, abs=1e-6)
    cases = read_cases(path, problem, Layout(label="y", time="day", sequence=["subject"]))
    estimate = estimate_on_cases(make_policy("js", problem), cases)
    assert estimate.totals[:, 1].tolist() == [8, 8]


@pytest.mark.parametrize(
    ("columns", "layout", "message"),
    [
        ({"x": [1, 2, 1, "12 mg"]}, {}, "line 5, column 'x': '12 mg' is not a number"),
        ({"x": "abab"}, {"label": "yy"}, "'yy'. Did you mean 'y'"),
        ({"x": "abab", "y": "aaaa"}, {}, "only the class 'a'"),
        ({"x": "abab", "y": "abcd"}, {}, "4 different values in 4 rows"),
        ({"x": "abab"}, {"classes": {"c": ["z"]}}, "no case of the class 'c'"),
        ({"x": "aaaa"}, {}, "no column that can be a test"),
        ({"x": "abab", "t": ["1/2/2024", "2/1/2024", "3/1/2024", "4/1/2024"]}, {"time": "t"}, "day or its month"),
        ({"x": "abab", "t": [2, 1, 2, 1]}, {"time": "t"}, "--sequence"),
    ],
)
def test_invalid_dataset_raises(write_cases, columns, layout, message):
    with pytest.raises(InputError, match=message):
        read_dataset(write_cases(**{"y": "aabb"} | columns), Layout(**{"label": "y"} | layout))


def test_replay_charges_realised_costs_and_errors():
    likelihoods = [[[0.9, 0.1], [0.1, 0.9]], [[0.8, 0.2], [0.2, 0.8]]]
    problem = make_problem("AHTStopping-v0", likelihoods=likelihoods, costs=[1, 5], penalty=100, once=True)
    missing = np.array([[False, False], [False, False], [True, False]])
    cases = Cases(np.array([0, 0, 1]), np.array([[0, 1], [1, 0], [0, 1]]), missing, np.arange(3), np.arange(3))
    estimate = estimate_on_cases(make_policy("js:threshold=0.85", problem), cases)
    assert estimate.totals == pytest.approx(np.array([[-1, 1, 1], [-101, 1, 1], [-6, 2, 6]]))
    assert estimate.errors.tolist() == [0, 1, 0]
    assert estimate.claimed_errors == pytest.approx([0.1, 0.1, 0.2])


@pytest.mark.skipif(not DATA_DIRECTORY.exists(), reason="the Cleveland heart data is not in ../shared/data")
def test_heart_accuracy_matches_naive_bayes():
    layout = Layout(label="num", classes={"healthy": ["0"], "disease": ["1", "2", "3", "4"]})
    dataset = read_dataset(DATA_DIRECTORY / "cleveland_heart.csv", layout)
    costs = read_costs(DATA_DIRECTORY / "cleveland_costs.csv", [test.name for test in dataset.tests])
    assert (sum(costs), dataset.cases.missing.sum()) == (pytest.approx(600.57), 6)
    fit = fit_problem(dataset, costs, model="naive-bayes")
    assert fit.validation.accuracy == pytest.approx(0.835, abs=0.015)
    costliest, suggested = fit.tradeoffs[max(fit.tradeoffs)], fit.tradeoffs[fit.suggested_penalty]
    assert suggested.cost < 0.6 * costliest.cost
    assert suggested.accuracy > costliest.accuracy - 0.022  # one standard error on 303 patients
