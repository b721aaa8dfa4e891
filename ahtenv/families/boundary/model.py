"""A field of two levels, split by one of a finite family of boundaries."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...belief import State
from ...core.arrays import Array, Bools, Floats, Ints, iterate_chunks
from ...models.field import FieldModel, compute_spread_features, select_distinct_sensors

COMPONENT_COUNT = 16  # principal components of the masks, which approximate each sensor's effect on the field
SHORTLIST_SIZE = 12  # sensors per selection criterion whose effect is then computed exactly


@dataclass(frozen=True, eq=False, kw_only=True)
class BoundaryModel(FieldModel):
    """Each hypothesis is a mask of the sensors at the high level."""

    masks: Bools  # (M, K)

    @property
    def heights(self) -> Floats:
        return np.array([0.0, 1.0])

    def gather_by_sensor(self, values: Floats, sensors: Ints) -> Floats:
        return np.where(self._masks_by_sensor[sensors][..., None, :], values[:, 1:], values[:, :1])

    def gather_by_hypothesis(self, values: Floats, hypotheses: Ints) -> Floats:
        return np.where(self.masks[hypotheses][..., None, :], values[:, 1:], values[:, :1])

    def sum_over_hypotheses(self, values: Floats, weights: Floats) -> Floats:
        high = (weights @ self._masks_float64)[:, None]
        return values[:, 1:] * high + values[:, :1] * (weights.sum(axis=1)[:, None, None] - high)

    def find_nearest_hypothesis(self, field: Floats) -> int:
        """Return the index of the hypothesis with the least squared distance to the (size, size) `field`."""
        return int((self._masks_float64 @ (np.ravel(field) - np.mean(self.levels))).argmax())

    def get_high_probabilities(self, state: State) -> Floats:
        """Return the (n, K) probability in `state` that each sensor is at the high level."""
        return state.belief @ self._masks_float64

    def compute_variance_reduction(self, forecast: State) -> Floats:
        return self._estimate_variance_reduction(_to_float32(forecast.belief))

    def candidates(self, forecast: State) -> Ints:
        """Return (n, 3) sensors: the best by variance reduction, and two that also weight it by their own variance.

        One of the two uses a tempered belief, which increases the weight of improbable rivals.
        """
        belief, p_high = _to_float32(forecast.belief), self.get_high_probabilities(forecast)
        tempered, variances = np.sqrt(belief), p_high * (1 - p_high)
        reduction = self._estimate_variance_reduction(belief)
        tempered_reduction = self._estimate_variance_reduction(tempered / tempered.sum(axis=1, keepdims=True))
        return select_distinct_sensors([reduction, tempered_reduction * variances, reduction * variances**3])

    def features(self, state: State) -> Floats:
        """Return the spread of the belief, and the variance of the field under the belief's square root."""
        roots = np.sqrt(_to_float32(state.belief))
        total = roots.sum(axis=1)
        variance = compute_mean_variance(roots / total[:, None] @ self._masks_float32)
        columns = [np.log(variance + 1e-3) / 1.5 + 2, 6 * np.sqrt(variance) - 1.5, variance * total / 2]
        return np.stack([*compute_spread_features(state, roots), *columns], axis=1, dtype=np.float32)

    def _estimate_variance_reduction(self, beliefs: Floats) -> Floats:
        """Return (n, K) Σᵧ (p₁ − p₀)² / P(y) × the mean of Cov(this sensor, any sensor)², or 0 outside a shortlist.

        Principal components select the sensors that determine large regions; the variance of the level, the rest.
        """
        result = np.zeros((len(beliefs), self.size**2))
        for rows in iterate_chunks(len(beliefs), 2 * SHORTLIST_SIZE * max(self.masks.shape), 1 << 17):
            belief = beliefs[rows, None]  # one product per row, so rounding is independent of the batch
            p_high = (belief @ self._masks_float32)[:, 0]
            resolution = self._compute_resolution(p_high)
            approximate_effects = self._compute_covariances(belief, self._principal_components, p_high) ** 2
            ranks = np.argsort([-approximate_effects.sum(axis=1) * resolution, np.abs(p_high - 0.5)], kind="stable")
            sensors = np.hstack(list(ranks[..., :SHORTLIST_SIZE]))
            # The indicator of a sensor's less probable level keeps small covariances precise.
            is_minority = self._masks_by_sensor[sensors] != (np.take_along_axis(p_high, sensors, 1) > 0.5)[..., None]
            effects = (self._compute_covariances(belief, is_minority, p_high) ** 2).mean(axis=2)
            np.put_along_axis(result[rows], sensors, effects * np.take_along_axis(resolution, sensors, 1), 1)
        return result

    def _compute_covariances(self, belief: Floats, quantities: Array, p_high: Floats) -> Floats:
        """Return the (n, Q, K) covariance of each sensor's height with the (..., Q, M) `quantities`."""
        weights = quantities * belief
        return weights @ self._masks_float32 - weights.sum(axis=2, keepdims=True) * p_high[:, None]

    def _compute_resolution(self, p_high: Floats) -> Floats:
        """Return (n, K) Σᵧ (p₁ − p₀)² / P(y), for sensors that are high with probability `p_high`."""
        low, high = np.exp(self.log_nodes.T).astype(p_high.dtype)[..., None, None]
        return ((high - low) ** 2 / np.maximum(low + p_high * (high - low), 1e-12)).sum(axis=0)

    @cached_property
    def _masks_by_sensor(self) -> Bools:
        return np.ascontiguousarray(self.masks.T)

    @cached_property
    def _masks_float64(self) -> Floats:
        return self.masks.astype(np.float64)

    @cached_property
    def _masks_float32(self) -> Floats:
        return self.masks.astype(np.float32)

    @cached_property
    def _principal_components(self) -> Floats:
        """(COMPONENT_COUNT, M) each mask's coordinates along the principal directions of the masks."""
        centred = self._masks_float64 - self._masks_float64.mean(axis=0)
        # Subspace iteration, because a full decomposition of thousands of masks would take minutes.
        basis = np.random.default_rng(0).standard_normal((self.size**2, COMPONENT_COUNT))
        for _ in range(4):
            basis = np.linalg.qr(centred.T @ (centred @ basis))[0]
        return np.ascontiguousarray((centred @ basis).T, np.float32)


def compute_mean_variance(p_high: Floats) -> Floats:
    """Return the (n,) variance of the height, averaged over sensors that are high with (n, K) `p_high`."""
    return np.maximum(np.einsum("nk,nk->n", p_high, 1 - p_high), 0) / p_high.shape[1]


def _to_float32(weights: Floats) -> Floats:
    """Return `weights` as float32, with tiny values set to 0 because subnormal arithmetic is slow."""
    return np.where(weights > 1e-15, weights, 0).astype(np.float32)
