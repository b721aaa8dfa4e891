"""The three render modes. Matplotlib is imported only when a figure is drawn."""

from collections import deque
from typing import Any

import numpy as np
lazy from matplotlib import pyplot, rc_context
lazy from matplotlib.backends.backend_agg import FigureCanvasAgg
lazy from matplotlib.figure import Figure

from ..belief import State
from ..core.arrays import Array, Ints
from ..core.validation import check_choice
from ..problem import Problem
from ..simulator import Simulator
from .scene import Scene, SceneStep, format_scene, shorten_name

RENDER_MODES = ("ansi", "rgb_array", "human")
FRAMES_PER_SECOND = 4
_MAX_HISTORY = 500  # steps of an episode that a figure can show
_FIGURE_OPTIONS: dict[str, Any] = {"figsize": (8, 4), "dpi": 80}
_CAPTION_LENGTH = 116  # characters that fit across the figure
_STYLE: Any = {
    "text.parse_math": False,  # a name with dollar signs stays text
    "axes.titley": 1.0,  # otherwise each frame measures every tick label to position the titles
}


class Renderer:
    """Records the steps of `count` parallel episodes, and renders any one of them in `mode`."""

    def __init__(self, problem: Problem, mode: str, count: int) -> None:
        self._problem = problem
        self._mode = check_choice("render_mode", mode, RENDER_MODES)
        capacity = min(problem.objective.horizon, _MAX_HISTORY)
        self._history: deque[tuple[State, Ints, Array, Array]] = deque(maxlen=capacity)
        self._episode_lengths = np.zeros(count, np.int64)
        self._window: Figure | None = None

    def reset_history(self, rows: Ints) -> None:
        """Discard the history of the episodes in `rows`."""
        self._episode_lengths[rows] = 0

    def record_step(self, state: State, actions: Ints, outcomes: Array, truth: Array) -> None:
        """Append one step of all episodes: the `state` before it, and its `actions`, `outcomes` and `truth`."""
        self._history.append((state, actions.copy(), outcomes.copy(), truth))
        self._episode_lengths += 1

    def render(self, row: int, simulator: Simulator) -> str | Array | None:
        """Render episode `row` of `simulator`: text for "ansi", (H, W, 3) pixels for "rgb_array", else None."""
        rows = slice(row, row + 1)
        history = list(self._history)[max(len(self._history) - self._episode_lengths[row], 0) :]
        steps = [
            SceneStep(state[rows], int(actions[row]), outcomes[row], truth[row])
            for state, actions, outcomes, truth in history
        ]
        scene = Scene(self._problem, simulator.state[rows], simulator.truth[row], steps)
        if self._mode == "ansi":
            return format_scene(scene)
        if self._mode == "rgb_array":
            canvas: Any = FigureCanvasAgg(Figure(**_FIGURE_OPTIONS))
            _draw_frame(canvas.figure, scene)
            return np.asarray(canvas.buffer_rgba())[..., :3].copy()
        self._window = self._window or pyplot.figure("ahtenv", **_FIGURE_OPTIONS)
        if self._window.canvas.required_interactive_framework is None:  # there is no display
            print(format_scene(scene))
        else:
            _draw_frame(self._window, scene)
            pyplot.pause(1 / FRAMES_PER_SECOND)
        return None

    def close(self) -> None:
        """Close the window of the "human" mode, if it is open."""
        if self._window is not None:
            pyplot.close(self._window)
            self._window = None


def _draw_frame(figure: Figure, scene: Scene) -> None:
    with rc_context(_STYLE):
        figure.clear()
        figure.suptitle(shorten_name(scene.caption, _CAPTION_LENGTH), fontsize=9)
        scene.draw_figure(figure)
        figure.canvas.draw()
