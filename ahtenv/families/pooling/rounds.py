"""A plate whose pools are committed one by one, and then sent to the laboratory as a round."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...belief import State
from ...core.arrays import Array, Bools, Floats, Ints
from ...core.validation import check_array, check_entries
from .plate import Plate
from .record import FAILED, NEGATIVE, NO_POOL, POSITIVE, unpack_masks


@dataclass(frozen=True, eq=False, kw_only=True)
class PlateInRounds(Plate):
    """The last experiment, of pool size 0, sends the round. Its outcome lists the pools' results in order."""

    pools_per_round: int

    @property
    def send_action(self) -> int:
        return len(self.experiments) - 1

    @property
    def noise(self) -> int:
        return self.pools_per_round

    def sample(self, state: State, experiments: Ints, truth: Array, uniforms: Floats) -> Array:
        layout, outcomes = self.record_layout, np.full(uniforms.shape, NO_POOL)
        rows, slots, indices = layout.locate_pending(state.record, experiments == self.send_action)
        if not len(rows):
            return outcomes
        members = unpack_masks(layout.read_masks(state.record, slots.max() + 1)[rows, slots], len(self.people))
        tests, is_contaminated = layout.read_tests(state.record)[0][rows, slots], (members & truth[rows]).any(axis=1)
        outcomes[rows, indices] = self._sample_results(tests, is_contaminated, uniforms[rows, indices])
        return outcomes

    def check_outcomes(self, outcomes: Any) -> Array:
        results = check_array("outcomes", outcomes, episode=None, pool=self.pools_per_round)
        is_valid = np.isin(results, (NEGATIVE, POSITIVE, NO_POOL, FAILED))
        check_entries("outcomes", results, is_valid, "must be 0, 1, −1 for no pool, or −2 for one that failed")
        return results.astype(np.int64)

    def encode_outcomes(self, outcomes: Array) -> Floats:
        return (outcomes[..., None] == np.arange(2)).reshape(len(outcomes), -1).astype(np.float32)

    def instruct(self, state: State, experiment: int) -> str:
        if experiment == self.send_action:
            return f"send the round of {self.record_layout.is_pending(state.record).sum()} pool(s)"
        return super().instruct(state, experiment)

    def candidates(self, forecast: State) -> Ints:
        return np.column_stack([super().candidates(forecast), np.full(len(forecast), self.send_action)])

    def _get_pending_people(self, record: Floats) -> Bools:
        layout = self.record_layout
        masks = layout.read_masks(record, layout.slot_count) * layout.is_pending(record)[..., None]
        return unpack_masks(np.bitwise_or.reduce(masks, axis=1), len(self.people))
