"""Several sources in distinct cells, whose fields add (Mitra's slides, "Multiple Sources")."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any, Self

import numpy as np
from scipy.special import softmax

from ...belief import State, safe_log
from ...core.arrays import Floats, Ints, iterate_chunks
from ...core.errors import InputError
from ...models.field import compute_spread_features, select_distinct_sensors
from .base import LocalizationModel, to_positions
from .matching import estimate_positions, match_positions


@dataclass(frozen=True, eq=False, kw_only=True)
class SourceSetModel(LocalizationModel):
    """The hypotheses are the sets of `source_count` cells, in lexicographic order."""

    source_count: int  # S

    @classmethod
    def from_cell_prior(cls, cell_prior: Floats, source_count: int, **fields: Any) -> Self:
        """Return the model with `fields` in which a set's prior is proportional to the product of (K,) `cell_prior`.

        Raises `InputError` if fewer than `source_count` entries are positive.
        """
        if (count := np.count_nonzero(cell_prior)) < source_count:
            raise InputError(f"sources={source_count} needs a prior with as many positive entries, but it has {count}.")
        sets = _list_sets(len(cell_prior), source_count)
        names = tuple(format_cells(fields["experiments"], cells) for cells in sets.tolist())
        prior = softmax(safe_log(cell_prior)[sets].sum(axis=1))
        return cls(source_count=source_count, hypotheses=names, prior=prior, **fields)

    @cached_property
    def source_cells(self) -> Ints:
        return _list_sets(self.size**2, self.source_count)

    @cached_property
    def source_positions(self) -> Floats:
        """(M, S, 2) the row and column of each of `source_cells`."""
        return to_positions(self.source_cells, self.size)

    @property
    def heights(self) -> Floats:
        return self._height_table[0]

    def find_hypothesis(self, cells: Sequence[int]) -> int:
        """Return the index of the hypothesis that puts the sources in the S distinct `cells`, in any order."""
        return int((self.source_cells == sorted(cells)).all(axis=1).argmax())

    def gather_by_sensor(self, values: Floats, sensors: Ints) -> Floats:
        return _gather_values(values, self._height_table[1][sensors])

    def gather_by_hypothesis(self, values: Floats, hypotheses: Ints) -> Floats:
        return _gather_values(values, self._height_table[1].T[hypotheses])

    def sum_over_hypotheses(self, values: Floats, weights: Floats) -> Floats:
        indices = self._height_table[1]
        result = np.empty((len(weights), len(values), len(indices)))
        for sensors in iterate_chunks(len(indices), len(values) * indices.shape[1], 1 << 20):
            table = values.take(indices[sensors], axis=1).reshape(-1, indices.shape[1])
            result[:, :, sensors] = (weights @ table.T).reshape(len(weights), len(values), -1)
        return result

    def compute_weighted_deviations(self, belief: Floats) -> list[Floats]:
        """The sources have no identities, so each hypothesis orders them by their matching to the estimates."""
        positions = match_positions(self.source_positions, estimate_positions(belief, self.source_positions))
        coordinates = positions.reshape(*belief.shape, -1).transpose(2, 0, 1)
        return [belief * (axis - np.vecdot(belief, axis)[:, None]) for axis in coordinates]

    def marginals(self, state: State) -> Floats:
        """Return the (n, K) probability that each cell holds a source. Each row sums to S."""
        cells, weights = self.source_cells.ravel(), state.belief.repeat(self.source_count, axis=1)
        return np.array([np.bincount(cells, row) for row in weights]).reshape(len(state), self.size**2).clip(max=1)

    def candidates(self, forecast: State) -> Ints:
        """Return the (n, 3) best sensors by information, by variance reduction, and by their product."""
        information, reduction = self.js(forecast), self.compute_variance_reduction(forecast)
        return select_distinct_sensors([information, reduction, information * reduction])

    def features(self, state: State) -> Floats:
        """Return the spread of the belief, and the moments of `_monomials` under it and under its square root."""
        roots = np.sqrt(state.belief, dtype=np.float32)
        columns = compute_spread_features(state, roots)
        for moments in (state.belief @ self._monomials, roots @ self._monomials.astype(np.float32)):
            means, squares = np.split((moments[:, 1:] / moments[:, :1]).T, 2)
            y_variance, x_variance, radius_variance, _ = np.maximum(squares - means**2, 0)
            columns += [np.log(variance + 0.02) / 2 for variance in (y_variance + x_variance, radius_variance)]
            columns += [8 * means[2] / self.size - 2, 4 * means[3] - 1]
        return np.stack(columns, axis=1, dtype=np.float32)

    @cached_property
    def _cell_fields(self) -> Floats:
        """(K, K) the height at each sensor from a source in each cell."""
        return np.kron(self.profiles, self.profiles)

    @cached_property
    def _height_table(self) -> tuple[Floats, Ints]:
        """The (L,) distinct heights, and the (K, M) index in them of each sensor's height under each hypothesis."""
        terms, term_indices = np.unique(self._cell_fields, return_inverse=True)
        heights, indices = np.zeros(1), np.zeros((1, 1), np.int32)
        for cells in self.source_cells.T:  # rounding merges the sums that differ only in the order of their terms
            heights, sum_indices = np.unique(np.add.outer(heights, terms).round(12), return_inverse=True)
            indices = sum_indices.astype(np.int32)[indices, term_indices.astype(np.int32)[:, cells]]
        return heights, np.ascontiguousarray(indices)

    @cached_property
    def _monomials(self) -> Floats:
        """(M, 9) 1, then four summaries that do not depend on the order of the sources, then their squares.

        They are the centroid's row and column, the RMS distance from it, and the fraction of the energy off the grid.
        """
        positions, energies = self.source_positions - (self.size - 1) / 2, self._cell_fields.sum(axis=0)
        edge_loss = 1 - energies[self.source_cells].mean(axis=1) / energies.max()
        summaries = np.column_stack([positions.mean(axis=1), np.sqrt(positions.var(axis=1).sum(axis=1)), edge_loss])
        return np.column_stack([np.ones(len(summaries)), summaries, summaries**2])


def format_cells(cell_names: Sequence[str], cells: Iterable[int]) -> str:
    """Return the `cell_names` of `cells` as one name, such as "r0c1 + r4c2"."""
    return " + ".join(cell_names[cell] for cell in cells)


def _list_sets(cell_count: int, source_count: int) -> Ints:
    return np.fromiter(combinations(range(cell_count), source_count), (np.int64, source_count))


def _gather_values(values: Floats, indices: Ints) -> Floats:
    """Return the (..., F, J) entries of the (F, L) `values` at the (..., J) `indices`."""
    return np.ascontiguousarray(np.moveaxis(values.take(indices, axis=1), 0, -2))
