"""Q-values from a one-step look-ahead through the known model, with a learned value function at the successors.

    Q(b, a) = Σᵧ P(y | b, a) [r + γ V(b′)],    Q(b, stop) = −risk(b),    V(b) = max(U(b), Q(b, stop))

The continuation value U is a small network. It serves any number of actions, and Q has no sampling noise.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ahtenv.belief import State
from ahtenv.core.arrays import Floats, Ints
from ahtenv.objectives.fixed_confidence import FixedConfidence
from ahtenv.problem import Problem

from ..bellman import back_up_experiments, complete_q_values
from ..policy import Policy, to_one_hot

Network = Callable[[Floats], Floats]  # (n, inputs) → (n, outputs), in float32


@dataclass(frozen=True, eq=False)
class Lookahead:
    """U(b) = trend(b) + centre + scale × network(features of b), so the network's output is of order one."""

    problem: Problem
    gamma: float
    centre: float = 0.0
    scale: float = 1.0
    risk_unit: float = 1.0  # see `Stopping.risk_unit`
    shortlist: int = 0  # if above 0, the number of candidates that are kept, by information per cost

    def get_features(self, state: State) -> Floats:
        """Return the network's (n, F) input for `state`."""
        return self._feature_problem.get_features(state)

    def compute_trend(self, state: State) -> Floats:
        """Return the (n,) component of the value of `state` that grows with the remaining steps.

        It is linear in the belief, which is a martingale, so it favours no action. The network learns the rest.
        """
        if self._reward_rates is None:
            return np.zeros(len(state))
        remaining = self.problem.objective.horizon - state.step
        discounted_steps = remaining if self.gamma == 1 else (1 - self.gamma**remaining) / (1 - self.gamma)
        return discounted_steps * (state.belief @ self._reward_rates)

    def compute_continuation(self, state: State, network: Network) -> Floats:
        """Return the (n,) values U of `state` under `network`."""
        learned = self.centre + self.scale * network(self.get_features(state))[:, 0]
        return self.compute_trend(state) + self.problem.objective.get_value_scale(state) * learned

    def compute_values(self, state: State, network: Network) -> Floats:
        """Return the (n,) values V of the non-terminal `state` under `network`."""
        objective, min_cost = self.problem.objective, self.problem.model.costs.min()
        if isinstance(objective, FixedConfidence):  # at least one more experiment is needed
            return np.minimum(self.compute_continuation(state, network), -min_cost)
        if not objective.has_stop_action:
            return self.compute_continuation(state, network)
        # Continuing costs at least `min_cost`, so stopping is optimal at any lower risk.
        values = self.problem.get_stop_transition(state).rewards
        if len(rows := np.flatnonzero(values < -min_cost)):
            undecided = state if len(rows) == len(state) else state[rows]
            values[rows] = np.clip(self.compute_continuation(undecided, network), values[rows], -min_cost)
        return values

    def compute_q_values(self, state: State, network: Network) -> Floats:
        """Return the (n, actions) Q-values of `state`, with −∞ for experiments that are masked or not candidates."""
        problem = self.problem
        forecast = problem.model.forecast(state)
        candidates = problem.objective.get_candidates(problem.model, problem.context, forecast)
        if 0 < self.shortlist < candidates.shape[1]:
            candidates = self._select_shortlist(forecast, candidates)

        def get_discounted_values(after: State) -> Floats:
            return self.gamma * self.compute_values(after, network)

        q_values = back_up_experiments(problem, forecast, candidates, get_discounted_values, self._experiment_size)
        return complete_q_values(problem, state, q_values)

    def _select_shortlist(self, forecast: State, candidates: Ints) -> Ints:
        """Return the best `shortlist` of the allowed (n, C) `candidates`, and any action that sends a round."""
        problem, round_action = self.problem, self.problem.context.round_action
        information = np.take_along_axis(problem.model.js(forecast), candidates, axis=1)
        scores = problem.objective.score_experiments(information, problem.get_costs(forecast.previous, candidates))
        scores[~np.take_along_axis(problem.get_action_mask(forecast.previous), candidates, axis=1)] = -np.inf
        scores[candidates == round_action] = np.inf
        best = np.argsort(-scores, axis=1, kind="stable")[:, : self.shortlist + (round_action is not None)]
        return np.take_along_axis(candidates, best, axis=1)

    @cached_property
    def _feature_problem(self) -> Problem:
        changes: dict[str, Any] = {} if self.risk_unit == 1 else {"risk_unit": self.risk_unit}
        return replace(self.problem, objective=replace(self.problem.objective, **changes))

    @cached_property
    def _reward_rates(self) -> Floats | None:
        return self.problem.objective.get_reward_rates(self.problem.model)

    @cached_property
    def _experiment_size(self) -> int:
        """The approximate entry count of one experiment's successors, which sizes the chunks to fit in cache."""
        start = self.problem.model.forecast(self.problem.start())
        _, (after, _, _) = self.problem.branch(start, np.zeros((1, 1), np.int64))
        return 3 * after.belief.size + 64 * len(after)


class LookaheadPolicy(Policy):
    """The greedy policy of `lookahead` with the value `network`."""

    def __init__(self, lookahead: Lookahead, network: Network) -> None:
        super().__init__(lookahead.problem)
        self.lookahead, self.network = lookahead, network

    def q_values(self, state: State) -> Floats:
        """Return the (n, actions) Q-values of `state`, by which the advisor ranks the alternatives."""
        return self.lookahead.compute_q_values(state, self.network)

    def values(self, state: State) -> Floats:
        return self.lookahead.compute_values(state, self.network)

    def probabilities(self, state: State) -> Floats:
        return to_one_hot(self.q_values(state).argmax(axis=1), len(self.problem.actions))
