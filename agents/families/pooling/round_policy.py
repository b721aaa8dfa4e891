"""The base of the policies that design each round of a `LimitedPlate` as a whole."""

from abc import abstractmethod
from typing import Any, ClassVar, cast

import numpy as np

from ahtenv.belief import State
from ahtenv.core.arrays import Floats
from ahtenv.families.pooling.limited import LimitedPlate
from ahtenv.families.pooling.loss import Misclassification
from ahtenv.problem import Problem

from ...planning.units import normalise_units
from ...policy import Policy, check_requirement, check_stop_action, to_one_hot
from .baselines import replace_masked_actions
from .designer import Design

MAX_CACHED_DESIGNS = 1024  # beyond one for each row of the batch


class RoundPolicy(Policy):
    """Commits the pools of `design_round`, sends them, and stops when it proposes none."""

    name: ClassVar[str]
    is_baseline = True

    def __init__(self, problem: Problem[Any]) -> None:
        super().__init__(problem)
        check_requirement(isinstance(problem.model, LimitedPlate), self.name, "max_rounds, on GroupTestingPlate-v0")
        check_stop_action(problem, self.name)
        normalised, _ = normalise_units(problem)
        self.model, self.loss = cast(LimitedPlate, normalised.model), cast(Misclassification, normalised.objective.loss)
        self._designs: dict[tuple[bytes, bytes, int], Design] = {}

    @abstractmethod
    def design_round(self, state: State) -> Design:
        """Return the pools of the current round of the one-row `state`, whatever is already pending in it."""

    def probabilities(self, state: State) -> Floats:
        model, layout = self.model, self.model.record_layout
        pending_counts = layout.is_pending(state.record).sum(axis=1)
        test_counts, round_counts = layout.read_counts(state.record)
        masks = layout.read_masks(state.record, (first_slots := test_counts - pending_counts).max())
        members, assays = np.zeros(state.belief.shape, bool), np.zeros(len(state), np.int64)
        for row, (index, first_slot) in enumerate(zip(pending_counts.tolist(), first_slots.tolist(), strict=True)):
            key = state.belief[row].tobytes(), masks[row, :first_slot].tobytes(), round_counts[row]
            design = self._designs.pop(key) if key in self._designs else self.design_round(state[row : row + 1])
            self._designs[key] = design
            if index < len(design.assays):
                members[row], assays[row] = design.members[index], design.assays[index]
        while len(self._designs) > len(state) + MAX_CACHED_DESIGNS:
            del self._designs[next(iter(self._designs))]  # the least recently used
        actions = replace_masked_actions(self.problem, state, model.find_next_actions(state, members, assays))
        is_finished = ~members.any(axis=1) & (pending_counts == 0)
        return to_one_hot(np.where(is_finished, len(model.experiments), actions), len(self.problem.actions))
