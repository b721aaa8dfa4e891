"""Discrete outcomes, from a table of likelihoods."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..belief import State, safe_log
from ..core.arrays import Array, Floats, Ints, compile_kernel
from ..core.streams import compute_cdf
from .base import DiscreteModel


@dataclass(frozen=True, eq=False, kw_only=True)
class Table(DiscreteModel):
    """A discrete model with explicit `likelihoods`."""

    likelihoods: Floats  # (K, M, Y) P(outcome | experiment, hypothesis)

    matches_branches = True

    def sample(self, state: State, experiments: Ints, truth: Array, uniforms: Floats) -> Array:
        return _sample_outcomes(self.cdf, experiments, truth, uniforms)

    def log_likelihood(self, state: State, experiments: Ints, outcomes: Array) -> Floats:
        return _gather_log_likelihoods(self.log_branches_by_outcome, experiments, outcomes)

    @cached_property
    def log_branches(self) -> Floats:
        return safe_log(self.likelihoods)

    @cached_property
    def cdf(self) -> Floats:
        """(K, M, Y) the cumulative sums of `likelihoods` over the outcomes."""
        return compute_cdf(self.likelihoods)


@compile_kernel
def sample_outcome(cdf: Floats, experiment: Any, truth: Any, uniform: float) -> int:
    """Return one outcome of `experiment` under `truth`, by inverting the (K, M, Y) `cdf` at `uniform`."""
    outcome = 0
    for y in range(cdf.shape[2] - 1):
        outcome += cdf[experiment, truth, y] <= uniform
    return outcome


@compile_kernel
def _sample_outcomes(cdf: Floats, experiments: Ints, truth: Ints, uniforms: Floats) -> Ints:
    outcomes = np.empty(len(truth), np.int64)
    for row in range(len(truth)):
        outcomes[row] = sample_outcome(cdf, experiments[row], truth[row], uniforms[row, 0])
    return outcomes


@compile_kernel
def _gather_log_likelihoods(table: Floats, experiments: Ints, outcomes: Ints) -> Floats:
    result = np.empty((len(outcomes), table.shape[2]))
    for row in range(len(outcomes)):
        for i in range(table.shape[2]):
            result[row, i] = table[experiments[row], outcomes[row], i]
    return result
