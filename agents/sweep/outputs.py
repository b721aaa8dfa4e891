"""The summary files of a sweep: results.json, report.html, and the tables and figures that it embeds."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from ..evaluation.tables import TextTable
from ..files import archive_output, read_previous_output, to_json, write_text
from ..report.drawing import use_report_style
from ..report.formats import to_csv, to_latex, to_markdown
from ..report.outputs import ReportFiles
from ..report.rendering import render_page
from ..schemas import SweepResults
from . import tables
from .aggregate import Aggregate, Improvement, aggregate_scores, compute_improvements
from .figures import plot_sweep
from .summary import ProblemSummary

SWEEP_VERSION = 1


@dataclass(frozen=True)
class Sweep:
    """The results of a sweep in `directory`: a summary for each of `problems`, and a message for each failed job."""

    directory: Path
    suite: str | None
    problems: list[ProblemSummary]
    failures: list[str]

    @property
    def aggregate(self) -> list[dict[str, Any]]:
        """Each agent's statistics across the problems, the best first, as in results.json."""
        return list(map(tables.to_aggregate_record, self._aggregates))

    @cached_property
    def improvements(self) -> list[Improvement]:
        """The probabilities of improvement between the best agents."""
        return list(compute_improvements(self._aggregates))

    @property
    def table(self) -> TextTable:
        """The normalised scores by problem and agent, and each agent's interquartile mean."""
        return tables.build_score_table(self.problems, self._aggregates)

    @cached_property
    def _aggregates(self) -> list[Aggregate]:
        return aggregate_scores(self.problems)

    def write_files(self) -> None:
        """Write the summary files. Earlier ones are archived if they have a problem that these lack."""
        content = {
            "version": SWEEP_VERSION,
            "suite": self.suite,
            "aggregate": self.aggregate,
            "improvements": [improvement._asdict() for improvement in self.improvements],
            "problems": list(map(tables.to_problem_record, self.problems)),
            "failures": self.failures,
        }
        previous, text = read_previous_summary(self.directory), to_json(content)
        problems = SweepResults.model_validate_json(text).problems
        if keep_previous := bool(previous and any(problem not in problems for problem in previous.problems)):
            archive_output(self.directory / "results.json")
        write_text(self.directory / "results.json", text + "\n")
        _get_report_files(self.directory).write_page(self._render_report(), keep_previous)

    def _render_report(self) -> str:
        with use_report_style():
            figures = list(plot_sweep(self.problems, self._aggregates, self.improvements))
        table, numbers = self.table, tables.build_numeric_table(self.problems, self._aggregates)
        return render_page(
            "sweep/page.html",
            _get_report_files(self.directory),
            figures,
            {"results.csv": to_csv(numbers), "results.md": to_markdown(table), "results.tex": to_latex(table)},
            suite=self.suite,
            failures=self.failures,
            overruns=tables.list_budget_overruns(self.problems),
            score_table=table,
            problems=[
                (each.title, tables.format_problem_conclusions(each), tables.build_problem_table(each))
                for each in self.problems
            ],
        )


def read_previous_summary(directory: Path) -> SweepResults | None:
    """Parse any results.json in `directory`. Raises `InputError` if it or report.html is not a sweep's."""
    _get_report_files(directory).read_manifest()
    return read_previous_output(directory / "results.json", SweepResults.model_validate_json)


def _get_report_files(directory: Path) -> ReportFiles:
    return ReportFiles(directory / "report.html", directory, "<title>ahtenv sweep</title>")
