"""The `FamilySpec` of Tracking-v0, which WBAN-v0 and WBANDaily-v0 share."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import numpy as np

from ahtenv import InputError
from ahtenv.core.streams import Keys, Purpose, make_episode_keys
from ahtenv.objectives.tracking import Tracking
from ahtenv.problem import Problem

from ...estimation.curves import Curve, Point
from ...estimation.estimator import Estimate, sample_episodes
from ...estimation.intervals import compute_rate_interval
from ...family_spec import FamilySpec
from ...policy import Policy
from ...registry import make_policy
from ...runs.directory import Run
from .baselines import EJS, JS, KLZ, OPE, DecisionJS, Myopic
from .gate import UncertaintyGate
from .schedules import AllSensors, BestSingle, Equal, RoundRobin, Schedule

WEIGHT_FACTORS = (0.25, 0.5, 1, 2, 4)  # multiples of the problem's λ, which is `energy_weight`
ADAPTIVE_BASELINES = {"myopic": Myopic, "js": JS, "ejs": EJS, "ope": OPE, "klz": KLZ}
SCHEDULES = {"equal": Equal, "all-sensors": AllSensors, "round-robin": RoundRobin, "best-single": BestSingle}


def _list_baselines(problem: Problem[Any]) -> list[str]:
    max_equal_samples = problem.model.allocations.min(axis=1).max()  # from every sensor in one step
    names = ["equal"] * int(max_equal_samples > 1) + ["all-sensors"] * int(max_equal_samples > 0)
    if problem.model.class_masks is None:
        names += ["round-robin", "best-single", *ADAPTIVE_BASELINES]
        names += ["decision-js"] * (problem.objective.loss.decision_classes is not None)
    else:  # the other rules would try to identify the component
        names += ["round-robin", "myopic", "js"]
    if problem.context.has_extra_costs:
        names += [f"{name}:switch_weight=tuned" for name in names if name in ("myopic", "js", "ejs", "decision-js")]
    return names + ["uncertainty-gate"] * (problem.model.skip is not None)


def _compute_metrics(policy: Policy, keys: Keys, estimate: Estimate) -> dict[str, float]:
    objective = cast(Tracking, policy.problem.objective)
    mean_return, step_count, cost = estimate.totals.mean(axis=0).tolist()
    metrics = {"energy_per_step": cost / step_count}
    if objective.criterion != "discounted":
        total_weight = float(objective.get_step_weights(np.arange(objective.horizon)).sum())
        metrics["distortion_per_step"] = -mean_return / total_weight - objective.energy_weight * cost / step_count
    return metrics


def _compute_curves(problem: Problem, specs: Sequence[str], episode_count: int, seed: int) -> list[Curve]:
    """Return the measured error rate against energy as λ varies, on the first quarter of the evaluation episodes."""
    keys, points = make_episode_keys(seed, max(episode_count // 4, 2), Purpose.EVALUATION), []
    for spec in specs:
        for weight, policy in sorted(_make_policies_by_weight(spec, problem).items()):
            sample = sample_episodes(policy, keys)[0]
            energy, error = float(sample.totals[:, 2].mean()) / problem.objective.horizon, float(sample.errors.mean())
            setting = "" if isinstance(policy, Schedule) else f"energy_weight={weight:g}"
            points.append(Point(spec, energy, error, *compute_rate_interval(sample.errors), setting))
    return [Curve("Error against energy", "energy per step", "error rate", points)]


def _make_policies_by_weight(spec: str, problem: Problem[Any, Any]) -> dict[float, Policy]:
    """Return `spec` at each λ that it supports. For a run, those are its agent's runs in the same parent directory."""
    policy, weight = make_policy(spec, problem), problem.objective.energy_weight
    if type(policy) in (*ADAPTIVE_BASELINES.values(), DecisionJS) and "tuned" not in spec:
        centre = float(weight or 0.1 * problem.objective.loss.scale / (problem.model.costs.max() or 1))
        return {centre * k: make_policy(spec, _replace_weight(problem, centre * k)) for k in WEIGHT_FACTORS}
    policies = {weight: policy}
    if (Path(spec) / "run.json").is_file():
        agent = Run(Path(spec)).record["agent"]
        for run in (Run(path.parent) for path in sorted(Path(spec).parent.glob("*/run.json"))):
            with suppress(InputError):  # raised if the run's problem differs in more than λ
                if run.is_finished and run.record["agent"] == agent and run.problem.env == problem.env:
                    weight = cast(Tracking, run.problem.objective).energy_weight
                    policies.setdefault(weight, run.load_policy(_replace_weight(problem, weight)))
    return policies


def _replace_weight(problem: Problem[Any, Tracking], energy_weight: float) -> Problem:
    """Return `problem` with another `energy_weight`. It shares the model, whose branches are slow to build."""
    return replace(problem, objective=replace(problem.objective, energy_weight=energy_weight))


SPEC = FamilySpec(
    policies={**SCHEDULES, **ADAPTIVE_BASELINES, "decision-js": DecisionJS, "uncertainty-gate": UncertaintyGate},
    list_baselines=_list_baselines,
    compute_metrics=_compute_metrics,
    compute_curves=_compute_curves,
    reference_policies=("myopic", "round-robin", "myopic:switch_weight=tuned"),
    budget_factor=0.15,
)
SPECS = {
    "Tracking-v0": replace(SPEC, reference_policies=(*SPEC.reference_policies, "uncertainty-gate"), replays_cases=True)
}
