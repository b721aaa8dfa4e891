"""The Jensen–Shannon divergences of experiments under a belief. Equation numbers are those of Javidi's tutorial."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..belief import State, make_state, safe_log
from ..core.arrays import Floats, Ints, compile_kernel, compile_reordering_kernel
from ..core.elementary import log, log1p
from ..core.validation import check_distribution
from .divergences import TINY, entropy


def js(state: State | ArrayLike, table: ArrayLike) -> Floats:
    """Return (n, K) JS(ρ, a) = Σᵢ ρᵢ D(pᵢ ‖ Σⱼ ρⱼ pⱼ), the mutual information of each experiment (eq. 16).

    `table` is (K, M, Y) P(outcome | experiment, hypothesis). `state` is a `State`, (n, M) beliefs, or one (M,) belief
    for a (K,) result.
    """
    return _validate_and_score(Scorer.js, state, table)


def ejs(state: State | ArrayLike, table: ArrayLike) -> Floats:
    """Return (n, K) EJS(ρ, a) = Σᵢ ρᵢ D(pᵢ ‖ Σⱼ≠ᵢ ρⱼ pⱼ / (1 − ρᵢ)), the expected gain in confidence (eq. 20).

    `state` and `table` are as in `js`. The infinite log-ratio of a conclusive outcome is capped at about 708 nats,
    the limit of a float64 probability. Such experiments rank first, ordered by the probability of that outcome.
    """
    return _validate_and_score(Scorer.ejs, state, table)


class Scorer:
    """Computes `js` and `ejs` for one (K, M, Y) `table`, stored with the experiment and outcome axes contiguous."""

    def __init__(self, table: Floats) -> None:
        self._table = np.ascontiguousarray(table.transpose(1, 0, 2)).reshape(table.shape[1], -1)  # (M, K·Y)
        self._entropies = np.ascontiguousarray(entropy(table).T)  # (M, K)

    def js(self, state: State) -> Floats:
        return _compute_js(state.rivals, state.leader, state.error, self._table, self._entropies)

    def ejs(self, state: State) -> Floats:
        return _compute_ejs(state.belief, state.rivals, state.leader, self._table, self._entropies)


def _validate_and_score(score: Callable[[Scorer, State], Floats], state: Any, table: ArrayLike) -> Floats:
    if isinstance(state, State) and isinstance(table, np.ndarray):
        return score(Scorer(table), state)
    table = check_distribution("table", table, experiment=None, hypothesis=None, outcome=None)
    beliefs = state.belief if isinstance(state, State) else state
    rows = check_distribution("belief", np.atleast_2d(beliefs), row=None, hypothesis=table.shape[1])
    empty = np.zeros((len(rows), 0), np.float32)
    state = make_state(safe_log(rows), np.zeros(len(rows), np.int64), empty.astype(bool), empty)
    return score(Scorer(table), state).reshape(*np.shape(beliefs)[:-1], -1)


@compile_kernel
def _compute_js(rivals: Floats, leader: Ints, error: Floats, table: Floats, entropies: Floats) -> Floats:
    """Return H(Σ ρⱼ pⱼ) − Σ ρⱼ H(pⱼ), with both terms relative to the leader's entropy.

    The result is of the order of the leader's error, so it would otherwise be lost to rounding below 1e-16.
    """
    result = np.empty((len(rivals), entropies.shape[1]))
    mixture, terms = np.empty(table.shape[1]), np.empty(table.shape[1])
    for row in range(len(rivals)):
        top, epsilon = np.uint64(leader[row]), error[row]
        _mix_rows(rivals, row, table, mixture)
        for k in range(len(terms)):
            p = table[top, k]
            change = epsilon * (mixture[k] - p)
            terms[k] = change * log(max(p + change, TINY)) + p * log1p(change / max(p, TINY))
        for a in range(result.shape[1]):
            result[row, a] = 0.0
        for j in range(len(entropies)):
            for a in range(result.shape[1]):
                result[row, a] -= epsilon * rivals[row, j] * (entropies[j, a] - entropies[top, a])
        _subtract_outcomes(result, row, terms)
    return result


@compile_kernel
def _compute_ejs(belief: Floats, rivals: Floats, leader: Ints, table: Floats, entropies: Floats) -> Floats:
    """The mixture without i is a prefix sum plus a suffix sum, which avoids the cancellation of a subtraction."""
    m, width = table.shape
    result, suffix = np.zeros((len(belief), entropies.shape[1])), np.zeros(table.shape)
    prefix, terms = np.empty(width), np.empty(width)
    for row in range(len(belief)):
        top = np.uint64(leader[row])
        _mix_rows(rivals, row, table, terms)
        for k in range(width):
            terms[k], prefix[k] = belief[row, top] * table[top, k] * log(max(terms[k], TINY)), 0.0
        for i in range(m - 1, 0, -1):
            _add_scaled(suffix[i - 1], suffix[i], belief[row, i], table[i])
        for i in range(m):
            weight, scale = belief[row, i], 1 / (1 - belief[row, i])
            if i != leader[row] and weight > 1e-20:
                for k in range(width):
                    terms[k] += weight * table[i, k] * log(max((prefix[k] + suffix[i, k]) * scale, TINY))
            for k in range(width):
                prefix[k] += weight * table[i, k]
            for a in range(result.shape[1]):
                result[row, a] -= weight * entropies[i, a]
        _subtract_outcomes(result, row, terms)
    return result


@compile_kernel
def _add_scaled(out: Floats, start: Floats, weight: float, table: Floats) -> None:
    for k in range(len(out)):
        out[k] = start[k] + weight * table[k]


@compile_kernel
def _mix_rows(weights: Floats, row: int, table: Floats, mixture: Floats) -> None:
    for k in range(len(mixture)):
        mixture[k] = 0.0
    for j in range(len(table)):
        weight = weights[row, j]
        for k in range(len(mixture)):
            mixture[k] += weight * table[j, k]


@compile_reordering_kernel
def _subtract_outcomes(result: Floats, row: int, terms: Floats) -> None:
    """Subtract each experiment's `terms` from its entry in `result[row]`, and clamp rounding errors at 0."""
    outcome_count = len(terms) // result.shape[1]
    for a in range(result.shape[1]):
        total = 0.0
        for y in range(outcome_count):
            total += terms[np.uint64(a * outcome_count + y)]
        result[row, a] = max(result[row, a] - total, 0.0)
