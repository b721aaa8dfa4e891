"""Gaussian outcomes: the exact density for the filter, and quadrature nodes for look-ahead."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logsumexp, ndtr, ndtri

from ..belief import State
from ..core.arrays import Array, Floats, Ints
from ..core.validation import MAX_ENTRIES
from .base import Model

NODE_COUNTS = (8, 12, 16, 24, 32, 48, 64, 96, 128)
NODE_TOLERANCE = 0.01  # on each hypothesis's standardised mass, mean and variance
SD_INFLATION = 2.0  # nodes follow a wider mixture than the outcomes do, so that they cover the tails


@dataclass(frozen=True, eq=False, kw_only=True)
class Gaussian(Model):
    """A model whose outcome is one normally distributed number."""

    means: Floats  # (K, M)
    sds: Floats  # (K, M)

    matches_branches = True

    def sample(self, state: State, experiments: Ints, truth: Array, uniforms: Floats) -> Array:
        return self.means[experiments, truth] + self.sds[experiments, truth] * ndtri(uniforms[:, 0])

    def log_likelihood(self, state: State, experiments: Ints, outcomes: Array) -> Floats:
        return _compute_log_density(outcomes[:, None], self.means[experiments], self.sds[experiments])

    def encode_outcomes(self, outcomes: Array) -> Floats:
        scale = np.sqrt(self.means.var() + np.mean(self.sds**2))
        return np.tanh((outcomes[:, None] - self.means.mean()) / (2 * scale))

    def compute_divergences(self, hypothesis: int) -> Floats:
        mean, sd = self.means[:, hypothesis, None], self.sds[:, hypothesis, None]
        ratio = (sd / self.sds) ** 2
        return np.maximum(ratio - 1 - np.log(ratio) + ((mean - self.means) / self.sds) ** 2, 0) / 2

    @cached_property
    def log_branches(self) -> Floats:
        return _build_quadrature(self.means, self.sds)


def _compute_log_density(outcomes: Floats, means: Floats, sds: Floats) -> Floats:
    """Return the Gaussian log-density of `outcomes`, without the constant −log √(2π)."""
    return -0.5 * ((outcomes - means) / sds) ** 2 - np.log(sds)


def _build_quadrature(means: Floats, sds: Floats) -> Floats:
    """Return (K, M, Y) log-probabilities of nodes that all hypotheses share, for (K, M) `means` and `sds`.

    The nodes are evenly spaced quantiles of a mixture g of the hypotheses, weighted by 1 / g: the
    midpoint rule after a change of variable. Y is the smallest count that integrates each Gaussian well.
    """
    mean, sd = means[:, :, None], sds[:, :, None]
    wide_sd = SD_INFLATION * sd
    for node_count in NODE_COUNTS:
        levels = (np.arange(node_count) + 0.5) / node_count
        low, high = (mean - 4 * wide_sd).min(axis=1, keepdims=True), (mean + 4 * wide_sd).max(axis=1, keepdims=True)
        for _ in range(50):  # bisection
            nodes = (low + high) / 2
            is_below = ndtr((nodes - mean) / wide_sd).mean(axis=1, keepdims=True) < levels
            low, high = np.where(is_below, nodes, low), np.where(is_below, high, nodes)
        log_mixture = logsumexp(_compute_log_density(nodes, mean, wide_sd), 1, b=1 / means.shape[1], keepdims=True)
        log_weights = _compute_log_density(nodes, mean, sd) - log_mixture - np.log(node_count)
        weights, z = np.exp(log_weights), (nodes - mean) / sd
        error = max(np.abs((weights * z**k).sum(axis=2) - moment).max() for k, moment in enumerate((1, 0, 1)))
        if error < NODE_TOLERANCE or 2 * weights.size > MAX_ENTRIES:
            break
    return log_weights - logsumexp(log_weights, axis=2, keepdims=True)
