"""Optimal one-to-one matching of S estimates to S sources, by squared distance.

`sources` is (M, S, 2): the row and column of each source under each hypothesis. `estimates` is (n, S, 2).
"""

from functools import cache
from itertools import permutations

import numpy as np

from ...core.arrays import Floats, compile_kernel

ITERATION_COUNT = 4  # of `estimate_positions`
IGNORED_MASS = 1e-3  # a bound on the total belief of the hypotheses that `estimate_positions` skips

# Tuples, whose lengths are part of their type, so that the kernels' loops over them are unrolled.
type Permutations = tuple[tuple[int, ...], ...]


def estimate_positions(belief: Floats, sources: Floats) -> Floats:
    """Return (n, S, 2) estimates with a low expected matched distance to `sources` under the (n, M) `belief`.

    This is Lloyd's algorithm, from the most probable hypothesis: match each hypothesis to the estimates, then move
    each estimate to the mean of its matches. Neither step increases the expected distance.
    """
    estimates = sources[belief.argmax(axis=1)]
    _refine_estimates(belief, sources, estimates, _list_permutations(sources.shape[1]))
    return estimates


def compute_matched_risks(belief: Floats, sources: Floats, estimates: Floats) -> Floats:
    """Return the (n,) expectation under the (n, M) `belief` of the mean squared distance of the best matching."""
    return _sum_distances(belief, sources, estimates, _list_permutations(sources.shape[1])) / sources.shape[1]


def compute_matched_distances(sources: Floats, estimates: Floats) -> Floats:
    """Return the (n,) mean squared distance of the best matching between (n, S, 2) `sources` and `estimates`."""
    reordered = sources[:, _list_permutations(sources.shape[1])]
    return ((reordered - estimates[:, None]) ** 2).sum(axis=3).mean(axis=2).min(axis=1)


def match_positions(sources: Floats, estimates: Floats) -> Floats:
    """Return (n, M, S, 2) `sources`, each reordered to match each of `estimates`."""
    return _reorder_sources(sources, estimates, _list_permutations(sources.shape[1]))


@cache
def _list_permutations(count: int) -> Permutations:
    return tuple(permutations(range(count)))


@compile_kernel
def _refine_estimates(belief: Floats, sources: Floats, estimates: Floats, orders: Permutations) -> None:
    for row in range(len(belief)):
        hypotheses = np.flatnonzero(belief[row] > IGNORED_MASS / len(sources))
        for _ in range(ITERATION_COUNT):
            sums, mass = np.zeros(estimates.shape[1:]), 0.0
            for i in hypotheses:
                order = orders[_find_matching(sources, int(i), estimates, row, orders)[0]]
                for j in range(len(order)):
                    sums[j, 0] += belief[row, i] * sources[i, order[j], 0]
                    sums[j, 1] += belief[row, i] * sources[i, order[j], 1]
                mass += belief[row, i]
            estimates[row] = sums / mass


@compile_kernel
def _sum_distances(belief: Floats, sources: Floats, estimates: Floats, orders: Permutations) -> Floats:
    result = np.zeros(len(belief))
    for row in range(len(belief)):
        for i in range(len(sources)):
            result[row] += belief[row, i] * _find_matching(sources, i, estimates, row, orders)[1]
    return result


@compile_kernel
def _reorder_sources(sources: Floats, estimates: Floats, orders: Permutations) -> Floats:
    result = np.empty((len(estimates), *sources.shape))
    for row in range(len(estimates)):
        for i in range(len(sources)):
            order = orders[_find_matching(sources, i, estimates, row, orders)[0]]
            for j in range(len(order)):
                result[row, i, j, 0], result[row, i, j, 1] = sources[i, order[j], 0], sources[i, order[j], 1]
    return result


@compile_kernel
def _find_matching(sources: Floats, i: int, estimates: Floats, row: int, orders: Permutations) -> tuple[int, float]:
    """Return the index in `orders` that best matches `sources[i]` to `estimates[row]`, and its total distance."""
    best_index, best_distance = 0, np.inf
    for index in range(len(orders)):
        order, distance = orders[index], 0.0
        for j in range(len(order)):
            for axis in range(2):
                distance += (sources[i, order[j], axis] - estimates[row, j, axis]) ** 2
        if distance < best_distance:
            best_index, best_distance = index, distance
    return best_index, best_distance
