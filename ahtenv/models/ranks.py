"""Beliefs in rank order, for problems that are invariant under permutations of the hypotheses."""

from dataclasses import replace
from functools import cache
from math import exp, log, sqrt

import numpy as np

from ..belief import State
from ..core.arrays import Floats, Ints, compile_kernel


@compile_kernel
def rank_hypotheses(log_belief: Floats) -> Ints:
    """Return the (n, M) hypotheses in descending order of `log_belief`. Ties go to the lowest index.

    It sorts runs of equal beliefs rather than entries, since a search from a uniform prior adds one run per step.
    """
    row_count, m = log_belief.shape
    order = np.empty((row_count, m), np.int32)
    starts, keys = np.empty(m + 1, np.int32), np.empty(m)
    for row in range(row_count):
        run_count, previous = 0, np.nan
        for i in range(m):
            if log_belief[row, i] != previous:
                previous = log_belief[row, i]
                starts[run_count], keys[run_count] = i, -previous
                run_count += 1
        starts[run_count] = m
        rank = 0
        for run in np.argsort(keys[:run_count], kind="mergesort"):
            start, length = starts[run], starts[run + 1] - starts[run]
            segment = order[row, rank : rank + length]
            for i in range(length):
                segment[i] = start + i
            rank += length
    return order


def sort_by_rank(state: State) -> State:
    """Return `state` with its hypotheses in rank order, so that the leader is always 0."""
    order = rank_hypotheses(state.log_belief)
    log_belief, belief, rivals = _permute_beliefs(order, state.log_belief, state.belief, state.rivals)
    return replace(state, log_belief=log_belief, belief=belief, rivals=rivals, leader=np.zeros_like(state.leader))


@compile_kernel
def restore_order(order: Ints, ranked: Ints) -> Ints:
    """Return the (n, M) `ranked` values in the model's order. `order` is the result of `rank_hypotheses`."""
    result = np.empty_like(ranked)
    for row in range(len(order)):
        for rank in range(order.shape[1]):
            result[row, np.uint32(order[row, rank])] = ranked[row, rank]
    return result


def compute_rank_features(state: State) -> Floats:
    """Return (n, F) float32 features of `state` that are invariant under permutations. F grows as log M."""
    rivals, ranks = np.sort(state.rivals.astype(np.float32), axis=1), get_feature_ranks(state.rivals.shape[1] - 1)
    return _compute_features(rivals, state.log_belief, state.belief, state.log_odds, ranks)


@cache
def get_feature_ranks(count: int) -> Ints:
    """Return the ranks 0, 1, 2, 3, 5, 7, 11, 15, … below `count`."""
    ranks = np.unique(np.outer(2 ** np.arange(20), [2, 3]) // 2 - 1)
    return ranks[ranks < count]


@compile_kernel
def _permute_beliefs(order: Ints, log_belief: Floats, belief: Floats, rivals: Floats) -> Floats:
    row_count, m = order.shape
    result = np.empty((3, row_count, m))
    for row in range(row_count):
        for block, values in enumerate((log_belief[row], belief[row], rivals[row])):
            ranked, indices = result[block, row], order[row]
            for rank in range(m):
                ranked[rank] = values[np.uint32(indices[rank])]
        # If rounding alone breaks a tie, the leader may not have rank 0. Move its zero in `rivals` there.
        rank = 0
        while result[2, row, rank] > 0:
            rank += 1
        result[2, row, rank], result[2, row, 0] = result[2, row, 0], 0.0
    return result


@compile_kernel
def _compute_features(rivals: Floats, log_belief: Floats, belief: Floats, log_odds: Floats, ranks: Ints) -> Floats:
    """`rivals` is ascending. Each of the `ranks` contributes that rival's belief and the tail mass from it on."""
    (row_count, m), width = belief.shape, len(ranks)
    features = np.empty((row_count, 3 * width + 5), np.float32)
    for row in range(row_count):
        clipped_log_odds = min(log_odds[row], 1e9)
        error = 1 / (1 + exp(clipped_log_odds))
        entropy, sqrt_sum, tail_mass, column = 0.0, 0.0, 0.0, width - 1
        for i in range(m):
            entropy -= belief[row, i] * log_belief[row, i] if belief[row, i] > 0 else 0.0
            tail_mass += rivals[row, i]
            sqrt_sum += sqrt(rivals[row, i])
            if column >= 0 and m - 1 - i == ranks[column]:
                features[row, column] = 3 * sqrt(error * rivals[row, i] * (1 + ranks[column]))
                features[row, width + column] = 2 * error * tail_mass
                features[row, 2 * width + column] = 2 * sqrt(tail_mass) - 1
                column -= 1
        half_renyi_entropy = log(max(sqrt_sum, 1.0))  # of the rivals, of order ½
        features[row, 3 * width] = 4 * half_renyi_entropy / log(m) - 1
        features[row, 3 * width + 1] = 2 * sqrt(error) * half_renyi_entropy / log(m)
        features[row, 3 * width + 2] = 3 * entropy / log(m) - 1
        features[row, 3 * width + 3] = 2 * clipped_log_odds / (6 + abs(clipped_log_odds))
        features[row, 3 * width + 4] = 2 * rivals[row, m - 1] - 1
    return features
