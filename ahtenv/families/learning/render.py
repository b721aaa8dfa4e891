"""Rendering of active learning."""

from matplotlib.figure import Figure

from ...rendering.rows import draw_rows
from ...rendering.scene import Scene
from .model import LearningModel


def draw_scene(figure: Figure, scene: Scene[LearningModel]) -> None:
    """Draw on `figure` the belief over the functions, above their likelihoods for each outcome in `scene`."""
    model, rows = scene.problem.model, []
    for _, sample, outcome, _ in scene.experiment_steps:
        likelihoods = model.channel.branches[0, :, outcome]
        rows.append(likelihoods[model.labelling.labels[sample]] / likelihoods.max())
    legend = "function (red: its label of the sample matches the outcome; blue: it does not)"
    draw_rows(figure, scene, rows, "true function").set(xlabel=legend, ylabel="query")
