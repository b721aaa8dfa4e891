"""The label that each experiment assigns to each hypothesis, in representations that make sums by label fast."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ..core.arrays import Floats, Ints, compile_kernel


class Labelling(ABC):
    """A map from K experiments and M hypotheses to L labels."""

    @property
    @abstractmethod
    def labels(self) -> Ints:
        """(K, M) labels from 0 to L − 1."""

    @abstractmethod
    def sum_by_label(self, values: Floats) -> Floats:
        """Return the (n, K, L) sums of the (n, M) `values` under each label, with no subtractive cancellation."""


@dataclass(frozen=True, eq=False)
class MatrixLabelling(Labelling):
    """Arbitrary labels, stored densely."""

    matrix: Ints  # (K, M)
    label_count: int = 2  # L

    @property
    def labels(self) -> Ints:
        return self.matrix

    def sum_by_label(self, values: Floats) -> Floats:
        return (values @ self._indicators).reshape(len(values), len(self.matrix), self.label_count)

    @cached_property
    def _indicators(self) -> Floats:
        matches = self.matrix.T[:, :, None] == np.arange(self.label_count)
        return np.ascontiguousarray(matches.reshape(len(matches), -1), np.float64)


@dataclass(frozen=True, eq=False)
class RangeLabelling(Labelling):
    """Label 1 on the half-open range [start, stop), and label 0 elsewhere."""

    bounds: Ints  # (K, 2) starts and stops, in lexicographic order
    hypothesis_count: int  # M

    @cached_property
    def labels(self) -> Ints:
        indices = np.arange(self.hypothesis_count)
        return ((self.bounds[:, :1] <= indices) & (indices < self.bounds[:, 1:])).view(np.int8)

    def sum_by_label(self, values: Floats) -> Floats:
        return _sum_ranges(values, self.bounds)

    def find_experiments(self, starts: Ints, stops: Ints) -> Ints:
        """Return the (n,) experiments whose bounds are the (n,) `starts` and `stops`. They must exist."""
        return self._keys.searchsorted(starts * (self.hypothesis_count + 1) + stops)

    @cached_property
    def _keys(self) -> Ints:
        return self.bounds[:, 0] * (self.hypothesis_count + 1) + self.bounds[:, 1]


class PrefixLabelling(RangeLabelling):
    """The ranges [0, 1), [0, 2), …, whose labels are a strided view of one row rather than a stored table."""

    @classmethod
    def from_max_length(cls, max_length: int, hypothesis_count: int) -> Self:
        """Return the prefixes of `hypothesis_count` hypotheses with lengths from 1 to `max_length`."""
        return cls(np.column_stack([np.zeros(max_length, np.int64), np.arange(1, max_length + 1)]), hypothesis_count)

    @property
    def labels(self) -> Ints:
        k = len(self.bounds)
        return np.ndarray((k, self.hypothesis_count), np.int8, self._row, offset=k - 1, strides=(-1, 1))

    @cached_property
    def _row(self) -> Ints:
        return np.repeat(np.array([1, 0], np.int8), [len(self.bounds), self.hypothesis_count - 1])


@compile_kernel
def _sum_ranges(values: Floats, bounds: Ints) -> Floats:
    row_count, m = values.shape
    sums = np.empty((row_count, len(bounds), 2))
    prefix_sums, suffix_sums = np.zeros(m + 1), np.zeros(m + 1)
    for row in range(row_count):
        prefix_sum = suffix_sum = 0.0
        for i in range(m):
            prefix_sum += values[row, i]
            suffix_sum += values[row, m - 1 - i]
            prefix_sums[i + 1], suffix_sums[m - 1 - i] = prefix_sum, suffix_sum
        previous_start, cursor, range_sum = -1, 0, 0.0
        for a in range(len(bounds)):
            start, stop = bounds[a, 0], bounds[a, 1]
            if start != previous_start:
                previous_start, cursor, range_sum = start, start, 0.0
            while cursor < stop:  # a range extends the previous one if they have the same start
                range_sum += values[row, cursor]
                cursor += 1
            sums[row, a, 0], sums[row, a, 1] = prefix_sums[start] + suffix_sums[stop], range_sum
    return sums
