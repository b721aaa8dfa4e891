"""The assumptions of planners and bounds, checked for user-defined models, objectives and losses."""

from functools import lru_cache

import numpy as np

from ahtenv.core.arrays import Floats
from ahtenv.core.introspection import is_built_in
from ahtenv.core.streams import Purpose, make_episode_keys
from ahtenv.objectives.confidence import Confidence
from ahtenv.objectives.fixed_confidence import FixedConfidence
from ahtenv.objectives.losses import LossMatrix
from ahtenv.objectives.stopping import Stopping
from ahtenv.objectives.verification import ThresholdRule
from ahtenv.problem import Problem
from ahtenv.simulator import Simulator

from ..bellman import average_branches, get_branch_count
from .records import remove_extra_costs

PROBE_EPISODES = 4096
PROBE_STEPS = 50
PROBE_ENTRIES = 1 << 20  # episodes × branches × hypotheses
PROBE_TOLERANCE = 0.003  # on a mean probability, in addition to 5 standard errors; it allows for quadrature


def has_built_in_rewards(problem: Problem) -> bool:
    """Whether everything that determines the rewards of `problem` is defined in `ahtenv`."""
    objective = problem.objective
    methods = objective.reward, objective.get_step_weights, objective.get_loss_weights, objective.is_terminal
    is_stopping = isinstance(objective, Stopping) and not isinstance(objective, FixedConfidence)
    return objective.has_stop_action == is_stopping and all(map(is_built_in, (*methods, type(objective.loss))))


def has_stationary_rewards(problem: Problem) -> bool:
    """Whether the rewards of `problem` are built in, and depend only on the belief, used flags and `SetupCosts`."""
    objective, loss = problem.objective, problem.objective.loss
    is_supported = not (problem.model.moves if isinstance(objective, Confidence) else isinstance(loss, ThresholdRule))
    is_nonnegative = bool(loss.loss.min() >= 0) if isinstance(loss, LossMatrix) else True
    is_stationary = remove_extra_costs(problem).is_stationary
    return is_supported and is_nonnegative and is_stationary and has_built_in_rewards(problem)


def has_standard_rewards(problem: Problem) -> bool:
    """Whether the rewards of `problem` are built in and stationary, and give a convex value function."""
    return has_stationary_rewards(problem) and not isinstance(problem.objective, FixedConfidence)


def is_static_stopping(problem: Problem) -> bool:
    """Whether `problem` has a stop action, a static hidden state, a tabular loss and standard rewards."""
    is_stopping = problem.objective.has_stop_action and not problem.model.moves
    return is_stopping and problem.objective.loss.is_tabular and has_standard_rewards(problem)


@lru_cache(maxsize=2)
def is_plannable(problem: Problem) -> bool:
    """Whether `problem.branch` describes the env: by `branches_are_exact`, or else in a simulation."""
    if type(problem) is not Problem or not problem.model.has_branches:
        return False
    if not (problem.has_lossless_successors or has_built_in_rewards(problem)):
        return False
    return problem.branches_are_exact or problem.true_model is not None or _has_consistent_branches(problem)


def _has_consistent_branches(problem: Problem) -> bool:
    """Test the branches against episodes of random experiments, by step and by experiment.

    If they are correct, the next belief ρ has E[ρ(truth)] = E[Σᵢ ρᵢ²], and the branches give that value.
    """
    model, rng = problem.model, np.random.default_rng(0)
    count = int(np.clip(PROBE_ENTRIES / (get_branch_count(problem) * len(model.hypotheses)), 64, PROBE_EPISODES))
    simulator = Simulator(problem, make_episode_keys(0, count, Purpose.TUNING))
    actions = rng.integers(len(model.experiments), size=(min(problem.objective.horizon, PROBE_STEPS), count))
    residuals = np.empty((*actions.shape, 2))
    for step, experiments in enumerate(actions):
        probabilities, (after, _, _) = problem.branch(model.forecast(simulator.state), experiments[:, None])
        expected = average_branches(probabilities, (after.belief**2).sum(axis=1))
        simulator.step(experiments)
        belief = simulator.state.belief
        observed = belief[np.arange(count), simulator.truth], (belief**2).sum(axis=1)
        residuals[step] = np.column_stack(observed) - expected
    by_experiment = (residuals[actions == experiment] for experiment in np.unique(actions))
    return all(map(_has_zero_mean, [*residuals, *by_experiment]))


def _has_zero_mean(residuals: Floats) -> bool:
    limit = 5 * residuals.std(axis=0) / np.sqrt(len(residuals)) + PROBE_TOLERANCE + 5 / len(residuals)
    return bool((np.abs(residuals.mean(axis=0)) <= limit).all())
