"""One person's cost-to-go over the remaining rounds, by dynamic programming on their probability.

The person shares each pool, and its cost, with others of the same probability, and two people share at most one pool.
"""

from functools import cache
from math import comb
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ahtenv.core.arrays import Floats, Ints
from ahtenv.families.pooling.limited import LimitedPlate
from ahtenv.families.pooling.loss import Misclassification
from ahtenv.objectives.base import get_positive_costs

from .design_search import LOG_ODDS, MAX_DEGREE

SIZE_COUNT = 24  # pool sizes that are tried, spaced geometrically
TRANSFER_COST = 0.002  # in units of the cheapest test, so that an aliquot that gains nothing is not taken

_PROBABILITIES = expit(LOG_ODDS)


class Approximation(NamedTuple):
    """Corrections to the objective of one round."""

    # The weight of an improbable person as a confounder of a pool. Below 1, it allows for the decoder, which explains
    # many of their results by their other pools.
    confounding: float = 1.0
    deferral: float = 1.0  # multiplies the cost-to-go after the round
    surcharge: float = 0.0  # on each pool, in units of the cheapest test, to fit the round's capacity

    def discount_probabilities(self, probabilities: Floats) -> Floats:
        """Return `probabilities` times a weight that rises from `confounding` at 0 to 1 at 1."""
        return probabilities * (self.confounding + (1 - self.confounding) * probabilities)


NO_CORRECTION = Approximation()


class Choices(NamedTuple):
    """The best use of the next round, for each of n probabilities."""

    values: Floats  # (n,) the cost-to-go
    pools: Ints  # (n, 3) the number of pools to join, their assay and their size


class PersonValues:
    """The dynamic programme for `model` and `loss`, on the grid `LOG_ODDS`."""

    def __init__(self, model: LimitedPlate, loss: Misclassification) -> None:
        self._person_count, self._loss = len(model.people), loss
        self.costs = get_positive_costs(model.costs[model.commit_actions[:, 1]])  # (assays,)
        self.max_sizes = np.array([assay.max_pool for assay in model.assays])
        sizes = range(self.max_sizes.max() + 1)
        self.rates = np.array([[assay.get_positive_rates(size) for size in sizes] for assay in model.assays])
        self._get_choices = cache(self._compute_choices)

    def get_table(self, horizon: int, aliquots: int, approximation: Approximation = NO_CORRECTION) -> Floats:
        """Return the (grid,) cost-to-go with `horizon` rounds and `aliquots` left."""
        return self._get_choices(horizon, min(aliquots, horizon * MAX_DEGREE), approximation).values

    def find_choices(self, log_odds: Floats, aliquots: Ints, horizon: int, approximation: Approximation) -> Choices:
        """Return the choices of n people with `log_odds` and `aliquots`, in the first of `horizon` rounds."""
        indices = np.rint(np.interp(log_odds, LOG_ODDS, np.arange(len(LOG_ODDS)))).astype(np.int64)
        values, pools = np.empty(len(indices)), np.empty((len(indices), 3), np.int64)
        levels = np.minimum(aliquots, horizon * MAX_DEGREE)
        for level in np.unique(levels).tolist():
            choices, rows = self._get_choices(horizon, level, approximation), levels == level
            values[rows], pools[rows] = choices.values[indices[rows]], choices.pools[indices[rows]]
        return Choices(values, pools)

    def _compute_choices(self, horizon: int, aliquots: int, approximation: Approximation) -> Choices:
        pools, unit = np.zeros((len(LOG_ODDS), 3), np.int64), self.costs.min()
        if not horizon:
            return Choices(self._loss.compute_person_risks(_PROBABILITIES), pools)
        values = approximation.deferral * self.get_table(horizon - 1, aliquots)
        other_is_negative = 1 - approximation.discount_probabilities(_PROBABILITIES)
        for degree, assay in np.ndindex(min(aliquots, MAX_DEGREE), len(self.costs)):
            degree, cost = degree + 1, self.costs[assay] + approximation.surcharge * unit
            later_values = approximation.deferral * self.get_table(horizon - 1, aliquots - degree)
            max_size = min(self.max_sizes[assay], 1 + (self._person_count - 1) // degree)
            for size in np.unique(np.geomspace(1, max_size, SIZE_COUNT).round().astype(np.int64)).tolist():
                if_clean, if_positive = self.rates[assay, size]
                if_negative = if_positive + other_is_negative ** (size - 1) * (if_clean - if_positive)
                candidates = _average_results(later_values, degree, if_negative, if_positive)
                candidates += degree * (cost / size + TRANSFER_COST * unit)
                is_better = candidates < values
                values[is_better], pools[is_better] = candidates[is_better], (degree, assay, size)
        return Choices(values, pools)


def _average_results(values: Floats, degree: int, if_negative: Floats, if_positive: float) -> Floats:
    """Return the (grid,) mean of `values` after `degree` results, which are positive at the given rates by status."""
    counts = np.arange(degree + 1)[:, None]
    negative = (1 - _PROBABILITIES) * if_negative**counts * (1 - if_negative) ** (degree - counts)
    positive = _PROBABILITIES * if_positive**counts * (1 - if_positive) ** (degree - counts)
    log_odds = np.log(positive + 1e-300) - np.log(negative + 1e-300)
    multiplicities = np.array([comb(degree, count) for count in range(degree + 1)])
    return multiplicities @ ((negative + positive) * np.interp(log_odds, LOG_ODDS, values))
