"""The `FamilySpec` of ActiveLearning-v0."""

from typing import Any

from ahtenv.problem import Problem

from ...evaluation.rates import compute_rate_metrics
from ...family_spec import FamilySpec
from .baselines import MSGBS, NGBS


def _list_baselines(problem: Problem[Any]) -> list[str]:
    is_binary = bool(problem.model.labelling.labels.max() <= 1)
    tuned = [f"{name}:threshold=tuned" for name in ("js", "ejs", "klz")]
    return [*["ngbs"] * problem.objective.has_stop_action, *["msgbs"] * is_binary, "js", "ejs", "ope", "klz", *tuned]


SPEC = FamilySpec(
    policies={"ngbs": NGBS, "msgbs": MSGBS},
    list_baselines=_list_baselines,
    compute_metrics=compute_rate_metrics,
    reference_policies=("ejs", "klz", "ope", "js:threshold=tuned"),
)
SPECS = {"ActiveLearning-v0": SPEC}
