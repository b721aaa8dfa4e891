"""Lower bounds on the cost of a stopping problem, from any belief and for any number of steps.

Each uses a potential of the belief that no experiment raises by more than its cost, in expectation. The bound
is the increase in that potential that is required before stopping is optimal (the tutorial's Remark 5).
"""

from functools import lru_cache

import numpy as np

from ahtenv.belief import State
from ahtenv.core.arrays import Floats, iterate_chunks
from ahtenv.information import capacity, entropy, kl, maximin
from ahtenv.information.sequential import compute_required_confidence, compute_residual_entropy
from ahtenv.models.base import Model
from ahtenv.objectives.losses import LossMatrix, Penalty
from ahtenv.problem import Problem

from ..bellman import ValueFunction, get_branch_count

MAX_TABLE_ENTRIES = 40_000_000  # of the likelihoods or divergences that a bound may read
MAX_LOSS_TABLE_HYPOTHESES = 4096  # for tabulating the loss of every decision
MAX_DESIGN_HYPOTHESES = 64  # for solving one max-min design for each hypothesis
EXACT_CAPACITY_COUNT = 16  # the other experiments keep a cheap upper bound on their capacity


def make_vertex_states(problem: Problem) -> State:
    """Return M states of `problem`, of which the i-th has probability 1 on hypothesis i."""
    return problem.state(np.where(np.eye(len(problem.model.hypotheses)), 0, -np.inf))


def compute_exact_divergences(model: Model, hypothesis: int) -> Floats:
    """Return the (K, M) `model.compute_divergences(hypothesis)`, but with ∞ where that substitutes a finite value."""
    if model.is_discrete and not model.branches.all():
        return kl(model.branches[:, hypothesis, None], model.branches)
    return model.compute_divergences(hypothesis)


def compute_loss_table(problem: Problem) -> Floats:
    """Return the (M, decisions) losses in `problem` of the decisions that can be Bayes-optimal."""
    loss, count = problem.objective.loss, len(problem.model.hypotheses)
    if isinstance(loss, LossMatrix):
        return loss.loss
    decisions = loss.decide(make_vertex_states(problem))  # each decision is optimal for some hypothesis
    return np.stack([loss.get_incurred_loss(decisions, np.full(count, truth)) for truth in range(count)])


@lru_cache(maxsize=2)
def make_cost_bounds(problem: Problem) -> dict[str, ValueFunction]:
    """Return the lower bounds that apply to `problem`, by method. Free or conclusive experiments exclude some."""
    model, loss, count = problem.model, problem.objective.loss, len(problem.model.hypotheses)
    if not model.costs.all() or (count > MAX_LOSS_TABLE_HYPOTHESES and not isinstance(loss, Penalty)):
        return {}
    # A penalty is symmetric, so the column of the first decision represents every decision.
    losses = (
        loss.penalty * (np.arange(count)[:, None] > 0) if isinstance(loss, Penalty) else compute_loss_table(problem)
    )
    capacities, divergences = (bounds / model.costs for bounds in _compute_information_bounds(problem))
    for a in np.argsort(-capacities)[: EXACT_CAPACITY_COUNT * model.is_discrete]:
        if capacities[a] == capacities.max():
            channel = np.exp(model.get_branch_log_likelihoods(np.array([a]))[0].T)
            capacities[a] = min(capacities[a], capacity(channel) / model.costs[a])

    bounds: dict[str, ValueFunction] = {}
    if (entropy_rate := max(capacities.max(), 1e-6 / loss.scale)) < np.inf:
        residual_entropy = compute_residual_entropy(losses, entropy_rate)
        bounds["the entropy bound"] = lambda state: (entropy(state.belief) - residual_entropy) / entropy_rate
    if (confidence_rate := max(divergences.max(), 1e-6 / loss.scale)) < np.inf:
        required = compute_required_confidence(count, np.sort(losses, axis=0)[1].min() * confidence_rate)
        bounds["the divergence bound"] = lambda state: (required - state.confidence) / confidence_rate
        if count <= MAX_DESIGN_HYPOTHESES and not model.is_ranked and (design_bound := _make_design_bound(problem)):
            bounds["D*"] = design_bound
    return bounds


