"""Selecting the best of several policies by successive halving, on episodes that training and evaluation never use."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace

import numpy as np

from ahtenv.core.streams import Purpose, make_episode_keys
from ahtenv.models.base import Model
from ahtenv.problem import Problem

from ..bellman import get_branch_count
from ..estimation.estimator import sample_episodes
from ..policy import Policy, argmax_with_ties

ROUND_BUDGET = 6e8  # steps × the entries of the likelihood table, over the policies of one round
STEP_OVERHEAD = 3000  # the fixed cost of a step, in those entries
TYPICAL_LENGTH = 20  # steps of an episode whose length the policy determines
MIN_EPISODES = 8
SEED = 3  # of the tuning episodes


def select_best_policy[P: Policy](policies: Sequence[P]) -> P:
    """Return the one of `policies`, which share a problem, with the highest return. Ties go to the first.

    Each round runs the remaining policies on the same new episodes, and drops the worse half.
    """
    problem, indices, totals = policies[0].problem, np.arange(len(policies)), np.zeros(len(policies))
    if problem.true_model and not isinstance(problem.true_model, Model):  # recordings are reserved for evaluation
        problem = replace(problem, true_model=None)
    key_count, unit = 0, problem.objective.get_reward_unit(problem.model)
    while len(indices) > 1:
        episode_count = max(int(ROUND_BUDGET / _estimate_episode_cost(problem) / len(indices)), MIN_EPISODES)
        keys = make_episode_keys(SEED, key_count + episode_count, Purpose.TUNING)[key_count:]
        key_count += episode_count
        for index in indices.tolist():
            policy = copy(policies[index])
            policy.problem = problem
            totals[index] += sample_episodes(policy, keys)[0].returns.sum() / unit
        survivors: list[int] = []
        for _ in range((len(indices) + 1) // 2):
            remaining = np.setdiff1d(indices, survivors)
            survivors.append(remaining[argmax_with_ties(totals[None, remaining])[0]])
        indices = np.array(survivors)
    return policies[indices[0]]


def _estimate_episode_cost(problem: Problem) -> float:
    model, objective = problem.model, problem.objective
    step_count = TYPICAL_LENGTH if objective.is_sequential else objective.horizon
    return max(step_count, TYPICAL_LENGTH) * (
        len(model.experiments) * len(model.hypotheses) * get_branch_count(problem) + STEP_OVERHEAD
    )
