"""95% confidence intervals."""

from math import isqrt
from typing import NamedTuple, Self

import numpy as np
from scipy.special import betaincinv, stdtrit

from ahtenv.core.arrays import Floats

Z95 = 1.959964

type Limits = tuple[float, float]  # the minimum and the maximum assumed size of an unsampled deviation


class MeanEstimate(NamedTuple):
    """The mean of independent episodes, with a score interval that allows for rare ones.

    If episodes that deviate by up to R are under-sampled enough to shift the mean by e, the variance σ² is
    understated by up to e R. Each end of the interval therefore solves e² = (t² σ² + z² e R) / n. Without
    outliers that is Student's interval, and for rare events of one size it is Wilson's.
    """

    mean: float
    variance: float
    episode_count: int
    ranges: tuple[float, float]  # R below and above the mean
    slack: float  # a bound on any bias

    @classmethod
    def from_values(cls, values: Floats, slack: float = 0.0, below: Limits = (0, 0), above: Limits = (0, 0)) -> Self:
        """Summarise (n,) `values`. Each R is extrapolated from a tail, within `below` or `above`, and covers them."""
        mean = float(values.mean())
        ranges = _estimate_range(mean - values, below), _estimate_range(values - mean, above)
        return cls(mean, float(values.var(ddof=1)), len(values), ranges, slack)

    @property
    def interval(self) -> tuple[float, float]:
        student_width = stdtrit(self.episode_count - 1, 0.975) * np.sqrt(self.variance / self.episode_count)
        shifts = Z95**2 * np.array(self.ranges) / (2 * self.episode_count)
        below, above = (shifts + np.hypot(shifts, student_width) + self.slack).tolist()
        return self.mean - below, self.mean + above

    @property
    def half_width(self) -> float:
        """The distance from the mean to the further end of the interval."""
        low, high = self.interval
        return max(self.mean - low, high - self.mean)

    def get_required_episodes(self, half_width: float) -> float:
        """Return the number of episodes that give `half_width`, or ∞ if `slack` alone is as large."""
        if (remaining := half_width - self.slack) <= 0:
            return np.inf
        return Z95**2 * (self.variance / remaining + max(self.ranges)) / remaining


def compute_mean_interval(values: Floats, slack: float = 0.0) -> tuple[float, float]:
    """Return Student's interval for the mean of two or more independent `values`, widened by `slack`."""
    mean = values.mean()
    half_width = stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / np.sqrt(len(values)) + slack
    return float(mean - half_width), float(mean + half_width)


def compute_rate_interval(events: Floats) -> tuple[float, float]:
    """Return the Clopper–Pearson interval for the mean of the (n,) indicators `events`. It is valid if all are 0.

    If at least 30 entries are fractions, as for episodes with many decisions, return Student's interval.
    """
    if np.count_nonzero(events % 1) >= 30:
        low, high = compute_mean_interval(events)
        return max(low, 0.0), min(high, 1.0)
    event_count, non_event_count = events.sum(), len(events) - events.sum()
    low = betaincinv(event_count, non_event_count + 1, 0.025) if event_count else 0.0
    high = betaincinv(event_count + 1, non_event_count, 0.975) if non_event_count else 1.0
    return float(low), float(high)


def _estimate_range(deviations: Floats, limits: Limits) -> float:
    """Under a power law, largest × (largest / √n-th largest)² predicts the largest of n² deviations."""
    rank = isqrt(len(deviations))
    reference, largest = np.partition(deviations, (-rank, -1))[[-rank, -1]].tolist()
    reference = max(reference, float(np.abs(deviations).mean()))
    extrapolated = largest * (largest / reference) ** 2 if reference else 0.0
    return float(max(largest, limits[0], min(extrapolated, limits[1])))
