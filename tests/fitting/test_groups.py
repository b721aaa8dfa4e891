"""Rows of one patient or session must not be on both sides of a fold."""

import numpy as np
import pytest

from ahtenv import InputError
from ahtenv.fitting.dataset import read_dataset
from ahtenv.fitting.folds import assign_folds
from ahtenv.fitting.groups import estimate_design_effect
from ahtenv.io.problem_schema import Layout

PATIENTS = np.repeat(np.arange(40), 10)
LABELS = np.random.default_rng(0).permutation(40)[PATIENTS] % 2


def make_patient_features(noise):
    rng = np.random.default_rng(0)
    return {f"x{i}": rng.normal(size=40)[PATIENTS] + noise * rng.normal(size=400) for i in range(12)}


@pytest.mark.parametrize("noise", [0.05, 0])
def test_patient_specific_features_have_baseline_accuracy(write_cases, fit_cases, noise):
    ids = {"patient_id": PATIENTS} if noise else {}  # exact duplicates need no id
    fit, _ = fit_cases(write_cases(y=LABELS, **ids, **make_patient_features(noise)), tempering=1)
    assert fit.validation.accuracy == pytest.approx(0.5, abs=0.16)  # two standard errors on 40


@pytest.mark.parametrize("is_shuffled", [False, True])
@pytest.mark.parametrize(
    "ids",
    [
        {"Patient No.": PATIENTS},
        {"subj": PATIENTS},
        {"animal": PATIENTS},
        {"cow": PATIENTS + 100},
        {"who": [f"P{i:02}" for i in PATIENTS]},
        {"visit_id": np.arange(400) // 2, "owner_id": PATIENTS},
        {"session": np.arange(400) % 10 // 2, "site_id": PATIENTS // 20, "patient": PATIENTS},
        {"class_id": LABELS, "userId": PATIENTS},
    ],
    ids=" ".join,
)
def test_each_patient_is_in_one_fold(write_cases, ids, is_shuffled):
    order = np.random.default_rng(0).permutation(400) if is_shuffled else np.arange(400)
    columns = {"y": LABELS, "x": make_patient_features(1)["x0"]} | ids
    path = write_cases(**{name: np.array(values)[order] for name, values in columns.items()})
    dataset = read_dataset(path, Layout(label="y"))
    folds = assign_folds(dataset.cases, 10)
    assert len(set(zip(PATIENTS[order], folds, strict=True))) == 40
    assert np.bincount(2 * folds + dataset.cases.labels).tolist() == [20] * 20
    assert {test.name for test in dataset.tests} <= {"x", "session"}


@pytest.mark.parametrize("cow_labels", ["aabb", "aaabbbc"])
def test_grouping_applies_with_few_groups(write_cases, cow_labels):
    cows = np.repeat(np.arange(len(cow_labels)), 10)
    path = write_cases(y=np.array(list(cow_labels))[cows], cow_id=cows, x=np.sin(np.arange(len(cows))))
    np.testing.assert_array_equal(read_dataset(path, Layout(label="y")).cases.groups, cows)


def test_predictive_columns_remain_tests(write_cases):
    score = np.random.default_rng(0).integers(20, size=400)
    path = write_cases(y=score > 9, score=score, odour=np.array(list("abcdefghij"))[score // 2], donor=score % 2)
    with pytest.warns(UserWarning, match="10 values in 'odour' has only one label"):
        assert [test.name for test in read_dataset(path, Layout(label="y")).tests] == ["score", "odour", "donor"]


@pytest.mark.parametrize("order", ["ascending", "descending", "by label"])
def test_sorted_predictive_words_remain_a_test(write_cases, order):
    codes = np.sort(np.random.default_rng(0).integers(10, size=400))
    codes = {"ascending": codes, "descending": codes[::-1], "by label": codes[np.argsort(codes % 2, kind="stable")]}[
        order
    ]
    path = write_cases(y=codes % 2, odour=np.array(list("abcdefghij"))[codes], x=np.sin(np.arange(400)))
    with pytest.warns(UserWarning, match="--sequence"):
        assert [test.name for test in read_dataset(path, Layout(label="y")).tests] == ["odour", "x"]
    assert read_dataset(path, Layout(label="y"), categorical=["odour"]).key_names == []


@pytest.mark.parametrize("is_shuffled", [False, True])
def test_unnamed_text_id_is_a_key(write_cases, is_shuffled):
    """Shuffled names are recognised by their equal counts, and contiguous names by their unsorted order."""
    rng = np.random.default_rng(0)
    names = rng.permutation(list("abcdefghijklmnopqrst"))
    codes = rng.permutation(400) % 20 if is_shuffled else np.sort(rng.integers(20, size=400))
    path = write_cases(y=codes % 2, who=names[codes], x=rng.normal(size=400))
    dataset = read_dataset(path, Layout(label="y"))
    assert (dataset.key_names, [test.name for test in dataset.tests]) == (["who"], ["x"])
    assert dataset.cases.groups.max() == 19


@pytest.mark.parametrize(
    ("name", "has_restarts", "is_interleaved"),
    [("session", True, False), ("session", False, False), ("take", True, True), ("take", False, False)],
)
def test_session_column_is_sequence_key(write_cases, name, has_restarts, is_interleaved):
    rows = np.arange(400).reshape(8, 50).T.ravel() if is_interleaved else np.arange(400)
    noise = np.random.default_rng(0).normal(size=400)
    path = write_cases(y=rows // 50 % 2, t=rows % 50 if has_restarts else rows, x=noise, **{name: rows // 50 + 1})
    dataset = read_dataset(path, Layout(label="y", time="t"))
    assert (dataset.layout.sequence, [test.name for test in dataset.tests]) == ([name], ["x"])
    assert np.bincount(assign_folds(dataset.cases, 10)).tolist() == [50] * 8


@pytest.mark.parametrize("layout", [{}, {"sequence": ["patient"]}, {"time": "t", "sequence": ["patient"]}])
@pytest.mark.parametrize("patient_count", [2, 3])
def test_single_sequence_class_raises(write_cases, layout, patient_count):
    rows = np.arange(30 * patient_count)
    path = write_cases(y=rows // 30 % 2, patient=rows // 30, t=rows % 30, x=np.sin(rows))
    with pytest.raises(InputError, match=f"too few sequences to cross-validate: {patient_count} by 'patient'"):
        read_dataset(path, Layout(label="y", **layout))


def test_design_effect_matches_kish_formula():
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(2000), 10)
    values = rng.normal(size=2000)[groups] + rng.normal(size=20_000)  # intraclass correlation 0.5
    assert estimate_design_effect(groups, values) == pytest.approx(1 + 9 * 0.5, rel=0.05)
    assert estimate_design_effect(np.arange(20_000), values) == 1
