"""The Kalman-like estimator of Zois, Levorato and Mitra, as an alternative to the Bayes filter."""

import numpy as np

from ...belief import State
from ...core.arrays import Array, Floats, Ints
from ...models.sensors import SensorNetwork
from ...models.updaters import BeliefUpdater

MIN_FACTOR = 1e-12  # the lower clip on an update factor, which can be negative


class KalmanUpdater(BeliefUpdater[SensorNetwork]):
    """The linear minimum mean-square update: p + Σ Mᵀ (M Σ Mᵀ + Q)⁻¹ (y − M p).

    Here p is the forecast, Σ = diag(p) − p pᵀ, M's columns are the states' means, and Q = Σᵢ pᵢ Qᵢ. The
    result can leave the simplex, so it is clipped and normalised.
    """

    is_approximate = True

    def get_log_likelihood(self, model: SensorNetwork, state: State, experiments: Ints, outcomes: Array) -> Floats:
        """The update multiplies each pᵢ by a factor, which therefore serves as its likelihood."""
        forecast, means = np.exp(model.transition_model.predict(state.log_belief)), model.reading_means[experiments]
        expected = np.einsum("nm,nmi->ni", forecast, means)
        offsets = means - expected[:, None]
        covariance = np.einsum("nm,nmij->nij", forecast, model.reading_covariances[experiments])
        covariance += (forecast[:, :, None] * offsets).transpose(0, 2, 1) @ offsets
        scaled_innovation = np.linalg.solve(covariance, (outcomes - expected)[:, :, None])
        return np.log(np.maximum(1 + (offsets @ scaled_innovation)[:, :, 0], MIN_FACTOR))
