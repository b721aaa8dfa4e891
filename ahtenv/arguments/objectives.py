"""Objectives and their decision rules, from the arguments that several families share."""

from typing import Any

from ..core.arrays import Floats
from ..core.validation import MAX_STEPS, check_integer, check_number, check_positive
from ..objectives.confidence import Confidence
from ..objectives.losses import Penalty
from ..objectives.stopping import Stopping
from ..objectives.verification import ThresholdRule, Verification

DEFAULT_THRESHOLD = 3.0  # nats: a wrong declaration then has probability below 5%
DEFAULT_DETECTION = 0.9


def build_stopping(max_steps: Any, penalty: Any) -> Stopping:
    """Return the stopping objective with the horizon `max_steps` and the loss `penalty` for a wrong decision."""
    horizon = check_integer("max_steps", max_steps, 1, MAX_STEPS)
    return Stopping(horizon=horizon, loss=Penalty(check_positive("penalty", penalty)))


def build_confidence(horizon: Any, prior: Floats, target: int | None, threshold: Any, detection: Any) -> Confidence:
    """Return the objective of confidence in `target` or, if that is None, in all hypotheses.

    Its loss is a `ThresholdRule` on the (M,) `prior` if any of `target`, `threshold` and `detection` is set.
    """
    step_count = check_integer("horizon", horizon, 1, MAX_STEPS)
    if target is None and threshold is None and detection is None:
        return Confidence(horizon=step_count)
    threshold = check_number("threshold", DEFAULT_THRESHOLD if threshold is None else threshold)
    detection = check_number("detection", DEFAULT_DETECTION if detection is None else detection, 0.001, 0.9999)
    rule = ThresholdRule(prior, threshold, target, detection)
    return (Confidence if target is None else Verification)(horizon=step_count, loss=rule)
