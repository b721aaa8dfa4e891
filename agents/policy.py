"""The policy interface."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ahtenv import InputError
from ahtenv.belief import State
from ahtenv.core.arrays import Array, Floats, Ints
from ahtenv.core.streams import Keys, sample_categorical
from ahtenv.objectives.fixed_confidence import FixedConfidence
from ahtenv.problem import Problem

TIE_TOLERANCE = 1e-9  # the relative difference between scores that is attributed to rounding


class Bound(NamedTuple):
    """An upper bound on the expected return of any policy."""

    value: float
    method: str
    valid: bool  # False for an estimate: from quadrature, or from branches that were only tested by simulation


class Policy(ABC):
    """A rule for selecting actions in `problem`. A subclass implements `probabilities`."""

    is_baseline: ClassVar[bool] = False  # whether comparisons may use it as the reference
    is_planner: ClassVar[bool] = False  # whether it is `optimal`, which also bounds every policy's return
    is_enumerable: ClassVar[bool] = True  # whether `probabilities` is the distribution, not a sample from it

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._rng = np.random.default_rng(0)

    @abstractmethod
    def probabilities(self, state: State) -> Floats:
        """Return the (n, actions) probability of each action in each row of `state`."""

    def decide(self, state: State) -> Array | None:
        """Return the policy's (n, ...) decisions in `state`, or None for the Bayes decisions."""
        return None

    def values(self, state: State) -> Floats | None:
        """Return (n,) estimates of the remaining return from `state`, or None. They serve as control variates."""
        return None

    def compute_metrics(self, keys: Keys) -> dict[str, float]:
        """Return policy-specific metrics by name, measured on the episodes of `keys`."""
        return {}

    def get_bound(self) -> Bound | None:
        """Return an upper bound on every policy's return, if this policy's planning gives one."""
        return None

    def act(self, state: State, rng: np.random.Generator | None = None) -> Ints:
        """Sample (n,) actions in `state`, with `rng` or the policy's generator. Any "stop" is the last action."""
        return sample_categorical(self.probabilities(state), (rng or self._rng).random(len(state)))

    def predict(
        self, observation: ArrayLike, state: Any = None, episode_start: Any = None, deterministic: bool = True
    ) -> tuple[Array, None]:
        """Return (actions, None) for one `observation` or a batch, as in stable-baselines3.

        The other parameters are ignored, so a stochastic policy such as `ope` stays stochastic.
        Raises `InputError` for an observation of the wrong size or range.
        """
        batch = np.asarray(observation)
        actions = self.act(self.problem.decode_observations(np.atleast_2d(batch)))
        return actions.reshape(batch.shape[:-1]), None


def argmax_with_ties(scores: Floats) -> Ints:
    """Return the (n,) argmax of each row of `scores`. Ties within `TIE_TOLERANCE` go to the lowest index."""
    maxima = scores.max(axis=1, keepdims=True)
    return (scores >= maxima - TIE_TOLERANCE * np.abs(maxima)).argmax(axis=1)


def to_one_hot(indices: Ints, column_count: int) -> Floats:
    """Return the (n, `column_count`) one-hot encoding of the (n,) `indices`."""
    encoding = np.zeros((len(indices), column_count))
    encoding[np.arange(len(indices)), indices] = 1
    return encoding


def check_stop_action(problem: Problem, policy_name: str) -> None:
    """Raise an `InputError` that names `policy_name`, unless `problem` has a stop action."""
    reason = "which max_error removes" if isinstance(problem.objective, FixedConfidence) else "as in AHTStopping-v0"
    check_requirement(problem.objective.has_stop_action, policy_name, f"a stop action, {reason}")


def check_requirement(is_met: bool, policy_name: str, requirement: str) -> None:
    """Raise an `InputError` that names `policy_name` and its `requirement`, unless `is_met`."""
    if not is_met:
        raise InputError(f"The policy {policy_name} needs {requirement}.")
