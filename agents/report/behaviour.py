"""Figures of the policies' behaviour: over the belief simplex, and in one episode."""

from collections.abc import Mapping
from itertools import islice
from math import ceil
from typing import Any

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from scipy.special import expit
lazy from scipy.spatial import KDTree

from ahtenv.belief import safe_log
from ahtenv.core.arrays import Floats
from ahtenv.core.streams import Purpose, make_episode_keys
from ahtenv.objectives.base import get_positive_costs
from ahtenv.objectives.fixed_confidence import get_stopping_odds
from ahtenv.problem import Problem
from ahtenv.rendering.scene import Scene, SceneStep, shorten_name

from ..estimation.rollouts import run_rollouts
from ..evaluation.tables import TextTable
from ..policy import Policy
from .drawing import COLOURS, ReportFigure, add_legend, create_figure, to_svg

TRIANGLE_RESOLUTION = 48  # beliefs along an edge of the simplex of three hypotheses
LINE_RESOLUTION = 401  # beliefs between two hypotheses
MAX_EPISODE_STEPS = 500
STOP_GREY = 0.85
_VERTICES = np.array([[0, 0], [1, 0], [0.5, 0.75**0.5]])


def plot_policy_map(problem: Problem, policies: Mapping[str, Policy]) -> ReportFigure:
    """Plot the first action of each of `policies` at every belief. `problem` must have two or three hypotheses."""
    names = problem.model.hypotheses
    beliefs = _make_line_grid(problem) if len(names) == 2 else _make_triangle_grid()
    state = problem.state(safe_log(beliefs))
    is_active = ~problem.is_terminal(state)
    probabilities = {name: policy.probabilities(state) * is_active[:, None] for name, policy in policies.items()}
    used_actions = np.flatnonzero(sum(values.sum(axis=0) for values in probabilities.values())).tolist()
    palette = np.zeros((len(problem.actions), 3))
    for index, action in enumerate(used_actions):  # the colours repeat, lighter in each cycle
        cycle, colour_index = divmod(index, len(COLOURS))
        palette[action] = 1 - (1 - np.array(to_rgb(COLOURS[colour_index]))) * 0.55**cycle
    if problem.objective.has_stop_action:
        palette[-1] = STOP_GREY
    ended_colours = STOP_GREY * ~is_active[:, None]
    colours = {name: (values @ palette + ended_colours).clip(0, 1) for name, values in probabilities.items()}
    figure = (_draw_strips if len(names) == 2 else _draw_triangles)(beliefs, colours, names)
    add_legend(figure, {problem.actions[i]: Patch(color=tuple(palette[i])) for i in used_actions[:27]})
    cells = [
        [name, *belief, problem.actions[row.argmax()], round(row.max(), 4)]
        for name, values in probabilities.items()
        for belief, row in zip(beliefs.round(8).tolist(), values, strict=True)
        if row.any()
    ]
    table = TextTable(["policy", *names, "action", "probability"], cells)
    note = "The first action at each belief. Where a policy is stochastic, the colours are mixed."
    note += " Grey beliefs meet max_error." * (not is_active.all())
    return ReportFigure("The policies", to_svg(figure), table, note)


def plot_episode(name: str, policy: Policy, seed: int) -> ReportFigure:
    """Plot the first evaluation episode of `seed` under `policy`, labelled `name`, with its family's renderer."""
    problem, model, codec = policy.problem, policy.problem.model, policy.problem.codec
    steps, cells = list[SceneStep](), list[list[Any]]()
    for step in islice(run_rollouts(policy, make_episode_keys(seed, 1, Purpose.EVALUATION)), MAX_EPISODE_STEPS):
        action, outcome, marginals = int(step.actions[0]), step.outcomes[0], model.marginals(step.after)[0]
        steps.append(SceneStep(step.before, action, outcome, step.truth[0]))
        labels = ["stop", ""]
        if action < len(model.experiments):
            labels = [model.instruct(step.before, action), codec.format_outcome(action, outcome)]
        cells.append([len(steps), *labels, codec.marginal_names[marginals.argmax()], marginals.max(), step.rewards[0]])
    figure = create_figure(4, 8)
    figure.set_layout_engine("none")  # the renderer positions the axes
    Scene(problem, step.after, step.truth[0], steps).draw_figure(figure)
    table = TextTable(["step", "action", "outcome", "most probable", "its probability", "reward"], cells)
    return ReportFigure("One episode", to_svg(figure), table, f"The first episode, under {name}.", is_wide=True)


def _make_line_grid(problem: Problem) -> Floats:
    """Return (n, 2) beliefs that are evenly spaced in log-odds, and cover the range where an experiment can pay."""
    odds = get_stopping_odds(problem.objective, float(get_positive_costs(problem.model.costs).min()))
    limit = min(np.log1p(odds), 16) + 1 if problem.objective.is_sequential else 6.0
    log_odds = np.linspace(-limit, limit, LINE_RESOLUTION)
    return expit(np.column_stack([-log_odds, log_odds]))


def _make_triangle_grid() -> Floats:
    """Return (n, 3) beliefs at the centres of the upright cells of a triangular mesh."""
    size = TRIANGLE_RESOLUTION
    return (np.array([(i, j, size - 1 - i - j) for i in range(size) for j in range(size - i)]) + 1 / 3) / size


def _draw_strips(beliefs: Floats, colours: Mapping[str, Floats], names: tuple[str, ...]) -> Figure:
    figure = create_figure(0.8 + 0.35 * len(colours))
    axes, limit = figure.subplots(), np.log(beliefs[-1, 1] / beliefs[-1, 0])
    for row, strip in enumerate(colours.values()):
        axes.imshow(strip[None], extent=(-limit, limit, row + 0.4, row - 0.4), aspect="auto", interpolation="none")
    axes.set_yticks(range(len(colours)), list(map(shorten_name, colours)))
    axes.set_ylim(len(colours) - 0.5, -0.5)
    axes.set_xlabel(f"log-odds of {shorten_name(names[1])} against {shorten_name(names[0])}")
    return figure


def _draw_triangles(beliefs: Floats, colours: Mapping[str, Floats], names: tuple[str, ...]) -> Figure:
    """Return a figure with one simplex per policy, in which each pixel has the colour of the nearest belief."""
    row_count, height = ceil(len(colours) / 2), _VERTICES[2, 1]
    figure = create_figure(2.6 * row_count)
    pixels = np.stack(np.meshgrid(np.linspace(0, 1, 300), np.linspace(0, height, 260)), axis=-1)
    nearest = KDTree(beliefs @ _VERTICES).query(pixels)[1]
    for index, (policy_name, values) in enumerate(colours.items(), 1):
        axes = figure.add_subplot(row_count, min(len(colours), 2), index)
        image = axes.imshow(values[nearest], extent=(0, 1, 0, height), origin="lower", interpolation="none")
        image.set_clip_path(axes.fill(*_VERTICES.T, fill=False, linewidth=0.8)[0])
        for name, xy, align, offset in zip(names, _VERTICES, ("left", "right", "center"), (-11, -11, 3), strict=True):
            axes.annotate(shorten_name(name, 16), xy, (0, offset), textcoords="offset points", ha=align, fontsize=9)
        axes.set_axis_off()
        axes.set_title(shorten_name(policy_name), fontsize=10, fontweight="bold", pad=14)
    return figure
