"""The fixed-confidence problem: costly experiments, until the posterior error probability is small enough."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..belief import State
from ..core.arrays import Bools, Floats
from ..core.errors import InputError
from ..core.validation import check_number
from ..models.base import Model
from .base import Objective
from .stopping import Stopping

ERROR_TOLERANCE = 1e-9  # relative, so that rounding does not decide whether an error equal to `max_error` meets it


@dataclass(frozen=True, eq=False, kw_only=True)
class FixedConfidence(Stopping):
    """The reward is −cost. An episode that ends before it meets `max_error` is also charged the Bayes risk."""

    max_error: float
    is_exhaustible: bool = False  # whether every experiment is once-only, so that the last one ends the episode

    has_stop_action = False

    @property
    def is_sequential(self) -> bool:
        return True

    def compute_error(self, state: State) -> Floats:
        """Return the (n,) posterior error probability of the Bayes decisions in `state`."""
        return self.loss.get_claimed_errors(state, self.loss.decide(state))

    def is_confident(self, state: State) -> Bools:
        """Return (n,) whether the error probability in `state` is at most `max_error`."""
        return self.compute_error(state) <= self.max_error * (1 + ERROR_TOLERANCE)

    def is_terminal(self, state: State) -> Bools:
        done = super().is_terminal(state) | self.is_confident(state)
        return done | state.used.all(axis=1) if self.is_exhaustible else done

    def get_loss_weights(self, after: State, done: Bools) -> Floats:
        return (done & ~self.is_confident(after) if done.any() else done).astype(np.float64)

    def reward(self, before: State, after: State, costs: Floats, done: Bools) -> Floats:
        return super().reward(before, after, costs, self.get_loss_weights(after, done) > 0)

    def get_features(self, model: Model, state: State) -> Floats:
        # The remaining cost is about linear in this distance, and changes fastest within one experiment of 0.
        distance = np.log(np.maximum(self.compute_error(state), self.max_error) / self.max_error)
        relative_distance = 4 * distance / np.log(np.e + 1 / self.max_error) - 2
        return np.column_stack([super().get_features(model, state), relative_distance, 2 * np.exp(-distance)])


def build_fixed_confidence(objective: Objective, model: Model, start: State, max_error: Any) -> FixedConfidence:
    """Return the fixed-confidence form of `objective` for `model`, whose episodes begin in the one-row `start`.

    Raises `InputError` unless `objective` is `Stopping`, and `max_error` is above 0 and below the error in `start`.
    """
    if type(objective) is not Stopping:
        raise InputError(f"max_error={max_error!r} needs a problem with a stop action, such as AHTStopping-v0.")
    if not 0 < check_number("max_error", max_error) < 1:
        hint = " With noiseless tests, use a small value such as 1e-9." * (max_error == 0)
        raise InputError(f"max_error must be a probability above 0 and below 1, not {max_error}.{hint}")
    result = FixedConfidence(
        horizon=objective.horizon,
        loss=objective.loss,
        max_error=float(max_error),
        is_exhaustible=start.used.shape[1] == len(model.experiments),
    )
    if result.is_confident(start)[0]:
        raise InputError(
            f"max_error={max_error} needs no experiment: the prior's error probability is "
            f"{result.compute_error(start)[0]:.6g}. Choose a lower max_error."
        )
    return result


def get_stopping_odds(objective: Objective, cost: float) -> float:
    """Return the approximate odds of the leader at which a sequential `objective` ends, if experiments have `cost`."""
    return 1 / objective.max_error if isinstance(objective, FixedConfidence) else objective.loss.scale / cost
