"""Recursive dyadic partitions of a square field, pruned by penalised squared error (Mitra's slides)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .core.arrays import Array, Floats, Ints
from .core.errors import InputError
from .core.validation import check_array, check_number

COMPLEXITY = 1 / 3  # f(n) = COMPLEXITY × log n, in the penalty 2σ² f(n) for each leaf
_QUARTILE = 0.6744897501960817  # the median of |z| for a standard Gaussian z


class Partition(NamedTuple):
    """The optimal partition of one field."""

    estimate: Floats  # (side, side) each leaf's mean reading
    leaves: Ints  # (leaves, 4) top row, left column, height and width, largest first
    cost: float  # the squared error, plus the penalty for each leaf
    penalty: float


class PrunedFields(NamedTuple):
    """The optimal partitions of n fields."""

    estimates: Floats  # (n, side, side)
    costs: Floats  # (n,)
    leaves: list[Array]  # for each depth d, (n, 2ᵈ, 2ᵈ) True for the blocks that are leaves


def prune(readings: ArrayLike, noise: float | None = None, penalty: float | None = None) -> Partition:
    """Return the dyadic partition of the square `readings` that minimises squared error + penalty × leaves.

    `penalty` defaults to 2σ² f(n) for n readings, with f(n) = ⅓ log n. `noise` is σ, by default estimated from the
    differences between neighbours. An odd side is split after its middle cell. Setting both raises `InputError`.
    """
    field = check_array("readings", readings, row=None, column=None)
    side = len(field)
    if field.shape != (side, side):
        raise InputError(f"readings must be square, but has {side} rows and {field.shape[1]} columns.")
    if penalty is None:
        sd = _estimate_noise(field) if noise is None else check_number("noise", noise, 0, 1e100)
        penalty = float(compute_leaf_penalty(sd, field.size))
    elif noise is not None:
        raise InputError("Give either noise, from which the penalty follows, or penalty, not both.")
    penalty = check_number("penalty", penalty, 0)

    pruned = prune_fields(field[None], np.ones((1, side, side)), np.array([penalty]))
    leaves = []
    for depth, is_leaf in enumerate(pruned.leaves):
        edges, corners = _compute_edges(side, depth), np.argwhere(is_leaf[0])
        leaves.append(np.hstack([edges[corners], np.diff(edges)[corners]]))
    return Partition(pruned.estimates[0], np.vstack(leaves), float(pruned.costs[0]), penalty)


def compute_leaf_penalty(noise: float, reading_count: ArrayLike) -> Floats:
    """Return 2σ² f(n) for σ = `noise` and n = `reading_count`."""
    return 2 * noise**2 * COMPLEXITY * np.log(np.maximum(reading_count, 1))


def prune_fields(means: Floats, counts: Array, penalties: Floats) -> PrunedFields:
    """Prune n fields with leaf `penalties`. Each of the (n, side, side) `means` averages `counts` ≥ 0 readings.

    Bottom-up, a block is split only if its children's optimal costs sum to less than its cost as a leaf. A leaf
    without readings takes the mean of its parent.
    """
    count, side = means.shape[:2]
    max_depth = (side - 1).bit_length()
    # Embed the cells in a grid whose side is a power of two. The padding has weight 0, and is never a leaf.
    indices = np.flatnonzero(np.diff(_compute_edges(side, max_depth)))
    cells = (slice(None), indices[:, None], indices)
    mean, weight, error = np.zeros((3, count, 1 << max_depth, 1 << max_depth))
    is_cell = np.zeros((1, 1 << max_depth, 1 << max_depth), bool)
    mean[cells], weight[cells], is_cell[cells] = means, counts, True
    penalty = penalties[:, None, None]
    cost, tolerance = penalty * is_cell, (1e-14 * np.abs(means).max(axis=(1, 2), keepdims=True)) ** 2

    levels = [(mean, weight, is_cell, np.zeros(mean.shape, bool))]
    for _ in range(max_depth):
        total = _sum_children(weight)
        merged = _sum_children(weight * mean) / np.where(total > 0, total, 1)
        error = _sum_children(error + weight * (mean - _repeat_to_children(merged)) ** 2)
        mean, weight, is_cell = merged, total, _sum_children(is_cell) > 0
        split_cost, leaf_cost = _sum_children(cost), error + penalty * is_cell
        is_split = split_cost < leaf_cost * (1 - 1e-12) - tolerance * weight
        cost = np.where(is_split, split_cost, leaf_cost)
        levels.append((mean, weight, is_cell, is_split))

    estimate, is_reached, leaves = mean, np.ones(mean.shape, bool), []
    for depth, (mean, weight, is_cell, is_split) in enumerate(reversed(levels)):
        if depth:
            estimate, is_reached = _repeat_to_children(estimate), _repeat_to_children(is_reached)
        estimate = np.where(is_reached & (weight > 0), mean, estimate)
        leaves.append(is_reached & is_cell & ~is_split)
        is_reached = is_reached & is_split
    return PrunedFields(estimate[cells], cost[:, 0, 0], leaves)


def _compute_edges(side: int, depth: int) -> Ints:
    """Return the (2ᵈ + 1,) block boundaries at `depth` d. The first half of an odd block gets the extra cell."""
    edges = np.array([0, side])
    for _ in range(depth):
        edges = np.insert(edges, np.arange(1, len(edges)), (edges[:-1] + edges[1:] + 1) // 2)
    return edges


def _sum_children(blocks: Array) -> Array:
    """Return the sum of each 2 × 2 group of `blocks`."""
    rows = blocks[:, ::2] + blocks[:, 1::2]
    return rows[:, :, ::2] + rows[:, :, 1::2]


def _repeat_to_children(blocks: Array) -> Array:
    """Return the value of each of `blocks`, repeated for its four children."""
    return blocks.repeat(2, axis=1).repeat(2, axis=2)


def _estimate_noise(field: Floats) -> float:
    """Return σ from the median difference between neighbours, which is robust to the few that cross a boundary."""
    differences = np.abs(np.concatenate([np.diff(field), np.diff(field.T)]))
    return float(np.median(differences) / (_QUARTILE * np.sqrt(2))) if differences.size else 0.0
