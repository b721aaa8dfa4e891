"""Experiments that assign each hypothesis a label, and report the true hypothesis's label through a noisy channel.

A probe labels bins as inside or outside, a sample labels functions, and a reading labels the components that it
covers. An experiment is scored from the belief's mass under each label, with no dense table.
"""

from dataclasses import dataclass
from functools import cached_property
from math import log, log1p
from typing import Any

import numpy as np

from ..belief import State, safe_log
from ..core.arrays import Array, Floats, Ints, compile_kernel, iterate_chunks
from ..core.validation import check_size
from ..information import entropy
from .base import Model
from .labellings import Labelling
from .ranks import rank_hypotheses

TERM_COUNT = 8  # of the series for −log(1 − x) in EJS
SERIES_LIMIT = 1 / 16  # the x above which the series is corrected; below it, the error is under 2e-12
_TINY = float(np.finfo(np.float64).tiny)

# The (K,) settings, and the channel's (S, L, Y) table, its logarithm and its (S, L) entropies.
type _Tables = tuple[Ints, Floats, Floats, Floats]


@dataclass(frozen=True, eq=False, kw_only=True)
class LabelledModel(Model):
    """The composition of a `labelling` and a `channel`. Its outcomes are the channel's."""

    labelling: Labelling
    channel: Model  # its hypotheses are the L labels, and its experiments are the S noise settings
    settings: Ints  # (K,) the noise setting of each experiment

    matches_branches = True

    @property
    def branches_are_exact(self) -> bool:
        return super().branches_are_exact and self.channel.branches_are_exact

    @property
    def is_discrete(self) -> bool:
        return self.channel.is_discrete

    @property
    def outcomes(self) -> tuple[str, ...]:
        """The channel's outcome names, or () if it is continuous."""
        return getattr(self.channel, "outcomes", ())

    def get_labels(self, state: State, experiments: Ints) -> Ints:
        """Return the (n, M) labels that the (n,) `experiments` assign to the hypotheses in `state`."""
        return self.labelling.labels[experiments]

    def sample(self, state: State, experiments: Ints, truth: Array, uniforms: Floats) -> Array:
        labels = self.get_labels(state, experiments)[np.arange(len(truth)), truth].astype(np.int64)
        return self.channel.sample(state, self.settings[experiments], labels, uniforms)

    def log_likelihood(self, state: State, experiments: Ints, outcomes: Array) -> Floats:
        by_label = self.channel.log_likelihood(state, self.settings[experiments], outcomes)
        return _gather_by_label(by_label[:, None], self.get_labels(state, experiments))[:, 0]

    def check_outcomes(self, outcomes: Any) -> Array:
        return self.channel.check_outcomes(outcomes)

    def encode_outcomes(self, outcomes: Array) -> Floats:
        return self.channel.encode_outcomes(outcomes)

    @cached_property
    def log_branches(self) -> Floats:
        shape = len(self.experiments), len(self.hypotheses), self.channel.log_branches.shape[2]
        check_size("The full likelihood table, which this operation needs,", *shape)
        return self.channel.log_branches[self.settings[:, None], self.labelling.labels]

    def get_branch_log_likelihoods(self, experiments: Ints, forecast: State | None = None) -> Floats:
        by_label = self.channel.get_branch_log_likelihoods(self.settings[experiments.ravel()])
        table = _gather_by_label(by_label, self.labelling.labels[experiments.ravel()])
        return table.reshape(*experiments.shape, *table.shape[1:])

    def js(self, forecast: State) -> Floats:
        masses = self.labelling.sum_by_label(forecast.rivals)
        return _compute_js(masses, forecast.leader, forecast.error, self.labelling.labels, self._tables)

    def ejs(self, forecast: State) -> Floats:
        result, labels = np.empty((len(forecast), len(self.experiments))), self.labelling.labels
        width = (TERM_COUNT + 1) * (len(self.hypotheses) + len(self.experiments) * len(self.channel.hypotheses))
        for rows in iterate_chunks(len(forecast), width):
            state = forecast[rows]
            sums = self.labelling.sum_by_label(_compute_powers(state.rivals).reshape(-1, len(self.hypotheses)))
            sums, order = sums.reshape(len(state), TERM_COUNT + 1, *sums.shape[1:]), rank_hypotheses(state.log_belief)
            result[rows] = _compute_ejs(sums, state.belief, order, state.leader, state.error, labels, self._tables)
        return result

    def compute_divergences(self, hypothesis: int) -> Floats:
        return np.take_along_axis(self.get_label_divergences(hypothesis), self.labelling.labels, axis=1)

    def compute_rival_divergences(self, leader: int, forecast: State) -> Floats:
        return np.einsum("nkl,kl->nk", self.labelling.sum_by_label(forecast.rivals), self.get_label_divergences(leader))

    def get_label_divergences(self, hypothesis: int) -> Floats:
        """Return the (K, L) divergences from the outcome distribution of `hypothesis` to that of each label."""
        return self._channel_divergences[self.labelling.labels[:, hypothesis], self.settings]

    def candidates(self, forecast: State) -> Ints:
        """Return the three experiments with the highest JS under `forecast`, and the two with the highest EJS."""
        if len(self.experiments) <= 5:
            return super().candidates(forecast)
        return np.hstack([select_distinct_best(self.js(forecast), 3), select_distinct_best(self.ejs(forecast), 2)])

    @cached_property
    def _channel_divergences(self) -> Floats:
        return np.stack([self.channel.compute_divergences(label) for label in range(len(self.channel.hypotheses))])

    @cached_property
    def _tables(self) -> _Tables:
        table = self.channel.branches
        return self.settings, table, safe_log(np.maximum(table, _TINY)), entropy(table)


