"""The base class of all objectives, and the scaling of costs."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from ..belief import State
from ..core.arrays import Bools, Floats, Ints
from ..core.introspection import is_built_in
from ..models.base import Model
from ..models.contexts import Context
from .decision_information import compute_decision_js
from .losses import Loss, Penalty

DEFAULT_PENALTY = 1000.0  # in units of one experiment's cost


@dataclass(frozen=True, eq=False, kw_only=True)
class Objective(ABC):
    """The reward and the termination of an episode. A subclass implements `reward` and `get_features`."""

    horizon: int  # the episode ends after this many experiments
    loss: Loss = field(default_factory=Penalty)

    has_stop_action: ClassVar[bool] = False  # whether the last action is "stop"
    score_name: ClassVar[str]  # the display name of an episode's score
    score_sign: ClassVar[int]  # score = sign × return, so −1 where the score is a cost

    @abstractmethod
    def reward(self, before: State, after: State, costs: Floats, done: Bools) -> Floats:
        """Return (n × B,) rewards. `after`, `costs` and `done` hold B consecutive successors per row of `before`."""

    @property
    def is_sequential(self) -> bool:
        """Whether the policy determines an episode's length, so that the horizon is only a limit."""
        return self.has_stop_action

    def is_terminal(self, state: State) -> Bools:
        """Return (n,) whether an episode ends when an experiment leads to `state`."""
        return state.step >= self.horizon

    @cached_property
    def has_built_in_reward(self) -> bool:
        """Whether `reward` is one of this package's, which read no record and broadcast `before`."""
        return is_built_in(type(self).reward)

    def check_model(self, model: Model) -> None:
        """Raise `InputError` if the beliefs of `model` cannot be scored. A `true_model` has none, and is exempt."""
        return

    def get_decision_mask(self, done: Bools) -> Bools:
        """Return the (n,) mask of the episodes that make a decision at this step, given the (n,) flags `done`."""
        return done

    def get_loss_weights(self, after: State, done: Bools) -> Floats:
        """Return the (n,) weights of the decision's loss in the reward for reaching `after`."""
        return done.astype(np.float64)

    def score_experiments(self, information: Floats, costs: Floats) -> Floats:
        """Return the (..., K) scores by which baselines trade `information` against (K,) or (n, K) `costs`."""
        return information / get_relative_costs(costs)

    def get_reward_unit(self, model: Model) -> float:
        """Return the reward that the papers' rules take as 1. It is proportional to the costs and losses.

        If `is_sequential`, it is the lowest positive cost of `model`, or a fraction of the loss if every cost is 0.
        """
        if not self.is_sequential:
            return 1.0
        positive_costs = model.costs[model.costs > 0]
        return float(positive_costs.min()) if len(positive_costs) else self.loss.scale / DEFAULT_PENALTY

    @abstractmethod
    def get_features(self, model: Model, state: State) -> Floats:
        """Return (n, F) value-function inputs of order 1 for `state`, in addition to `model.features`."""

    def adapt_features(self, model: Model) -> Self:
        """Return this objective with features that do not depend on the unit of its loss in `model`."""
        return self

    def get_candidates(self, model: Model, context: Context, forecast: State) -> Ints:
        """Return the (n, C) experiments of `model` that a learner evaluates by look-ahead from `forecast`."""
        return model.candidates(forecast)

    def get_action_scores(self, model: Model, forecast: State) -> list[Floats]:
        """Return one or two (n, K) scores of the experiments of `model` for this objective: the action features."""
        if self.loss.decision_classes is None:
            return model.get_action_scores(forecast)
        return [model.js(forecast), compute_decision_js(model, self.loss, forecast)]

    def get_step_weights(self, steps: Ints) -> Floats:
        """Return the (n,) discount factors on the next reward, after `steps` elapsed steps."""
        return np.ones(len(steps))

    def get_value_scale(self, state: State) -> Floats:
        """Return a known (n,) factor of the value of `state`, which a learner divides out."""
        return self.get_step_weights(state.step)

    def get_reward_rates(self, model: Model) -> Floats | None:
        """Return the (M,) asymptotic reward per step of a good policy under each hypothesis, or None if unknown."""
        return None


def get_positive_costs(costs: Floats) -> Floats:
    """Return (..., K) `costs` with each 0 replaced by 1% of its row's lowest positive cost, or 1 if there is none."""
    if (is_positive := costs > 0).all():
        return costs
    lowest = np.where(is_positive, costs, np.inf).min(axis=-1, keepdims=True)
    return np.where(is_positive, costs, np.where(lowest < np.inf, lowest / 100, 1.0))


def get_relative_costs(costs: Floats) -> Floats:
    """Return `get_positive_costs(costs)` as multiples of each row's lowest, bit-identical in any unit."""
    positive_costs = get_positive_costs(costs)
    return round_mantissa(positive_costs / positive_costs.min(axis=-1, keepdims=True))


def round_mantissa(values: ArrayLike) -> Floats:
    """Return `values` rounded to 40 mantissa bits, which removes the rounding error of a change of unit."""
    bits = np.asarray(values, np.float64).view(np.int64)
    return ((bits + 0x800) & ~0xFFF).view(np.float64)


def compute_time_features(steps_left: Ints) -> list[Floats]:
    """Return two (n,) features of `steps_left` that resolve the last few steps and decay to 0 far from the horizon."""
    return [2 * scale / (scale + steps_left) for scale in (2.0, 12.0)]
