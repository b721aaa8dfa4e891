"""The batched core of the Env, the VectorEnv and the SB3 VecEnv: spaces, seeding, validation and rendering."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import Env, spaces
from gymnasium.error import ResetNeeded
from gymnasium.vector import VectorEnv

from ..action_features import make_observation_space
from ..belief import State
from ..core.arrays import Array, Bools, Floats, Ints
from ..core.errors import InputError
from ..core.streams import Keys, make_episode_keys
from ..core.validation import check_choice, check_integer, check_size
from ..problem import Problem
from ..rendering.renderer import FRAMES_PER_SECOND, RENDER_MODES, Renderer
from ..simulator import Simulator
lazy from ..shaping import RewardShaper

METADATA: dict[str, Any] = {"render_modes": list(RENDER_MODES), "render_fps": FRAMES_PER_SECOND}

Seed = int | Sequence[int | None] | None


def validate_options(options: Mapping[str, Any] | None, supported: Sequence[str] = ()) -> None:
    """Raise `InputError` for a key of the reset `options` that is not in `supported`."""
    for name in options or ():
        check_choice("reset option", name, supported)


def choose_seed(env: Env[Any, Any] | VectorEnv[Any, Any, Any], seed: Seed) -> Seed:
    """Return `seed`, or, if it is None and the user has assigned `env.np_random`, a draw from that."""
    is_assigned = seed is None and env._np_random_seed == -1
    return int(env.np_random.integers(1 << 63)) if is_assigned else seed


class Core(ABC):
    """`env_count` parallel episodes of `problem`. A single env is a batch of one."""

    def __init__(self, problem: Problem, env_count: int) -> None:
        self.problem = problem
        self.env_count = check_integer("num_envs", env_count)
        size = problem.observation_size
        check_size("The batch of observations (num_envs × observation)", self.env_count, size)
        self.observation_space: spaces.Box[Any] = spaces.Box(-1.0, 1.0, (size,), np.float32)
        if problem.observation == "action_features":
            self.observation_space = make_observation_space(size, len(problem.actions))
        self.action_space: spaces.Discrete[np.int64] = spaces.Discrete(len(problem.actions))
        self.has_ended, self.has_started = np.zeros(self.env_count, bool), False
        self._initial_observation = problem.encoder.encode(problem.start())
        self.has_mask = problem.context.has_mask
        self.task_rewards: Floats | None = None  # the unshaped rewards of the last step, if rewards are shaped

    def get_mask_info(self) -> dict[str, Array]:
        """Return {"action_mask": (env_count, actions) int8}, or {} if the problem never masks an action."""
        return {"action_mask": self.problem.get_action_mask(self.get_state()).astype(np.int8)} if self.has_mask else {}

    def require_reset(self) -> None:
        """Raise `ResetNeeded` before the first reset."""
        if not self.has_started:
            raise ResetNeeded("The env has not been reset. Call reset() first.")

    def reset(self, seed: Seed = None, rows: Ints | None = None) -> Floats:
        """Start new episodes in `rows`, by default all, and return their observations.

        One `seed` gives each row an independent stream. In a list, each seed gives the episodes of a single env with
        that seed. None continues the row's current sequence.
        """
        if rows is None:
            rows = np.arange(self.env_count)
        elif len(rows) < self.env_count:
            self.require_reset()
        if seed is None:
            self._start_episodes(rows, None)
        elif isinstance(seed, Sequence | np.ndarray):
            if len(seed) != self.env_count:
                raise InputError(f"Expected {self.env_count} seeds, one for each env, but got {len(seed)}.")
            has_seed = np.array([seed[row] is not None for row in rows.tolist()], bool)
            keys = [_make_keys(seed[row], 1)[0] for row in rows[has_seed].tolist()]
            self._start_episodes(rows[has_seed], np.array(keys, np.uint64))
            self._start_episodes(rows[~has_seed], None)
        else:
            self._start_episodes(rows, _make_keys(seed, self.env_count)[rows])
        self.has_ended[rows], self.has_started = False, True
        if self.problem.model.initial_log_likelihoods is not None:
            return self.problem.encoder.encode(self.get_state(rows))
        return self._initial_observation.repeat(len(rows), axis=0)

    @abstractmethod
    def step(self, actions: Any) -> tuple[Floats, Array, Floats, Bools]:
        """Return observations, outcomes, rewards and terminations. Invalid `actions` raise before any change."""

    def step_one(self, action: Any) -> tuple[Floats, Any, float, bool]:
        """Return `step` of one `action` without the batch axis."""
        observations, outcomes, rewards, done = self.step(action)
        return observations[0], outcomes[0], rewards.item(), done.item()

    @abstractmethod
    def get_state(self, rows: Ints | slice | None = None) -> State:
        """Return the states of `rows`, by default all. The caller must not modify them."""

    @property
    def log_belief(self) -> Floats:
        return self.problem.model.get_class_log_beliefs(self.get_state()).copy()

    @abstractmethod
    def get_truth(self, rows: Ints) -> Array:
        """Return the true hypotheses of `rows`."""

    def get_final_info(self, rows: Ints) -> tuple[Array, Array]:
        """Return the true hypotheses and the Bayes decisions of `rows`, for the info of the last step."""
        return self.get_truth(rows), self.problem.objective.loss.decide(self.get_state(rows))

    def render(self, row: int) -> Any:
        """Return the frame of the episode in `row`, or None without a render mode."""
        return None

    def close(self) -> None:
        return None

    @abstractmethod
    def _start_episodes(self, rows: Ints, keys: Keys | None) -> None:
        """Start the episodes of `keys` in `rows`, or if `keys` is None, the next in each row's sequence."""


