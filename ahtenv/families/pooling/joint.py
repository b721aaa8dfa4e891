"""The exact joint posterior over everyone's status, with every pool as an experiment.

A hypothesis is a bit mask of the positive people, and a pool is a bit mask too. Pools are scored from the
probability that they are clean, which one subset-sum transform gives for all of them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ...belief import State
from ...core.arrays import Array, Bools, Floats, Ints, compile_kernel
from ...core.elementary import log
from ...core.validation import check_size
from .model import PoolingModel, compute_risk_features

EXACT_TERM_COUNT = 24  # the most probable hypotheses, whose terms in EJS are exact
_TINY = float(np.finfo(np.float64).tiny)


@dataclass(frozen=True, eq=False, kw_only=True)
class JointPooling(PoolingModel):
    """A pooling model with one hypothesis per subset of the people."""

    pool_masks: Ints = field(compare=False)  # (K,)

    matches_branches = True

    def get_statuses(self, truth: Array) -> Bools:
        return (np.asarray(truth)[..., None] >> np.arange(len(self.people)) & 1).astype(bool)

    def members(self, state: State, experiments: Ints) -> Bools:
        return self.get_statuses(self.pool_masks[experiments])

    def get_experiment_index(self, pool: Sequence[int], assay: int = 0) -> int:
        return self._experiments_by_mask[sum(1 << person for person in pool), assay]

    def read_masks(self, record: Floats, slot_count: int) -> Ints:
        return self.pool_masks[self.record_layout.read_tests(record[:, :slot_count])[0], None]

    def marginals(self, state: State) -> Floats:
        return np.minimum(state.belief @ self._status_matrix, 1)

    def sample(self, state: State, experiments: Ints, truth: Array, uniforms: Floats) -> Array:
        return self._sample_results(experiments, self.pool_masks[experiments] & truth > 0, uniforms[:, 0])

    def log_likelihood(self, state: State, experiments: Ints, outcomes: Array) -> Floats:
        log_rates = self._log_rates[experiments, outcomes]
        return np.where(self._is_contaminated(experiments), log_rates[:, 1:], log_rates[:, :1])

    def get_branch_log_likelihoods(self, experiments: Ints, forecast: State | None = None) -> Floats:
        log_rates = self._log_rates[experiments]
        return np.where(self._is_contaminated(experiments)[..., None, :], log_rates[..., 1:], log_rates[..., :1])

    @cached_property
    def log_branches(self) -> Floats:
        check_size("The table of every pool against every hypothesis", len(self.pool_masks), len(self.prior), 2)
        return self.get_branch_log_likelihoods(np.arange(len(self.pool_masks))).transpose(0, 2, 1).copy()

    def get_observation_blocks(self, state: State) -> list[Floats]:
        return [self.marginals(state)]

    def js(self, forecast: State) -> Floats:
        return self.compute_information(self._compute_clean_mass(forecast.belief))

    def ejs(self, forecast: State) -> Floats:
        """Exact up to terms of order ρᵢ² in the hypotheses beyond the `EXACT_TERM_COUNT` most probable."""
        belief, leader, rival_mass = forecast.belief, forecast.leader, self._compute_clean_mass(forecast.rivals)
        top = np.argpartition(-belief, min(EXACT_TERM_COUNT, len(self.prior) - 1), axis=1)[:, :EXACT_TERM_COUNT]
        gap = _compute_ejs_gap(belief, leader, forecast.error, top, rival_mass, self.pool_masks, self.positive_rates)
        return np.maximum(self.js(forecast) + gap, 0)

    def compute_divergences(self, hypothesis: int) -> Floats:
        return self._compute_divergences_to(hypothesis, np.arange(len(self.prior)))

    def compute_design_divergences(self, hypothesis: int) -> Floats:
        """Only single-person changes matter: a pool that detects one also detects any change that includes it."""
        neighbours = hypothesis ^ 1 << np.arange(len(self.people))
        divergences = self._compute_divergences_to(hypothesis, neighbours[self.support[neighbours]])
        return divergences[:, divergences.max(axis=0) > 1e-14]

    def compute_rival_divergences(self, leader: int, forecast: State) -> Floats:
        clean_mass, divergences = self._compute_clean_mass(forecast.rivals), self._status_divergences
        is_contaminated = self.pool_masks & leader > 0
        return np.where(is_contaminated, clean_mass * divergences[:, 1], (1 - clean_mass) * divergences[:, 0])

    def candidates(self, forecast: State) -> Ints:
        """Return the two most informative pools per assay and size. Pools that tie by symmetry count as one."""
        all_scores, columns = self.js(forecast), []
        for group in self._experiment_groups:
            scores = all_scores[:, group]
            columns.append(group[scores.argmax(axis=1)])
            if len(group) > 1:
                is_lower = scores < scores.max(axis=1, keepdims=True) * (1 - 1e-6)
                columns.append(group[np.where(is_lower, scores, -1).argmax(axis=1)])
        return np.column_stack(columns)

    def features(self, state: State) -> Floats:
        marginals = np.sort(self.marginals(state), axis=1)
        entropy = -np.einsum("nm,nm->n", state.belief, np.maximum(state.log_belief, -1e9))
        log_odds = np.log((marginals + 1e-5) / (1 + 1e-5 - marginals))
        columns = [log_odds / 4, compute_risk_features(marginals), entropy, np.sqrt(entropy + 1e-12)]
        return np.column_stack(columns).astype(np.float32)

    def _is_contaminated(self, experiments: Ints) -> Bools:
        """Return (..., M) whether the pool of each of `experiments` is contaminated under each hypothesis."""
        return self.pool_masks[experiments].astype(np.int16)[..., None] & np.arange(len(self.prior), dtype=np.int16) > 0

    def _compute_clean_mass(self, masses: Floats) -> Floats:
        """Return the (n, K) sums of the (n, M) `masses` over the hypotheses under which each pool is clean."""
        return _compute_subset_sums(masses)[:, len(self.prior) - 1 - self.pool_masks]

    def _compute_divergences_to(self, hypothesis: int, others: Ints) -> Floats:
        is_contaminated, divergences = self.pool_masks & hypothesis > 0, self._status_divergences
        is_different = (self.pool_masks[:, None] & others > 0) != is_contaminated[:, None]
        return is_different * np.where(is_contaminated, divergences[:, 1], divergences[:, 0])[:, None]

    @cached_property
    def _status_matrix(self) -> Floats:
        """(M, people) the statuses under every hypothesis."""
        return self.get_statuses(np.arange(len(self.prior))).astype(np.float64)

    @cached_property
    def _status_divergences(self) -> Floats:
        """(K, 2) D(clean ‖ contaminated) and its reverse, with zeros floored as in `Model.compute_divergences`."""
        floored = np.where(self._log_rates > -np.inf, self._log_rates, np.log(1e-9))
        return np.maximum((np.exp(self._log_rates) * (floored - floored[..., ::-1])).sum(axis=1), 0)

    @cached_property
    def _experiment_groups(self) -> list[Ints]:
        keys = self.assay_indices * len(self.prior) + self.pool_sizes
        return [np.flatnonzero(keys == key) for key in np.unique(keys)]

    @cached_property
    def _experiments_by_mask(self) -> dict[tuple[int, int], int]:
        return {key: k for k, key in enumerate(zip(self.pool_masks.tolist(), self.assay_indices.tolist(), strict=True))}


@compile_kernel
def _compute_subset_sums(masses: Floats) -> Floats:
    """Return, for each row of `masses` and each bit mask, the total mass of the mask's subsets."""
    sums = masses.copy()
    for row in sums:
        bit = 1
        while bit < len(row):
            for block in range(0, len(row), 2 * bit):
                for mask in range(block, block + bit):
                    row[mask + bit] += row[mask]
            bit *= 2
    return sums


