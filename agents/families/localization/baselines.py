"""Model-free search for the peak of a unimodal field (Mitra's slides, "Source Localization").

These policies use neither the belief nor the profile, levels and noise that it assumes. All begin
with a Latin square, and declare the peak of the rank-one completion. They differ in the later readings.
With several sources, those readings serve each source in turn, and see the field minus the other sources' terms.
"""

from abc import abstractmethod

import numpy as np

from ahtenv.belief import State
from ahtenv.core.arrays import Array, Bools, Floats, Ints
from ahtenv.core.validation import check_integer, check_number
from ahtenv.families.localization.base import LocalizationModel
from ahtenv.models.field_readings import FieldReadings
from ahtenv.objectives.base import Objective
from ahtenv.problem import Problem

from ...policy import Policy
from .unimodal import Completion, complete_rank_one, separate_sources

type LocalizationProblem = Problem[LocalizationModel, Objective, FieldReadings]

_TIE_TOLERANCE = 1e-5  # the record holds the readings as float32
_MIN_NOISE = 0.15  # UCB's lower bound on σ, as a fraction of the peak, because a few readings fit exactly
_PSEUDOCOUNT = 0.01  # added to each arm's count, so that the profile still ranks unread arms


class PeakFinder(Policy):
    """Reads a Latin square, then samples uniformly from `select_sensors`."""

    is_baseline = True

    def __init__(self, problem: LocalizationProblem) -> None:
        super().__init__(problem)
        self.context, self.size = problem.context, problem.model.size
        self.source_count = problem.model.source_cells.shape[1]

    @abstractmethod
    def select_sensors(self, counts: Floats, means: Floats, reading_counts: Ints) -> Bools:
        """Return an (n, size, size) mask of sensors, from their `counts` and one source's `means`.

        The (n,) `reading_counts` include the Latin square and the later readings for this source.
        """

    def probabilities(self, state: State) -> Floats:
        counts, means = self.context.get_readings(state)
        reading_counts, sensor_mask = counts.sum(axis=(1, 2)).astype(np.int64), np.empty(counts.shape, bool)
        if (is_initial := reading_counts < self.size).any():
            sensor_mask[is_initial] = _select_latin_sensors(counts[is_initial])
        if not is_initial.all():
            rows = ~is_initial if is_initial.any() else slice(None)
            turns, sources = np.divmod(reading_counts[rows] - self.size, self.source_count)
            fields = separate_sources(counts[rows], means[rows], self.source_count)[sources, np.arange(len(turns))]
            sensor_mask[rows] = self.select_sensors(counts[rows], fields, self.size + turns)
        flat_mask = sensor_mask.reshape(len(state), -1)
        return flat_mask / flat_mask.sum(axis=1, keepdims=True)

    def decide(self, state: State) -> Array:
        counts, means = self.context.get_readings(state)
        fits = (complete_rank_one(counts, field) for field in separate_sources(counts, means, self.source_count))
        cells = [_round_peaks(fit) @ (self.size, 1) for fit in fits]
        return cells[0] if self.source_count == 1 else np.sort(np.column_stack(cells))


class Passive(PeakFinder):
    """Reads successive random Latin squares, independently of the readings."""

    def select_sensors(self, counts: Floats, means: Floats, reading_counts: Ints) -> Bools:
        return _select_latin_sensors(counts)


class Greedy(PeakFinder):
    """Reads the maximum of the completed field, among the sensors with the lowest count."""

    def select_sensors(self, counts: Floats, means: Floats, reading_counts: Ints) -> Bools:
        rows, columns = complete_rank_one(counts, means).profiles.transpose(1, 0, 2)
        return _is_maximum(rows[:, :, None] * columns[:, None, :] - 2 * counts)


class ExploreThenCommit(PeakFinder):
    """Read each row and each column `pulls` times across the estimated peak, then only the peak.

    `pulls` defaults to the maximum within the budget, since the commit phase yields little information.
    """

    def __init__(self, problem: LocalizationProblem, pulls: int | None = None) -> None:
        super().__init__(problem)
        max_pulls = max(1, (problem.objective.horizon - self.size) // (2 * self.size * self.source_count))
        self.pulls = max_pulls if pulls is None else check_integer("pulls", pulls, 0)
        # Golden-ratio order, so that the arms pulled so far always span the axis.
        self._order = np.argsort(np.argsort(np.arange(self.size) * 0.618034 % 1))

    def select_sensors(self, counts: Floats, means: Floats, reading_counts: Ints) -> Bools:
        cells = _round_peaks(complete_rank_one(counts, means))
        pull_indices, axes = np.divmod(reading_counts - self.size, 2)
        rows = np.flatnonzero(pull_indices < self.pulls * self.size)
        cells[rows, axes[rows]] = self._order[pull_indices[rows] % self.size]
        return _intersect_lines(*(cells.T[..., None] == np.arange(self.size)))


class UCB(PeakFinder):
    """The rows and the columns are two bandits. Pull the arm with the highest upper confidence bound in each.

    One reading pulls both arms if the sensor where they cross is unread. Otherwise the bandits alternate,
    each across the other's best arm: a crossing far from the peak is uninformative about both arms.

    An arm's bound is its entry in the profile, plus `optimism` × σ √(2 log t / T), with σ estimated from
    the residuals. T weights each reading by the square of the other axis's profile.
    """

    def __init__(self, problem: LocalizationProblem, optimism: float = 0.8) -> None:
        super().__init__(problem)
        self.optimism = check_number("optimism", optimism, 0, 1e6)

    def select_sensors(self, counts: Floats, means: Floats, reading_counts: Ints) -> Bools:
        fit = complete_rank_one(counts, means)
        scale = self.optimism * np.maximum(fit.noise, _MIN_NOISE) * np.sqrt(2 * np.log(reading_counts))
        bounds = fit.profiles + scale[:, None, None] / np.sqrt(fit.effective_counts + _PSEUDOCOUNT)
        rows, columns = _is_maximum(bounds[:, 0]), _is_maximum(bounds[:, 1])
        is_unread = _intersect_lines(rows, columns) & (counts == 0)
        is_row_turn = (reading_counts % 2 == 1)[:, None]
        rows = np.where(is_row_turn, rows, _is_maximum(fit.profiles[:, 0]))
        columns = np.where(is_row_turn, _is_maximum(fit.profiles[:, 1]), columns)
        return np.where(is_unread.any(axis=(1, 2), keepdims=True), is_unread, _intersect_lines(rows, columns))


def _select_latin_sensors(counts: Floats) -> Bools:
    """Return a mask of the sensors with the lowest `counts`, in the rows and columns with the lowest totals."""
    line_counts = counts.sum(axis=1, keepdims=True) + counts.sum(axis=2, keepdims=True)
    return _is_maximum(-line_counts - counts * (1 + line_counts.max(axis=(1, 2), keepdims=True)))


def _intersect_lines(rows: Bools, columns: Bools) -> Bools:
    return rows[:, :, None] & columns[:, None, :]


def _is_maximum(scores: Floats) -> Bools:
    return scores >= scores.max(axis=tuple(range(1, scores.ndim)), keepdims=True) - _TIE_TOLERANCE


def _round_peaks(fit: Completion) -> Ints:
    return np.floor(fit.peaks + 0.5 - _TIE_TOLERANCE).astype(np.int64)
