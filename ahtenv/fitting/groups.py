"""Rows that are not independent, because they come from one patient, machine or session."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..core.arrays import Array, Ints


def merge_groups(groups: Ints, keys: Ints) -> Ints:
    """Return the (n,) finest partition that joins the rows with equal (n,) `groups` or equal (n,) `keys`."""
    offset = groups.max() + 1
    size = offset + keys.max() + 1
    graph = coo_array((np.ones(len(groups)), (groups, offset + keys)), (size, size))
    return np.unique(connected_components(graph, directed=False)[1][groups], return_inverse=True)[1]


def find_duplicates(columns: Sequence[Ints], row_count: int) -> Ints:
    """Return (row_count,) keys that rows share if they agree in all `columns` and a random collision is unlikely.

    The `columns` hold codes from −1. A pattern in over a tenth of the rows, such as all zeros, is no key.
    """
    rows, keys, collision_probability = np.arange(row_count), np.zeros(row_count, np.int64), 1.0
    for codes in columns:
        sizes = np.bincount(codes + 1)
        collision_probability *= float(sizes @ sizes) / row_count**2
        keys = pd.factorize(keys * len(sizes) + codes + 1)[0]
        if keys.max() == row_count - 1:
            break
    if collision_probability * row_count > 0.01:
        return rows
    return np.where(10 * np.bincount(keys)[keys] > row_count, row_count + rows, keys)


def count_groups_by_class(groups: Ints, labels: Ints) -> Ints:
    """Return (classes,) the number of distinct (n,) `groups` in which each of the (n,) `labels` occurs."""
    class_count = labels.max() + 1
    return np.bincount(np.unique((groups * class_count + labels)[labels >= 0]) % class_count)


def determines_labels(groups: Ints, labels: Ints) -> bool:
    """Whether none of the (n,) `groups` has two different (n,) `labels`."""
    return bool(count_groups_by_class(groups, labels).sum() == len(np.unique(groups[labels >= 0])))


def can_hold_out(groups: Ints, labels: Ints) -> bool:
    """Whether at least two classes of `labels` can be both fitted and tested, each being in two `groups` or more."""
    return bool(np.count_nonzero(count_groups_by_class(groups, labels) > 1) > 1)


def is_dominated(groups: Ints) -> bool:
    """Whether one of the (n,) `groups` holds more than three quarters of the rows."""
    return bool(4 * np.bincount(groups).max() > 3 * len(groups))


def estimate_design_effect(groups: Ints, values: Array, group_size: float | None = None) -> float:
    """Return the rows per independent observation of the (n,) `values` in `groups`: Kish's 1 + (m − 1) ρ.

    ρ is their intraclass correlation, or 1 for a constant. m is `group_size`, by default the mean over the
    rows of the size of their group.
    """
    sizes, residuals = np.bincount(groups), values - values.mean()
    excess_size = float(sizes @ sizes) / len(groups) - 1
    correlation = 1.0
    if excess_size and residuals.any():
        variance_ratio = (np.bincount(groups, residuals) ** 2).sum() / (residuals @ residuals)
        correlation = float(np.clip((variance_ratio - 1) / excess_size, 0, 1))
    return 1 + (excess_size if group_size is None else group_size - 1) * correlation
