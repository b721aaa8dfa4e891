"""One policy's performance on recorded cases, instead of simulated ones."""

from dataclasses import replace

import numpy as np

from ahtenv.core.arrays import Floats, Ints
from ahtenv.fitting.cases import Cases
from ahtenv.fitting.replay import find_episode_starts, replay_cases

from ..policy import Policy
from .estimator import Estimate


def estimate_on_cases(policy: Policy, cases: Cases, seed: int = 0) -> Estimate:
    """Replay `cases` under `policy`, with random `seed`. Returns charge the realised loss, not the expected loss.

    An unlabelled step is charged its expected loss, and is excluded from the error rates. Those weight each
    episode by its number of decisions, so that their mean is the rate over all labelled rows.
    """
    problem, objective, loss = policy.problem, policy.problem.objective, policy.problem.objective.loss
    rng, count = np.random.default_rng(seed), len(find_episode_starts(problem, cases))
    totals, is_forced = np.zeros((count, 3)), np.zeros(count, bool)
    errors, claimed_errors, decision_counts = np.zeros((3, count))
    steps = replay_cases(problem, lambda state: policy.act(state, rng), cases, rng)
    for episodes, rows, actions, costs, (state, rewards, done) in steps:
        is_labelled, truth = cases.labels[rows] >= 0, np.maximum(cases.labels[rows], 0)
        is_scored = objective.get_decision_mask(done) & is_labelled
        if (decisions := policy.decide(state)) is None:
            decisions, losses = loss.decide(state), loss.get_realised_loss(state, truth)
        else:
            losses = loss.get_incurred_loss(decisions, truth)
        returns = rewards - is_labelled * objective.get_loss_weights(state, done) * (losses - loss.compute_risk(state))
        totals[episodes] += np.column_stack([returns, actions < len(problem.model.experiments), costs])
        errors[episodes] += is_scored * loss.get_errors(decisions, truth)
        claimed_errors[episodes] += is_scored * loss.get_claimed_errors(state, decisions)
        decision_counts[episodes] += is_scored
        is_forced[episodes] = state.step == objective.horizon
    scale = decision_counts.mean()
    return Estimate(totals, errors / scale, claimed_errors / scale, is_forced, replayed=True)


def aggregate_by_group(estimate: Estimate, groups: Ints) -> Estimate:
    """Return `estimate` with the same means, but one row of totals and errors for each of the (episodes,) `groups`.

    Totals are the linearised terms of the ratio estimator, so their variance is the cluster-robust variance.
    """
    _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)

    def sum_by_group(values: Floats) -> Floats:
        return np.bincount(groups, values) / sizes.mean()

    totals = np.column_stack([values.mean() + sum_by_group(values - values.mean()) for values in estimate.totals.T])
    errors, claimed_errors = sum_by_group(estimate.errors), sum_by_group(estimate.claimed_errors)
    return replace(estimate, totals=totals, errors=errors, claimed_errors=claimed_errors)
