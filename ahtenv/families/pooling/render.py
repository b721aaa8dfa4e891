"""The rendering of group testing."""

from typing import cast

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from ...rendering.scene import Scene, shorten_name
from .model import PoolingModel
from .record import unpack_masks

_RESULT_COLOURS = {"negative": "tab:blue", "positive": "tab:red", "pending": "tab:gray"}
MAX_LABELLED_PEOPLE = 14
MAX_GRID_ROWS = 40  # the most tests that are separated by grid lines


def draw_scene(figure: Figure, scene: Scene) -> None:
    """Draw each person's marginal in `scene` on `figure`, above the tested pools and their results."""
    model = cast(PoolingModel, scene.problem.model)
    layout = {"left": 0.09, "right": 0.84, "bottom": 0.17, "hspace": 0.08, "height_ratios": (1, 2)}
    bar_axes, pool_axes = figure.subplots(2, 1, sharex=True, gridspec_kw=layout)
    x, truth = np.arange(len(model.people)) + 1, model.get_statuses(scene.truth)
    edges = np.arange(len(x) + 1) + 0.5
    # One polygon, since a bar per person is slow on a large plate, and can be narrower than a pixel.
    bar_axes.fill_between(edges.repeat(2)[1:-1], model.marginals(scene.state)[0].repeat(2), color="tab:orange")
    (markers,) = bar_axes.plot(x[truth], [1.12] * truth.sum(), "kv", markersize=4, label="truly positive")
    bar_axes.set(ylim=(0, 1.25), yticks=(0, 1), ylabel="probability")

    (experiments,), (results,) = model.record_layout.read_tests(scene.state.record)
    members = unpack_masks(model.read_masks(scene.state.record, len(experiments))[0, experiments >= 0], len(x))
    cells = np.full((max(len(members), 8), len(x)), np.nan)
    cells[: len(members)] = np.where(members, results[experiments >= 0, None], np.nan)
    extent, colour_map = (0.5, len(x) + 0.5, len(cells) + 0.5, 0.5), ListedColormap(list(_RESULT_COLOURS.values()))
    pool_axes.imshow(cells, cmap=colour_map, vmin=0, vmax=2, aspect="auto", interpolation="nearest", extent=extent)
    pool_axes.set(xlabel="person", ylabel="test")
    pool_axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    if len(x) <= MAX_LABELLED_PEOPLE:
        names = [shorten_name(name, 9) for name in model.people]
        pool_axes.set_xticks(x, names, fontsize=7)
        if len(names) * max(map(len, names)) > 80:  # horizontal labels would overlap
            pool_axes.tick_params("x", labelrotation=25)
        if len(cells) <= MAX_GRID_ROWS:
            pool_axes.vlines(edges, 0.5, len(cells) + 0.5, color="white")
            pool_axes.hlines(np.arange(len(cells)) + 0.5, edges[0], edges[-1], color="white", linewidth=0.5)
    handles = [markers, *(Patch(color=colour, label=result) for result, colour in _RESULT_COLOURS.items())]
    figure.legend(handles=handles, loc="center right", frameon=False, fontsize="small")
