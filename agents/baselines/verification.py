"""Policies that verify the leading hypothesis (Mitra's slides; Javidi's tutorial, section IV-D)."""

from abc import abstractmethod
from collections.abc import Callable

import numpy as np

from ahtenv.belief import State
from ahtenv.core.arrays import Bools, Floats
from ahtenv.core.validation import check_number
from ahtenv.models.base import Model
from ahtenv.problem import Problem

from ..policy import TIE_TOLERANCE, check_requirement
from . import designs
from .base import Baseline, Tunable

MIXTURE_LIMIT = 1 << 20  # of `get_mixture_cost`


def get_mixture_cost(problem: Problem) -> int:
    """Return hypotheses² × experiments of `problem`, to which the time to solve its mixture designs is proportional."""
    return len(problem.model.hypotheses) ** 2 * len(problem.model.experiments)


def map_by_leader(state: State, column_count: int, function: Callable[[int, State], Floats]) -> Floats:
    """Return the (n, `column_count`) results of `function(leader, rows)`, for the rows of `state` with each leader."""
    results = np.empty((len(state), column_count))
    for leader in np.unique(state.leader):
        rows = state.leader == leader
        results[rows] = function(int(leader), state[rows])
    return results


def map_by_model(policy: Baseline, forecast: State, function: Callable[[Model, State], Floats]) -> Floats:
    """Return the (n, K) `function(model, rows)`, where the costs of `model` are those of `policy` in those rows."""
    if not policy.problem.context.has_extra_costs:
        return function(policy.model, forecast)
    costs = policy.get_weighted_costs(forecast)
    results, is_pending = np.empty(costs.shape), np.ones(len(costs), bool)
    while is_pending.any():
        row = costs[is_pending.argmax()]
        is_equal = (costs == row).all(axis=1)
        model = designs.get_model_with_costs(policy.model, tuple(row.tolist()))
        results[is_equal] = function(model, forecast[is_equal])
        is_pending &= ~is_equal
    return results


def _get_leader_designs(
    policy: Baseline, forecast: State, solve_design: Callable[[Model, int], Floats] = designs.solve_verification_design
) -> Floats:
    """Return the (n, K) design, by default α*, of the leader in each row of `forecast`, for the costs of `policy`."""

    def get_designs(model: Model, rows: State) -> Floats:
        return map_by_leader(rows, len(model.experiments), lambda leader, _: solve_design(model, leader))

    return map_by_model(policy, forecast, get_designs)


class Chernoff(Baseline):
    """Chernoff (1959): sample the experiment from α* of the leader."""

    def get_experiment_weights(self, forecast: State, action_mask: Bools) -> Floats:
        return _get_leader_designs(self, forecast)


class TwoPhaseBaseline(Baseline):
    """Explore until the leader's belief exceeds `switch`, then verify the leader."""

    def __init__(
        self, problem: Problem, threshold: Tunable = None, switch: float = 0.7, switch_weight: float | str = 1.0
    ) -> None:
        self.switch = check_number("switch", switch, 0, 1)
        super().__init__(problem, threshold, switch_weight)

    def get_exploration_weights(self, forecast: State, action_mask: Bools) -> Floats:
        """`get_experiment_weights` in the first phase. By default it maximises EJS."""
        return self.select_greedy(self.model.ejs(forecast), action_mask, forecast)

    @abstractmethod
    def get_verification_weights(self, forecast: State, action_mask: Bools) -> Floats:
        """`get_experiment_weights` in the second phase. Rows with no weight in `action_mask` fall back to the first."""

    def get_experiment_weights(self, forecast: State, action_mask: Bools) -> Floats:
        weights = np.zeros(action_mask.shape)
        if len(rows := np.flatnonzero(1 - forecast.error > self.switch + TIE_TOLERANCE)):
            weights[rows] = self.get_verification_weights(forecast[rows], action_mask[rows]) * action_mask[rows]
        if len(rows := np.flatnonzero(weights.sum(axis=1) == 0)):
            weights[rows] = self.get_exploration_weights(forecast[rows], action_mask[rows])
        return weights


class OPE(TwoPhaseBaseline):
    """Open-loop verification: EJS, then experiments sampled from the leader's α*."""

    def get_verification_weights(self, forecast: State, action_mask: Bools) -> Floats:
        return _get_leader_designs(self, forecast)


class KLZ(TwoPhaseBaseline):
    """EJS, then the experiment in the support of α*(i) with the largest Σⱼ ρⱼ / (1 − ρᵢ) · D(pᵢ ‖ pⱼ)."""

    def get_verification_weights(self, forecast: State, action_mask: Bools) -> Floats:
        support = action_mask & (_get_leader_designs(self, forecast) > 0)
        divergences = map_by_leader(forecast, action_mask.shape[1], self.model.compute_rival_divergences)
        return self.select_greedy(divergences, support, forecast) * support


class TwoPhase(OPE):
    """The tutorial's π_SA: sample from μ₀, which separates every pair, then from the leader's μᵢ."""

    def get_exploration_weights(self, forecast: State, action_mask: Bools) -> Floats:
        return map_by_model(self, forecast, lambda model, rows: np.tile(self._solve_exploration(model), (len(rows), 1)))

    def _solve_exploration(self, model: Model) -> Floats:
        return designs.solve_exploration_design(model)


class TwoPhaseMixture(TwoPhase):
    """The tutorial's π₂: as π_SA, but η₀ and ηᵢ separate a hypothesis from every mixture of the others."""

    def __init__(
        self, problem: Problem, threshold: Tunable = None, switch: float = 0.7, switch_weight: float | str = 1.0
    ) -> None:
        cost = get_mixture_cost(problem)
        requirement = f"a smaller problem: hypotheses² × experiments up to {MIXTURE_LIMIT:,}, not {cost:,}"
        check_requirement(cost <= MIXTURE_LIMIT, "two-phase-mixture", requirement)
        super().__init__(problem, threshold, switch, switch_weight)

    def get_verification_weights(self, forecast: State, action_mask: Bools) -> Floats:
        return _get_leader_designs(self, forecast, lambda model, leader: designs.solve_mixture_design(model, (leader,)))

    def _solve_exploration(self, model: Model) -> Floats:
        return designs.solve_mixture_design(model, tuple(np.flatnonzero(model.support).tolist()))
