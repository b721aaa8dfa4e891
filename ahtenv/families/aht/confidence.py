"""AHT-v0: active hypothesis testing with a fixed number of experiments."""

from numpy.typing import ArrayLike

from ...arguments.objectives import build_confidence
from ...arguments.tables import Names, build_model, find_index
from ...problem import Problem


def build_aht(
    *,
    likelihoods: ArrayLike | None = None,
    means: ArrayLike | None = None,
    sds: ArrayLike | None = None,
    prior: ArrayLike | None = None,
    hypotheses: Names = None,
    experiments: Names = None,
    outcomes: Names = None,
    horizon: int = 50,
    verify: str | int | None = None,
    threshold: float | None = None,
    detection: float | None = None,
) -> Problem:
    """Maximize the confidence in the true hypothesis within `horizon` experiments."""
    model, codec = build_model(likelihoods, means, sds, prior, hypotheses, experiments, outcomes)
    target = None if verify is None else find_index("hypothesis to verify", verify, model.hypotheses)
    return Problem(model, build_confidence(horizon, model.prior, target, threshold, detection), codec=codec)
