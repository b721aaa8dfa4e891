"""The `FamilySpec` of AnomalyDetection-v0."""

from collections.abc import Sequence

import numpy as np

from ahtenv.core.streams import Purpose, make_episode_keys
from ahtenv.objectives.verification import Verification
from ahtenv.problem import Problem

from ...estimation.curves import Curve, Point
from ...family_spec import FamilySpec
from ...registry import make_policy
from . import certification
from .baselines import DAS, ORS

DETECTION_RATES = (1 - np.geomspace(0.5, 0.02, 8)).tolist()  # probabilities of a correct declaration
MAX_CURVE_EPISODES = 2000


def compute_declaration_curves(problem: Problem, specs: Sequence[str], episodes: int, seed: int) -> list[Curve]:
    """Return the rate of wrong against correct declarations of the target, for each policy in `specs`.

    It uses at most `episodes` episodes of `seed`. The list is empty without a target or a change of measure.
    """
    if not isinstance(problem.objective, Verification) or not certification.allows_change_of_measure(problem):
        return []
    keys, points = make_episode_keys(seed, min(episodes, MAX_CURVE_EPISODES), Purpose.EVALUATION), []
    for spec in specs:
        gains = certification.record_episodes(make_policy(spec, problem), keys, truth=problem.objective.target).gains
        points += [Point(spec, x, *certification.estimate_wrong_rate([gains], [1.0], x)) for x in DETECTION_RATES]
    title = "Wrong against correct declarations"
    return [Curve(title, "probability of a correct declaration", "probability of a wrong one", points, log_y=True)]


SPEC = FamilySpec(
    policies={"ors": ORS, "das": DAS},
    list_baselines=lambda problem: ["ors", "das", "mgf", "ejs", "ope"],
    estimate_return=certification.certify_policy,
    sample_returns=certification.sample_verification_rates,
    compute_metrics=lambda policy, keys, estimate: getattr(estimate, "metrics", {}),
    compute_curves=compute_declaration_curves,
    reference_policies=("das", "ors"),
)
SPECS = {"AnomalyDetection-v0": SPEC}
