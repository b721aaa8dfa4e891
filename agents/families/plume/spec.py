"""The `FamilySpec` of PlumeSearch-v0."""

from ahtenv.problem import Problem

from ...baselines.greedy import JS
from ...family_spec import FamilySpec
from ...policy import Policy
from ...runs.directory import Run
from ...runs.pretrained import PRETRAINED_DIRECTORY
from .baselines import SpaceAwareInfotaxis


def _load_pretrained_policy(problem: Problem) -> Policy:
    """Accept any arguments of `problem`, because the features do not depend on the grid or on the hit levels."""
    run = Run(PRETRAINED_DIRECTORY / problem.env)
    return run.build_policy(run.read_weights().arrays, problem)


SPECS = {
    "PlumeSearch-v0": FamilySpec(
        policies={"infotaxis": JS, "space-aware-infotaxis": SpaceAwareInfotaxis, "pretrained": _load_pretrained_policy},
        list_baselines=lambda problem: ["infotaxis", "space-aware-infotaxis"],
        reference_policies=("space-aware-infotaxis", "infotaxis"),
    )
}
