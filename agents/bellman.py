"""The Bellman backup of the planners and the look-ahead DQN.

Q(b, a) = Σᵧ P(y | b, a) [r + V(b′)] for an experiment a, and Q(b, stop) is the reward for stopping.
"""

from collections.abc import Callable

import numpy as np

from ahtenv.belief import State
from ahtenv.core.arrays import Floats, Ints, iterate_chunks
from ahtenv.problem import Problem

type ValueFunction = Callable[[State], Floats]  # n states → (n,) values


def get_branch_count(problem: Problem) -> int:
    """Return Y, the number of branches of each experiment of `problem`."""
    return problem.model.get_branch_log_likelihoods(np.zeros(1, np.int64)).shape[1]


def tile_experiments(problem: Problem, state_count: int) -> Ints:
    """Return the (`state_count`, K) array with every experiment index of `problem` in each row."""
    return np.tile(np.arange(len(problem.model.experiments)), (state_count, 1))


def average_branches(probabilities: Floats, values: Floats) -> Floats:
    """Return the (n, C) means of n × C × Y `values` under the (n, C, Y) `probabilities` of `Problem.branch`."""
    return np.einsum("ncy,ncy->nc", probabilities, values.reshape(probabilities.shape))


def back_up_experiments(
    problem: Problem, forecast: State, experiments: Ints, get_values: ValueFunction, experiment_size: int
) -> Floats:
    """Return (n, K) Q in `forecast` for the (n, C) `experiments`, and −∞ for the others. V is `get_values`.

    `experiment_size`, the number of array entries in one experiment's successors, sets the chunk size.
    """
    q_values = np.full((len(forecast), len(problem.model.experiments)), -np.inf)
    for rows in iterate_chunks(len(forecast), experiments.shape[1] * experiment_size):
        probabilities, (after, rewards, done) = problem.branch(forecast[rows], experiments[rows])
        expected = average_branches(probabilities, rewards + np.where(done, 0, get_values(after)))
        np.put_along_axis(q_values[rows], experiments[rows], expected, axis=1)
    return q_values


def complete_q_values(problem: Problem, state: State, q_values: Floats) -> Floats:
    """Extend the experiments' (n, K) `q_values` in `state` to (n, actions), with "stop" and −∞ where masked."""
    if problem.objective.has_stop_action:
        q_values = np.column_stack([q_values, problem.get_stop_transition(state).rewards])
    return np.where(problem.get_action_mask(state), q_values, -np.inf)


def back_up(problem: Problem, state: State, get_values: ValueFunction, experiments: Ints | None = None) -> Floats:
    """Return (n, actions) Q in `state`, with −∞ for masked actions and outside the optional (n, C) `experiments`."""
    experiments = tile_experiments(problem, len(state)) if experiments is None else experiments
    size, forecast = get_branch_count(problem) * state.belief.shape[1], problem.model.forecast(state)
    return complete_q_values(problem, state, back_up_experiments(problem, forecast, experiments, get_values, size))


def select_best_actions(problem: Problem, q_values: Floats) -> Ints:
    """Return the (n,) argmax of the (n, actions) `q_values`. Ties go to "stop", then to the lowest index."""
    maxima = q_values.max(axis=1, keepdims=True)
    is_tied = q_values >= maxima - 1e-12 * np.abs(maxima)
    return np.where(is_tied[:, -1] & problem.objective.has_stop_action, q_values.shape[1] - 1, is_tied.argmax(axis=1))
