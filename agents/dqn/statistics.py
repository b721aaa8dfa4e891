"""Statistics of the training episodes."""

from typing import Any

import numpy as np

from ahtenv.core.arrays import Bools, Floats, Ints
from ahtenv.problem import Problem

from ..runs.events import TRAINING_RETURN_TAG

MAX_ACTION_TAGS = 300  # with more actions, only the most frequent so far are reported


class RolloutStatistics:
    """Accumulates the steps of `env_count` parallel envs of `problem`."""

    def __init__(self, problem: Problem, env_count: int) -> None:
        self._problem = problem
        # (return, length) so far. With a fixed horizon the first episodes may be partial, and NaN excludes them.
        self._running = np.full((env_count, 2), 0.0 if problem.objective.is_sequential else np.nan)
        self._episodes: list[Floats] = []  # each (episodes, 3): return, length and error
        self._action_counts, self._total_action_counts = np.zeros((2, len(problem.actions)), np.int64)

    def add_step(self, actions: Ints, task_rewards: Floats, done: Bools, infos: list[dict[str, Any]]) -> None:
        """Record one step of every env."""
        np.add.at(self._action_counts, actions, 1)
        self._running[:, 0] += task_rewards
        self._running[:, 1] += 1
        if rows := done.nonzero()[0].tolist():
            decisions, truth = (np.array([infos[row][key] for row in rows]) for key in ("decision", "hypothesis"))
            errors = self._problem.objective.loss.get_errors(decisions, truth)
            self._episodes.append(np.column_stack([self._running[rows], errors]))
            self._running[rows] = 0

    def pop_episode_means(self) -> dict[str, float]:
        """Return, by TensorBoard tag, the means over the episodes that have ended since the last call."""
        episodes, self._episodes = np.vstack([np.empty((0, 3)), *self._episodes]), []
        if not len(episodes := episodes[~np.isnan(episodes[:, 0])]):
            return {}
        tags = (TRAINING_RETURN_TAG, "rollout/ep_len_mean", "rollout/error_rate")
        return dict(zip(tags, episodes.mean(axis=0).tolist(), strict=True))

    def pop_action_shares(self) -> dict[str, float]:
        """Return, by TensorBoard tag, each action's share of the steps since the last call."""
        if not (step_count := self._action_counts.sum()):
            return {}
        self._total_action_counts += self._action_counts
        shares, names = self._action_counts / step_count, self._problem.actions
        self._action_counts[:] = 0
        actions = np.argsort(-self._total_action_counts, kind="stable")[:MAX_ACTION_TAGS]
        return {f"action_share/{names[action]}": float(shares[action]) for action in actions}
