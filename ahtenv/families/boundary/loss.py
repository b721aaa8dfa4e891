"""The mean-square error of an estimated field."""

from dataclasses import dataclass, field, replace

import numpy as np

from ...belief import State
from ...core.arrays import Array, Floats
from ...models.field import FieldWorld
from ...models.world import World
from ...objectives.losses import Loss
from .model import BoundaryModel, compute_mean_variance


@dataclass(frozen=True, eq=False)
class FieldError(Loss):
    """A decision is a (size, size) field, and its loss is the mean-square error against `world`.

    The Bayes decision is the mean field. The error rate is the fraction of sensors on the wrong side of the mid-level.
    """

    model: BoundaryModel = field(compare=False)
    world: FieldWorld = field(compare=False)

    def bind_world(self, world: World) -> Loss:
        return replace(self, world=world) if isinstance(world, FieldWorld) else self

    @property
    def scale(self) -> float:
        """The error of a field that is half-way between the levels everywhere."""
        return self.model.contrast**2 / 4

    def decide(self, state: State) -> Array:
        fields = self.model.levels[0] + self.model.contrast * self.model.get_high_probabilities(state)
        return fields.reshape(-1, self.model.size, self.model.size)

    def compute_risk(self, state: State, decisions: Array | None = None) -> Floats:
        variance = self.model.contrast**2 * compute_mean_variance(self.model.get_high_probabilities(state))
        if decisions is None:
            return variance
        return variance + ((decisions - self.decide(state)) ** 2).mean(axis=(1, 2))

    def get_incurred_loss(self, decisions: Array, truth: Array) -> Floats:
        return ((decisions - self.world.get_fields(truth)) ** 2).mean(axis=(1, 2))

    def get_expected_loss(self, state: State, posterior: State, decisions: Array | None = None) -> Floats:
        assert isinstance(self.world, BoundaryModel)  # only a model has a posterior
        true_loss = FieldError(self.world, self.world)
        return true_loss.compute_risk(posterior, self.decide(state) if decisions is None else decisions)

    def get_errors(self, decisions: Array, truth: Array) -> Floats:
        return (self._is_high(decisions) != self._is_high(self.world.get_fields(truth))).mean(axis=1)

    def get_claimed_errors(self, state: State, decisions: Array) -> Floats:
        return np.abs(self._is_high(decisions) - self.model.get_high_probabilities(state)).mean(axis=1)

    def _is_high(self, fields: Floats) -> Array:
        return fields.reshape(len(fields), -1) > np.mean(self.model.levels)
