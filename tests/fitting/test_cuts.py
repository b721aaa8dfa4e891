"""Discretisation must preserve a numeric column's information about the label."""

import numpy as np
import pytest

from ahtenv import InputError
from ahtenv.fitting.cases import read_cases
from ahtenv.fitting.dataset import read_dataset
from ahtenv.fitting.folds import assign_folds, split_dataset
from ahtenv.io.problem_schema import Layout


@pytest.mark.parametrize(
    "classes",
    [
        [(0, 380, 0, 10), (1, 20, 20, 30)],
        [(0, 340, 0, 0), (1, 30, 1, 5), (2, 30, 50, 90)],
        [(0, 190, 0, 4.8), (1, 12, 4.9, 5.1), (0, 190, 5.2, 10)],
        [(1, 10, -9, -8), (0, 380, 0, 10), (1, 10, 20, 30)],
        [(0, 4980, 0, 1e-9), (1, 20, 1e-9, 1.004e-9)],
        [(label, 20, label, label + 0.5) for label in range(12)],
    ],
    ids=["rare", "zero-inflated", "narrow band", "both tails", "many rows", "many classes"],
)
def test_cuts_separate_disjoint_classes(write_cases, fit_cases, classes):
    rng = np.random.default_rng(0)
    labels = np.concatenate([np.full(size, label) for label, size, _, _ in classes])
    values = np.concatenate([rng.uniform(low, high, size) for _, size, low, high in classes])
    fit, problem = fit_cases(write_cases(y=labels, x=values))
    assert fit.validation.accuracy > 0.99
    for label, _, low, high in classes:
        outcome = problem.codec.parse_outcome(0, (low + high) / 2)
        assert problem.advance(problem.start(), [0], [outcome]).state.belief[0, label] > 0.6


@pytest.mark.parametrize("is_fine", [False, True])
def test_fold_cuts_ignore_held_out_labels(write_cases, is_fine):
    values = np.linspace(0.5, 9.5, 200)
    labels, folds = values > 3, np.arange(200) * 4 // 200
    splits = [
        split_dataset(read_dataset(write_cases(y=fold_labels, x=values), Layout(label="y")), folds, 4, is_fine)[1]
        for fold_labels in (labels, np.where(folds == 1, values > 4.5, labels))
    ]
    np.testing.assert_array_equal(*(split.get_cases(np.arange(200)).outcomes for split in splits))
    np.testing.assert_array_equal(splits[0].counts[0], splits[1].counts[0])


def test_bins_gives_quantile_cuts_only(write_cases):
    values = np.linspace(0.5, 9.5, 200)
    dataset = read_dataset(write_cases(y=values > 9, x=values), Layout(label="y"), bins=4)
    assert np.bincount(dataset.tests[0].codes).tolist() == [50] * 4
    assert assign_folds(dataset.cases, 500).max() == 199


def test_detection_limits_map_to_outer_ranges(write_cases, fit_cases):
    values = ["<0.5"] * 60 + np.linspace(0.5, 10, 138).round(2).tolist() + [">10"] * 2
    path = write_cases(y=np.arange(200) < 60, x=values)
    problem = fit_cases(path)[1]
    last = len(problem.codec.outcome_names[0] if problem.codec.outcome_names else problem.model.outcomes) - 1
    texts = "<0.5", "< 0.5", "≤0.2", "0.1", "0.5", ">10", ">12", "≥ 10"
    assert [problem.codec.parse_outcome(0, text) for text in texts] == [0, 0, 0, 0, 1, last, last, last]
    assert problem.codec.format_outcome(0, 0) == "under 0.5"
    outcomes = read_cases(path, problem, Layout(label="y")).outcomes
    np.testing.assert_array_equal(outcomes, read_dataset(path, Layout(label="y")).cases.outcomes)


def test_unobserved_ordinal_maps_to_nearest_but_flag_raises(write_cases, fit_cases):
    grades = np.tile([0, 1, 2, 4, 5], 20)
    problem = fit_cases(write_cases(y=grades > 2, grade=grades, flag=grades % 2))[1]
    outcomes = [problem.codec.format_outcome(0, problem.codec.parse_outcome(0, text)) for text in "0123456"]
    assert outcomes == list("0122455")
    with pytest.raises(InputError, match="Unknown outcome"):
        problem.codec.parse_outcome(1, "2")
