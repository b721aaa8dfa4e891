"""Train and score agents, built in or your own, on a suite or a grid of problems."""

import signal
from argparse import ArgumentParser, Namespace
from pathlib import Path

lazy from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from ahtenv import InputError

from ..options import parse_options, parse_value_list
from ..signals import handle_termination
from .common import add_list_argument, make_console
lazy from ..sweep.runner import run_sweep
lazy from ..sweep.tables import build_problem_table, format_problem_conclusions, list_budget_overruns
lazy from .table import to_rich_table


def add_arguments(parser: ArgumentParser) -> None:
    """Add the options of `ahtenv sweep` to `parser`."""
    add = parser.add_argument
    add("--suite", metavar="NAME", help="quick, full, or a TOML file")
    add_list_argument(parser, "--env", "ID", "envs, by id")
    add_list_argument(parser, "--problem", "FILE", "problem files")
    add_list_argument(parser, "--set", "KEY=VALUE", "an argument of every env")
    description = "an argument or a training setting with several values, such as true_model.noise=0.1,0.2"
    add_list_argument(parser, "--grid", "KEY=VALUES", description)
    add_list_argument(parser, "--agent", "NAME", "dqn (the default), sb3-dqn, sb3-ppo, or module:train_agent")
    add_list_argument(parser, "--policy", "SPEC", "a fixed policy, as for evaluate")
    add_list_argument(parser, "--setting", "KEY=VALUE", "a training setting; steps is the budget")
    add("--seeds", "--seed", type=int, nargs="+", default=range(5), metavar="N", help="0 to 4 by default")
    add("--episodes", type=int, metavar="N", help="to evaluate each policy on")
    add("--timeout", type=float, metavar="SECONDS", help="fails a job that trains and evaluates for longer")
    add("--out", type=Path, default=Path("sweep"), metavar="DIR", help="finished jobs in it are skipped")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--processes", type=int, metavar="N", help="one for each core by default")
    add("--cluster", metavar="ADDRESS", help="a Dask scheduler, such as tcp://127.0.0.1:8786")


def run_command(arguments: Namespace) -> None:
    """Run the pending jobs that `arguments` specify, and report the results. Raises `InputError` if any job fails."""
    console, directory = make_console(), arguments.out
    bar = Progress("Jobs", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), console=make_console(stderr=True))
    with handle_termination(signal.default_int_handler), bar:
        task = bar.add_task("", visible=False)
        sweep = run_sweep(
            arguments.suite,
            arguments.agent or None,
            problems=[*arguments.env, *map(Path, arguments.problem)],
            policies=arguments.policy,
            arguments=parse_options(arguments.set),
            grid={name: parse_value_list(name, values) for name, values in parse_options(arguments.grid).items()},
            settings=parse_options(arguments.setting),
            progress=lambda completed, total: bar.update(task, completed=completed, total=total, visible=True),
            **{
                name: getattr(arguments, name)
                for name in ("seeds", "episodes", "out", "processes", "cluster", "timeout")
            },
        )
    for summary in sweep.problems:
        table = to_rich_table(build_problem_table(summary))
        console.print(summary.title, table, format_problem_conclusions(summary), "", sep="\n")
    console.print("Normalised scores: 0 is random or stopping at once, and 1 the best baseline.")
    console.print(to_rich_table(sweep.table), *list_budget_overruns(sweep.problems), sep="\n")
    console.print(f"Wrote {directory / 'report.html'} and {directory / 'results.json'}.", soft_wrap=True)
    if failures := sweep.failures:
        raise InputError("\n".join([f"{len(failures)} job(s) failed. Repeat the command to retry them.", *failures]))
