"""Costs that depend on the earlier experiments: switching, shared set-up and wake costs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..belief import State
from ..core.arrays import Array, Bools, Floats, Ints, compile_kernel
from .contexts import Context


@dataclass(frozen=True, eq=False, kw_only=True)
class SetupCosts(Context):
    """The record is R flags, such as the instrument in use, a group that is paid for, or a sensor that is on."""

    sets_flag: Bools  # (K, R) the flags that each experiment sets
    keeps_flag: Bools  # (K, R) those that it leaves unchanged; it clears the others
    switching_costs: Floats  # (R, K) added to an experiment's cost while the flag is set
    setup_costs: Floats  # (R, K) added while the flag is clear

    reads_outcomes = False
    proportional_fields = ("switching_costs", "setup_costs")

    @property
    def record_size(self) -> int:
        return self.sets_flag.shape[1]

    def update_record(self, state: State, experiments: Ints, outcomes: Array) -> Floats:
        kept_flags = state.record * self.keeps_flag.take(experiments, axis=0)
        return np.maximum(kept_flags, self.sets_flag.take(experiments, axis=0))

    def get_extra_costs(self, state: State, experiments: Ints) -> Floats:
        return _sum_flag_costs(state.record, self._flag_costs, experiments)

    def get_setup_indices(self, experiment_count: int) -> Ints:
        return self._setup_indices

    @cached_property
    def _flag_costs(self) -> Floats:
        return np.array([self.setup_costs, self.switching_costs], np.float64, order="C")

    @cached_property
    def _setup_indices(self) -> Ints:
        columns = np.hstack([self.sets_flag, self.keeps_flag, self.switching_costs.T, self.setup_costs.T])
        return np.unique(columns, axis=0, return_inverse=True)[1]


@compile_kernel
def _sum_flag_costs(record: Floats, flag_costs: Floats, experiments: Ints) -> Floats:
    totals = np.zeros(experiments.shape)
    for row in range(len(record)):
        for flag in range(record.shape[1]):
            is_set = int(record[row, flag] > 0.5)
            for column in range(experiments.shape[1]):
                totals[row, column] += flag_costs[is_set, flag, experiments[row, column]]
    return totals
