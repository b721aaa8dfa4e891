"""What a practitioner would try first, on the same folds: a pruned decision tree, and a fixed subset of the tests."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
lazy from sklearn.linear_model import LogisticRegression
lazy from sklearn.tree import DecisionTreeClassifier

from ..core.arrays import Array, Bools, Floats, Ints
from .columns import Test
from .dataset import Dataset
from .folds import sample_rows
from .forests import find_path_tests
from .predictions import Predictions
from .problems import Fit
from .regression import MAX_INDICATORS

MAX_TREE_ROWS = 30_000
MAX_LEAVES = 256
LEAF_CHARGES = (0.25, 0.75, 1.5, 3.0, 6.0, 12.0)  # in errors: the complexity penalties of pruning
MAX_REGRESSION_ROWS = 5000
SUBSET_SIZES = (0, 1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 19, 24, 32, 48)  # beyond the free tests


class Options(NamedTuple):
    """The results of V variants of a method on n held-out cases, at P penalties. Each field is (n, P or 1, V)."""

    decisions: Array
    confidences: Array
    costs: Array


@dataclass(frozen=True, eq=False)
class Alternatives:
    """Validates both methods on `dataset`, with the folds, costs and penalties of `fit`."""

    dataset: Dataset
    fit: Fit

    def validate_methods(self) -> dict[str, dict[float, Predictions]]:
        """Return each method's predictions by penalty. Each fold uses the variant that is best on the others."""
        labels, results = self.dataset.cases.labels, {}
        held_out = [rows[labels[rows] >= 0] for rows in self.fit.held_out_rows]
        is_training = [(self.fit.fold_indices != fold) & (labels >= 0) for fold in range(len(held_out))]
        for name, run_fold in ("decision tree", self._run_trees), ("fixed subset", self._run_subsets):
            with warnings.catch_warnings(action="ignore"):  # separable classes, and rare ones
                options = [
                    Options(*(np.concatenate(field, axis=2) for field in zip(*run_fold(mask, rows), strict=True)))
                    for mask, rows in zip(is_training, held_out, strict=True)
                ]
            results[name] = self._select_variants(options, held_out)
        return results

    def _select_variants(self, options: list[Options], held_out: list[Ints]) -> dict[float, Predictions]:
        cases, results = self.dataset.cases, {}
        for index, penalty in enumerate(self.fit.tradeoffs):
            tables = [Options(*(field[:, min(index, field.shape[1] - 1)] for field in fold)) for fold in options]
            totals = np.array(
                [
                    (table.costs / penalty + (table.decisions != cases.labels[rows, None])).sum(axis=0)
                    for table, rows in zip(tables, held_out, strict=True)
                ]
            )
            variants = (totals.sum(axis=0) - totals).round(9).argmin(axis=1)
            results[penalty] = Predictions.from_parts(
                [
                    Predictions(cases.labels[rows], cases.groups[rows], *(field[:, variant] for field in table))
                    for table, rows, variant in zip(tables, held_out, variants, strict=True)
                ]
            )
        return results

    def _run_trees(self, is_training: Bools, held_out: Ints) -> Iterator[Options]:
        """Yield the prunings of a tree for each criterion, on all tests and on the cheaper ones."""
        rows, costs = sample_rows(is_training, MAX_TREE_ROWS), self.fit.costs
        for max_cost in np.unique(np.quantile(costs, [0.5, 0.8, 1], method="lower")):
            columns = np.flatnonzero(costs[self._column_tests] <= max_cost)
            values, labels = self._values[np.ix_(rows, columns)], self.dataset.cases.labels[rows]
            for criterion in ("gini", "entropy") if max_cost == costs.max() else ("entropy",):
                tree = DecisionTreeClassifier(criterion=criterion, max_leaf_nodes=MAX_LEAVES, random_state=0)
                leaves = tree.fit(values, labels).apply(self._values[np.ix_(held_out, columns)])
                yield self._prune_tree(tree, self._column_tests[columns], leaves)

    def _prune_tree(self, classifier: Any, column_tests: Ints, leaves: Ints) -> Options:
        """Return the results at `leaves`, after pruning for the least cost of tests, errors and `LEAF_CHARGES`."""
        tree, penalties = classifier.tree_, np.array(list(self.fit.tradeoffs))[:, None]
        branches = np.flatnonzero(tree.children_left >= 0)  # a parent precedes its children
        children = np.column_stack([tree.children_left, tree.children_right])
        is_used = find_path_tests(tree, column_tests, len(self.fit.costs))
        costs, confidences, sizes = self._compute_costs(is_used), tree.value[:, 0].max(axis=1), tree.n_node_samples
        totals = (sizes * costs)[:, None, None] / penalties + (sizes * (1 - confidences))[:, None, None] + LEAF_CHARGES
        is_pruned = np.ones(totals.shape, bool)
        for node in branches[::-1]:
            subtree_totals = totals[children[node]].sum(axis=0)
            is_pruned[node] = totals[node] <= subtree_totals + 1e-9
            totals[node] = np.minimum(totals[node], subtree_totals)
        ends = np.where(is_pruned, np.arange(tree.node_count)[:, None, None], -1)
        for node in branches:
            ends[children[node]] = np.where(ends[node] >= 0, ends[node], ends[children[node]])
        decisions = classifier.classes_[tree.value[:, 0].argmax(axis=1)]
        return Options(decisions[ends[leaves]], confidences[ends[leaves]], costs[ends[leaves]])

    def _run_subsets(self, is_training: Bools, held_out: Ints) -> Iterator[Options]:
        """Yield logistic regression on each subset of a forward selection, with and without regard to cost."""
        rows, costs = sample_rows(is_training, MAX_REGRESSION_ROWS), self.fit.costs
        labels, means = self.dataset.cases.labels[rows], np.nan_to_num(np.nanmean(self._values[rows], axis=0))
        scales = np.nan_to_num(np.nanstd(self._values[rows], axis=0)).clip(1e-30)
        training, testing = (
            np.nan_to_num((self._values[each] - means) / scales).clip(-1e3, 1e3) for each in (rows, held_out)
        )
        classes, targets = np.unique(labels), labels[:, None] == np.unique(labels)
        paid_costs = costs[costs > 0]
        for exponent in (1, 0) if len(np.unique(paid_costs)) > 1 else (0,):
            is_used, weights = costs == 0, np.where(costs > 0, costs, 1) ** exponent
            residuals = targets - targets.mean(axis=0)
            for size in np.unique(np.minimum(SUBSET_SIZES, len(paid_costs))) + (costs == 0).sum():
                is_used = _extend_subset(training, self._column_tests, is_used, residuals, weights, size)
                columns, probabilities = is_used[self._column_tests], np.tile(targets.mean(axis=0), (len(held_out), 1))
                if columns.any() and len(classes) > 1:
                    solver = "newton-cholesky" if columns.sum() * len(classes) < 100 else "lbfgs"
                    regression = LogisticRegression(solver=solver, tol=1e-3).fit(training[:, columns], labels)
                    probabilities = regression.predict_proba(testing[:, columns])
                    residuals = targets - regression.predict_proba(training[:, columns])
                cost = np.full(len(held_out), self._compute_costs(is_used[None])[0])
                fields = classes[probabilities.argmax(axis=1)], probabilities.max(axis=1), cost
                yield Options(*(field[:, None, None] for field in fields))

    def _compute_costs(self, is_used: Bools) -> Floats:
        """Return the (n,) costs of the (n, tests) subsets `is_used`, with their groups' costs."""
        groups: Mapping[str, Any] = self.fit.content.get("shared_costs", {})
        sections, totals = self.fit.content["experiments"], is_used @ self.fit.costs
        for group in groups.values():
            is_member = [name in group["experiments"] and not sections[name].get("known") for name in sections]
            totals += group["cost"] * (is_used & is_member).any(axis=1)
        return totals

    @cached_property
    def _blocks(self) -> list[Floats]:
        return list(map(_encode_test, self.dataset.tests))

    @cached_property
    def _values(self) -> Floats:
        return np.hstack(self._blocks)

    @cached_property
    def _column_tests(self) -> Ints:
        return np.arange(len(self._blocks)).repeat([block.shape[1] for block in self._blocks])


