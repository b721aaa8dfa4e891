"""Episodes in which recorded cases give the outcomes."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ..belief import State
from ..core.arrays import Floats, Ints
from ..problem import Problem, Transition
from .cases import Cases


class ReplayStep(NamedTuple):
    """One step of the active episodes."""

    episodes: Ints
    rows: Ints  # the cases that it measured
    actions: Ints
    costs: Floats
    transition: Transition


def find_episode_starts(problem: Problem, cases: Cases) -> Ints:
    """Return each episode's first row in `cases`. A row is an episode, or a step if the state of `problem` moves."""
    return split_sequences(cases.sequences, problem.objective.horizon if problem.model.moves else 1)


def split_sequences(sequences: Ints, horizon: int) -> Ints:
    """Return the rows whose offset within their run of the (n,) `sequences` is a multiple of `horizon`."""
    rows = np.arange(len(sequences))
    first_rows = np.maximum.accumulate(rows * (np.diff(sequences, prepend=-1) != 0))
    return np.flatnonzero((rows - first_rows) % horizon == 0)


def replay_cases(
    problem: Problem, select_actions: Callable[[State], Ints], cases: Cases, rng: np.random.Generator
) -> Iterator[ReplayStep]:
    """Yield every step of `select_actions` on `cases`. A missing outcome incurs its cost and gives no evidence.

    A case has one outcome per test. A repeat therefore samples another case with the same label from `rng`, which
    is what the model of `problem` assumes of a test that is not once-only.
    """
    model, rows = problem.model, find_episode_starts(problem, cases)
    episodes, ends, state = np.arange(len(rows)), np.append(rows[1:], len(cases)), problem.start(len(rows))
    is_used = np.zeros(cases.missing.shape, bool)
    by_label, counts = np.argsort(cases.labels, kind="stable"), np.bincount(cases.labels + 1)
    while len(rows):
        actions = select_actions(state)
        experiments, labels = problem.experiments(actions), cases.labels[rows] + 1  # −1 is unlabelled
        resampled_rows = by_label[counts.cumsum()[labels] - 1 - rng.integers(counts[labels])]
        source_rows = np.where(is_used[rows, experiments], resampled_rows, rows)
        is_used[rows, experiments] = True
        outcomes = cases.outcomes[source_rows, experiments]
        # Real outcomes can contradict a model with zeros. The advisor rejects those, so they count as missing.
        log_joint = model.transition_model.predict(state.log_belief) + model.log_likelihood(
            state, experiments, outcomes
        )
        is_missing = cases.missing[source_rows, experiments] | (log_joint.max(axis=1) == -np.inf)
        after, rewards, done = problem.apply_outcomes(state, actions, outcomes, is_missing)
        done = done | (model.moves & (rows + 1 == ends[episodes]))
        yield ReplayStep(episodes, rows, actions, problem.get_costs(state, actions), Transition(after, rewards, done))
        episodes, rows, state = episodes[~done], rows[~done] + model.moves, after[~done]
