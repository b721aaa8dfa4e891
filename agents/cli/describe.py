"""Show which hypotheses are hard to tell apart, which experiments are dominated, and what baselines cost."""

from argparse import ArgumentParser, Namespace

lazy from rich.console import Console

from ahtenv import InputError
lazy from ahtenv.analysis import find_dominated_experiments, find_hardest_pairs, merge_components
lazy from ahtenv.problem import Problem

from .common import add_problem_arguments, load_problem_argument, make_console
lazy from ..evaluation.comparison import evaluate
lazy from ..family_spec import get_family_spec
lazy from .table import make_table, print_results

DEFAULT_EPISODES = 500
MAX_DOMINATED = 12  # dominated experiments that are printed


def add_arguments(parser: ArgumentParser) -> None:
    """Add the options of `ahtenv describe` to `parser`."""
    add_problem_arguments(parser)
    description = f"for each baseline; {DEFAULT_EPISODES} by default"
    parser.add_argument("--episodes", type=int, default=DEFAULT_EPISODES, metavar="N", help=description)


def run_command(arguments: Namespace) -> None:
    """Print the analysis of the problem in `arguments`, and compare its family's reference baselines."""
    problem, console = load_problem_argument(arguments), make_console()
    sizes = f"{len(problem.model.class_names):,} hypotheses, {len(problem.model.experiments):,} experiments"
    once_only = f", of which {len(problem.context.once):,} once-only" if problem.context.once else ""
    console.print(f"{problem.env}: {sizes}{once_only}.\n")
    if problem.model.class_masks is not None:
        console.print("The tests depend on each other, so the next two sections concern a first test only.\n")
    for title, print_section in ("Hardest to tell apart", _print_pairs), ("Dominated experiments", _print_dominated):
        console.print(title, style="bold")
        try:
            print_section(console, problem)
        except InputError as error:
            console.print(f"Not computed: {error}\n")
    family = get_family_spec(problem)
    results = evaluate(problem, family.describe_policies or family.reference_policies, arguments.episodes)
    print_results(console, problem, results)


def _print_pairs(console: Console, problem: Problem) -> None:
    model, table = problem.model, make_table("hypotheses", "best experiment", "Chernoff information (nats)")
    for first, second, experiment, information in find_hardest_pairs(merge_components(model)):
        cells = (model.experiments[experiment], f"{information:.3g}") if information > 1e-12 else ("none", "0")
        table.add_row(f"{model.hypotheses[first]} and {model.hypotheses[second]}", *cells)
    console.print(table)


def _print_dominated(console: Console, problem: Problem) -> None:
    names = problem.model.experiments
    setups = problem.context.get_setup_indices(len(names))
    pairs = list(find_dominated_experiments(merge_components(problem.model), problem.context.once, setups).items())
    for dominated, dominant in pairs[:MAX_DOMINATED]:
        caveat = ", so it is useful only after that is used" if dominant in problem.context.once else ""
        console.print(f"{names[dominated]!r} tells no more than {names[dominant]!r} and costs no less{caveat}.")
    if len(pairs) > MAX_DOMINATED:
        console.print(f"And {len(pairs) - MAX_DOMINATED:,} more.")
    console.print("" if pairs else "None.\n")
