"""One-step rules (Javidi's tutorial, section III-D)."""

from ahtenv.belief import State
from ahtenv.core.arrays import Bools, Floats
from ahtenv.objectives.decision_information import compute_decision_js

from .base import Baseline


class Random(Baseline):
    """A uniformly random experiment."""

    def get_experiment_weights(self, forecast: State, action_mask: Bools) -> Floats:
        return action_mask.astype(float)


class JS(Baseline):
    """The experiment with the largest Jensen–Shannon divergence (mutual information) for its cost."""

    def get_experiment_weights(self, forecast: State, action_mask: Bools) -> Floats:
        return self.select_greedy(self.model.js(forecast), action_mask, forecast)


class DecisionJS(Baseline):
    """The experiment with the most mutual information about the true hypothesis's best decision, for its cost."""

    def get_experiment_weights(self, forecast: State, action_mask: Bools) -> Floats:
        information = compute_decision_js(self.model, self.problem.objective.loss, forecast)
        return self.select_greedy(information, action_mask, forecast)


class EJS(Baseline):
    """The experiment with the largest extrinsic Jensen–Shannon divergence (confidence gain) for its cost."""

    def get_experiment_weights(self, forecast: State, action_mask: Bools) -> Floats:
        return self.select_greedy(self.model.ejs(forecast), action_mask, forecast)
