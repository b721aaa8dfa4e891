"""The policy `optimal`, and the interval that contains the optimal return."""

from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from ahtenv import InputError
from ahtenv.belief import State
from ahtenv.core.arrays import Floats, Ints
from ahtenv.core.streams import Purpose, make_episode_keys
from ahtenv.core.validation import check_integer
from ahtenv.problem import Problem

from ..bellman import get_branch_count
from ..estimation.estimator import estimate_mean, estimate_return, sample_episodes
from ..policy import Bound, Policy, to_one_hot
from .assumptions import has_stationary_rewards, is_plannable
from .closed_form import compute_closed_form_bounds
from .penalty_relaxation import RelaxedPlan, list_penalty_relaxations
from .plan import Plan
from .point_based import PointBasedValueIteration, is_point_based_feasible
from .records import MAX_RECORDS
from .relaxations import RepetitionRelaxation
from .tree import TREE_BUDGET, BeliefTree
from .units import normalise_units
from .value_iteration import MAX_GRID_HYPOTHESES, GridValueIteration, get_point_budget

MAX_UNRELAXED_ONCE_COUNT = 16  # with more once-only experiments, `RepetitionRelaxation` is also tried


class Bracket(NamedTuple):
    """A lower and an upper bound on the optimal return."""

    achieved: float  # the policy's return
    achieved_ci95: tuple[float, float]
    bound: float  # this and the next two are the fields of `Bound`
    method: str
    valid: bool

    @property
    def width(self) -> float:
        """The distance from the lower end of `achieved_ci95` to `bound`, relative to `achieved`."""
        return max(0.0, self.bound - self.achieved_ci95[0]) / (abs(self.achieved) or 1)


class Optimal(Policy):
    """Dynamic programming on the belief: exact if few beliefs are reachable, otherwise approximate.

    Raises `InputError` if no planner supports `problem`.
    """

    is_planner = True

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._solver = _get_solver(problem)
        if not (self._solver.tree or self._solver.plan_type):
            raise InputError(f"This problem is not supported by optimal: {_describe_limits(problem)}")
        # Point-based actions are too expensive to compute at every reachable belief.
        self.is_enumerable = is_optimal_cheap(problem)  # type: ignore[misc]

    def probabilities(self, state: State) -> Floats:
        solver = self._solver
        actions = solver.solve_states(state)[0] if solver.tree else solver.plan.select_actions(state)
        return to_one_hot(actions, len(self.problem.actions))

    def values(self, state: State) -> Floats:
        solver = self._solver
        return solver.unit * (solver.solve_states(state)[1] if solver.tree else solver.plan.values(state))

    def get_bound(self) -> Bound | None:
        """Return the tightest upper bound from planning or a closed form, or None if there is none."""
        solver = self._solver
        bound = solver.upper_bound
        bound = bound and bound._replace(value=solver.unit * bound.value)
        return _qualify_bound(self.problem, bound) if solver.tree else best_bound(self.problem, bound)

    def bracket(self, episodes: int = 10_000, seed: int = 0) -> Bracket:
        """Return the bound and this policy's return: exact if that is cheap, otherwise on `episodes` from `seed`.

        Raises `InputError` if the problem has a `true_model`.
        """
        if self.problem.true_model:
            raise InputError("A bracket requires a problem without a true_model, but this problem has one.")
        keys = make_episode_keys(seed, check_integer("episodes", episodes, 2), Purpose.EVALUATION)
        mean = estimate_mean(self.problem, estimate_return(self, keys))
        return Bracket(mean.mean, mean.interval, *self.get_bound() or (np.inf, "none", True))


def best_bound(problem: Problem, planned: Bound | None = None) -> Bound | None:
    """Return the tightest of `planned` and the closed forms for `problem`. None if none applies, or a `true_model`."""
    if problem.true_model:
        return None
    bounds = compute_closed_form_bounds(problem) + ([planned] if planned else [])
    return _qualify_bound(problem, min(bounds, default=None))


def is_optimal_cheap(problem: Problem) -> bool:
    """Whether `optimal` is fast enough on `problem` to be included in a comparison by default."""
    solver = _get_solver(problem)
    return bool(solver.tree) or solver.plan_type is GridValueIteration


def _qualify_bound(problem: Problem, bound: Bound | None) -> Bound | None:
    """Convert a bound for the branches to one for the env. It is valid only if they are declared exact."""
    if bound is None or problem.true_model:
        return None
    return bound if problem.branches_are_exact or problem.updater.is_approximate else bound._replace(valid=False)


