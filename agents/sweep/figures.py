"""The figures of a sweep's report."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from numbers import Real
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.ticker import EngFormatter, MaxNLocator

from ..estimation.curves import Curve, Point
from ..evaluation.tables import TextTable
from ..files import to_json
from ..report.charts import draw_curve, draw_intervals, plot_curve
from ..report.drawing import PANEL_COLUMN_COUNT, ReportFigure, add_legend, create_panels, to_svg
from .aggregate import MAX_COMPARED_AGENTS, Aggregate, Improvement
from .summary import AgentSummary, ProblemSummary

MAX_PANEL_COUNT = 24  # problems in a figure of learning curves
MIN_PLOTTED_SCORE = -0.5
PROFILE_POINT_COUNT = 100
_CURVE_CAPTIONS = {
    "held_out": (
        "Learning curves",
        "The policy's score on the few held-out episodes of validation, so its level is approximate.",
    ),
    "training": ("Training episodes", "The score of the agent's own episodes, exploration included."),
}


def plot_sweep(
    summaries: Sequence[ProblemSummary], aggregates: Sequence[Aggregate], improvements: Sequence[Improvement]
) -> Iterator[ReportFigure]:
    """Yield the figures of a sweep's `summaries`, `aggregates` and `improvements`."""
    labels = [aggregate.label for aggregate in aggregates[:MAX_COMPARED_AGENTS]]
    if aggregates:
        rows = [[each.label, iqm, *interval] for each in aggregates for iqm, interval in [each.compute_iqm()]]
        note = "The mean of the middle half of all runs' scores. The line is the best baseline of each problem."
        yield _plot_intervals("Interquartile mean", rows, "IQM of the normalised score", 1.0, note)
        yield plot_curve(_compute_profiles(aggregates[:MAX_COMPARED_AGENTS]), labels)
    if improvements:
        rows = [
            [f"{agent} > {versus}", probability, *interval] for agent, versus, probability, interval in improvements
        ]
        note = "The probability that a run of the first agent beats a run of the second, on a random problem."
        yield _plot_intervals("Probability of improvement", rows, "probability", 0.5, note)
    for kind in _CURVE_CAPTIONS:
        curves = [_compute_learning_curve(summary, kind, labels) for summary in summaries if summary.scale]
        if curves := [curve for curve in curves if curve.points][:MAX_PANEL_COUNT]:
            yield _plot_learning_curves(curves, labels, *_CURVE_CAPTIONS[kind])
    for curve in _compute_robustness_curves(summaries):
        yield plot_curve(curve, labels)


def _plot_intervals(title: str, rows: list[list[Any]], label: str, level: float, note: str) -> ReportFigure:
    figure, axes = draw_intervals(rows, label)
    axes.axvline(level, color="black", linestyle="--", linewidth=1)
    axes.xaxis.set_major_locator(MaxNLocator(5))
    return ReportFigure(title, to_svg(figure), TextTable(["agent", label, "95% low", "95% high"], rows), note)


def _compute_profiles(aggregates: Sequence[Aggregate]) -> Curve:
    scores = np.concatenate([aggregate.scores[0].ravel() for aggregate in aggregates])
    low, high = np.clip(scores.min(), MIN_PLOTTED_SCORE, 0.95), max(scores.max(), 1)
    thresholds = (low + (high - low) * np.linspace(-0.03, 1.03, PROFILE_POINT_COUNT)).tolist()
    points = [
        Point(aggregate.label, threshold, fraction, *interval)
        for aggregate in aggregates
        for threshold in thresholds
        for fraction, interval in [aggregate.compute_profile(threshold)]
    ]
    note = "Higher is better. Bands are pointwise 95% intervals."
    return Curve(
        "Performance profiles", "normalised score τ", "fraction of runs with a score above τ", points, note=note
    )


def _compute_learning_curve(summary: ProblemSummary, kind: str, labels: Sequence[str]) -> Curve:
    assert summary.scale
    score_return = summary.scale.score_return
    points = [
        Point(agent.label, steps, *map(score_return, returns))
        for agent in summary.agents
        if agent.label in labels
        for steps, *returns in agent.curves.get(kind, ())
    ]
    return Curve(summary.title, "env steps", "normalised score", points, levels=(("best baseline", 1.0),))


def _plot_learning_curves(curves: list[Curve], labels: Sequence[str], title: str, note: str) -> ReportFigure:
    (figure, panels), handles = create_panels(len(curves), 2.5), dict[str, Any]()
    for index, (axes, curve) in enumerate(zip(panels, curves, strict=True)):
        handles |= draw_curve(axes, curve, labels, has_bands=True)
        axes.set_title(fill(curve.title, 36, max_lines=2, placeholder="…"), fontsize=10)
        axes.set_ylabel("" if index % PANEL_COLUMN_COUNT else curve.y)
        low, _ = axes.get_ylim()
        axes.set_ylim(
            float(np.clip(low, MIN_PLOTTED_SCORE, 0.75)), 1.04 * max(1, *(point.y_high for point in curve.points))
        )
        axes.set_xlim(left=0)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    add_legend(figure, {name: handles[name] for name in [*labels, "best baseline"] if name in handles})
    cells = [[curve.title, *point[:5]] for curve in curves for point in curve.points]
    table = TextTable(["problem", "agent", "env steps", "normalised score", "lowest seed", "highest seed"], cells)
    note += f" Lines are means over seeds, and bands their range. Scores below {MIN_PLOTTED_SCORE} are cut off."
    return ReportFigure(title, to_svg(figure), table, note, is_wide=True)


def _compute_robustness_curves(summaries: Sequence[ProblemSummary]) -> Iterator[Curve]:
    """Yield a curve for each set of problems that differ only in `true_model`."""
    groups = defaultdict[str, list[ProblemSummary]](list)
    for summary in summaries:
        groups[json.dumps([summary.env, summary.arguments | {"true_model": None}], sort_keys=True)].append(summary)
    for group in (group for group in groups.values() if len(group) > 1):
        true_models, first = [summary.arguments.get("true_model") or {} for summary in group], group[0]
        keys = [
            key
            for key in {**true_model for true_model in true_models}
            if len({repr(true_model.get(key)) for true_model in true_models}) > 1
        ]
        texts, note = [to_json(true_model, None) for true_model in true_models], "Bars are 95% intervals."
        if len(keys) == 1 and all(isinstance(true_model.get(keys[0]), Real) for true_model in true_models):
            x_label, x_values = f"true {keys[0]}", [true_model[keys[0]] for true_model in true_models]
        else:
            x_label, x_values = "true_model, by number", list(range(1, len(group) + 1))
            note += "".join(f" {number}: {text:.200}." for number, text in enumerate(texts, 1))
        best_baselines, points = {summary.results[0].versus for summary in group}, []
        for summary, x, text in zip(group, x_values, texts, strict=True):
            names = best_baselines - {agent.name for agent in summary.agents}
            baselines = [AgentSummary(each.policy, [each]) for each in summary.baselines if each.policy in names]
            for agent in summary.finished_agents + baselines:
                low, high = sorted(summary.score_sign * limit for limit in agent.compute_interval("return"))
                points.append(Point(agent.label, x, summary.score_sign * agent.compute_mean("return"), low, high, text))
        y_label = f"{first.score_name} ({'higher' if first.score_sign > 0 else 'lower'} is better)"
        nominal = replace(
            first, arguments={key: value for key, value in first.arguments.items() if key != "true_model"}
        )
        yield Curve(f"Robustness on {nominal.title}", x_label, y_label, points, note=note)
