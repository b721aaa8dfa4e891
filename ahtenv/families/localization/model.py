"""One source on the grid, whose energy decays with the distance along each axis."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...belief import State
from ...core.arrays import Floats, Ints
from ...models.field import compute_spread_features, select_distinct_sensors
from .base import LocalizationModel


@dataclass(frozen=True, eq=False, kw_only=True)
class SourceModel(LocalizationModel):
    """Hypothesis i puts the source at sensor i. The field is the product of a row and a column profile."""

    @cached_property
    def source_cells(self) -> Ints:
        return np.arange(self.size**2)[:, None]

    @cached_property
    def heights(self) -> Floats:
        """The height at each of the (2 size − 1)² offsets between a sensor and the source."""
        profile = self.falloff[np.abs(np.arange(1 - self.size, self.size))]
        return np.outer(profile, profile).ravel()

    def gather_by_sensor(self, values: Floats, sensors: Ints) -> Floats:
        n = self.size
        # [a, b] is the n × n block of offsets that begins at (a, b): one sensor's values for all sources.
        table = np.ascontiguousarray(values).reshape(-1, 2 * n - 1, 2 * n - 1)
        strides = table.strides
        windows = np.ndarray((n, n, len(table), n, n), table.dtype, table, strides=strides[1:] + strides)
        return windows[np.divmod(n * n - 1 - sensors, n)].reshape(*sensors.shape, len(values), n * n)

    def gather_by_hypothesis(self, values: Floats, hypotheses: Ints) -> Floats:
        return self.gather_by_sensor(values, hypotheses)  # only the distance between the two matters

    def sum_over_hypotheses(self, values: Floats, weights: Floats) -> Floats:
        """Compute the sum as a convolution. Its kernel is even, so it is diagonal in the Hartley basis."""
        n, (basis, transform) = self.size, self._hartley_matrices
        gains = transform @ values.reshape(-1, 2 * n - 1, 2 * n - 1) @ transform.T
        spectra = gains * (basis @ weights.reshape(-1, 1, n, n) @ basis.T)
        row_transformed = (spectra.reshape(-1, 2 * n - 1) @ basis).reshape(-1, 2 * n - 1, n)
        return (basis.T @ row_transformed).reshape(len(weights), len(values), n * n)

    def candidates(self, forecast: State) -> Ints:
        """Return the (n, 3) sensors with the largest variance and largest covariance with the row and the column."""
        belief = forecast.belief
        variance = self._convolve_profile(belief, 2) - self._convolve_profile(belief) ** 2
        covariances = map(self._convolve_profile, self.compute_weighted_deviations(belief))
        return select_distinct_sensors([variance, *map(np.abs, covariances)])

    def features(self, state: State) -> Floats:
        """Return the spread of the belief and of its square root, and their proximity to an edge."""
        roots = np.sqrt(state.belief, dtype=np.float32)
        columns = compute_spread_features(state, roots)
        for moments in (state.belief @ self._monomials, roots @ self._monomials.astype(np.float32)):
            y, x, yy, xx, xy, edge_loss = (moments[:, 1:] / moments[:, :1]).T
            yy, xx, xy = yy - y * y, xx - x * x, xy - x * y
            mean_variance, anisotropy = (yy + xx) / 2, np.hypot((yy - xx) / 2, xy)
            eigenvalues = mean_variance + anisotropy, mean_variance - anisotropy
            columns += [np.log(np.maximum(eigenvalue, 0) + 0.02) / 2 for eigenvalue in eigenvalues]
            columns += [4 * edge_loss - 1, 8 * np.sqrt(np.maximum(mean_variance, 0)) / self.size - 1]
        return np.stack(columns, axis=1, dtype=np.float32)

    def compute_weighted_deviations(self, belief: Floats) -> list[Floats]:
        return [belief * (axis - (belief @ axis)[:, None]) for axis in self._monomials.T[1:3]]

    def _convolve_profile(self, weights: Floats, power: int = 1) -> Floats:
        """Return (..., K) Σᵢ weightᵢ × height ** `power`, as a separable convolution."""
        profiles = self.profiles**power
        row_transformed = weights.reshape(-1, self.size) @ profiles
        return (profiles @ row_transformed.reshape(-1, self.size, self.size)).reshape(weights.shape)

    @cached_property
    def _hartley_matrices(self) -> tuple[Floats, Floats]:
        """The Hartley basis of period 2 size − 1 on the grid, and the map from a kernel to its gains in that basis.

        On grids this small, products with these matrices are several times faster than an FFT.
        """
        n, period = self.size, 2 * self.size - 1
        offsets = np.arange(1 - n, n)
        frequencies = 2 * np.pi / period * offsets[:, None]
        phases = frequencies * np.arange(n)
        return np.cos(phases) + np.sin(phases), np.cos(frequencies * offsets) / period

    @cached_property
    def _monomials(self) -> Floats:
        """(M, 7) 1, y, x, y², x² and xy from the centre, and the fraction of the energy outside the grid."""
        y, x = np.indices((self.size, self.size)).reshape(2, -1) - (self.size - 1) / 2
        energy = self._convolve_profile(np.ones(len(y)))
        return np.column_stack([np.ones(len(y)), y, x, y * y, x * x, x * y, 1 - energy / energy.max()])
