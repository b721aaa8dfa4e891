"""The context of a calibrated sensor network."""

from dataclasses import dataclass, field

import numpy as np

from ...belief import State
from ...core.arrays import Array, Floats, Ints
from ...models.contexts import Context
from ...models.sensors import SensorNetwork


@dataclass(frozen=True, eq=False, kw_only=True)
class LastSensors(Context):
    """The record flags the sensors read at the previous step, whose next readings are tempered more."""

    model: SensorNetwork = field(compare=False)

    is_passive = True  # the branches assume the tempering of repeated readings

    @property
    def record_size(self) -> int:
        return len(self.model.sensor_names)

    def update_record(self, state: State, experiments: Ints, outcomes: Array) -> Floats:
        return (self.model.samples[experiments] > 0).astype(np.float32)
