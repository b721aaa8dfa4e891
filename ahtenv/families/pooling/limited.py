"""A plate with limits on its rounds and aliquots, on which any set of people can be a pool."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...belief import State
from ...core.arrays import Bools, Floats, Ints
from .record import NEGATIVE, POSITIVE, PackedLayout, count_memberships, pack_members, unpack_masks
from .rounds import PlateInRounds
from .runs import OPEN

UNLIMITED = 1 << 30  # aliquots, without `max_pools_per_sample`


@dataclass(frozen=True, eq=False, kw_only=True)
class LimitedPlate(PlateInRounds):
    """After the runs, one experiment per person adds them to the *open pool*, and one per assay and size commits it."""

    max_rounds: int
    max_pools_per_sample: int | None  # over all rounds
    max_tests: int

    @cached_property
    def record_layout(self) -> PackedLayout:
        return PackedLayout(self.max_tests, len(self.people))

    @cached_property
    def first_add_action(self) -> int:
        """The experiment that adds the first person to the open pool. The runs precede it."""
        return int((self.pool_sizes == 0).argmax())

    @cached_property
    def commit_actions(self) -> Ints:
        """(assays, people + 1) the experiment that commits an open pool of each size, or `send_action` if none does."""
        actions = np.flatnonzero(self.strides == OPEN)
        table = np.full((len(self.assays), len(self.people) + 1), self.send_action)
        table[self.assay_indices[actions], self.pool_sizes[actions]] = actions
        return table

    def get_open_pools(self, record: Floats) -> Bools:
        """Return the (n, people) members of the open pools in `record`."""
        return unpack_masks(self.record_layout.read_open_pools(record), len(self.people))

    def replace_open_pools(self, state: State, members: Bools) -> State:
        """Return `state` with the (n, people) `members` as its open pools."""
        record = state.record.copy()
        self.record_layout.write_open_pools(record, pack_members(members))
        return replace(state, record=record)

    def find_next_actions(self, state: State, members: Bools, assays: Ints) -> Ints:
        """Return the (n,) actions in `state` that add the next of the (n, people) `members`, or commit to `assays`."""
        open_pools = self.get_open_pools(state.record)
        is_missing, commits = members & ~open_pools, self.commit_actions[assays, open_pools.sum(axis=1)]
        return np.where(is_missing.any(axis=1), self.first_add_action + is_missing.argmax(axis=1), commits)

    def count_sent_tests(self, record: Floats) -> Ints:
        """Return the (n,) number of tests in `record` before the current round."""
        return self.record_layout.read_counts(record)[0] - self.record_layout.is_pending(record).sum(axis=1)

    def get_round_capacities(self, record: Floats) -> Ints:
        """Return the (n,) number of pools that the current round in `record` can hold."""
        return np.minimum(self.pools_per_round, self.max_tests - self.count_sent_tests(record))

    def count_free_aliquots(self, record: Floats, slot_count: int | None = None) -> Ints:
        """Return the (n, people) number of further pools that each person can join after those in `record`.

        `slot_count` restricts the pools to the leading ones.
        """
        if self.max_pools_per_sample is None:
            return np.full((len(record), len(self.people)), UNLIMITED)
        if slot_count is None:
            slot_count = self.record_layout.read_counts(record)[0].max(initial=0)
        return self.max_pools_per_sample - count_memberships(self.read_masks(record, slot_count), len(self.people))

    def find_untested_people(self, record: Floats) -> Bools:
        """Return (n, people) whether each person is in no pool that has a result in `record`."""
        has_result = np.isin(self.record_layout.read_tests(record)[1], (NEGATIVE, POSITIVE))
        return count_memberships(self.read_masks(record, self.max_tests) * has_result[..., None], len(self.people)) == 0

    def find_overlapping_runs(self, state: State, people: Bools) -> Bools:
        """Return (n, runs) whether each run in `state` holds any of the (n, people) `people`."""
        runs = np.tile(np.arange(self.first_add_action), (len(state), 1))
        return (self._compute_masks(state, runs) & pack_members(people)[:, None]).any(axis=2)

    def instruct(self, state: State, experiment: int) -> str:
        is_addition = not self.pool_sizes[experiment] and experiment != self.send_action
        return self.experiments[experiment] if is_addition else super().instruct(state, experiment)

    def _compute_masks(self, state: State, experiments: Ints) -> Ints:
        is_open = self.strides[experiments] == OPEN
        masks = is_open[..., None] * self.record_layout.read_open_pools(state.record)[:, None]
        if is_open.all():  # ranking the people would dominate the step
            return masks
        return masks | super()._compute_masks(state, np.where(is_open, self.send_action, experiments))
