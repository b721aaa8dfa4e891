"""Fixed confidence, relaxed to a stopping problem in which a penalty replaces the limit on the error.

Let R bound the risk of any state that meets `max_error`. For a weight w in (0, 1], each episode of the fixed-confidence
problem costs at least its experiments plus w (risk − R), whether it meets `max_error` or is charged the risk. So a
bound for the stopping problem with w × the loss, shifted by w R, holds although the optimal value is not convex.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ahtenv.belief import State
from ahtenv.core.arrays import Floats, Ints
from ahtenv.objectives.base import get_positive_costs
from ahtenv.objectives.fixed_confidence import ERROR_TOLERANCE, FixedConfidence
from ahtenv.objectives.losses import LossMatrix
from ahtenv.objectives.stopping import Stopping
from ahtenv.problem import Problem

from ..bellman import back_up, tile_experiments
from ..policy import Bound
from .assumptions import has_built_in_rewards
from .plan import Plan
from .units import scale_fields

# Values of w R, in units of the cost of one nat of information at the prior. Planners use the first.
OFFSETS = (0.4, 0.1, 1.6)
EJS_WEIGHT = 1e-4  # in units of the lowest cost per nat; it only breaks ties


class PenaltyRelaxation(NamedTuple):
    """A stopping `problem`, whose loss is `weight` × that of the fixed-confidence problem."""

    problem: Problem
    weight: float
    max_risk: float  # R

    def convert_bound(self, bound: Bound) -> Bound:
        """Return the bound that `bound` on `problem` implies for fixed confidence. It requires `weight` ≤ 1."""
        value = float(bound.value + self.weight * self.max_risk)
        return Bound(value, f"{bound.method}, with a penalty for max_error", bound.valid)


class RelaxedPlan(Plan):
    """Look-ahead in the fixed-confidence `problem`, with the values of `plan` for one of its relaxations."""

    def __init__(self, problem: Problem, plan: Plan) -> None:
        super().__init__(problem)
        self._plan = plan

    def values(self, state: State) -> Floats:
        return self._plan.values(state)

    def select_actions(self, state: State) -> Ints:
        """Where the relaxation would stop, no experiment is worth its cost, so select the largest gain per cost."""
        problem, q_values = self.problem, back_up(self.problem, state, self.values)
        stop_values = self._plan.problem.get_stop_transition(state).rewards[:, None]
        costs = problem.get_costs(state, tile_experiments(problem, len(state)))
        gains = q_values + costs - stop_values + EJS_WEIGHT * problem.model.ejs(problem.model.forecast(state))
        ratios = gains / np.maximum(costs, get_positive_costs(problem.model.costs).min())
        return np.where((q_values > stop_values).any(axis=1, keepdims=True), q_values, ratios).argmax(axis=1)

    @property
    def upper_bound(self) -> None:
        return None


def list_penalty_relaxations(problem: Problem, max_weight: float = 1.0) -> list[PenaltyRelaxation]:
    """Return the distinct relaxations of `problem` up to `max_weight`: none unless it is built-in fixed confidence."""
    objective, model, loss = problem.objective, problem.model, problem.objective.loss
    if not (isinstance(objective, FixedConfidence) and has_built_in_rewards(problem) and loss.proportional_fields):
        return []
    decision_size = loss.decide(start := problem.start()).size  # the error is a mean over this many decisions
    max_risk = loss.scale * decision_size * objective.max_error * (1 + ERROR_TOLERANCE)
    if isinstance(loss, LossMatrix):  # a correct decision may have a loss too
        max_risk += float(loss.loss.min(axis=1).max())
    costs = np.maximum(model.costs, objective.get_reward_unit(model))
    rate = max(float((model.js(model.forecast(start)) / costs).max()), 1e-9 / costs.min())
    relaxations = []
    for weight in dict.fromkeys(min(offset / rate / max_risk, max_weight) for offset in OFFSETS):
        stopping = Stopping(horizon=objective.horizon, loss=scale_fields(loss, weight, 1.0))
        relaxations.append(PenaltyRelaxation(replace(problem, objective=stopping), weight, max_risk))
    return relaxations
