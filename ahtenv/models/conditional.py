"""Discrete models whose likelihood depends on the context or on the step."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from ..belief import State
from ..core.arrays import Array, Floats, Ints
from ..core.streams import sample_categorical
from .base import DiscreteModel


@dataclass(frozen=True, eq=False, kw_only=True)
class ConditionalModel(DiscreteModel):
    """Sampling, filtering and look-ahead all derive from `get_log_likelihoods`, so they always agree.

    `log_branches` is the nominal table, from which the greedy baselines score experiments.
    """

    is_stationary = False

    @abstractmethod
    def get_log_likelihoods(self, state: State, experiments: Ints) -> Floats:
        """Return (n, M, Y) log P(outcome | hypothesis) for the (n,) `experiments`.

        It may read `record`, `used` and `step` of `state`, but not the belief.
        """

    @property
    def branches_are_exact(self) -> bool:
        names = (
            "sample",
            "log_likelihood",
            "get_branch_log_likelihoods",
            "forecast",
            "sample_initial_state",
            "sample_next_state",
        )
        return all(getattr(type(self), name) is getattr(ConditionalModel, name) for name in names)

    def sample(self, state: State, experiments: Ints, truth: Array, uniforms: Floats) -> Array:
        log_likelihoods = self.get_log_likelihoods(state, experiments)
        return sample_categorical(np.exp(log_likelihoods[np.arange(len(truth)), truth]), uniforms[:, 0])

    def log_likelihood(self, state: State, experiments: Ints, outcomes: Array) -> Floats:
        return self.get_log_likelihoods(state, experiments)[np.arange(len(outcomes)), :, outcomes]

    def get_branch_log_likelihoods(self, experiments: Ints, forecast: State | None = None) -> Floats:
        if forecast is None:
            return super().get_branch_log_likelihoods(experiments)
        states = forecast[np.arange(len(forecast)).repeat(experiments.shape[1])]
        tables = self.get_log_likelihoods(states, experiments.ravel()).swapaxes(1, 2).copy()
        return tables.reshape(*experiments.shape, *tables.shape[1:])
