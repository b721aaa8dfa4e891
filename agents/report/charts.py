"""Figures of results: the comparison, curves and stopping times."""

from collections.abc import Callable, Sequence
from itertools import batched
from math import ceil
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullFormatter, PercentFormatter

from ahtenv.problem import Problem
from ahtenv.rendering.scene import shorten_name

from ..estimation.curves import Curve
from ..evaluation.comparison import Result
from ..evaluation.ranking import group_across_seeds
from ..evaluation.tables import TextTable, build_curve_table
from ..policy import Bound
from .drawing import (
    COLOURS,
    MAX_LABEL_LENGTH,
    PANEL_COLUMN_COUNT,
    ReportFigure,
    add_legend,
    create_figure,
    create_panels,
    get_line_style,
    to_svg,
)

MAX_MARKERS = 16  # a line with more points has a confidence band instead of markers
MAX_PANEL_LINES = 4
PANEL_NOTE = " The panels go from the best policies to the worst, with the others in grey."


def plot_comparison(problem: Problem, results: Sequence[Result], bound: Bound | None) -> ReportFigure:
    """Plot the score on `problem` of each of `results` and of each group of seeds, with `bound` as a line."""
    sign, score_name = problem.objective.score_sign, problem.objective.score_name
    entries = [(result.policy, result.return_mean, result.return_ci95) for result in results]
    for group in group_across_seeds(results):
        entries.append((f"{group.agent}, {len(group.runs)} seeds", group.return_mean, group.return_ci95))
    entries.sort(key=lambda entry: -entry[1])
    cells: list[list[Any]] = [[name, sign * mean, *sorted(sign * x for x in limits)] for name, mean, limits in entries]
    figure, axes = draw_intervals(cells, f"{score_name} ({'higher' if sign > 0 else 'lower'} is better)")
    if 0 < 8 * min(scores := [row[1] for row in cells]) < max(scores):
        _set_log_scale(axes, "x")
    if bound:
        line = axes.axvline(sign * bound.value, color="black", linestyle="--", linewidth=1)
        add_legend(figure, {"bound" if bound.valid else "bound, by quadrature": line})
        cells.append(["bound", sign * bound.value, "", ""])
    table = TextTable(["policy", score_name, "95% low", "95% high"], cells)
    return ReportFigure("Scores", to_svg(figure), table, "Bars are 95% intervals.")


def draw_intervals(rows: Sequence[Sequence[Any]], label: str) -> tuple[Figure, Axes]:
    """Return a figure with a point and a bar for each of the (name, value, low, high) `rows`, on the axis `label`."""
    values, lows, highs = np.array([row[1:] for row in rows]).T
    figure = create_figure(0.8 + 0.24 * len(rows))
    axes, errors = figure.subplots(), np.clip([values - lows, highs - values], 0, None)
    axes.errorbar(values, range(len(rows)), xerr=errors, fmt="o", color=COLOURS[0], markersize=5, capsize=3)
    axes.set_yticks(range(len(rows)), [shorten_name(name, MAX_LABEL_LENGTH) for name, *_ in rows])
    axes.set(xlabel=label, ylim=(len(rows) - 0.5, -0.5))
    axes.grid(axis="y")
    return figure, axes


def plot_curve(curve: Curve, names: Sequence[str]) -> ReportFigure:
    """Plot `curve`. The order of the policy `names`, the best first, sets the line styles and the panels."""
    lines = [*dict.fromkeys(point.line for point in curve.points)]
    order = list(dict.fromkeys([*names, *lines]))
    figure = _draw_panels(sorted(lines, key=order.index), lambda axes: draw_curve(axes, curve, order))
    is_wide = len(figure.axes) > 1
    return ReportFigure(
        curve.title, to_svg(figure), build_curve_table(curve), curve.note + PANEL_NOTE * is_wide, is_wide
    )


def _draw_panels(lines: Sequence[str], draw: Callable[[Axes], dict[str, Any]]) -> Figure:
    """Return a figure of `lines`, in several panels if they are many. `draw` plots all, and returns their handles.

    Each artist of a line has the line's name as its label.
    """
    if len(lines) <= MAX_PANEL_LINES + 1:
        figure = create_figure(3.2)
        add_legend(figure, draw(figure.subplots()))
        return figure
    groups = list(batched(lines, ceil(len(lines) / ceil(len(lines) / MAX_PANEL_LINES)), strict=False))
    figure, panels = create_panels(len(groups), 3.7, sharex=True, sharey=True)
    for index, (axes, group) in enumerate(zip(panels, groups, strict=True)):
        handles = draw(axes)
        for artist in [*axes.lines, *axes.collections]:
            if (name := str(artist.get_label())) in lines and name not in group:
                if artist is handles[name]:
                    artist.set(color="#d4d4d4", linewidth=0.7, linestyle="-", markersize=3, zorder=1.6)
                else:
                    artist.remove()
        shown = [*group, *(name for name in handles if name not in lines)]
        entries = [handles[name] for name in shown], [shorten_name(name, MAX_LABEL_LENGTH) for name in shown]
        axes.legend(*entries, loc="lower left", bbox_to_anchor=(0, 1), fontsize=9, labelspacing=0.2)
        axes.set_ylabel("" if index % PANEL_COLUMN_COUNT else axes.get_ylabel())
    return figure


