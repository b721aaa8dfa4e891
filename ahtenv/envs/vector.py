"""Many environments in one set of arrays, with Gymnasium's VectorEnv interface."""

from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from ..core.arrays import Array, Bools, Floats
from ..core.errors import InputError
from ..core.validation import check_choice, check_integer
from ..problem import Problem
from .attributes import EnvAttributes
from .core import METADATA, Seed, choose_seed, validate_options
from .factory import make_core

Info = dict[str, Any]


class BeliefVectorEnv(VectorEnv[Any, Any, Any]):
    """`num_envs` copies of `BeliefEnv`, in any of Gymnasium's three autoreset modes.

    `max_episode_steps` truncates episodes as the `TimeLimit` wrapper does. `disable_env_checker` is accepted as by
    `gym.make`; the envs validate their input and have no checker wrapper.
    """

    metadata = METADATA | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self,
        problem: Problem | str,
        num_envs: int = 1,
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        disable_env_checker: bool | None = None,
        **arguments: Any,
    ) -> None:
        if not isinstance(autoreset_mode, AutoresetMode):
            check_choice("autoreset_mode", autoreset_mode, [mode.value for mode in AutoresetMode])
        self._core = make_core(problem, num_envs, render_mode, **arguments)
        self.problem, self.num_envs, self.render_mode = self._core.problem, self._core.env_count, render_mode
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        self.metadata = METADATA | {"autoreset_mode": self.autoreset_mode}
        self.single_observation_space = self._core.observation_space
        self.single_action_space = self._core.action_space
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        is_unlimited = max_episode_steps in (None, -1)
        self._max_episode_steps = 0 if is_unlimited else check_integer("max_episode_steps", max_episode_steps)
        self._attributes = EnvAttributes(self._core, render_mode)
        self._all_envs = np.ones(self.num_envs, bool)
        self._last_step: tuple[Array, Array] | None = None  # actions and outcomes, for a partial reset

    @property
    def log_belief(self) -> Floats:
        """(num_envs, M) the normalised float64 log-beliefs, in the model's order of hypotheses."""
        return self._core.log_belief

    def action_masks(self) -> Bools:
        return self.problem.get_action_mask(self._core.get_state())

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Return each env's attribute `name`, called with the arguments if it is a method."""
        values = (self._attributes.get_value(name, row) for row in range(self.num_envs))
        return tuple(value(*args, **kwargs) if callable(value) else value for value in values)

    def get_attr(self, name: str) -> tuple[Any, ...]:
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """Set attribute `name` from a list or tuple with one value for each env, or from one shared value."""
        values = values if isinstance(values, list | tuple) else [values] * self.num_envs
        if len(values) != self.num_envs:
            raise InputError(f"Expected {self.num_envs} values, one for each env, but got {len(values)}.")
        for row, value in enumerate(values):
            self._attributes.set_value(name, row, value)

    def reset(self, *, seed: Seed = None, options: Info | None = None) -> tuple[Floats, Info]:
        validate_options(options, ["reset_mask"])
        mask = np.array((options or {}).get("reset_mask", self._all_envs))
        if mask.shape != (self.num_envs,) or mask.dtype != bool:
            raise InputError(f"reset_mask must be {self.num_envs} booleans, not {mask.shape} of {mask.dtype}.")
        super().reset(seed=seed if isinstance(seed, int) else None)
        self._core.reset(choose_seed(self, seed), np.flatnonzero(mask))
        state = self._core.get_state()
        observations = self.problem.encoder.encode(state, *self._last_step or ())
        is_initial = mask | (state.step == 0) & ~self._core.has_ended
        observations[is_initial] = self.problem.encoder.encode(state[is_initial])
        if self.render_mode == "human":
            self.render()
        return observations, self._get_mask_info(mask)

    def step(self, actions: Any) -> tuple[Floats, Floats, Bools, Bools, Info]:
        core = self._core
        reset_rows = core.has_ended.nonzero()[0]
        if len(reset_rows) and self.autoreset_mode is AutoresetMode.DISABLED:
            raise ResetNeeded(f"Env {reset_rows[0]} has ended. Reset it with options={{'reset_mask': ...}}.")
        observations, outcomes, rewards, terminated = core.step(actions)
        if self.problem.observation == "history":
            self._last_step = np.array(actions).ravel(), outcomes.copy()
        has_stepped, truncated = self._all_envs.copy(), np.zeros(self.num_envs, bool)
        if len(reset_rows):  # in NEXT_STEP mode, this step only resets these envs
            observations[reset_rows] = core.reset(rows=reset_rows)
            outcomes[reset_rows] = rewards[reset_rows] = terminated[reset_rows] = has_stepped[reset_rows] = False
        if self._max_episode_steps:
            is_stopped = has_stepped & (np.ravel(actions) == len(self.problem.model.experiments))
            truncated = core.get_state().step + is_stopped >= self._max_episode_steps
            core.has_ended |= truncated

        info = {"outcome": outcomes, "_outcome": has_stepped}
        if core.task_rewards is not None:
            info |= {"task_reward": np.where(has_stepped, core.task_rewards, 0), "_task_reward": has_stepped.copy()}
        if core.has_mask:
            info |= self._get_mask_info(self._all_envs)
        if len(rows := terminated.nonzero()[0]):
            for key, values in zip(("hypothesis", "decision"), core.get_final_info(rows), strict=True):
                info[key] = np.zeros((self.num_envs, *values.shape[1:]), values.dtype)
                info[key][rows], info[f"_{key}"] = values, terminated.copy()
        if self.autoreset_mode is AutoresetMode.SAME_STEP and core.has_ended.any():
            info = self._reset_ended(info, observations)
        if self.render_mode == "human":
            self.render()
        return observations, rewards, terminated, truncated, info

    def render(self) -> Any:
        if self.render_mode in (None, "human"):
            return self._core.render(0)
        return tuple(self._core.render(row) for row in range(self.num_envs))

    def close_extras(self, **kwargs: Any) -> None:
        self._core.close()

    def _get_mask_info(self, is_valid: Bools) -> Info:
        info = self._core.get_mask_info()
        return info | {f"_{key}": is_valid.copy() for key in info}

    def _reset_ended(self, info: Info, observations: Floats) -> Info:
        """Reset the ended envs in `observations`, and move their data to "final_obs" and "final_info"."""
        has_ended = self._core.has_ended.copy()
        rows, final_observations = has_ended.nonzero()[0], np.full(self.num_envs, None, dtype=object)
        for row in rows:
            final_observations[row] = observations[row].copy()
        observations[rows] = self._core.reset(rows=rows)
        step_info: Info = {key: info[key].copy() for key in ("outcome", "task_reward") if key in info}
        return self._get_mask_info(self._all_envs) | {
            **step_info,
            **{f"_{key}": ~has_ended for key in step_info},
            "final_obs": final_observations,
            "_final_obs": has_ended,
            "final_info": info | {key: info[key] & has_ended for key in info if key.startswith("_")},
            "_final_info": has_ended.copy(),
        }
