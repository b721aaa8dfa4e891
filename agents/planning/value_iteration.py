"""Value iteration on a grid, for a few hypotheses and any built-in objective.

The optimal value is convex in the belief, so its interpolation between grid points is an upper bound (Lovejoy,
1991). Confidence is unbounded, and a policy that is greedy in that bound would prefer the coarsest cells. For
that objective the policy comes from a second pass, with smooth interpolation weights. Under `max_error` the value
is not convex, so the grid gives only a policy, also with smooth weights.
"""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np
from scipy.sparse import csr_array, vstack

from ahtenv.belief import State
from ahtenv.core.arrays import Floats, Ints, iterate_chunks
from ahtenv.objectives.confidence import Confidence
from ahtenv.objectives.fixed_confidence import FixedConfidence
from ahtenv.problem import Problem

from ..bellman import average_branches, back_up, get_branch_count, select_best_actions
from ..policy import Bound
from .assumptions import has_stationary_rewards
from .grid import EFFECTIVE_HORIZON, get_grid_support, make_sized_grid
from .plan import Plan
from .records import RecordGraph, build_record_graph, remove_extra_costs
from .relaxations import relax_ranking

MAX_GRID_HYPOTHESES = 4
MAX_POINTS = {2: 6000, 3: 100_000, 4: 250_000}  # by the number of hypotheses
MIN_POINTS = {2: 60, 3: 200, 4: 800}
MAX_EDGES = 24e6  # nonzero transition probabilities, over all experiments
MAX_SUCCESSORS = 12e6
MAX_STATES = 1.1e6  # points × records × subsets of the once-only experiments
MAX_OPERATIONS = 4e9  # edges traversed, over all sweeps
RECORD_OVERHEAD = 4  # the cost of maximising over one more record, in edges
TOLERANCE = 1e-5  # iteration ends when the remaining sweeps cannot change a value by more, relatively
DENSE_STAGE_COUNT = 50  # stages with more remaining steps are stored at intervals of 10%


def get_point_budget(problem: Problem) -> float:
    """Return the number of grid points that the limits allow for `problem`, or 0 if a grid is infeasible."""
    m, once_count = len(get_grid_support(problem)), len(problem.context.once)
    if not 2 <= m <= MAX_GRID_HYPOTHESES or once_count > 20 or not has_stationary_rewards(problem):
        return 0
    if (graph := build_record_graph(problem)) is None:
        return 0
    k, y, subset_count = len(problem.model.experiments), get_branch_count(problem), 1 << once_count
    successor_count = np.mean([len(set(column)) for column in graph.successors.T.tolist()])
    edge_count = k * min(y * (2 * m - 2), 80 + y)  # for each point; many outcomes share their corners
    sweep_count = min(problem.objective.horizon, EFFECTIVE_HORIZON if once_count < k else k)
    sweep_cost = float(edge_count * successor_count) + RECORD_OVERHEAD * k * (len(graph) - 1)
    limits = MAX_SUCCESSORS / (k * y), MAX_EDGES / edge_count, MAX_STATES / (subset_count * len(graph)), MAX_POINTS[m]
    point_count = min(*limits, MAX_OPERATIONS / (sweep_cost * sweep_count * subset_count))
    if not once_count and point_count > MIN_POINTS[m] / 4:
        return max(point_count, MIN_POINTS[m])
    return point_count if point_count >= MIN_POINTS[m] else 0


class _Transitions(NamedTuple):
    """One experiment's terms of the Bellman backup at every grid point, cached for all sweeps."""

    matrix: csr_array  # (points, points) discounted transition probabilities
    rewards: Floats  # (points,) before the last step
    final_rewards: Floats  # (points,) at the last step
    next_records: Ints  # the distinct records that the experiment leads to
    next_indices: Ints  # (records,) the index among those, from each record
    record_rewards: Floats  # (records,) for the cost that each record adds


