"""Losses of decisions, with their risks and Bayes decisions."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from ..belief import State
from ..core.arrays import Array, Bools, Floats
from ..core.bayes import TIE_TOLERANCE
from ..models.world import World


class Loss(ABC):
    """The cost of a decision. By default a decision is a hypothesis index, and is an error unless it is true."""

    is_tabular: ClassVar[bool] = False  # whether the risk is the minimum of finitely many linear functions
    # The fields that the loss is proportional to. A subclass must declare them again.
    proportional_fields: ClassVar[tuple[str, ...]] = ()

    @property
    @abstractmethod
    def scale(self) -> float:
        """The loss of a typical error: the papers' L."""

    @property
    def decision_classes(self) -> Bools | None:
        """The (classes, M) masks of the hypotheses with one best decision, or None if no two share theirs."""
        return None

    @abstractmethod
    def decide(self, state: State) -> Array:
        """Return the (n, ...) decisions that minimise the risk in `state`."""

    @abstractmethod
    def compute_risk(self, state: State, decisions: Array | None = None) -> Floats:
        """Return the (n,) expected loss of `decisions` in `state`; by default, of the Bayes decisions."""

    def compute_regret(self, state: State) -> Floats:
        """Return the (n,) risk in `state` minus the expected loss of deciding with knowledge of the truth."""
        return self.compute_risk(state)

    def is_dominant(self, decisions: Array, lower: Floats, upper: Floats) -> Bools:
        """Return (n,) True only where `decisions` are best for all weights between the (n, M) `lower` and `upper`."""
        return np.zeros(len(decisions), bool)

    def get_incurred_loss(self, decisions: Array, truth: Array) -> Floats:
        """Return the (n,) loss of `decisions` under the hypotheses `truth`."""
        return self.scale * self.get_errors(decisions, truth)

    def get_realised_loss(self, state: State, truth: Array) -> Floats:
        """Return the (n,) loss of the Bayes decisions in `state` under `truth`. Its expectation is `compute_risk`."""
        return self.get_incurred_loss(self.decide(state), truth)

    def get_expected_loss(self, state: State, posterior: State, decisions: Array | None = None) -> Floats:
        """Return (n,) `get_realised_loss`, or `get_incurred_loss` of `decisions`, averaged over `posterior`."""
        return self.compute_risk(posterior, self.decide(state) if decisions is None else decisions)

    def bind_world(self, world: World) -> Loss:
        """Return this loss for truths that come from `world` rather than from the belief's model."""
        return self

    def get_errors(self, decisions: Array, truth: Array) -> Floats:
        """Return (n,) 1 where `decisions` are wrong under `truth`, and 0 elsewhere."""
        return (decisions != truth).astype(np.float64)

    def get_claimed_errors(self, state: State, decisions: Array) -> Floats:
        """Return the (n,) expectation of `get_errors` for `decisions` under the belief of `state`."""
        return np.where(decisions == state.leader, state.error, 1 - state.belief[np.arange(len(state)), decisions])


@dataclass(frozen=True)
class Penalty(Loss):
    """Every wrong decision costs `penalty`."""

    penalty: float = 1.0

    is_tabular = True
    proportional_fields = ("penalty",)

    @property
    def scale(self) -> float:
        return self.penalty

    def decide(self, state: State) -> Array:
        return state.leader

    def compute_risk(self, state: State, decisions: Array | None = None) -> Floats:
        return self.penalty * (state.error if decisions is None else self.get_claimed_errors(state, decisions))

    def is_dominant(self, decisions: Array, lower: Floats, upper: Floats) -> Bools:
        is_decision = decisions[:, None] == np.arange(lower.shape[1])
        return lower[is_decision] > np.where(is_decision, 0, upper).max(axis=1) * (1 + 1e-9)


@dataclass(frozen=True, eq=False)
class LossMatrix(Loss):
    """Arbitrary losses. A decision is an error if its loss exceeds the minimum for the true hypothesis."""

    loss: Floats  # (M, decisions) loss[true hypothesis][decision]

    is_tabular = True
    proportional_fields = ("loss",)

    @property
    def scale(self) -> float:
        return float(self.loss.max())

    @cached_property
    def decision_classes(self) -> Bools | None:
        decisions = self.loss.argmin(axis=1)
        classes = np.unique(decisions)[:, None] == decisions
        return classes if len(classes) < len(decisions) else None

    def decide(self, state: State) -> Array:
        risks = state.belief @ self.loss  # as for the leader, ties within rounding go to the lowest index
        return (risks <= risks.min(axis=1, keepdims=True) * (1 + TIE_TOLERANCE)).argmax(axis=1)

    def get_incurred_loss(self, decisions: Array, truth: Array) -> Floats:
        return self.loss[truth, decisions]

    def compute_regret(self, state: State) -> Floats:
        return (self._regrets.T @ state.belief.T).min(axis=0)

    def is_dominant(self, decisions: Array, lower: Floats, upper: Floats) -> Bools:
        is_decision = decisions[:, None] == np.arange(self.loss.shape[1])
        least_rival_regrets = np.where(is_decision, np.inf, lower @ self._regrets).min(axis=1)
        return (upper @ self._regrets)[is_decision] * (1 + 1e-9) < least_rival_regrets

    def compute_risk(self, state: State, decisions: Array | None = None) -> Floats:
        risks = self.loss.T @ state.belief.T
        return risks.min(axis=0) if decisions is None else risks[decisions, np.arange(len(state))]

    def get_errors(self, decisions: Array, truth: Array) -> Floats:
        return self._error_indicators[truth, decisions]

    def get_claimed_errors(self, state: State, decisions: Array) -> Floats:
        return np.einsum("nm,mn->n", state.belief, self._error_indicators[:, decisions])

    @cached_property
    def _error_indicators(self) -> Floats:
        return (self._regrets > 0).astype(np.float64)

    @cached_property
    def _regrets(self) -> Floats:
        return self.loss - self.loss.min(axis=1, keepdims=True)
