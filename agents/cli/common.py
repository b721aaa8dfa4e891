"""What the commands share: the options that select a problem, and the console."""

from argparse import ArgumentParser, Namespace

lazy from rich.console import Console

import ahtenv
lazy from ahtenv.problem import Problem

from ..options import parse_options
from ..user_code import make_named_problem


def add_problem_arguments(parser: ArgumentParser, required: bool = True) -> None:
    """Add --env, --problem and --set to `parser`. `required` applies to one of the first two."""
    source = parser.add_mutually_exclusive_group(required=required)
    source.add_argument("--env", metavar="ID", help=f"one of {', '.join(ahtenv.FAMILIES)}, or module:ID")
    source.add_argument("--problem", metavar="FILE", help="a problem file, in TOML or JSON")
    add_list_argument(parser, "--set", "KEY=VALUE", "an argument of the env, such as horizon=20")


def add_list_argument(parser: ArgumentParser, flag: str, metavar: str, description: str) -> None:
    """Add the option `flag` to `parser`. It takes several values and may be repeated."""
    parser.add_argument(flag, metavar=metavar, nargs="+", action="extend", default=[], help=description)


def load_problem_argument(arguments: Namespace) -> Problem:
    """Return the problem that --env or --problem selects in `arguments`, with the overrides in --set."""
    options = parse_options(arguments.set)
    if arguments.env is None:
        return ahtenv.load_problem(arguments.problem, **options)
    return make_named_problem(arguments.env, options)


def make_console(stderr: bool = False) -> Console:
    """Return a console on stdout or `stderr` that parses no markup, and wraps lines only in a terminal."""
    console = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 1000
    return console
