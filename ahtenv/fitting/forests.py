"""Fitting a mixture: its components are the classes within the leaves of a small random forest.

The tests that define a leaf are nearly constant in it, so the mixture captures their dependence and their interactions.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array
lazy from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from ..core.arrays import Array, Bools, Floats, Ints
from .cases import Cases
from .estimates import estimate_likelihoods, temper_likelihoods
from .folds import MAX_TREE_ROWS, Split, sample_rows
from .regression import compute_normal_scores, predict_class_probabilities

MAX_COUNTED_ROWS = 100_000
MAX_TABLE_SIZE = 200_000  # components × the outcomes of all tests, which keeps the problem file to about 2 MB
MAX_COMPONENTS = 1000


class Forest(NamedTuple):
    """The settings of a forest, and of the smoothing of its leaves."""

    tree_count: int
    leaf_count: int  # for 3,000 rows or fewer
    min_leaf_size: int
    feature_fraction: float  # of the tests, tried at each split
    shrinkage: float  # pseudo-cases from the whole class, in each component
    blur: float  # the fraction of a count that is spread over the neighbouring ranges
    bandwidth: float  # of that spread, in normal scores
    background: float  # the weight of the whole class as one more component
    off_path_tempering: float  # of the tests that do not define a component's leaf
    pseudocount: float = 1.0  # typical cases of a leaf, added to each of its best two classes
    regression_weight: float = 0.0  # of a logistic regression's probabilities in a case's target, beside its label


FORESTS = (
    Forest(6, 10, 15, 0.7, 1.0, 0.5, 0.4, 0.02, 0.5, pseudocount=0.5, regression_weight=0.5),  # the default
    Forest(6, 48, 3, 0.8, 0.3, 0.05, 0.4, 0.005, 0.6),  # sharp rules
    Forest(6, 24, 15, 0.5, 1.0, 0.5, 0.4, 0.02, 0.8),  # smooth interactions
    Forest(8, 16, 25, 0.35, 2.0, 0.6, 0.4, 0.02, 1.0),  # nearly independent tests
    Forest(4, 2, 25, 1.0, 2.0, 0.2, 0.4, 0.02, 0.4),  # one dominant test
)


class Components(NamedTuple):
    """The parameters of a mixture. Components are ordered by class."""

    weights: list[Floats]  # for each class, of its components
    likelihoods: list[Floats]  # for each test, (components, outcomes)
    persistence: float = 0.0  # see `expand_transition`


@dataclass(frozen=True, eq=False)
class LeafCounts:
    """The statistics of M components, each a class in a leaf. The last axis joins the outcomes of all tests."""

    forest: Forest
    split: Split
    classes: Ints  # (M,)
    sizes: Floats  # (M,) cases
    counts: Floats  # (M, outcomes)
    leaf_frequencies: Floats  # (M, outcomes) of all classes in the leaf; 0 unless the class is one of its best two
    is_on_path: Bools  # (M, tests) those that define the leaf
    class_counts: Floats  # (classes, outcomes)
    persistence: float

    @classmethod
    def from_split(cls, split: Split, forest: Forest, max_components: int, excluded: Sequence[int]) -> Self:
        """Grow `forest` on the training rows of `split`, without the `excluded` tests, within `max_components`."""
        is_eligible = split.is_training & (split.dataset.cases.labels >= 0)
        cases = split.get_cases(
            sample_rows(is_eligible, MAX_TREE_ROWS if forest.regression_weight else MAX_COUNTED_ROWS)
        )
        cases.missing[:, excluded] = True
        offsets, class_count = _get_offsets(split), len(split.dataset.classes)
        targets = np.eye(class_count)[cases.labels]
        if forest.regression_weight:
            targets += forest.regression_weight * (predict_class_probabilities(split, cases) - targets)
        (rows, tests), (target_rows, labels) = np.nonzero(~cases.missing), np.nonzero(targets)
        outcomes = csr_array(
            (np.ones(len(rows)), (rows, cases.outcomes[rows, tests] + offsets[tests])), (len(cases), offsets[-1])
        )
        class_tables = np.hstack([estimate_likelihoods(counts, 1.0, 1.0) for counts in split.counts])
        budget, parts, repeats = min(max_components, MAX_TABLE_SIZE // offsets[-1]), list[tuple[Array, ...]](), []
        leaf_count = min(round(forest.leaf_count * np.clip(len(cases) / 3000, 1, 10) ** 0.5), max(budget // 6, 2))
        for seed in range(forest.tree_count):
            leaves, paths = _assign_leaves(cases, targets, forest._replace(leaf_count=leaf_count), seed)
            cells, shape = leaves[target_rows] * class_count + labels, (len(paths) * class_count, len(cases))
            members = csr_array((targets[target_rows, labels], (cells, target_rows)), shape)
            sizes = members.sum(axis=1).reshape(-1, class_count)
            counts = (members @ outcomes).toarray().reshape(*sizes.shape, -1)
            frequencies = counts.sum(axis=1) / sizes.sum(axis=1, keepdims=True)
            # A leaf without a second class gets the one that it most resembles.
            ranks = np.lexsort([-frequencies @ np.log(class_tables.T), -sizes]).argsort(axis=1)
            leaf, label = np.nonzero((ranks < 2) | (sizes > 1))
            if parts and sum(len(part[0]) for part in parts) + len(leaf) > budget:
                break
            is_best = ranks[leaf, label, None] < 2
            parts.append((label, sizes[leaf, label], counts[leaf, label], frequencies[leaf] * is_best, paths[leaf]))
            repeats.append(_estimate_persistence(cases, leaves))
        classes, sizes, counts, frequencies, paths = map(np.concatenate, zip(*parts, strict=True))
        counts, class_counts = counts.astype(np.float32), targets.T @ outcomes
        return cls(forest, split, classes, sizes, counts, frequencies, paths, class_counts, float(np.mean(repeats)))

    def estimate_components(self, smoothing: float, pseudocount_scale: float, tempering: float) -> Components:
        """Return the mixture in which the forest's `pseudocount` is multiplied by `pseudocount_scale`.

        `smoothing` and `tempering` are as in `estimate_likelihoods`.
        """
        forest, offsets, class_count = self.forest, _get_offsets(self.split), len(self.split.dataset.classes)
        pseudocount = pseudocount_scale * forest.pseudocount
        sizes = self.sizes + pseudocount * self.leaf_frequencies.any(axis=1)
        totals = np.bincount(self.classes, sizes, class_count)
        classes = np.append(np.arange(class_count), self.classes)
        sizes, order = np.append(forest.background * totals + 1e-9, sizes), classes.argsort(kind="stable")
        counts, tables = self.counts + pseudocount * self.leaf_frequencies, []
        row_factor = (30 / self.split.counts[0].sum().clip(30)) ** 0.2  # the usual rate of a kernel's bandwidth
        for index, range_count in enumerate(self.split.range_counts):
            own, class_counts = (each[:, offsets[index] : offsets[index + 1]] for each in (counts, self.class_counts))
            marginal = (class_counts.sum(axis=0) + 0.5) / (class_counts.sum() + 0.5 * class_counts.shape[1])
            class_table = class_counts @ _build_kernel(marginal, range_count, row_factor * forest.bandwidth)
            class_table = _normalise_rows(class_table + (2 * smoothing + 1e-9) * marginal)
            blurred = own + forest.blur * (own @ _build_kernel(marginal, range_count, forest.bandwidth) - own)
            table = np.vstack([class_table, _normalise_rows(blurred + forest.shrinkage * class_table[self.classes])])
            is_on_path = np.append(np.zeros(class_count, bool), self.is_on_path[:, index])
            exponents = tempering * np.where(is_on_path, 1, forest.off_path_tempering)[:, None]
            tables.append(temper_likelihoods(table, marginal, exponents)[order])
        weights = [_normalise_rows(sizes[classes == label]) for label in range(class_count)]
        return Components(weights, tables, self.persistence)


def _get_offsets(split: Split) -> Ints:
    return np.cumsum([0, *(counts.shape[1] for counts in split.counts)])


def _assign_leaves(cases: Cases, targets: Floats, forest: Forest, seed: int) -> tuple[Ints, Bools]:
    """Return the (n,) leaves of `cases` in a tree for their (n, classes) `targets`, and the (leaves, tests) paths."""
    values = np.where(cases.missing, np.float32(np.nan), cases.outcomes.astype(np.float32))
    rng = np.random.default_rng(seed)
    rows = rng.permutation(len(cases))[:MAX_TREE_ROWS]
    tree = DecisionTreeRegressor() if forest.regression_weight else DecisionTreeClassifier(criterion="entropy")
    tree.set_params(max_leaf_nodes=forest.leaf_count, min_samples_leaf=forest.min_leaf_size, random_state=seed)
    tree.set_params(max_features=forest.feature_fraction)
    weights = rng.exponential(size=len(rows))  # the Bayesian bootstrap
    tree.fit(values[rows], (targets if forest.regression_weight else cases.labels)[rows], weights)
    nodes, leaves = np.unique(tree.apply(values), return_inverse=True)
    return leaves, find_path_tests(tree.tree_, np.arange(values.shape[1]), values.shape[1])[nodes]


def find_path_tests(tree: Any, column_tests: Ints, test_count: int) -> Bools:
    """Return the (nodes, `test_count`) tests that lead to each node of `tree`, whose columns are `column_tests`."""
    is_used = np.zeros((tree.node_count, test_count), bool)
    for node in np.flatnonzero(tree.children_left >= 0):  # a parent precedes its children
        children = [tree.children_left[node], tree.children_right[node]]
        is_used[children] = is_used[node]
        is_used[children, column_tests[tree.feature[node]]] = True
    return is_used


def _estimate_persistence(cases: Cases, leaves: Ints) -> float:
    """Return how much more often than by chance consecutive `cases` of one class share their (n,) `leaves`."""
    rows = np.flatnonzero((np.diff(cases.sequences) == 0) & (np.diff(cases.labels) == 0))
    if not len(rows):
        return 0.0
    sizes = csr_array((np.ones(len(cases)), (leaves, cases.labels))).toarray()
    chance = ((sizes / sizes.sum(axis=0).clip(1)) ** 2).sum(axis=0)[cases.labels[rows]].mean()
    return float(np.clip(((leaves[rows] == leaves[rows + 1]).mean() - chance) / max(1 - chance, 1e-9), 0, 0.999))


def _build_kernel(marginal: Floats, range_count: int, bandwidth: float) -> Floats:
    """Return the (Y, Y) stochastic matrix that spreads each of the first `range_count` outcomes over its neighbours."""
    kernel = np.eye(len(marginal))
    if range_count > 2:
        scores = compute_normal_scores(masses := marginal[:range_count]) / bandwidth
        kernel[:range_count, :range_count] = _normalise_rows(masses * np.exp(-((scores[:, None] - scores) ** 2) / 2))
    return kernel


def _normalise_rows(values: Floats) -> Floats:
    return values / values.sum(axis=-1, keepdims=True)
