"""The whole step of a static `Table` model in one compiled call.

`Problem.apply_outcomes` makes about six calls into compiled code, and their overhead dominates the step of a small
table. Here one kernel calls the same kernels, on arrays that are updated in place.
"""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np

from ..belief import State
from ..core import bayes, streams
from ..core.arrays import Array, Bools, Floats, Ints, compile_kernel
from ..core.streams import Keys, Substream, fork_keys, make_episode_keys
from ..models import table
from ..models.contexts import Context
from ..objectives.confidence import Confidence
from ..objectives.stopping import Stopping
from ..observations import FullEncoder, encode_full
from ..problem import Problem
from ..simulator import sample_initial_states
from .core import Core


class CompiledCore(Core):
    """Stores only the log-beliefs, and derives the other fields of a state on request."""

    @staticmethod
    def is_supported(problem: Problem[Any]) -> bool:
        """Return whether the kernel implements every part of `problem`. A subclass of a part may differ."""
        is_static_table = type(problem.model) is table.Table and not problem.model.moves and not problem.true_model
        has_no_context = type(problem.context) is Context and not problem.context.once
        is_built_in = type(problem.objective) in (Confidence, Stopping) and problem.observation in ("full", "belief")
        is_built_in &= not problem.reward_shaping and not problem.on_step
        return is_static_table and has_no_context and is_built_in and problem.branches_are_exact

    def __init__(self, problem: Problem[table.Table], env_count: int) -> None:
        super().__init__(problem, env_count)
        model, count, start = problem.model, self.env_count, problem.start()
        self._initial_values = start.log_belief, start.confidence
        self._shape, self._has_stop_action = (count, problem.observation_size), problem.objective.has_stop_action
        self._keys, self._actions = make_episode_keys(None, count), np.zeros(count, np.int64)
        self._truth, self._steps = np.zeros(count, np.int64), np.zeros(count, np.int64)
        self._log_belief, self._confidence = np.empty((count, len(model.prior))), np.empty(count)
        self._outcomes, self._rewards = np.empty(count, np.int64), np.empty(count)
        self._arguments = (
            *(self._actions, self._keys, self._truth, self._steps, self._log_belief, self._confidence),
            *(self._outcomes, self._rewards, self.has_ended, model.cdf, model.log_branches_by_outcome, problem.costs),
            *(problem.objective.horizon, bayes.make_unroll_hint(len(model.prior))),
        )

    @property
    def log_belief(self) -> Floats:
        self.require_reset()
        return self._log_belief.copy()

    def get_state(self, rows: Ints | slice | None = None) -> State:
        self.require_reset()
        problem, rows = self.problem, slice(None) if rows is None else rows
        log_belief, steps = self._log_belief[rows], self._steps[rows].copy()
        return problem.updater.create_state(problem.model, problem.context, log_belief, steps)

    def get_truth(self, rows: Ints) -> Array:
        return self._truth[rows]

    def step(self, actions: Any) -> tuple[Floats, Array, Floats, Bools]:
        is_native = type(actions) is np.ndarray and actions.dtype.kind == "i" and actions.shape == self._actions.shape
        self._actions[:] = actions if is_native else self.problem.check_actions(actions, self.env_count)
        return self._run_kernel(), self._outcomes.copy(), self._rewards.copy(), self.has_ended.copy()

    def step_one(self, action: Any) -> tuple[Floats, Any, float, bool]:
        is_native = type(action) is np.int64 or (type(action) is int and 0 <= action < 1 << 62)
        self._actions[0] = action if is_native else self.problem.check_actions(action, 1)[0]
        return self._run_kernel()[0], self._outcomes[0], self._rewards.item(), self.has_ended.item()

    def _run_kernel(self) -> Floats:
        if not self.has_started:
            self.require_reset()
        observations = np.empty(self._shape, np.float32)
        ended_count = _step_kernel(observations, *self._arguments)
        if ended_count < 0:
            self.problem.check_actions(self._actions, self.env_count)
        if ended_count and self._has_stop_action:
            rows = self.has_ended.nonzero()[0]
            self._rewards[rows] -= self.problem.objective.loss.compute_risk(self.get_state(rows))
        return observations

    def _start_episodes(self, rows: Ints, keys: Keys | None) -> None:
        self._keys[rows] = keys = fork_keys(self._keys[rows], Substream.NEXT_EPISODE) if keys is None else keys
        self._truth[rows], self._steps[rows] = sample_initial_states(self.problem.model, keys), 0
        self._log_belief[rows], self._confidence[rows] = self._initial_values


