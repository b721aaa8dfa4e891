"""Divergences between outcome distributions."""

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.optimize import minimize_scalar
lazy from scipy.special import logsumexp

from ..belief import safe_log
from ..core.arrays import Floats
from ..core.validation import check_distribution, check_number

TINY = float(np.finfo(np.float64).tiny)


def entropy(p: ArrayLike) -> Floats:
    """Return H(p) = −Σ p log p over the last axis of `p`."""
    mass = np.asarray(p, dtype=np.float64)
    return -np.einsum("...y,...y->...", mass, np.log(np.maximum(mass, TINY)))


def kl(p: ArrayLike, q: ArrayLike) -> Floats:
    """Return D(p ‖ q) = Σ p log(p / q) over the last axis. It is infinite if `q` is 0 where `p` is not."""
    mass = np.asarray(p, dtype=np.float64)
    log_q = np.where(mass > 0, safe_log(np.asarray(q, dtype=np.float64)), 0)
    return np.maximum(-entropy(mass) - (mass * log_q).sum(axis=-1), 0)


def renyi(p: ArrayLike, q: ArrayLike, order: float) -> Floats:
    """Return D_α(p ‖ q) = log(Σ pᵅ q¹⁻ᵅ) / (α − 1) over the last axis, for α = `order` ≥ 0. Order 1 is `kl`."""
    if check_number("order", order, 0) == 1:
        return kl(p, q)
    log_p, log_q = (safe_log(np.asarray(mass, dtype=np.float64)) for mass in (p, q))
    with np.errstate(invalid="ignore"):
        terms = np.where(log_p > -np.inf, order * log_p + (1 - order) * log_q, -np.inf)
    return np.maximum(logsumexp(terms, axis=-1) / (order - 1), 0)


def chernoff_information(p: ArrayLike, q: ArrayLike) -> float:
    """Return −min over s in [0, 1] of log Σ p¹⁻ˢ qˢ, the Bayes error exponent of the distributions `p` and `q`."""
    first = check_distribution("p", p, outcome=None)
    second = check_distribution("q", q, outcome=len(first))
    if not (common_support := (first > 0) & (second > 0)).any():
        return np.inf
    log_p, log_q = np.log(first[common_support]), np.log(second[common_support])

    def compute_log_moment(s: float) -> float:
        return float(logsumexp((1 - s) * log_p + s * log_q))

    interior_minimum = minimize_scalar(compute_log_moment, bounds=(0, 1), options={"xatol": 1e-10}).fun
    return max(0.0, -min(float(interior_minimum), compute_log_moment(0), compute_log_moment(1)))
