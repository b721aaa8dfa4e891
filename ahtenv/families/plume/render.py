"""Rendering of a plume search."""

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from ...rendering.scene import Scene
from .model import PlumeModel

_BELIEF_RANGE = 1e-4  # the lowest belief on the colour scale, relative to the highest


def draw_scene(figure: Figure, scene: Scene[PlumeModel]) -> None:
    """Draw on `figure` the belief of `scene` on a logarithmic scale, with the path, its hits and the source."""
    model, belief = scene.problem.model, scene.state.belief[0]
    axes = figure.subplots(gridspec_kw={"left": 0.02, "right": 0.75, "bottom": 0.08, "top": 0.9})
    norm = LogNorm(_BELIEF_RANGE * belief.max(), belief.max())
    image = axes.imshow(belief.reshape(model.size, model.size), cmap="Blues", norm=norm, interpolation="nearest")
    figure.colorbar(image, label="belief", format="%.1g")
    axes.locator_params(nbins=5, integer=True)
    rows, columns = np.divmod(np.concatenate(list(map(model.position.get_cells, scene.states))), model.size)
    # The start is drawn with one hit, whatever its level, and "found" with none.
    levels = np.array([1, *(step.outcome for step in scene.steps)]) % model.hits.hit_levels
    axes.plot(columns, rows, "C1", label="path")
    axes.scatter(columns, rows, 30 * levels, "gold", edgecolors="black", zorder=3, label="hits")
    axes.plot(columns[-1], rows[-1], "s", color="C1", fillstyle="none", markersize=11, mew=2, label="agent")
    axes.plot(*divmod(scene.truth, model.size)[::-1], "r*", markersize=11, zorder=4, label="source")
    figure.legend(loc="center right").legend_handles[1].set_sizes([30])  # type: ignore[union-attr]