def _make_design_bound(problem: Problem) -> ValueFunction | None:
    """Chernoff's argument, with Ψ(ρ) = Σᵢ ρᵢ Σⱼ βᵢⱼ log(ρᵢ / ρⱼ) / D*(i) and D* per unit of cost.

    Ψ is convex and homogeneous, so it lies above its tangent plane at any weights w. One w for each decision
    gives a κ with risk + Ψ ≥ κ·ρ everywhere, and so the bound κ·ρ − Ψ(ρ). It is valid for any w: the iteration
    only tightens it.
    """
    model, losses, count = problem.model, compute_loss_table(problem).T, len(problem.model.hypotheses)
    coefficients = np.zeros((count, count))  # βᵢⱼ / D*(i)
    for i in range(count):
        is_rival = np.arange(count) != i
        divergences = compute_exact_divergences(model, i)[:, is_rival] / model.costs[:, None]
        beta = 0.99 * maximin(divergences * model.costs.min()).alternatives + 0.01 / (count - 1)
        if (rate := (divergences @ beta).max()) * problem.objective.loss.scale < 1e-6:
            return None
        coefficients[i, is_rival] = beta / rate

    def sum_log_ratios(log_weights: Floats) -> Floats:
        return log_weights * coefficients.sum(axis=1) - log_weights @ coefficients.T

    is_fixed = np.arange(count) == losses.argmin(axis=1)[:, None]
    weights, kappa = np.ones(losses.shape), np.full(count, -np.inf)
    for _ in range(200):
        offsets = losses + sum_log_ratios(np.log(weights)) + coefficients.sum(axis=1)
        cross_terms = weights @ coefficients
        slopes = offsets - cross_terms / weights
        if model.prior @ np.maximum(slopes.min(axis=0), -1e300) > model.prior @ np.maximum(kappa, -1e300):
            kappa = slopes.min(axis=0)
        # Move each weight towards the value at which its slope equals that of the hypothesis's optimal decision.
        target_slopes = slopes[losses.argmin(axis=0), np.arange(count)]
        target_weights = cross_terms / np.maximum(offsets - target_slopes, cross_terms / 10)
        weights = np.where(is_fixed, 1, np.sqrt(weights * target_weights))
    return lambda state: (state.belief * (kappa - sum_log_ratios(np.maximum(state.log_belief, -1e6)))).sum(axis=1)


def _compute_information_bounds(problem: Problem) -> tuple[Floats, Floats]:
    """Return (K,) upper bounds on each experiment's capacity, and on its largest divergence."""
    model = problem.model
    experiment_count, hypothesis_count = len(model.experiments), len(model.hypotheses)
    pair_count = experiment_count * hypothesis_count**2
    capacities, divergences = np.full(experiment_count, np.inf), np.zeros(experiment_count)
    if not model.is_discrete:  # C ≤ minⱼ maxᵢ D(pᵢ ‖ pⱼ), which needs no quadrature
        if pair_count > MAX_TABLE_ENTRIES:
            return capacities, capacities
        maxima = np.zeros((experiment_count, hypothesis_count))
        for i in range(hypothesis_count):
            np.maximum(maxima, model.compute_divergences(i), out=maxima)
        return np.minimum(maxima.min(axis=1), np.log(hypothesis_count)), maxima.max(axis=1)
    for rows in iterate_chunks(experiment_count, hypothesis_count * get_branch_count(problem)):
        table = np.exp(model.get_branch_log_likelihoods(np.arange(experiment_count)[rows])).swapaxes(1, 2)
        high, low = table.max(axis=1, keepdims=True), table.min(axis=1, keepdims=True)
        capacities[rows] = kl(table, high / high.sum(axis=2, keepdims=True)).max(axis=1)
        if table.shape[2] == 2:  # the two extreme hypotheses have the largest divergence
            first, second = np.dstack([high[..., 0], low[..., 1]]), np.dstack([low[..., 0], high[..., 1]])
            divergences[rows] = np.maximum(kl(first, second), kl(second, first))[:, 0]
        elif table.shape[2] > 2 and pair_count * table.shape[2] <= MAX_TABLE_ENTRIES:
            divergences[rows] = np.max([kl(table[:, i, None], table) for i in range(hypothesis_count)], axis=(0, 2))
        else:
            divergences[rows] = kl(table, low).max(axis=1)
    return capacities, divergences
