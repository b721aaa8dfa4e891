"""The figure of AHTSwitching-v0."""

import numpy as np
from matplotlib.figure import Figure

from ...rendering import beliefs
from ...rendering.scene import Scene


def draw_scene(figure: Figure, scene: Scene) -> None:
    """Draw on `figure` the default figure of `scene`, and under its history the instrument of each step."""
    beliefs.draw_scene(figure, scene)
    history_axes, steps = figure.axes[-1], scene.experiment_steps
    left, bottom, width, height = history_axes.get_position().bounds
    history_axes.set_position((left, bottom + 0.36 * height, width, 0.64 * height))
    history_axes.set_xlabel("")
    history_axes.tick_params(labelbottom=False)

    instruments, indices = np.unique([name[0] for name in scene.problem.model.experiments], return_inverse=True)
    axes = figure.add_axes((left, bottom, width, 0.3 * height), sharex=history_axes)
    axes.plot([step.state.step[0] + 1 for step in steps], [indices[step.action] for step in steps], "k.-", linewidth=1)
    axes.set(xlabel="step", ylabel="instrument", ylim=(len(instruments) - 0.5, -0.5))
    stride = -(-len(instruments) // 5)
    axes.set_yticks(range(0, len(instruments), stride), instruments[::stride])
