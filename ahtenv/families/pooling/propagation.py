"""Belief propagation over people and pools.

Loopy propagation double-counts evidence around short cycles, which adaptive testing creates whenever it splits a
positive pool or repeats a test. So each distinct pool is a variable here: the OR of the largest pools inside it and
of its other members. Nested and repeated pools then form a tree, on which the result is exact. Messages are the
odds that a node is contaminated.
"""

from math import exp

import numpy as np

from ...core.arrays import Floats, Ints, compile_kernel
from .record import WORD_BITS

MAX_SWEEPS = 60
TOLERANCE = 1e-4  # on the relative change of every message
_MAX_ODDS = 1e30  # represents certainty


@compile_kernel
def propagate_beliefs(prior_odds: Floats, masks: Ints, log_ratios: Floats, queries: Ints) -> tuple[Floats, Floats]:
    """Return the (n, people) posterior odds, and the probability that each of the (n, Q, words) `queries` is clean.

    `prior_odds` is (n, people), and `masks` (n, T, words) holds the tested pools. `log_ratios` is (n, T): each
    test's log-likelihood ratio of contaminated to clean, and 0 in a slot without a result.
    """
    odds, p_clean, person_count = np.empty(prior_odds.shape), np.empty(queries.shape[:2]), prior_odds.shape[1]
    for row in range(len(prior_odds)):
        evidence, starts, children = _build_graph(prior_odds[row], masks[row], log_ratios[row])
        beliefs, upward = _pass_messages(person_count, evidence, starts, children)
        odds[row] = beliefs[:person_count]
        for q in range(queries.shape[1]):
            p_clean[row, q] = _query_pool(queries[row, q], person_count, beliefs, upward, starts, children)
    return odds, p_clean


@compile_kernel
def _build_graph(prior_odds: Floats, masks: Ints, log_ratios: Floats) -> tuple[Floats, Ints, Ints]:
    """Nodes are people, then pools by size. Return their evidence, and pool p's children[starts[p] : starts[p + 1]]."""
    person_count, word_count, tests = len(prior_odds), masks.shape[1], np.flatnonzero(log_ratios)
    sizes = np.zeros(len(tests), np.int64)
    for index, slot in enumerate(tests):
        for word in masks[slot]:
            while word:
                sizes[index], word = sizes[index] + 1, word & (word - 1)

    log_evidence, pools = np.zeros(person_count + len(tests)), np.empty((len(tests), word_count), np.int64)
    starts, children = np.zeros(len(tests) + 1, np.int64), np.empty(sizes.sum(), np.int64)
    pool_count, uncovered = 0, np.empty(word_count, np.int64)
    for t in np.argsort(sizes, kind="mergesort"):
        uncovered[:] = masks[tests[t]]
        end = starts[pool_count]
        for inner in range(pool_count - 1, -1, -1):
            extra_bits = 0
            for w in range(word_count):
                extra_bits |= pools[inner, w] & ~uncovered[w]
            if not extra_bits:
                for w in range(word_count):
                    uncovered[w] ^= pools[inner, w]
                children[end], end = person_count + inner, end + 1
        for w in range(word_count):
            word, person = uncovered[w], w * WORD_BITS
            while word:
                if word & 1:
                    children[end], end = person, end + 1
                word, person = word >> 1, person + 1
        if end == starts[pool_count] + 1:  # one person, or a repeated pool
            log_evidence[children[end - 1]] += log_ratios[tests[t]]
        else:
            pools[pool_count], log_evidence[person_count + pool_count] = masks[tests[t]], log_ratios[tests[t]]
            pool_count += 1
            starts[pool_count] = end

    evidence = np.ones(person_count + pool_count)
    for node in range(len(evidence)):
        if log_evidence[node]:
            evidence[node] = _clip_odds(exp(log_evidence[node]), _MAX_ODDS)
    evidence[:person_count] *= prior_odds
    return evidence, starts[: pool_count + 1], children[: starts[pool_count]]


@compile_kernel
def _pass_messages(person_count: int, evidence: Floats, starts: Ints, children: Ints) -> tuple[Floats, Floats]:
    """Return each node's odds and each edge's message from the child, at convergence or after `MAX_SWEEPS`."""
    upward, downward, prefixes = np.empty(len(children)), np.ones(len(children)), np.empty(len(children))
    inside, beliefs = np.ones(len(evidence)), evidence.copy()  # `inside` is the odds from a pool's children
    for sweep in range(MAX_SWEEPS):
        max_change = 0.0
        for visit in range(2 * (len(starts) - 1)):  # from small pools to large, then back
            is_upward = visit < len(starts) - 1
            pool = visit if is_upward else 2 * len(starts) - 3 - visit
            node = person_count + pool
            outside, total, suffix = beliefs[node] / inside[node], 0.0, 0.0
            for edge in range(starts[pool], starts[pool + 1]):
                upward[edge], prefixes[edge] = beliefs[children[edge]] / downward[edge], total
                total = _combine_odds(total, upward[edge])
            inside[node] = max(total, 1e-100)
            beliefs[node] = outside * inside[node]
            if is_upward:
                continue
            for edge in range(starts[pool + 1] - 1, starts[pool] - 1, -1):
                siblings, suffix = _combine_odds(prefixes[edge], suffix), _combine_odds(suffix, upward[edge])
                message = _clip_odds(outside * (1 + siblings) / (1 + outside * siblings), _MAX_ODDS)
                max_change = max(max_change, abs(message - downward[edge]) / (message + downward[edge]))
                if sweep >= 8:  # damping stops a cycle from oscillating
                    message = np.sqrt(message * downward[edge])
                downward[edge], beliefs[children[edge]] = message, _clip_odds(upward[edge] * message, 1e150)
        if max_change < TOLERANCE:
            break
    return beliefs, upward


@compile_kernel
def _query_pool(mask: Ints, person_count: int, beliefs: Floats, upward: Floats, starts: Ints, children: Ints) -> float:
    """Return P(the pool `mask` is clean): a product over members, corrected for each tested pool's correlations."""
    conditional, result = np.ones(len(beliefs)), 1.0  # P(the node's part of `mask` is clean | it is contaminated)
    for person in range(person_count):
        if mask[person // WORD_BITS] >> person % WORD_BITS & 1:
            conditional[person], result = 0.0, result / (1 + beliefs[person])
    for pool in range(len(starts) - 1):
        total, compatible, independent = 0.0, 0.0, 1.0
        for edge in range(starts[pool], starts[pool + 1]):
            child, odds = children[edge], upward[edge]
            total, compatible = _combine_odds(total, odds), _combine_odds(compatible, odds * conditional[child])
            if conditional[child] < 1:
                independent *= (1 + beliefs[child] * conditional[child]) / (1 + beliefs[child])
        if compatible < total and independent > 0:
            node = person_count + pool
            conditional[node] = compatible / total
            result *= (1 + beliefs[node] * conditional[node]) / (1 + beliefs[node]) / independent
    return min(result, 1.0)


@compile_kernel
def _combine_odds(a: float, b: float) -> float:
    """Return the odds of the union of two independent events with odds `a` and `b`."""
    return min(a + b + a * b, 1e100)


@compile_kernel
def _clip_odds(odds: float, limit: float) -> float:
    return min(max(odds, 1 / limit), limit)
