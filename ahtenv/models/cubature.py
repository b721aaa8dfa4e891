"""Empirical cubature: a few weighted branches that approximate a multivariate outcome distribution.

A grid over the outcomes would be far too large. Instead many outcomes are sampled, and a few are weighted to match
the expected distortion of the whole sample, for the forecasts that the Markov chain can produce. Non-negative least
squares selects at most as many nodes as it has equations.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy.optimize import nnls
from scipy.special import ndtri
from scipy.stats import qmc
from threadpoolctl import threadpool_limits

from ..core.arrays import Floats, Ints

SAMPLE_COUNT = 8192  # outcomes per experiment, over all states
CANDIDATE_COUNT = 768  # of those, the ones that can become nodes
FULL_SIZE_EXPERIMENT_COUNT = 256  # with more experiments, both counts shrink in proportion, down to a quarter
FORECASTS_PER_EQUATION = 4


def build_cubature(
    simulate: Callable[[int, Ints, Floats], Floats], experiment_count: int, dimension: int, transition: Floats
) -> Floats:
    """Return (K, M, Y) P(branch | experiment, state), padded with zeros, for the (M, M) `transition` matrix.

    `simulate(experiment, states, normals)` returns the (n, M) log-likelihoods of the outcomes that (n,) states
    generate from (n, `dimension`) standard normals. K is `experiment_count`.
    """
    m, rng = len(transition), np.random.default_rng(0)
    fraction = np.clip(FULL_SIZE_EXPERIMENT_COUNT / experiment_count, 0.25, 1)
    samples_per_state = 1 << int(np.log2(max(fraction * SAMPLE_COUNT // m, 64)))
    candidates_per_state = max(int(fraction * CANDIDATE_COUNT) // m, 8)
    normals = np.vstack([ndtri(qmc.Sobol(dimension, seed=rng).random(samples_per_state) + 2.0**-31) for _ in range(m)])
    rank = min(12 + 2 * m, 64)  # the number of distortion equations; each state's total adds one equation
    states = np.arange(m).repeat(samples_per_state)
    # Forecasts from beliefs that range from concentrated to diffuse.
    forecast_count = FORECASTS_PER_EQUATION * rank
    weights = np.exp(rng.standard_normal((forecast_count, m)) * rng.uniform(1, 8, (forecast_count, 1)))
    forecasts = weights / weights.sum(axis=1, keepdims=True) @ transition
    table = np.zeros((experiment_count, m, m + rank))
    with threadpool_limits(1):  # on matrices this small, BLAS threads cost several times the work
        for experiment in range(experiment_count):
            log_likelihoods = simulate(experiment, states, normals)
            maxima = log_likelihoods.T.copy().max(axis=0)  # a short last axis is slow to reduce
            likelihoods = np.exp(log_likelihoods - maxima[:, None])
            likelihoods /= likelihoods.sum(axis=1, keepdims=True)
            nodes = _select_nodes(likelihoods, forecasts, rank, candidates_per_state, rng)
            table[experiment, :, : len(nodes)] = (nodes / nodes.sum(axis=0)).T
    return table


def _select_nodes(likelihoods: Floats, forecasts: Floats, rank: int, count_per_state: int, rng: Generator) -> Floats:
    """Return (Y, M) weighted rows of the (N, M) normalised `likelihoods` that approximate all N."""
    likelihoods32, forecasts32 = likelihoods.astype(np.float32), forecasts.T.astype(np.float32)
    likelihoods32[likelihoods32 < 1e-12] = 0
    probabilities = likelihoods32 @ forecasts32 + np.float32(1e-20)
    distortions = probabilities - likelihoods32**2 @ forecasts32**2 / probabilities
    importance = distortions.sum(axis=1) / probabilities.sum(axis=1) + 0.01
    # Weighted sampling without replacement, stratified by state, which favours ambiguous outcomes.
    m = likelihoods.shape[1]
    keys = (rng.exponential(size=len(likelihoods)) / importance).reshape(m, -1)
    rows = (np.argpartition(keys, count_per_state)[:, :count_per_state] + keys.shape[1] * np.arange(m)[:, None]).ravel()
    candidate_distortions = distortions[rows].astype(np.float64)
    basis = np.linalg.eigh(candidate_distortions.T @ candidate_distortions)[1][:, -rank:]
    equations = np.vstack([likelihoods[rows].T, (candidate_distortions @ basis).T])
    targets = np.append(likelihoods.mean(axis=0), distortions.mean(axis=0, dtype=np.float64) @ basis)
    weights = nnls(equations, targets, maxiter=100 * len(targets))[0]
    return (weights[:, None] * likelihoods[rows])[weights > 0]
