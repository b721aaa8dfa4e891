"""Pools on a plate as runs: `size` people from index `start`, at intervals of `stride`."""

from collections.abc import Iterator
from math import isqrt

import numpy as np

from ...core.arrays import Floats, Ints, compile_kernel
from .record import WORD_BITS

RANKED = 0  # the stride of a run in descending order of marginal; other runs are in the plate's order
OPEN = -1  # the stride of the open pool, which is not a run: see `LimitedPlate`
CURVE_INTERVALS = 256  # in a curve of information against √P(contaminated)


def enumerate_runs(person_count: int, max_pool: int) -> Iterator[tuple[int, int, int]]:
    """Yield (start, stride, size) up to size `max_pool`: ranked runs, then contiguous runs, then array columns."""
    for size in range(1, max_pool + 1):
        if size % (1 << max((size - 1).bit_length() - 3, 0)) == 0 or size == max_pool:  # …7, 8, 10, …16, 20, …
            yield from ((start, RANKED, size) for start in range(person_count - size + 1))
    for size in range(1, max_pool + 1):
        yield from ((start, 1, size) for start in range(person_count - size + 1))
    for side in range(2, min(max_pool, 2 * isqrt(person_count)) + 1):  # of the squares in an array scheme
        for corner in range(0, person_count, side * side):
            columns = (range(corner + c, min(corner + side * side, person_count), side) for c in range(side))
            yield from ((column.start, side, len(column)) for column in columns if len(column) > 1)


def format_run(start: int, stride: int, size: int) -> str:
    """Return the label of the run (`start`, `stride`, `size`), with 1-based indices."""
    span = f"{start + 1}-{start + 1 + (size - 1) * max(stride, 1)}" if size > 1 else str(start + 1)
    if stride == RANKED:
        return f"ranks {span}"
    return f"wells {span} by {stride}" if stride > 1 else f"wells {span}"


@compile_kernel
def compute_run_masks(ranking: Ints, starts: Ints, strides: Ints, sizes: Ints, word_count: int) -> Ints:
    """Return the (n, C, `word_count`) masks of (n, C) runs. Ranked runs index the (n, people) `ranking`."""
    masks = np.zeros((*starts.shape, word_count), np.int64)
    for row, column in np.ndindex(starts.shape):
        start, stride = starts[row, column], strides[row, column]
        for k in range(sizes[row, column]):
            person = ranking[row, start + k] if stride == RANKED else start + k * stride
            masks[row, column, person // WORD_BITS] |= 1 << person % WORD_BITS
    return masks


@compile_kernel
def find_best_runs(log_negative: Floats, free_counts: Ints, sizes: Ints, curves: Floats) -> tuple[Ints, Floats]:
    """Return the (n, sizes) start and score of the best run of each size within the first `free_counts` ranks.

    `log_negative` is (n, people) log P(negative) by rank, and `curves` holds each size's information curve.
    """
    starts, scores = np.zeros((len(free_counts), len(sizes)), np.int64), np.full((len(free_counts), len(sizes)), -1.0)
    for row in range(len(free_counts)):
        sums = np.concatenate((np.zeros(1), np.cumsum(log_negative[row])))
        for s in range(len(sizes)):
            for start in range(free_counts[row] - sizes[s] + 1):
                x = CURVE_INTERVALS * np.sqrt(max(1 - np.exp(sums[start + sizes[s]] - sums[start]), 0.0))
                index = min(int(x), CURVE_INTERVALS - 1)
                score = curves[s, index] + (x - index) * (curves[s, index + 1] - curves[s, index])
                if score > scores[row, s] * (1 + 1e-9):
                    starts[row, s], scores[row, s] = start, score
    return starts, scores
