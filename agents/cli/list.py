"""Show the envs, their arguments and their policies."""

import inspect
import pkgutil
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from typing import Any

lazy from rich.padding import Padding

import ahtenv
from ahtenv.registry import SHARED_ARGUMENTS

from ..user_code import make_named_problem
from . import describe
from .common import make_console
lazy from ..registry import get_policy_builders


def add_arguments(parser: ArgumentParser) -> None:
    """Add the options of `ahtenv list` to `parser`."""
    source = parser.add_mutually_exclusive_group()
    source.add_argument("env", nargs="?", metavar="ID", help="one env, with the options of its policies")
    source.add_argument("--problem", metavar="FILE", help="describe a problem file, as `ahtenv describe` does")
    parser.set_defaults(set=[], episodes=describe.DEFAULT_EPISODES)


def run_command(arguments: Namespace) -> None:
    """Print every env or the one in `arguments`, or describe its problem file."""
    if arguments.problem:
        describe.run_command(arguments)
        return
    console = make_console()
    for env in [make_named_problem(arguments.env, {}).env] if arguments.env else ahtenv.FAMILIES:
        build_problem = pkgutil.resolve_name(ahtenv.FAMILIES[env].build)
        policy_builders = get_policy_builders(ahtenv.make_problem(env))
        lines = [_get_summary(build_problem), f"arguments: {', '.join(_format_parameters(build_problem))}"]
        if arguments.env:
            lines.append("policies:")
            for name, build_policy in policy_builders.items():
                options = ",".join(_format_parameters(build_policy)[1:])
                lines += [f"  {name}:{options}".removesuffix(":"), f"      {_get_summary(build_policy)}"]
        else:
            lines.append(f"policies: {', '.join(policy_builders)}")
        console.print(env, style="bold")
        console.print(Padding("\n".join(lines), (0, 0, 1, 2), expand=False))
    console.print(f"Every env also takes {', '.join(SHARED_ARGUMENTS)}. A run directory is a policy too.")


def _get_summary(function: Callable[..., Any]) -> str:
    return (inspect.getdoc(function) or "").partition("\n")[0]


def _format_parameters(function: Callable[..., Any]) -> list[str]:
    parameters = inspect.signature(function).parameters.items()
    return [name if each.default in (None, each.empty) else f"{name}={each.default}" for name, each in parameters]
