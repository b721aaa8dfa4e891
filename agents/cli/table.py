"""A comparison, as tables in the terminal."""

from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table

from ahtenv.problem import Problem

from ..estimation.curves import Curve
from ..evaluation.comparison import Result
from ..evaluation.ranking import format_conclusions
from ..evaluation.tables import TextTable, build_curve_table, build_metric_table, build_score_table
from ..policy import Bound


def print_results(console: Console, problem: Problem, results: Sequence[Result], bound: Bound | None = None) -> None:
    """Print the scores, metrics and conclusions of `results` on `problem`, with the gaps to `bound`."""
    direction = "higher" if problem.objective.score_sign > 0 else "lower"
    console.print(f"{problem.env}: {problem.objective.score_name}, {direction} is better")
    table = to_rich_table(build_score_table(problem, results, bound))
    best_return = max(result.return_mean for result in results)
    for row, result in zip(table.rows, results, strict=True):
        row.style = "bold" if result.return_mean == best_return else None
    console.print(table)
    console.print(f"95% intervals. All policies saw the same {results[0].episodes:,} episodes.")
    if metric_table := build_metric_table(problem, results):
        console.print(to_rich_table(metric_table))
    console.print(*format_conclusions(problem, results, bound), sep="\n")


def print_curve(console: Console, curve: Curve) -> None:
    """Print the title and the points of `curve` to `console`."""
    console.print(f"\n{curve.title}", to_rich_table(build_curve_table(curve)))


def make_table(first_heading: str, *other_headings: str) -> Table:
    """Return an empty table with a left-aligned column `first_heading` and right-aligned `other_headings`."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    table.add_column(first_heading, overflow="fold")
    for heading in other_headings:
        table.add_column(heading, justify="right", overflow="fold")
    return table


def to_rich_table(text_table: TextTable) -> Table:
    """Return `text_table` for the terminal, with its numbers to four digits."""
    table = make_table(*text_table.headings)
    for row in text_table.cells:
        table.add_row(*(cell if isinstance(cell, str) else f"{cell:.4g}" for cell in row))
    return table
