"""The `FamilySpec` of GroupTesting-v0 and of GroupTestingPlate-v0."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np

from ahtenv import InputError
from ahtenv.belief import State
from ahtenv.core.arrays import Array, Floats
from ahtenv.core.streams import Keys
from ahtenv.families.pooling.limited import LimitedPlate
from ahtenv.families.pooling.model import PoolingModel
from ahtenv.problem import Problem

from ...estimation.estimator import Estimate, estimate_return
from ...family_spec import FamilySpec
from ...policy import Policy
from . import baselines
from .bayesian_design import BayesianDesign
from .regular_design import RegularDesign
lazy from .laboratory import command

SCHEMES = {
    scheme.name: scheme
    for scheme in (
        baselines.Individual,
        baselines.Dorfman,
        baselines.InformativeDorfman,
        baselines.Hierarchical,
        baselines.Sterrett,
        baselines.BinarySplitting,
        baselines.Nested,
        baselines.SquareArray,
    )
}
DESIGNS = {design.name: design for design in (BayesianDesign, RegularDesign)}
_BAYESIAN_BASELINES = ("js", "ejs", "ope", "klz", "js:threshold=tuned", "ejs:threshold=tuned")


def _list_schemes(problem: Problem[Any]) -> list[str]:
    """Return the schemes that `problem` allows. With equal risks, informative Dorfman adds nothing to Dorfman."""
    names = list(SCHEMES) if problem.model.pool_sizes.max() > 1 else ["individual"]
    if not np.ptp(problem.model.prevalence):
        names = [name for name in names if name != baselines.InformativeDorfman.name]
    return [name for name in names if _is_allowed(SCHEMES[name], problem)]


def _is_allowed(build: Callable[[Problem[Any]], Policy], problem: Problem[Any]) -> bool:
    try:
        build(problem)
    except InputError:
        return False
    return True


def _count_events(policy: Policy, final_state: State, decisions: Array, truth: Array) -> Floats:
    """Return the (n, 5) counts of tests, rounds, positive people, true positives and true negatives."""
    model = cast(PoolingModel, policy.problem.model)
    round_counts = test_counts = (model.record_layout.read_tests(final_state.record)[0] >= 0).sum(axis=1)
    if isinstance(model, LimitedPlate):
        round_counts = model.record_layout.read_counts(final_state.record)[1]
    elif policy.problem.context.round_action is not None:
        round_counts = final_state.step - test_counts
    elif isinstance(policy, baselines.Scheme):  # a laboratory runs the pools of one stage together
        round_counts = np.array([progress.stage_count for progress in policy.get_progress(final_state)])
    statuses = model.get_statuses(truth)
    person_counts = np.stack([statuses, statuses & decisions, ~statuses & ~decisions], axis=1).sum(axis=2)
    return np.column_stack([test_counts, round_counts, person_counts])


def _compute_metrics(policy: Policy, keys: Keys, estimate: Estimate) -> dict[str, float]:
    person_count = len(cast(PoolingModel, policy.problem.model).people)
    tests, rounds, positives, true_positives, true_negatives = np.mean(estimate.accumulated, axis=0).tolist()
    ratios = {"sensitivity": (true_positives, positives), "specificity": (true_negatives, person_count - positives)}
    rates = {name: correct / total for name, (correct, total) in ratios.items() if total}
    return {"tests_per_person": tests / person_count, "rounds": rounds, **rates}


def _estimate_plate_return(policy: Policy, keys: Keys, batch_size: int | None, budget: int) -> Estimate:
    """Count only tests as steps. Sending a round is not an experiment, and the metric "rounds" reports it."""
    estimate = SPEC.estimate_return(policy, keys, batch_size, budget)
    estimate.totals[:, 1] = test_counts = estimate.accumulated[:, 0]
    return replace(estimate, lengths=test_counts.astype(np.int64))


def _adapt_to_limits(spec: FamilySpec, problem: Problem[Any]) -> FamilySpec:
    """On a `LimitedPlate`, `bayesian-design` leads the baselines, and `dqn` is refused."""
    if not isinstance(problem.model, LimitedPlate):
        return spec
    names = list(DESIGNS) * problem.objective.has_stop_action
    reason = (
        "it looks one result ahead, but under max_rounds or max_pools_per_sample a round's pools must be chosen "
        "together, before any result. Use the policy bayesian-design, which needs no training"
    )
    return replace(
        spec,
        list_baselines=lambda problem: [*spec.list_baselines(problem), *names],
        reference_policies=(*names, *spec.reference_policies),
        refused_agents={"dqn": reason},
    )


SPEC = FamilySpec(
    policies=SCHEMES,
    list_baselines=lambda problem: [*_list_schemes(problem), *_BAYESIAN_BASELINES],
    estimate_return=partial(estimate_return, accumulator=_count_events),
    compute_metrics=_compute_metrics,
    reference_policies=("js", "ejs", "klz", "ope", "js:threshold=tuned"),
)
PLATE_SPEC = replace(
    SPEC,
    policies={**SCHEMES, "js": baselines.PlateJS, **DESIGNS},
    list_baselines=lambda problem: [*_list_schemes(problem), "js"],
    estimate_return=_estimate_plate_return,
    reference_policies=("js", "dorfman"),
    run_workflow=lambda *arguments: command.run_workflow(*arguments),  # defers the import
    adapt_spec=_adapt_to_limits,
    budget_factor=0.04,  # each successor needs a full propagation, about 20 times the work that its size suggests
)
SPECS = {"GroupTesting-v0": SPEC, "GroupTestingPlate-v0": PLATE_SPEC}
