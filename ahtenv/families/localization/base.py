"""What the models of one source and of several sources share."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...belief import State
from ...core.arrays import Floats, Ints, iterate_chunks
from ...models.field import FieldModel


@dataclass(frozen=True, eq=False, kw_only=True)
class LocalizationModel(FieldModel):
    """Each hypothesis puts S sources in cells. A source's field is the product of a row and a column profile."""

    falloff: Floats  # (size,) the height at each distance from a source along one axis

    @property
    @abstractmethod
    def source_cells(self) -> Ints:
        """(M, S) the flat indices of the sources' cells under each hypothesis, ascending."""

    @abstractmethod
    def compute_weighted_deviations(self, belief: Floats) -> list[Floats]:
        """Return (n, M) ρ × (coordinate − its mean) under the (n, M) `belief`, for each source's row and column."""

    @cached_property
    def profiles(self) -> Floats:
        """(size, size) the height along one axis, for each position of a source and of a sensor."""
        indices = np.arange(self.size)
        return self.falloff[np.abs(indices[:, None] - indices)]

    def compute_variance_reduction(self, forecast: State) -> Floats:
        """Return (n, K) Σᵧ P(y) ‖E[positions | y] − E[positions]‖²."""
        nodes, result = np.exp(self.log_nodes), np.empty((len(forecast), self.size**2))
        for rows in iterate_chunks(len(forecast), 12 * len(nodes) * self.size**2):
            belief = forecast.belief[rows]
            weights = np.concatenate([belief, *self.compute_weighted_deviations(belief)])
            probabilities, *shifts = np.split(self.sum_over_hypotheses(nodes, weights), len(weights) // len(belief))
            result[rows] = (sum(shift**2 for shift in shifts) / np.maximum(probabilities, 1e-12)).sum(axis=1)
        return result


def to_positions(cells: Ints, size: int) -> Floats:
    """Return the (..., 2) rows and columns of the flat indices `cells` on a grid of side `size`."""
    return np.stack(np.divmod(cells, size), axis=-1, dtype=np.float64)
