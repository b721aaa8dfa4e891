"""Many environments in one set of arrays, with stable-baselines3's VecEnv interface. Imports torch."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from ..core.arrays import Array, Bools, Floats
from ..envs.attributes import EnvAttributes
from ..envs.core import validate_options
from ..envs.factory import make_core
from ..problem import Problem
from .policies import ActionScoringPolicy

__all__ = ["ActionScoringPolicy", "BeliefVecEnv"]


class BeliefVecEnv(VecEnv):
    """`num_envs` copies of `BeliefEnv`. An ended episode is reset in the same step.

    `problem` is a built problem, or a registered id followed by its `arguments`.
    """

    def __init__(
        self, problem: Problem | str, num_envs: int = 1, render_mode: str | None = None, **arguments: Any
    ) -> None:
        self.core = make_core(problem, num_envs, render_mode, **arguments)
        self.problem, self.num_envs = self.core.problem, self.core.env_count
        self._seed: int | None = None
        self._actions: Array | None = None
        self._attributes = EnvAttributes(self.core, render_mode)
        super().__init__(self.num_envs, self.core.observation_space, self.core.action_space)

    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        """Seed the next reset. Unlike SB3's `seed + i`, neighbouring seeds share no stream."""
        self._seed = seed
        return [seed] * self.num_envs

    def reset(self) -> Floats:
        seed, self._seed = self._seed, None
        observations = self.core.reset(seed)
        self._add_masks(self.reset_infos)
        return observations

    def set_options(self, options: list[dict[str, Any]] | dict[str, Any] | None = None) -> None:
        for env_options in options if isinstance(options, list) else [options]:
            validate_options(env_options)

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        observations, outcomes, rewards, done = self.core.step(self._actions)
        infos = [{"outcome": outcome, "TimeLimit.truncated": False} for outcome in outcomes.tolist()]
        self._add_masks(infos)
        if self.core.task_rewards is not None:
            for info, task_reward in zip(infos, self.core.task_rewards.tolist(), strict=True):
                info["task_reward"] = task_reward
        if len(ended_rows := done.nonzero()[0]):
            columns = ended_rows.tolist(), observations[ended_rows], *self.core.get_final_info(ended_rows)
            for row, observation, hypothesis, decision in zip(*columns, strict=True):
                infos[row].update(terminal_observation=observation, hypothesis=hypothesis, decision=decision)
            observations[ended_rows] = self.core.reset(rows=ended_rows)
            self._add_masks(self.reset_infos)
        if self.render_mode == "human":
            self.render()
        return observations, rewards.astype(np.float32), done, infos

    def action_masks(self) -> Bools:
        return self.problem.get_action_mask(self.core.get_state())

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [self._attributes.get_value(attr_name, row) for row in self._get_rows(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        for row in self._get_rows(indices):
            self._attributes.set_value(attr_name, row, value)

    def env_method(self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any) -> list[Any]:
        if method_name == "action_masks":  # MaskablePPO calls this at every step
            return list(self.action_masks()[self._get_rows(indices)])
        return [method(*args, **kwargs) for method in self.get_attr(method_name, indices)]

    def env_is_wrapped(
        self, wrapper_class: type[gymnasium.Wrapper[Any, Any, Any, Any]], indices: VecEnvIndices = None
    ) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def get_images(self) -> Sequence[Array | None]:
        return self.env_method("render")

    def render(self, mode: str | None = None) -> Any:
        if self.render_mode == "ansi":
            return "\n\n".join(self.env_method("render"))
        return self.core.render(0) if self.render_mode == "human" else super().render(mode)

    def close(self) -> None:
        self.core.close()

    def _get_rows(self, indices: VecEnvIndices) -> list[int]:
        return [range(self.num_envs)[index] for index in self._get_indices(indices)]

    def _add_masks(self, infos: list[dict[str, Any]]) -> None:
        for key, values in self.core.get_mask_info().items():
            for info, value in zip(infos, values, strict=True):
                info[key] = value
