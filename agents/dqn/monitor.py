"""The training callback: logging, held-out evaluation, the best weights and checkpoints."""

from collections.abc import Callable
from threading import Event
from typing import cast

import numpy as np
import torch
from stable_baselines3 import DQN
from stable_baselines3.common.callbacks import BaseCallback

from ahtenv import InputError
from ahtenv.core.streams import Purpose, make_episode_keys
from ahtenv.problem import Problem
from ahtenv.sb3 import BeliefVecEnv
from ahtenv.shaping import fit_potential

from ..estimation.intervals import compute_mean_interval
from ..family_spec import get_family_spec
from ..runs.directory import Run, TensorFile
from .agents import Algorithm, get_acting_network
from .checkpoints import save_checkpoint
from .logger import TensorBoardLogger
from .statistics import RolloutStatistics

LOG_POINT_COUNT = 100  # on each training curve
ACTION_POINT_COUNT = 20  # on each action's curve

type ProgressCallback = Callable[[int, int, float | None], None]  # completed steps, total steps, latest held-out score


class TrainingMonitor(BaseCallback):
    """Saves to `run`, reports to `tensorboard` and `progress`, and stops training once `interrupt` is set."""

    model: Algorithm

    def __init__(
        self, run: Run, problem: Problem, tensorboard: TensorBoardLogger, progress: ProgressCallback, interrupt: Event
    ) -> None:
        super().__init__()
        self._run, self._problem, self._tensorboard = run, problem, tensorboard
        self._progress, self._interrupt = progress, interrupt
        settings = run.record["settings"]
        self._total_steps, self._validation_count = settings["steps"], settings["validations"]
        self._keys = make_episode_keys(0, settings["validation_episodes"], Purpose.VALIDATION)
        self._statistics = RolloutStatistics(problem, settings["envs"])
        self._score: float | None = None
        self._best_returns = run.read_weights().metadata["returns"] if run.weights.exists() else None

    def _on_training_start(self) -> None:
        self._previous_step = self.model.num_timesteps
        self._core = cast(BeliefVecEnv, self.training_env).core
        is_model_free = self._run.record["agent"] != "dqn"
        self._potential = fit_potential(self._problem) if is_model_free else None

    def _on_step(self) -> bool:
        step, task_rewards = self.locals, self._core.task_rewards
        rewards = step["rewards"] if task_rewards is None else task_rewards
        self._statistics.add_step(step["actions"], rewards, step["dones"], step["infos"])
        return not self._interrupt.is_set()

    def _on_rollout_start(self) -> None:
        if self._has_crossed_boundary(LOG_POINT_COUNT):
            self._log_metrics(include_actions=self._has_crossed_boundary(ACTION_POINT_COUNT))
        if self._has_crossed_boundary(self._validation_count):
            self._validate_and_save()
        self._previous_step = self.model.num_timesteps

    def _on_training_end(self) -> None:
        self._log_metrics(include_actions=True)
        self._validate_and_save()

    def _has_crossed_boundary(self, interval_count: int) -> bool:
        """Whether the last rollout completed one of `interval_count` equal intervals of the run."""
        step, total = self.model.num_timesteps, self._total_steps
        return step * interval_count // total > self._previous_step * interval_count // total

    def _validate_and_save(self) -> None:
        """Write a checkpoint, and the weights unless they are significantly worse than the best so far.

        Later weights are usually better by less than a few held-out episodes can detect, so they win ties.
        """
        run, problem, step = self._run, self._problem, self.model.num_timesteps
        weights = {name: tensor.cpu().numpy() for name, tensor in get_acting_network(self.model).state_dict().items()}
        if not all(np.abs(layer).max() < 1e6 for layer in weights.values()):
            raise InputError(f"Training had diverged by step {step:,}. Lower the learning_rate.")
        save_checkpoint(self.model, run.checkpoint)
        policy = run.build_policy(weights, problem)
        if self._potential:  # as a control variate, it needs no pilot
            policy.values = self._potential.compute_values  # type: ignore[method-assign]
        returns = get_family_spec(problem).sample_returns(policy, self._keys)
        self._score = problem.objective.score_sign * float(returns.mean())
        self._tensorboard.log_score(step, self._score)
        if self._best_returns is None or compute_mean_interval(returns - self._best_returns)[1] >= 0:
            self._best_returns = returns
            TensorFile(weights, {"step": step, "score": self._score, "returns": returns}).write_file(run.weights)
        self._progress(step, self._total_steps, self._score)

    def _log_metrics(self, include_actions: bool) -> None:
        """Write these metrics, and whatever the agent and other callbacks have recorded in SB3's logger."""
        model, statistics = self.model, self._statistics
        scalars = statistics.pop_episode_means() | (statistics.pop_action_shares() if include_actions else {})
        with torch.no_grad():
            observations = torch.as_tensor(model._last_obs, device=model.device)
            if isinstance(model, DQN):
                scalars["rollout/exploration_rate"] = model.exploration_rate
                scalars["train/q_value_mean"] = model.q_net(observations).amax(dim=1).mean().item()
            else:
                scalars["train/value_mean"] = model.policy.predict_values(observations).mean().item()
        for tag, value in scalars.items():
            self.logger.record(tag, value)
        self.logger.dump(model.num_timesteps)
        self._progress(model.num_timesteps, self._total_steps, self._score)
