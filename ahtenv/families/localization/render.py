"""Rendering of source localization."""

import numpy as np
from matplotlib.figure import Figure

from ...rendering.fields import FieldScene, draw_panels
from .base import LocalizationModel


def draw_scene(figure: Figure, scene: FieldScene[LocalizationModel]) -> None:
    """Draw on `figure` the field of `scene`, its samples, and the belief with the sources and their estimates."""
    model, estimates = scene.problem.model, scene.problem.objective.loss.decide(scene.state)[0]
    marginals = model.marginals(scene.state)[0]
    panel = draw_panels(figure, scene, marginals, "belief", max(marginals.max(), 4 / len(marginals)))[2]
    for cells, marker, name in ((model.source_cells[scene.truth], "r+", "source"), (estimates, "C1x", "estimate")):
        rows, columns = np.divmod(cells, model.size)
        panel.plot(columns, rows, marker, label=name, markersize=9)
    panel.legend(fontsize="small", loc="best")
