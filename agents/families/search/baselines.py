"""Search strategies: Javidi's tutorial, section V, and the posterior-matching rules for connected regions."""

from functools import cached_property
from typing import Any, cast

import numpy as np

from ahtenv.belief import State
from ahtenv.core.arrays import Bools, Floats, Ints
from ahtenv.core.validation import check_number
from ahtenv.families.search.model import SearchModel
from ahtenv.models.labellings import RangeLabelling
from ahtenv.problem import Problem

from ...baselines.budgeted import FixedLengthBaseline
from ...policy import TIE_TOLERANCE, check_requirement, to_one_hot


class SearchBaseline(FixedLengthBaseline):
    """A baseline that raises `InputError` unless the problem's `queries` is among the class's `queries`."""

    name: str
    queries: tuple[str, ...]
    model: SearchModel

    def __init__(self, problem: Problem[Any], threshold: float | str | None = None, steps: int | None = None) -> None:
        supported, actual = " or ".join(f"queries={name!r}" for name in self.queries), problem.model.queries
        check_requirement(actual in self.queries, self.name, f"{supported}, not queries={actual!r}")
        super().__init__(problem, threshold, steps)

    def select_ranges(self, starts: Ints, stops: Ints) -> Floats:
        """Return (n, K) one-hot weights for [`starts`, `stops`), or for the complement if it exceeds half the bins."""
        bin_count = len(self.model.hypotheses)
        complement = np.where(starts == 0, stops, 0), np.where(starts == 0, bin_count, starts)
        bounds = np.where(stops - starts > bin_count // 2, complement, (starts, stops))
        return to_one_hot(
            cast(RangeLabelling, self.model.labelling).find_experiments(*bounds), len(self.model.experiments)
        )


class SortPM(SearchBaseline):
    """Sorted posterior matching: the k most probable bins, with the k whose mass is nearest ½ (eq. 67)."""

    name, queries = "sortpm", ("sorted", "subsets")

    def get_experiment_weights(self, forecast: State, action_mask: Bools) -> Floats:
        masses = forecast.belief[:, : len(self.model.hypotheses) // 2].cumsum(axis=1)
        return to_one_hot(_find_nearest_half(masses), action_mask.shape[1])


class MedianPM(SearchBaseline):
    """Horstein's posterior matching: probes the bins to the left of the belief's median."""

    name, queries = "medianpm", ("interval",)

    def get_experiment_weights(self, forecast: State, action_mask: Bools) -> Floats:
        stops = _find_nearest_half(forecast.belief[:, :-1].cumsum(axis=1)) + 1
        return self.select_ranges(np.zeros_like(stops), stops)


class HiePM(SearchBaseline):
    """Hierarchical posterior matching: the deepest dyadic node with mass ≥ ½, or its heavier child if nearer ½."""

    name, queries = "hiepm", ("dyadic", "interval")

    def get_experiment_weights(self, forecast: State, action_mask: Bools) -> Floats:
        cumulative = _compute_cumulative_mass(forecast.belief)
        node, child = _find_heavy_node(cumulative)
        masses = [np.diff(np.take_along_axis(cumulative, bounds, axis=1)) for bounds in (child, node)]
        return self.select_ranges(*np.where(_find_nearest_half(np.hstack(masses))[:, None], node, child).T)


class DyaPM(SearchBaseline):
    """Dyadic posterior matching: the interval with mass nearest ½ that starts at the deepest node with mass ≥ ½."""

    name, queries = "dyapm", ("interval",)

    def get_experiment_weights(self, forecast: State, action_mask: Bools) -> Floats:
        cumulative, bin_count = _compute_cumulative_mass(forecast.belief), len(self.model.hypotheses)
        starts = _find_heavy_node(cumulative)[0][:, :1]
        stops = np.minimum(starts + np.arange(1, bin_count // 2 + 1), bin_count)
        masses = np.take_along_axis(cumulative, stops, axis=1) - np.take_along_axis(cumulative, starts, axis=1)
        return self.select_ranges(starts[:, 0], starts[:, 0] + _find_nearest_half(masses) + 1)


class Sweep(SearchBaseline):
    """Probes only the most probable bin."""

    name = "sweep"
    queries: tuple[str, ...] = ("sorted", "subsets", "dyadic", "interval")

    def get_experiment_weights(self, forecast: State, action_mask: Bools) -> Floats:
        return to_one_hot(self.model.smallest_regions[forecast.leader], action_mask.shape[1])


class CyclicSweep(Sweep):
    """Probes single bins in round-robin order, independently of the outcomes."""

    name, queries = "cyclic-sweep", ("dyadic", "interval")

    def get_experiment_weights(self, forecast: State, action_mask: Bools) -> Floats:
        return to_one_hot(self.model.smallest_regions[forecast.step % len(self.model.hypotheses)], action_mask.shape[1])


class NonAdaptive(SearchBaseline):
    """Random coding: a random subset of all the bins at every step, of the most informative size."""

    name, queries = "nonadaptive", ("subsets",)

    def get_experiment_weights(self, forecast: State, action_mask: Bools) -> Floats:
        return np.broadcast_to(self.codebooks[len(self.model.hypotheses)], action_mask.shape)

    @cached_property
    def codebooks(self) -> dict[int, Bools]:
        """For each pool size, a (K,) mask of its random subsets with the divisor that has the highest rate."""
        model, codebooks = self.model, {}
        prefix_count = len(model.experiments) - len(model.subset_parameters)
        pool_sizes, divisors = np.pad(model.subset_parameters, [(prefix_count, 0), (0, 0)]).T
        for pool_size in np.unique(model.subset_parameters[:, 0]).tolist():
            uniform = self.problem.state(np.where(np.arange(len(model.hypotheses)) < pool_size, 0, -np.inf))
            rates = model.js(uniform)[0]
            is_in_pool = pool_sizes == pool_size
            candidates = [is_in_pool & (divisors == divisor) for divisor in np.unique(divisors[is_in_pool])]
            codebooks[pool_size] = candidates[np.argmax([rates[codebook].mean() for codebook in candidates])]
        return codebooks


class ThreePhase(NonAdaptive):
    """The three-phase scheme (section V-C).

    Random coding over all bins, until the most probable fraction `alpha` of them has mass `gate`; then over that
    fraction, with less noise, until one bin has mass `switch`; then probes of that bin only. If a phase's entry
    condition no longer holds, the previous phase resumes.
    """

    name = "three-phase"

    def __init__(
        self,
        problem: Problem,
        threshold: float | str | None = None,
        alpha: float = 0.125,
        gate: float = 0.4,
        switch: float = 0.25,
    ) -> None:
        self.alpha = check_number("alpha", alpha, 0, 1)
        self.gate, self.switch = check_number("gate", gate, 0, 1), check_number("switch", switch, 0, 1)
        super().__init__(problem, threshold)

    def get_experiment_weights(self, forecast: State, action_mask: Bools) -> Floats:
        bin_count = len(self.model.hypotheses)
        pool_size = min(size for size in self.codebooks if size >= self.alpha * bin_count)
        is_concentrated = forecast.belief[:, :pool_size].sum(axis=1) >= self.gate
        phases = np.stack([self.codebooks[bin_count], self.codebooks[pool_size], np.arange(action_mask.shape[1]) == 0])
        return phases[is_concentrated * (1 + (forecast.belief[:, 0] >= self.switch))]


def _find_nearest_half(masses: Floats) -> Ints:
    """Return the (n,) first column of `masses` that is nearest ½, within `TIE_TOLERANCE`."""
    distances = np.abs(masses - 0.5)
    return (distances <= distances.min(axis=1, keepdims=True) + TIE_TOLERANCE).argmax(axis=1)


def _compute_cumulative_mass(belief: Floats) -> Floats:
    """Return the (n, M + 1) mass of `belief` to the left of each bin edge."""
    return np.pad(belief.cumsum(axis=1), [(0, 0), (1, 0)])


def _find_heavy_node(cumulative: Floats) -> tuple[Ints, Ints]:
    """Return the (n, 2) bounds of the deepest dyadic node with mass ½ or more, and of its heavier child."""
    count, bin_count = len(cumulative), cumulative.shape[1] - 1
    node_indices, is_descending = np.zeros(count, np.int64), np.ones(count, bool)
    node = child = np.tile([0, bin_count], (count, 1))
    for depth in range(1, (bin_count - 1).bit_length() + 1):
        edges = (2 * node_indices[:, None] + np.arange(3)) * bin_count >> depth
        left, right = np.diff(np.take_along_axis(cumulative, edges, axis=1)).T
        side = (right > left + TIE_TOLERANCE).astype(np.int64)
        node_indices = 2 * node_indices + side
        child = np.where(is_descending[:, None], np.where(side[:, None], edges[:, 1:], edges[:, :2]), child)
        is_descending &= np.maximum(left, right) >= 0.5 - TIE_TOLERANCE
        node = np.where(is_descending[:, None], child, node)
    return node, child
