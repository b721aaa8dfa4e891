"""The distribution of odour hits around a source in isotropic turbulence (Loisy and Eloy 2022)."""

from dataclasses import dataclass
from math import ceil

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaln, hyp1f1, k0e

from ...core.arrays import Floats

_RANGE = 50  # in dispersion lengths; the hit rate beyond it is below 1e-22 of the emission rate


@dataclass(frozen=True)
class HitDistribution:
    """A Poisson count of hits, censored at `hit_levels` − 1. Distances are in cells, and must be at least 1."""

    dispersion_length: float  # λ
    emission_rate: float  # R
    hit_levels: int  # L

    def compute_log_means(self, distances: ArrayLike) -> Floats:
        """Return log μ(d) at `distances`, where μ(d) = R K₀(d / λ) / ln 2λ."""
        scaled = np.divide(distances, self.dispersion_length)
        return np.log(self.emission_rate * k0e(scaled) / np.log(2 * self.dispersion_length)) - scaled

    def compute_log_probabilities(self, distances: Floats) -> Floats:
        """Return (L, D) log P(level | distance) at the (D,) `distances`. Every entry is finite."""
        log_means, levels = self.compute_log_means(distances), np.arange(self.hit_levels)[:, None]
        result = levels * log_means - np.exp(log_means) - gammaln(levels + 1)
        # P(N ≥ k) = P(N = k) ₁F₁(1; k + 1; μ), whose logarithm does not underflow far from the source.
        result[-1] += np.log(hyp1f1(1, self.hit_levels, np.exp(log_means)))
        return result

    def compute_first_hit_probabilities(self) -> Floats:
        """Return (L − 1,) P(level | level > 0) for a source that is uniform on the unbounded plane."""
        radii = np.arange(1.0, ceil(_RANGE * self.dispersion_length))
        weights = np.exp(self.compute_log_probabilities(radii)[1:]) @ radii  # the ring r ± ½ has area 2πr
        return weights / weights.sum()
