"""Table and Gaussian models whose hidden state follows a Markov chain."""

from dataclasses import dataclass

import numpy as np

from ...belief import State
from ...core.arrays import Array, Floats, Ints
from ...models.gaussian import Gaussian
from ...models.mixture import Mixture
from ...models.table import Table
from ...models.tracking import TrackingModel


@dataclass(frozen=True, eq=False, kw_only=True)
class TableTrackingModel(TrackingModel, Table):
    """A tracking model with discrete outcomes."""


@dataclass(frozen=True, eq=False, kw_only=True)
class MixtureTrackingModel(Mixture, TrackingModel):
    """A tracking model whose states are the components of a mixture."""


@dataclass(frozen=True, eq=False, kw_only=True)
class GaussianTrackingModel(TrackingModel, Gaussian):
    """A tracking model with Gaussian outcomes. The outcome of `skip` is 0."""

    matches_branches = True

    def sample(self, state: State, experiments: Ints, truth: Array, uniforms: Floats) -> Array:
        return np.where(experiments == self.skip, 0.0, super().sample(state, experiments, truth, uniforms))
