"""Bounds on E[τ] + L·Pe, the cost of testing with unit costs (Javidi's tutorial, section IV).

`likelihoods` is (K, M, Y), `penalty` is L, and `prior` is (M,) and uniform by default. An `asymptotic_` function
omits a constant that the paper does not state, so it gives the growth in L and is not a bound at any fixed L.
"""

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.optimize import minimize_scalar
lazy from scipy.special import expit, logsumexp

from ..core.arrays import Floats
from ..core.validation import check_distribution, check_entries, check_number
from .channels import c1, capacity
from .design import check_likelihoods, d_star, maximin, mixture_divergence
from .divergences import entropy, kl

_NATS_PER_BIT = float(np.log(2))


def entropy_lower_bound(likelihoods: ArrayLike, penalty: float, prior: ArrayLike | None = None) -> float:
    """Return the bound of Theorem 4: no experiment lowers the entropy by more than I_max, the largest capacity."""
    table, belief, penalty = _check_arguments(likelihoods, penalty, prior)
    if (rate := max(map(capacity, table))) < 1e-12:
        return penalty * float(1 - belief.max())
    residual = compute_residual_entropy(penalty * (1 - np.eye(len(belief))), rate)
    return max(float(entropy(belief) - residual) / rate, 0.0)


def compute_residual_entropy(losses: Floats, rate: float) -> float:
    """Return max_ρ H(ρ) − `rate` × risk(ρ), the optimal entropy at stopping, for `losses`[truth][decision].

    With one penalty L this is H(α, 1 − α) + α log(M − 1) − α L I_max, as in Theorem 4.
    """
    return float(logsumexp(-rate * losses, axis=0).max())


def compute_required_confidence(hypothesis_count: int, error_weight: float) -> float:
    """Return min_ρ C(ρ) + `error_weight` × error(ρ), over beliefs on `hypothesis_count` hypotheses.

    No experiment raises C(ρ) by more than D_max on average. With `error_weight` = L × D_max, the cost is therefore at
    least (result − C(prior)) / D_max, which is Theorem 3's argument with an explicit constant.
    """

    def compute_cost(log_odds: float) -> float:
        error = expit(-log_odds)  # C is minimal where the rivals share the error equally
        return (1 - error) * log_odds + error * (np.log(error / (hypothesis_count - 1 - error)) + error_weight)

    bounds = (-np.log(hypothesis_count - 1), np.log1p(error_weight) + 5)
    return float(minimize_scalar(compute_cost, bounds=bounds, options={"xatol": 1e-9}).fun)


def ejs_upper_bound(likelihoods: ArrayLike, penalty: float, prior: ArrayLike | None = None) -> float:
    """Return the bound of Theorem 6 on the cost of `ejs`, with α = I₀ and β = ρ̃ minᵢ Dᵢ (eqs. 40 and 56).

    It is not asymptotic, but its constants are exponential in ξ, the largest log-likelihood ratio.
    """
    table, belief, penalty = _check_arguments(likelihoods, penalty, prior)
    if not table.all() or (alpha := mixture_divergence(table) / _NATS_PER_BIT) < 1e-9:
        return np.inf
    max_ratio = (table.max(axis=1) / table.min(axis=1)).max()  # 2^ξ; the theorem is stated in bits
    bits, log_m, log_l = entropy(belief) / _NATS_PER_BIT, np.log2(len(belief)), np.log2(penalty)
    threshold = 1 - 1 / (1 + max(log_m, log_l))
    beta = threshold * min(mixture_divergence(table, i) for i in range(len(belief))) / _NATS_PER_BIT
    one_phase = (bits + max(np.log2(log_m), log_l) + 4 * max_ratio) / alpha
    two_phases = (bits + np.log2(max(log_m, log_l))) / alpha + log_l / beta + 48 * max_ratio**2 / (alpha * beta)
    return float(min(one_phase, two_phases)) + 1


def asymptotic_lower_bound(likelihoods: ArrayLike, penalty: float, prior: ArrayLike | None = None) -> float:
    """Return Theorem 3 without K′₁: the log-odds against each alternative grow at most at the largest divergence."""
    table, belief, penalty = _check_arguments(likelihoods, penalty, prior)
    table, belief = table[:, belief > 0], belief[belief > 0]
    rates = kl(table[:, :, None], table[:, None]).max(axis=0)
    distances = np.log(penalty - 1) - np.log(belief[:, None] / belief)
    steps = np.divide(distances, rates, out=np.zeros(rates.shape), where=rates > 1e-14)
    return float(belief @ steps.max(axis=1))


def asymptotic_two_phase_lower_bound(
    likelihoods: ArrayLike, penalty: float, prior: ArrayLike | None = None, delta: float = 0.5
) -> float:
    """Return Theorem 5 without ξ and K′₃: rate I_max until the error is `delta`, then rate D_max."""
    table, belief, penalty = _check_arguments(likelihoods, penalty, prior)
    check_number("delta", delta, 1e-300, 0.5)
    exploration = entropy(belief) - entropy([delta, 1 - delta]) - delta * np.log(len(belief) - 1)
    verification = (np.log(penalty - 1) - np.log((1 - delta) / delta)) * (belief.max() <= 1 - delta)
    with np.errstate(divide="ignore"):
        return max(float(exploration / max(map(capacity, table)) + verification / max(map(c1, table))), 0.0)


def asymptotic_upper_bound(
    likelihoods: ArrayLike, penalty: float, prior: ArrayLike | None = None, mixtures: bool = True
) -> float:
    """Return H(ρ) / I₀ + Σᵢ ρᵢ log L / Dᵢ + 1: Theorem 7 and Proposition 2, for `two-phase-mixture` and `ejs`.

    Without `mixtures` it is Proposition 3, for `two-phase`: (H(ρ) + log M) / Ĩ₀ + Σᵢ ρᵢ log L / D*(i).
    """
    table, belief, penalty = _check_arguments(likelihoods, penalty, prior)
    check_entries("likelihoods", table, table > 0, "must be above 0 for this bound")
    count = len(belief)
    if mixtures:
        uncertainty, first_rate = entropy(belief), mixture_divergence(table)
        second_rates = [mixture_divergence(table, i) for i in range(count)]
    else:
        pairs = kl(table[:, :, None], table[:, None])[:, ~np.eye(count, dtype=bool)]
        uncertainty, first_rate = entropy(belief) + np.log(count), maximin(pairs).value
        second_rates = [d_star(table, i).value for i in range(count)]
    if not first_rate:
        return np.inf
    return float(uncertainty / first_rate + np.log(penalty) * (belief / second_rates).sum() + mixtures)


def _check_arguments(likelihoods: ArrayLike, penalty: float, prior: ArrayLike | None) -> tuple[Floats, Floats, float]:
    table = check_likelihoods(likelihoods)
    count = table.shape[1]
    belief = check_distribution("prior", np.full(count, 1 / count) if prior is None else prior, hypothesis=count)
    return table, belief, check_number("penalty", penalty, 1 + 1e-9)
