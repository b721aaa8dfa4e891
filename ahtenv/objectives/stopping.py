"""Optimal stopping: costly experiments, followed by one decision."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from ..belief import State
from ..core.arrays import Bools, Floats, Ints
from ..models.base import Model
from ..models.contexts import Context
from .base import Objective, compute_time_features, get_positive_costs
from .decision_information import estimate_savings, is_decision_fixed

CANDIDATE_COUNT = 3  # look-ahead experiments in a mixture, whose successors are large


@dataclass(frozen=True, eq=False, kw_only=True)
class Stopping(Objective):
    """The reward is −cost, minus the Bayes risk at termination. The horizon forces a decision, as "stop" does."""

    risk_unit: float = field(default=1.0, compare=False)  # the unit of the risk features if every cost is 0

    has_stop_action = True
    score_name = "total cost"
    score_sign = -1

    def reward(self, before: State, after: State, costs: Floats, done: Bools) -> Floats:
        return -costs - done * self.loss.compute_risk(after) if np.count_nonzero(done) else -costs

    def compute_value_rates(self, model: Model, context: Context, state: State) -> Floats:
        """Return (n, K) `estimate_savings` per cost in `state`: −∞ if masked, and ∞ where stopping is masked too."""
        mask = np.ones((len(state), len(model.costs) + 1), bool)
        context.restrict_mask(state, mask)
        costs = model.costs + context.get_extra_costs(state, np.indices(mask[:, :-1].shape)[1])
        savings = estimate_savings(model, self.loss, state)
        if self.has_stop_action:
            savings[is_decision_fixed(model, self.loss, state, context.once)] = 0
        rates = savings / np.where(costs > 0, costs, self.get_reward_unit(model) / 100)
        return np.where(mask[:, :-1], np.where(mask[:, -1:], rates, np.inf), -np.inf)

    def get_candidates(self, model: Model, context: Context, forecast: State) -> Ints:
        if model.class_masks is None:
            return model.candidates(forecast)
        rates = self.compute_value_rates(model, context, forecast)
        return np.argsort(-rates, axis=1, kind="stable")[:, :CANDIDATE_COUNT]

    def adapt_features(self, model: Model) -> Self:
        return replace(self, risk_unit=self.get_reward_unit(model))

    def get_features(self, model: Model, state: State) -> Floats:
        # Stopping is optimal once the risk is below the lowest cost, so the log-risk is relative to that cost.
        min_cost = get_positive_costs(model.costs).min() if model.costs.any() else self.risk_unit
        log_risk, log_range = (
            np.log1p(self.loss.compute_risk(state) / min_cost),
            np.log(np.e + self.loss.scale / min_cost),
        )
        time_features = compute_time_features(self.horizon - state.step)
        return np.column_stack([4 * log_risk / log_range - 2, 2 * np.exp(-log_risk / 2), *time_features])


def select_by_value(rates: Floats) -> tuple[Ints, Floats]:
    """Return the (n,) best experiments for the (n, K) `rates`, and their rates. Near-ties go to the lowest index."""
    lowered_maxima = rates.max(axis=1) * (1 - 1e-9)  # also keeps a rate that equals a threshold below it
    return (rates >= lowered_maxima[:, None]).argmax(axis=1), lowered_maxima
