"""The layout of `State.record` in group testing, and pools as bit masks."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...belief import State
from ...core.arrays import Bools, Floats, Ints, compile_kernel

NEGATIVE, POSITIVE, PENDING = 0, 1, 2  # the results that a slot can hold
NO_POOL = -1  # pads a round's outcome to `pools_per_round` entries
FAILED = -2  # a pool that gave no result, which happens only outside the simulator
WORD_BITS = 24  # people per word of a mask
_SCALE = 1 << WORD_BITS  # a float32 represents any smaller integer, divided by this, exactly


@dataclass(frozen=True)
class RecordLayout:
    """A record holds one slot per step: 4 × experiment + result + 1, or 0 if the slot has no test.

    On a plate there follow the mask of each slot's pool, and then each person's prior, or 0 for the prevalence.
    """

    slot_count: int
    person_count: int = 0  # 0 omits the masks and the priors

    @cached_property
    def word_count(self) -> int:
        return -(-self.person_count // WORD_BITS)

    @cached_property
    def size(self) -> int:
        return self.slot_count * (1 + self.word_count) + self.person_count

    def get_used_slots(self, record: Floats, step: Ints) -> Floats:
        """Return the leading slots of `record` that the (n,) `step` counts cover, as input for `read_tests`."""
        return record[:, : min(step.max(initial=0), self.slot_count)]

    def get_next_slots(self, state: State) -> Ints:
        """Return the (n,) slots of the next tests in `state`."""
        return np.minimum(state.step, self.slot_count - 1)

    def get_priors(self, record: Floats) -> Floats:
        """Return a writable (n, people) view of the priors in `record`."""
        return record[:, self.size - self.person_count :]

    def read_tests(self, record: Floats) -> tuple[Ints, Ints]:
        """Return the (n, slots) experiments and results in `record`. Both are −1 in an empty slot."""
        codes = (record[:, : self.slot_count] * _SCALE).astype(np.int64)
        return np.where(codes > 0, codes >> 2, -1), (codes & 3) - 1

    def read_masks(self, record: Floats, slot_count: int) -> Ints:
        """Return the (n, `slot_count`, words) masks of the pools in the leading slots of `record`."""
        words = record[:, self.slot_count : self.slot_count + slot_count * self.word_count]
        return (words * _SCALE).astype(np.int64).reshape(len(record), slot_count, self.word_count)

    def is_pending(self, record: Floats) -> Bools:
        """Return (n, slots) whether each test in `record` awaits its result."""
        return self.read_tests(record)[1] == PENDING

    def locate_pending(self, record: Floats, row_mask: Bools) -> tuple[Ints, Ints, Ints]:
        """Return the row, slot and index within the round of each pending test in `record[row_mask]`."""
        is_pending = self.is_pending(record) & row_mask[:, None]
        rows, slots = is_pending.nonzero()
        return rows, slots, is_pending.cumsum(axis=1)[rows, slots] - 1

    def append_test(self, state: State, experiments: Ints, results: Ints | int, masks: Ints | None = None) -> Floats:
        """Return a copy of `state.record` with the (n,) `experiments`, their `results` and (n, words) `masks`."""
        record, rows, slots = state.record.copy(), np.arange(len(state)), self.get_next_slots(state)
        record[rows, slots] = _encode_tests(experiments, results)
        if masks is not None:
            columns = self.slot_count + slots[:, None] * self.word_count + np.arange(self.word_count)
            record[rows[:, None], columns] = masks / _SCALE
        return record

    def write_results(self, record: Floats, rows: Ints, slots: Ints, results: Ints) -> None:
        """Set the `results` of the tests at `record[rows, slots]`. `FAILED` empties the slot, like a missing result."""
        codes = _encode_tests(self.read_tests(record)[0][rows, slots], results)
        record[rows, slots] = np.where(results == FAILED, 0, codes)


@dataclass(frozen=True)
class PackedLayout(RecordLayout):
    """One slot per test instead of per step. Before the priors come the open pool's mask and two counters."""

    @cached_property
    def size(self) -> int:
        return self._counter_index + 2 + self.person_count

    def get_used_slots(self, record: Floats, step: Ints) -> Floats:
        return super().get_used_slots(record, self.read_counts(record)[0])

    def get_next_slots(self, state: State) -> Ints:
        return np.minimum(self.read_counts(state.record)[0], self.slot_count - 1)

    def append_test(self, state: State, experiments: Ints, results: Ints | int, masks: Ints | None = None) -> Floats:
        """Also count the test, and empty the open pool."""
        record = super().append_test(state, experiments, results, masks)
        record[:, self._counter_index] += 1 / _SCALE
        record[:, self._open_columns] = 0
        return record

    def read_counts(self, record: Floats) -> Ints:
        """Return the (2, n) numbers of committed tests and of sent rounds in `record`."""
        return (record[:, self._counter_index : self._counter_index + 2].T * _SCALE).astype(np.int64)

    def count_round(self, record: Floats, row_mask: Bools) -> None:
        """Increment the number of sent rounds in `record[row_mask]`."""
        record[row_mask, self._counter_index + 1] += 1 / _SCALE

    def read_open_pools(self, record: Floats) -> Ints:
        """Return the (n, words) masks of the open pools in `record`."""
        return (record[:, self._open_columns] * _SCALE).astype(np.int64)

    def write_open_pools(self, record: Floats, masks: Ints) -> None:
        """Set the open pools in `record` to the (n, words) `masks`."""
        record[:, self._open_columns] = masks / _SCALE

    @cached_property
    def _counter_index(self) -> int:
        return self.slot_count * (1 + self.word_count) + self.word_count

    @cached_property
    def _open_columns(self) -> slice:
        return slice(self._counter_index - self.word_count, self._counter_index)


def pack_members(members: Bools) -> Ints:
    """Return the (n, words) masks of (n, people) `members`."""
    people = np.arange(members.shape[1])
    return np.add.reduceat(members << people % WORD_BITS, people[::WORD_BITS], axis=1)


def unpack_masks(masks: Ints, person_count: int) -> Bools:
    """Return the (..., `person_count`) members of (..., words) `masks`."""
    people = np.arange(person_count)
    return (masks[..., people // WORD_BITS] >> people % WORD_BITS & 1).astype(bool)


@compile_kernel
def count_memberships(masks: Ints, person_count: int) -> Ints:
    """Return the (n, `person_count`) number of the (n, pools, words) `masks` that hold each person."""
    counts = np.zeros((len(masks), person_count), np.int64)
    for row, pool, index in np.ndindex(masks.shape):
        word, person = masks[row, pool, index], index * WORD_BITS
        while word:
            counts[row, person] += word & 1
            word, person = word >> 1, person + 1
    return counts


def _encode_tests(experiments: Ints, results: Ints | int) -> Floats:
    return (4 * experiments + results + 1) / _SCALE
