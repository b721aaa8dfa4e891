"""Selecting the best of the runs that were trained on a problem."""

import warnings
from collections.abc import Mapping

import numpy as np
from threadpoolctl import threadpool_limits

from ahtenv import InputError
from ahtenv.core.streams import Purpose, make_episode_keys
from ahtenv.problem import Problem

from ..estimation.intervals import compute_mean_interval
from ..family_spec import get_family_spec
from ..policy import Policy
from ..runs.directory import Run, drop_recordings, find_matching_runs
from .comparison import get_episode_count

INITIAL_EPISODES = 32


def select_default_policy(problem: Problem) -> str:
    """Return the spec of the policy that advises on `problem` by default: its best run, or else a greedy rule."""
    if policies := load_run_policies(problem):
        return str(select_best_run(policies).directory)
    return get_family_spec(problem).get_advisor_policy()


def load_run_policies(problem: Problem) -> dict[Run, Policy]:
    """Return the policy of each run under runs/ with weights for `problem`, latest first. A damaged run only warns."""
    runs, policies = [run for run in find_matching_runs(problem) if run.weights.exists()], {}
    simulated_problem = drop_recordings(problem) if runs else problem
    for run in runs:
        try:
            policies[run] = run.load_policy(simulated_problem)
        except InputError as error:
            warnings.warn(f"Skipped a run: {error}", stacklevel=2)
    return policies


@threadpool_limits.wrap(1)
def select_best_run(policies: Mapping[Run, Policy]) -> Run:
    """Return the run in `policies` with the highest mean return on common held-out episodes.

    Stored scores are not comparable, since `validation_episodes` differs between runs. The episode count
    grows fourfold in each round, and a run that is significantly worse than the best is eliminated.
    """
    if len(policies) == 1:
        return next(iter(policies))
    problem = next(iter(policies.values())).problem
    keys = make_episode_keys(1, get_episode_count(problem, None) // 16, Purpose.VALIDATION)
    returns, sample_returns = {run: np.empty(0) for run in policies}, get_family_spec(problem).sample_returns
    start, stop = 0, INITIAL_EPISODES
    while len(returns) > 1 and start < len(keys):
        returns = {run: np.append(returns[run], sample_returns(policies[run], keys[start:stop])) for run in returns}
        best = max(returns.values(), key=lambda values: values.mean())
        returns = {run: values for run, values in returns.items() if compute_mean_interval(values - best)[1] >= 0}
        start, stop = stop, 4 * stop
    return max(returns, key=lambda run: returns[run].mean())