@compile_kernel
def select_distinct_best(scores: Floats, count: int) -> Ints:
    """Return the (n, `count`) columns of the highest (n, K) `scores`: one per tie, since most ties are symmetries."""
    selected = np.empty((len(scores), count), np.int64)
    for row in range(len(scores)):
        upper_bound, best_column = np.inf, 0
        for rank in range(count):
            best_score = -np.inf
            for column in range(scores.shape[1]):
                if best_score < scores[row, column] < upper_bound:
                    best_score, best_column = scores[row, column], column
            selected[row, rank] = best_column
            upper_bound = best_score - 1e-6 * abs(best_score)
    return selected


@compile_kernel
def _gather_by_label(values: Floats, labels: Ints) -> Floats:
    """Return the (n, Y, M) entries of the (n, Y, L) `values` at the (n, M) `labels`."""
    result = np.empty((len(labels), values.shape[1], labels.shape[1]))
    for row in range(len(labels)):
        for y in range(values.shape[1]):
            for i in range(labels.shape[1]):
                result[row, y, i] = values[row, y, np.uint8(labels[row, i])]
    return result


@compile_kernel
def _compute_js(masses: Floats, leaders: Ints, errors: Floats, labels: Ints, tables: _Tables) -> Floats:
    """`information.js` as a difference from the leader's entropy, from the rivals' (n, K, L) `masses` by label."""
    settings, table, log_table, entropies = tables
    row_count, experiment_count, label_count = masses.shape
    result = np.empty((row_count, experiment_count))
    for row in range(row_count):
        error = errors[row]
        for a in range(experiment_count):
            s, leader_label = np.uint32(settings[a]), np.uint8(labels[a, leaders[row]])
            total = 0.0
            for label in range(label_count):
                total -= error * masses[row, a, label] * (entropies[s, label] - entropies[s, leader_label])
            for y in range(table.shape[2]):
                p, delta = table[s, leader_label, y], 0.0
                for label in range(label_count):
                    delta += error * masses[row, a, label] * (table[s, label, y] - p)
                if abs(delta) < 1e-3 * p:
                    total -= delta * log_table[s, leader_label, y] + (p + delta) * log1p(delta / p)
                else:
                    total += p * log_table[s, leader_label, y] - (p + delta) * log(max(p + delta, _TINY))
            result[row, a] = max(total, 0.0)
    return result


