"""The context of active learning: the votes of repeated queries."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ...belief import State, safe_log
from ...core.arrays import Array, Bools, Floats, Ints, compile_kernel
from ...models.contexts import Context
from .model import LearningModel

COUNT_UNIT = 2.0**-24  # counts are recorded in this unit, which keeps them exact in float32 and below 1


@dataclass(frozen=True, eq=False, kw_only=True)
class VoteContext(Context):
    """A record for policies that repeat a query and take a majority vote.

    A run is a sequence of consecutive queries of one sample. When it ends, the functions that disagree with its
    maximum-likelihood label are eliminated. The record holds M elimination flags, the current run's sample index
    plus one, and that run's Y outcome counts.
    """

    model: LearningModel = field(compare=False)

    is_passive = True

    @property
    def record_size(self) -> int:
        return len(self.model.hypotheses) + 1 + len(self.model.outcomes)

    def update_record(self, state: State, experiments: Ints, outcomes: Array) -> Floats:
        model = self.model
        return _update_votes(
            state.record, experiments, outcomes, model.labelling.labels, model.prior, self._log_channel
        )

    def get_run(self, state: State) -> tuple[Ints, Ints]:
        """Return the (n,) sample of the current run in `state`, or −1 at the start, and the (n,) run length."""
        counts = np.rint(state.record[:, len(self.model.hypotheses) :] / COUNT_UNIT).astype(np.int64)
        return counts[:, 0] - 1, counts[:, 1:].sum(axis=1)

    def get_survivors(self, state: State) -> Bools:
        """Return an (n, M) mask of the functions that agree with every vote in `state`, including the current run's."""
        final_record = self.update_record(state, np.full(len(state), -1), np.zeros(len(state), np.int64))
        return (final_record[:, : len(self.model.hypotheses)] == 0) & self.model.support

    @cached_property
    def _log_channel(self) -> Floats:
        return np.maximum(safe_log(self.model.channel.branches[0]), -1e9)


@compile_kernel
def _update_votes(
    record: Floats, experiments: Ints, outcomes: Ints, labels: Ints, prior: Floats, log_channel: Floats
) -> Floats:
    updated, m = record.copy(), len(prior)
    log_likelihoods = np.empty(len(log_channel))
    for row in range(len(record)):
        sample = min(max(round(record[row, m] / COUNT_UNIT) - 1, -1), len(labels) - 1)
        if sample >= 0 and sample != experiments[row]:
            log_likelihoods[:] = 0
            for y in range(log_channel.shape[1]):
                for label in range(len(log_likelihoods)):
                    log_likelihoods[label] += record[row, m + 1 + y] * log_channel[label, y]
                updated[row, m + 1 + y] = 0
            best_label = -1  # among the labels of the survivors, so that at least one remains
            for i in range(m):
                if record[row, i] == 0 and prior[i] > 0:
                    label = labels[sample, i]
                    best_label = (
                        label if best_label < 0 or log_likelihoods[label] > log_likelihoods[best_label] else best_label
                    )
            for i in range(m):
                updated[row, i] = 1 if labels[sample, i] != best_label else record[row, i]
        updated[row, m] = (experiments[row] + 1) * COUNT_UNIT
        updated[row, m + 1 + outcomes[row]] += COUNT_UNIT
    return updated
