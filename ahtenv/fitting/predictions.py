"""Decisions on held-out cases, and their comparison."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from ..core.arrays import Batch, Bools, Floats, Ints
from .cases import Cases
from .groups import estimate_design_effect


@dataclass(frozen=True, eq=False)
class Predictions(Batch):
    """The decisions on n labelled cases."""

    labels: Ints
    groups: Ints
    decisions: Ints
    confidences: Floats  # the claimed probability that the decision is correct
    costs: Floats  # of the tests

    @classmethod
    def from_beliefs(cls, cases: Cases, beliefs: Floats, costs: Floats) -> Self:
        """Return the Bayes decisions under the (n, classes) `beliefs` on the labelled `cases`, at the (n,) `costs`."""
        predictions = cls(cases.labels, cases.groups, beliefs.argmax(axis=1), beliefs.max(axis=1), costs)
        return predictions[cases.labels >= 0]

    @classmethod
    def from_parts(cls, parts: Sequence[Self]) -> Self:
        """Return the concatenation of `parts`."""
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    @property
    def is_correct(self) -> Bools:
        return self.decisions == self.labels

    @property
    def accuracy(self) -> float:
        return float(self.is_correct.mean())

    @property
    def claimed_accuracy(self) -> float:
        return float(self.confidences.mean())

    @property
    def cost(self) -> float:
        return float(self.costs.mean())

    def get_total_costs(self, penalty: float) -> Floats:
        """Return the (n,) costs of the tests, plus `penalty` for each real error."""
        return self.costs + penalty * ~self.is_correct

    def estimate_standard_error(self, values: Floats) -> float:
        """Return the standard error of the mean of the (n,) `values`, allowing for the correlation within groups."""
        return float(values.std() * np.sqrt(estimate_design_effect(self.groups, values) / len(values)))