@compile_kernel
def _compute_powers(rivals: Floats) -> Floats:
    """Return the (n, TERM_COUNT + 1, M) powers 1, 2, … of `rivals`. Subnormals are slow, so they are flushed to 0."""
    powers = np.empty((len(rivals), TERM_COUNT + 1, rivals.shape[1]))
    for row in range(len(rivals)):
        for i in range(rivals.shape[1]):
            powers[row, 0, i] = rivals[row, i]
        for n in range(TERM_COUNT):
            for i in range(rivals.shape[1]):
                powers[row, n + 1, i] = powers[row, n, i] * (rivals[row, i] if rivals[row, i] > 1e-33 else 0)
    return powers


@compile_kernel
def _compute_ejs(
    sums: Floats, belief: Floats, order: Ints, leaders: Ints, errors: Floats, labels: Ints, tables: _Tables
) -> Floats:
    """Eq. 84, at a cost per experiment that does not grow with M.

    With m the probability of an outcome and xᵢ the posterior after it, the mixture without i is m (1 − xᵢ) / (1 − ρᵢ).
    The series of Σᵢ xᵢ log(1 − xᵢ) needs only the `sums` of the rivals' powers under each label, and at most 16 of
    the xᵢ are large enough to need a correction.
    """
    settings, table, _, entropies = tables
    row_count, _, experiment_count, label_count = sums.shape
    result = np.empty((row_count, experiment_count))
    for row in range(row_count):
        leader, error = leaders[row], errors[row]
        leader_belief, constant = belief[row, leader], 0.0
        for i in range(belief.shape[1]):
            constant += belief[row, i] * log1p(-belief[row, i]) if i != leader else 0.0
        for a in range(experiment_count):
            s, leader_label = np.uint32(settings[a]), np.uint8(labels[a, leader])
            total = constant - leader_belief * entropies[s, leader_label]
            for label in range(label_count):
                total -= error * sums[row, 0, a, label] * entropies[s, label]
            for y in range(table.shape[2]):
                rival_mixture, max_likelihood = 0.0, 0.0
                for label in range(label_count):
                    rival_mixture += sums[row, 0, a, label] * table[s, label, y]
                    max_likelihood = max(max_likelihood, table[s, label, y])
                total -= leader_belief * table[s, leader_label, y] * log(max(rival_mixture, _TINY))
                probability = leader_belief * table[s, leader_label, y] + error * rival_mixture
                if probability < 1e-20:
                    continue
                total -= error * rival_mixture * log(probability)
                for label in range(label_count):
                    ratio, series = error * table[s, label, y] / probability, 0.0
                    for n in range(TERM_COUNT, 0, -1):
                        series = (series + sums[row, n, a, label] * (1 / n)) * ratio
                    total += probability * ratio * series
                for rank in range(order.shape[1]):
                    i = order[row, rank]
                    if belief[row, i] * max_likelihood <= SERIES_LIMIT * probability:
                        break
                    joint = belief[row, i] * table[s, labels[a, i], y]
                    if i == leader or joint <= SERIES_LIMIT * probability:
                        continue
                    x, series, remainder = joint / probability, 0.0, probability - joint
                    for n in range(TERM_COUNT, 0, -1):
                        series = (series + 1 / n) * x
                    if x > 0.9999:  # avoid catastrophic cancellation in `remainder`
                        remainder = 0.0
                        for j in range(belief.shape[1]):
                            remainder += belief[row, j] * table[s, labels[a, j], y] if j != i else 0.0
                    total -= joint * (log(max(remainder, _TINY * (1 - belief[row, i])) / probability) + series)
            result[row, a] = max(total, 0.0)
    return result
