"""Training an agent into a run directory."""

import random
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np
import torch
from stable_baselines3 import DQN
from stable_baselines3.common.callbacks import BaseCallback, CallbackList, ConvertCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import get_device
from threadpoolctl import threadpool_limits

from ahtenv import InputError
from ahtenv.core.streams import Purpose, make_episode_keys
from ahtenv.core.validation import check_integer
from ahtenv.problem import Problem

from ..family_spec import get_family_spec
from ..files import write_atomically
from ..registry import make_policy
from ..runs.directory import RUNS_DIRECTORY, Run, drop_recordings, find_matching_runs
from ..signals import handle_termination
from .agents import build_agent, get_acting_network, stagger_envs
from .checkpoints import load_checkpoint, save_checkpoint
from .logger import TensorBoardLogger
from .monitor import ProgressCallback, TrainingMonitor
from .settings import LEARNING_AIDS, fill_auto_settings, resolve_settings, run_pilot

type Callback = BaseCallback | Callable[..., bool] | list[BaseCallback] | None


def train(
    problem: Problem,
    agent: str | None = None,
    seed: int | None = None,
    out: str | PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    resume: bool = False,
    progress: ProgressCallback = lambda step, total_steps, score: None,
    *,
    callback: Callback = None,
    device: str | torch.device = "cpu",
) -> Run:
    """Train `agent` ("dqn" by default, "sb3-dqn" or "sb3-ppo") on `problem` with `seed` (0), and return its run.

    The run directory is `out`, or a new one under runs/. `settings` override settings.toml. With `resume`, training
    continues the run in `out`, or else the latest unfinished one on `problem`. Recordings are reserved for evaluation:
    training samples from the model. The global states of `random`, NumPy and torch are preserved.
    `progress(step, total_steps, score)` is called periodically, with the latest validation score.
    `callback` and `device` are as in stable-baselines3. If `callback` ends training early, the run can be resumed.
    Raises `InputError` for invalid arguments or divergence, and `KeyboardInterrupt` only after saving the run.
    """
    problem, directory = drop_recordings(problem), None if out is None else Path(out)
    user_callback, device = _to_callback(callback), _check_device(device)
    with _use_single_thread(), _preserve_random_states():
        if resume:
            run = _find_resumable_run(problem, directory, {"agent": agent, "seed": seed, **(settings or {})})
        else:
            run = _create_run(problem, agent or "dqn", seed or 0, directory, settings or {})
        if not run.is_finished:
            _train_agent(run, problem, progress, user_callback, device)
    return run


def _to_callback(callback: Callback) -> BaseCallback:
    if isinstance(callback, list | tuple):
        return CallbackList([_to_callback(item) for item in callback])
    if isinstance(callback, type) or not (callback is None or isinstance(callback, BaseCallback) or callable(callback)):
        raise InputError(f"callback must be an SB3 callback, a function or a list of those, not {callback!r}.")
    return callback if isinstance(callback, BaseCallback) else ConvertCallback(callback)


def _check_device(name: str | torch.device) -> torch.device:
    """Return the device `name`, or raise `InputError`. SB3 would silently replace a missing GPU with the CPU."""
    try:
        device = get_device() if name == "auto" else torch.device(name)
        torch.ones(1, device=device).item()
    except (AssertionError, ImportError, RuntimeError, TypeError) as error:
        raise InputError(f"device={name!r} is not available: {str(error).splitlines()[0]}") from None
    return device


def _create_run(problem: Problem, agent: str, seed: int, directory: Path | None, overrides: Mapping[str, Any]) -> Run:
    settings, seed = resolve_settings(agent, problem, overrides), check_integer("seed", seed, 0, 2**32 - 1)
    if agent == "sb3-ppo" and min(settings["batch_size"], settings["envs"] * settings["rollout"]) < 2:
        raise InputError("sb3-ppo needs batch_size and envs × rollout of at least 2.")
    aids = {name: settings[name] for name in LEARNING_AIDS if name in settings}
    problem = replace(problem, **aids, arguments=problem.arguments | aids)
    gamma = settings["gamma"] if agent == "dqn" else 1.0
    pilot = run_pilot(problem, gamma)
    settings = fill_auto_settings(settings, problem, pilot)
    fields = {"agent": agent, "seed": seed, "settings": settings}
    if agent == "dqn":
        fields["lookahead"] = lookahead = {"gamma": gamma, "centre": pilot.centre, "scale": pilot.scale}
        if settings["shortlist"]:
            lookahead["shortlist"] = settings["shortlist"]
        if hasattr(problem.objective, "risk_unit") and not problem.model.costs.any():
            lookahead["risk_unit"] = problem.objective.get_reward_unit(problem.model)
    else:
        fields["reward_unit"] = settings["reward_unit"]
    return Run.create_directory(problem, directory, **fields)