class GeneralCore(Core):
    """Steps any problem through a `Simulator`, and renders it in `render_mode`."""

    def __init__(self, problem: Problem, env_count: int, render_mode: str | None) -> None:
        super().__init__(problem, env_count)
        self._renderer = None if render_mode is None else Renderer(problem, render_mode, self.env_count)
        self._simulator = Simulator(problem, make_episode_keys(None, self.env_count))
        self._shaper = RewardShaper(problem, self.env_count) if problem.reward_shaping else None
        self._task_returns = np.zeros(self.env_count)  # of the current episodes, for `problem.on_step`

    def step(self, actions: Any) -> tuple[Floats, Array, Floats, Bools]:
        self.require_reset()
        simulator, before = self._simulator, self._simulator.state
        actions = self.problem.check_actions(actions, self.env_count)
        outcomes, rewards, done = simulator.step(actions)
        if on_step := self.problem.on_step:
            self._task_returns += rewards
            on_step(self.env_count - int(self.has_ended.sum()), self._task_returns[done & ~self.has_ended])
        self.has_ended = done.copy()
        if self._shaper:
            self.task_rewards, rewards = rewards, self._shaper.shape_rewards(rewards, simulator.state, done)
        if self._renderer:
            self._renderer.record_step(before, actions, outcomes, simulator.truth)
        return self.problem.encoder.encode(simulator.state, actions, outcomes), outcomes, rewards, done

    def get_state(self, rows: Ints | slice | None = None) -> State:
        self.require_reset()
        return self._simulator.state if rows is None else self._simulator.state[rows]

    def get_truth(self, rows: Ints) -> Array:
        return self._simulator.truth[rows]

    def render(self, row: int) -> Any:
        if self._renderer is None:
            return None
        self.require_reset()
        return self._renderer.render(row, self._simulator)

    def close(self) -> None:
        if self._renderer:
            self._renderer.close()

    def _start_episodes(self, rows: Ints, keys: Keys | None) -> None:
        self._simulator.reset_rows(rows, keys)
        self._task_returns[rows] = 0
        if self._shaper:
            self._shaper.reset_rows(rows)
        if self._renderer:
            self._renderer.reset_history(rows)


def _make_keys(seed: Any, count: int) -> Keys:
    return make_episode_keys(check_integer("seed", seed, 0), count)
