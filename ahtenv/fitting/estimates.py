"""Parameter estimates from labelled cases. A label is a class index below `class_count`, or −1 if unknown."""

from collections.abc import Iterable

import numpy as np

from ..core.arrays import Array, Floats, Ints

MIN_TEMPERING = 0.01
MAX_EM_ITERATIONS = 200


def count_outcomes(labels: Ints, class_count: int, codes: Ints, outcome_count: int) -> Ints:
    """Return (class_count, outcome_count) counts of the (n,) `labels` and `codes`, where neither is −1."""
    cells = ((labels + 1) * (outcome_count + 1) + codes + 1).astype(np.intp)
    counts = np.bincount(cells, minlength=(class_count + 1) * (outcome_count + 1))
    return counts.reshape(class_count + 1, outcome_count + 1)[1:, 1:]


def estimate_likelihoods(counts: Ints, smoothing: float, tempering: float) -> Floats:
    """Return one test's tempered likelihoods from its (classes, outcomes) `counts`, with `smoothing` added to each."""
    smoothed = counts + smoothing
    smoothed = smoothed + (smoothed.sum(axis=1, keepdims=True) == 0)
    table = smoothed / smoothed.sum(axis=1, keepdims=True)
    return temper_likelihoods(table, table.mean(axis=0), tempering)


def temper_likelihoods(table: Floats, centre: Floats, tempering: float | Floats) -> Floats:
    """Return the rows p of `table` shrunk towards the distribution m = `centre`: P ∝ pᵗ m¹⁻ᵗ for t = `tempering`.

    That scales the evidence, which a model counts more than once if it ignores a correlation between tests.
    """
    table = table**tempering * centre ** (1 - tempering)
    return table / table.sum(axis=1, keepdims=True)


def estimate_transitions(
    labels: Ints, class_count: int, sequences: Array | None = None, smoothing: float | Floats = 1.0
) -> Floats:
    """Return (class_count, class_count) P(next class | class), from (n,) `labels` in time order.

    No transition is counted between rows whose `sequences` differ. Transitions through a label of −1 are
    estimated by EM. Each class gains `smoothing` pseudo-counts, spread evenly, so that an unobserved transition
    stays possible. A class with no counts at all is absorbing.
    """
    rows, shape = np.flatnonzero(labels >= 0), (class_count, class_count)
    pairs, lags = labels[rows[:-1]].astype(np.int64) * class_count + labels[rows[1:]], np.diff(rows)
    if sequences is not None:
        is_within = sequences[rows[:-1]] == sequences[rows[1:]]
        pairs, lags = pairs[is_within], lags[is_within]
    by_lag = {lag: np.bincount(pairs[lags == lag], minlength=class_count**2).reshape(shape) for lag in np.unique(lags)}

    def normalise_counts(terms: Iterable[Floats]) -> Floats:
        counts = sum(terms, np.full(shape, smoothing / class_count))
        counts += np.diag(counts.sum(axis=1) == 0)
        return counts / counts.sum(axis=1, keepdims=True)

    matrix = normalise_counts(counts + (lag - 1) * np.diag(counts.sum(axis=1)) for lag, counts in by_lag.items())
    for _ in range(MAX_EM_ITERATIONS if (lags > 1).any() else 0):
        previous, matrix = (
            matrix,
            normalise_counts([_compute_expected_counts(matrix, *pair) for pair in by_lag.items()]),
        )
        if np.allclose(matrix, previous, rtol=1e-4):
            break
    return matrix


def _compute_expected_counts(matrix: Floats, lag: int, pair_counts: Array) -> Floats:
    """Return the expected counts of single transitions under P = `matrix`, from `pair_counts` at a distance `lag`.

    They are P ∘ Σₖ (Pᵀ)ᵏ W (Pᵀ)^(lag − 1 − k) with W = pair_counts / P^lag, a block of one matrix power.
    """
    weights = pair_counts / np.maximum(np.linalg.matrix_power(matrix, lag), 1e-200)
    block = np.block([[matrix.T, weights], [np.zeros_like(matrix), matrix.T]])
    return matrix * np.linalg.matrix_power(block, lag)[: len(matrix), len(matrix) :]


def estimate_gaussians(values: Floats, labels: Ints, class_count: int, smoothing: float = 1.0) -> tuple[Floats, Floats]:
    """Return (class_count, d) means and (class_count, d, d) covariances of the (n, d) `values`, by `labels`.

    NaN is a missing value. Each class gains `smoothing` pseudo-cases with the pooled variances and no correlation,
    so a rare or constant class still has a proper density. A class with no value has the overall mean.
    """
    is_observed, width = ~np.isnan(values), values.shape[1]
    overall_counts = np.maximum(is_observed.sum(axis=0), 1)
    overall_means = np.nansum(values, axis=0) / overall_counts
    centred = np.where(is_observed, values - overall_means, 0)
    shifts, degrees_of_freedom, scatters = *np.zeros((2, class_count, width)), np.zeros((class_count, width, width))
    for label in range(class_count):
        class_values, mask = centred[labels == label], is_observed[labels == label]
        counts = np.maximum(mask.sum(axis=0), 1)
        shifts[label], degrees_of_freedom[label] = class_values.sum(axis=0) / counts, counts - 1
        residuals = (class_values - shifts[label]) * mask
        scatters[label] = residuals.T @ residuals
    pooled_variances = np.einsum("cdd->d", scatters) / np.maximum(degrees_of_freedom.sum(axis=0), 1)
    total_variances = (centred**2).sum(axis=0) / overall_counts
    pooled_variances = np.maximum(pooled_variances, np.where(total_variances > 0, 1e-6 * total_variances, 1))
    smoothing = max(smoothing, 1e-9)
    scales = np.sqrt(degrees_of_freedom + smoothing)
    covariances = (scatters + smoothing * np.diag(pooled_variances)) / (scales[:, :, None] * scales[:, None])
    return overall_means + shifts, covariances
