"""Cross-validation: folds whose cuts and counts come from their training rows only."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
lazy from sklearn.tree import DecisionTreeClassifier

from ..core.arrays import Bools, Floats, Ints
from ..core.validation import check_size
from ..problem import Problem
from .cases import Cases
from .columns import Test
from .dataset import Dataset
from .estimates import count_outcomes
from .groups import count_groups_by_class

FINE_QUANTILE_COUNT = 10  # a mixture smooths over neighbouring ranges, so it can use narrow ones
MAX_TREE_ROWS = 20_000
MIN_SPLIT_GAIN = 6.0  # in nats over all rows, for a tree's threshold to become a cut


@dataclass(frozen=True, eq=False)
class Split:
    """The training rows of `dataset` in one fold, with the discretisation that they give."""

    dataset: Dataset
    is_training: Bools  # (n,)
    counts: list[Ints]  # for each test, (classes, outcomes) in the training rows
    cuts: list[Floats]  # for each test; empty unless it has a binning

    @property
    def tests(self) -> list[Test]:
        """The tests of `dataset`, with this fold's cuts."""
        pairs = zip(self.dataset.tests, self.cuts, strict=True)
        return [test.replace_cuts(cuts) if test.binning else test for test, cuts in pairs]

    @property
    def range_counts(self) -> list[int]:
        """For each test, the number of leading outcomes that are ordered ranges."""
        tests = zip(self.dataset.tests, self.counts, strict=True)
        return [counts.shape[1] - len(test.outcomes) + test.range_count for test, counts in tests]

    def get_cases(self, rows: Ints) -> Cases:
        """Return the cases in the ascending `rows`, with this fold's outcomes. A gap starts a new sequence."""
        cases = self.dataset.cases[rows]
        for index, (test, cuts) in enumerate(zip(self.dataset.tests, self.cuts, strict=True)):
            if test.binning:
                cases.outcomes[:, index] = test.binning.map_codes(cuts)[np.maximum(test.binning.codes[rows], 0)]
        return replace(cases, sequences=cases.sequences + rows - np.arange(len(rows)))


class Fold(NamedTuple):
    """Held-out `cases`, and the `problem` that was fitted without them."""

    problem: Problem[Any, Any]
    cases: Cases


def assign_folds(cases: Cases, fold_count: int, seed: int = 0) -> Ints:
    """Return (n,) indices of up to `fold_count` non-empty stratified folds that split no group of `cases`."""
    is_labelled = cases.labels >= 0
    rarity = -count_groups_by_class(cases.groups, cases.labels)
    ranks = np.argsort(np.argsort(rarity, kind="stable"))
    strata = np.full(cases.groups.max() + 1, -1)  # each group's rarest class
    np.maximum.at(strata, cases.groups[is_labelled], ranks[cases.labels[is_labelled]])
    strata = np.append(np.argsort(ranks), -1)[strata]
    order = np.lexsort([np.random.default_rng(seed).random(len(strata)), strata])
    return np.unique((np.argsort(order) % fold_count)[cases.groups], return_inverse=True)[1]


def split_dataset(dataset: Dataset, fold_indices: Ints, fold_count: int, is_fine: bool = False) -> list[Split]:
    """Return the splits of the first `fold_count` folds in the (n,) `fold_indices`, and one that holds out nothing.

    With `is_fine`, numbers are also cut at more quantiles and at a tree's thresholds, unless the user chose the bins.
    """
    cases, stratum_count, class_count = dataset.cases, fold_count + 2, len(dataset.classes)
    shape = stratum_count, len(dataset.tests), class_count, max(len(test.outcomes) for test in dataset.tests)
    check_size("The table of counts (folds × tests × classes × outcomes)", *shape)
    splits = [Split(dataset, fold_indices != fold, [], []) for fold in [*range(fold_count), -1]]
    thresholds = [_find_thresholds(split) if is_fine else {} for split in splits]
    strata = np.where(fold_indices < fold_count, fold_indices, fold_count + 1) * class_count + cases.labels
    for index, test in enumerate(dataset.tests):
        binning = test.binning
        codes, width = (binning.codes, binning.code_count) if binning else (test.codes, len(test.outcomes))
        by_fold = count_outcomes(np.where(cases.labels < 0, -1, strata), stratum_count * class_count, codes, width)
        by_fold = by_fold.reshape(stratum_count, class_count, width)
        is_refined = is_fine and binning and binning.design_effect
        for split, counts, extra in zip(splits, by_fold.sum(axis=0) - by_fold[:-1], thresholds, strict=True):
            cuts: Floats = np.empty(0)
            if binning:
                refined = binning._replace(quantile_count=FINE_QUANTILE_COUNT) if is_refined else binning
                cuts = refined.choose_cuts(counts, extra.get(index, ()) if is_refined else ())
                outcomes = binning.map_codes(cuts)
                counts = counts @ (outcomes[:, None] == np.arange(outcomes[-1] + 1))
            split.counts.append(counts)
            split.cuts.append(cuts)
    return splits


def _find_thresholds(split: Split) -> dict[int, list[float]]:
    """Return by test the thresholds of a tree on the narrow bins. Some matter only given another test's result."""
    dataset, thresholds = split.dataset, dict[int, list[float]]()
    rows = sample_rows(split.is_training & (dataset.cases.labels >= 0), MAX_TREE_ROWS)
    codes = np.column_stack([(test.binning or test).codes[rows] for test in dataset.tests])
    classifier = DecisionTreeClassifier(
        criterion="entropy",
        max_leaf_nodes=24,
        min_impurity_decrease=MIN_SPLIT_GAIN / np.log(2) / len(rows),
        random_state=0,
    )
    tree = classifier.fit(np.where(codes < 0, np.nan, codes), dataset.cases.labels[rows]).tree_
    for test, threshold in zip(tree.feature.tolist(), tree.threshold.tolist(), strict=True):
        thresholds.setdefault(test, []).append(threshold)
    return thresholds


def sample_rows(is_eligible: Bools, row_count: int, run_length: int = 1) -> Ints:
    """Return about `row_count` ascending indices where the (n,) `is_eligible`, in random runs of `run_length`."""
    rows = np.flatnonzero(is_eligible)
    runs = np.arange(len(rows)) // run_length
    return rows[np.isin(runs, np.random.default_rng(0).permutation(runs[-1] + 1)[: -(-row_count // run_length)])]
