"""The `FamilySpec` of NoisySearch-v0."""

from typing import Any

from ahtenv.core.streams import Keys
from ahtenv.problem import Problem

from ...estimation.estimator import Estimate, estimate_return, sample_episodes
from ...evaluation.rates import compute_rate_metrics
from ...family_spec import FamilySpec
from ...policy import Policy
from .baselines import CyclicSweep, DyaPM, HiePM, MedianPM, NonAdaptive, SortPM, Sweep, ThreePhase

BASELINES = (SortPM, HiePM, DyaPM, MedianPM, ThreePhase, NonAdaptive, Sweep, CyclicSweep)
MANY_BINS = 1024  # from this bin count, control variates cost more time than the episodes that they save


def _list_baselines(problem: Problem[Any]) -> list[str]:
    """Return the search baselines that support the problem's queries, then the general ones, omitting slow ones."""
    is_small = len(problem.model.hypotheses) < MANY_BINS
    supported = [baseline for baseline in BASELINES if problem.model.queries in baseline.queries]
    names = [baseline.name for baseline in supported if is_small or not issubclass(baseline, Sweep)]
    return [*names, "js", "ejs", *["klz", "ope"] * is_small, "js:threshold=tuned"]


def _estimate_by_size(policy: Policy, keys: Keys, batch_size: int | None, budget: int) -> Estimate:
    """Call `estimate_return`, or with `MANY_BINS` or more only its Monte Carlo stage."""
    if len(policy.problem.model.hypotheses) >= MANY_BINS:
        return sample_episodes(policy, keys, batch_size)[0]
    return estimate_return(policy, keys, batch_size, budget)


SPEC = FamilySpec(
    policies={baseline.name: baseline for baseline in BASELINES},
    list_baselines=_list_baselines,
    estimate_return=_estimate_by_size,
    sample_returns=lambda policy, keys: _estimate_by_size(policy, keys, None, 0).returns,
    compute_metrics=compute_rate_metrics,
    reference_policies=("js", "ejs", "js:threshold=tuned"),
)
SPECS = {"NoisySearch-v0": SPEC}
