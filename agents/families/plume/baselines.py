"""Space-aware infotaxis (Loisy and Eloy 2022). Plain infotaxis is the general rule `js`."""

import numpy as np

from ahtenv.belief import State
from ahtenv.core.arrays import Bools, Floats
from ahtenv.families.plume.model import PlumeModel

from ...baselines.base import Baseline


class SpaceAwareInfotaxis(Baseline):
    """The move with the least expected log₂(D + 2^(H − 1) − ½), for the mean distance D and the entropy H in bits."""

    model: PlumeModel

    def get_experiment_weights(self, forecast: State, action_mask: Bools) -> Floats:
        return self.select_greedy(np.exp2(-self.model.compute_space_aware_costs(forecast)), action_mask, forecast)
