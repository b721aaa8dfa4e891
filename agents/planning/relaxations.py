"""Relaxations: problems with more actions, whose upper bounds therefore hold for the original."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ahtenv.belief import State
from ahtenv.core.arrays import Floats
from ahtenv.models.base import Model
from ahtenv.models.table import Table
from ahtenv.problem import Problem

from ..policy import Bound
from .plan import Plan

MAX_PERMUTED_EXPERIMENTS = 300


class RepetitionRelaxation(Plan):
    """Values from `make_plan`, as if once-only experiments could be repeated. The actions respect the mask."""

    def __init__(self, problem: Problem, make_plan: Callable[[Problem], Plan]) -> None:
        super().__init__(problem)
        self._relaxed_plan = make_plan(replace(problem, context=replace(problem.context, once=())))

    def values(self, state: State) -> Floats:
        return self._relaxed_plan.values(replace(state, used=state.used[:, :0]))

    @property
    def upper_bound(self) -> Bound | None:
        return self._relaxed_plan.upper_bound


@dataclass(frozen=True, eq=False, kw_only=True)
class _PermutedTable(Table):
    original: Model

    is_ranked = True

    def forecast(self, state: State) -> State:
        return self.original.forecast(state)


def relax_ranking(problem: Problem) -> Problem | None:
    """Return `problem`, with every permutation of each experiment if its model is ranked. None if too many.

    A ranked experiment, such as "probe the k most probable bins", depends on the belief, so the optimal value need
    not be convex. The permutations restore the convexity that bounds rely on.
    """
    model, count = problem.model, len(problem.model.hypotheses)
    if not model.is_ranked:
        return problem
    tables = {(cost, table.tobytes()): table for cost, table in zip(model.costs, model.branches, strict=True)}
    queue = list(tables)
    for cost, key in queue:  # a swap and a rotation generate every permutation
        for order in (np.r_[1, 0, 2:count], np.roll(np.arange(count), 1)):
            table = tables[cost, key][order]
            if (new_key := (cost, table.tobytes())) not in tables:
                tables[new_key] = table
                queue.append(new_key)
        if len(queue) > MAX_PERMUTED_EXPERIMENTS:
            return None
    relaxed_model = _PermutedTable(
        original=model,
        likelihoods=np.stack(list(tables.values())),
        hypotheses=model.hypotheses,
        experiments=tuple(map(str, range(len(tables)))),
        outcomes=tuple(map(str, range(model.branches.shape[2]))),
        prior=model.prior,
        costs=np.array([cost for cost, _ in tables]),
    )
    return replace(problem, model=relaxed_model)
