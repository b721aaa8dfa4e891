"""The base class of baselines that their papers run for a fixed number of steps."""

from ahtenv import InputError
from ahtenv.belief import State
from ahtenv.core.arrays import Floats
from ahtenv.core.validation import check_integer
from ahtenv.problem import Problem

from ..policy import check_stop_action
from .base import Baseline


class FixedLengthBaseline(Baseline):
    """Stops after exactly `steps` experiments if that is set. By default it stops at `threshold`, which costs less."""

    def __init__(self, problem: Problem, threshold: float | str | None = None, steps: int | None = None) -> None:
        if steps is not None and threshold is not None:
            raise InputError(f"Pass either steps={steps!r} or threshold={threshold!r}, not both.")
        self.steps = None if steps is None else check_integer("steps", steps, 0, problem.objective.horizon)
        super().__init__(problem, threshold)
        if steps is not None:
            check_stop_action(problem, f"option steps={steps}")
            self.stopping_risk = -1.0  # never reached

    def probabilities(self, state: State) -> Floats:
        probabilities = super().probabilities(state)
        if self.steps is not None:
            is_finished = state.step >= self.steps
            probabilities[is_finished] = 0
            probabilities[is_finished, -1] = 1
        return probabilities
