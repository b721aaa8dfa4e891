"""The panels that the two sensor fields share."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..core.arrays import Floats
from ..models.field import FieldModel
from ..models.field_readings import FieldReadings
from ..objectives.base import Objective
from .scene import Scene

type FieldScene[M: FieldModel = FieldModel] = Scene[M, Objective, FieldReadings]


def draw_panels(figure: Figure, scene: FieldScene[Any], belief: Floats, title: str, vmax: float) -> list[Axes]:
    """Draw and return three axes: the true field, the mean readings, and the (K,) `belief` from 0 to `vmax`."""
    model, context = scene.problem.model, scene.problem.context
    world: Any = scene.problem.true_model or model  # a FieldWorld
    counts, heights = context.get_readings(scene.state)
    samples = np.ma.masked_where(counts[0] == 0, model.levels[0] + model.contrast * heights[0])
    panels = figure.subplots(1, 3, gridspec_kw={"left": 0.05, "right": 0.98, "bottom": 0.03, "wspace": 0.2})
    levels = model.levels[0], model.levels[1] + model.contrast * (model.heights.max() - 1)
    images = [
        ("field", world.get_fields(np.array([scene.truth]))[0], "viridis", levels),
        (f"{counts.sum():.0f} samples", samples, "viridis", levels),
        (title, belief.reshape(model.size, model.size), "Blues", (0, vmax)),
    ]
    for axes, (name, values, colormap, limits) in zip(panels, images, strict=True):
        image = axes.imshow(values, cmap=colormap, clim=limits, interpolation="nearest")
        figure.colorbar(image, location="bottom", pad=0.1, ticks=MaxNLocator(3))
        axes.set_title(name)
        axes.locator_params(nbins=4, integer=True)
    if scene.steps:
        row, column = divmod(scene.steps[-1].action, model.size)
        panels[1].plot(column, row, "ro", fillstyle="none", markersize=12)
    return list(panels)