def _encode_test(test: Test) -> Floats:
    """Return the (n, columns) inputs for `test`: its number if it has ranges, and indicators of its other outcomes."""
    words = np.arange(test.range_count + (len(test.outcomes) == 2 and not test.cuts), len(test.outcomes))
    counts = np.bincount(test.codes + 1, minlength=len(test.outcomes) + 1)[words + 1]
    columns = [test.codes == word for word in words[np.argsort(-counts, kind="stable")[:MAX_INDICATORS]]]
    if binning := test.binning:
        numbers = binning.maxima / (np.abs(binning.maxima).max() or 1) * 1e4  # float32 trees ignore tiny differences
        columns.append(
            np.pad(numbers, (0, binning.code_count - len(numbers) + 1), constant_values=np.nan)[binning.codes]
        )
    elif test.cuts:
        columns.append(np.where(test.codes < test.range_count, test.codes, np.nan))
    return np.where(test.codes[:, None] < 0, np.nan, np.column_stack(columns)).astype(np.float32)


def _extend_subset(
    values: Floats, column_tests: Ints, is_used: Bools, residuals: Floats, weights: Floats, size: int
) -> Bools:
    """Return the subset `is_used` with `size` tests. Those added explain most of `residuals` for their `weights`."""
    is_used = is_used.copy()
    while is_used.sum() < size:
        basis = np.linalg.qr(values[:, is_used[column_tests]])[0]
        remainders = values - basis @ (basis.T @ values)
        scores = ((remainders.T @ residuals) ** 2).sum(axis=1) / ((remainders**2).sum(axis=0) + 1e-2)
        is_used[np.where(is_used, -1, np.bincount(column_tests, scores) / weights).argmax()] = True
    return is_used
