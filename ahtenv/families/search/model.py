"""A target in one of M bins, and probes whose noise grows with the size of the probed region."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ...arguments.sets import format_set
from ...belief import State
from ...core.arrays import Bools, Floats, Ints
from ...models.labelled import LabelledModel, select_distinct_best
from ...models.labellings import Labelling, PrefixLabelling
from ...models.ranks import compute_rank_features, rank_hypotheses, restore_order, sort_by_rank
from ...models.splits import compute_split_features

RANKED_QUERIES = ("sorted", "subsets")
# A learner's candidates are the most informative prefix, resized by these factors and by at least these bin counts.
_SIZE_FACTORS, _MIN_SIZE_CHANGES = np.array([0.6, 0.8, 1.0, 1.25]), np.array([-2, -1, 0, 1])


@dataclass(frozen=True, eq=False, kw_only=True)
class SearchModel(LabelledModel):
    """Label 1 is inside the region. Noise setting k − 1 is that of a region of k bins."""

    queries: str
    # (subsets, 2): (pool size, divisor): a random subset holds 1 / divisor of the pool of most probable bins.
    subset_parameters: Ints = field(default_factory=lambda: np.empty((0, 2), np.int64), compare=False)

    matches_branches = True

    @property
    def is_ranked(self) -> bool:
        """Whether regions are sets of ranks, such as "top 3", rather than of fixed bins."""
        return self.queries in RANKED_QUERIES

    def get_labels(self, state: State, experiments: Ints) -> Ints:
        labels = super().get_labels(state, experiments)
        return restore_order(rank_hypotheses(state.log_belief), labels) if self.is_ranked else labels

    def region(self, state: State, experiment: int) -> Ints:
        """Return the indices of the bins that `experiment` probes in the one-row `state`."""
        return np.flatnonzero(self.get_labels(state, np.array([experiment]))[0])

    def instruct(self, state: State, experiment: int) -> str:
        return format_set("bin", self.region(state, experiment))

    def get_observation_blocks(self, state: State) -> list[Floats]:
        return [np.sort(state.belief.astype(np.float32), axis=1)[:, ::-1]] if self.is_ranked else []

    def forecast(self, state: State) -> State:
        return sort_by_rank(state) if self.is_ranked else state

    def compute_design_divergences(self, hypothesis: int) -> Floats:
        if not isinstance(self.labelling, PrefixLabelling):
            return super().compute_design_divergences(hypothesis)
        # A prefix that separates a rank from its neighbour also separates it from all ranks beyond that neighbour.
        neighbours = [j for j in (hypothesis - 1, hypothesis + 1) if 0 <= j < len(self.hypotheses)]
        neighbour_labels = self.labelling.labels[:, neighbours]
        columns = np.take_along_axis(self.get_label_divergences(hypothesis), neighbour_labels, axis=1)
        return columns[:, columns.max(axis=0) > 1e-14]

    def candidates(self, forecast: State) -> Ints:
        """Return the (n, C) most informative probes, followed by the smallest one that contains the leader."""
        scores, leader_probes = self.js(forecast), self.smallest_regions[forecast.leader, None]
        if not isinstance(self.labelling, PrefixLabelling):
            return np.hstack([select_distinct_best(scores, 6), leader_probes])
        best = scores.argmax(axis=1)[:, None]
        resized = np.rint((best + 1) * _SIZE_FACTORS).astype(np.int64) - 1
        nearby = np.where(np.abs(resized - best) < np.abs(_MIN_SIZE_CHANGES), best + _MIN_SIZE_CHANGES, resized)
        return np.hstack([np.clip(nearby, 0, len(self.experiments) - 1), leader_probes])

    def features(self, state: State) -> Floats:
        if self.is_ranked:
            return compute_rank_features(state)
        return np.hstack([compute_split_features(state, self._feature_labelling), compute_rank_features(state)])

    @cached_property
    def smallest_regions(self) -> Ints:
        """(M,) the index of the smallest region that contains each hypothesis when it is the leader."""
        if self.is_ranked:
            return np.zeros(len(self.hypotheses), np.int64)
        size_order = self.settings.argsort(kind="stable")
        return size_order[self.labelling.labels[size_order].argmax(axis=0)]

    @cached_property
    def _feature_labelling(self) -> Labelling:
        """Scoring all intervals for each feature is too slow, and the prefixes carry similar information."""
        bins = len(self.hypotheses)
        return PrefixLabelling.from_max_length(bins - 1, bins) if self.queries == "interval" else self.labelling

    @cached_property
    def support(self) -> Bools:
        return (self.prior > 0) | self.is_ranked
