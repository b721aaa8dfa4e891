"""The terminal report of `ahtenv fit`."""

from collections.abc import Mapping
from pathlib import Path
from shlex import quote
from textwrap import shorten
from typing import Any

import numpy as np
from rich.console import Console

from ahtenv.fitting.dataset import Dataset
from ahtenv.fitting.problems import Fit
from ahtenv.fitting.stopping import MAX_STEPS

from ..evaluation.tables import TextTable
from ..report.fitting import FitReport, estimate_accuracy_interval
from .table import make_table, to_rich_table

MIN_CLASS_SIZE = 5  # a smaller class is reported as a possible typo
MAX_PRINTED_CLASSES = 12  # columns of the confusion matrix


def print_dataset(console: Console, dataset: Dataset, fit: Fit) -> None:
    """Print the classes, excluded columns and groups of `dataset`, and its tests as `fit` has them."""
    sizes = dict(zip(dataset.classes, dataset.class_sizes.tolist(), strict=True))
    console.print(f"{sum(sizes.values()):,} cases: " + ", ".join(f"{name} ({size:,})" for name, size in sizes.items()))
    if unlabelled_count := len(dataset.cases) - sum(sizes.values()):
        console.print(f"{unlabelled_count:,} more row(s) have no label. They count as steps, and are not scored.")
    if rare := ", ".join(repr(name) for name, size in sizes.items() if size < MIN_CLASS_SIZE):
        console.print(f"Fewer than {MIN_CLASS_SIZE} cases have the label {rare}. If that is a typo, see --classes.")
    for name, reason in dataset.excluded_columns.items():
        console.print(f"Left out the column {name!r}: {reason}.")
    if dataset.layout.time:
        suffix = f", one or more for each {' and '.join(dataset.layout.sequence)}" if dataset.layout.sequence else ""
        console.print(f"Transitions come from {len(np.unique(dataset.cases.sequences)):,} sequence(s){suffix}.")
    if keys := " or ".join(map(repr, dataset.key_names)):
        console.print(f"Rows with the same {keys} are held out together: {dataset.cases.groups.max() + 1:,} groups.")
    table = make_table("test", "cost", "missing")
    table.add_column("outcomes", overflow="fold")
    for test, section in zip(dataset.tests, fit.content["experiments"].values(), strict=True):
        outcomes, cost = test.outcomes, "known" if section.get("known") else f"{section['cost']:g}"
        if test.binning:
            cuts = ", ".join(f"{cut:g}" for cut in section["cuts"])
            outcomes = [f"a number, cut at {cuts}", *outcomes[test.range_count :]]
        summary = shorten(", ".join(outcomes), 90, placeholder=" …")
        table.add_row(test.name, cost, f"{(test.codes < 0).sum():,}", summary)
    console.print(table)


def print_shared_costs(console: Console, shared_costs: Mapping[str, Mapping[str, Any]]) -> None:
    """Print the cost and the tests of each group in `shared_costs`."""
    for name, group in shared_costs.items():
        console.print(f"The group {name!r} adds {group['cost']:g} to the first of: {', '.join(group['experiments'])}.")


def format_model(dataset: Dataset, fit: Fit) -> list[str]:
    """Return sentences on the model of `fit`, and on its cross-validated accuracy on `dataset` when tests are free."""
    validation, is_timed = fit.validation, bool(dataset.layout.time)
    model = "a mixture, which allows for dependent tests" if fit.model == "mixture" else "naive Bayes"
    tempering = f" Its evidence is tempered by {fit.tempering:g}, to match its real errors." * (fit.tempering < 1)
    setting = "the best test at each step" if is_timed else "all tests"
    interval = " (95% interval {:.1%} to {:.1%})".format(*estimate_accuracy_interval(validation))
    accuracy = f"{validation.accuracy:.1%}{interval if dataset.key_names or not is_timed else ''}"
    sample = f"{len(validation):,} cases in {len(fit.held_out_rows)} folds"
    return [
        f"The model is {model}.{tempering}",
        f"Cross-validated accuracy with {setting}, on {sample}: {accuracy}.",
        f"Always predicting the most frequent class gives {dataset.class_sizes.max() / dataset.class_sizes.sum():.1%}.",
    ]


def print_tradeoffs(console: Console, dataset: Dataset, fit: Fit, report: FitReport) -> None:
    """Print the accuracy and cost of each method of `report`, near the suggested penalty of `fit` and at its own."""
    centre, others = list(fit.tradeoffs).index(fit.suggested_penalty), list(report.results)[1:]
    console.print(
        f"\nAccuracy and cost of the policy {report.policy_name} on held-out cases, by the penalty for an error:"
    )
    table = make_table("penalty", "claimed", "correct", "cost", *others)
    for index, (penalty, row) in enumerate(fit.tradeoffs.items()):
        if -4 <= index - centre < 4 or penalty == fit.penalty:
            cells = [f"{penalty:,.10g}", f"{row.claimed_accuracy:.1%}", f"{row.accuracy:.1%}", f"{row.cost:.4g}"]
            cells += [
                f"{each.accuracy:.1%} for {each.cost:.4g}"
                for each in (report.results[name][penalty] for name in others)
            ]
            table.add_row(*cells, style="bold" if penalty == fit.penalty else None)
    console.print(table)
    if dataset.layout.time:
        console.print(f"{report.policy_name} runs at most one test on each row. The other methods have no such limit.")
    weight = f" (energy_weight = {1 / fit.suggested_penalty:.3g})" if dataset.layout.time else ""
    is_suggested = fit.penalty == fit.suggested_penalty
    advice = (
        "If you know what an error costs, give --penalty."
        if is_suggested
        else f"The file has yours, {fit.penalty:,.10g}."
    )
    console.print(f"Suggested penalty: {fit.suggested_penalty:,.10g}{weight}. {advice}")


def print_comparison(console: Console, report: FitReport) -> None:
    """Print the confusion matrix and the calibration of the policy in `report`, and its comparison with the others."""
    confusion = report.build_confusion_table()
    if len(report.classes) > MAX_PRINTED_CLASSES:
        confusion = TextTable([confusion.headings[0], "recall"], [[row[0], row[-1]] for row in confusion.cells])
    console.print(
        to_rich_table(confusion), report.format_calibration(), to_rich_table(report.build_calibration_table())
    )
    console.print(
        f"Total cost, if an error costs {report.penalty:,.10g}:", to_rich_table(report.build_comparison_table())
    )
    console.print(report.format_verdict())


def format_replay_command(fit: Fit, policy: str, path: Path) -> str:
    """Return the command that runs `policy` on other cases, as `fit` did, for the problem file at `path`."""
    command, tests = (
        f"ahtenv evaluate --problem {quote(str(path))} --cases FILE --policy {policy}",
        fit.content["experiments"],
    )
    max_steps = MAX_STEPS + sum(test.get("known", False) for test in tests.values())
    is_limited = "penalty" in fit.content and (
        len(tests) > max_steps or not all(test["once"] for test in tests.values())
    )
    return command + f" --set max_steps={max_steps}" * is_limited
