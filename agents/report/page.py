"""Building the report's figures and tables, and rendering its page."""

import os
from collections.abc import Sequence
from pathlib import Path

from threadpoolctl import threadpool_limits

from ahtenv import InputError
from ahtenv.problem import Problem
from ahtenv.rendering.scene import shorten_name

from ..estimation.curves import Curve
from ..evaluation.comparison import Result
from ..evaluation.objective_curves import compute_objective_curves
from ..evaluation.ranking import format_conclusions, get_results_bound
from ..evaluation.tables import TextTable, build_metric_table, build_score_table, to_json_record
from ..policy import Bound, Policy
from ..registry import make_policy
from .behaviour import plot_episode, plot_policy_map
from .charts import plot_comparison, plot_curve, plot_stopping_times
from .drawing import use_report_style
from .formats import to_csv
from .outputs import ReportFiles, hash_problem
from .rendering import render_page

MAX_POLICY_MAPS = 4  # the best policies, which are plotted over the belief simplex


@threadpool_limits.wrap(1)
def write_report(
    path: str | os.PathLike[str],
    problem: Problem,
    results: Sequence[Result],
    curves: Sequence[Curve] = (),
    seed: int = 0,
    policies: Sequence[Policy] | None = None,
    simulated: bool = True,
) -> None:
    """Write the page for the `results` of `evaluate(problem, seed=seed)` to `path`, and its SVG and CSV files.

    `curves` are additional figures. `policies` are rebuilt from the results' names by default. With
    `simulated=False`, for results on recorded cases, no episode is simulated and no bound is reported.

    Raises `InputError` if `path` holds a file that is not a report. A report of another problem is archived.
    """
    if not results:
        raise InputError(f"results must hold at least one result, not {results!r}.")
    files, names = ReportFiles.for_comparison(Path(path)), [result.policy for result in results]
    files.read_manifest()  # rejects the path before any simulation
    bound = get_results_bound(problem, results) if simulated else None
    if not simulated:
        policies = []
    elif policies is None:
        policies = [make_policy(name, problem) for name in names]
    if policies:
        curves = [*compute_objective_curves(problem, results, policies, seed), *curves]
    with use_report_style():
        figures = [plot_comparison(problem, results, bound)]
        ranking = sorted(range(len(results)), key=lambda i: -results[i].return_mean)
        figures += [plot_curve(curve, [names[i] for i in ranking]) for curve in curves if curve.points]
        if all(result.lengths for result in results):
            figures.append(plot_stopping_times(problem, [results[i] for i in ranking]))
        if policies:
            if (
                len(problem.model.hypotheses) <= 3
                and problem.model.class_masks is None
                and not problem.updater.is_approximate
            ):
                figures.append(plot_policy_map(problem, {names[i]: policies[i] for i in ranking[:MAX_POLICY_MAPS]}))
            figures.append(plot_episode(names[ranking[0]], policies[ranking[0]], seed))
    html = render_page(
        "report/page.html",
        files,
        figures,
        {"results.csv": to_csv(_build_results_table(results, bound))},
        problem=problem,
        arguments={name: shorten_name(str(value), 120) for name, value in problem.arguments.items()},
        conclusions=format_conclusions(problem, results, bound),
        score_table=build_score_table(problem, results, bound),
        metric_table=build_metric_table(problem, results),
        problem_digest=hash_problem(problem, simulated),
        episode_count=results[0].episodes,
        bound=bound,
        seed=seed,
    )
    files.write_page(html)


def _build_results_table(results: Sequence[Result], bound: Bound | None) -> TextTable:
    """Return the JSON records of `results` as a table, with a column for each limit of an interval."""
    rows = []
    for result in results:
        row = {}
        for name, value in to_json_record(result, bound).items():
            if isinstance(value, list | tuple):
                row[f"{name}_low"], row[f"{name}_high"] = value
            elif not isinstance(value, dict):
                row[name] = value
        rows.append(row)
    return TextTable.from_records(rows)
