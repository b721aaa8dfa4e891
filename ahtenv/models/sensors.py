"""A network of sensors that share a budget of samples, with multivariate Gaussian features."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtri

from ..belief import State, safe_log
from ..core.arrays import Array, Floats, Ints, compile_kernel
from ..core.validation import check_array, check_entries
from .tracking import TrackingModel
lazy from .cubature import build_cubature

MAX_READING = 1e100  # its square must not overflow


@dataclass(frozen=True, eq=False, kw_only=True)
class SensorNetwork(TrackingModel):
    """S sensors, which measure d features in total. An experiment takes a number of samples from each sensor.

    An outcome lists its readings by sensor, then sample, then feature, and is padded with zeros to the maximum
    length, D. A sensor's noise is AR(1) over the samples of one step, and is independent between steps.
    """

    sensor_names: tuple[str, ...] = field(compare=False)
    samples: Ints  # (K, S)
    feature_sensors: Ints  # (d,) the sensor of each feature, in ascending order
    means: Floats  # (M, d)
    covariances: Floats  # (M, d, d) of one sample of every feature
    correlations: Floats  # (S,) between a sensor's successive samples
    tempering: Floats  # (K,) the exponent on each experiment's likelihood
    novelty: float = 1.0  # the factor on that exponent if none of the sensors was read in the previous step

    matches_branches = True

    @property
    def branches_are_exact(self) -> bool:
        return super().branches_are_exact and self.novelty == 1 and bool((self.tempering == 1).all())

    @property
    def noise(self) -> int:
        return self.reading_features.shape[1]

    @property
    def readings(self) -> range:
        """The indices of an outcome's D entries. A `true_model` must have as many."""
        return range(self.noise)

    @property
    def sensors(self) -> tuple[str, ...]:
        return self.sensor_names

    @property
    def allocations(self) -> Ints:
        return self.samples

    def sample(self, state: State, experiments: Ints, truth: Array, uniforms: Floats) -> Array:
        return self._generate_readings(experiments, truth, ndtri(uniforms))

    def log_likelihood(self, state: State, experiments: Ints, outcomes: Array) -> Floats:
        exponents = self.tempering[experiments]
        if self.novelty != 1:
            is_read = self.samples[experiments] > 0
            novel_fraction = (is_read & (state.record == 0)).sum(axis=1) / np.maximum(is_read.sum(axis=1), 1)
            exponents = compute_exponents(exponents, self.novelty, novel_fraction)
        return exponents[:, None] * self.compute_log_densities(experiments, outcomes)

    def compute_log_densities(self, experiments: Ints, outcomes: Floats) -> Floats:
        """Return untempered (n, M) log-densities of the (n, D) `outcomes` of `experiments`, up to row constants."""
        lengths, means = self.reading_counts, self.reading_means
        return _compute_log_densities(outcomes, lengths, means, self._whiteners, self._log_normalisers, experiments)

    def check_outcomes(self, outcomes: Any) -> Array:
        readings = check_array("outcomes", outcomes, episode=None, reading=self.noise)
        check_entries("outcomes", readings, np.abs(readings) <= MAX_READING, "is too large for a reading")
        return readings

    def encode_outcomes(self, outcomes: Array) -> Floats:
        scale = np.sqrt(np.mean(self.means**2) + np.einsum("mdd->md", self.covariances).mean())
        return np.tanh(outcomes / (2 * scale))

    def instruct(self, state: State, experiment: int) -> str:
        count = self.reading_counts[experiment]
        return self.experiments[experiment] + (f" ({count} readings)" if count > 1 else "")

    def compute_divergences(self, hypothesis: int) -> Floats:
        offsets = np.einsum("kmij,kmj->kmi", self._whiteners, self.reading_means[:, [hypothesis]] - self.reading_means)
        traces = ((self._whiteners @ self._cholesky_factors[:, [hypothesis]]) ** 2).sum(axis=(2, 3)) - self.noise
        divergences = (traces + (offsets**2).sum(axis=2)) / 2 + self._log_normalisers[:, [hypothesis]]
        return self.tempering[:, None] * np.maximum(divergences - self._log_normalisers, 0)

    @cached_property
    def log_branches(self) -> Floats:
        def simulate_log_likelihoods(experiment: int, states: Ints, normals: Floats) -> Floats:
            experiments = np.full(len(states), experiment)
            readings = self._generate_readings(experiments, states, normals)
            return self.tempering[experiment] * self.compute_log_densities(experiments, readings)

        transition = self.transition_model.transition_matrix
        return safe_log(build_cubature(simulate_log_likelihoods, len(self.experiments), self.noise, transition))

    @cached_property
    def reading_counts(self) -> Ints:
        """(K,) the length of each experiment's outcome, without padding."""
        return self.samples[:, self.feature_sensors].sum(axis=1)

    @cached_property
    def reading_features(self) -> Ints:
        """(K, D) the feature of each reading, and −1 for padding."""
        return self._reading_indices[0]

    @cached_property
    def reading_means(self) -> Floats:
        """(K, M, D) means of each experiment's readings."""
        return np.ascontiguousarray(
            (self.means[:, self.reading_features] * (self.reading_features >= 0)).transpose(1, 0, 2)
        )

    @cached_property
    def reading_covariances(self) -> Floats:
        """(K, M, D, D) covariances of each experiment's readings. Padding is standard normal under every state."""
        features, times = self._reading_indices
        is_reading = features[..., None] >= 0
        # Sample t's noise is φᵗ w₀ + √(1 − φ²) Σ φᵗ⁻ˢ wₛ, for independent draws w of one sample's noise.
        phi = self.correlations[self.feature_sensors[features], None]
        lags = times[..., None] - np.arange(times.max() + 1)
        weights = phi ** np.maximum(lags, 0) * (lags >= 0) * is_reading
        weights[..., 1:] *= np.sqrt(1 - phi**2)
        joint = self.covariances[:, features[:, :, None], features[:, None]] * (weights @ weights.mT)
        return np.ascontiguousarray((joint + np.eye(self.noise) * ~is_reading).transpose(1, 0, 2, 3))

    def _generate_readings(self, experiments: Ints, truth: Ints, normals: Floats) -> Floats:
        lengths = self.reading_counts
        return _transform_normals(normals, lengths, self.reading_means, self._cholesky_factors, experiments, truth)

    @cached_property
    def _reading_indices(self) -> Ints:
        """(2, K, D) the feature index and the sample index of each reading."""
        indices = np.full((2, len(self.samples), self.reading_counts.max()), -1)
        by_sensor = [np.flatnonzero(self.feature_sensors == sensor) for sensor in range(len(self.sensor_names))]
        for row, counts in enumerate(self.samples):
            pairs = [(f, t) for features, n in zip(by_sensor, counts, strict=True) for t in range(n) for f in features]
            indices[:, row, : len(pairs)] = np.array(pairs).T
        return indices

    @cached_property
    def _cholesky_factors(self) -> Floats:
        return np.linalg.cholesky(self.reading_covariances)

    @cached_property
    def _whiteners(self) -> Floats:
        return np.linalg.inv(self._cholesky_factors)

    @cached_property
    def _log_normalisers(self) -> Floats:
        return -np.log(np.einsum("kmii->kmi", self._cholesky_factors)).sum(axis=2)


