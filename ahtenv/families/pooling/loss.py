"""The loss of group testing: a penalty for each misclassified person."""

from dataclasses import dataclass, field

import numpy as np

from ...belief import State
from ...core.arrays import Array, Floats
from ...objectives.losses import Loss
from .model import PoolingModel


@dataclass(frozen=True, eq=False)
class Misclassification(Loss):
    """Decisions are (n, people) booleans, True for positive. Errors are fractions of the people."""

    model: PoolingModel = field(compare=False)
    missed: float  # the penalty per false negative
    false_alarm: float  # the penalty per false positive

    is_tabular = True
    proportional_fields = ("missed", "false_alarm")

    @property
    def scale(self) -> float:
        return max(self.missed, self.false_alarm)

    def decide(self, state: State) -> Array:
        return np.less(*self._compute_losses(self.model.marginals(state)))

    def compute_risk(self, state: State, decisions: Array | None = None) -> Floats:
        losses = self._compute_losses(self.model.marginals(state))
        return (np.minimum(*losses) if decisions is None else np.where(decisions, *losses)).sum(axis=1)

    def compute_person_risks(self, marginals: Floats) -> Floats:
        """Return the expected loss of the Bayes decision on each of `marginals`."""
        return np.minimum(*self._compute_losses(marginals))

    def get_incurred_loss(self, decisions: Array, truth: Array) -> Floats:
        return np.where(decisions, *self._compute_losses(self.model.get_statuses(truth).astype(np.float64))).sum(axis=1)

    def get_errors(self, decisions: Array, truth: Array) -> Floats:
        return (decisions != self.model.get_statuses(truth)).mean(axis=1)

    def get_claimed_errors(self, state: State, decisions: Array) -> Floats:
        return np.abs(decisions - self.model.marginals(state)).mean(axis=1)

    def _compute_losses(self, marginals: Floats) -> tuple[Floats, Floats]:
        """Return the (n, people) expected losses of declaring each person positive, and negative."""
        return self.false_alarm * (1 - marginals), self.missed * marginals
