"""The context of a sensor field: the count and the mean of each sensor's readings."""

import dataclasses

import numpy as np

from ..belief import State
from ..core.arrays import Array, Floats, Ints, compile_kernel
from .contexts import Context
from .field import FieldModel

_ASINH_SCALE = 16.0


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class FieldReadings(Context):
    """Statistics for the baselines that estimate the field from the readings, without the belief.

    The record holds 1 − 1 / √(1 + reading count) for each sensor, then asinh(mean height) / `_ASINH_SCALE` for each.
    """

    model: FieldModel = dataclasses.field(compare=False)

    is_passive = True

    @property
    def record_size(self) -> int:
        return 2 * self.model.size**2

    def update_record(self, state: State, experiments: Ints, outcomes: Array) -> Floats:
        return _add_readings(state.record.copy(), experiments, (outcomes - self.model.levels[0]) / self.model.contrast)

    def get_readings(self, state: State) -> tuple[Floats, Floats]:
        """Return the (n, size, size) reading counts and mean heights in `state`. An unread sensor has height 0."""
        counts, heights = _decode_record(state.record).reshape(2, len(state), self.model.size, self.model.size)
        return counts, heights


@compile_kernel
def _add_readings(record: Floats, sensors: Ints, heights: Floats) -> Floats:
    for row in range(len(record)):
        count_index, mean_index = sensors[row], sensors[row] + record.shape[1] // 2
        count, mean = _decode_entry(record[row, count_index], record[row, mean_index])
        mean += (heights[row] - mean) / (count + 1)
        record[row, count_index] = 1 - (count + 2) ** -0.5
        record[row, mean_index] = min(max(np.arcsinh(mean) / _ASINH_SCALE, -1.0), 1.0)
    return record


@compile_kernel
def _decode_record(record: Floats) -> Floats:
    sensor_count = record.shape[1] // 2
    result = np.zeros((2, len(record), sensor_count))
    for row in range(len(record)):
        for k in range(sensor_count):
            if record[row, k]:
                result[0, row, k], result[1, row, k] = _decode_entry(record[row, k], record[row, sensor_count + k])
    return result


@compile_kernel
def _decode_entry(encoded_count: float, encoded_mean: float) -> tuple[float, float]:
    return np.rint((1 - np.float64(encoded_count)) ** -2 - 1), np.sinh(_ASINH_SCALE * np.float64(encoded_mean))
