"""Bounds on −log φ, for certifying one hypothesis in N experiments (Mitra's slides).

φ is the probability of declaring it when it is false, for a rule that declares it with probability at least 1 − ε
when it is true. N is `horizon`, ε is `epsilon` and η is `eta`. The converses hold for every policy. All bounds but
the weak converse are for the symmetric anomaly problem: at most one of `components` equally likely components has
the (Y,) outcome distribution `anomalous` instead of `healthy`.
"""

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.special import ndtri

from ..core.arrays import Floats
from ..core.validation import MAX_STEPS, check_distribution, check_entries, check_integer, check_number, check_positive

_LATTICE_SIZE = 1 << 21  # size of the lattice on which N log-likelihood ratios are summed
_RandomWalk = tuple[Floats, Floats, int]  # the increments, their probabilities and the number of steps


def weak_converse(d_star: float, horizon: int, epsilon: float, offset: float = 0.0) -> float:
    """Return the upper bound (N `d_star` + `offset` + log 2) / (1 − ε), from the data-processing inequality.

    `offset` is D(β* ‖ the prior among the alternatives), which is 0 in the symmetric problem.
    """
    total = check_integer("horizon", horizon) * check_number("d_star", d_star, 0)
    return float(total + check_number("offset", offset, 0) + np.log(2)) / (1 - _check_epsilon(epsilon))


def strong_converse(
    healthy: ArrayLike, anomalous: ArrayLike, components: int, horizon: int, epsilon: float, eta: float = 1.0
) -> float:
    """Return the upper bound INV_N(ε + ε/η) + log(η/ε), for any η > 0. INV_N is the quantile function of Z̄_N."""
    level, slack = _check_epsilon(epsilon), epsilon / check_positive("eta", eta)
    walk = _make_walk(healthy, anomalous, components, horizon)
    return _compute_quantile(*walk, level + slack) - float(np.log(slack))


def berry_esseen_converse(
    healthy: ArrayLike, anomalous: ArrayLike, components: int, horizon: int, epsilon: float, eta: float = 1.0
) -> float:
    """Return the upper bound N D* − √(NV) Q⁻¹(ε + ε/η + 6T/√(NV³)) + log(η/ε). It is infinite for small N."""
    level, slack = _check_epsilon(epsilon), epsilon / check_positive("eta", eta)
    walk = _make_walk(healthy, anomalous, components, horizon)
    return _bound_quantile(*walk, level + slack, 1) - float(np.log(slack))


def asymptotic_strong_achievability(
    healthy: ArrayLike, anomalous: ArrayLike, components: int, horizon: int, epsilon: float, eta: float = 2.0
) -> float:
    """Return INV_N(ε − ε/η), which `das` achieves up to an unstated term of order log(η/ε)."""
    level = _check_epsilon(epsilon) * (1 - 1 / check_number("eta", eta, 1))
    return _compute_quantile(*_make_walk(healthy, anomalous, components, horizon), level)


def asymptotic_berry_esseen_achievability(
    healthy: ArrayLike, anomalous: ArrayLike, components: int, horizon: int, epsilon: float, eta: float = 2.0
) -> float:
    """Return N D* − √(NV) Q⁻¹(ε − ε/η − 6T/√(NV³)), achieved up to the same term. It is −∞ for small N."""
    level = _check_epsilon(epsilon) * (1 - 1 / check_number("eta", eta, 1))
    return _bound_quantile(*_make_walk(healthy, anomalous, components, horizon), level, -1)


def _make_walk(healthy: ArrayLike, anomalous: ArrayLike, components: int, horizon: int) -> _RandomWalk:
    """Return the random walk Z̄ of a system without an anomaly, which is the same under every policy."""
    p = check_distribution("healthy", healthy, outcome=None)
    q = check_distribution("anomalous", anomalous, outcome=len(p))
    check_entries("anomalous", q, (q > 0) | (p == 0), "must be above 0 for the likelihood ratio to be finite")
    increments = np.log(p[p > 0] / q[p > 0]) / check_integer("components", components)
    return increments, p[p > 0], check_integer("horizon", horizon, 1, MAX_STEPS)


def _compute_quantile(increments: Floats, probabilities: Floats, count: int, level: float) -> float:
    """Return the `level` quantile of a sum of `count` increments, rounded up to a lattice (exact for two values)."""
    if level >= 1:
        return np.inf
    cells = 1 if len(increments) <= 2 else max(_LATTICE_SIZE // (count + 1), 1)
    spacing = np.ptp(increments) / cells or 1.0
    pmf = np.bincount(np.ceil((increments - increments.min()) / spacing - 1e-9).astype(np.int64), probabilities)
    length = 1 << (count * cells).bit_length()
    total = np.fft.irfft(np.fft.rfft(pmf, length) ** count, length)[: count * (len(pmf) - 1) + 1]
    index = np.count_nonzero(total.cumsum()[:-1] < level + 1e-12)
    return float(count * increments.min() + spacing * index)


def _bound_quantile(increments: Floats, probabilities: Floats, count: int, level: float, side: int) -> float:
    """Return an upper (`side` 1) or lower (−1) bound on that quantile, from the Berry–Esseen theorem."""
    mean = probabilities @ increments
    variance, third_moment = probabilities @ (increments - mean) ** 2, probabilities @ np.abs(increments - mean) ** 3
    if variance < 1e-100:
        return float(count * mean)
    shifted = np.clip(level + side * 6 * third_moment / np.sqrt(count * variance**3), 0, 1)
    return float(count * mean + np.sqrt(count * variance) * ndtri(shifted))


def _check_epsilon(epsilon: float) -> float:
    return check_number("epsilon", epsilon, 1e-12, 1 - 1e-12)
