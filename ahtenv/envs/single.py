"""One environment, with Gymnasium's Env interface."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.error import ResetNeeded

from ..core.arrays import Bools, Floats
from ..problem import Problem
from .core import METADATA, choose_seed, validate_options
from .factory import make_core


class BeliefEnv(gymnasium.Env[Floats, np.int64]):
    """An env whose actions are experiments, and whose observations encode the posterior belief.

    `problem` is a built problem, or a registered id followed by its `arguments`. The info holds "outcome" on every
    step, "hypothesis" and "decision" on the last, "action_mask" if the problem masks actions, and "task_reward" with
    `reward_shaping`. Episodes end in `terminated`.
    """

    metadata = METADATA

    def __init__(self, problem: Problem | str, render_mode: str | None = None, **arguments: Any) -> None:
        self._core = make_core(problem, 1, render_mode, **arguments)
        self.problem = self._core.problem
        self.observation_space = self._core.observation_space
        self.action_space = self._core.action_space
        self.render_mode = render_mode

    @property
    def log_belief(self) -> Floats:
        """(M,) the normalised float64 log-belief, in the model's order of hypotheses."""
        return self._core.log_belief[0]

    def action_masks(self) -> Bools:
        """Return (actions,) True for each available action, as sb3-contrib expects."""
        return self.problem.get_action_mask(self._core.get_state())[0]

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Floats, dict[str, Any]]:
        validate_options(options)
        super().reset(seed=seed)
        observation = self._core.reset(choose_seed(self, seed))[0]
        if self.render_mode == "human":
            self.render()
        return observation, {key: rows[0] for key, rows in self._core.get_mask_info().items()}

    def step(self, action: Any) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        core = self._core
        if core.has_ended[0]:
            raise ResetNeeded("The episode has ended. Call reset() before stepping again.")
        observation, outcome, reward, terminated = core.step_one(action)
        info = {"outcome": outcome}
        if core.task_rewards is not None:
            info["task_reward"] = core.task_rewards.item()
        if core.has_mask:
            info["action_mask"] = core.get_mask_info()["action_mask"][0]
        if terminated:
            truth, decisions = core.get_final_info(np.zeros(1, np.int64))
            info.update(hypothesis=truth[0], decision=decisions[0])
        if self.render_mode == "human":
            self.render()
        return observation, reward, terminated, False, info

    def render(self) -> Any:
        return self._core.render(0)

    def close(self) -> None:
        self._core.close()
