"""The base class of the baselines: a rule for the experiment, and a threshold for stopping."""

from abc import abstractmethod
from collections.abc import Sequence
from copy import copy
from typing import Any, Self

import numpy as np

from ahtenv.belief import State
from ahtenv.core.arrays import Bools, Floats
from ahtenv.core.validation import check_number
from ahtenv.problem import Problem

from ..bellman import tile_experiments
from ..policy import TIE_TOLERANCE, Policy, argmax_with_ties, check_stop_action, to_one_hot
from .selection import select_best_policy
from .tuning import tune_stopping_risk

SWITCH_WEIGHTS = (1.0, 0.0, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.65, 0.8, 2.0)  # ties go to the first
INITIAL_SWITCH_WEIGHT = 0.3  # while the other parameters are tuned for the first time

type Tunable = float | str | None  # a number, "tuned", or None for the default


class Baseline(Policy):
    """A policy that implements `get_experiment_weights`. Raises `InputError` for an invalid option.

    In a stopping problem it stops once the leader's belief reaches `threshold`: by default the papers'
    1 − cost/penalty for the lowest positive cost, or with "tuned" the best value on separate episodes.
    With a loss matrix, it stops once the avoidable loss is at most (1 − threshold) × the largest loss.

    Experiments are ranked by their own cost plus `switch_weight` × the cost that the context adds. "tuned" selects that
    weight, and also the threshold unless it is a number.
    """

    is_baseline = True

    def __init__(self, problem: Problem, threshold: Tunable = None, switch_weight: float | str = 1.0) -> None:
        super().__init__(problem)
        self.model, objective = problem.model, problem.objective
        self.stopping_risk, self.switch_weight = objective.get_reward_unit(self.model), INITIAL_SWITCH_WEIGHT
        if switch_weight != "tuned":
            self.switch_weight = check_number("switch_weight, unless it is 'tuned',", switch_weight, 0, 1e6)
        elif threshold is None and objective.has_stop_action:
            threshold = "tuned"
        if threshold is not None:
            check_stop_action(problem, f"option threshold={threshold}")
            self._set_threshold(threshold)
        if switch_weight == "tuned" and problem.context.has_extra_costs:
            self.tune_attribute("switch_weight", SWITCH_WEIGHTS)
            if threshold is not None and self.switch_weight != INITIAL_SWITCH_WEIGHT:
                self._set_threshold(threshold)

    def _set_threshold(self, threshold: float | str) -> None:
        objective = self.problem.objective
        if threshold == "tuned":
            default_risk = objective.get_reward_unit(self.model)
            self.stopping_risk = tune_stopping_risk(self.problem, default_risk, self.replace_stopping_risk)
        else:
            belief = check_number("threshold, unless it is 'tuned',", threshold, 0, 1)
            self.stopping_risk = (1 - belief) * objective.loss.scale

    @abstractmethod
    def get_experiment_weights(self, forecast: State, action_mask: Bools) -> Floats:
        """Return (n, K) unnormalised probabilities in `forecast`. Each row of `action_mask` has a True."""

    def replace_attributes(self, **values: Any) -> Self:
        """Return a copy with the attributes `values`."""
        policy = copy(self)
        vars(policy).update(values)
        return policy

    def replace_stopping_risk(self, stopping_risk: float) -> Self:
        """Return a copy that stops when the regret is at most `stopping_risk`."""
        return self.replace_attributes(stopping_risk=stopping_risk)

    def tune_attribute(self, name: str, values: Sequence[float]) -> None:
        """Set the attribute `name` to the one of `values` with the best return on the tuning episodes."""
        best_policy = select_best_policy([self.replace_attributes(**{name: value}) for value in values])
        setattr(self, name, getattr(best_policy, name))

    def probabilities(self, state: State) -> Floats:
        problem, experiment_count = self.problem, len(self.model.experiments)
        full_mask, is_active = problem.get_action_mask(state), np.ones(len(state), bool)
        action_mask = full_mask[:, :experiment_count]
        if problem.objective.has_stop_action:
            is_above_threshold = problem.objective.loss.compute_regret(state) > self.stopping_risk * (1 + TIE_TOLERANCE)
            is_active = (is_above_threshold | ~full_mask[:, -1]) & action_mask.any(axis=1)
        probabilities = np.zeros((len(state), len(problem.actions)))
        probabilities[~is_active, -1] = 1
        if is_active.any():
            rows = slice(None) if is_active.all() else is_active
            action_mask = action_mask[rows]
            weights = self.get_experiment_weights(self.model.forecast(state[rows]), action_mask) * action_mask
            # If all the weight is on masked experiments, fall back to a uniform choice among the others.
            weights = np.where(weights.any(axis=1, keepdims=True), weights, action_mask)
            probabilities[rows, :experiment_count] = weights / weights.sum(axis=1, keepdims=True)
        return probabilities

    def get_weighted_costs(self, forecast: State) -> Floats:
        """Return costs that broadcast to (n, K) in `forecast`: the model's plus `switch_weight` × the context's."""
        if not self.problem.context.has_extra_costs:
            return self.model.costs
        experiments = tile_experiments(self.problem, len(forecast))
        extra_costs = self.problem.context.get_extra_costs(forecast.previous, experiments)
        return self.model.costs + self.switch_weight * extra_costs

    def select_greedy(self, information: Floats, action_mask: Bools, forecast: State) -> Floats:
        """Return (n, K) one-hot weights on the experiment in `action_mask` with the best `information` for its cost.

        The (n, K) `information` must be non-negative, because it may be divided by the costs. These include the costs
        that the context adds in `forecast`.
        """
        scores = self.problem.objective.score_experiments(information, self.get_weighted_costs(forecast))
        return to_one_hot(argmax_with_ties(np.where(action_mask, scores, -np.inf)), action_mask.shape[1])
