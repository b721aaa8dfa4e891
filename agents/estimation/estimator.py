"""The return estimator: one policy's performance on a fixed set of episodes."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from ahtenv.belief import State
from ahtenv.core.arrays import Array, Bools, Floats, Ints
from ahtenv.core.streams import Keys, Purpose, make_episode_keys
from ahtenv.objectives.fixed_confidence import FixedConfidence
from ahtenv.problem import Problem

from ..policy import Policy
from . import exact, scoring
from .control_variates import ControlVariates
from .intervals import Limits, MeanEstimate
from .rollouts import RolloutStep

MAX_PILOT_EPISODES = 2048  # for fitting the control variates
MIN_EPISODES = 32  # for using control variates; with fewer, the pilot would dominate the run time
LARGE_MODEL_SIZE = 500_000  # experiments × hypotheses, above which a pilot takes minutes
LATE_FRACTION = 0.5  # of the horizon; the risks after it represent those of episodes that reach the horizon
ROUNDING_BIAS = 5e-7  # the relative bias that float32 control variates can have

# (policy, states, decisions, truth) → a family's (n, ·) counts, which are summed over an episode's decisions.
type Accumulator = Callable[[Policy, State, Array, Array], Floats]


@dataclass(frozen=True)
class Estimate:
    """The results of one policy, by episode."""

    totals: Floats  # (episodes, 3) unbiased estimates of the return, steps and cost
    errors: Floats  # (episodes,) the fraction of the decisions that were wrong
    claimed_errors: Floats  # (episodes,) its expectation under the belief
    forced: Bools  # (episodes,) whether the horizon ended the episode
    slack: float | None = None  # if the totals are exact, a bound on their error
    accumulated: Floats = field(default_factory=lambda: np.empty((0, 0)))  # (episodes, ·) see `Accumulator`
    lengths: Ints | None = None  # (episodes,) the number of experiments
    replayed: bool = False  # whether the episodes are recorded cases, with incurred losses
    late_risk: float = 0.0  # the largest expected loss of stopping after `LATE_FRACTION` of the horizon

    @property
    def returns(self) -> Floats:
        return self.totals[:, 0]


def estimate_return(
    policy: Policy,
    keys: Keys,
    batch_size: int | None = None,
    budget: int = exact.ENUMERATION_BUDGET,
    accumulator: Accumulator | None = None,
    on_step: Callable[[RolloutStep], None] | None = None,
) -> Estimate:
    """Return `sample_episodes`' estimate, with exact totals if the beliefs that `policy` reaches fit in `budget`.

    Otherwise the totals are Monte Carlo samples, minus fitted control variates where those apply.
    """
    problem, sample = policy.problem, partial(sample_episodes, policy, keys, batch_size, accumulator, on_step)
    if result := exact.enumerate_beliefs(policy, budget):
        return replace(sample()[0], totals=np.broadcast_to(result.totals, (len(keys), 3)), slack=result.slack)
    # A policy's non-Bayes decisions can have rare, large losses, which narrower intervals would not cover.
    if not _has_control_variates(problem) or len(keys) < MIN_EPISODES or policy.decide(problem.start()) is not None:
        return sample()[0]
    variates = ControlVariates(policy)
    pilot_count = int(np.clip(len(keys) // 2, 5 * variates.term_count, MAX_PILOT_EPISODES))
    if pilot_count > len(keys) and len(problem.model.experiments) * len(problem.model.hypotheses) > LARGE_MODEL_SIZE:
        return sample()[0]
    pilot_keys = make_episode_keys(1, pilot_count, Purpose.TUNING)
    pilot, terms = sample_episodes(policy, pilot_keys, variates=variates, coefficients=np.eye(variates.term_count))
    estimate, corrections = sample(variates, variates.fit_coefficients(terms, pilot.totals))
    return replace(estimate, totals=estimate.totals - corrections)


def sample_returns(policy: Policy, keys: Keys) -> Floats:
    """Return the (episodes,) unbiased returns of `policy` on `keys`. A policy with values needs no pilot."""
    if not _has_control_variates(policy.problem) or policy.values(policy.problem.start()) is None:
        return estimate_return(policy, keys, budget=0).returns
    variates = ControlVariates(policy)
    estimate, corrections = sample_episodes(policy, keys, variates=variates, coefficients=variates.td_coefficients)
    return estimate.returns - corrections[:, 0]


def sample_episodes(
    policy: Policy,
    keys: Keys,
    batch_size: int | None = None,
    accumulator: Accumulator | None = None,
    on_step: Callable[[RolloutStep], None] | None = None,
    variates: ControlVariates | None = None,
    coefficients: Floats | None = None,
) -> tuple[Estimate, Floats]:
    """Return the results of `policy` on `keys`, and the (episodes, C) `variates` times the (terms, C) `coefficients`.

    Every sampled return comes from here. `on_step` receives each step, for metrics of the whole trajectory.
    """
    problem, objective, loss, count = policy.problem, policy.problem.objective, policy.problem.objective.loss, len(keys)
    totals, errors, claimed_errors = np.zeros((count, 3)), np.zeros(count), np.zeros(count)
    decision_counts, lengths, is_forced = np.zeros(count), np.zeros(count, np.int64), np.zeros(count, bool)
    corrections = np.zeros((count, 0 if coefficients is None else coefficients.shape[1]))
    accumulated, late_risk = np.empty((0, 0)), 0.0
    for step, posterior in scoring.run_rollouts_with_posterior(policy, keys, batch_size):
        if on_step:
            on_step(step)
        costs, lengths[step.rows] = problem.get_costs(step.before, step.actions), step.after.step
        totals[step.rows] += np.column_stack([step.rewards, step.after.step - step.before.step, costs])
        if variates and coefficients is not None:
            corrections[step.rows] += variates.compute_terms(step) @ coefficients
        is_late = step.before.step[0] >= LATE_FRACTION * objective.horizon
        if objective.is_sequential and posterior is not None and is_late:
            late_risk = max(late_risk, float(loss.get_expected_loss(step.after, posterior).max()))
        if not (is_deciding := objective.get_decision_mask(step.done)).any():
            continue
        rows, state, truth = step.rows[is_deciding], step.after[is_deciding], step.truth[is_deciding]
        policy_decisions = policy.decide(state)
        decisions = loss.decide(state) if policy_decisions is None else policy_decisions
        if policy_decisions is not None or posterior is not step.after:  # replace the loss that the reward charged
            posterior = None if posterior is None else posterior[is_deciding]
            charged = loss.get_realised_loss(state, truth) if problem.true_model else loss.compute_risk(state)
            excess = scoring.get_decision_losses(problem, state, policy_decisions, posterior, truth) - charged
            totals[rows, 0] -= objective.get_loss_weights(state, step.done[is_deciding]) * excess
        decision_counts[rows] += 1
        for means, values in (
            (errors, loss.get_errors(decisions, truth)),
            (claimed_errors, loss.get_claimed_errors(state, decisions)),
        ):
            means[rows] += (values - means[rows]) / decision_counts[rows]
        is_forced[rows] = state.step == objective.horizon
        if accumulator:
            counts = accumulator(policy, state, decisions, truth)
            accumulated = accumulated if accumulated.size else np.zeros((count, counts.shape[1]))
            accumulated[rows] += counts
    estimate = Estimate(totals, errors, claimed_errors, is_forced, None, accumulated, lengths, late_risk=late_risk)
    return estimate, corrections


def estimate_mean(problem: Problem, estimate: Estimate, reference: Estimate | None = None) -> MeanEstimate:
    """Return the expected return of `estimate` in `problem`, or its paired difference from `reference`."""
    if estimate is reference:
        return MeanEstimate.from_values(np.zeros(len(estimate.returns)))
    below = _get_range_limits(problem, estimate)
    if reference is None:
        return MeanEstimate.from_values(estimate.returns, _get_slack(estimate), below)
    slack, above = _get_slack(estimate) + _get_slack(reference), _get_range_limits(problem, reference)
    return MeanEstimate.from_values(estimate.returns - reference.returns, slack, below, above)


def _get_slack(estimate: Estimate) -> float:
    return ROUNDING_BIAS * abs(float(estimate.returns.mean())) if estimate.slack is None else estimate.slack


def _get_range_limits(problem: Problem, estimate: Estimate) -> Limits:
    """Return limits on the loss in an episode that is too rare to have been sampled."""
    if estimate.slack is not None or _is_always_confident(problem, estimate):
        return 0, 0
    error_loss = scoring.get_error_loss(problem)
    if estimate.replayed or scoring.has_sampled_losses(problem):
        return error_loss, error_loss
    # A stopping rule bounds the risk under the belief, except in episodes that reach the horizon.
    return estimate.late_risk, 0 if problem.objective.is_sequential and not problem.true_model else error_loss


def _is_always_confident(problem: Problem, estimate: Estimate) -> bool:
    """Whether every episode of `estimate` met `max_error` long before the horizon, so that none is charged a loss."""
    objective = problem.objective
    if not isinstance(objective, FixedConfidence) or objective.is_exhaustible or estimate.lengths is None:
        return False
    return bool(estimate.lengths.max() < LATE_FRACTION * objective.horizon)


def _has_control_variates(problem: Problem) -> bool:
    """Whether the belief and its branches predict the next step, so that the control variates have mean zero."""
    return scoring.is_belief_posterior(problem) and problem.branches_are_exact
