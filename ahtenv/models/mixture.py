"""Tests that are dependent given the class: each class is a mixture of components with independent tests."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..belief import State, make_state, safe_log
from ..core.arrays import Array, Bools, Floats, Ints
from ..information import entropy
from ..information.classes import ClassScorer
from .features import compute_belief_features
from .table import Table


@dataclass(frozen=True, eq=False, kw_only=True)
class Mixture(Table):
    """The hypotheses are the components. Whatever is reported, including the truth and `js`, concerns the classes.

    The first C hypotheses are one component of each class, under the class's name. So a class's index is also a
    hypothesis with the same losses.
    """

    component_classes: Ints  # (M,)

    matches_branches = True

    @cached_property
    def class_masks(self) -> Bools:
        return np.arange(self.component_classes.max() + 1)[:, None] == self.component_classes

    def get_truth(self, hidden: Array) -> Array:
        return self.component_classes[hidden]

    def marginals(self, state: State) -> Floats:
        return np.minimum(state.belief @ self.class_masks.T, 1)

    def get_class_log_beliefs(self, state: State) -> Floats:
        return safe_log(self.marginals(state))

    def js(self, forecast: State) -> Floats:
        return self._class_scorer.compute_information(forecast.belief)[0]

    def compute_entropy(self, state: State) -> Floats:
        return entropy(self.marginals(state))

    def features(self, state: State) -> Floats:
        """Return the features of the belief in the classes, and the fraction of its entropy that each test removes."""
        classes = make_state(self.get_class_log_beliefs(state), state.step, state.used, state.record)
        fractions = self.js(state) / (self.compute_entropy(state)[:, None] + 1e-9)
        if state.used.shape == fractions.shape:  # every test is once-only
            fractions *= ~state.used
        relative_costs = np.maximum(self.costs / (self.costs.mean() or 1), 0.01)
        best_rates = np.log((fractions / relative_costs).max(axis=1, keepdims=True) + 1e-3) / 2 + 1
        blocks = [compute_belief_features(classes), 3 * np.sqrt(fractions), best_rates]
        return np.concatenate(blocks, axis=1, dtype=np.float32)

    @cached_property
    def _class_scorer(self) -> ClassScorer:
        return ClassScorer(self.likelihoods, self.class_masks)
