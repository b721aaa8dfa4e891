"""Point-based value iteration, for stopping problems with too many hypotheses for a grid.

The expected return of a conditional plan is linear in the belief: an α-vector. A backup at a sampled belief builds
the plan that runs one experiment and then the best known plan for its outcome (Pineau, Gordon and Thrun, 2003).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from ahtenv.belief import State
from ahtenv.core.arrays import Batch, Bools, Floats, Ints, iterate_chunks
from ahtenv.core.streams import sample_categorical
from ahtenv.problem import Problem

from ..bellman import (
    average_branches,
    back_up,
    complete_q_values,
    get_branch_count,
    select_best_actions,
    tile_experiments,
)
from ..policy import Bound
from .assumptions import is_static_stopping
from .heuristic_search import compute_search_bound
from .lower_bounds import compute_loss_table
from .plan import Plan
from .records import RecordGraph, build_record_graph

MAX_HYPOTHESES = 32
MAX_ENTRIES = 4096  # experiments × outcomes × hypotheses
ITERATION_COUNT = 12
MAX_OPERATIONS = 4e10  # multiplications, over all iterations
MAX_POINTS = 2500  # new beliefs in each iteration
MIN_IMPROVEMENT = 2e-4  # relative; a smaller one does not justify the cost of another α-vector
MAX_ROLLOUTS = 256
MAX_ROLLOUT_STEPS = 300
EXPLORATION_PROBABILITY = 0.1  # of a random experiment in a rollout
CONTINUATION_PROBABILITY = 0.6  # of continuing a rollout when the best action is "stop"
LONG_HORIZON = 50  # with more remaining steps a plan's depth is ignored, since only its rarest paths reach it


def is_point_based_feasible(problem: Problem) -> bool:
    """Whether `problem` is a static stopping problem within the size limits of `PointBasedValueIteration`."""
    hypothesis_count = len(problem.model.hypotheses)
    entry_count = hypothesis_count * len(problem.model.experiments) * get_branch_count(problem)
    is_small = hypothesis_count <= MAX_HYPOTHESES and entry_count <= MAX_ENTRIES
    return is_small and is_static_stopping(problem) and build_record_graph(problem) is not None


@dataclass(frozen=True, eq=False)
class _AlphaVectors(Batch):
    returns: (
        Floats  # (vectors, records, M) from each record and under each hypothesis, in the order of `Model.forecast`
    )
    actions: Ints  # (vectors,) the first action of each plan
    depths: Ints  # (vectors,) the maximum number of experiments
    used: Bools  # (vectors, once-only experiments) those that the plan may run

    def append_vectors(self, other: _AlphaVectors) -> _AlphaVectors:
        return _AlphaVectors(**{name: np.concatenate([rows, vars(other)[name]]) for name, rows in vars(self).items()})


class PointBasedValueIteration(Plan):
    """A set of α-vectors for `problem`, improved at the beliefs of its rollouts."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        model, once_count, stop_returns = problem.model, len(problem.context.once), -compute_loss_table(problem).T
        stop_count, rng, layers = len(stop_returns), np.random.default_rng(0), list[State]()
        depths, used = np.zeros(stop_count, np.int64), np.zeros((stop_count, once_count), bool)
        self._graph = cast(RecordGraph, build_record_graph(problem))
        stop_returns = stop_returns[:, None].repeat(len(self._graph), axis=1)
        self._vectors = _AlphaVectors(stop_returns, np.full(stop_count, len(model.experiments)), depths, used)
        backup_size = len(model.experiments) * get_branch_count(problem) * (len(model.hypotheses) + once_count + 8)
        point_count = min(int(np.sqrt(MAX_OPERATIONS / (ITERATION_COUNT * 6 * backup_size))), MAX_POINTS)
        for _ in range(ITERATION_COUNT):
            previous_layers, layers = layers, self._sample_beliefs(rng, point_count, len(self._vectors) == stop_count)
            # In descending order of step, one pass propagates each improvement to the prior.
            visited = sorted(previous_layers + layers, key=lambda forecast: -forecast.step[0])
            for forecast in visited:
                self._add_improved_vectors(forecast)
            best_indices = [self._find_best_vectors(forecast)[0] for forecast in visited]
            self._vectors = self._vectors[np.unique(np.concatenate([np.arange(stop_count), *best_indices]))]

    def select_actions(self, state: State) -> Ints:
        """Return the greedy actions of one backup, or the best vector's action if its successors were pruned.

        In that case the backup prefers a useless experiment to starting that plan, possibly at every step.
        """
        problem, q_values = self.problem, back_up(self.problem, state, self.values)
        indices, values = self._find_best_vectors(problem.model.forecast(state))
        is_pruned = q_values.max(axis=1) < values - problem.model.costs.min() / 2 + MIN_IMPROVEMENT * values
        return np.where(is_pruned, self._vectors.actions[indices], select_best_actions(problem, q_values))

    def values(self, state: State) -> Floats:
        return self._find_best_vectors(self.problem.model.forecast(state))[1]

    @cached_property
    def upper_bound(self) -> Bound:
        return compute_search_bound(self.problem, self.values)

    def _find_best_vectors(self, forecast: State) -> tuple[Ints, Floats]:
        """Return the (n,) indices and values of the best vectors that the horizon and the used flags allow."""
        vectors, remaining_steps = self._vectors, self.problem.objective.horizon - forecast.step
        remaining_steps = np.where(remaining_steps > LONG_HORIZON, np.iinfo(np.int64).max, remaining_steps)
        reuse_penalties = -2 * np.abs(vectors.returns).max() * vectors.used
        # All returns have one sign, so float32 suffices to rank them. Subnormal numbers are slow.
        inputs = np.hstack([forecast.belief * (forecast.belief > 1e-25), forecast.used], dtype=np.float32)
        indices, records = np.empty(len(forecast), np.int64), self._graph.find_indices(forecast)
        for record in np.flatnonzero(np.bincount(records)):
            weights = np.vstack([vectors.returns[:, record].T, reuse_penalties.T], dtype=np.float32)
            record_rows = np.flatnonzero(records == record)
            for chunk in iterate_chunks(len(record_rows), len(vectors)):
                rows = record_rows[chunk]
                returns = inputs[rows] @ weights
                if remaining_steps[rows].min() < vectors.depths.max():
                    returns[vectors.depths > remaining_steps[rows, None]] = -np.inf
                indices[rows] = returns.argmax(axis=1)
        return indices, np.einsum("nm,nm->n", forecast.belief, vectors.returns[indices, records])

    def _add_improved_vectors(self, forecast: State) -> None:
        """Back up each row of `forecast`, and add the vectors that improve its value."""
        problem, model, graph = self.problem, self.problem.model, self._graph
        probabilities, (after, _, _) = problem.branch(forecast, tile_experiments(problem, len(forecast)))
        next_forecast = model.forecast(after)
        indices, next_values = self._find_best_vectors(next_forecast)
        costs = model.costs + graph.extra_costs[graph.find_indices(forecast)]
        q_values = complete_q_values(problem, forecast, average_branches(probabilities, next_values) - costs)
        q_values, values = q_values[:, :-1], self._find_best_vectors(forecast)[1]
        rows = np.flatnonzero(q_values.max(axis=1) > values + MIN_IMPROVEMENT * np.abs(values))
        experiments = q_values[rows].argmax(axis=1)

        branches = np.arange(probabilities.size).reshape(probabilities.shape)[rows, experiments]
        children = self._vectors[indices[branches]]
        # A forecast may sort the belief, so each child's returns are permuted back to the parent's order.
        ranks = after.log_belief[branches].argsort(kind="stable").argsort()
        order = np.take_along_axis(next_forecast.log_belief[branches].argsort(kind="stable"), ranks, axis=2)
        child_returns = np.take_along_axis(children.returns, order[:, :, None], axis=3)
        returns = (np.exp(model.get_branch_log_likelihoods(experiments))[:, :, None] * child_returns).sum(axis=1)
        returns = np.take_along_axis(returns, graph.successors.T[experiments, :, None], axis=1)
        returns -= (model.costs + graph.extra_costs).T[experiments, :, None]
        used = children.used.any(axis=1) | (experiments[:, None] == np.array(problem.context.once, np.int64))
        depths = children.depths.max(axis=1) + 1
        self._vectors = self._vectors.append_vectors(_AlphaVectors(returns, experiments, depths, used))

    def _sample_beliefs(self, rng: np.random.Generator, count: int, is_initial: bool) -> list[State]:
        """Return about `count` forecasts from rollouts, by step. If `is_initial`, the rollouts maximise JS."""
        problem, model = self.problem, self.problem.model
        state, layers = problem.start(int(np.clip(count // 3, 16, MAX_ROLLOUTS))), list[State]()
        while len(state) and len(layers) < MAX_ROLLOUT_STEPS:
            forecast, action_mask = model.forecast(state), problem.get_action_mask(state)[:, :-1]
            keys = np.column_stack([forecast.log_belief.round(6), self._graph.find_indices(forecast)])
            layers.append(forecast[np.unique(keys, axis=0, return_index=True)[1]])
            if is_initial:
                scores = problem.objective.score_experiments(model.js(forecast), model.costs)
                q_values = complete_q_values(problem, state, scores)
            else:
                q_values = back_up(problem, state, self.values)
            # Always following "stop" would never sample the beliefs that make continuing better.
            is_stop = q_values.argmax(axis=1) == len(model.experiments)
            is_exploring = rng.random(len(state)) < np.where(is_stop, CONTINUATION_PROBABILITY, EXPLORATION_PROBABILITY)
            random_experiments = np.where(action_mask, rng.random(action_mask.shape), -1).argmax(axis=1)
            experiments = np.where(is_exploring & ~is_stop, random_experiments, q_values[:, :-1].argmax(axis=1))
            probabilities, (after, _, done) = problem.branch(forecast, experiments[:, None])
            # Rare outcomes are oversampled, because they need vectors too.
            outcomes = sample_categorical(probabilities[:, 0] ** 0.7, rng.random(len(state)))
            state = after[branches := np.arange(len(state)) * probabilities.shape[2] + outcomes]
            is_active = ~done[branches] & (is_exploring | ~is_stop) & problem.get_action_mask(state)[:, :-1].any(axis=1)
            state = state[is_active & (problem.objective.loss.compute_risk(state) > model.costs.min())]
        fraction = count / sum(map(len, layers))
        return [layer[rng.permutation(len(layer))[: int(fraction * len(layer)) + 1]] for layer in layers]
