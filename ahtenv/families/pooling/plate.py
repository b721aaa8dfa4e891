"""A plate of many people, whose marginals come from belief propagation, and whose pools are runs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ...belief import State
from ...core.arrays import Array, Bools, Floats, Ints
from ...core.errors import InputError
from ...core.introspection import is_built_in
from ...core.streams import generate_uniforms
from ...information import capacity, entropy
from ...information.sequential import compute_residual_entropy
from .model import PoolingModel, compute_risk_features
from .propagation import propagate_beliefs
from .record import RecordLayout, unpack_masks
from .runs import CURVE_INTERVALS, RANKED, compute_run_masks, find_best_runs

CANDIDATES_PER_ASSAY = 8  # pools that are scored with their members' correlations
MAX_LOG_RATIO = 1000.0  # nats: the log-likelihood ratio of an error-free result
_NO_POSTERIOR = "That needs the exact posterior, which a plate does not keep. Use js, a classical scheme or DQN."


@dataclass(frozen=True, eq=False, kw_only=True)
class Plate(PoolingModel):
    """A plate with immediate results. A hidden state is (people,) booleans, and `State.belief` holds marginals."""

    starts: Ints = field(compare=False)  # (K,)
    strides: Ints = field(compare=False)  # (K,)

    has_branches = False

    @cached_property
    def record_layout(self) -> RecordLayout:
        return RecordLayout(self.max_steps, len(self.people))

    def get_statuses(self, truth: Array) -> Bools:
        return np.asarray(truth, bool)

    def members(self, state: State, experiments: Ints) -> Bools:
        return unpack_masks(self._compute_masks(state, experiments[:, None])[:, 0], len(self.people))

    def get_experiment_index(self, pool: Sequence[int], assay: int = 0) -> int:
        stride = pool[1] - pool[0] if len(pool) > 1 else 1
        if list(pool) != list(range(pool[0], pool[-1] + 1, stride)):
            raise KeyError(pool)
        return self._experiments_by_run[pool[0], stride, len(pool), assay]

    def read_masks(self, record: Floats, slot_count: int) -> Ints:
        return self.record_layout.read_masks(record, slot_count)

    def sample_initial_state(self, uniform: Floats) -> Array:
        keys = np.ascontiguousarray(uniform).view(np.uint64)
        return generate_uniforms(keys, np.zeros(len(keys), np.int64), len(self.people)) < self.prevalence

    def sample(self, state: State, experiments: Ints, truth: Array, uniforms: Floats) -> Array:
        return self._sample_results(experiments, (self.members(state, experiments) & truth).any(axis=1), uniforms[:, 0])

    def record_test(self, state: State, experiments: Ints, results: Ints | int) -> Floats:
        masks = self._compute_masks(state, experiments[:, None])[:, 0]
        return self.record_layout.append_test(state, experiments, results, masks)

    def log_likelihood(self, state: State, experiments: Ints, outcomes: Array) -> Floats:
        raise InputError(_NO_POSTERIOR)

    @cached_property
    def log_branches(self) -> Floats:
        raise InputError(_NO_POSTERIOR)

    def get_evidence(self, record: Floats, step: Ints) -> tuple[Floats, Ints, Floats]:
        """Return the first three arguments of `propagate_beliefs`, from `record` after the (n,) `step` counts."""
        layout = self.record_layout
        overrides = layout.get_priors(record).astype(np.float64)
        priors = np.minimum(np.where(overrides > 0, overrides, self.prevalence), 1 - 1e-15)
        tests, results = layout.read_tests(layout.get_used_slots(record, step))
        return priors / (1 - priors), layout.read_masks(record, tests.shape[1]), self._log_ratios[tests, results]

    def compute_clean_probabilities(self, state: State, experiments: Ints) -> Floats:
        """Return the probabilities in `state` that the pools of the (n, C) `experiments` are clean."""
        masks = self._compute_masks(state, experiments)
        return propagate_beliefs(*self.get_evidence(state.record, state.step), masks)[1]

    def candidates(self, forecast: State) -> Ints:
        """Return each assay's most informative ranked runs, scored as if people were independent."""
        marginals = np.take_along_axis(forecast.belief, self._rank_people(forecast), axis=1)
        log_negative, free_counts = np.log1p(-np.minimum(marginals, 1 - 1e-12)), self._count_free_people(forecast)
        blocks = []
        for first_runs, curves in self._ranked_runs:
            starts, scores = find_best_runs(log_negative, free_counts, self.pool_sizes[first_runs], curves)
            best = np.argsort(-scores, axis=1, kind="stable")[:, :CANDIDATES_PER_ASSAY]
            blocks.append(first_runs[best] + np.take_along_axis(starts, best, axis=1))
        return np.concatenate(blocks, axis=1)

    def is_free_pool(self, state: State, candidates: Ints) -> Bools:
        """Return whether each of the (n, C) `candidates` is a pool without a member that is pending in `state`."""
        sizes = self.pool_sizes[candidates]
        return (sizes > 0) & (self.starts[candidates] + sizes <= self._count_free_people(state)[:, None])

    def js(self, forecast: State) -> Floats:
        """Return the (n, K) JS divergences of the `candidates`, and 0 for the other experiments."""
        candidates, scores = self.candidates(forecast), np.zeros((len(forecast), len(self.experiments)))
        information = self.compute_information(self.compute_clean_probabilities(forecast, candidates), candidates)
        np.put_along_axis(scores, candidates, information, axis=1)
        return scores

    def compute_entropy(self, state: State) -> Floats:
        """Return the (n,) sum of the entropies of the marginals in `state`."""
        return entropy(state.belief) + entropy(1 - state.belief)

    def get_cost_bounds(self, loss: Any) -> dict[str, float]:
        """The entropy bound is additive over independent people. No pool exceeds an individual test's capacity."""
        if not is_built_in(type(self)) or not all(assay.cost for assay in self.assays):
            return {}
        rate = max(capacity([[1 - p, p] for p in assay.get_positive_rates(1)]) / assay.cost for assay in self.assays)
        residual = compute_residual_entropy(np.array([[0, loss.false_alarm], [loss.missed, 0]]), rate)
        entropies = entropy(np.column_stack([self.prevalence, 1 - self.prevalence]))
        bound = rate * loss.scale > 1e-7 and np.maximum(entropies - residual, 0).sum() / rate
        return {"the entropy bound": float(bound)} if bound else {}

    def features(self, state: State) -> Floats:
        return compute_risk_features(state.belief)

    def _compute_masks(self, state: State, experiments: Ints) -> Ints:
        """Return the (n, C, words) masks of the pools of the (n, C) `experiments`."""
        runs = self.starts[experiments], self.strides[experiments], self.pool_sizes[experiments]
        return compute_run_masks(self._rank_people(state), *runs, self.record_layout.word_count)

    def _get_pending_people(self, record: Floats) -> Bools:
        """Return (n, people) whether each person is in a pool that awaits its result."""
        return np.zeros((len(record), len(self.people)), bool)

    def _count_free_people(self, state: State) -> Ints:
        return len(self.people) - self._get_pending_people(state.record).sum(axis=1)

    def _rank_people(self, state: State) -> Ints:
        """Return the (n, people) indices in descending order of marginal, with pending people last."""
        # Rounding keeps people whose marginals differ only by the propagation's tolerance in the plate's order.
        keys = np.rint(1e3 * np.maximum(state.log_belief, -60))
        keys[self._get_pending_people(state.record)] = -np.inf
        return np.argsort(-keys, axis=1, kind="stable")

    @cached_property
    def _log_ratios(self) -> Floats:
        """(K, 4) log-likelihood ratios by result: negative, positive, pending, and −1 for an empty slot."""
        log_rates = np.maximum(self._log_rates, -MAX_LOG_RATIO)
        return np.pad(log_rates[..., 1] - log_rates[..., 0], ((0, 0), (0, 2)))

    @cached_property
    def _ranked_runs(self) -> list[tuple[Ints, Floats]]:
        """Per assay: the first ranked run of each size, which the later starts follow, and its information curve."""
        is_first = (self.strides == RANKED) & (self.starts == 0)
        clean_probabilities = 1 - np.linspace(0, 1, CURVE_INTERVALS + 1) ** 2
        groups = (np.flatnonzero(is_first & (self.assay_indices == assay)) for assay in range(len(self.assays)))
        return [(runs, self.compute_information(clean_probabilities, runs[:, None])) for runs in groups]

    @cached_property
    def _experiments_by_run(self) -> dict[tuple[int, ...], int]:
        runs = np.column_stack([self.starts, self.strides, self.pool_sizes, self.assay_indices]).tolist()
        return {tuple(run): index for index, run in enumerate(runs)}
