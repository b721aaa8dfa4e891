"""The compiled arithmetic of Bayes' rule.

Each pass is one loop without branches or library calls, so that the compiler can vectorise it. `unroll` is a tuple
as long as a row, or empty. Its length is part of its type, so loops over short rows are unrolled.
"""

from math import inf
from typing import Any

import numpy as np

from .arrays import Floats, Ints, compile_kernel, compile_reordering_kernel
from .elementary import exp, log, log1p

TIE_TOLERANCE = 1e-12  # log-weights this close differ only by rounding; the lowest index is the leader
TILE_SIZE = 1024  # entries per tile, so that each pass reads the previous pass's results from the CPU cache

UnrollHint = tuple[Any, ...]


def make_unroll_hint(hypothesis_count: int) -> UnrollHint:
    """Return the `unroll` argument for rows of `hypothesis_count` entries."""
    return (0,) * hypothesis_count * (hypothesis_count <= 4)


@compile_kernel
def condition_beliefs(
    log_prior: Floats,
    log_likelihood: Floats,
    log_belief: Floats,
    belief: Floats,
    rivals: Floats,
    leader: Ints,
    log_odds: Floats,
    log_evidence: Floats,
    unroll: UnrollHint,
) -> None:
    """Write the posteriors of `log_prior` and `log_likelihood` to the other arrays. See `belief.compute_posterior`."""
    count, m = len(log_belief), len(unroll) or log_belief.shape[1]
    branch_count, tile_rows = count // max(len(log_prior), 1), TILE_SIZE // m + 1
    is_possible = np.empty(tile_rows, np.bool_)
    for start in range(0, count, tile_rows):
        tile = slice(start, start + tile_rows)
        weights, log_factors = log_belief[tile], log_likelihood[tile]
        for row in range(len(weights)):
            parent, has_mass = np.uint64((start + row) // branch_count if branch_count > 1 else start + row), False
            for i in range(m):
                weights[row, i] = log_prior[parent, i] + log_factors[row, i]
                has_mass |= weights[row, i] > -inf
            is_possible[row] = has_mass
            if not has_mass:
                for i in range(m):
                    weights[row, i] = log_prior[parent, i]
        normalise_beliefs(weights, belief[tile], rivals[tile], leader[tile], log_odds[tile], log_evidence[tile], unroll)
        for row in range(len(weights)):
            if not is_possible[row]:
                log_evidence[start + row] = -inf


@compile_kernel
def normalise_beliefs(
    z: Floats, belief: Floats, rivals: Floats, leader: Ints, log_odds: Floats, log_total: Floats, unroll: UnrollHint
) -> None:
    """Normalise the (n, M) log-weights `z` in place, and write the other `State` fields and (n,) log Σ exp z."""
    count, m = len(z), len(unroll) or z.shape[1]
    _find_leaders(z, rivals, leader, log_odds, log_total, unroll)
    flat = rivals.ravel()
    for k in range(len(flat)):
        flat[k] = exp(flat[k])

    # The rivals are summed on the runner-up's scale, where they cannot all underflow.
    rival_scales, log_shifts, errors = np.empty(count), np.empty(count), np.empty(count)
    _sum_rows(rivals, rival_scales, unroll)
    for row in range(count):
        total = max(rival_scales[row], 1.0)
        rival_scales[row] = 1 / total
        log_odds[row] -= log(total)
    for row in range(count):
        errors[row] = exp(-log_odds[row])
    for row in range(count):
        log_shifts[row] = log1p(errors[row])
        errors[row] /= 1 + errors[row]

    for row in range(count):
        top, maximum, log_shift = leader[row], log_total[row], log_shifts[row]
        scale, error = rival_scales[row], errors[row]
        for i in range(m):
            z[row, i] = (z[row, i] - maximum) - log_shift
        for i in range(m):
            rivals[row, i] = rival = rivals[row, i] * scale
            belief[row, i] = rival * error
        belief[row, np.uint64(top)], log_total[row] = 1 - error, maximum + log_shift


@compile_kernel
def compute_confidence(
    log_belief: Floats, belief: Floats, leader: Ints, log_odds: Floats, unroll: UnrollHint
) -> Floats:
    """Return (n,) C(ρ) = Σ ρᵢ log(ρᵢ / (1 − ρᵢ)). The leader's term uses `log_odds`, since 1 − ρ cancels."""
    terms, result = np.empty(belief.shape), np.empty(len(belief))
    flat, rho, z = terms.ravel(), belief.ravel(), log_belief.ravel()
    for k in range(len(flat)):
        flat[k] = rho[k] * (max(z[k], -1e300) - log(max(1 - rho[k], 1e-300)))
    for row in range(len(result)):
        top = np.uint64(leader[row])
        terms[row, top] = belief[row, top] * log_odds[row]
    _sum_rows(terms, result, unroll)
    return result


@compile_reordering_kernel
def _find_leaders(z: Floats, offsets: Floats, leader: Ints, margin: Floats, maxima: Floats, unroll: UnrollHint) -> None:
    """Write each row's `leader`, `maxima` and `margin` over the runner-up, and the `offsets` from the runner-up."""
    m = len(unroll) or z.shape[1]
    for row in range(len(z)):
        first, top, second = -inf, m, -inf
        for i in range(m):
            first = max(first, z[row, i])
        for i in range(m):
            top = min(top, i if z[row, i] >= first - TIE_TOLERANCE else m)
        for i in range(m):
            second = max(second, -inf if i == top else z[row, i])
        base = max(second, -1e308)
        for i in range(m):
            offsets[row, i] = (-inf if i == top else z[row, i]) - base
        first = z[row, np.uint64(top)]
        leader[row], maxima[row], margin[row] = top, first, first - second


@compile_reordering_kernel
def _sum_rows(terms: Floats, sums: Floats, unroll: UnrollHint) -> None:
    for row in range(len(terms)):
        total = 0.0
        for i in range(len(unroll) or terms.shape[1]):
            total += terms[row, i]
        sums[row] = total
