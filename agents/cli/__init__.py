"""The `ahtenv` command. Each subcommand is a module with `add_arguments(parser)` and `run_command(arguments)`.

Those modules import heavy libraries lazily, so that `--help` is fast.
"""

import argparse
import io
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from ahtenv import InputError

COMMANDS = ("list", "describe", "fit", "train", "evaluate", "sweep", "advise", "export")


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line `argv`. Return the exit status: 0, 2 for invalid input or I/O errors, 130 on Ctrl+C."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # user-defined names may not be encodable
        sys.stdout.reconfigure(errors="backslashreplace")
    parser = argparse.ArgumentParser(prog="ahtenv", description="Choose the next measurement.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in COMMANDS:
        module = import_module(f".{name}", __name__)
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__, allow_abbrev=False)
        module.add_arguments(command)
        command.set_defaults(run_command=module.run_command)
    arguments = parser.parse_args(argv)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print(f"Warning: {message}", file=sys.stderr)
            arguments.run_command(arguments)
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    return 0
