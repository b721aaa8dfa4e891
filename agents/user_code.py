"""Importing user code that is named on the command line, and reporting its exceptions."""

import os
import pkgutil
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from traceback import extract_tb
from typing import Any

import ahtenv
from ahtenv import InputError
lazy from ahtenv.problem import Problem

# The import system, the standard library and installed packages.
LIBRARY_PREFIXES = ("<frozen", sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
_OWN_PREFIXES = tuple(f"{Path(file).parent}{os.sep}" for file in (ahtenv.__file__, __file__))  # in an editable install


@contextmanager
def report_user_errors(prefix: str) -> Iterator[None]:
    """Convert any exception to an `InputError` with `prefix`, the cause and the innermost line of user code."""
    try:
        yield
    except Exception as error:
        frames = extract_tb(error.__traceback__)[2:]  # skips this function and the `with` block
        user_frames = [frame for frame in frames if not frame.filename.startswith(LIBRARY_PREFIXES + _OWN_PREFIXES)]
        location = f" ({user_frames[-1].filename}, line {user_frames[-1].lineno})" if user_frames else ""
        raise InputError(f"{prefix}: {type(error).__name__}: {error}{location}") from error


def import_object(name: str) -> Any:
    """Import `name`, "module" or "module:object", also from the working directory. Raises `InputError`."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    if (module := name.partition(":")[0]).endswith(".py") and Path(module).is_file():
        raise InputError(f"{name} names a file. Write its module, as in {name.replace('.py', '', 1)}.")
    with report_user_errors(f"Cannot import {name}"):
        return pkgutil.resolve_name(name)


def make_named_problem(env: str, arguments: dict[str, Any]) -> Problem:
    """Build `env` with `arguments`. As in Gymnasium, "module:id" first imports the module that registers the id."""
    module, _, env_id = env.rpartition(":")
    if module:
        import_object(module)
    return ahtenv.make_problem(env_id, **arguments)
