"""The context of a plume search: the agent's position."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...belief import State
from ...core.arrays import Array, Bools, Floats, Ints
from ...models.contexts import Context

MOVES = {"left": (0, -1), "right": (0, 1), "down": (1, 0), "up": (-1, 0)}  # the change in the row and the column


@dataclass(frozen=True, eq=False, kw_only=True)
class Position(Context):
    """The record is the agent's row and column on a `size` × `size` grid, scaled to [−1, 1]. The centre is (0, 0)."""

    size: int

    reads_outcomes = False

    @property
    def record_size(self) -> int:
        return 2

    def get_cells(self, state: State) -> Ints:
        """Return the (n,) flat index of the agent's cell in `state`."""
        return (state.record @ self._strides + (self.size**2 / 2)).astype(np.int64)

    def get_destinations(self, state: State, moves: Ints | None = None) -> Ints:
        """Return the cells that the (n,) or (n, C) `moves` lead to from `state`; by default (n, 4) for all moves."""
        cells = self.get_cells(state)
        return self._destinations[cells] if moves is None else self._destinations[cells, moves.T].T

    def get_move_mask(self, state: State) -> Bools:
        """Return (n, 4) whether each move from `state` stays on the grid. The others leave the agent in its cell."""
        cells = self.get_cells(state)
        return self._destinations[cells] != cells[:, None]

    def update_record(self, state: State, experiments: Ints, outcomes: Array) -> Floats:
        return self._records[self.get_destinations(state, experiments)]

    def restrict_mask(self, state: State, mask: Bools) -> None:
        mask &= self.get_move_mask(state)

    def get_features(self, state: State) -> Array:
        """Return no features, because those of the model are relative to the agent."""
        return np.empty((len(state), 0), np.float32)

    @cached_property
    def _strides(self) -> Floats:
        """(2,) the change in the flat index for a unit of each entry of the record."""
        return np.array([self.size, 1.0]) * (self.size // 2)

    @cached_property
    def _coordinates(self) -> Ints:
        """(M, 2) the row and column of each cell."""
        return np.indices((self.size, self.size)).reshape(2, -1).T

    @cached_property
    def _records(self) -> Floats:
        return (self._coordinates / (self.size // 2) - 1).astype(np.float32)

    @cached_property
    def _destinations(self) -> Ints:
        """(M, 4) the cell that each move leads to from each cell."""
        return (self._coordinates[:, None] + list(MOVES.values())).clip(0, self.size - 1) @ (self.size, 1)
