"""Tracking a changing hidden state, with a distortion and a measurement cost at every step."""

from dataclasses import dataclass, field, replace

import numpy as np

from ..belief import State
from ..core.arrays import Bools, Floats, Ints, iterate_chunks
from ..models.base import Model
from ..models.contexts import Context
from .base import Objective, compute_time_features, round_mantissa
from .decision_information import compute_decision_js
from .distortions import Detection, Distortion, MeanSquare

CRITERIA = ("finite", "discounted", "average")
CANDIDATE_COUNT = 6  # look-ahead experiments per loss, if there are more than twice as many in total
SETUP_CANDIDATE_COUNT = 3  # further ones per loss, ranked with the costs that the context adds
LONG_TERM_FACTOR = 1.25  # approximate value of a unit reduction in distortion, including its effect on later steps


@dataclass(frozen=True, eq=False, kw_only=True)
class Tracking(Objective):
    """The reward is −(expected distortion + λ × cost), weighted so that the return is the criterion.

    The criteria are equations 4 to 6 of Javidi's tutorial.
    """

    loss: Distortion = field(default_factory=Detection)
    energy_weight: float  # λ
    criterion: str = "finite"
    discount: float = 1.0

    score_name = "tracking cost"
    score_sign = -1

    def get_step_weights(self, steps: Ints) -> Floats:
        if self.criterion == "discounted":
            return np.maximum(self.discount**steps, 1e-200)  # learners divide by it
        return np.full(len(steps), 1 / self.horizon if self.criterion == "average" else 1.0)

    def reward(self, before: State, after: State, costs: Floats, done: Bools) -> Floats:
        return -self.get_loss_weights(after, done) * (self.loss.compute_risk(after) + self.energy_weight * costs)

    def get_decision_mask(self, done: Bools) -> Bools:
        return np.ones(len(done), bool)

    def get_loss_weights(self, after: State, done: Bools) -> Floats:
        return self.get_step_weights(after.step - 1)

    def score_experiments(self, information: Floats, costs: Floats) -> Floats:
        """Return `information`, which is in units of `loss.scale`, minus λ × `costs` in those units."""
        return information - round_mantissa(self.energy_weight / self.loss.scale * costs)

    def get_reward_unit(self, model: Model) -> float:
        return self.loss.scale

    def get_risk_reductions(self, model: Model, forecast: State) -> Floats:
        """Return the (n, K) expected reduction of the distortion of `forecast` by each experiment of `model`."""
        table = np.ascontiguousarray(model.branches.T)
        result = np.empty((len(forecast), len(model.experiments)))
        for rows in iterate_chunks(len(result), result.shape[1], 1 << 15):
            result[rows] = self.loss.get_expected_risks(forecast.belief[rows], table)
        return self.loss.compute_risk(forecast)[:, None] - result

    def get_action_scores(self, model: Model, forecast: State) -> list[Floats]:
        information = compute_decision_js(model, self.loss, forecast)
        reductions = self.get_risk_reductions(model, forecast) / self.loss.scale
        return [information, np.where(reductions > 1e-12, reductions, 0)]  # smaller ones are rounding errors

    def get_candidates(self, model: Model, context: Context, forecast: State) -> Ints:
        if len(model.experiments) <= 2 * CANDIDATE_COUNT:
            return model.candidates(forecast)
        # A tabular risk decreases only if the decision could change. Square error reflects any information.
        objectives = [self, replace(self, loss=MeanSquare())] if self.loss.is_tabular else [self]
        candidates = []
        for objective in objectives:
            gains = LONG_TERM_FACTOR / objective.loss.scale * objective.get_risk_reductions(model, forecast)
            scores = self.score_experiments(gains, model.costs)
            candidates.append(np.argpartition(-scores, CANDIDATE_COUNT, axis=1)[:, :CANDIDATE_COUNT])
            if context.has_extra_costs:  # a set-up can pay off over many steps, so both rankings are needed
                extra_costs = context.get_extra_costs(forecast.previous, np.indices(gains.shape)[1])
                scores = self.score_experiments(gains, model.costs + extra_costs)
                np.put_along_axis(scores, candidates[-1], -np.inf, axis=1)
                candidates.append(np.argpartition(-scores, SETUP_CANDIDATE_COUNT, axis=1)[:, :SETUP_CANDIDATE_COUNT])
        return np.hstack(candidates)

    def get_features(self, model: Model, state: State) -> Floats:
        return np.column_stack(compute_time_features(self.horizon - state.step))
