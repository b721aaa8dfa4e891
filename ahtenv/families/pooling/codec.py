"""Text for pools, their results and the people who are declared positive."""

import re
from typing import Any

import numpy as np

from ...belief import State
from ...core.arrays import Bools
from ...core.errors import InputError
from ...core.validation import find_name_index
from ...models.codecs import TextCodec
from .limited import LimitedPlate
from .model import PoolingModel
from .record import FAILED, NO_POOL
from .rounds import PlateInRounds

_ABBREVIATIONS = dict.fromkeys(("-", "0", "neg"), "negative") | dict.fromkeys(("+", "1", "pos"), "positive")


class PoolCodec[M: PoolingModel = PoolingModel](TextCodec[M]):
    """Names pools and decisions by their people, and accepts abbreviated results such as "+" and "neg"."""

    @property
    def marginal_names(self) -> tuple[str, ...]:
        return self.model.people

    def get_true_marginals(self, truth: Any) -> Bools:
        return self.model.get_statuses(truth)

    def format_decision(self, decision: Any) -> str:
        return f"positive: {self.model.format_people(decision) or 'nobody'}"

    def parse_experiment(self, state: State, text: str) -> int:
        """`text` is an experiment's name, or an assay's name and then people in any order, separated by "," or "+"."""
        if text.strip() in self.model.experiments:
            return self.model.experiments.index(text.strip())
        assay, pool = self._parse_pool(text)
        if (experiment := self._find_experiment(state, assay, pool)) is None:
            raise InputError(f"The pool of {self.model.format_people(pool)} is not among this problem's experiments.")
        return experiment

    def _parse_pool(self, text: str) -> tuple[int, Bools]:
        model, text, names = self.model, text.strip(), [assay.name for assay in self.model.assays]
        if not (prefixes := [name for name in names if text.casefold().startswith(name.casefold())]):
            raise InputError(f"The experiment {text!r} must begin with an assay: one of {', '.join(names)}.")
        assay_name = max(prefixes, key=len)
        parts = re.split("[+,]", re.sub(r"^\s*(pool|test) of ", "", text[len(assay_name) :]))
        pool = np.isin(np.arange(len(model.people)), [find_name_index("person", part, model.people) for part in parts])
        return names.index(assay_name), pool

    def _find_experiment(self, state: State, assay: int, pool: Bools) -> int | None:
        model = self.model
        options = np.flatnonzero((model.pool_sizes == pool.sum()) & (model.assay_indices == assay))
        matches = options[(model.members(state[np.zeros(len(options), np.int64)], options) == pool).all(axis=1)]
        return int(matches[-1]) if len(matches) else None

    def parse_outcome(self, experiment: int, report: Any) -> Any:
        if isinstance(report, str):
            return find_name_index("outcome", _ABBREVIATIONS.get(report.strip().lower(), report), self.model.outcomes)
        return super().parse_outcome(experiment, report)


class RoundCodec[M: PlateInRounds = PlateInRounds](PoolCodec[M]):
    """Defers the result of each pool to the outcome of sending its round."""

    def is_deferred(self, experiment: int) -> bool:
        return experiment != self.model.send_action

    def format_outcome(self, experiment: int, outcome: Any) -> str:
        names = dict(enumerate(self.model.outcomes)) | {FAILED: "failed"}
        return " ".join(names[result] for result in np.ravel(outcome) if result != NO_POOL) or "no result yet"

    def parse_outcome(self, experiment: int, report: Any) -> Any:
        """`report` holds a round's results as a list or as text, with "?", "failed" or None for a failed pool."""
        outcome = np.full(self.model.pools_per_round, NO_POOL)
        if self.is_deferred(experiment):
            return outcome
        parts = report.replace(",", " ").split() if isinstance(report, str) else report
        if not isinstance(parts, list | tuple | np.ndarray) or len(parts) > len(outcome):
            raise InputError(f"Give one result for each pool of the round, such as '- + ?', not {report!r}.")
        if isinstance(report, str) and parts == ["?"]:  # in the dialogue, this means that the round is still pending
            raise InputError("A lone ? may mean the whole round. If its only pool failed, write 'failed'.")
        for index, part in enumerate(parts):
            if part is None or str(part).strip().lower() in ("?", "failed"):
                outcome[index] = FAILED
            else:
                outcome[index] = part if part in (NO_POOL, FAILED) else super().parse_outcome(experiment, part)
        return outcome


class LimitedCodec(RoundCodec[LimitedPlate]):
    """Any set of people names a pool. If no experiment tests it, they are first added to the open pool."""

    def parse_preparations(self, state: State, text: str) -> list[int]:
        try:
            assay, pool = self._parse_pool(text)
        except InputError:  # an experiment's own name
            return []
        if super()._find_experiment(state, assay, pool) is not None:
            return []
        (open_pool,) = self.model.get_open_pools(state.record)
        if (open_pool & ~pool).any():
            raise InputError(f"The open pool already holds {self.model.format_people(open_pool)}. Commit it, or undo.")
        return (self.model.first_add_action + np.flatnonzero(pool & ~open_pool)).tolist()

    def _find_experiment(self, state: State, assay: int, pool: Bools) -> int | None:
        experiment = super()._find_experiment(state, assay, pool)
        if experiment is None and pool.sum() <= self.model.assays[assay].max_pool:
            return int(self.model.commit_actions[assay, pool.sum()])
        return experiment
