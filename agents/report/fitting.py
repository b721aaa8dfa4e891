"""What `fit` reports: the policy beside a decision tree and a fixed subset of tests, on held-out cases."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
lazy from matplotlib.ticker import PercentFormatter

from ahtenv.fitting.groups import estimate_design_effect
from ahtenv.fitting.predictions import Predictions
from ahtenv.rendering.scene import shorten_name

from ..estimation.curves import Curve, Point
from ..estimation.intervals import Z95, compute_rate_interval
from ..evaluation.tables import TextTable, build_curve_table
from .formats import to_csv
from .outputs import ReportFiles
lazy from .charts import draw_curve, draw_intervals
lazy from .drawing import ReportFigure, add_legend, create_figure, to_svg, use_report_style
lazy from .rendering import render_page

MIN_COMPARED_CASES = 30  # for the normal interval of a difference
CONFIDENCE_EDGES = (0.0, 0.5, 0.7, 0.9, 0.99, 1.0)  # of the bins in the calibration table
MAX_PLOTTED_CLASSES = 30


def estimate_accuracy_interval(predictions: Predictions) -> tuple[float, float]:
    """Return the 95% interval of the accuracy of `predictions`, allowing for the correlation within groups."""
    size = round(len(predictions) / estimate_design_effect(predictions.groups, predictions.is_correct))
    return compute_rate_interval(1.0 * (np.arange(size) < round(predictions.accuracy * size)))


def get_report_files(page: Path) -> ReportFiles:
    """Return the files of the report of `fit` at `page`."""
    return ReportFiles(page, page.with_name(f"{page.stem}-figures"), "<title>ahtenv fit: ")


@dataclass(frozen=True)
class FitReport:
    """`results` has each method's predictions by penalty, the policy's first. `penalty` is the problem file's."""

    classes: list[str]
    results: Mapping[str, Mapping[float, Predictions]]
    penalty: float

    @property
    def policy_name(self) -> str:
        return next(iter(self.results))

    @property
    def predictions(self) -> Predictions:
        """Those of the policy at `penalty`."""
        return self.results[self.policy_name][self.penalty]

    def build_comparison_table(self) -> TextTable:
        """Return a row for each method at `penalty`, with its paired difference in total cost from the policy."""
        records = []
        for name, by_penalty in self.results.items():
            predictions, difference = by_penalty[self.penalty], "{:+.4g} ± {:.2g}".format(*self._compare_method(name))
            record = {
                "method": name,
                "correct": _format_accuracy(predictions),
                "cost of tests": f"{predictions.cost:.4g}",
            }
            record["total cost"] = f"{predictions.get_total_costs(self.penalty).mean():.4g}"
            records.append(record | {f"− {self.policy_name}": "" if name == self.policy_name else difference})
        return TextTable.from_records(records)

    def format_verdict(self) -> str:
        """Return how the policy compares with the best other method, in total cost."""
        if len(self.predictions) < MIN_COMPARED_CASES:
            return f"{len(self.predictions)} cases are too few to compare the methods."
        name = min(list(self.results)[1:], key=self._compare_method)
        difference, half_width = self._compare_method(name)
        if abs(difference) <= half_width:
            leader = f"The {name} costs less" if difference < 0 else f"{self.policy_name} costs no more"
            return f"{leader}, but these cases cannot tell {self.policy_name} from the {name}."
        if difference < 0:
            return f"The {name} wins: it costs significantly less than {self.policy_name}, so prefer it on these cases."
        return (
            f"{self.policy_name} wins: it costs significantly less than the {' and the '.join(list(self.results)[1:])}."
        )

    def build_confusion_table(self) -> TextTable:
        """Return the counts of the policy's decisions by true class, with each class's recall."""
        predictions, cells = self.predictions, []
        for label, name in enumerate(self.classes):
            cases = predictions[predictions.labels == label]
            counts = np.bincount(cases.decisions, minlength=len(self.classes)).tolist()
            cells.append([name, *map("{:,}".format, counts), _format_accuracy(cases) if len(cases) else ""])
        return TextTable(["true class", *(f"as {name}" for name in self.classes), "recall"], cells)

    def build_calibration_table(self) -> TextTable:
        """Return the claimed and the real accuracy of the policy's decisions, by the belief at which it stopped."""
        cells = [
            [name, f"{len(cases):,}", f"{cases.claimed_accuracy:.1%}", _format_accuracy(cases)]
            for name, cases in self._bin_by_confidence().items()
        ]
        return TextTable(["belief in the decision", "cases", "claimed", "correct"], cells)

    def format_calibration(self) -> str:
        """Return the claimed and the real error rate of the policy."""
        predictions = self.predictions
        low, high = estimate_accuracy_interval(predictions)
        return (
            f"Calibration: where it decides, {self.policy_name} claims {1 - predictions.claimed_accuracy:.2%} errors, "
            f"and makes {1 - predictions.accuracy:.2%} ({1 - high:.2%} to {1 - low:.2%})."
        )

    def write_page(self, page: Path, title: str, summary: list[str]) -> None:
        """Write the offline report to `page`, with `title` and the sentences of `summary`."""
        with use_report_style():
            figures = [self._plot_tradeoffs(), self._plot_calibration(), self._plot_confusion(), self._plot_recall()]
        files, table = get_report_files(page), self.build_comparison_table()
        context = {"title": title, "summary": summary, "report": self, "comparison_table": table}
        files.write_page(render_page("report/fit.html", files, figures, {"comparison.csv": to_csv(table)}, **context))

    def _compare_method(self, name: str) -> tuple[float, float]:
        """Return the total cost of the method `name` minus the policy's, and the half-width of its 95% interval."""
        totals = self.results[name][self.penalty].get_total_costs(self.penalty)
        differences = totals - self.predictions.get_total_costs(self.penalty)
        return float(differences.mean()), Z95 * self.predictions.estimate_standard_error(differences)

    def _bin_by_confidence(self) -> dict[str, Predictions]:
        confidences = self.predictions.confidences
        bins = {
            f"{low:.0%} to {high:.0%}": self.predictions[(confidences > low) & (confidences <= high)]
            for low, high in pairwise(CONFIDENCE_EDGES)
        }
        return {name: cases for name, cases in bins.items() if len(cases)}

    def _plot_tradeoffs(self) -> ReportFigure:
        points = [
            Point(name, each.cost, each.accuracy, *estimate_accuracy_interval(each), f"penalty={penalty:g}")
            for name, by_penalty in self.results.items()
            for penalty, each in by_penalty.items()
        ]
        note = "Each point is one penalty, and the rings mark the problem file's. Bands are 95% intervals."
        curve = Curve("Accuracy against cost", "cost of the tests", "held-out accuracy", points, note=note)
        figure = create_figure(3.4)
        handles = draw_curve(axes := figure.subplots(), curve, list(self.results), has_bands=True)
        for name, by_penalty in self.results.items():
            chosen, colour = by_penalty[self.penalty], handles[name].get_color()
            axes.plot(chosen.cost, chosen.accuracy, "o", color=colour, fillstyle="none", markersize=11)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        add_legend(figure, handles)
        return ReportFigure(curve.title, to_svg(figure), build_curve_table(curve), note)

    def _plot_calibration(self) -> ReportFigure:
        points = [
            Point(self.policy_name, cases.claimed_accuracy, cases.accuracy, *estimate_accuracy_interval(cases), name)
            for name, cases in self._bin_by_confidence().items()
        ]
        note = "Decisions, grouped by the belief in them. Below the diagonal, that belief is too high."
        curve, figure = Curve("Calibration", "claimed accuracy", "real accuracy", points, note=note), create_figure(3.6)
        draw_curve(axes := figure.subplots(), curve, [self.policy_name])
        axes.axline((1, 1), slope=1, color="black", linestyle="--", linewidth=1)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(PercentFormatter(1))
        return ReportFigure(curve.title, to_svg(figure), build_curve_table(curve), note)

    def _plot_confusion(self) -> ReportFigure:
        predictions, size = self.predictions, len(self.classes)
        counts = np.bincount(predictions.labels * size + predictions.decisions, minlength=size**2).reshape(size, size)
        shares, figure = counts / counts.sum(axis=1, keepdims=True).clip(1), create_figure(min(2.4 + 0.25 * size, 6))
        axes = figure.subplots()
        axes.imshow(shares, "Blues", vmin=0, vmax=1, aspect="auto")
        axes.set(xlabel="decision", ylabel="true class")
        if size <= MAX_PLOTTED_CLASSES:
            names = [shorten_name(name, 18) for name in self.classes]
            axes.set_xticks(range(size), names, rotation=90 * (sum(map(len, names)) > 50))
            axes.set_yticks(range(size), names)
            for (row, column), count in np.ndenumerate(counts):
                style: dict[str, Any] = {"color": "white" if shares[row, column] > 0.6 else "black", "ha": "center"}
                if count:
                    axes.text(column, row, f"{count:,}", va="center", fontsize=min(10, 130 / size), **style)
        note = "Counts of cases, shaded by their share of the true class."
        return ReportFigure("Confusion matrix", to_svg(figure), self.build_confusion_table(), note)

    def _plot_recall(self) -> ReportFigure:
        by_class = {name: self.predictions[self.predictions.labels == label] for label, name in enumerate(self.classes)}
        rows = [
            [name, each.accuracy, *estimate_accuracy_interval(each)] for name, each in by_class.items() if len(each)
        ]
        figure, axes = draw_intervals(rows, "recall")
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        note = "The fraction of each class that is recognised. If a miss costs more in one, give the problem a loss."
        return ReportFigure("Recall", to_svg(figure), TextTable(["class", "recall", "95% low", "95% high"], rows), note)


def _format_accuracy(predictions: Predictions) -> str:
    return "{:.1%} ({:.1%} to {:.1%})".format(predictions.accuracy, *estimate_accuracy_interval(predictions))