@compile_kernel
def _compute_ejs_gap(
    belief: Floats, leader: Ints, error: Floats, top: Ints, rival_clean_mass: Floats, masks: Ints, rates: Floats
) -> Floats:
    """Return (n, K) EJS − JS = Σᵢ ρᵢ Σᵧ pᵢ(y) log(mixture(y) / mixture without i (y)), for i in `top`."""
    result, mixture = np.zeros(rival_clean_mass.shape), np.empty(len(masks))
    for y in range(2):
        if_clean, if_contaminated = np.abs(1 - y - rates[:, 0]), np.abs(1 - y - rates[:, 1])
        for row in range(len(belief)):
            best = leader[row]
            leader_mass, rival_mass = belief[row, best], error[row]
            for k in range(len(masks)):
                p_clean = min(rival_clean_mass[row, k], 1.0)
                rival_mixture = p_clean * if_clean[k] + (1 - p_clean) * if_contaminated[k]
                joint = leader_mass * _select_value(masks[k] & best, if_contaminated[k], if_clean[k])
                mixture[k] = max(joint + rival_mass * rival_mixture, _TINY)
                result[row, k] += joint * log(max(mixture[k] / max(rival_mixture, _TINY), _TINY))
            for i in top[row]:
                weight = belief[row, i]
                if i == best or weight < 1e-20:
                    continue
                for k in range(len(masks)):
                    joint = weight * _select_value(masks[k] & i, if_contaminated[k], if_clean[k])
                    result[row, k] += joint * log(mixture[k] * (1 - weight) / max(mixture[k] - joint, _TINY))
    return result


@compile_kernel
def _select_value(condition: int, if_true: float, if_false: float) -> float:
    """A select whose operands are both loaded already, which lets the calling loop vectorise."""
    return if_true if condition else if_false
