"""Compare policies on the same episodes, and write a report."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

lazy from rich.text import Text

lazy from ahtenv.problem import Problem

from . import cases
from .common import add_list_argument, add_problem_arguments, load_problem_argument, make_console
lazy from ..evaluation.comparison import evaluate
lazy from ..evaluation.ranking import get_results_bound, group_across_seeds
lazy from ..evaluation.run_selection import load_run_policies, select_best_run
lazy from ..evaluation.tables import to_json_record
lazy from ..family_spec import get_family_spec
lazy from ..planning.optimal import is_optimal_cheap
lazy from ..registry import list_default_baselines
lazy from ..report import write_report
lazy from ..runs.directory import RUNS_DIRECTORY
lazy from ..runs.pretrained import has_pretrained
lazy from .results_file import choose_output_paths, write_results
lazy from .table import print_curve, print_results


def add_arguments(parser: ArgumentParser) -> None:
    """Add the options of `ahtenv evaluate` to `parser`."""
    add_problem_arguments(parser)
    description = (
        "a name, name:key=value,…, a run directory, pretrained, module:object or model.zip:trust=true; "
        "by default the baselines, optimal where it is fast, and each agent's best run"
    )
    add_list_argument(parser, "--policy", "SPEC", description)
    sample_size = parser.add_mutually_exclusive_group()
    sample_size.add_argument("--episodes", type=int, metavar="N", help="up to 10,000 by default")
    description = "add episodes until each difference is known to ±X, such as 0.001 or 0.5%%"
    sample_size.add_argument("--precision", metavar="X", help=description)
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="selects the episodes")
    parser.add_argument("--json", type=Path, metavar="FILE", help="by default results/NAME[-KEY=VALUE…].json")
    report = parser.add_mutually_exclusive_group()
    report.add_argument("--report", type=Path, metavar="FILE", help="the HTML page; by default next to the JSON")
    report.add_argument("--no-report", action="store_true", help="skip the page and its curves")
    cases.add_arguments(parser)


def run_command(arguments: Namespace) -> None:
    """Compare the policies in `arguments`, print the tables, and write the JSON file and the report."""
    problem, console, seed = load_problem_argument(arguments), make_console(), arguments.seed
    json_path, report_path = choose_output_paths(arguments, problem.env)
    specs, is_simulated = arguments.policy or _list_default_policies(problem), not arguments.cases
    with make_console(stderr=True).status("Evaluating") as status:

        def show_progress(name: str) -> None:
            status.update(Text(name))

        if is_simulated:
            results = evaluate(problem, specs, arguments.episodes, seed, None, show_progress, arguments.precision)
            bound = get_results_bound(problem, results)
        else:  # a bound holds under the model, which recorded cases need not follow
            results, bound = cases.compare_on_cases(problem, specs, arguments), None
    print_results(console, problem, results, bound)
    content = {
        "seed": seed,
        "results": [to_json_record(result, bound) for result in results],
        "bound": bound and bound._asdict(),
        "agents": [group._asdict() for group in group_across_seeds(results)],
    }
    write_results(json_path, problem, arguments.cases, content)  # before the curves, which may be interrupted
    if arguments.no_report:
        console.print(f"Wrote {json_path}.", soft_wrap=True)
        return

    with make_console(stderr=True).status("Writing the report"):
        family = get_family_spec(problem)
        curves = family.compute_curves(problem, specs, results[0].episodes, seed) if is_simulated else []
        for curve in curves:
            print_curve(console, curve)
        records = [curve._asdict() | {"points": [point._asdict() for point in curve.points]} for curve in curves]
        write_results(json_path, problem, arguments.cases, content | {"curves": records})
        write_report(report_path, problem, results, curves, seed, simulated=is_simulated)
    console.print(f"Wrote {json_path} and {report_path}.", soft_wrap=True)


def _list_default_policies(problem: Problem) -> list[str]:
    """Return the family's baselines, `optimal` if it is fast, and each agent's best run on `problem`."""
    policies, trained_specs = load_run_policies(problem), []
    for agent in sorted({run.record["agent"] for run in policies}):
        best_run = select_best_run({run: policy for run, policy in policies.items() if run.record["agent"] == agent})
        note = "" if best_run.is_finished else " (unfinished)"
        make_console().print(f"Using the best {agent} run on this problem: {best_run.directory}{note}")
        trained_specs.append(str(best_run.directory))
    if not trained_specs:
        trained_specs, note = (["pretrained"], " Using the pretrained agent.") if has_pretrained(problem) else ([], "")
        make_console().print(f"No run under {RUNS_DIRECTORY}/ was trained on this problem.{note}")
    return list_default_baselines(problem) + ["optimal"] * is_optimal_cheap(problem) + trained_specs
