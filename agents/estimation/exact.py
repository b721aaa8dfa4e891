"""Exact expectations, by enumerating every belief that a policy can reach."""

from typing import NamedTuple

import numpy as np

from ahtenv.belief import State, compute_posterior, make_state, safe_log
from ahtenv.core.arrays import Floats, Ints
from ahtenv.models.base import Model
from ahtenv.problem import Transition

from ..policy import Policy
from .scoring import get_exact_true_model

ENUMERATION_BUDGET = 6_000_000  # beliefs × hypotheses, over all steps: about a second
MIN_PROBABILITY = 1e-13  # less probable beliefs are pruned, and the slack accounts for them
MERGE_ERROR = 1e-9  # the relative error of merging beliefs that agree to nine decimals
HASH_MULTIPLIER = 0x2545F4914F6CDD1D


class ExactResult(NamedTuple):
    """A policy's expected performance."""

    totals: Floats  # (3,) return, steps and cost
    slack: float  # a bound on the return's error from merging and pruning, at the largest reward encountered


def enumerate_beliefs(policy: Policy, budget: int = ENUMERATION_BUDGET) -> ExactResult | None:
    """Return the exact performance of `policy`, or None if its beliefs exceed `budget` or are not enumerable.

    Under a `true_model`, each belief is paired with that model's posterior, conditional on reaching the belief.
    """
    problem = policy.problem
    model, objective, true_model = problem.model, problem.objective, get_exact_true_model(problem)
    if not _is_enumerable(policy, true_model):
        return None
    branch_size = model.get_branch_log_likelihoods(np.zeros(1, np.int64)).size * (2 if true_model else 1)
    mass, state = problem.initial_distribution
    posterior = _replace_belief(state, (true_model or model).prior[None])  # read only under a true model
    totals, pruned_mass, max_reward = np.zeros(3), 0.0, 0.0
    for step in range(objective.horizon):
        action_mass = mass[:, None] * policy.probabilities(state)
        if objective.has_stop_action and len(rows := np.flatnonzero(action_mass[:, -1])):
            stop = problem.get_stop_transition(state[rows])
            true_forecast = true_model.forecast(posterior[rows]) if true_model else None
            totals[0] += action_mass[rows, -1] @ compute_policy_rewards(policy, stop, true_forecast)
        rows, experiments = action_mass[:, : len(model.experiments)].nonzero()
        if not len(rows):
            break
        # Frontiers seldom shrink early, so abort if a few more of this size would exceed the budget.
        budget -= len(rows) * branch_size
        if len(rows) * branch_size * min(objective.horizon - step - 1, 8) > budget:
            return None
        mass, before = action_mass[rows, experiments], state[rows]
        branches, transition = problem.branch(model.forecast(before), experiments[:, None], True)
        probabilities, (after, _, done) = branches.ravel(), transition
        if true_model:
            log_prior = true_model.transition_model.predict(posterior.log_belief[rows])
            log_table = true_model.get_branch_log_likelihoods(experiments[:, None], before).reshape(after.belief.shape)
            posterior, log_evidence = compute_posterior(log_prior, log_table, after.step, after.used, after.record)
            if (log_evidence[probabilities == 0] > -np.inf).any():  # sampling reports the impossible outcome
                return None
            probabilities = np.exp(log_evidence)
        weights = mass.repeat(branches.shape[2]) * probabilities
        rewards = compute_policy_rewards(policy, transition, posterior if true_model else None)
        totals += weights @ rewards, mass.sum(), mass @ problem.get_costs(before, experiments)
        max_reward = max(max_reward, np.abs(rewards).max())

        active_rows = np.flatnonzero(~done & (weights > 0))
        first_rows, inverse = find_duplicates(hash_states(after[active_rows]))
        mass = np.bincount(inverse, weights[active_rows], len(first_rows)).astype(np.float64)
        is_retained = mass >= MIN_PROBABILITY
        pruned_mass += mass[~is_retained].sum()
        state, mass = after[active_rows[first_rows[is_retained]]], mass[is_retained]
        if not len(mass):
            break
        if true_model:
            joint = np.zeros((len(first_rows), len(model.hypotheses)))
            np.add.at(joint, inverse, weights[active_rows, None] * posterior.belief[active_rows])
            posterior = _replace_belief(state, joint[is_retained])
    slack = pruned_mass * (objective.horizon * max_reward + objective.loss.scale)
    return ExactResult(totals, slack + MERGE_ERROR * abs(totals[0]))


def hash_states(state: State, with_record: bool = True) -> Ints:
    """Return (n,) hashes of `state`: its log-belief to nine decimals, its used flags and, `with_record`, its record."""
    rounded = np.rint(np.maximum(state.log_belief, -1e9) * 2.0**30).astype(np.int64)
    columns = np.column_stack([rounded, state.used, *[state.record.view(np.int32)] * with_record])
    return columns @ (np.random.default_rng(0).integers(1 << 62, size=columns.shape[1]) * 2 + 1)


def find_duplicates(keys: Ints) -> tuple[Ints, Ints]:
    """Return the first index of each distinct value in the (n,) `keys`, and each key's (n,) index among those."""
    return np.unique(keys, return_index=True, return_inverse=True)[1:]


def _is_enumerable(policy: Policy, true_model: Model | None) -> bool:
    problem = policy.problem
    if not (policy.is_enumerable and problem.model.is_discrete and problem.branches_are_exact):
        return False
    if problem.model.is_ranked or (true_model and true_model.is_ranked):
        # The branches sort the hypotheses. Only baselines and value-based planners are invariant to that.
        return not problem.true_model and (policy.is_baseline or policy.values(problem.start()) is not None)
    return not problem.true_model or true_model is not None


def compute_policy_rewards(policy: Policy, transition: Transition, posterior: State | None) -> Floats:
    """Return the (n,) expected rewards, under the decisions of `policy` and the true model's `posterior`."""
    objective, (state, rewards, done) = policy.problem.objective, transition
    if not (loss_weights := objective.get_loss_weights(state, done)).any():
        return rewards
    if (decisions := policy.decide(state)) is None and posterior is None:
        return rewards
    losses = objective.loss.get_expected_loss(state, state if posterior is None else posterior, decisions)
    return rewards - loss_weights * (losses - objective.loss.compute_risk(state))


def _replace_belief(state: State, weights: Floats) -> State:
    return make_state(safe_log(weights), state.step, state.used, state.record)
