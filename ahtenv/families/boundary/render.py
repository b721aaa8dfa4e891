"""Rendering of boundary detection."""

from matplotlib.figure import Figure

from ...rendering.fields import FieldScene, draw_panels
from .model import BoundaryModel


def draw_scene(figure: Figure, scene: FieldScene[BoundaryModel]) -> None:
    """Draw on `figure` the field of `scene`, its samples, and each sensor's probability of the high level."""
    probabilities = scene.problem.model.get_high_probabilities(scene.state)[0]
    draw_panels(figure, scene, probabilities, "belief in the high level", 1)
