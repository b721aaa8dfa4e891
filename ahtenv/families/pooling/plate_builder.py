"""GroupTestingPlate-v0: pooled testing of many people, with an approximate posterior."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...core import validation
from ...core.errors import InputError
from ...core.validation import check_integer, check_number
from ...problem import Problem
from .arguments import MAX_STEPS, Assays, Penalties, People, build_assays, build_objective, check_population
from .codec import LimitedCodec, PoolCodec, RoundCodec
from .context import LimitedHistory, PoolHistory, RoundHistory
from .encoder import PlateEncoder
from .limited import LimitedPlate
from .model import Assay
from .plate import Plate
from .rounds import PlateInRounds
from .runs import OPEN, enumerate_runs, format_run
from .updater import BeliefPropagation, RoundPropagation

MAX_PEOPLE = 1536
MAX_POOLS = 500_000


class _Experiment(NamedTuple):
    """The defaults are those of an experiment that tests no pool."""

    label: str
    cost: float
    start: int = 0
    stride: int = 1
    size: int = 0
    assay_index: int = 0


def build_group_testing_plate(
    *,
    people: People = 96,
    prevalence: ArrayLike = 0.05,
    sensitivity: float = 0.95,
    specificity: float = 0.98,
    dilution: float = 0.02,
    max_pool: int = 32,
    penalty: Penalties = 100.0,
    assays: Assays = None,
    pools_per_round: int | None = None,
    round_cost: float = 0.0,
    max_rounds: int | None = None,
    max_pools_per_sample: int | None = None,
    max_steps: int | None = None,
) -> Problem:
    """Return the problem of classifying a plate of `people` by testing up to `pools_per_round` pools at a time.

    docs/envs/group-testing-plate.md defines the arguments. Invalid ones raise `InputError`.
    """
    names, priors = check_population(people, prevalence, MAX_PEOPLE, "split them among several plates")
    assay_types = build_assays(assays, len(names), sensitivity, specificity, dilution, max_pool)
    if (pool_count := len(names) * sum(assay.max_pool for assay in assay_types)) > MAX_POOLS:
        raise InputError(f"people × max_pool is {pool_count:,} over all assays, and the limit is {MAX_POOLS:,}.")
    is_limited = max_rounds is not None or max_pools_per_sample is not None
    if pools_per_round is None:
        pools_per_round = 1 if max_rounds is None else len(names)
    pools_per_round = check_integer("pools_per_round", pools_per_round, 1, MAX_PEOPLE)
    has_rounds, round_cost = is_limited or pools_per_round > 1, check_number("round_cost", round_cost, 0)
    step_limit, default_steps = MAX_STEPS, min(max((6 if has_rounds else 3) * len(names), 100), MAX_STEPS)

    experiments = list(_enumerate_run_experiments(len(names), assay_types, 0 if has_rounds else round_cost))
    if is_limited:
        experiments += _enumerate_open_pool_experiments(names, assay_types)
        max_rounds = default_steps if max_rounds is None else check_integer("max_rounds", max_rounds, 1, MAX_STEPS)
        if max_pools_per_sample is not None:
            max_pools_per_sample = check_integer("max_pools_per_sample", max_pools_per_sample, 1, MAX_STEPS)
        max_tests, step_limit = min(max_rounds * pools_per_round, default_steps), validation.MAX_STEPS
        default_steps = min(max_tests * (max(assay.max_pool for assay in assay_types) + 2), step_limit)
    if has_rounds:
        experiments.append(_Experiment("send", round_cost))
    labels, costs, *runs = zip(*experiments, strict=True)
    fields: dict[str, Any] = {
        **dict(zip(("starts", "strides", "pool_sizes", "assay_indices"), np.array(runs), strict=True)),
        "hypotheses": names,
        "experiments": labels,
        "prior": priors,
        "costs": np.array(costs),
        "people": names,
        "prevalence": priors,
        "assays": assay_types,
        "max_steps": default_steps if max_steps is None else check_integer("max_steps", max_steps, 1, step_limit),
    }
    if is_limited:
        fields |= {"max_rounds": max_rounds, "max_pools_per_sample": max_pools_per_sample, "max_tests": max_tests}
        limited = LimitedPlate(**fields, pools_per_round=pools_per_round)
        return _compose_problem(LimitedHistory(model=limited), RoundPropagation(), LimitedCodec(limited), penalty)
    if has_rounds:
        model = PlateInRounds(**fields, pools_per_round=pools_per_round)
        return _compose_problem(RoundHistory(model=model), RoundPropagation(), RoundCodec(model), penalty)
    plate = Plate(**fields)
    return _compose_problem(PoolHistory(model=plate), BeliefPropagation(), PoolCodec(plate), penalty)


def _enumerate_run_experiments(person_count: int, assays: Sequence[Assay], extra_cost: float) -> Iterator[_Experiment]:
    for index, assay in enumerate(assays):
        for run in enumerate_runs(person_count, assay.max_pool):
            yield _Experiment(f"{assay.name} {format_run(*run)}".strip(), assay.cost + extra_cost, *run, index)


def _enumerate_open_pool_experiments(names: Sequence[str], assays: Sequence[Assay]) -> Iterator[_Experiment]:
    yield from (_Experiment(f"add {name} to the open pool", 0.0) for name in names)
    for index, assay in enumerate(assays):
        for size in range(1, assay.max_pool + 1):
            yield _Experiment(f"{assay.name} open pool of {size}".strip(), assay.cost, 0, OPEN, size, index)


def _compose_problem(
    context: PoolHistory[Any], updater: BeliefPropagation, codec: PoolCodec[Any], penalty: Penalties
) -> Problem:
    model, objective = context.model, build_objective(context.model, penalty)
    return Problem(model, objective, context=context, updater=updater, codec=codec, full_encoder=PlateEncoder)
