"""Training a built-in agent or the user's `train_agent`, with its env steps counted."""

import inspect
import os
import random
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
import numpy as np
lazy import torch

import ahtenv
from ahtenv import InputError
from ahtenv.core.arrays import Floats
from ahtenv.core.streams import Purpose, make_episode_keys
from ahtenv.problem import Problem

from ..dqn.settings import resolve_settings
from ..external_policy import build_policy
from ..family_spec import get_family_spec
from ..policy import Policy
from ..registry import make_policy
from ..runs.events import TRAINING_RETURN_TAG, get_score_tag, read_scalars, write_scalars
from ..user_code import report_user_errors
from .recording import StepRecorder, count_steps, read_record
lazy from ..dqn.training import train

VALIDATION_EPISODES = 200  # for each call of `validate`
_FRONT_END_OPTIONS = ("render_mode", "max_episode_steps", "disable_env_checker", "autoreset_mode")


class Training(NamedTuple):
    """The resources and the learning curves of one training run. A run of version 0.1.0 has only `seconds`."""

    seconds: float  # CPU time
    env_steps: int | None
    curves: dict[str, Floats]  # "training" and "held_out": (points, 2) env steps and mean task returns


class EnvFactory:
    """The `make_env` of `train_agent`, for `problem`. Its envs record their steps in `directory`. It is picklable."""

    def __init__(self, problem: Problem, directory: Path, seed: int) -> None:
        self._env_id, self._arguments, self._directory = problem.env, problem.arguments, directory
        self._action_count = len(problem.actions)
        self._seeds, self._process_id = np.random.SeedSequence(seed), os.getpid()
        self._problems: dict[str, Problem] = {}  # shared between envs, so that a shaping potential is fitted once

    def __call__(self, num_envs: int | None = None, **overrides: Any) -> Any:
        """Return a new Gymnasium env with `overrides`, or with `num_envs` a vector env. Raises `InputError`."""
        options = {name: overrides.pop(name) for name in _FRONT_END_OPTIONS if name in overrides}
        if (key := repr(overrides)) not in self._problems:
            problem = ahtenv.make_problem(self._env_id, **self._arguments | overrides)
            if len(problem.actions) != self._action_count:
                raise InputError(
                    f"make_env(**{overrides}) has {len(problem.actions)} actions, but the agent is evaluated on a "
                    f"problem with {self._action_count}. To change the problem, pass these arguments with --set."
                )
            self._problems[key] = replace(problem, on_step=StepRecorder(self._directory, problem.observation))
        options["problem"] = self._problems[key]
        if num_envs is None:
            env: Any = gymnasium.make(self._env_id, **options)
        else:
            env = gymnasium.make_vec(self._env_id, num_envs, **options)
        if os.getpid() == self._process_id:  # copies of this factory in other processes would repeat the streams
            env.unwrapped.np_random = rng = np.random.default_rng(self._seeds.spawn(1)[0])
            for space in (env.action_space, getattr(env, "single_action_space", env.action_space)):
                space.seed(int(rng.integers(2**32)))
        return env

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_problems": {}}


@dataclass(frozen=True)
class Harness:
    """Trains on `problem` with `seed` and `settings`. Results go to `run_directory`, counters to `record_directory`."""

    problem: Problem
    seed: int
    settings: Mapping[str, Any]
    run_directory: Path
    record_directory: Path

    def train_built_in(self, agent: str) -> tuple[Callable[[Problem], Policy], Training]:
        """Train the built-in `agent`. Return the function that builds its policy for a problem, and the record."""
        problem = replace(self.problem, on_step=StepRecorder(self.record_directory, self.problem.observation))
        settings, start_time = dict(self.settings), time.process_time()
        if agent != "dqn" and "steps" in settings:  # SB3 would complete its last rollout, and pass the budget
            resolved = resolve_settings(agent, problem, settings)
            steps = resolved["steps"]
            settings["steps"] = steps - steps % (resolved["envs"] * resolved["rollout"]) or steps
        run = train(problem, agent, self.seed, self.run_directory, settings)
        seconds, record = time.process_time() - start_time, read_record(self.record_directory)
        held_out = read_scalars(run.directory, get_score_tag(problem)) * [1, problem.objective.score_sign]
        return run.load_policy, Training(seconds, record.env_steps, {"training": record.curve, "held_out": held_out})

    def train_user_agent(self, train_agent: Callable[..., Any]) -> tuple[Callable[[Problem], Policy], Training]:
        """Return the same for `train_agent(make_env, seed, total_timesteps)`. Raises `InputError` if it fails."""
        problem, options, held_out = self.problem, dict(self.settings), list[tuple[int, float]]()

        def validate_agent(agent: Any) -> float:
            keys = make_episode_keys(0, VALIDATION_EPISODES, Purpose.VALIDATION)
            mean_return = float(get_family_spec(problem).sample_returns(self._to_policy(agent, problem), keys).mean())
            held_out.append((sum(count_steps(self.record_directory).values()), mean_return))
            return mean_return

        if "validate" in inspect.signature(train_agent).parameters:
            options["validate"] = validate_agent
        _seed_global_generators(self.seed)
        make_env, start_time = EnvFactory(problem, self.record_directory, self.seed), time.process_time()
        with report_user_errors("Training failed"):
            agent = train_agent(make_env, self.seed, options.pop("steps"), **options)
        seconds, record = time.process_time() - start_time, read_record(self.record_directory)
        curves = {"training": record.curve, "held_out": np.array(held_out).reshape(-1, 2)}
        scores = curves["held_out"] * [1, problem.objective.score_sign]
        write_scalars(self.run_directory, {TRAINING_RETURN_TAG: record.curve, get_score_tag(problem): scores})
        return lambda problem: self._to_policy(agent, problem), Training(seconds, record.env_steps, curves)

    def _to_policy(self, agent: Any, problem: Problem) -> Policy:
        """Return the policy of `agent` for `problem`, in the observation mode in which it took the most steps."""
        if agent is None:
            raise InputError("The training function returned None. It must return the trained agent.")
        steps = read_record(self.record_directory).steps_by_observation or {problem.observation: 0}
        problem = replace(problem, observation=max(steps, key=lambda mode: (steps[mode], mode != problem.observation)))
        if isinstance(agent, str | os.PathLike):
            return make_policy(agent, problem)
        return build_policy(agent, problem, "The trained agent")


def _seed_global_generators(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    if "torch" in sys.modules:
        torch.manual_seed(seed)
