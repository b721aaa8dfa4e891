"""The contexts of group testing: the pools tested so far, and their results."""

from dataclasses import dataclass, field

import numpy as np

from ...belief import State
from ...core.arrays import Array, Bools, Floats, Ints
from ...core.errors import InputError
from ...models.contexts import Context
from .limited import LimitedPlate
from .model import PoolingModel
from .record import NO_POOL, PENDING, pack_members
from .rounds import PlateInRounds


@dataclass(frozen=True, eq=False, kw_only=True)
class PoolHistory[M: PoolingModel = PoolingModel](Context):
    """Records each test in `model.record_layout`, for the classical schemes and for belief propagation."""

    model: M = field(compare=False)

    is_passive = True

    @property
    def record_size(self) -> int:
        return self.model.record_layout.size

    def update_record(self, state: State, experiments: Ints, outcomes: Array) -> Floats:
        return self.model.record_test(state, experiments, outcomes)


class RoundHistory[M: PlateInRounds = PlateInRounds](PoolHistory[M]):
    """A history in which each test is pending until its round is sent."""

    @property
    def round_action(self) -> int:
        return self.model.send_action

    def restrict_mask(self, state: State, mask: Bools) -> None:
        """Mask out the pools if the round is full, and `round_action` if it is empty."""
        pending_counts = self._count_pending(state)
        mask[pending_counts == self.model.pools_per_round, : self.round_action] = False
        mask[:, self.round_action] = pending_counts > 0

    def update_record(self, state: State, experiments: Ints, outcomes: Array) -> Floats:
        """Append a pending test, or store the results of a round. Raises `InputError` for a wrong result count."""
        is_send, pending_counts = experiments == self.round_action, self._count_pending(state)
        is_added = ~is_send & (pending_counts < self.model.pools_per_round)
        record = np.where(is_added[:, None], self.model.record_test(state, experiments, PENDING), state.record)
        self._write_results(record, is_send & (pending_counts > 0), outcomes)
        return record

    def _count_pending(self, state: State) -> Ints:
        return self.model.record_layout.is_pending(state.record).sum(axis=1)

    def _write_results(self, record: Floats, is_sent: Bools, outcomes: Array) -> None:
        layout = self.model.record_layout
        rows, slots, indices = layout.locate_pending(record, is_sent)
        if (outcomes[rows, indices] == NO_POOL).any() or (outcomes[is_sent] != NO_POOL).sum() > len(rows):
            raise InputError(
                f"The round has {len(rows)} pool(s), so it needs as many results, in their order. "
                "Write ? for a pool that failed."
            )
        layout.write_results(record, rows, slots, outcomes[rows, indices])


class LimitedHistory(RoundHistory[LimitedPlate]):
    """A history with an open pool, which ends at the limits. A masked action is paid for and changes nothing."""

    @property
    def preparatory_actions(self) -> range:
        return range(self.model.first_add_action, self.model.first_add_action + len(self.model.people))

    def check_action(self, state: State, action: int) -> None:
        model, mask = self.model, np.ones((1, len(self.model.experiments)), bool)
        self.restrict_mask(state, mask)
        if not mask[0, action]:
            raise InputError(
                f"{model.experiments[action]!r} is not available now. The round has {self._count_pending(state)[0]} of "
                f"{model.pools_per_round} pools, the open pool holds "
                f"{model.format_people(model.get_open_pools(state.record)[0]) or 'nobody'}, and max_pools_per_sample "
                f"excludes {model.format_people(model.count_free_aliquots(state.record)[0] == 0) or 'nobody'}."
            )

    def is_terminal(self, state: State) -> Bools:
        """Return (n,) whether no result is pending in `state`, and no further test is allowed."""
        is_exhausted = self.model.count_free_aliquots(state.record) == 0
        return (self._is_at_limit(state) | is_exhausted.all(axis=1)) & (self._count_pending(state) == 0)

    def restrict_mask(self, state: State, mask: Bools) -> None:
        """Also mask out the people without aliquots. While a pool is open, it can only grow or be committed."""
        model = self.model
        is_exhausted = model.count_free_aliquots(state.record) == 0
        self._restrict_by_open_pool(state, mask, is_exhausted)
        if len(rows := np.flatnonzero(mask[:, 0] & is_exhausted.any(axis=1))):
            mask[rows, : model.first_add_action] &= ~model.find_overlapping_runs(state[rows], is_exhausted[rows])

    def update_record(self, state: State, experiments: Ints, outcomes: Array) -> Floats:
        model, layout, record = self.model, self.model.record_layout, state.record.copy()
        mask, is_exhausted = np.ones((len(state), len(model.experiments)), bool), model.count_free_aliquots(record) == 0
        self._restrict_by_open_pool(state, mask, is_exhausted)
        is_allowed = mask[np.arange(len(state)), experiments]
        added = np.arange(len(model.people)) == (experiments - model.first_add_action)[:, None]
        layout.write_open_pools(record, layout.read_open_pools(record) | pack_members(added & is_allowed[:, None]))
        rows = np.flatnonzero(is_allowed & (model.pool_sizes[experiments] > 0))
        if len(rows) and is_exhausted.any():
            rows = rows[~(model.members(state[rows], experiments[rows]) & is_exhausted[rows]).any(axis=1)]
        if len(rows):
            record[rows] = model.record_test(state[rows], experiments[rows], PENDING)
        if (is_sent := is_allowed & (experiments == self.round_action)).any():
            self._write_results(record, is_sent, outcomes)
            layout.count_round(record, is_sent)
        return record

    def _is_at_limit(self, state: State) -> Bools:
        test_counts, round_counts = self.model.record_layout.read_counts(state.record)
        return (test_counts >= self.model.max_tests) | (round_counts >= self.model.max_rounds)

    def _restrict_by_open_pool(self, state: State, mask: Bools, is_exhausted: Bools) -> None:
        """`restrict_mask`, except for the runs that hold someone in the (n, people) `is_exhausted`."""
        super().restrict_mask(state, mask)
        model, open_pools = self.model, self.model.get_open_pools(state.record)
        first_commit, sizes = self.preparatory_actions.stop, open_pools.sum(axis=1, keepdims=True)
        mask[self._is_at_limit(state), : self.round_action] = False
        mask[sizes[:, 0] > 0, : model.first_add_action] = mask[sizes[:, 0] > 0, self.round_action] = False
        commit_sizes = model.pool_sizes[first_commit : self.round_action]
        mask[:, model.first_add_action : first_commit] &= ~open_pools & ~is_exhausted & (sizes < commit_sizes.max())
        mask[:, first_commit : self.round_action] &= commit_sizes == sizes
