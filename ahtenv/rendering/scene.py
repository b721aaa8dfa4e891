"""A snapshot of one episode for rendering, and its text format."""

import pkgutil
from dataclasses import dataclass
from textwrap import shorten
from typing import Any, NamedTuple

import numpy as np
lazy from matplotlib.figure import Figure

from ..belief import State
from ..core.arrays import Ints
from ..models.base import Model
from ..models.contexts import Context
from ..objectives.base import Objective
from ..objectives.fixed_confidence import FixedConfidence
from ..problem import Problem
from ..registry import FAMILIES, Family

MAX_SHOWN = 10  # hypotheses that fit in a rendering
_BAR_WIDTH = 30


class SceneStep(NamedTuple):
    """One transition of one episode."""

    state: State  # one row: the state in which the action was chosen
    action: int
    outcome: Any
    truth: Any  # the hidden state that the experiment measured


@dataclass(frozen=True)
class Scene[M: Model = Model, O: Objective = Objective, C: Context = Context]:
    """The current state and the recent steps of one episode. The type parameters are those of `problem`."""

    problem: Problem[M, O, C]
    state: State  # one row
    truth: Any
    steps: list[SceneStep]  # the latest ones, oldest first

    @property
    def states(self) -> list[State]:
        """The state before each of `steps`, then the current one."""
        return [*(step.state for step in self.steps), self.state]

    @property
    def experiment_steps(self) -> list[SceneStep]:
        """`steps` without the stop action."""
        return [step for step in self.steps if step.action < len(self.problem.model.experiments)]

    @property
    def shown_indices(self) -> Ints:
        """The indices of the `MAX_SHOWN` largest marginals, ascending."""
        return np.sort(np.argsort(-self.problem.model.marginals(self.state)[0], kind="stable")[:MAX_SHOWN])

    def draw_figure(self, figure: Figure) -> None:
        """Call the family's registered drawing function on the empty `figure`."""
        pkgutil.resolve_name(FAMILIES.get(self.problem.env, Family("")).draw)(figure, self)

    @property
    def caption(self) -> str:
        """The step count, and the last action with its outcome."""
        problem = self.problem
        progress = f"{problem.env} step {self.state.step[0]} of {problem.objective.horizon}".strip()
        if isinstance(objective := problem.objective, FixedConfidence):
            progress += f", error {objective.compute_error(self.state)[0]:.3g} (max_error {objective.max_error:g})"
        if not self.steps:
            return progress
        state, action, outcome, _ = self.steps[-1]
        if action == len(problem.model.experiments):
            return f"{progress}: stopped"
        experiment = shorten(problem.model.instruct(state, action), 48, placeholder=" …")
        return f"{progress}: {experiment} gave {problem.codec.format_outcome(action, outcome)}"


def format_scene(scene: Scene) -> str:
    """Return the caption of `scene`, then a text bar for each of the most probable hypotheses."""
    problem = scene.problem
    names, belief = problem.codec.marginal_names, problem.model.marginals(scene.state)[0]
    is_true = problem.codec.get_true_marginals(scene.truth)
    width = max(len(names[i]) for i in scene.shown_indices)
    lines = [scene.caption]
    for i in scene.shown_indices:
        bar = "#" * round(_BAR_WIDTH * float(belief[i]))
        suffix = "  (true)" if is_true[i] else ""
        lines.append(f"{names[i]:<{width}} |{bar:<{_BAR_WIDTH}}| {belief[i]:.4g}{suffix}")
    if len(names) > MAX_SHOWN:
        lines.append(f"and {len(names) - MAX_SHOWN} less likely")
    return "\n".join(lines)


def shorten_name(name: str, length: int = 26) -> str:
    """Return `name` in at most `length` characters. The middle is elided, since names often differ at the end."""
    return name if len(name) <= length else f"{name[: length // 2 - 1]}…{name[-length // 2 :]}"
