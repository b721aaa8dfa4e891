"""Reaching the source in as few steps as possible."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...belief import State
from ...core.arrays import Bools, Floats
from ...models.base import Model
from ...objectives.base import Objective
from .context import Position
from .offsets import gather_windows, make_offsets


@dataclass(frozen=True, eq=False, kw_only=True)
class ReachSource(Objective):
    """The reward is −cost. The episode ends when the source is certain to be in the agent's cell."""

    position: Position

    score_name = "mean steps"
    score_sign = -1

    @property
    def is_sequential(self) -> bool:
        return True

    def is_terminal(self, state: State) -> Bools:
        is_found = (state.log_odds == np.inf) & (state.leader == self.position.get_cells(state))
        return is_found | super().is_terminal(state)

    def reward(self, before: State, after: State, costs: Floats, done: Bools) -> Floats:
        return -costs

    def get_loss_weights(self, after: State, done: Bools) -> Floats:
        """Return zeros: the decision, which is the most probable cell, is reported but not charged."""
        return np.zeros(len(done))

    def get_features(self, model: Model, state: State) -> Floats:
        """Return no features. The step limit is too distant to affect a good policy."""
        return np.empty((len(state), 0))

    def get_value_scale(self, state: State) -> Floats:
        """Return 1 + the mean Manhattan distance to the source, so that a learner fits a ratio that has no unit."""
        cells = self.position.get_cells(state)
        distances = gather_windows(self._distances, self.position.size, cells, np.zeros_like(cells))
        return 1 + np.vecdot(state.belief, distances)

    @cached_property
    def _distances(self) -> Floats:
        return np.abs(make_offsets(self.position.size)).sum(axis=0, keepdims=True, dtype=np.float64)
