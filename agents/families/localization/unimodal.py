"""Completion of a matrix from a few noisy entries, with one unimodal rank-one term for each peak."""

from typing import NamedTuple

import numpy as np

from ahtenv.core.arrays import Floats, Ints, compile_kernel

ITERATION_COUNT = 2  # of alternating least squares; more would fit the noise
RIDGE = 0.1  # the pseudocount of zero readings in each row and column
SWEEP_COUNT = 5  # of backfitting, over all the terms
BACKGROUND_QUANTILE = 0.25  # of the readings; estimates the level far from the peak
VARIANCE_INFLATION = 1.5  # residuals underestimate the noise variance by about this factor


class Completion(NamedTuple):
    """The matrix is, up to scale and background, the outer product of a row and a column profile."""

    profiles: Floats  # (n, 2, size) unimodal, each with a peak of 1 unless it is all 0
    effective_counts: Floats  # (n, 2, size) the reading count of each entry, weighted by the other profile squared
    peaks: Floats  # (n, 2) the row and column of the peak, averaged over the cuts by likelihood
    noise: Floats  # (n,) the residuals' root mean square, as a fraction of the peak
    amplitudes: Floats  # (n,) the height of the peak above the background


def complete_rank_one(counts: Floats, means: Floats) -> Completion:
    """Fit the (n, size, size) `means` of `counts` readings by alternating least squares, with unimodal factors.

    The result is invariant to scaling the readings and to adding a constant to them.
    """
    count, size = counts.shape[:2]
    shape = (count, 2, size)
    centres = np.full(shape[:2], (size - 1) / 2)
    completion = Completion(np.ones(shape), np.zeros(shape), centres, np.ones(count), np.zeros(count))
    _fit_profiles(counts, means, *completion)
    return completion


def separate_sources(counts: Floats, means: Floats, source_count: int) -> Floats:
    """Return (`source_count`, n, size, size): the `means` of `counts` readings, minus all sources but one.

    The sources' rank-one terms are fitted by backfitting: each in turn, to the readings minus the other terms.
    """
    if source_count == 1:
        return means[None]
    terms = np.zeros((source_count, *means.shape))
    for source in list(range(source_count)) * SWEEP_COUNT:
        fit = complete_rank_one(counts, means - terms.sum(axis=0) + terms[source])
        terms[source] = np.einsum("n,ni,nj->nij", fit.amplitudes, fit.profiles[:, 0], fit.profiles[:, 1])
    return means - terms.sum(axis=0) + terms


@compile_kernel
def _fit_profiles(
    counts: Floats,
    means: Floats,
    profiles: Floats,
    effective_counts: Floats,
    peaks: Floats,
    noise: Floats,
    amplitudes: Floats,
) -> None:
    size = counts.shape[1]
    for episode in range(len(counts)):
        cells = np.flatnonzero(counts[episode])
        if not len(cells):
            continue
        cell_counts, values = counts[episode].ravel()[cells], means[episode].ravel()[cells]
        values -= np.sort(values)[int(BACKGROUND_QUANTILE * len(cells))]
        coordinates = (cells // size, cells % size)
        for iteration in range(2 * ITERATION_COUNT):
            axis = iteration % 2
            indices = coordinates[axis]
            factors = profiles[episode, 1 - axis][coordinates[1 - axis]] if iteration > 1 else np.ones(len(cells))
            effective_counts[episode, axis] = np.bincount(indices, cell_counts * factors**2, size)
            weights = effective_counts[episode, axis] + RIDGE
            targets = np.bincount(indices, cell_counts * factors * values, size) / weights
            fit, gains, modes = fit_unimodal(targets, weights)
            variance = (cell_counts * (values - fit[indices] * factors) ** 2).mean()
            mode_weights = np.exp((gains - gains.max()) / (2 * VARIANCE_INFLATION * variance + 1e-300))
            maximum = max(float(fit.max()), 1e-300)
            peaks[episode, axis] = (mode_weights * modes).sum() / mode_weights.sum()
            profiles[episode, axis], noise[episode] = fit / maximum, min(np.sqrt(variance) / maximum, 1.0)
            amplitudes[episode] = maximum


@compile_kernel
def fit_unimodal(values: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the non-negative unimodal least-squares fit to the (size,) `values` with `weights`.

    Also return, for each of the size + 1 cuts between the increasing and the decreasing part, the weighted sum
    of squares that the best fit explains, and the centre of that fit's highest block.
    """
    size = len(values)
    left_gains, left_levels, left_lengths = _fit_isotonic_prefixes(values, weights)
    right_gains, right_levels, right_lengths = _fit_isotonic_prefixes(values[::-1], weights[::-1])
    gains, modes = left_gains + right_gains[::-1], np.empty(size + 1)
    for cut in range(size + 1):
        if left_levels[cut] > right_levels[size - cut]:
            modes[cut] = cut - (left_lengths[cut] + 1) / 2
        else:
            modes[cut] = cut + (right_lengths[size - cut] - 1) / 2
    fit, cut = np.empty(size), int(gains.argmax())
    _fill_isotonic_fit(fit[:cut], left_levels, left_lengths)
    _fill_isotonic_fit(fit[cut:][::-1], right_levels, right_lengths)
    return fit, gains, modes


@compile_kernel
def _fit_isotonic_prefixes(values: Floats, weights: Floats) -> tuple[Floats, Floats, Ints]:
    """Return, for each prefix's isotonic fit, its explained sum of squares and its last block's level and length.

    This is the pool-adjacent-violators algorithm. The earlier blocks are those of a shorter prefix.
    """
    count = len(values) + 1
    gains, masses = np.zeros(count), np.zeros(count)
    levels, lengths = np.full(count, -np.inf), np.zeros(count, np.int64)
    for end in range(1, count):
        level, mass, start = values[end - 1], weights[end - 1], end - 1
        while levels[start] >= level:
            level = (level * mass + levels[start] * masses[start]) / (mass + masses[start])
            mass, start = mass + masses[start], start - lengths[start]
        levels[end], masses[end], lengths[end] = level, mass, end - start
        gains[end] = gains[start] + mass * max(level, 0.0) ** 2
    return gains, levels, lengths


@compile_kernel
def _fill_isotonic_fit(fit: Floats, levels: Floats, lengths: Ints) -> None:
    end = len(fit)
    while end:
        fit[end - lengths[end] : end] = max(levels[end], 0.0)
        end -= lengths[end]
