"""Evaluating several policies on the same episodes."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from ahtenv import InputError
from ahtenv.core.streams import Keys, Purpose, make_episode_keys
from ahtenv.core.validation import check_integer
from ahtenv.problem import Problem

from ..estimation.estimator import Estimate, estimate_mean
from ..estimation.exact import ENUMERATION_BUDGET
from ..estimation.intervals import compute_rate_interval
from ..external_policy import Agent
from ..family_spec import get_family_spec
from ..policy import Bound, Policy
from ..registry import list_default_baselines, make_policy
from .precision import INITIAL_EPISODES, MAX_EPISODES, Precision

BUDGET_PER_EPISODE = 50  # with `precision`, keeps the cost of enumeration proportional to that of sampling

Interval = tuple[float, float]


class Measurement(NamedTuple):
    """The estimate and metrics of one policy. It holds no policy, so it can come from another process."""

    name: str
    estimate: Estimate
    metrics: dict[str, float]
    is_baseline: bool
    is_planned: bool = False  # whether the policy is `optimal`
    bound: Bound | None = None  # if so, the upper end of its bracket


@dataclass(frozen=True)
class Result:
    """One row of a comparison. Intervals are 95% confidence intervals."""

    policy: str
    exact: bool  # whether the return, steps and cost come from enumeration rather than sampling
    episodes: int
    return_mean: float
    return_ci95: Interval
    steps_mean: float
    cost_mean: float  # of the experiments alone
    error_rate: float  # the fraction of wrong decisions in the sampled episodes
    error_ci95: Interval
    claimed_error_rate: float  # the expectation of that rate under the beliefs
    horizon_rate: float  # the fraction of episodes that reached the horizon
    versus: str  # the best baseline
    difference_mean: float  # this policy's return minus that of `versus`, on the same episodes
    difference_ci95: Interval
    rival: str  # the best of the other policies, excluding `optimal`; empty if there is none
    margin_ci95: Interval  # of this policy's return minus that of `rival`, on the same episodes
    lengths: dict[int, int]  # episode counts by number of experiments; empty with a fixed horizon
    measures: dict[str, float]  # the family's metrics, such as tests per person
    planned: bool = False  # whether the policy is `optimal`
    bound: Bound | None = None


@threadpool_limits.wrap(1)  # the matrices are small, so BLAS threads would only spin
def evaluate(
    problem: Problem,
    policies: Sequence[str | os.PathLike[str] | Agent] | None = None,
    episodes: int | None = None,
    seed: int = 0,
    batch_size: int | None = None,
    progress: Callable[[str], None] = lambda name: None,
    precision: float | str | None = None,
) -> list[Result]:
    """Return a `Result` for each of `policies` (by default the baselines) on the same `episodes` of `problem`.

    `seed` selects the episodes, `batch_size` does not affect the results, and `progress` receives each policy's
    name. Instead of `episodes`, `precision` sets the half-width of each difference to the best baseline: 0.001 in
    the return's units, or "0.5%" of that baseline's return. Raises `InputError` for an invalid argument.
    """
    if precision is not None and episodes is not None:
        raise InputError(f"Give either episodes or precision, not episodes={episodes!r} and precision={precision!r}.")
    target = None if precision is None else Precision.from_argument(precision)
    episode_count = INITIAL_EPISODES if target else get_episode_count(problem, episodes)
    seed, batch_size = check_integer("seed", seed, 0), batch_size and check_integer("batch_size", batch_size)
    specs = list_default_baselines(problem) if policies is None else policies
    if isinstance(specs, str) or not specs:
        raise InputError(f"policies must be a list with at least one policy, not {specs!r}.")
    names = [os.fspath(spec) if isinstance(spec, str | os.PathLike) else type(spec).__name__ for spec in specs]
    instances = [make_policy(spec, problem) for spec in specs]
    while True:
        keys, measurements = make_episode_keys(seed, episode_count, Purpose.EVALUATION), []
        budget = min(BUDGET_PER_EPISODE * episode_count, ENUMERATION_BUDGET) if target else ENUMERATION_BUDGET
        for name, policy in zip(names, instances, strict=True):
            progress(name)
            measurements.append(measure_policy(name, policy, keys, batch_size, budget))
        if target:
            baseline = _get_best_baseline(measurements).estimate
            others = [each.estimate for each in measurements if each.estimate is not baseline]
            means = [estimate_mean(problem, other, baseline) for other in others] or [estimate_mean(problem, baseline)]
            episode_count = target.get_episode_count(means, float(baseline.returns.mean()))
        if episode_count <= len(keys):
            return compare_measurements(problem, measurements)


@threadpool_limits.wrap(1)
def measure_policy(
    name: str, policy: Policy, keys: Keys, batch_size: int | None = None, budget: int = ENUMERATION_BUDGET
) -> Measurement:
    """Return the measurement `name` of `policy` on the episodes `keys`, exact if enumeration fits in `budget`."""
    family = get_family_spec(policy.problem)
    estimate = family.estimate_return(policy, keys, batch_size, budget)
    metrics = family.compute_metrics(policy, keys, estimate) | policy.compute_metrics(keys)
    return Measurement(name, estimate, metrics, policy.is_baseline, policy.is_planner, policy.get_bound())


def compare_measurements(problem: Problem, measurements: Sequence[Measurement]) -> list[Result]:
    """Return a `Result` for each of `measurements`, which must share their episodes of `problem`."""
    ranking = sorted(measurements, key=lambda each: -each.estimate.returns.mean())
    baseline = _get_best_baseline(measurements)

    def build_result(measurement: Measurement) -> Result:
        estimate = measurement.estimate
        best_other = next((each for each in ranking if each is not measurement and not each.is_planned), measurement)
        return_mean, steps_mean, cost_mean = estimate.totals.mean(axis=0).tolist()
        lengths = estimate.lengths if problem.objective.is_sequential else None
        return Result(
            policy=measurement.name,
            exact=estimate.slack is not None,
            episodes=len(estimate.returns),
            return_mean=return_mean,
            return_ci95=estimate_mean(problem, estimate).interval,
            steps_mean=steps_mean,
            cost_mean=cost_mean,
            error_rate=float(estimate.errors.mean()),
            error_ci95=compute_rate_interval(estimate.errors),
            claimed_error_rate=float(estimate.claimed_errors.mean()),
            horizon_rate=float(estimate.forced.mean()),
            versus=baseline.name,
            difference_mean=float((estimate.returns - baseline.estimate.returns).mean()),
            difference_ci95=estimate_mean(problem, estimate, baseline.estimate).interval,
            rival="" if best_other is measurement else best_other.name,
            margin_ci95=estimate_mean(problem, estimate, best_other.estimate).interval,
            lengths={} if lengths is None else dict(sorted(Counter(lengths.tolist()).items())),
            measures=measurement.metrics,
            planned=measurement.is_planned,
            bound=measurement.bound,
        )

    return list(map(build_result, measurements))


def get_episode_count(problem: Problem, episodes: int | None) -> int:
    """Return the validated `episodes`. The default is 10,000, or down to 1,000 if `problem` is slow to score."""
    if episodes is not None:
        return check_integer("episodes", episodes, 2, MAX_EPISODES)
    if problem.updater.is_approximate:
        return 1000
    step_cost = len(problem.model.experiments) * len(problem.model.hypotheses) * (1 if problem.model.is_discrete else 8)
    return int(np.clip(round(4_000_000 / step_cost, -3), 1000, 10_000))


def _get_best_baseline(measurements: Sequence[Measurement]) -> Measurement:
    return max(measurements, key=lambda each: (each.is_baseline, each.estimate.returns.mean()))
