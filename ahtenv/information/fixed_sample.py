"""Optimal tests between two hypotheses from a fixed number of independent outcomes.

Each compares L = Σ log(p₁(y) / p₀(y)) with a threshold, and declares the alternative, 1, above it.
`null` and `alternative` are the (Y,) distributions p₀ and p₁, and `samples` is the number of outcomes.
"""

from math import comb
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.special import ndtr, ndtri

from ..belief import safe_log
from ..core.arrays import Floats, Ints
from ..core.errors import InputError
from ..core.validation import check_array, check_distribution, check_integer, check_number, check_positive

TOLERANCE = 1e-7  # values of L this close are equal
MAX_WORK = 50_000_000  # samples × distinct values of L


class RatioTest(NamedTuple):
    """A randomised likelihood-ratio test and its operating point."""

    threshold: float  # τ
    gamma: float  # the probability of declaring 1 when L = τ
    false_alarm: float  # P(declare 1 | 0)
    detection: float  # P(declare 1 | 1)

    def get_rejection_probability(self, log_ratios: ArrayLike) -> Floats:
        """Return the probability of declaring 1 at each value of L in `log_ratios`."""
        is_tied = np.isclose(log_ratios, self.threshold, 0, TOLERANCE)
        return np.where(is_tied, self.gamma, np.greater(log_ratios, self.threshold))

    def decide(self, log_ratios: ArrayLike, rng: np.random.Generator) -> Ints:
        """Return 0 or 1 for each value of L in `log_ratios`. `rng` randomises ties."""
        return (rng.random(np.shape(log_ratios)) < self.get_rejection_probability(log_ratios)).astype(np.int64)


class ROC(NamedTuple):
    """The vertices of a ROC curve, from (0, 0) to (1, 1). Randomised tests attain the segments between them."""

    false_alarm: Floats
    detection: Floats
    thresholds: Floats  # descending: vertex k + 1 declares 1 where L ≥ thresholds[k]


def roc(null: ArrayLike, alternative: ArrayLike, samples: int = 1) -> ROC:
    """Return the exact receiver operating characteristic. Raises `InputError` if its cost exceeds `MAX_WORK`."""
    p0 = check_distribution("null", null, outcome=None)
    p1 = check_distribution("alternative", alternative, outcome=len(p0))
    count, support = check_integer("samples", samples), p0 + p1 > 0
    ratios, masses = _merge_values(safe_log(p1[support]) - safe_log(p0[support]), np.stack([p0[support], p1[support]]))
    if count * comb(count + len(ratios) - 1, count) > MAX_WORK:
        raise InputError(f"{count:,} samples of {len(ratios)} outcomes have too many likelihood ratios to list.")
    values, probabilities = ratios, masses
    for _ in range(count - 1):
        with np.errstate(invalid="ignore"):  # ∞ − ∞ arises only where both probabilities are 0
            values, probabilities = _merge_values(values[:, None] + ratios, probabilities[:, :, None] * masses[:, None])
    vertices = np.minimum(np.pad(probabilities[:, ::-1].cumsum(axis=1), ((0, 0), (1, 0))), 1)
    return ROC(vertices[0], vertices[1], values[::-1])


def neyman_pearson(null: ArrayLike, alternative: ArrayLike, samples: int, alpha: float) -> RatioTest:
    """Return the most powerful test with false-alarm probability `alpha`, randomised to attain it exactly."""
    level = check_number("alpha", alpha, 0, 1)
    false_alarms, detections, thresholds = roc(null, alternative, samples)
    k = min(int(false_alarms.searchsorted(level, "right")), len(thresholds)) - 1
    width = false_alarms[k + 1] - false_alarms[k]
    gamma = float(min((level - false_alarms[k]) / width, 1)) if width else 1.0
    detection = detections[k] + gamma * (detections[k + 1] - detections[k])
    return RatioTest(float(thresholds[k]), gamma, level, float(detection))


def neyman_pearson_gaussian(separation: float, samples: int, alpha: float) -> RatioTest:
    """Return `neyman_pearson` for Gaussians of equal variance, with means `separation` standard deviations apart."""
    distance = check_positive("separation", separation) * check_integer("samples", samples) ** 0.5
    quantile = -float(ndtri(check_number("alpha", alpha, 0, 1)))
    return RatioTest(distance * quantile - distance**2 / 2, 0.0, alpha, float(ndtr(distance - quantile)))


def bayes_test(
    null: ArrayLike,
    alternative: ArrayLike,
    samples: int,
    prior: ArrayLike = (0.5, 0.5),
    loss: ArrayLike = ((0, 1), (1, 0)),
) -> RatioTest:
    """Return the test that minimises the expected `loss`[truth][decision] under the (2,) `prior`. A tie declares 0."""
    costs = check_array("loss", loss, truth=2, decision=2)
    regrets = np.array([costs[0, 1] - costs[0, 0], costs[1, 0] - costs[1, 1]])
    if (regrets <= 0).any():
        raise InputError(f"loss must be larger for each wrong decision than for the correct one, not {costs.tolist()}.")
    log_weights = safe_log(check_distribution("prior", prior, hypothesis=2) * regrets)
    threshold, curve = float(log_weights[0] - log_weights[1]), roc(null, alternative, samples)
    vertex = np.count_nonzero(curve.thresholds > threshold + TOLERANCE)
    return RatioTest(threshold, 0.0, float(curve.false_alarm[vertex]), float(curve.detection[vertex]))


def _merge_values(values: Floats, probabilities: Floats) -> tuple[Floats, Floats]:
    """Return the distinct `values` in ascending order, and their (2, ·) total `probabilities`."""
    probabilities = probabilities.reshape(2, -1)
    possible = np.flatnonzero(probabilities.any(axis=0))
    order = possible[values.ravel()[possible].argsort(kind="stable")]
    ordered = values.ravel()[order]
    starts = np.flatnonzero(np.append(True, ordered[1:] > ordered[:-1] + TOLERANCE))
    return ordered[starts], np.add.reduceat(probabilities[:, order], starts, axis=1)
