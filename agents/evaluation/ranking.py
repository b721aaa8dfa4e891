"""The conclusions of a comparison: the best policy, its gap to the bound, and the variation across seeds."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ahtenv.objectives.base import Objective
from ahtenv.problem import Problem

from ..estimation.intervals import compute_mean_interval
from ..files import to_json
from ..planning.optimal import best_bound
from ..policy import Bound
from ..runs.directory import Run
from .comparison import Interval, Result


class SeedGroup(NamedTuple):
    """Several runs of one agent with the same settings. The interval is across their training seeds."""

    agent: str
    runs: list[str]
    return_mean: float
    return_ci95: Interval


def get_results_bound(problem: Problem, results: Sequence[Result]) -> Bound | None:
    """Return the bound of `optimal` if it is in `results`, or else the best closed-form bound for `problem`."""
    return next((result.bound for result in results if result.bound), None) or best_bound(problem)


def compute_gap(result: Result, bound: Bound) -> float:
    """Return `bound` minus the return of `result`, relative to the larger of their magnitudes."""
    return (bound.value - result.return_mean) / (max(abs(bound.value), abs(result.return_mean)) or 1)


def group_across_seeds(results: Sequence[Result]) -> list[SeedGroup]:
    """Return a group for each agent and settings that the runs in `results` have with two or more seeds."""
    results_by_seed: dict[tuple[str, str], dict[int, Result]] = defaultdict(dict)
    for result in results:
        if (Path(result.policy) / "run.json").is_file():
            record = Run(Path(result.policy)).record
            results_by_seed[record["agent"], to_json(record["settings"])][record["seed"]] = result
    groups = []
    for (agent, _), runs in results_by_seed.items():
        if len(runs) > 1:
            returns, names = np.array([run.return_mean for run in runs.values()]), [run.policy for run in runs.values()]
            groups.append(SeedGroup(agent, names, float(returns.mean()), compute_mean_interval(returns)))
    return groups


def format_conclusions(problem: Problem, results: Sequence[Result], bound: Bound | None) -> list[str]:
    """Return sentences on the best of `results` on `problem`, its gap to `bound`, and each group of seeds."""
    sign, best = problem.objective.score_sign, max(results, key=lambda result: (not result.planned, result.return_mean))
    sentences = [_format_winner(problem.objective, results, best)]
    if bound:
        sentences.append(_format_gap(problem.objective, results, best, bound))
    for group in group_across_seeds(results):
        low, high = sorted(sign * limit for limit in group.return_ci95)
        sentences.append(
            f"Across {len(group.runs)} training seeds, {group.agent} has {format_score(sign * group.return_mean)} "
            f"(95% interval {format_score(low)} to {format_score(high)})."
        )
    return sentences


def format_score(value: float, reference: float | None = None, sign: str = "") -> str:
    """Format `value` to about five digits, or to the decimals of `reference`. `sign` is a format spec's sign option."""
    magnitude = abs(value if reference is None else reference)
    decimals = int(np.clip(4 - np.floor(np.log10(magnitude)) - (magnitude < 1), 0, 12)) if magnitude else 4
    return f"{value:{sign}z.{decimals}f}"


def format_interval(interval: Interval, mean: float, sign: int, reference: float) -> str:
    """Return `interval` as a suffix for the score `sign × mean`, to the decimals of `reference`.

    It is " ± a", or " +a −b" if one side is over twice the other, or empty if both round to 0.
    """
    below, above = (mean - interval[0], interval[1] - mean)[::sign]
    if not float(half_width := format_score(max(below, above), reference)):
        return ""
    if max(below, above) > 2 * min(below, above):
        return f" +{format_score(above, reference)} −{format_score(below, reference)}"
    return f" ± {half_width}"


def _format_winner(objective: Objective, results: Sequence[Result], best: Result) -> str:
    score = f"a {objective.score_name} of {format_score(objective.score_sign * best.return_mean)}"
    if not best.rival:
        return f"{best.policy} has {score}."
    prefix = "Apart from optimal, " if any(result.planned for result in results) else ""
    runner_up_return = max(each.return_mean for each in results if each is not best and each.policy == best.rival)
    margin, (low, high) = best.return_mean - runner_up_return, best.margin_ci95
    if margin <= 1e-9 * abs(best.return_mean):
        return f"{prefix}{best.policy} and {best.rival} tie for first place, with {score}."
    sentence = f"{prefix}{best.policy} wins with {score}, ahead of {best.rival} by {margin:.3g}."
    if low > 0 and all(result.exact for result in results if result.policy in (best.policy, best.rival)):
        return f"{sentence} That is significant: the difference is exact."
    significance = "significant" if low > 0 else "not significant"
    return f"{sentence} That is {significance}: the paired 95% interval is {low:.3g} to {high:.3g}."


def _format_gap(objective: Objective, results: Sequence[Result], best: Result, bound: Bound) -> str:
    sign, optimal = objective.score_sign, next((result for result in results if result.planned), None)
    limit, direction = format_score(sign * bound.value), "above" if sign > 0 else "below"
    if optimal is None:
        claim = f"No policy can have a {objective.score_name} {direction} {limit}"
    elif bound.valid and bound.value - optimal.return_ci95[0] <= 1e-7 * abs(bound.value):
        claim = f"The best possible {objective.score_name} is {limit}"
    else:
        mean = optimal.return_mean
        score = format_score(sign * mean) + format_interval(optimal.return_ci95, mean, sign, mean)
        claim = f"optimal achieves {score}, and no policy can go {direction} {limit}"
    caveat = "" if bound.valid else ", up to the error of the model's branches"
    return f"{claim} (from {bound.method}{caveat}). {best.policy} is {compute_gap(best, bound):z.2%} from that bound."
