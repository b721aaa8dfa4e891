"""The base of the exact and the approximate pooling models.

A pool is contaminated if it holds a positive sample, and clean otherwise.
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ...belief import State, safe_log
from ...core.arrays import Array, Bools, Floats, Ints
from ...information import entropy
from ...models.base import DiscreteModel
from .record import RecordLayout

_BIN_CENTRES = np.linspace(-9, 9, 13, dtype=np.float32)  # log-odds, of the histogram in `compute_risk_features`


@dataclass(frozen=True, kw_only=True)
class Assay:
    """A test type. Each further sample in a pool lowers `sensitivity` by `dilution`."""

    name: str = field(compare=False)
    cost: float
    sensitivity: float
    specificity: float
    dilution: float
    max_pool: int

    def get_positive_rates(self, pool_size: int) -> tuple[float, float]:
        """Return P(positive result) for a clean and for a contaminated pool of `pool_size` samples."""
        false_positive_rate = 1 - self.specificity
        return false_positive_rate, max(self.sensitivity - self.dilution * max(pool_size - 1, 0), false_positive_rate)


@dataclass(frozen=True, eq=False, kw_only=True)
class PoolingModel(DiscreteModel):
    """A model in which an experiment tests one pool with one assay."""

    people: tuple[str, ...] = field(compare=False)
    prevalence: Floats  # (people,)
    assays: tuple[Assay, ...]
    max_steps: int
    pool_sizes: Ints = field(compare=False)  # (K,)
    assay_indices: Ints = field(compare=False)  # (K,)
    outcomes: tuple[str, ...] = field(default=("negative", "positive"), compare=False)

    @abstractmethod
    def members(self, state: State, experiments: Ints) -> Bools:
        """Return the (n, people) membership of the pools that the (n,) `experiments` test in `state`."""

    @abstractmethod
    def get_experiment_index(self, pool: Sequence[int], assay: int = 0) -> int:
        """Return the experiment that applies `assay` to the ascending person indices `pool` in every state.

        Raises `KeyError` if there is none.
        """

    @abstractmethod
    def read_masks(self, record: Floats, slot_count: int) -> Ints:
        """Return the (n, `slot_count`, words) masks of the pools in the leading slots of `record` that hold a test."""

    @abstractmethod
    def get_statuses(self, truth: Array) -> Bools:
        """Return (..., people) whether each person is positive under the hidden states `truth`."""

    @cached_property
    def record_layout(self) -> RecordLayout:
        return RecordLayout(self.max_steps)

    @cached_property
    def positive_rates(self) -> Floats:
        """(K, 2) each experiment's P(positive result), for a clean and for a contaminated pool."""
        sizes = range(self.pool_sizes.max() + 1)
        table = np.array([[assay.get_positive_rates(size) for size in sizes] for assay in self.assays])
        return table[self.assay_indices, self.pool_sizes]

    def record_test(self, state: State, experiments: Ints, results: Ints | int) -> Floats:
        """Return a copy of `state.record` with the (n,) `experiments` and their `results` appended."""
        return self.record_layout.append_test(state, experiments, results)

    def compute_information(self, clean_probabilities: Floats, experiments: Ints | slice = slice(None)) -> Floats:
        """Return the JS divergences of `experiments`, whose pools are clean with `clean_probabilities`."""
        rates = self.positive_rates[experiments]
        entropies = _compute_binary_entropy(rates)
        positive_rate = np.clip(rates[..., 1] + clean_probabilities * (rates[..., 0] - rates[..., 1]), 0, 1)
        conditional_entropy = entropies[..., 1] + clean_probabilities * (entropies[..., 0] - entropies[..., 1])
        return np.maximum(_compute_binary_entropy(positive_rate) - conditional_entropy, 0)

    def instruct(self, state: State, experiment: int) -> str:
        assay = self.assays[self.assay_indices[experiment]].name
        kind = "pool" if self.pool_sizes[experiment] > 1 else "test"
        return f"{assay} {kind} of {self.format_people(self.members(state, np.array([experiment]))[0])}".strip()

    def format_people(self, mask: Bools) -> str:
        """Return the comma-separated names that the (people,) `mask` selects."""
        return ", ".join(self.people[i] for i in np.flatnonzero(mask))

    def _sample_results(self, experiments: Ints, is_contaminated: Bools, uniforms: Floats) -> Ints:
        return (uniforms < self.positive_rates[experiments, is_contaminated.astype(np.int64)]).astype(np.int64)

    @cached_property
    def _log_rates(self) -> Floats:
        """(K, 2, 2) log P(result | pool status), indexed by experiment, result and whether it is contaminated."""
        return safe_log(np.stack([1 - self.positive_rates, self.positive_rates], axis=1))


def compute_risk_features(marginals: Floats) -> Floats:
    """Return (n, 14) permutation-invariant features of `marginals`: a smooth log-odds histogram, and total entropy."""
    probabilities, person_count = np.clip(marginals, 1e-6, 1 - 1e-6).astype(np.float32), marginals.shape[1]
    log_odds = np.log(probabilities / (1 - probabilities))
    bin_weights = np.maximum(1 - np.abs(log_odds[:, None] - _BIN_CENTRES[:, None]) / 1.5, 0)
    entropies = -(probabilities * log_odds + np.log1p(-probabilities))
    totals = np.concatenate([bin_weights, entropies[:, None]], axis=1) @ np.ones(person_count, np.float32)
    # Few people ever have high log-odds, so the upper bins have smaller divisors.
    divisors = np.append(np.where(_BIN_CENTRES < -2, person_count / 2, max(person_count / 16, 1)), person_count / 8)
    return totals / divisors.astype(np.float32)


def _compute_binary_entropy(p: Floats) -> Floats:
    return entropy(p[..., None]) + entropy(1 - p[..., None])
