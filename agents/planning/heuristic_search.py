"""An upper bound by heuristic search, for stopping problems whose grid is too large for value iteration.

Real-time dynamic programming (Barto, Bradtke and Singh, 1995) starts from optimistic values, and backs up only
the beliefs that their greedy policy visits. Every value stays optimistic, so the bound is valid whenever the
search ends. The values of each coarse grid initialise the next finer one.
"""

from dataclasses import replace
from typing import cast

import numpy as np

from ahtenv.belief import State
from ahtenv.core.arrays import Floats, Ints
from ahtenv.core.streams import sample_categorical
from ahtenv.problem import Problem

from ..bellman import ValueFunction, back_up, get_branch_count, select_best_actions
from ..estimation.exact import HASH_MULTIPLIER, find_duplicates, hash_states
from ..policy import Bound
from .grid import Grid, make_grid
from .lower_bounds import make_cost_bounds
from .records import RecordGraph, build_record_graph
from .relaxations import relax_ranking

MAX_GRID_HYPOTHESES = 8  # with more, too few trials would share a grid point, so exact beliefs are stored
LEVEL_COUNTS = ((12, 5), (23, 8))  # of the log-odds and of the depths, in each grid
MAX_OPERATIONS = 1.2e8  # successor beliefs × hypotheses
STEP_OVERHEAD = 30_000  # the fixed cost of one step of the trials, in those units
TRIAL_COUNT = 128  # in each batch
MAX_TRIAL_STEPS = 100
GAP_TOLERANCE = 1e-3  # the relative gap at the prior at which the search ends
MIN_GAP_FRACTION = 0.2  # a trial ends when its weighted gap is below this fraction of the gap at the prior
MAX_FINITE_HORIZON = 24  # a longer horizon is treated as infinite, which can only raise the bound
SLOT_BITS = 21


def compute_search_bound(problem: Problem, get_lower_values: ValueFunction) -> Bound:
    """Return a bound for `problem`. Trials prefer the beliefs where it most exceeds a plan's `get_lower_values`."""
    relaxed = relax_ranking(problem) if len(problem.model.hypotheses) <= MAX_GRID_HYPOTHESES else None
    search = _Search(relaxed or problem, get_lower_values)
    if relaxed:
        for level_counts in LEVEL_COUNTS:
            search.run_trials(make_grid(relaxed, *level_counts), MAX_OPERATIONS / 4)
    else:
        search.run_trials(None, MAX_OPERATIONS)
    return Bound(search.compute_start_value(), "backups at sampled beliefs", problem.model.is_discrete)


class _ValueTable:
    """A hash table of values at the points of `grid`, or else at exact beliefs. A missing or evicted entry is 0."""

    def __init__(self, problem: Problem, grid: Grid | None) -> None:
        self._problem, self._grid = problem, grid
        self._keys, self._values = np.zeros(1 << SLOT_BITS, np.int64), np.zeros(1 << SLOT_BITS)
        self._multipliers = np.random.default_rng(0).integers(1 << 62, size=len(problem.context.once) + 2)
        self._graph = cast(RecordGraph, build_record_graph(problem))

    def get_values(self, forecast: State) -> Floats:
        indices, weights = self._locate_corners(forecast)
        keys, slots = self._hash_points(indices, forecast)
        return (weights * np.where(self._keys[slots] == keys, self._values[slots], 0)).sum(axis=1)

    def set_values(self, indices: Ints, points: State, values: Floats) -> None:
        keys, slots = self._hash_points(indices[:, None], points)
        self._keys[slots], self._values[slots] = keys, values[:, None]

    def sample_points(self, forecast: State, rng: np.random.Generator) -> tuple[Ints, State, Ints]:
        """Sample a corner of each belief. Return the distinct indices and states, and each row's index among them."""
        corners, weights = self._locate_corners(forecast)
        indices = corners[np.arange(len(corners)), sample_categorical(weights, rng.random(len(corners)))]
        first_rows, inverse = find_duplicates(self._hash_points(indices[:, None], forecast)[0][:, 0])
        indices, points = indices[first_rows], forecast[first_rows]
        if self._grid:
            grid_points = self._grid.make_states(self._problem, indices)[0]
            points = replace(grid_points, step=points.step, used=points.used, record=points.record)
        return indices, points, inverse

    def _locate_corners(self, forecast: State) -> tuple[Ints, Floats]:
        if self._grid:
            return self._grid.locate_corners(forecast)
        return hash_states(forecast)[:, None], np.ones((len(forecast), 1))

    def _hash_points(self, indices: Ints, state: State) -> tuple[Ints, Ints]:
        """Return the keys and the slots of the (n, C) `indices`, with the context of `state`."""
        is_finite = self._problem.objective.horizon <= MAX_FINITE_HORIZON
        contexts = np.column_stack([state.used, state.step * is_finite, self._graph.find_indices(state)])
        keys = indices + (contexts @ self._multipliers)[:, None]
        return keys, (keys * HASH_MULTIPLIER >> 64 - SLOT_BITS) & (1 << SLOT_BITS) - 1


