"""Building each fold's problem and the problem file from a candidate model, and replaying the held-out rows."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import ceil, inf
from typing import Any, ClassVar

import numpy as np

from ..core.arrays import Floats, Ints
from ..core.components import list_component_names
from ..io.problem_schema import FILE_VERSION
from ..registry import make_problem
from . import stopping, tracking
from .confusions import add_confusions
from .dataset import Dataset
from .estimates import estimate_likelihoods, estimate_transitions
from .folds import Fold, Split, sample_rows, split_dataset
from .forests import MAX_COMPONENTS, Components, Forest, LeafCounts
from .penalty import list_penalties
from .predictions import Predictions
from .selection import Candidate

MAX_FULLY_VALIDATED_ROWS = 20_000  # with more, fewer folds are run, but at least three
FINAL = -1  # the index of the split that holds out nothing


@dataclass(frozen=True, eq=False)
class Fitter(ABC):
    """Fits `dataset` in the folds `fold_indices`. Each result is computed once."""

    dataset: Dataset
    fold_indices: Ints  # (n,)
    costs: Floats
    once: list[int]  # the indices of the tests that cannot be repeated
    known: list[int]
    smoothing: float
    shared_costs: Mapping[str, Mapping[str, Any]]
    _leaf_counts: dict[tuple[Forest, int], LeafCounts] = field(default_factory=dict)
    _predictions: dict[tuple[Candidate, int, float], Predictions] = field(default_factory=dict)

    env: ClassVar[str]
    max_components: ClassVar[int] = MAX_COMPONENTS

    @abstractmethod
    def list_penalties(self) -> list[float]:
        """Return the ascending penalties from which one is suggested."""

    @abstractmethod
    def predict_at_zero_cost(self, candidate: Candidate, fold: int) -> Predictions:
        """Return the predictions of `candidate` on `fold` when tests cost nothing."""

    @abstractmethod
    def _replay_fold(self, fold: Fold, penalties: Sequence[float]) -> list[Predictions]: ...
    @abstractmethod
    def _sample_held_out(self, fold: int) -> Ints: ...

    @abstractmethod
    def _get_arguments(self, components: Components, fold: int) -> dict[str, Any]:
        """Return the env-specific arguments of the problem of `fold`."""

    @abstractmethod
    def _get_file_arguments(self, components: Components, penalty: float) -> dict[str, Any]:
        """Return the env-specific keys of the problem file."""

    @cached_property
    def fold_count(self) -> int:
        """The number of folds that are run."""
        count = int(self.fold_indices.max()) + 1
        return min(count, max(ceil(count * MAX_FULLY_VALIDATED_ROWS / len(self.fold_indices)), 3))

    @cached_property
    def held_out_rows(self) -> list[Ints]:
        """For each fold, the ascending rows that are replayed: all, or a sample."""
        return [self._sample_held_out(fold) for fold in range(self.fold_count)]

    def predict_fold(self, candidate: Candidate, fold: int, penalties: Sequence[float]) -> list[Predictions]:
        """Return the predictions of the policy on `fold` under `candidate`, at each of the ascending `penalties`."""
        if new := [penalty for penalty in penalties if (candidate, fold, penalty) not in self._predictions]:
            for penalty, predictions in zip(
                new, self._replay_fold(self._build_fold(candidate, fold), new), strict=True
            ):
                self._predictions[candidate, fold, penalty] = predictions
        return [self._predictions[candidate, fold, penalty] for penalty in penalties]

    def build_content(self, candidate: Candidate, penalty: float) -> dict[str, Any]:
        """Return the problem file of `candidate`, fitted to every row, with `penalty`."""
        dataset, components = self.dataset, self._estimate_components(candidate, FINAL)
        names = list_component_names(dataset.classes, components.weights) if components.weights else dataset.classes
        sections = {
            test.name: {
                "cost": float(self.costs[index]),
                **({} if dataset.layout.time else {"once": index in self.once}),
                **({"known": True} if index in self.known else {}),
                "outcomes": test.outcomes,
                **({"cuts": test.cuts} if test.cuts else {}),
                "likelihoods": _name_rows(names, components.likelihoods[index]),
            }
            for index, test in enumerate(self._get_splits(candidate)[FINAL].tests)
        }
        return {
            "version": FILE_VERSION,
            "env": self.env,
            "hypotheses": dataset.classes,
            "prior": _round_values(self._prior),
            **self._get_file_arguments(components, penalty),
            "cases": dataset.layout.model_dump(exclude_defaults=True),
            **({"components": _name_rows(dataset.classes, components.weights)} if components.weights else {}),
            "experiments": sections,
        }

    def _build_fold(self, candidate: Candidate, fold: int) -> Fold:
        components = self._estimate_components(candidate, fold)
        tables = components.likelihoods
        likelihoods = np.zeros((len(tables), len(tables[0]), max(table.shape[1] for table in tables)))
        for index, table in enumerate(tables):
            likelihoods[index, :, : table.shape[1]] = table
        arguments = {"prior": self._prior, "costs": self.costs, "components": components.weights or None}
        with warnings.catch_warnings(action="ignore"):  # two rare classes may be indistinguishable in a fold
            problem = make_problem(
                self.env, likelihoods=likelihoods, **arguments, **self._get_arguments(components, fold)
            )
        return Fold(problem, self._get_splits(candidate)[fold].get_cases(self.held_out_rows[fold]))

    def _estimate_components(self, candidate: Candidate, fold: int) -> Components:
        (forest, tempering, scale, confusion), split = candidate, self._get_splits(candidate)[fold]
        if forest is None:
            tables = [estimate_likelihoods(counts, self.smoothing, tempering) for counts in split.counts]
            if confusion:
                return add_confusions(tables, self._prior, confusion, self.max_components)
            return Components([], tables)
        # A repeat is new evidence about the class, so a repeatable test has its class's row in every component.
        repeatable = [] if self.dataset.layout.time else sorted(set(range(len(split.counts))) - set(self.once))
        if (forest, fold) not in self._leaf_counts:
            self._leaf_counts[forest, fold] = LeafCounts.from_split(split, forest, self.max_components, repeatable)
        components = self._leaf_counts[forest, fold].estimate_components(self.smoothing, scale, tempering)
        for index in repeatable:
            table = estimate_likelihoods(split.counts[index], self.smoothing, min(tempering, 1))
            components.likelihoods[index] = table.repeat(list(map(len, components.weights)), axis=0)
        return components

    def _get_splits(self, candidate: Candidate) -> list[Split]:
        return self._fine_splits if candidate.forest else self._splits

    @cached_property
    def _splits(self) -> list[Split]:
        return split_dataset(self.dataset, self.fold_indices, self.fold_count)

    @cached_property
    def _fine_splits(self) -> list[Split]:
        return split_dataset(self.dataset, self.fold_indices, self.fold_count, is_fine=True)

    @cached_property
    def _prior(self) -> Floats:
        """From all rows: the frequencies in a training fold would be biased against its held-out groups."""
        return self.dataset.class_sizes / self.dataset.class_sizes.sum()

    def _get_row_count(self, budget: float, low: int, high: int) -> int:
        """Return the rows for each fold: in all, `budget` ÷ the size of a table of classes, from `low` to `high`."""
        table_size = len(self._prior) * sum(len(test.outcomes) for test in self.dataset.tests)
        return ceil(np.clip(budget / table_size, low, high) / self.fold_count)


class StoppingFitter(Fitter):
    """Fits cases without a time column."""

    env = "AHTStopping-v0"

    def list_penalties(self) -> list[float]:
        return list_penalties(np.append(self.costs, [group["cost"] for group in self.shared_costs.values()]), 300)

    def predict_at_zero_cost(self, candidate: Candidate, fold: int) -> Predictions:
        return stopping.predict_with_all_tests(self._build_fold(candidate, fold))

    def _replay_fold(self, fold: Fold, penalties: Sequence[float]) -> list[Predictions]:
        return stopping.replay_stopping(fold, penalties)

    def _sample_held_out(self, fold: int) -> Ints:
        return sample_rows(self.fold_indices == fold, self._get_row_count(3e6, 2000, 10_000))

    def _get_arguments(self, components: Components, fold: int) -> dict[str, Any]:
        names, max_steps = [test.name for test in self.dataset.tests], stopping.MAX_STEPS + len(self.known)
        arguments = {"once": self.once, "known": self.known, "shared_costs": self.shared_costs}
        return arguments | {"experiments": names, "max_steps": max_steps}

    def _get_file_arguments(self, components: Components, penalty: float) -> dict[str, Any]:
        return {"penalty": penalty} | ({"shared_costs": self.shared_costs} if self.shared_costs else {})


class TrackingFitter(Fitter):
    """Fits a log, whose class changes from row to row."""

    env = "Tracking-v0"
    max_components = 160  # a step of the filter is quadratic in them

    def list_penalties(self) -> list[float]:
        return list_penalties(np.array([self.costs.min(), self.costs.max()]), 30 * self._horizon)

    def predict_at_zero_cost(self, candidate: Candidate, fold: int) -> Predictions:
        return self.predict_fold(candidate, fold, [inf])[0]

    def _replay_fold(self, fold: Fold, penalties: Sequence[float]) -> list[Predictions]:
        return [tracking.replay_tracking(fold, self._horizon, penalty) for penalty in penalties]

    def _sample_held_out(self, fold: int) -> Ints:
        row_count = self._get_row_count(1e6, 2500, 20_000)
        return sample_rows(self.fold_indices == fold, row_count, max(row_count // 2, tracking.MIN_HORIZON))

    def _get_arguments(self, components: Components, fold: int) -> dict[str, Any]:
        return {"transition": self._transitions[fold], "persistence": components.persistence}

    def _get_file_arguments(self, components: Components, penalty: float) -> dict[str, Any]:
        return {
            "energy_weight": float(f"{1 / penalty:.12g}"),
            "horizon": self._horizon,
            **({"persistence": round(components.persistence, 4)} if components.weights else {}),
            "transition": _name_rows(self.dataset.classes, self._transitions[FINAL]),
        }

    @cached_property
    def _transitions(self) -> list[Floats]:
        """The transition matrix of each fold that is run, and then that of all rows."""
        cases, sizes, matrices = self.dataset.cases, self.dataset.class_sizes, []
        for fold in [*range(self.fold_count), FINAL]:
            is_training = self.fold_indices != fold
            labels, sequences = cases.labels[is_training], (cases.sequences + np.cumsum(~is_training))[is_training]
            # With equal smoothing, the classes that lose rows to a fold would have inflated exit probabilities.
            smoothing = self.smoothing * np.bincount(labels + 1, minlength=len(sizes) + 1)[1:] / sizes
            matrices.append(estimate_transitions(labels, len(sizes), sequences, smoothing[:, None]))
        return matrices

    @cached_property
    def _horizon(self) -> int:
        return tracking.choose_horizon([self._build_fold(Candidate(), fold) for fold in range(self.fold_count)])


def _name_rows(names: Sequence[str], rows: Iterable[Floats]) -> dict[str, list[float]]:
    return dict(zip(names, map(_round_values, rows), strict=True))


def _round_values(values: Iterable[float]) -> list[float]:
    return [float(f"{value:.6g}") for value in values]
