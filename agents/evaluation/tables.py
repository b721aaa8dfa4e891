"""A comparison as tables for the terminal and the report, and as JSON records."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from math import isfinite, isnan
from typing import Any, NamedTuple, Self

from ahtenv.problem import Problem

from ..estimation.curves import Curve
from ..policy import Bound
from .comparison import Result
from .ranking import compute_gap, format_interval, format_score


class TextTable(NamedTuple):
    """Column headings, and rows of strings or numbers."""

    headings: list[str]
    cells: list[list[Any]]

    @classmethod
    def from_records(cls, records: Sequence[Mapping[str, Any]]) -> Self:
        """Return a table with a column for each key in `records`. The cell of a missing key is empty."""
        headings = list({**record for record in records})
        return cls(headings, [[record.get(heading, "") for heading in headings] for record in records])


def build_score_table(problem: Problem, results: Sequence[Result], bound: Bound | None) -> TextTable:
    """Return a row for each of `results`, with its gap to `bound`. Scores have the sign of `problem`'s objective."""
    objective, sign, records = problem.objective, problem.objective.score_sign, []
    for result in results:
        score = sign * result.return_mean
        suffix = " exact" if result.exact else format_interval(result.return_ci95, result.return_mean, sign, score)
        difference = format_score(sign * result.difference_mean, score, "+")
        difference += format_interval(result.difference_ci95, result.difference_mean, sign, score)
        record = {"policy": result.policy, objective.score_name: format_score(score) + suffix}
        record[f"− {results[0].versus}"] = "" if result.policy == results[0].versus else difference
        if bound:
            record["gap to bound"] = f"{compute_gap(result, bound):z.2%}"
        if objective.is_sequential:
            record |= {"steps": f"{result.steps_mean:.1f}", "hit max_steps": f"{result.horizon_rate:.2%}"}
        error_rate, decimals = (f"{result.error_rate:.2%}", 2) if result.error_rate else ("none", 3)
        records.append(record | {"error rate": f"{error_rate} (≤ {result.error_ci95[1]:.{decimals}%})"})
    return TextTable.from_records(records)


def build_metric_table(problem: Problem, results: Sequence[Result]) -> TextTable | None:
    """Return the metrics of `results`, with the claimed error if `problem` has a `true_model`; None if empty."""
    records = []
    for result in results:
        if metrics := ({"claimed error": result.claimed_error_rate} if problem.true_model else {}) | result.measures:
            cells = {name.replace("_", " "): f"{value:.4g}" for name, value in metrics.items()}
            records.append({"policy": result.policy} | cells)
    return TextTable.from_records(records) if records else None


def build_curve_table(curve: Curve) -> TextTable:
    """Return the points and levels of `curve`, unrounded."""
    cells = [[point.line, point.setting, *("" if isnan(x) else x for x in point[1:5])] for point in curve.points]
    cells += [[name, "", "", level, "", ""] for name, level in curve.levels]
    return TextTable(["policy", "setting", curve.x, curve.y, "95% low", "95% high"], cells)


def to_json_record(result: Result, bound: Bound | None) -> dict[str, Any]:
    """Return `result` as a JSON object, with its gap to `bound` and its metrics as top-level keys."""
    record = asdict(result)
    del record["measures"], record["bound"], record["planned"]
    if bound:
        record["gap"] = compute_gap(result, bound)
    if bound and result.planned:
        record["bracket"] = [min(result.return_ci95[0], bound.value), bound.value]
    for name, value in result.measures.items():
        record.setdefault(name, value if isfinite(value) else None)
    return record