def compute_exponents(tempering: Floats | float, novelty: float, novel_fraction: Floats) -> Floats:
    """Return the likelihood exponents, where `novel_fraction` of the sensors were not read in the previous step."""
    return np.minimum(tempering * novelty**novel_fraction, 1)


@compile_kernel
def _transform_normals(
    normals: Floats, lengths: Ints, means: Floats, cholesky_factors: Floats, experiments: Ints, truth: Ints
) -> Floats:
    outcomes = np.zeros(normals.shape)
    for row in range(len(truth)):
        a, m = experiments[row], truth[row]
        for i in range(lengths[a]):
            total = means[a, m, i]
            for j in range(i + 1):
                total += cholesky_factors[a, m, i, j] * normals[row, j]
            outcomes[row, i] = total
    return outcomes


@compile_kernel
def _compute_log_densities(
    outcomes: Floats, lengths: Ints, means: Floats, whiteners: Floats, log_normalisers: Floats, experiments: Ints
) -> Floats:
    log_densities = np.empty((len(outcomes), means.shape[1]))
    for row in range(len(outcomes)):
        a = experiments[row]
        for m in range(means.shape[1]):
            square_sum = 0.0
            for i in range(lengths[a]):
                z = 0.0
                for j in range(i + 1):
                    z += whiteners[a, m, i, j] * (outcomes[row, j] - means[a, m, j])
                square_sum += z * z
            log_densities[row, m] = log_normalisers[a, m] - square_sum / 2
    return log_densities