class _Search:
    """An upper bound on the optimal value of every state, which trials tighten."""

    def __init__(self, problem: Problem, get_lower_values: ValueFunction) -> None:
        self._problem, self._get_lower_values, self._rng = problem, get_lower_values, np.random.default_rng(0)
        self._cost_bounds, self._tables = make_cost_bounds(problem).values(), list[_ValueTable]()

    def get_upper_values(self, state: State) -> Floats:
        model, risks = self._problem.model, self._problem.objective.loss.compute_risk(state)
        cost_bounds = [get_costs(state) for get_costs in self._cost_bounds]
        costs = np.maximum.reduce([np.minimum(risks, model.costs.min()), *cost_bounds])
        rows = np.flatnonzero(risks > costs)
        forecast = model.forecast(state[rows])
        for table in self._tables:
            costs[rows] = np.maximum(costs[rows], -table.get_values(forecast))
        return -costs

    def compute_start_value(self) -> float:
        return float(back_up(self._problem, self._problem.start(), self.get_upper_values).max())

    def run_trials(self, grid: Grid | None, budget: float) -> None:
        """Fill a new table on `grid`, for `budget` operations or until the gap at the prior closes."""
        problem, model = self._problem, self._problem.model
        self._tables.append(table := _ValueTable(problem, grid))
        backup_size = len(model.experiments) * get_branch_count(problem) * len(model.hypotheses)
        lower_value = self._get_lower_values(problem.start())[0]
        while budget > 0 and (start_gap := self.compute_start_value() - lower_value) > -GAP_TOLERANCE * lower_value:
            state, weights, path = problem.start(TRIAL_COUNT), np.ones(TRIAL_COUNT), list[tuple[Ints, State]]()
            while len(state) and len(path) < MAX_TRIAL_STEPS:
                indices, points, inverse = table.sample_points(model.forecast(state), self._rng)
                q_values = back_up(problem, points, self.get_upper_values)
                table.set_values(indices, points, q_values.max(axis=1))
                path.append((indices, points))
                budget -= 2 * (len(points) * backup_size + STEP_OVERHEAD)
                actions = select_best_actions(problem, q_values)[inverse]
                if not (is_active := actions < len(model.experiments)).any():
                    break
                state, importance, gaps = self._sample_successors(points[inverse[is_active]], actions[is_active])
                weights = weights[is_active] * importance
                is_active = weights * gaps > MIN_GAP_FRACTION * start_gap
                state, weights = state[is_active], weights[is_active]
            for indices, points in reversed(path):
                table.set_values(indices, points, back_up(problem, points, self.get_upper_values).max(axis=1))

    def _sample_successors(self, state: State, experiments: Ints) -> tuple[State, Floats, Floats]:
        """Sample outcomes in proportion to probability × √gap. Return the states, importance weights and gaps."""
        problem = self._problem
        probabilities, (after, _, done) = problem.branch(problem.model.forecast(state), experiments[:, None])
        if problem.objective.horizon > MAX_FINITE_HORIZON:
            after = replace(after, step=np.zeros_like(after.step))
        gaps = np.where(done, 0, np.maximum(self.get_upper_values(after) - self._get_lower_values(after), 0))
        proposal = probabilities[:, 0] * np.sqrt(gaps).reshape(len(state), -1) + 1e-300
        rows = np.arange(len(state)) * proposal.shape[1] + sample_categorical(proposal, self._rng.random(len(state)))
        return after[rows], proposal.sum(axis=1) * probabilities.ravel()[rows] / proposal.ravel()[rows], gaps[rows]