def draw_curve(axes: Axes, curve: Curve, names: Sequence[str], has_bands: bool = False) -> dict[str, Any]:
    """Draw the lines of `curve` on `axes`, styled by `names`, and return the legend handles by name.

    Intervals are bands if a line has many points, or with `has_bands`. Otherwise they are bars.
    """
    lines, handles = list(dict.fromkeys(point.line for point in curve.points)), dict[str, Any]()
    is_log_y = curve.log_y and any(point.y > 0 for point in curve.points)
    for line in lines:
        x, y, low, high = np.array(sorted(point[1:5] for point in curve.points if point.line == line)).T
        style = get_line_style(line, list(dict.fromkeys([*names, *lines])))
        if is_log_y:  # for an error rate of 0, only the upper limit can be drawn
            axes.plot(x[y <= 0], high[y <= 0], "v", color=style["color"], fillstyle="none", label=line)
            x, y, low, high = (values[y > 0] for values in (x, y, np.where(low > 0, low, y), high))
        if len(x) > (1 if has_bands else MAX_MARKERS):
            axes.fill_between(x, low, high, color=style["color"], alpha=0.15, linewidth=0, label=line)
        else:
            axes.vlines(x, low, high, color=style["color"], linewidth=1, label=line)
            point_style = {"marker": "Ds^P"[len(handles) % 4], "markersize": 6, "linestyle": "", "zorder": 3}
            style |= point_style if len(x) == 1 else {"marker": "."}
        handles[line] = axes.plot(x, y, linewidth=1.4, label=line, **style)[0]
    for name, level in curve.levels:
        handles[name] = axes.axhline(level, color="black", linestyle=(0, (5, 3)), linewidth=1)
    axes.set(xlabel=curve.x, ylabel=curve.y)
    if curve.log_x:
        _set_log_scale(axes, "x")
    if is_log_y:
        _set_log_scale(axes, "y")
    axes.grid()
    return handles


def plot_stopping_times(problem: Problem, results: Sequence[Result]) -> ReportFigure:
    """Plot the empirical CDF of the episode length on `problem`, for each of `results`, the best first."""
    names, max_length = [result.policy for result in results], max(max(result.lengths) for result in results)

    def draw_distributions(axes: Axes) -> dict[str, Any]:
        handles = {}
        for name, result in zip(names, results, strict=True):
            cdf = np.cumsum(list(result.lengths.values())) / result.episodes
            x, y = [0, *result.lengths, max_length + 1], [0, *cdf, 1]
            handles[name] = axes.step(x, y, where="post", linewidth=1.4, label=name, **get_line_style(name, names))[0]
        axes.set(xlabel="experiments run", ylabel="episodes that have stopped")
        if max_length > 10 * (min(result.steps_mean for result in results) + 1):
            _set_log_scale(axes, "x")
            axes.set_xlim(left=0.9)
        else:
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.grid()
        return handles

    figure = _draw_panels(names, draw_distributions)
    cells = [[result.policy, length, count] for result in results for length, count in result.lengths.items()]
    table, is_wide = TextTable(["policy", "experiments", "episodes"], cells), len(figure.axes) > 1
    note = f"The decision is forced after {problem.objective.horizon:,} experiments." + PANEL_NOTE * is_wide
    return ReportFigure("Stopping times", to_svg(figure), table, note, is_wide)


def _set_log_scale(axes: Axes, axis_name: Literal["x", "y"]) -> None:
    """Make an axis logarithmic, with decimal tick labels because mathtext is disabled."""
    axes.set(**{f"{axis_name}scale": "log"})
    axis = getattr(axes, f"{axis_name}axis")
    low, high = axis.get_view_interval()
    axis.set_major_formatter(lambda value, _: f"{value:g}")
    if high < 200 * low:  # label every minor tick of a narrow range, and otherwise 2 and 5 in each decade
        axis.set_minor_formatter(lambda value, _: f"{value:g}" if high < 4 * low or f"{value:e}"[0] in "25" else "")
    else:
        axis.set_minor_formatter(NullFormatter())
