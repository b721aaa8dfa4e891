"""The specs of the AHT ids. With `verify`, AHT-v0 generalizes anomaly detection, and uses its policies and metrics."""

from dataclasses import replace

from ahtenv.objectives.verification import Verification
from ahtenv.problem import Problem

from ...family_spec import FamilySpec, list_general_baselines
from ..anomaly import spec as anomaly


def _list_baselines(problem: Problem) -> list[str]:
    return ["ors", "das"] * isinstance(problem.objective, Verification) + list_general_baselines(problem)


SPEC = replace(
    anomaly.SPEC,
    list_baselines=_list_baselines,
    sample_returns=FamilySpec.sample_returns,
    reference_policies=FamilySpec.reference_policies,
    replays_cases=True,
)
STOPPING_SPEC = FamilySpec(
    reference_policies=("ejs", "klz", "ope", "klz:threshold=tuned", "decision-js:threshold=tuned"),
    advisor_policy="js:threshold=tuned",
    describe_policies=tuple(f"{name}:threshold=tuned" for name in ("random", "js", "ejs")),
    replays_cases=True,
)
SWITCHING_SPEC = replace(STOPPING_SPEC, reference_policies=("js", "js:threshold=tuned"), replays_cases=False)
SPECS = {"AHT-v0": SPEC, "AHTStopping-v0": STOPPING_SPEC, "AHTSwitching-v0": SWITCHING_SPEC}
