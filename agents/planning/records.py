"""The records that a context can reach, which planners add to the belief as a discrete state."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from ahtenv.belief import State
from ahtenv.core.arrays import Floats, Ints
from ahtenv.models.contexts import Context
from ahtenv.models.setups import SetupCosts
from ahtenv.problem import Problem

from ..bellman import tile_experiments

MAX_RECORDS = 256
MAX_EDGES = 1 << 22  # records × experiments × flags


@dataclass(frozen=True, eq=False)
class RecordGraph:
    """S records, of which the first is the initial one. Without set-up costs there is only that one."""

    records: Floats  # (S, R)
    successors: Ints  # (S, K) the index of the record after each experiment
    extra_costs: Floats  # (S, K)

    def __len__(self) -> int:
        return len(self.records)

    def find_indices(self, state: State) -> Ints:
        """Return the (n,) index of the record that is nearest to each one of `state`."""
        if len(self) == 1:
            return np.zeros(len(state), np.int64)
        return (state.record @ self.records.T - self.records.sum(axis=1) / 2).argmax(axis=1)


@lru_cache(maxsize=4)
def build_record_graph(problem: Problem) -> RecordGraph | None:
    """Return the graph of the context of `problem`. None if it is too large, or has other effects than `SetupCosts`."""
    context, start, count = problem.context, problem.start(), len(problem.model.experiments)
    if context.is_stationary:
        return RecordGraph(start.record, np.zeros((1, count), np.int64), np.zeros((1, count)))
    if type(context) is not SetupCosts:
        return None
    records, successors, indices = [start.record[0]], [], {start.record.tobytes(): 0}
    for record in records:  # a breadth-first search, which appends to `records`
        state = replace(problem.start(count), record=np.tile(record, (count, 1)))
        for successor in context.update_record(state, np.arange(count), np.zeros(count)):
            successors.append(indices.setdefault(successor.tobytes(), len(records)))
            if len(indices) > len(records):
                records.append(successor)
        if len(records) > min(MAX_RECORDS, MAX_EDGES / (count * context.record_size)):
            return None
    state = replace(problem.start(len(records)), record=np.array(records))
    extra_costs = context.get_extra_costs(state, tile_experiments(problem, len(records)))
    return RecordGraph(state.record, np.reshape(successors, extra_costs.shape), extra_costs)


def remove_extra_costs(problem: Problem) -> Problem:
    """Return `problem` without its `SetupCosts`. That is a relaxation, because they are non-negative."""
    context = problem.context
    return replace(problem, context=Context(once=context.once)) if type(context) is SetupCosts else problem
