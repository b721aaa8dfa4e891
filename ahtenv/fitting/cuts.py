"""Cut points for a numeric column: where the class distribution changes, and at quantiles in between."""

from collections.abc import Sequence
from itertools import pairwise
from math import ceil, log, log10
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from ..core.arrays import Floats, Ints

CANDIDATE_COUNT = 128  # of each kind of candidate cut, in a column with many distinct values


class Binning(NamedTuple):
    """A column in narrow bins, chosen without the labels. Each training fold merges them into ranges."""

    minima: Floats  # (bins,) the least value in each bin
    maxima: Floats  # (bins,)
    codes: Ints  # (n,) each row's bin; the column's words follow the bins, and −1 is missing
    code_count: int
    quantile_count: int
    design_effect: float | None  # rows per independent observation; None for quantile cuts only

    def choose_cuts(self, counts: Ints, thresholds: Sequence[float] = ()) -> Floats:
        """Return increasing cuts, from the (classes, code_count) `counts` of the training rows.

        There is also a cut at each of `thresholds`, which lie between the codes of two occupied bins.
        """
        counts = counts[:, : len(self.minima)]
        occupied = np.flatnonzero(counts.any(axis=0))
        if len(occupied) < 2:
            return self.maxima[:1]
        totals = np.zeros((len(occupied) + 1, len(counts)))
        totals[1:] = counts[:, occupied].cumsum(axis=1).T
        boundaries = _find_quantile_boundaries(totals.sum(axis=1), self.quantile_count)
        supervised = _find_class_boundaries(totals, self.design_effect)[1] if self.design_effect else []
        if supervised := sorted(
            {*supervised, *occupied.searchsorted(thresholds, "right").tolist()} - {0, len(occupied)}
        ):
            boundaries = _merge_boundaries(supervised, boundaries, totals, self.quantile_count)
        lows, highs = self.maxima[occupied[boundaries - 1]], self.minima[occupied[boundaries]]
        return np.array(list(map(round_midpoint, lows.tolist(), highs.tolist(), strict=True)))

    def map_codes(self, cuts: Floats) -> Ints:
        """Return (code_count,) the outcome of each code: the ranges between `cuts`, and then the words."""
        words = len(cuts) + 1 + np.arange(self.code_count - len(self.minima))
        return np.append(cuts.searchsorted(self.maxima), words)


def find_bins(values: Floats) -> tuple[Floats, Floats]:
    """Return the minima and maxima of bins for the sorted `values`.

    Each distinct value is a bin if they are few. Otherwise bins end at quantiles, at the widest gaps, and
    with increasing density towards both tails, where a rare class would lie.
    """
    ends = np.flatnonzero(values[:-1] < values[1:])
    if len(ends) > 4 * CANDIDATE_COUNT:
        gaps = np.argpartition(values[ends] - values[ends + 1], CANDIDATE_COUNT)[:CANDIDATE_COUNT]
        tail = np.geomspace(1, len(values) / 16, CANDIDATE_COUNT // 2)
        ranks = np.concatenate([np.linspace(1, len(values), CANDIDATE_COUNT), tail, len(values) - tail])
        ends = ends[np.union1d(gaps, np.minimum(ends.searchsorted(ranks - 1), len(ends) - 1))]
    return values[np.append(0, ends + 1)], values[np.append(ends, -1)]


def round_midpoint(low: float, high: float) -> float:
    """Return a number with few digits near the middle of [`low`, `high`)."""
    midpoint = round(low / 2 + high / 2, ceil(-log10(high / 2 - low / 2 or 1)))
    return midpoint if low <= midpoint < high else low


def _find_quantile_boundaries(sizes: Floats, quantile_count: int) -> Ints:
    """Return indices into the cumulative `sizes`, which start at 0, that leave no range empty."""
    bin_count = len(sizes) - 1
    if bin_count <= quantile_count:
        return np.arange(1, bin_count)
    quantiles = sizes.searchsorted(sizes[-1] * np.arange(1, quantile_count) / quantile_count)
    return np.unique(np.minimum(quantiles, bin_count - 1))


def _find_class_boundaries(totals: Floats, design_effect: float, has_lookahead: bool = True) -> tuple[float, list[int]]:
    """Return the penalised log-likelihood gain and the splits of a pruned decision tree on one column.

    `totals` is (bins + 1, classes), the cumulative class counts. A split incurs a BIC penalty for its position
    and its class frequencies. With `has_lookahead` its children's gain may offset that, which finds narrow classes.
    """
    left, right = totals - totals[0], totals[-1] - totals
    class_count = np.count_nonzero(right[0])
    if len(totals) < 3 or class_count < 2:
        return 0.0, []
    scores = _compute_log_likelihoods(left) + _compute_log_likelihoods(right)
    split = int(scores[1:-1].argmax()) + 1
    penalty = (class_count + 1) / 2 * log(max(right[0].sum() / design_effect, 4))
    gain = (scores[split] - scores[0]) / design_effect - penalty
    if gain <= 0 and not has_lookahead:
        return 0.0, []
    left_gain, left_splits = _find_class_boundaries(totals[: split + 1], design_effect, gain > 0)
    right_gain, right_splits = _find_class_boundaries(totals[split:], design_effect, gain > 0)
    gain += left_gain + right_gain
    return (gain, [*left_splits, split, *(split + offset for offset in right_splits)]) if gain > 0 else (0.0, [])


def _compute_log_likelihoods(counts: Floats) -> Floats:
    """Return (n,) the maximal multinomial log-likelihood of each row of (n, classes) `counts`."""
    sizes = counts.sum(axis=1)
    return xlogy(counts, counts).sum(axis=1) - xlogy(sizes, sizes)


def _merge_boundaries(supervised: list[int], quantiles: Ints, totals: Floats, quantile_count: int) -> Ints:
    """Add the `quantiles` that lie in a range of several classes, at least half a quantile from its ends."""
    sizes, merged = totals.sum(axis=1), list(supervised)
    for start, stop in pairwise([0, *supervised, len(totals) - 1]):
        if np.count_nonzero(totals[stop] - totals[start]) > 1:
            margins = np.minimum(sizes[quantiles] - sizes[start], sizes[stop] - sizes[quantiles])
            merged += quantiles[margins >= sizes[-1] / quantile_count / 2].tolist()
    return np.sort(merged)
