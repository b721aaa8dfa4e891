"""Estimation with a fixed number of experiments."""

from dataclasses import dataclass, field

import numpy as np

from ..belief import State
from ..core.arrays import Bools, Floats
from ..models.base import Model
from ..models.field import FieldModel
from .base import Objective, compute_time_features


@dataclass(frozen=True, eq=False, kw_only=True)
class Budget(Objective):
    """The reward is 0 until the last experiment, and then −(the expected loss of the Bayes decision)."""

    # From 0 to 1: how much the entropy, rather than the current risk, predicts the final risk. For reward shaping.
    entropy_weight: float = field(default=0.0, compare=False)

    score_name = "squared error"
    score_sign = -1

    def reward(self, before: State, after: State, costs: Floats, done: Bools) -> Floats:
        return -self.loss.compute_risk(after) * done if np.count_nonzero(done) else np.zeros(len(done))

    def get_action_scores(self, model: Model, forecast: State) -> list[Floats]:
        if not isinstance(model, FieldModel):
            return model.get_action_scores(forecast)
        return [model.js(forecast), model.compute_variance_reduction(forecast) / self.loss.scale]

    def get_features(self, model: Model, state: State) -> Floats:
        risk, steps_left = self.loss.compute_risk(state) / self.loss.scale, self.horizon - state.step
        # The risk decays about exponentially over the remaining steps, at a rate that the learner must fit.
        slow_decay, fast_decay = (np.exp(-rate * steps_left / self.horizon) for rate in (3, 12))
        final_risks = [8 * np.sqrt(risk) * slow_decay, 8 * np.sqrt(risk) * fast_decay, 16 * risk * slow_decay]
        time_features = [2 * steps_left / self.horizon - 1, *compute_time_features(steps_left)]
        return np.column_stack([np.log(risk + 1e-4) / 2 + 2, *final_risks, *time_features])
