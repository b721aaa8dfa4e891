"""The myopic rule for a squared loss on a sensor field."""

from ahtenv.belief import State
from ahtenv.core.arrays import Bools, Floats
from ahtenv.models.field import FieldModel

from .base import Baseline


class LeastVariance(Baseline):
    """Selects the sensor that minimizes the expected posterior variance of the estimated quantity."""

    model: FieldModel

    def get_experiment_weights(self, forecast: State, action_mask: Bools) -> Floats:
        return self.select_greedy(self.model.compute_variance_reduction(forecast), action_mask, forecast)
