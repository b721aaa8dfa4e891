"""Max-min designs: the zero-sum game between experiments and alternative hypotheses."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.optimize import linprog, minimize

from ..core.arrays import Floats
from ..core.validation import check_distribution, check_entries, check_integer
from .divergences import kl


class Design(NamedTuple):
    """The solution of max_α min_β Σ α(u) β(j) D(u, j)."""

    value: float  # D*
    experiments: Floats  # α*, the optimal distribution over experiments
    alternatives: Floats  # β*, the least favourable distribution over alternatives


def maximin(divergences: Floats) -> Design:
    """Return D*, α* and β* for the finite (experiments, alternatives) `divergences`, by linear programming.

    Few of many alternatives are binding, so violated constraints are added iteratively (constraint generation).
    """
    alternative_count = divergences.shape[1]
    active = np.sort(np.argsort(divergences.sum(axis=0))[: alternative_count if alternative_count <= 128 else 16])
    while True:
        value, alpha, weights = _solve_game(divergences[:, active])
        payoffs = alpha @ divergences
        payoffs[active] = np.inf
        violated = np.argsort(payoffs)[: len(active)]
        if not len(violated := violated[payoffs[violated] < value * (1 - 1e-9)]):
            return Design(value, alpha, np.bincount(active, weights, alternative_count).astype(np.float64))
        active = np.union1d(active, violated)


def _solve_game(divergences: Floats) -> Design:
    experiment_count, alternative_count = divergences.shape
    scale = divergences.max(axis=0).min() or 1.0  # D* is between scale / alternatives and scale
    solution = linprog(
        c=np.append(np.zeros(experiment_count), -1),
        A_ub=np.column_stack([-np.minimum(divergences.T / scale, 1e9), np.ones(alternative_count)]),
        b_ub=np.zeros(alternative_count),
        A_eq=[np.append(np.ones(experiment_count), 0)],
        b_eq=[1],
    )
    alpha, beta = np.maximum(solution.x[:-1], 0), np.maximum(-solution.ineqlin.marginals, 0)
    return Design(float(solution.x[-1] * scale), alpha / alpha.sum(), beta / beta.sum())


def d_star(likelihoods: ArrayLike, hypothesis: int) -> Design:
    """Return the design for D*(i) = max_α minⱼ Σᵤ α(u) D(pᵢ ‖ pⱼ), with (K, M, Y) `likelihoods` and i = `hypothesis`.

    β* has an entry for every hypothesis, and is 0 at i. An alternative that some outcome excludes has an infinite
    divergence from i, so it is not binding.
    """
    table = check_likelihoods(likelihoods)
    i = check_integer("hypothesis", hypothesis, 0, table.shape[1] - 1)
    divergences = kl(table[:, i, None], table)
    is_alternative = np.arange(table.shape[1]) != i
    if not (is_binding := is_alternative & np.isfinite(divergences).all(axis=0)).any():
        is_conclusive = np.isinf(divergences).any(axis=1)
        return Design(np.inf, is_conclusive / is_conclusive.sum(), is_alternative / is_alternative.sum())
    value, alpha, binding_beta = maximin(divergences[:, is_binding])
    beta = np.zeros(len(is_alternative))
    beta[is_binding] = binding_beta
    return Design(value, alpha, beta)


def mixture_divergence(likelihoods: ArrayLike, hypothesis: int | None = None) -> float:
    """Return Dᵢ (eq. 51), which is D*(i) against any mixture of alternatives, or I₀ (eq. 50) if `hypothesis` is None.

    `likelihoods` is (K, M, Y) and positive, with M ≤ 16. By the minimax theorem, the result is the minimum over
    weights x(i, j) of a maximum of convex functions.
    """
    table = check_likelihoods(likelihoods)
    check_entries("likelihoods", table, table > 0, "must be above 0 for this divergence to be finite")
    count = check_integer("The number of hypotheses", table.shape[1], 2, 16)
    pairs = ~np.eye(count, dtype=bool)
    if hypothesis is not None:
        pairs[np.arange(count) != check_integer("hypothesis", hypothesis, 0, count - 1)] = False
    leaders = pairs.any(axis=1)

    def compute_divergences(weights: Floats) -> Floats:
        x = np.zeros(pairs.shape)
        x[pairs] = weights / weights.sum()
        marginals = x[leaders].sum(axis=1)
        return kl(table[:, leaders], (x[leaders] / marginals[:, None]) @ table) @ marginals

    start = np.full(pairs.sum(), 1 / pairs.sum())
    scale = compute_divergences(start).max() or 1.0
    solution = minimize(
        lambda point: point[-1],
        np.append(start, 1),
        method="SLSQP",
        bounds=[(1e-12, 1)] * len(start) + [(0, None)],
        constraints={"type": "ineq", "fun": lambda point: point[-1] - compute_divergences(point[:-1]) / scale},
        options={"ftol": 1e-12, "maxiter": 500},
    )
    return float(compute_divergences(solution.x[:-1]).max())


def check_likelihoods(likelihoods: ArrayLike) -> Floats:
    """Return `likelihoods` as a validated (K, M, Y) table with M ≥ 2."""
    table = check_distribution("likelihoods", likelihoods, experiment=None, hypothesis=None, outcome=None)
    check_integer("The number of hypotheses", table.shape[1], 2)
    return table
