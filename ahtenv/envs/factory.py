"""Construction of the core of an env."""

import gc
from typing import Any

from ..core.errors import InputError
from ..problem import Problem
from ..registry import make_problem
from .core import Core, GeneralCore
lazy from .compiled import CompiledCore


def make_core(problem: Problem | str, env_count: int, render_mode: str | None, **arguments: Any) -> Core:
    """Return the fastest core for a built `problem`, or for a registered id and its `arguments`."""
    if arguments and not isinstance(problem, str):
        raise InputError(f"Arguments ({', '.join(arguments)}) go with an env id, not with a built problem.")
    is_gc_enabled = gc.isenabled()
    gc.disable()  # the first env imports numba, and scanning its long-lived objects for garbage takes 0.15 s
    try:
        built: Problem[Any] = make_problem(problem, **arguments) if isinstance(problem, str) else problem
        if render_mode is None and CompiledCore.is_supported(built):
            return CompiledCore(built, env_count)
        return GeneralCore(built, env_count, render_mode)
    finally:
        if is_gc_enabled:
            gc.enable()
