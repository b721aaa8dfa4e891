"""The `FamilySpec` of SourceLocalization-v0."""

from ahtenv.core.arrays import Floats
from ahtenv.core.streams import Keys
from ahtenv.families.localization.source_sets import SourceSetModel

from ...baselines.variance import LeastVariance
from ...estimation.estimator import Estimate, estimate_return, sample_episodes, sample_returns
from ...evaluation.error_curves import compute_error_curves
from ...family_spec import FamilySpec
from ...policy import Policy
from .baselines import UCB, ExploreThenCommit, Greedy, Passive


def _estimate_return(policy: Policy, keys: Keys, batch_size: int | None, budget: int) -> Estimate:
    """With several sources, omit the control variates, which would match 13 more beliefs in every step."""
    if isinstance(policy.problem.model, SourceSetModel):
        return sample_episodes(policy, keys, batch_size)[0]
    return estimate_return(policy, keys, batch_size, budget)


def _sample_returns(policy: Policy, keys: Keys) -> Floats:
    if isinstance(policy.problem.model, SourceSetModel):
        return sample_episodes(policy, keys)[0].returns
    return sample_returns(policy, keys)


SPEC = FamilySpec(
    policies={"myopic": LeastVariance, "ucb": UCB, "greedy": Greedy, "passive": Passive, "etc": ExploreThenCommit},
    list_baselines=lambda problem: ["random", "js", "ejs", "myopic", "passive", "etc", "greedy", "ucb"],
    estimate_return=_estimate_return,
    sample_returns=_sample_returns,
    compute_curves=compute_error_curves,
    reference_policies=("js",),
    # Good policies differ by 1%, and a rare episode that locates the source late has ten times the mean loss.
    budget_factor=2.0,
)
SPECS = {"SourceLocalization-v0": SPEC}
