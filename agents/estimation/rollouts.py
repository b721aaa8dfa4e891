"""Rollouts of a policy on a fixed set of episodes."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ahtenv.belief import State
from ahtenv.core.arrays import Array, Bools, Floats, Ints, iterate_chunks
from ahtenv.core.streams import Keys, Substream, fork_keys, generate_uniforms, sample_categorical
from ahtenv.problem import Problem
from ahtenv.simulator import Simulator

from ..policy import Policy


class RolloutStep(NamedTuple):
    """One step of the n episodes that have not ended."""

    rows: Ints  # (n,) their indices in the `keys` of `run_rollouts`
    keys: Keys
    before: State
    actions: Ints
    outcomes: Array
    after: State
    rewards: Floats
    done: Bools
    truth: Array


def run_rollouts(policy: Policy, keys: Keys, batch_size: int | None = None) -> Iterator[RolloutStep]:
    """Yield each step of `policy` in one episode for each of `keys`. Episodes do not depend on `batch_size`."""
    for batch in iterate_chunks(len(keys), 1, batch_size or get_default_batch_size(policy.problem)):
        simulator, rows = Simulator(policy.problem, keys[batch]), np.arange(batch.start, batch.stop)
        while len(rows):
            before, active_keys = simulator.state, simulator.keys
            uniforms = generate_uniforms(fork_keys(active_keys, Substream.POLICY), before.step, 1)[:, 0]
            actions = sample_categorical(policy.probabilities(before), uniforms)
            outcomes, rewards, done = simulator.step(actions)
            after, truth = simulator.state, simulator.truth
            yield RolloutStep(rows, active_keys, before, actions, outcomes, after, rewards, done, truth)
            if done.any():
                simulator.keep_rows(~done)
                rows = rows[~done]


def get_default_batch_size(problem: Problem) -> int:
    """Return the number of episodes of `problem` whose beliefs occupy a few megabytes."""
    return int(np.clip((1 << 18) // (len(problem.model.hypotheses) + len(problem.actions)), 16, 4096))