def _describe_limits(problem: Problem) -> str:
    if not (problem.updater.is_approximate or is_plannable(problem)):
        return (
            "it plans with log_branches, which does not describe this problem's steps. Outcomes must depend "
            "only on the experiment and the hypothesis, and rewards must not read state.record."
        )
    limits = (
        f"optimal supports up to {MAX_GRID_HYPOTHESES} hypotheses (unless there are many thousands of experiments and "
        f"outcomes, or over {MAX_RECORDS} set-ups), small stopping problems, and very short horizons. Other policies "
        "are still compared with a bound."
        if has_stationary_rewards(problem)
        else "With a user-defined objective, loss or context, optimal must enumerate every reachable state, which "
        "requires discrete outcomes and a short horizon."
    )
    noun = "hypotheses" if problem.model.class_masks is None else "components"
    return (
        f"it has {len(problem.model.hypotheses):,} {noun} and {len(problem.model.experiments):,} experiments, "
        f"over up to {problem.objective.horizon:,} steps. {limits}"
    )


class _Solver:
    """Builds the exact tree if it is small, and an approximate plan on first use. Values are multiples of `unit`."""

    def __init__(self, problem: Problem) -> None:
        self.tree: BeliefTree | None = None
        self.plan_type: type[Plan] | None = None
        if is_plannable(problem):
            get_branch_count(problem)  # caches the branches, which the normalised model then shares
            problem, self.unit = normalise_units(problem)
            self._problem = problem
            self.tree = BeliefTree.from_roots(problem, problem.start()) if problem.model.is_discrete else None
            self._relaxations = list_penalty_relaxations(problem, np.inf)
            if get_point_budget(problem):
                self.plan_type = GridValueIteration
            elif is_point_based_feasible(self._relaxations[0].problem if self._relaxations else problem):
                self.plan_type = PointBasedValueIteration

    @cached_property
    def plan(self) -> Plan:
        if self._relaxations and self.plan_type is not GridValueIteration:
            return RelaxedPlan(self._problem, self._relaxed_plan)
        return self._make_plan(self._problem)

    @cached_property
    def upper_bound(self) -> Bound | None:
        if self.tree or not self._relaxations:
            return (self.tree or self.plan).upper_bound
        relaxation = list_penalty_relaxations(self._problem)[0]
        is_same = relaxation.weight == self._relaxations[0].weight
        bound = (self._relaxed_plan if is_same else self._make_plan(relaxation.problem)).upper_bound
        return bound and relaxation.convert_bound(bound)

    @cached_property
    def _relaxed_plan(self) -> Plan:
        return self._make_plan(self._relaxations[0].problem)

    def _make_plan(self, problem: Problem) -> Plan:
        assert self.plan_type
        if self.plan_type is GridValueIteration or len(problem.context.once) <= MAX_UNRELAXED_ONCE_COUNT:
            return self.plan_type(problem)
        # The relaxation overvalues a few strong experiments, and α-vectors are sparse among many weak ones.
        keys = make_episode_keys(0, 512, Purpose.TUNING)
        plans = RepetitionRelaxation(problem, lambda relaxed: _Solver(relaxed).plan), self.plan_type(problem)
        return max(plans, key=lambda plan: sample_episodes(plan, keys)[0].returns.mean())

    def solve_states(self, state: State) -> tuple[Ints, Floats]:
        """Return the (n,) actions and values in `state`. Requires `tree`."""
        assert self.tree
        is_in_tree, actions, values = self.tree.find_states(state)
        is_terminal = self._problem.is_terminal(state)
        values[is_terminal] = 0
        if len(rows := np.flatnonzero(~is_in_tree & ~is_terminal)):
            actions[rows], values[rows] = self._solve_unreachable_states(state[rows])
        return actions, values

    def _solve_unreachable_states(self, state: State) -> tuple[Ints, Floats]:
        """Solve states outside `tree` with a new tree, or else the approximate plan, or else in halves."""
        budget = np.inf if len(state) == 1 and not self.plan_type else TREE_BUDGET
        if tree := BeliefTree.from_roots(self._problem, state, budget):
            return tree.root_actions, tree.root_values
        if self.plan_type:
            return self.plan.select_actions(state), self.plan.values(state)
        halves = state[: len(state) // 2], state[len(state) // 2 :]
        actions, values = zip(*map(self._solve_unreachable_states, halves), strict=True)
        return np.concatenate(actions), np.concatenate(values)


_get_solver = lru_cache(maxsize=2)(_Solver)
