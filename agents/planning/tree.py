"""The exact optimum, by backward induction over every reachable belief."""

from typing import NamedTuple, Self

import numpy as np

from ahtenv.belief import State
from ahtenv.core.arrays import Bools, Floats, Ints
from ahtenv.problem import Problem

from ..bellman import average_branches, complete_q_values, get_branch_count, select_best_actions, tile_experiments
from ..estimation.exact import HASH_MULTIPLIER, find_duplicates, hash_states
from ..policy import Bound
from .assumptions import has_built_in_rewards, has_standard_rewards

TREE_BUDGET = 12_000_000  # successor beliefs × (hypotheses + 4), over all steps: about a second
LAYER_OVERHEAD = 10_000  # the fixed cost of one layer, in those units


class _Layer(NamedTuple):
    state: State
    expanded_rows: Ints  # (E,) the states in which an experiment may be better than stopping
    probabilities: Floats  # (E, K, Y)
    rewards: Floats  # (E, K) expected, and −∞ for an uninformative experiment
    children: Ints  # (E, K, Y) indices in the next layer, or −1 for a leaf


class BeliefTree:
    """The optimal action and value at each state that is reachable from the roots."""

    def __init__(self, problem: Problem, layers: list[_Layer]) -> None:
        self._problem = problem
        keys, actions, values = [], [], []
        next_values: Floats = np.zeros(0)
        for state, rows, probabilities, rewards, children in reversed(layers):
            q_values: Floats = np.full((len(state), rewards.shape[1]), -np.inf)
            q_values[rows] = rewards + average_branches(probabilities, np.append(next_values, 0)[children])
            q_values = complete_q_values(problem, state, q_values)
            keys.append(_compute_keys(problem, state))
            actions.append(select_best_actions(problem, q_values))
            values.append(next_values := q_values.max(axis=1))
        self.root_actions, self.root_values = actions[-1], values[-1]
        self.upper_bound = Bound(float(self.root_values[0]), "every reachable belief", True)
        self._keys, first_rows = np.unique(np.concatenate(keys), return_index=True)
        self._actions, self._values = np.concatenate(actions)[first_rows], np.concatenate(values)[first_rows]

    @classmethod
    def from_roots(cls, problem: Problem, state: State, budget: float = TREE_BUDGET) -> Self | None:
        """Return the tree of `problem` from the rows of `state`, or None once it is projected to exceed `budget`."""
        model, objective, layers = problem.model, problem.objective, list[_Layer]()
        node_size = len(model.experiments) * get_branch_count(problem) * (len(model.hypotheses) + 4)
        is_prunable = objective.has_stop_action and has_standard_rewards(problem)
        # An uninformative experiment can be the cheapest way to change the set-up.
        skip_uninformative = is_prunable and not model.moves and not problem.context.has_extra_costs
        while len(state):
            rows = np.arange(len(state))
            if is_prunable:  # continuing costs at least one experiment
                rows = np.flatnonzero(problem.get_stop_transition(state).rewards < -model.costs.min())
            layer_size = len(rows) * node_size + LAYER_OVERHEAD
            # Frontiers seldom shrink early, so abort if a few more layers of this size would exceed the budget.
            if layer_size * min(objective.horizon - state.step.min(), 1 if problem.context.once else 4) > budget:
                return None
            budget -= layer_size
            layer, state = _expand_layer(problem, state, rows, skip_uninformative)
            layers.append(layer)
        return cls(problem, layers)

    def find_states(self, state: State) -> tuple[Bools, Ints, Floats]:
        """Return (n,) whether each row of `state` is in the tree, and if so its action and value."""
        keys = _compute_keys(self._problem, state)
        indices = np.minimum(self._keys.searchsorted(keys), len(self._keys) - 1)
        return self._keys[indices] == keys, self._actions[indices], self._values[indices]


def _expand_layer(problem: Problem, state: State, rows: Ints, skip_uninformative: bool) -> tuple[_Layer, State]:
    """Return the layer that expands the `rows` of `state`, and the distinct states of the next layer."""
    experiments = tile_experiments(problem, len(rows))
    if not len(rows):
        children = np.empty((*experiments.shape, 0), np.int64)
        return _Layer(state, rows, np.empty(children.shape), np.empty(experiments.shape), children), state[rows]
    forecast, mask = problem.model.forecast(state[rows]), problem.get_action_mask(state[rows])
    probabilities, (after, rewards, done) = problem.branch(forecast, experiments, not has_built_in_rewards(problem))
    mean_rewards = average_branches(probabilities, np.where(probabilities.ravel() > 0, rewards, 0))
    if skip_uninformative:  # a delay has no benefit, so an experiment must be able to change the belief
        beliefs = after.belief.reshape(*probabilities.shape, -1)
        is_unchanged = np.isclose(beliefs, forecast.belief[:, None, None], rtol=1e-12, atol=0)
        mean_rewards[is_unchanged.all(axis=(2, 3)) & mask[:, -1:]] = -np.inf  # a known fact masks stop
    mean_rewards[~mask[:, : experiments.shape[1]]] = -np.inf
    active_rows = np.flatnonzero(~done & ((probabilities > 0) & (mean_rewards > -np.inf)[:, :, None]).ravel())
    children = np.full(probabilities.shape, -1)
    first_rows, children.flat[active_rows] = find_duplicates(_compute_keys(problem, after[active_rows]))
    return _Layer(state, rows, probabilities, mean_rewards, children), after[active_rows[first_rows]]


def _compute_keys(problem: Problem, state: State) -> Ints:
    """Return (n,) hashes of `state` and its step. They omit a record that only a baseline can read."""
    is_record_ignored = problem.context.is_passive and has_built_in_rewards(problem)
    return hash_states(state, with_record=not is_record_ignored) + state.step * HASH_MULTIPLIER
