from itertools import product

import numpy as np
import pytest
from scipy.stats import binom

import ahtenv
from ahtenv import information as info
from ahtenv_agents import make_policy
from ahtenv_agents.estimation.exact import enumerate_beliefs

HEALTHY, ANOMALOUS = np.array([0.8, 0.2]), np.array([0.3, 0.7])


def test_entropy_bound_matches_theorem_4():
    table, penalty, m = np.random.default_rng(0).dirichlet(np.ones(2), (3, 5)), 12, 5
    rate = max(map(info.capacity, table)) / np.log(2)
    alpha = (m - 1) / (m - 1 + 2 ** (penalty * rate))
    bits = np.log2(m) - info.entropy([alpha, 1 - alpha]) / np.log(2) - alpha * np.log2(m - 1)
    assert info.entropy_lower_bound(table, penalty) == pytest.approx(bits / rate + alpha * penalty)


def test_ejs_cost_matches_bounds_and_asymptotes():
    table, costs = [[[0.8, 0.2], [0.2, 0.8]]], {}
    for penalty in (1e3, 1e9):
        policy = make_policy("ejs", ahtenv.make_problem("AHTStopping-v0", likelihoods=table, penalty=penalty))
        costs[penalty] = -enumerate_beliefs(policy).totals[0]
        assert info.entropy_lower_bound(table, penalty) < costs[penalty] < info.ejs_upper_bound(table, penalty)
    for bound in (info.asymptotic_lower_bound, info.asymptotic_two_phase_lower_bound, info.asymptotic_upper_bound):
        assert bound(table, 1e9) - bound(table, 1e3) == pytest.approx(costs[1e9] - costs[1e3], rel=0.02)
    assert info.asymptotic_upper_bound(table, 1e3, mixtures=False) == pytest.approx(np.log(4e3) / info.c1(table[0]))


@pytest.mark.parametrize("epsilon", [0.02, 0.1, 0.3])
def test_converses_bound_optimal_test(epsilon):
    """The optimal test after reading each of two components n times, by the Neyman–Pearson lemma."""
    n = 400
    healthy, anomalous = (binom.pmf(np.arange(n + 1), n, p) for p in (0.2, 0.3))
    null, alternative = (
        np.outer(healthy, healthy).ravel(),
        (np.outer(healthy, anomalous) + np.outer(anomalous, healthy)).ravel() / 2,
    )
    order = np.argsort(alternative / (null + 1e-300))
    achieved = -np.log(np.interp(1 - epsilon, null[order].cumsum(), alternative[order].cumsum()))
    arguments = [0.8, 0.2], [0.7, 0.3], 2, 2 * n, epsilon
    assert achieved < info.strong_converse(*arguments) <= info.berry_esseen_converse(*arguments)
    assert achieved < info.weak_converse(info.kl(*arguments[:2]) / 2, 2 * n, epsilon)
    assert info.strong_converse(*arguments) < achieved + 6


def test_quantiles_match_enumeration():
    p, q = np.array([0.5, 0.3, 0.2]), np.array([0.1, 0.3, 0.6])
    paths = np.array(list(product(range(3), repeat=6)))
    sums, probabilities = np.log(p / q)[paths].sum(axis=1) / 4, p[paths].prod(axis=1)
    low, high = np.quantile(sums, [0.05, 0.2], weights=probabilities, method="inverted_cdf")
    assert info.strong_converse(p, q, 4, 6, 0.1) == pytest.approx(high + np.log(10), abs=1e-4)
    assert info.asymptotic_strong_achievability(p, q, 4, 6, 0.1) == pytest.approx(low, abs=1e-4)


def test_berry_esseen_converges_to_exact_quantiles():
    arguments = HEALTHY, ANOMALOUS, 8, 200_000, 0.2
    lower, upper = info.asymptotic_berry_esseen_achievability(*arguments), info.berry_esseen_converse(*arguments)
    assert lower < info.asymptotic_strong_achievability(*arguments) < info.strong_converse(*arguments) < upper
    assert upper < 1.01 * lower
