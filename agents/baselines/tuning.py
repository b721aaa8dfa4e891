"""Tuning a stopping threshold, on episodes that training and evaluation never use."""

from collections.abc import Callable, Iterator

import numpy as np

from ahtenv.belief import State, safe_log
from ahtenv.core.arrays import Array, Bools, Floats, Ints
from ahtenv.core.streams import Keys, Purpose, make_episode_keys
from ahtenv.core.thresholds import StoppingPoint, sweep_thresholds
from ahtenv.problem import Problem

from ..estimation.rollouts import get_default_batch_size
from ..estimation.scoring import get_decision_losses, get_exact_true_model, run_rollouts_with_posterior
from ..policy import TIE_TOLERANCE, Policy, argmax_with_ties

LEVEL_COUNT = 256
MARGIN = 3.0  # standard errors by which a tuned level must exceed the default's return
MAX_BATCHES = 8  # of episodes, to reach that margin
MIN_BATCH_SIZE = 512


def tune_stopping_risk(problem: Problem, default_risk: float, make_policy: Callable[[float], Policy]) -> float:
    """Return the risk at which `make_policy(risk)` has the best return, if significantly above `default_risk`'s."""

    def simulate_returns(levels: Floats, keys: Keys) -> Floats:
        """Return the (episodes, levels) returns, from one rollout to the lowest of `levels`."""
        points, order = _generate_stopping_points(make_policy(float(levels.min())), keys), np.argsort(-levels)
        return sweep_thresholds(levels[order] * (1 + TIE_TOLERANCE), points, len(keys)).take(order.argsort(), axis=1)

    loss = problem.objective.loss
    max_risk = loss.compute_regret(problem.start())[0]
    min_risk = (float(problem.model.costs.min()) or min(1e-9 * loss.scale, default_risk)) / 4
    if max_risk <= min_risk:
        return default_risk
    batch_size = max(2 * get_default_batch_size(problem), MIN_BATCH_SIZE)
    batches = iter(make_episode_keys(0, MAX_BATCHES * batch_size, Purpose.TUNING).reshape(MAX_BATCHES, -1))
    levels = np.append(np.geomspace(max_risk, min_risk, LEVEL_COUNT), default_risk)
    returns = simulate_returns(levels, next(batches))
    best_index = argmax_with_ties(returns.mean(axis=0)[None])[0]
    gains = (returns[:, best_index] - returns[:, -1]) / loss.scale
    while gains.mean() <= MARGIN * gains.std() / np.sqrt(len(gains)):
        if gains.mean() <= 0 or (keys := next(batches, None)) is None:
            return default_risk
        returns = simulate_returns(levels[[best_index, -1]], keys)
        gains = np.append(gains, (returns[:, 0] - returns[:, 1]) / loss.scale)
    return float(levels[best_index])


def _generate_stopping_points(policy: Policy, keys: Keys) -> Iterator[StoppingPoint]:
    """Yield the regret at each step of the episodes of `keys`, and the return of stopping there."""
    problem, loss, returns = policy.problem, policy.problem.objective.loss, np.zeros(len(keys))
    true_model = get_exact_true_model(problem)

    def make_point(rows: Ints, state: State, done: Bools, posterior: State | None, truth: Array) -> StoppingPoint:
        regrets, risks = loss.compute_regret(state), loss.compute_risk(state)
        values = returns[rows] + np.where(done, 0, problem.get_stop_transition(state).rewards)
        if problem.true_model:
            excess = get_decision_losses(problem, state, None, posterior, truth) - risks
            # Sampled losses miss rare errors, so without a posterior they are clipped below at the risk.
            values -= excess if true_model else np.maximum(excess, 0)
        elif not problem.model.moves:
            values += risks - regrets  # the unavoidable loss has the same mean at every level, and adds noise
        return StoppingPoint(rows, np.where(done, -np.inf, regrets), values)

    for step, posterior in run_rollouts_with_posterior(policy, keys):
        if not step.before.step[0]:
            prior = problem.state(np.tile(safe_log(true_model.prior), (len(step.rows), 1))) if true_model else None
            yield make_point(step.rows, step.before, np.zeros(len(step.rows), bool), prior, step.truth)
        costs = problem.get_costs(step.before, step.actions)
        returns[step.rows] += problem.objective.reward(step.before, step.after, costs, step.done)
        yield make_point(step.rows, step.after, step.done, posterior, step.truth)
