"""One experiment as a channel from hypotheses to outcomes: a table P(outcome | hypothesis), shaped (M, Y)."""

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.optimize import linprog, minimize
lazy from scipy.sparse import block_array, eye_array, kron

from ..core.arrays import Floats
from ..core.validation import check_distribution
from .divergences import kl


def capacity(channel: ArrayLike) -> float:
    """Return C = max_ρ JS(ρ), the largest mutual information of `channel`.

    It is computed as maxᵢ D(pᵢ ‖ q) for the optimal output distribution q. That is never below C, so a bound that
    divides by it is valid despite the solver's error.
    """
    table = _check_channel("channel", channel)
    return float(kl(table, capacity_achieving(table) @ table).max())


def capacity_achieving(channel: ArrayLike) -> Floats:
    """Return an (M,) belief at which the mutual information of `channel` equals its capacity."""
    table = _check_channel("channel", channel)
    rows, inverse, counts = np.unique(table, axis=0, return_inverse=True, return_counts=True)
    scale = kl(rows, rows.mean(axis=0)).max() or 1.0

    def compute_loss(weights: Floats) -> tuple[float, Floats]:
        belief = weights / weights.sum()
        divergences = kl(rows, belief @ rows) / scale
        return float(-belief @ divergences), (belief @ divergences - divergences) / weights.sum()

    # The lower limit keeps every outcome possible, and so every divergence finite.
    start, bounds = np.full(len(rows), 1 / len(rows)), [(1e-15, None)] * len(rows)
    weights = minimize(compute_loss, start, jac=True, bounds=bounds, options={"ftol": 0, "gtol": 1e-12}).x
    return (weights / weights.sum() / counts)[inverse]


def c1(channel: ArrayLike) -> float:
    """Return C₁ = maxᵢⱼ D(pᵢ ‖ pⱼ) of `channel`: Burnashev's exponent, the largest decay rate of the error."""
    rows = np.unique(_check_channel("channel", channel), axis=0)
    return max(float(kl(row, rows).max()) for row in rows)


def garbling(better: ArrayLike, worse: ArrayLike, tolerance: float = 1e-9) -> Floats | None:
    """Return a (Y, Z) stochastic matrix W with `better` @ W = `worse` to within `tolerance`, or None (eq. 12)."""
    source = _check_channel("better", better)
    target = check_distribution("worse", worse, hypothesis=len(source), outcome=None)
    source_size, target_size = source.shape[1], target.shape[1]
    # Minimise the largest residual. The unknowns are W, row by row, and then that residual.
    products, residual = kron(source, eye_array(target_size)), -np.ones((target.size, 1))
    solution = linprog(
        c=np.append(np.zeros(source_size * target_size), 1),
        A_ub=block_array([[products, residual], [-products, residual]]),
        b_ub=np.concatenate([target.ravel(), -target.ravel()]),
        A_eq=block_array([[kron(eye_array(source_size), np.ones((1, target_size))), np.zeros((source_size, 1))]]),
        b_eq=np.ones(source_size),
        options={"primal_feasibility_tolerance": 1e-10},
    )
    matrix = np.maximum(solution.x[:-1], 0).reshape(source_size, target_size)
    return matrix if np.abs(source @ matrix - target).max() <= tolerance else None


def blackwell_dominates(better: ArrayLike, worse: ArrayLike, tolerance: float = 1e-9) -> bool:
    """Return whether `worse` is a `garbling` of `better` within `tolerance`, so that it never has a lower risk."""
    return garbling(better, worse, tolerance) is not None


def _check_channel(name: str, table: ArrayLike) -> Floats:
    return check_distribution(name, table, hypothesis=None, outcome=None)