def _find_resumable_run(problem: Problem, directory: Path | None, options: Mapping[str, Any]) -> Run:
    def list_conflicts(run: Run) -> list[str]:
        stored = run.record | run.record["settings"]
        names = [name for name, value in options.items() if value not in (None, "auto", stored.get(name))]
        return [f"{name}={stored.get(name)}" for name in names]

    if directory is None:
        if runs := [run for run in find_matching_runs(problem) if not run.is_finished and not list_conflicts(run)]:
            return runs[0]
        raise InputError(f"There is no unfinished run on this problem, with these options, under {RUNS_DIRECTORY}/.")
    if directory.is_dir() and not (directory / "run.json").exists():
        raise InputError(f"{directory} has no run.json, so there is no run to resume. Omit --resume to start one.")
    run = Run(directory)
    run.check_problem(problem)
    if conflicts := list_conflicts(run):
        raise InputError(f"{directory} was created with {', '.join(conflicts)}, which --resume cannot change.")
    return run


def _train_agent(
    run: Run, problem: Problem, progress: ProgressCallback, callback: BaseCallback, device: torch.device
) -> None:
    problem = replace(problem, **{name: getattr(run.problem, name) for name in LEARNING_AIDS})
    agent, total_steps = build_agent(problem, run.record, device), run.record["settings"]["steps"]
    if run.checkpoint.exists():
        load_checkpoint(agent, run.checkpoint)
    else:
        if isinstance(agent, DQN):
            agent.exploration_rate = agent.exploration_initial_eps
        save_checkpoint(agent, run.checkpoint)
    if run.record["agent"] == "dqn" and not problem.objective.is_sequential:
        stagger_envs(agent, problem.objective.horizon)
    tensorboard = TensorBoardLogger(run, problem, _compute_reference_scores(problem, run), agent.num_timesteps)
    agent.set_logger(Logger(str(run.directory), [tensorboard]))
    interrupt = Event()  # defers Ctrl-C, or a scheduler's SIGTERM, until the run is saved
    with closing(tensorboard), handle_termination(lambda *_: interrupt.set()):
        callbacks = [TrainingMonitor(run, problem, tensorboard, progress, interrupt), callback]
        remaining_steps = max(total_steps - agent.num_timesteps, 0)
        agent.learn(remaining_steps, callbacks, log_interval=None, reset_num_timesteps=False)  # type: ignore[arg-type]
        best_weights = {name: torch.tensor(array) for name, array in run.read_weights().arrays.items()}
        get_acting_network(agent).load_state_dict(best_weights)
        if isinstance(agent, DQN):
            agent.q_net_target.q_net.load_state_dict(best_weights)
        with write_atomically(run.zip) as temporary:
            agent.save(temporary)
        if agent.num_timesteps >= total_steps:
            run.checkpoint.unlink()
    if interrupt.is_set():
        raise KeyboardInterrupt


def _compute_reference_scores(problem: Problem, run: Run) -> dict[str, float]:
    keys = make_episode_keys(0, 4 * run.record["settings"]["validation_episodes"], Purpose.VALIDATION)
    family, sign = get_family_spec(problem), problem.objective.score_sign
    return {
        name: sign * float(family.sample_returns(make_policy(name, problem), keys).mean())
        for name in family.reference_policies
    }


@contextmanager
def _use_single_thread() -> Iterator[None]:
    """These networks are too small to gain from threads, and threads would change the summation order."""
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        torch.set_num_threads(thread_count)


@contextmanager
def _preserve_random_states() -> Iterator[None]:
    """Restore the global generators, which stable-baselines3 seeds and draws from."""
    python_state, numpy_state = random.getstate(), np.random.get_state()  # noqa: NPY002
    # Reading a GPU's generator would initialise CUDA, which training may not use.
    devices = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)  # type: ignore[no-untyped-call]
    try:
        with torch.random.fork_rng(devices):
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)  # noqa: NPY002
