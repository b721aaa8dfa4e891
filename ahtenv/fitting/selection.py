"""Choosing a model and its calibration from held-out predictions."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..core.arrays import Floats
from .forests import Forest
from .predictions import Predictions

# Ratios of the real and the claimed error rate. They differ because new cases tend to have more errors.
MAX_OVERCONFIDENCE = 1.2  # unless the rates are within a standard error
MAX_UNDERCONFIDENCE = 1.35  # unless they are within two
MIN_MIXTURE_SAVING = 0.01  # of the total cost, against naive Bayes
_TEMPERINGS = (1.0, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.15, 0.1, 0.05, 0.02)
_MIXTURE_TEMPERINGS = (1.0, 0.85, 0.7, 0.55, 0.4, 0.25)
_CONFUSIONS = (0.03, 0.06, 0.1, 0.15, 0.2, 0.3, 0.4)
_SHARPENINGS = ((1.0, 0.3), (1.0, 0.1), (1.15, 0.03), (1.4, 0.01), (1.8, 0.01), (2.4, 0.01))  # as in `Candidate`


class Candidate(NamedTuple):
    """A model: naive Bayes by default. See `LeafCounts.estimate_components` and `add_confusions` for the fields."""

    forest: Forest | None = None
    tempering: float = 1.0
    pseudocount_scale: float = 1.0
    confusion: float = 0.0

    @property
    def is_mixture(self) -> bool:
        return bool(self.forest or self.confusion)


type Predictor = Callable[[Candidate], Predictions]  # on the folds that may choose


def select_candidate(
    bases: Sequence[Candidate], tempering: float | None, predict: Predictor, penalty: float
) -> Candidate:
    """Return the calibrated model of `bases` with the least total cost at `penalty`. A given `tempering` is kept.

    Cross-validation is noisy, so another mixture has to beat the first by a standard error.
    """
    if tempering is None:
        candidates = [_calibrate_model(base, predict) for base in bases]
        candidates = [each for each in candidates if _get_miscalibration(predict(each), 1.4) <= 0] or candidates
    else:
        candidates = [base._replace(tempering=tempering) for base in bases]
    totals = {each: _smooth_total_costs(predict(each), penalty) for each in candidates}
    mixtures = [each for each in candidates if each.is_mixture] or candidates
    best = min(mixtures, key=lambda each: round(totals[each].mean(), 12))
    gains = totals[mixtures[0]] - totals[best]
    if mixtures[0].forest == bases[0].forest and gains.mean() <= predict(best).estimate_standard_error(gains) + 1e-12:
        best = mixtures[0]
    limit = (1 + MIN_MIXTURE_SAVING) * totals[best].mean() + 1e-12
    return next((each for each in candidates if not each.is_mixture and totals[each].mean() <= limit), best)


def _smooth_total_costs(predictions: Predictions, penalty: float) -> Floats:
    """Return the (n,) total costs ÷ `penalty`. A near-tie counts as about half an error, which lowers the variance."""
    confidences = predictions.confidences.clip(0.5, 1)
    weights = confidences**4 / (confidences**4 + (1 - confidences) ** 4)
    return predictions.costs / penalty + np.where(predictions.is_correct, 1 - weights, weights)


def _calibrate_model(base: Candidate, predict: Predictor) -> Candidate:
    """Weaken the evidence while `base` is overconfident, or strengthen a forest's while it is underconfident."""
    current, sign = base, _get_miscalibration(predict(base))
    if sign > 0:
        candidates = [base._replace(confusion=confusion) for confusion in _CONFUSIONS if base.confusion]
        temperings = _MIXTURE_TEMPERINGS if base.is_mixture else _TEMPERINGS
        candidates += [[base, *candidates][-1]._replace(tempering=tempering) for tempering in temperings[1:]]
    else:
        candidates = [Candidate(base.forest, *pair) for pair in _SHARPENINGS if base.forest and sign]
    for candidate in candidates:
        if (next_sign := _get_miscalibration(predict(candidate))) != sign:
            return current if next_sign > 0 else candidate  # never step to an overconfident model
        current = candidate
    return current


def _get_miscalibration(predictions: Predictions, max_ratio: float = MAX_OVERCONFIDENCE) -> int:
    """Return 1 if `predictions` are overconfident by more than `max_ratio`, −1 if underconfident, and otherwise 0."""
    real, claimed = 1 - predictions.accuracy, 1 - predictions.claimed_accuracy
    noise = predictions.estimate_standard_error(predictions.confidences - predictions.is_correct)
    if real > claimed:
        return int(real > max(max_ratio * claimed, claimed + noise))
    noise = max(noise, (claimed * (1 - claimed) / len(predictions)) ** 0.5)
    return -int(real < min(claimed / MAX_UNDERCONFIDENCE, claimed - 2 * noise))
