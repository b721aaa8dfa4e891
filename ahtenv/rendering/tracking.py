"""Rendering of a hidden state that changes over time."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..core.arrays import Array
from ..models.tracking import TrackingModel
from .scene import Scene, shorten_name

MAX_STEPS_SHOWN = 100
MAX_ROW_LABELS = 20


def draw_scene(figure: Figure, scene: Scene[TrackingModel]) -> None:
    """Draw on `figure` the belief and the true state of `scene` over time, above the samples of each sensor."""
    model = scene.problem.model
    width = min(scene.problem.objective.horizon, MAX_STEPS_SHOWN)
    recent_steps = scene.steps[-width:]
    first_step = scene.state.step[0] - len(recent_steps)
    height_ratios = [min(len(names), MAX_ROW_LABELS) + 1 for names in (model.class_names, model.sensors)]
    margins = {"left": 0.17, "right": 0.97, "top": 0.85, "bottom": 0.11, "hspace": 0.08}
    belief_axes, sensor_axes = figure.subplots(2, sharex=True, height_ratios=height_ratios, gridspec_kw=margins)

    beliefs = np.array([model.marginals(state)[0] for state in scene.states[-width - 1 :]])
    _draw_heatmap(belief_axes, beliefs, first_step, model.class_names, "Blues", 1)
    truths = [step.truth for step in recent_steps] or [scene.truth]
    times = first_step + bool(recent_steps) + np.arange(len(truths))
    belief_axes.plot(times, truths, ".", color="tab:orange", markersize=5)
    belief_axes.set_title("blue: belief    orange: true state    green: samples taken", fontsize=9, pad=4)

    samples = np.vstack([0 * model.allocations[0], *(model.allocations[step.action] for step in recent_steps)])
    _draw_heatmap(sensor_axes, samples, first_step, model.sensors, "Greens", float(model.allocations.max()))
    if model.allocations.max() > 1 and width <= MAX_STEPS_SHOWN // 2:
        for offset, sensor in np.argwhere(samples):
            count = samples[offset, sensor]
            colour = "white" if 2 * count > model.allocations.max() else "black"
            sensor_axes.text(
                first_step + offset, sensor, str(count), ha="center", va="center", fontsize=7, color=colour
            )
    sensor_axes.set(xlim=(first_step - 0.5, first_step + width + 0.5), xlabel="step")
    sensor_axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def _draw_heatmap(axes: Axes, values: Array, first_step: int, names: Sequence[str], cmap: str, peak: float) -> None:
    """Draw the (steps, rows) `values` on `axes`, with time on the x-axis from `first_step`."""
    extent = (first_step - 0.5, first_step + len(values) - 0.5, len(names) - 0.5, -0.5)
    axes.imshow(values.T, cmap, aspect="auto", interpolation="nearest", extent=extent, clim=(0, 1.2 * peak))
    if len(names) <= MAX_ROW_LABELS:
        axes.set_yticks(range(len(names)), [shorten_name(name, 18) for name in names], fontsize=7)
