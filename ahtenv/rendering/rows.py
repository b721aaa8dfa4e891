"""A belief over ordered hypotheses, above one image row per step."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..core.arrays import Floats
from .scene import Scene


def draw_rows(figure: Figure, scene: Scene[Any], rows: Sequence[Floats], truth_label: str) -> Axes:
    """Draw the belief above the (M,) `rows`, which are blue at 0, red at 1 and blank at NaN. Return their axes."""
    margins = {"left": 0.1, "right": 0.97, "bottom": 0.13}
    belief_axes, row_axes = figure.subplots(2, sharex=True, gridspec_kw=margins)
    belief = scene.state.belief[0]
    edges = np.arange(len(belief) + 1) - 0.5
    belief_axes.stairs(belief, edges, fill=True, color="silver", linewidth=1, edgecolor="dimgray")
    belief_axes.set(ylabel="belief", ylim=(0, 1.1 * belief.max()))

    image = np.full((max(len(rows), 10), len(belief)), np.nan)
    image[: len(rows)] = np.reshape(rows, (-1, len(belief)))
    first_step = scene.state.step[0] - len(rows) + 0.5
    extent = (edges[0], edges[-1], first_step + len(image), first_step)
    row_axes.imshow(image, "coolwarm", vmin=0, vmax=1, aspect="auto", interpolation="nearest", extent=extent)
    row_axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    row_axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    for axes in (belief_axes, row_axes):
        axes.axvline(scene.truth, color="tab:green", linewidth=1, label=truth_label)
    belief_axes.legend(loc="upper left" if scene.truth > len(belief) / 2 else "upper right", frameon=False)
    return row_axes