def _compile_step(checksum: int) -> Callable[..., int]:
    """Return the step kernel. The `checksum` of its callees' files is in numba's cache key, so edits recompile it."""

    def step(
        observations: Floats,
        actions: Ints,
        keys: Keys,
        truth: Ints,
        steps: Ints,
        log_belief: Floats,
        confidence: Floats,
        outcomes: Ints,
        rewards: Floats,
        has_ended: Bools,
        cdf: Floats,
        log_likelihoods: Floats,
        costs: Floats,
        horizon: int,
        unroll: bayes.UnrollHint,
    ) -> int:
        """Return the number of ended episodes. An invalid action changes nothing and gives a negative number."""
        for action in actions:
            if not 0 <= action < len(costs):
                return -checksum
        stop_action, m, ended_count = len(cdf), len(unroll) or log_belief.shape[1], 0
        tile_rows = min(bayes.TILE_SIZE // m + 1, len(actions))
        matrices, vectors = np.empty((2, tile_rows, m)), np.empty((2, tile_rows))  # buffers shared by all tiles
        leaders = np.empty(tile_rows, np.int64)
        for start in range(0, len(actions), tile_rows):
            tile = slice(start, start + tile_rows)
            z, tile_actions, tile_outcomes = log_belief[tile], actions[tile], outcomes[tile]
            tile_steps, done = steps[tile], has_ended[tile]
            noise, tile_truth, count = streams.generate_uniforms(keys[tile], tile_steps, 1), truth[tile], len(z)
            for row in range(count):
                action, tile_outcomes[row] = np.uint64(tile_actions[row]), -1
                if tile_actions[row] != stop_action:
                    outcome = table.sample_outcome(cdf, action, np.uint64(tile_truth[row]), noise[row, 0])
                    tile_outcomes[row] = outcome
                    for i in range(m):
                        z[row, i] += log_likelihoods[action, np.uint64(outcome), i]
                    tile_steps[row] += 1
                done[row] = tile_actions[row] == stop_action or tile_steps[row] >= horizon
                ended_count += done[row]

            belief, rivals = matrices[0, :count], matrices[1, :count]
            leader, log_odds = leaders[:count], vectors[0, :count]
            bayes.normalise_beliefs(z, belief, rivals, leader, log_odds, vectors[1, :count], unroll)
            if observations.shape[1] > m:
                encode_full(z, belief, rivals, leader, log_odds, tile_steps, horizon, observations[tile], unroll)
            else:
                source, target = belief.ravel(), observations[tile].ravel()
                for i in range(len(source)):
                    target[i] = source[i]
            tile_rewards, before = rewards[tile], confidence[tile]
            if len(costs) > stop_action:
                for row in range(count):
                    tile_rewards[row] = -costs[np.uint64(tile_actions[row])]
            else:
                after = bayes.compute_confidence(z, belief, leader, log_odds, unroll)
                for row in range(count):
                    tile_rewards[row], before[row] = (after[row] - before[row]) / horizon, after[row]
        return ended_count

    return compile_kernel(step)


_CALLEE_FILES = [Path(inspect.getfile(source)) for source in (bayes, FullEncoder, streams, table)]
_step_kernel = _compile_step(1 + crc32(b"".join(path.read_bytes() for path in _CALLEE_FILES)))
