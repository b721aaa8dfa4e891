"""Per-env attribute access for the batched envs, which hold no sub-environment objects."""

from dataclasses import replace
from functools import partial
from typing import Any

import gymnasium
import numpy as np

from ..core.arrays import Floats
from ..core.errors import InputError
from .core import METADATA, Core, validate_options


class EnvAttributes:
    """The attributes and methods that a `BeliefEnv` would have, for each row of `core`."""

    def __init__(self, core: Core, render_mode: str | None) -> None:
        self._core = core
        spec = gymnasium.registry.get(core.problem.env)
        self._shared = {
            "spec": spec and replace(spec, kwargs=spec.kwargs | core.problem.arguments),
            "problem": core.problem,
            "render_mode": render_mode,
            "metadata": METADATA,
            "observation_space": core.observation_space,
            "action_space": core.action_space,
        }
        self._assigned: dict[tuple[str, int], Any] = {}

    def get_value(self, name: str, row: int) -> Any:
        """Return attribute `name` of the env in `row`. Raises `AttributeError` for an unknown `name`."""
        core, rows = self._core, slice(row, row + 1)
        if name in self._shared:
            return self._shared[name]
        match name:
            case "log_belief":
                return core.problem.model.get_class_log_beliefs(core.get_state(rows))[0].copy()
            case "action_masks":
                return lambda: core.problem.get_action_mask(core.get_state(rows))[0]
            case "render":
                return partial(core.render, row)
            case "reset":
                return partial(self._reset_row, row)
        try:
            return self._assigned[name, row]
        except KeyError:
            raise AttributeError(f"The envs have no attribute {name!r}.") from None

    def set_value(self, name: str, row: int, value: Any) -> None:
        """Store a user-defined attribute. Raises `InputError` for a built-in one, which is read-only."""
        if name in (*self._shared, "log_belief", "action_masks", "render", "reset", "np_random"):
            raise InputError(f"The attribute {name!r} of a batched env is read-only. Build a new env.")
        self._assigned[name, row] = value

    def _reset_row(
        self, row: int, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Floats, dict[str, Any]]:
        validate_options(options)
        observation = self._core.reset([seed] * self._core.env_count, np.array([row]))[0]
        return observation, {key: values[row] for key, values in self._core.get_mask_info().items()}
