"""What each family adds on the agents' side: baselines, metrics and curves."""

from argparse import Namespace
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from ahtenv import FAMILIES
from ahtenv.core.arrays import Floats
from ahtenv.core.streams import Keys
from ahtenv.objectives.fixed_confidence import FixedConfidence
from ahtenv.objectives.stopping import Stopping
from ahtenv.problem import Problem

from .baselines.verification import MIXTURE_LIMIT, get_mixture_cost
from .estimation.curves import Curve
from .estimation.estimator import Estimate, estimate_return, sample_returns
from .policy import Policy


def list_general_baselines(problem: Problem) -> list[str]:
    """Return the specs of the baselines for any model, and the tuned variants that apply to `problem`."""
    specs = ["random", "js", "ejs", "ope", "klz", "chernoff", "mgf", "two-phase"]
    greedy_names, is_mixture = ["js", "ejs", "klz", "mgf"], problem.model.class_masks is not None
    if is_mixture:  # the other rules would try to identify the component
        specs, greedy_names = ["random", "js"], ["js"]
    elif get_mixture_cost(problem) <= MIXTURE_LIMIT // 64:  # only where it is fast
        specs.append("two-phase-mixture")
    if problem.objective.loss.decision_classes is not None and not is_mixture:  # otherwise it equals js
        specs.append("decision-js")
        greedy_names.append("decision-js")
    if isinstance(problem.objective, Stopping) and (is_mixture or problem.context.once):
        specs.append("voi")
    if problem.context.has_extra_costs:  # this option tunes the threshold too
        specs += [f"{name}:switch_weight=tuned" for name in greedy_names]
    elif problem.objective.has_stop_action:
        specs += [f"{name}:threshold=tuned" for name in greedy_names]
    return specs


@dataclass(frozen=True)
class FamilySpec:
    """The agent-side configuration of one env id. The defaults apply to any model."""

    # Policy builders by name, in addition to the general ones. Each takes the problem, then its options.
    policies: Mapping[str, Callable[..., Policy]] = field(default_factory=dict)
    # The specs that `evaluate` compares by default.
    list_baselines: Callable[[Problem], list[str]] = list_general_baselines
    # The estimator: (policy, episode keys, batch size, enumeration budget).
    estimate_return: Callable[[Policy, Keys, int | None, int], Estimate] = estimate_return
    # The (episodes,) returns for validation during training, which should be fast to compute.
    sample_returns: Callable[[Policy, Keys], Floats] = sample_returns
    # Additional metrics: (policy, episode keys, the estimate on those episodes).
    compute_metrics: Callable[[Policy, Keys, Estimate], dict[str, float]] = lambda *_: {}
    # Additional curves: (problem, policy specs, episode count, seed).
    compute_curves: Callable[[Problem, Sequence[str], int, int], list[Curve]] = lambda *_: []
    # The specs that TensorBoard plots with the agent, among them the best baseline that is fast to tune. The first
    # also sets the learner's scale and budget, and the others are omitted where `list_baselines` omits them.
    reference_policies: tuple[str, ...] = ("ejs", "klz", "ope")
    describe_policies: tuple[str, ...] = ()  # what `ahtenv describe` compares; `reference_policies` if empty
    advisor_policy: str | None = None  # what `ahtenv advise` uses without a run; the first reference policy if None
    replays_cases: bool = False  # whether `--cases` applies: an experiment is a column, and a hypothesis a label
    budget_factor: float = 1.0  # multiplies the learner's default budget
    refused_agents: Mapping[str, str] = field(default_factory=dict)  # why `train` refuses each, by name
    # The spec of one problem, where its arguments change the fields above: (this spec, the problem).
    adapt_spec: Callable[[FamilySpec, Problem], FamilySpec] = lambda spec, _: spec
    # What `ahtenv advise` does with the options that name files: (id, env arguments, parsed command line).
    run_workflow: Callable[[str, dict[str, Any], Namespace], None] | None = None

    def get_advisor_policy(self) -> str:
        """Return the spec of the policy that `ahtenv advise` uses without a run."""
        return self.advisor_policy or self.reference_policies[0]


def get_family_spec(problem: Problem) -> FamilySpec:
    """Return the `FamilySpec` of `problem`, or the default one for a family from outside the package."""
    spec = load_family_spec(problem.env)
    return _adapt_specs(spec.adapt_spec(spec, problem), problem) if spec else FamilySpec()


def load_family_spec(env: str) -> FamilySpec | None:
    """Return the spec of the id `env` before it is adapted to a problem, or None if its family has no specs.

    The family in `ahtenv.families.NAME` has its specs in `ahtenv_agents.families.NAME.spec.SPECS`, by id.
    """
    builder = FAMILIES[env].build if env in FAMILIES else ""
    name = builder.removeprefix("ahtenv.families.").partition(".")[0]
    if not builder.startswith("ahtenv.families.") or not find_spec(f"{__package__}.families.{name}"):
        return None
    return import_module(f"{__package__}.families.{name}.spec").SPECS.get(env, FamilySpec())


def _adapt_specs(family: FamilySpec, problem: Problem) -> FamilySpec:
    """Return `family` with the tuning option that suits `problem`, and only the reference policies that apply to it."""
    option = "" if isinstance(problem.objective, FixedConfidence) else "threshold=tuned"
    option = "switch_weight=tuned" if problem.context.has_extra_costs else option

    def replace_option(specs: Sequence[str]) -> list[str]:
        return list(dict.fromkeys(spec.replace("threshold=tuned", option).rstrip(":,") for spec in specs))

    baselines = replace_option(family.list_baselines(problem))
    advisor_policy = family.advisor_policy and replace_option([family.advisor_policy])[0]
    if f"decision-{advisor_policy}" in baselines:  # the same rule, on the information that the decision needs
        advisor_policy = f"decision-{advisor_policy}"
    first_reference, *other_references = replace_option(family.reference_policies)
    describe_policies = replace_option(family.describe_policies)
    if "voi" in baselines:
        if len(problem.context.once) == len(problem.model.experiments):  # voi undervalues a repeatable test
            advisor_policy = "voi"
        other_references.append("voi")
        describe_policies = [spec for spec in describe_policies if spec.partition(":")[0] in baselines] + ["voi"]
        if first_reference not in baselines:
            first_reference, other_references = "voi", ["js"]
    return replace(
        family,
        list_baselines=lambda problem: replace_option(family.list_baselines(problem)),
        reference_policies=(first_reference, *(spec for spec in other_references if spec in baselines)),
        describe_policies=tuple(describe_policies),
        advisor_policy=advisor_policy,
    )
