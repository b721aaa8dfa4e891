"""Closed-form bounds, for problems of any size whose divergences or capacities can be tabulated."""

import numpy as np

from ahtenv.information import kl, maximin
from ahtenv.models.base import Model
from ahtenv.objectives.confidence import Confidence
from ahtenv.objectives.fixed_confidence import FixedConfidence
from ahtenv.objectives.tracking import Tracking
from ahtenv.objectives.verification import Verification
from ahtenv.problem import Problem

from ..bellman import average_branches, get_branch_count, tile_experiments
from ..policy import Bound
from .assumptions import has_built_in_rewards, has_standard_rewards, is_plannable, is_static_stopping
from .lower_bounds import MAX_TABLE_ENTRIES, compute_exact_divergences, make_cost_bounds, make_vertex_states
from .penalty_relaxation import list_penalty_relaxations
from .records import remove_extra_costs


def compute_closed_form_bounds(problem: Problem) -> list[Bound]:
    """Return the bounds that apply to `problem` and take about a second or less."""
    model = problem.model
    if isinstance(problem.objective, FixedConfidence):
        relaxations = list_penalty_relaxations(problem)
        bounds = (each.convert_bound(b) for each in relaxations for b in compute_closed_form_bounds(each.problem))
        return [bound for bound in bounds if bound.value < 0]
    if not model.has_branches:
        costs = model.get_cost_bounds(problem.objective.loss) if has_built_in_rewards(problem) else {}
        return [Bound(-cost, method, True) for method, cost in costs.items()]
    if not has_standard_rewards(problem):
        return []
    entry_count = len(model.experiments) * len(model.hypotheses) * get_branch_count(problem)
    if entry_count > MAX_TABLE_ENTRIES or not is_plannable(problem):
        return []
    is_valid = model.is_discrete or type(model).compute_divergences is not Model.compute_divergences  # no quadrature
    if isinstance(problem.objective, Confidence):
        value = _compute_confidence_bound(problem)
        return [] if value is None else [Bound(value, "D*", is_valid)]
    if is_static_stopping(problem):
        costs = {method: float(get_cost(problem.start())[0]) for method, get_cost in make_cost_bounds(problem).items()}
        return [Bound(-cost, method, is_valid) for method, cost in costs.items() if cost > 0]
    if model.moves and isinstance(problem.objective, Tracking) and entry_count * len(model.prior) <= MAX_TABLE_ENTRIES:
        value = _compute_delayed_state_bound(remove_extra_costs(problem))
        return [Bound(value, "knowing each state a step late", model.is_discrete)]
    return []


def get_verified_hypothesis(problem: Problem) -> int | None:
    """Return the index of the hypothesis that the objective of `problem` verifies, or None if it is symmetric."""
    return problem.objective.target if isinstance(problem.objective, Verification) else None


def _compute_confidence_bound(problem: Problem) -> float | None:
    """Under i, the gain is at most N maxᵤ Σⱼ β(j) D(pᵢ ‖ pⱼ) + D(β ‖ the rivals' prior), for any β."""
    model, horizon, target = problem.model, problem.objective.horizon, get_verified_hypothesis(problem)
    weights = model.prior if target is None else np.arange(len(model.prior)) == target
    if np.count_nonzero(weights) * len(model.experiments) * len(weights) > MAX_TABLE_ENTRIES / 16:
        return None
    total = 0.0
    for i in np.flatnonzero(weights).tolist():
        rivals = np.where(np.arange(len(weights)) == i, 0, model.prior)
        divergences = compute_exact_divergences(model, i)
        if not (is_finite := (rivals > 0) & np.isfinite(divergences).all(axis=0)).any():
            return None
        divergences, prior = divergences[:, is_finite], rivals[is_finite] / rivals.sum()
        betas = np.linspace(maximin(divergences).alternatives, prior / prior.sum(), 33)
        total += weights[i] * ((betas @ divergences.T).max(axis=1) + kl(betas, prior) / horizon).min()
    return float(total)


def _compute_delayed_state_bound(problem: Problem) -> float:
    """Return the optimal return of a tracker that observes each hidden state with a delay of one step."""
    model, objective = problem.model, problem.objective
    forecasts, best_rewards = model.forecast(make_vertex_states(problem)), np.empty(len(model.hypotheses))
    for i in range(len(forecasts)):
        probabilities, successors = problem.branch(forecasts[i : i + 1], tile_experiments(problem, 1))
        best_rewards[i] = average_branches(probabilities, successors.rewards).max()
    weights = objective.get_step_weights(np.arange(objective.horizon))
    occupancy, belief = np.zeros(len(forecasts)), model.prior
    for weight in weights / weights[0]:
        occupancy, belief = occupancy + weight * belief, belief @ forecasts.belief
    return float(occupancy @ best_rewards)
