"""The result of every stopping threshold, from one rollout that continues to the lowest."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from .arrays import Floats, Ints


class StoppingPoint(NamedTuple):
    """A step at which n episodes could stop."""

    episodes: Ints  # (n,) distinct episode indices
    risks: Floats  # (n,) compared with the thresholds; −∞ at an episode's last point
    values: Floats  # (n, ...) the statistics of stopping here


def sweep_thresholds(thresholds: Floats, points: Iterable[StoppingPoint], episode_count: int) -> Floats:
    """Return (episode_count, T, ...) the `values` at each episode's first point with a risk ≤ each threshold.

    `thresholds` is (T,) and descending, and `points` are in step order.
    """
    passed_counts, crossings = np.zeros(episode_count, np.int64), []
    for episodes, risks, values in points:
        new_counts = np.searchsorted(-thresholds, -risks, side="right") - passed_counts[episodes]
        has_crossed = new_counts > 0
        passed_counts[episodes[has_crossed]] += new_counts[has_crossed]
        crossings.append((episodes[has_crossed], new_counts[has_crossed], values[has_crossed]))
    episodes, counts, values = map(np.concatenate, zip(*crossings, strict=True))
    order = episodes.argsort(kind="stable")
    table: Floats = values[order].repeat(counts[order], axis=0)
    return table.reshape(episode_count, len(thresholds), *values.shape[1:])
