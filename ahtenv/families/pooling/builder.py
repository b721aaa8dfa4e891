"""GroupTesting-v0: pooled testing with the exact posterior."""

from itertools import compress

import numpy as np
from numpy.typing import ArrayLike

from ...core.validation import check_integer
from ...problem import Problem
from .arguments import MAX_STEPS, Assays, Penalties, People, build_assays, build_objective, check_population
from .codec import PoolCodec
from .context import PoolHistory
from .joint import JointPooling

MAX_PEOPLE = 14


def build_group_testing(
    *,
    people: People = 8,
    prevalence: ArrayLike = 0.05,
    sensitivity: float = 0.95,
    specificity: float = 0.98,
    dilution: float = 0.02,
    max_pool: int | None = None,
    penalty: Penalties = 100.0,
    assays: Assays = None,
    max_steps: int = 100,
) -> Problem:
    """Return the problem of classifying a few `people` by testing any pools of their samples.

    docs/envs/group-testing.md defines the arguments. Invalid ones raise `InputError`.
    """
    names, priors = check_population(people, prevalence, MAX_PEOPLE, "GroupTestingPlate-v0 takes more")
    max_pool = len(names) if max_pool is None else max_pool
    assay_types = build_assays(assays, len(names), sensitivity, specificity, dilution, max_pool)
    statuses = np.arange(1 << len(names))[:, None] >> np.arange(len(names)) & 1  # (bit masks, people)
    sizes = statuses.sum(axis=1)
    is_offered = np.array([(sizes > 0) & (sizes <= assay.max_pool) for assay in assay_types])
    assay_indices, masks = np.divmod(np.flatnonzero(is_offered), len(sizes))  # contiguous, unlike `nonzero`
    subset_names = ["+".join(compress(names, row)) for row in statuses.tolist()]
    labels = (f"{assay_types[a].name} {subset_names[mask]}" for a, mask in zip(assay_indices, masks, strict=True))
    model = JointPooling(
        hypotheses=("nobody", *subset_names[1:]),
        experiments=tuple(map(str.strip, labels)),
        prior=np.where(statuses, priors, 1 - priors).prod(axis=1),
        costs=np.array([assay.cost for assay in assay_types])[assay_indices],
        people=names,
        prevalence=priors,
        assays=assay_types,
        max_steps=check_integer("max_steps", max_steps, 1, MAX_STEPS),
        pool_sizes=sizes[masks],
        assay_indices=assay_indices,
        pool_masks=masks,
    )
    return Problem(model, build_objective(model, penalty), context=PoolHistory(model=model), codec=PoolCodec(model))
