"""The default figure, which applies to any problem."""

import numpy as np
from matplotlib.colors import TABLEAU_COLORS
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from .scene import Scene, shorten_name


def draw_scene(figure: Figure, scene: Scene) -> None:
    """Draw on `figure` the current belief of `scene` and the history of its logarithm."""
    margins = {"left": 0.22, "right": 0.97, "bottom": 0.14, "wspace": 0.35}
    belief_axes, history_axes = figure.subplots(1, 2, gridspec_kw=margins)
    model = scene.problem.model
    indices, names = scene.shown_indices, model.class_names
    colours = list(TABLEAU_COLORS)[: len(indices)]
    labels = [shorten_name(names[i], 16) + (" (true)" if i == scene.truth else "") for i in indices]
    belief_axes.barh(range(len(indices)), model.marginals(scene.state)[0, indices], color=colours, tick_label=labels)
    belief_axes.set(xlim=(0, 1), xlabel="belief")
    belief_axes.invert_yaxis()

    states = scene.states
    steps = [state.step[0] for state in states]
    history_axes.set_prop_cycle(color=colours)
    history_axes.plot(
        steps, np.array([model.get_class_log_beliefs(state)[0, indices] for state in states]) / np.log(10), marker="."
    )
    history_axes.set(xlabel="step", ylabel="log₁₀ belief", xlim=(steps[0], max(steps[-1], steps[0] + 10)))
    history_axes.legend(history_axes.lines, labels, loc="lower left", fontsize="small", labelspacing=0.2)
    history_axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
