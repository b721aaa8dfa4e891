"""observation="action_features": a summary of the state, followed by a row of features for each action."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from gymnasium import spaces

from .belief import State
from .core.arrays import Array, Bools, Floats, Ints, compile_kernel
from .core.errors import InputError
from .models.base import Model
from .models.contexts import Context
from .objectives.base import Objective

SCORE_COUNT = 2
# The columns of a row. Each score has two: relative to the best, and per cost relative to the best.
IS_EXPERIMENT, IS_STOP, COST, SCORES = range(4)
SCORES_PER_COST = SCORES + SCORE_COUNT
INDEX = SCORES_PER_COST + SCORE_COUNT
ROW_SIZE = INDEX + 1
MAX_ROW_COUNT = 257  # with more actions than this, only a shortlist has rows
SHORTLIST_SIZE = 32
REGRET_LEVELS = (0.5, 2.0, 8.0)  # in mean costs: the range in which stopping becomes optimal
_TINY = 1e-300

type ArrayFunction = Callable[[Any], Any]  # on NumPy arrays or on tensors


class EncodableProblem(Protocol):
    """The members of `Problem` that `ActionFeatureEncoder` reads."""

    @property
    def model(self) -> Model: ...
    @property
    def objective(self) -> Objective: ...
    @property
    def context(self) -> Context: ...
    def get_features(self, state: State) -> Floats: ...
    def get_action_mask(self, state: State) -> Bools: ...
    def get_costs(self, state: State, actions: Ints) -> Floats: ...


@dataclass(frozen=True, eq=False)
class ActionFeatureEncoder:
    """Encodes the states of `problem`. docs/learning-aids.md lists the entries."""

    problem: EncodableProblem

    def encode(self, state: State, actions: Ints | None = None, outcomes: Array | None = None) -> Floats:
        """Return the (n, size) observations of `state`, in [−1, 1]. `actions` and `outcomes` are ignored."""
        problem = self.problem
        scores, mask = compute_action_scores(problem.model, problem.objective, state), problem.get_action_mask(state)
        indices = self._list_actions(scores, mask)
        rows, maxima = np.zeros((*indices.shape, ROW_SIZE), np.float32), np.zeros((len(state), SCORE_COUNT))
        _write_rows(scores, problem.get_costs(state, indices), mask, indices, rows, maxima)
        summary = [problem.get_features(state) / 3, np.log(maxima + 1e-6) / 6 + 0.3, np.sqrt(maxima)]
        if problem.objective.has_stop_action:
            mean_cost = problem.model.costs.mean() or problem.objective.get_reward_unit(problem.model)
            regret = problem.objective.loss.compute_regret(state)[:, None] / mean_cost
            summary.append(1.5 * (regret - REGRET_LEVELS) / (regret + REGRET_LEVELS))
        return np.concatenate([np.tanh(np.hstack(summary)), rows.reshape(len(state), -1)], axis=1, dtype=np.float32)

    def decode(self, observations: Floats) -> State:
        """Raise `InputError`: these observations do not hold the belief."""
        raise InputError(
            "observation='action_features' cannot be decoded to a belief. Call policy.act(state), or use the "
            "default observation."
        )

    def _list_actions(self, scores: Floats, mask: Bools) -> Ints:
        """Return the (n, rows) actions that have rows: all, or the available ones with the highest `scores`."""
        (count, action_count), experiment_count = mask.shape, scores.shape[2]
        if action_count == get_row_count(action_count):
            return np.tile(np.arange(action_count), (count, 1))
        priorities = np.full(mask.shape, np.inf, np.float32)
        priorities[:, :experiment_count] = combine_scores(scores)
        if (round_action := self.problem.context.round_action) is not None:
            priorities[:, round_action] = np.inf
        return np.sort(np.argpartition(np.where(mask, -priorities, 1), SHORTLIST_SIZE)[:, :SHORTLIST_SIZE])


def get_row_count(action_count: int) -> int:
    """Return the number of rows in an observation of a problem with `action_count` actions."""
    return action_count if action_count <= MAX_ROW_COUNT else SHORTLIST_SIZE


def make_observation_space(size: int, action_count: int) -> spaces.Box:
    """Return the space of observations with `size` entries. Its bounds distinguish it from the other modes."""
    row_low, row_count = (
        np.where(np.isin(range(ROW_SIZE), (IS_EXPERIMENT, IS_STOP, INDEX)), 0, -1),
        get_row_count(action_count),
    )
    low = np.append(-np.ones(max(size - row_count * ROW_SIZE, 1)), np.tile(row_low, row_count))
    return spaces.Box(low.astype(np.float32), 1.0)


def has_action_features(observation_space: spaces.Space[Any], action_space: spaces.Space[Any]) -> bool:
    """Whether the spaces are those of an env with observation="action_features"."""
    if not (isinstance(observation_space, spaces.Box) and isinstance(action_space, spaces.Discrete)):
        return False
    return observation_space == make_observation_space(observation_space.low.size, int(action_space.n))


def score_actions(
    observations: Any, action_count: int, network: ArrayFunction, softplus: ArrayFunction
) -> tuple[Any, Any, Any]:
    """Return the (n, rows) values, availability and action indices (as floats) of the rows of `observations`.

    `network` maps a summary to `INDEX` weights, which all rows share. The weights of the scores are made positive, so
    a learner never prefers an experiment for being less informative. `softplus` is log(1 + eˣ).
    """
    summary_size = get_summary_size(observations.shape[1], action_count)
    rows = observations[:, summary_size:].reshape(len(observations), -1, ROW_SIZE)
    outputs = network(2 * observations[:, :summary_size])[:, None]
    score_weights = softplus(4 * outputs[..., SCORES:] - 1) / 4
    values = outputs[..., :SCORES] @ rows[..., :SCORES].mT + score_weights @ rows[..., SCORES:INDEX].mT
    return values[:, 0], rows[..., IS_EXPERIMENT] + rows[..., IS_STOP] > 0, (rows[..., INDEX] * action_count).round()


def get_summary_size(observation_size: int, action_count: int) -> int:
    """Return the number of entries before the rows, in an observation of `observation_size` entries."""
    return observation_size - get_row_count(action_count) * ROW_SIZE


def compute_action_scores(model: Model, objective: Objective, state: State) -> Floats:
    """Return the (scores, n, K) `objective.get_action_scores` in `state`, clipped to be finite and non-negative."""
    return np.clip(objective.get_action_scores(model, model.forecast(state)), 0, 1e3, dtype=np.float64)


def combine_scores(scores: Floats) -> Floats:
    """Return the (n, K) mean of the (scores, n, K) `scores`, each rescaled to the maximum of the last."""
    maxima = scores.max(axis=2, keepdims=True)
    return (scores / (maxima + _TINY)).mean(axis=0) * maxima[-1]


@compile_kernel
def _write_rows(scores: Floats, costs: Floats, mask: Bools, indices: Ints, rows: Floats, maxima: Floats) -> None:
    """Fill the zeroed `rows` of the (n, rows) action `indices`, and the (n, scores) `maxima` of the `scores`."""
    experiment_count, relative_costs = scores.shape[2], np.empty(indices.shape[1])
    for n, features in enumerate(rows):
        max_cost = max(costs[n].max(), _TINY)
        for row, action in enumerate(indices[n]):
            relative_costs[row] = max(costs[n, row] / max_cost, 1e-6)
            features[row, IS_EXPERIMENT if action < experiment_count else IS_STOP] = mask[n, action]
            features[row, COST] = features[row, IS_EXPERIMENT] * (relative_costs[row] - 1)
            features[row, INDEX] = action / mask.shape[1]
        for kind in range(len(scores)):
            score, best, best_per_cost = scores[kind, n], _TINY, _TINY
            for row, action in enumerate(indices[n]):
                if features[row, IS_EXPERIMENT]:
                    best = max(best, score[action])
                    best_per_cost = max(best_per_cost, score[action] / relative_costs[row])
            for row, action in enumerate(indices[n]):
                if features[row, IS_EXPERIMENT]:
                    features[row, SCORES + kind] = score[action] / best - 1
                    features[row, SCORES_PER_COST + kind] = score[action] / relative_costs[row] / best_per_cost - 1
            maxima[n, kind] = best
