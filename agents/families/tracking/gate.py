"""Measuring only while the belief is uncertain."""

import numpy as np

from ahtenv.belief import State
from ahtenv.core.arrays import Bools, Floats
from ahtenv.core.validation import check_number
from ahtenv.information import entropy
from ahtenv.models.tracking import TrackingModel
from ahtenv.objectives.base import round_mantissa
from ahtenv.problem import Problem

from ...baselines.base import INITIAL_SWITCH_WEIGHT, SWITCH_WEIGHTS, Baseline
from ...policy import argmax_with_ties, check_requirement, to_one_hot

THRESHOLDS = tuple(np.linspace(0, 1, 16, endpoint=False).tolist())
PRICES = (0.0, *np.geomspace(0.005, 0.64, 15).tolist())


class UncertaintyGate(Baseline):
    """Skips unless the predicted belief's entropy exceeds `threshold` × log M. Each option is a number or "tuned".

    It then runs the experiment with the largest JS − `price` × cost, with `price` in nats for the cost of the cheapest
    experiment. The costs that the context adds count `switch_weight` times. Raises `InputError` without a skip action.
    """

    model: TrackingModel

    def __init__(
        self,
        problem: Problem[TrackingModel],
        threshold: float | str = "tuned",
        price: float | str = "tuned",
        switch_weight: float | str = "tuned",
    ) -> None:
        super().__init__(problem)
        check_requirement(self.model.skip is not None, "uncertainty-gate", "the action skip, which skip=false removes")
        costs, has_extra_costs = np.delete(self.model.costs, self.model.skip or 0), problem.context.has_extra_costs
        self._cost_unit = costs[costs > 0].min(initial=np.inf) if costs.any() else 1.0
        self.threshold, self.price, self.switch_weight = 0.25, 0.1, INITIAL_SWITCH_WEIGHT  # where the search begins
        grids = {}
        for name, value, maximum, grid, has_effect in (
            ("price", price, 1e6, PRICES, np.ptp(costs) > 0 or has_extra_costs),
            ("switch_weight", switch_weight, 1e6, SWITCH_WEIGHTS, has_extra_costs),
            ("threshold", threshold, 1, THRESHOLDS, True),
        ):
            if value != "tuned":
                setattr(self, name, check_number(f"{name}, unless it is 'tuned',", value, 0, maximum))
            elif has_effect:
                grids[name] = grid
        for name in [*grids, *list(grids)[:-1]]:  # coordinate descent
            self.tune_attribute(name, grids[name])

    def get_experiment_weights(self, forecast: State, action_mask: Bools) -> Floats:
        actions = np.full(len(forecast), self.model.skip)
        beliefs = self.model.marginals(forecast)
        is_uncertain = entropy(beliefs) > self.threshold * np.log(beliefs.shape[1])
        if len(rows := np.flatnonzero(is_uncertain)):
            costs = round_mantissa(self.get_weighted_costs(forecast[rows]) / self._cost_unit)
            scores = self.model.js(forecast[rows]) - self.price * costs
            scores[:, self.model.skip] = -np.inf
            actions[rows] = argmax_with_ties(scores)
        return to_one_hot(actions, action_mask.shape[1])
