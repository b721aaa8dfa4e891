"""The squared distance between the estimated and the true sources."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ...belief import State
from ...core.arrays import Array, Floats
from ...objectives.losses import Loss
from .base import to_positions
from .matching import compute_matched_distances, compute_matched_risks, estimate_positions
from .source_sets import SourceSetModel


@dataclass(frozen=True)
class SquaredDistance(Loss):
    """A decision is the flat index of a cell in a `size` × `size` grid. The Bayes decision is nearest the mean."""

    size: int

    @property
    def scale(self) -> float:
        """The variance of a uniformly distributed position."""
        return (self.size**2 - 1) / 6

    def decide(self, state: State) -> Array:
        return _round_to_cells(self._compute_moments(state)[0], self.size)

    def compute_risk(self, state: State, decisions: Array | None = None) -> Floats:
        mean, variance = self._compute_moments(state)
        cells = np.rint(mean) if decisions is None else to_positions(decisions, self.size)
        return variance + ((mean - cells) ** 2).sum(axis=1)

    def get_incurred_loss(self, decisions: Array, truth: Array) -> Floats:
        return ((to_positions(decisions, self.size) - to_positions(truth, self.size)) ** 2).sum(axis=1)

    def _compute_moments(self, state: State) -> tuple[Floats, Floats]:
        """Return the (n, 2) mean and the (n,) variance of the source's position."""
        moments = state.belief @ self._monomials
        return moments[:, :2], np.maximum(moments[:, 2] - (moments[:, :2] ** 2).sum(axis=1), 0)

    @cached_property
    def _monomials(self) -> Floats:
        """(M, 3) each cell's row and column, and the sum of their squares."""
        coordinates = to_positions(np.arange(self.size**2), self.size)
        return np.column_stack([coordinates, (coordinates**2).sum(axis=1)])


@dataclass(frozen=True, eq=False)
class MatchedDistance(Loss):
    """The mean squared distance from S estimates to S sources, under the one-to-one matching that minimises it.

    A decision is (S,) flat cell indices, which may repeat. `decide` returns a local minimum of the risk, and the risk
    of any decision is exact. The error rate is the fraction of the sources whose cell is not among the estimates.
    """

    model: SourceSetModel = field(compare=False)

    @property
    def scale(self) -> float:
        return SquaredDistance(self.model.size).scale

    def decide(self, state: State) -> Array:
        positions = estimate_positions(state.belief, self.model.source_positions)
        return np.sort(_round_to_cells(positions, self.model.size), axis=1)

    def compute_risk(self, state: State, decisions: Array | None = None) -> Floats:
        estimates = to_positions(self.decide(state) if decisions is None else decisions, self.model.size)
        return compute_matched_risks(state.belief, self.model.source_positions, estimates)

    def get_incurred_loss(self, decisions: Array, truth: Array) -> Floats:
        return compute_matched_distances(self.model.source_positions[truth], to_positions(decisions, self.model.size))

    def get_errors(self, decisions: Array, truth: Array) -> Floats:
        return (self.model.source_cells[truth][:, :, None] != decisions[:, None]).all(axis=2).mean(axis=1)

    def get_claimed_errors(self, state: State, decisions: Array) -> Floats:
        missed_marginals = self.model.marginals(state)
        np.put_along_axis(missed_marginals, decisions, 0, axis=1)
        return missed_marginals.sum(axis=1) / self.model.source_count


def _round_to_cells(positions: Floats, size: int) -> Array:
    """Return the flat indices of the cells nearest the (..., 2) `positions`. Ties go to the lower index."""
    return np.floor(positions + (0.5 - 1e-9)).astype(np.int64) @ (size, 1)
