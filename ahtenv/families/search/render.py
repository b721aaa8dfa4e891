"""Rendering of a search."""

import numpy as np
from matplotlib.figure import Figure

from ...rendering.rows import draw_rows
from ...rendering.scene import Scene
from .model import SearchModel


def draw_scene(figure: Figure, scene: Scene[SearchModel]) -> None:
    """Draw on `figure` the belief over the bins, above each region that was probed in `scene`."""
    model = scene.problem.model
    rows = [
        np.where(model.get_labels(state, np.array([action]))[0], outcome, np.nan)
        for state, action, outcome, _ in scene.experiment_steps
    ]
    draw_rows(figure, scene, rows, "target").set(xlabel="bin (red: positive probe; blue: negative)", ylabel="probe")