class GridValueIteration(Plan):
    """Values and actions for `problem`, by stage (remaining steps), grid point, record and subset of used experiments.

    `is_smooth` selects the interpolation of `Grid.locate_corners`. By default it is True for confidence and
    for fixed confidence.
    """

    def __init__(self, problem: Problem, is_smooth: bool | None = None) -> None:
        super().__init__(problem)
        self._is_smooth = (
            isinstance(problem.objective, Confidence | FixedConfidence) if is_smooth is None else is_smooth
        )
        self._grid = make_sized_grid(problem, get_point_budget(problem))
        first_weight, second_weight = problem.objective.get_step_weights(np.arange(2))
        self._discount = second_weight / first_weight
        # Smooth weights distort terms that are linear in the belief, as most of a long episode's gain is. That
        # term is the same for every policy, so it is subtracted from the rewards.
        drift = problem.objective.get_reward_rates(problem.model) if self._is_smooth else None
        self._drift = np.zeros(len(problem.model.hypotheses)) if drift is None else drift
        self._bits = 1 << np.arange(len(problem.context.once))
        self._graph = cast(RecordGraph, build_record_graph(problem))
        self._iterate_values(*self._grid.make_states(remove_extra_costs(problem), np.arange(self._grid.size)))

    def select_actions(self, state: State) -> Ints:
        """Return the action of the corners around each row of `state`. Where they differ, a backup selects one."""
        if isinstance(self.problem.objective, FixedConfidence):  # the action is discontinuous within a cell
            return super().select_actions(state)
        problem, (indices, weights) = self.problem, self._grid.locate_corners(state, self._is_smooth)
        main_corners = np.take_along_axis(indices, weights.argmax(axis=1)[:, None], axis=1)
        indices = np.where(weights > 1e-9 * weights.max(axis=1, keepdims=True), indices, main_corners)
        stages = np.maximum(self._stage_steps.searchsorted(self._get_remaining_steps(state), "right") - 1, 1)
        corner_actions = self._actions[stages[:, None], indices, self._find_contexts(state)].astype(np.int64)
        actions = corner_actions[:, 0].copy()
        if (is_ambiguous := (corner_actions != actions[:, None]).any(axis=1)).any():
            candidates = np.sort(corner_actions[is_ambiguous], axis=1)[:, [0, indices.shape[1] // 2, -1]]
            q_values = back_up(problem, state[is_ambiguous], self.values, problem.experiments(candidates))
            actions[is_ambiguous] = select_best_actions(problem, q_values)
        return actions

    def values(self, state: State) -> Floats:
        """Between and beyond the stored stages, values are linear in the discounted number of steps."""
        indices, weights = self._grid.locate_corners(state, self._is_smooth)
        steps, contexts = self._get_remaining_steps(state), self._find_contexts(state)
        stages = np.clip(self._stage_steps.searchsorted(steps), 1, len(self._stage_steps) - 1)
        values = (self._values[stages[:, None], indices, contexts] * weights).sum(axis=1)
        if (self._stage_steps[stages] != steps).any():
            previous_values = (self._values[stages[:, None] - 1, indices, contexts] * weights).sum(axis=1)
            target, high, low = map(self._sum_discounts, (steps, *self._stage_steps[[stages, stages - 1]]))
            values += (values - previous_values) * (target - high) / np.maximum(high - low, 1e-300)
        values += steps * (state.belief @ self._drift)
        get_weights = self.problem.objective.get_step_weights
        return values * get_weights(state.step) / get_weights(np.zeros(1, np.int64))

    @cached_property
    def upper_bound(self) -> Bound | None:
        problem = relax_ranking(self.problem)
        if problem is None or not get_point_budget(problem) or isinstance(problem.objective, FixedConfidence):
            return None
        plan = self if problem is self.problem and not self._is_smooth else GridValueIteration(problem, False)
        indices, weights = plan._grid.locate_corners(start := problem.start())
        value = weights[0] @ plan._upper_values[indices[0]] - plan._compute_potential(start, start.leader)[0]
        return Bound(float(value), f"a grid of {plan._grid.size:,} beliefs", problem.model.is_discrete)

    def _iterate_values(self, points: State, leaders: Ints) -> None:
        problem, objective, horizon = self.problem, self.problem.objective, self.problem.objective.horizon
        potential, subset_count = self._compute_potential(points, leaders), 1 << len(self._bits)
        transitions = [self._build_transitions(points, potential, a) for a in range(len(problem.model.experiments))]
        sweep_cost = subset_count * sum(each.matrix.nnz + len(points) for each in transitions)
        max_sweeps = max(MAX_OPERATIONS / sweep_cost, EFFECTIVE_HORIZON)
        stop_rewards = np.full((len(points), len(self._graph) * subset_count), -np.inf)
        if objective.has_stop_action:
            stop_rewards[:] = problem.get_stop_transition(points).rewards[:, None]
        elif isinstance(objective, FixedConfidence) and objective.is_exhaustible:
            stop_rewards[:, subset_count - 1 :: subset_count] = -objective.loss.compute_risk(points)[:, None]

        values: Floats = np.zeros(stop_rewards.shape)
        stages: list[tuple[int, Floats, Ints]] = [(0, values.astype(np.float32), values.astype(np.int32))]
        for steps in range(1, horizon + 1):
            previous_values, (values, actions) = values, self._run_sweep(transitions, stop_rewards, values, steps == 1)
            change, tail_weight = values - previous_values, float(self._sum_discounts(horizon - steps) * self._discount)
            low, high = float(change.min()), float(change.max())
            if objective.is_sequential:
                low, high = min(low, 0), max(high, 0)
            has_converged = (high - low) * tail_weight <= TOLERANCE * np.abs(values + high * tail_weight).mean()
            is_last = steps == horizon or (steps > 2 and (has_converged or steps > max_sweeps))
            if steps <= DENSE_STAGE_COUNT or steps > 1.1 * stages[-1][0] or is_last:
                stages.append((steps, values.astype(np.float32), actions))
            if is_last:
                break
        self._stage_steps, self._values, self._actions = map(np.array, zip(*stages, strict=True))
        self._upper_values = values[:, 0] + potential + high * tail_weight  # no later sweep adds more than the last

    def _run_sweep(
        self, transitions: list[_Transitions], stop_rewards: Floats, values: Floats, is_final_step: bool
    ) -> tuple[Floats, Ints]:
        """Back up the (points, records × subsets) `values`, and return the new values and their actions."""
        bits = dict(zip(self.problem.context.once, self._bits.tolist(), strict=True))
        new_values = stop_rewards.copy()
        actions = np.full(values.shape, len(self.problem.actions) - 1, np.int32)
        for a, (matrix, rewards, final_rewards, next_records, next_indices, record_rewards) in enumerate(transitions):
            # A once-only experiment leads from the subsets without its bit to those with it.
            shape = (len(values), len(self._graph), -1, *((2, bits[a]) if a in bits else (1, 1)))
            next_values, best_values = values.reshape(shape)[..., -1, :], new_values.reshape(shape)[..., 0, :]
            if is_final_step:
                q_values = final_rewards[:, None, None, None]
            else:
                next_values = next_values[:, next_records] if len(self._graph) > 1 else next_values
                q_values = (matrix @ next_values.reshape(len(values), -1)).reshape(next_values.shape)
                q_values += rewards[:, None, None, None]
                q_values = q_values[:, next_indices] if len(next_records) > 1 else q_values
            if record_rewards.any():
                q_values = q_values + record_rewards[:, None, None]
            np.copyto(actions.reshape(shape)[..., 0, :], a, where=q_values > best_values)
            np.maximum(best_values, q_values, out=best_values)
        return new_values, actions

    def _build_transitions(self, points: State, potential: Floats, experiment: int) -> _Transitions:
        problem, count = remove_extra_costs(self.problem), len(points)
        blocks, mean_rewards, mean_final_rewards = [], np.empty(count), np.empty(count)
        for rows in iterate_chunks(count, get_branch_count(problem), 1 << 16):
            forecast = problem.model.forecast(points[rows])
            probabilities, (after, rewards, has_ended) = problem.branch(
                forecast, np.full((len(forecast), 1), experiment)
            )
            costs, done = np.full(len(rewards), problem.costs[experiment]), np.ones(len(rewards), bool)
            final_rewards = problem.objective.reward(forecast, after, costs, done)
            shaped_rewards = rewards - self._compute_potential(after, after.leader)
            mean_rewards[rows] = average_branches(probabilities, shaped_rewards)[:, 0]
            mean_final_rewards[rows] = average_branches(probabilities, final_rewards)[:, 0]
            indices, weights = self._grid.locate_corners(after, self._is_smooth)
            weights *= self._discount * probabilities.reshape(-1, 1)
            weights[(weights < 1e-14) | has_ended[:, None]] = 0
            offsets = np.arange(len(forecast) + 1, dtype=np.int32) * (weights.size // len(forecast))
            columns = indices.ravel().astype(np.int32)
            blocks.append(csr_array((weights.ravel(), columns, offsets), (len(forecast), count)))
        matrix = vstack(blocks, "csr")
        matrix.eliminate_zeros()
        matrix = matrix.tocsc()  # sorts in linear time, so that duplicates are adjacent
        matrix.sum_duplicates()
        matrix, drift = matrix.tocsr(), points.belief @ self._drift
        return _Transitions(
            matrix,
            mean_rewards + matrix @ potential - drift,
            mean_final_rewards - drift,
            *np.unique(self._graph.successors[:, experiment], return_inverse=True),
            self._compute_cost_rewards(self._graph.extra_costs[:, experiment]),
        )

    def _compute_cost_rewards(self, costs: Floats) -> Floats:
        """Return the change in the first step's reward from each of the (n,) `costs`."""
        start, reward = self.problem.start(len(costs)), self.problem.objective.reward
        after, done = replace(start, step=start.step + 1), np.zeros(len(costs), bool)
        return reward(start, after, costs, done) - reward(start, after, 0 * costs, done)

    def _find_contexts(self, state: State) -> Ints:
        """Return the (n, 1) indices of the record and the used flags of `state`, on the last axis of the values."""
        return ((self._graph.find_indices(state) << len(self._bits)) + state.used @ self._bits)[:, None]

    def _compute_potential(self, state: State, leaders: Ints) -> Floats:
        """Return the (n,) term whose sum with the value is convex along each axis of the grid.

        The final confidence is convex, but its gain is not. It suffices to add the rivals' terms
        Σⱼ ρⱼ log(ρⱼ / (1 − ρⱼ)), which unlike the leader's stay finite as the leader's belief tends to 1.
        """
        if self._is_smooth or self._grid.anchor >= 0 or not isinstance(self.problem.objective, Confidence):
            return np.zeros(len(state))
        rivals = np.where(np.arange(state.belief.shape[1]) == leaders[:, None], 0, state.belief)
        return (rivals * np.log(np.maximum(rivals / (1 - rivals), 1e-300))).sum(axis=1) / self.problem.objective.horizon

    def _get_remaining_steps(self, state: State) -> Ints:
        steps = self.problem.objective.horizon - state.step
        return np.minimum(steps, self._stage_steps[-1]) if self.problem.objective.is_sequential else steps

    def _sum_discounts(self, steps: Ints | int) -> Floats:
        """Return 1 + γ + γ² + …, with `steps` terms."""
        count = np.asarray(steps, np.float64)
        return count if self._discount == 1 else (1 - self._discount**count) / (1 - self._discount)
