"""The offline page: the data from which its scripts compute the advisor's beliefs and advice."""

from typing import Any

import numpy as np

from ahtenv import InputError
from ahtenv.belief import safe_log
from ahtenv.models.gaussian import Gaussian
from ahtenv.models.setups import SetupCosts
from ahtenv.models.transitions import MarkovChain
from ahtenv.objectives import stopping, tracking
from ahtenv.objectives.decision_information import (
    INTERACTION_RANGE,
    INTERACTION_WEIGHT,
    JS_WEIGHT,
    compute_evidence_bounds,
    has_evidence_bounds,
)
from ahtenv.objectives.distortions import MeanSquare
from ahtenv.objectives.losses import LossMatrix, Penalty
from ahtenv.problem import Problem

from ..policy import Policy
from ..registry import get_policy_builders
from ..runs.lookahead import LookaheadPolicy
from ..runs.perceptron import Perceptron
from .labels import format_outcome_label, get_range
from .rendering import render_template

RULES = {  # by id, the names of the policies that templates/greedy.js implements
    "AHT-v0": ("js", "ejs"),
    "AHTStopping-v0": ("voi", "js", "decision-js", "ejs"),
    "AHTSwitching-v0": ("voi", "js", "decision-js", "ejs"),
    "Tracking-v0": ("myopic",),
}
OBJECTIVE_FIELDS = ("horizon", "max_error", "is_exhaustible", "energy_weight", "criterion", "discount")
RULE_FIELDS = ("stopping_risk", "switch_weight", "price")
MAX_TRACKING_EXPERIMENTS = (
    2 * tracking.CANDIDATE_COUNT
)  # with more, a run preselects candidates in an unspecified order
MAX_PAGE_ENTRIES = 1_000_000  # of the likelihood table or the transition matrix; about 20 MB


def check_page_support(problem: Problem) -> None:
    """Raise an `InputError` that gives the reason, unless the page's scripts implement `problem`."""
    model = problem.model
    if problem.env not in RULES:
        reason = f"the page computes the beliefs of {', '.join(RULES)}, and not those of {problem.env}"
    elif not isinstance(problem.objective.loss, Penalty | LossMatrix):
        reason = "the page has no inconclusive decision, which verify, threshold and detection need"
    elif (size := max(model.log_branches.size, model.moves * len(model.hypotheses) ** 2)) > MAX_PAGE_ENTRIES:
        reason = f"its model has {size:,} probabilities, and the limit is {MAX_PAGE_ENTRIES:,}"
    else:
        return
    raise InputError(f"This problem cannot be exported as a page: {reason}.")


def render_page(policy: Policy, title: str, policy_spec: str) -> str:
    """Return the HTML of the page that advises by `policy`, and shows `title` and `policy_spec`.

    The problem must pass `check_page_support`. Raises `InputError` if the scripts do not implement `policy`.
    """
    problem = policy.problem
    data = {
        "model": _describe_model(problem),
        "objective": _describe_objective(problem),
        "rule": _describe_rule(policy, policy_spec),
        "experiments": [_describe_experiment(problem, index) for index in range(len(problem.model.experiments))],
        "classes": problem.codec.marginal_names,
    }
    return render_template("page.html", data=data, title=title, policy=policy_spec)


def _describe_experiment(problem: Problem, index: int) -> dict[str, Any]:
    codec, is_idle = problem.codec, problem.codec.is_deferred(index)
    names = () if is_idle else codec.get_outcome_names(index)
    labels = [format_outcome_label(name, *get_range(codec, index, outcome)) for outcome, name in enumerate(names)]
    cuts = codec.cuts[index] if codec.cuts else ()
    return {"name": problem.actions[index], "outcomes": names, "labels": labels, "cuts": cuts, "is_idle": is_idle}


def _describe_model(problem: Problem) -> dict[str, Any]:
    model, context = problem.model, problem.context
    data: dict[str, Any] = {"prior": model.prior, "costs": model.costs, "once": context.once, "known": context.known}
    data |= {"log_branches": model.log_branches_by_outcome, "class_masks": model.class_masks}
    if has_evidence_bounds(model):
        data["evidence_bounds"] = [bounds.T for bounds in compute_evidence_bounds(model)]
    if isinstance(model, Gaussian):
        data |= {"means": model.means, "sds": model.sds}
    if isinstance(model.transition_model, MarkovChain):
        data["log_transition"] = safe_log(model.transition_model.transition_matrix.T)
    if isinstance(context, SetupCosts):
        data["setups"] = {"sets_flag": context.sets_flag, "keeps_flag": context.keeps_flag}
        data["setups"] |= {"switching_costs": context.switching_costs.T, "setup_costs": context.setup_costs.T}
    return data


def _describe_objective(problem: Problem) -> dict[str, Any]:
    objective, loss, count = problem.objective, problem.objective.loss, len(problem.model.hypotheses)
    data = {name: getattr(objective, name) for name in OBJECTIVE_FIELDS if hasattr(objective, name)}
    data |= {"kind": type(objective).__name__, "scale": loss.scale, "is_mean_square": isinstance(loss, MeanSquare)}
    data |= {"unit": objective.get_reward_unit(problem.model), "classes": loss.decision_classes, "js_weight": JS_WEIGHT}
    data |= {"interaction_weight": INTERACTION_WEIGHT, "interaction_range": INTERACTION_RANGE}
    if isinstance(loss, LossMatrix):
        truths, decisions = np.meshgrid(*map(np.arange, loss.loss.shape))
        data |= {"losses": loss.loss.T, "errors": loss.get_errors(decisions, truths)}
        count = len(decisions)
    return data | {"decisions": [problem.codec.format_decision(decision) for decision in range(count)]}


def _describe_rule(policy: Policy, policy_spec: str) -> dict[str, Any]:
    problem, rules = policy.problem, RULES[policy.problem.env]
    if isinstance(policy, LookaheadPolicy) and isinstance(policy.network, Perceptron):
        if problem.model.moves and len(problem.model.experiments) > MAX_TRACKING_EXPERIMENTS:
            limit = f"with more than {MAX_TRACKING_EXPERIMENTS} experiments, the page cannot select its candidates"
            raise InputError(f"The run {policy_spec} cannot be exported as a page: {limit}. Use --policy myopic.")
        data = {name: getattr(policy.lookahead, name) for name in ("gamma", "centre", "scale", "risk_unit")}
        data["layers"] = [{"weights": weights.T, "biases": biases} for weights, biases in policy.network.layers]
        data["rates"] = problem.objective.get_reward_rates(problem.model)
        return data | {"name": "dqn", "candidate_count": stopping.CANDIDATE_COUNT}
    for name in rules:
        if type(policy) is get_policy_builders(problem)[name]:
            return {"name": name} | {key: getattr(policy, key) for key in RULE_FIELDS if hasattr(policy, key)}
    raise InputError(
        f"The policy {policy_spec} cannot be exported as a page, which must advise after any history. "
        f"For {problem.env} it computes {', '.join(rules)}, and runs of --agent dqn. Choose one with --policy."
    )
