"""Value-function inputs that depend neither on the size of the grid nor on its orientation.

The belief is centred on the agent, and pooled by bilinear weights onto knots whose spacing doubles with the distance,
so the features change smoothly as the agent moves. Lengths are in units of the dispersion length.
"""

import numpy as np

from ...belief import State
from ...core.arrays import Floats, Ints, compile_reordering_kernel

_KNOTS = np.array([-16.0, -8, -4, -2, -1, 0, 1, 2, 4, 8, 16])  # along each axis
_KNOT_COUNT = len(_KNOTS)


def compute_plume_features(state: State, size: int, cells: Ints, dispersion_length: float) -> Floats:
    """Return the (n, 126) float32 features of `state`, for agents in the (n,) `cells` of a grid of side `size`."""
    offsets = np.arange(1 - size, size) / dispersion_length
    knot_indices = np.interp(offsets, _KNOTS, np.arange(_KNOT_COUNT))
    features = np.empty((len(state), _KNOT_COUNT**2 + 5), np.float32)
    _write_features(state.belief, state.log_belief, cells, offsets, knot_indices, dispersion_length, features)
    return features


@compile_reordering_kernel
def _write_features(
    belief: Floats, log_belief: Floats, cells: Ints, offsets: Floats, knot_indices: Floats, unit: float, result: Floats
) -> None:
    """`offsets` and their fractional `knot_indices` have an entry for each of the 2 size − 1 offsets along an axis."""
    size = (len(offsets) + 1) // 2
    by_row, by_column = np.empty((_KNOT_COUNT, size)), np.empty((size, _KNOT_COUNT))
    pooled = np.empty((_KNOT_COUNT, _KNOT_COUNT))
    for index in range(len(cells)):
        row, column = divmod(cells[index], size)
        y, y_distance = _pool_rows(belief[index].reshape(size, size), offsets, knot_indices, size - 1 - row, by_row)
        for j in range(size):
            for k in range(_KNOT_COUNT):
                by_column[j, k] = by_row[k, j]
        x, x_distance = _pool_rows(by_column, offsets, knot_indices, size - 1 - column, pooled)

        # Of the square's eight symmetries, apply the one after which the mean offset has x ≥ y ≥ 0.
        reflected = pooled[:: 1 if x >= 0 else -1, :: 1 if y >= 0 else -1]
        canonical, features, entropy = reflected if abs(x) >= abs(y) else reflected.T, result[index], 0.0
        for j in range(_KNOT_COUNT):
            for k in range(_KNOT_COUNT):
                features[j * _KNOT_COUNT + k] = canonical[j, k]
        for k in range(_KNOT_COUNT**2):
            features[k] = np.float32(4) * np.sqrt(features[k])
        for cell in range(size * size):
            entropy -= belief[index, cell] * max(log_belief[index, cell], -1e300)
        area, distance = 1 + np.expm1(entropy) / unit**2, x_distance + y_distance
        features[_KNOT_COUNT**2 // 2] = 0
        features[-5], features[-4] = np.log(area) - 3, np.sqrt(area) / 2 - 2
        features[-3], features[-2], features[-1] = 2 * np.log1p(distance) - 3, distance / 3 - 1, np.hypot(x, y) / 2


@compile_reordering_kernel
def _pool_rows(grid: Floats, offsets: Floats, knot_indices: Floats, start: int, result: Floats) -> tuple[float, float]:
    """Split each row of `grid` between two rows of `result`, and return the mean offset and mean absolute offset.

    Row i has entry `start` + i of `offsets` and of `knot_indices`.
    """
    result[:] = 0
    mean, mean_distance = 0.0, 0.0
    for row in range(len(grid)):
        knot = min(int(knot_indices[start + row]), _KNOT_COUNT - 2)
        fraction, mass, lower, upper = knot_indices[start + row] - knot, 0.0, np.uint64(knot), np.uint64(knot + 1)
        for column in range(grid.shape[1]):
            value = grid[row, column]
            result[lower, column] += (1 - fraction) * value
            result[upper, column] += fraction * value
            mass += value
        mean += mass * offsets[start + row]
        mean_distance += mass * abs(offsets[start + row])
    return mean, mean_distance
