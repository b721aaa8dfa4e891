"""The full observation of a plate."""

import numpy as np

from ...belief import State
from ...core.arrays import Array, Floats, Ints
from ...observations import ObservationEncoder
from .plate import Plate
from .updater import infer_state


class PlateEncoder(ObservationEncoder):
    """Encodes the marginals, the marginals in descending order, the elapsed fraction of the horizon, and the record."""

    model: Plate

    def encode(self, state: State, actions: Ints | None = None, outcomes: Array | None = None) -> Floats:
        blocks = [state.belief, np.sort(state.belief)[:, ::-1], state.step[:, None] / self.horizon, state.record]
        return np.concatenate(blocks, axis=1, dtype=np.float32)

    def decode(self, observations: Floats) -> State:
        time_index = 2 * len(self.model.people)
        step = np.rint(observations[:, time_index] * self.horizon).astype(np.int64)
        return infer_state(self.model, observations[:, time_index + 1 :].astype(np.float32), step)
