"""The penalties for an error at which a policy is validated, and the one that `fit` suggests."""

from collections.abc import Mapping

import numpy as np

from ..core.arrays import Floats, Ints
from ..objectives.base import get_positive_costs
from .predictions import Predictions

GAIN_FRACTION = 0.9  # the suggested penalty attains this fraction of the accuracy that the tests can add


def list_penalties(costs: Floats, max_ratio: float) -> list[float]:
    """Return round multiples of the least positive cost, up to `max_ratio` times the sum of `costs`."""
    costs = costs[costs > 0] if costs.any() else get_positive_costs(costs)
    unit = costs.min()
    limit = max_ratio * costs.sum() / unit * (1 + 1e-9)
    multiples = (digit * 10**decade for decade in range(int(np.log10(limit)) + 1) for digit in (1, 2, 3, 5))
    return [float(f"{multiple * unit:.12g}") for multiple in multiples if 2 <= multiple <= limit]


def suggest_penalty(tradeoffs: Mapping[float, Predictions], class_sizes: Ints) -> float:
    """Return the first penalty in `tradeoffs` with `GAIN_FRACTION` of the best gain, or within a standard error.

    The gain in accuracy is measured from that of predicting the largest of `class_sizes`.
    """
    best, baseline = max(each.accuracy for each in tradeoffs.values()), class_sizes.max() / class_sizes.sum()
    tolerance = max((1 - GAIN_FRACTION) * (best - baseline), np.sqrt(best * (1 - best) / class_sizes.sum()))
    return min(penalty for penalty, predictions in tradeoffs.items() if predictions.accuracy >= best - tolerance)
