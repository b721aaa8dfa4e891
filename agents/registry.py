"""The policy registry: building a policy from its specification."""

import inspect
import os
import re
from collections.abc import Callable
from copy import copy
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

from ahtenv import InputError
from ahtenv.core.validation import check_choice
from ahtenv.problem import Problem

from .baselines.classical import CLASSICAL_TESTS
from .baselines.greedy import EJS, JS, DecisionJS, Random
from .baselines.mgf import MGF
from .baselines.rollout import DEFAULT_SIMULATIONS, Rollout, check_supported, is_rollout_affordable
from .baselines.selection import select_best_policy
from .baselines.value import ValueOfInformation
from .baselines.verification import KLZ, OPE, Chernoff, TwoPhase, TwoPhaseMixture
from .external_policy import Agent, adapt_agent, import_policy
from .family_spec import get_family_spec
from .options import parse_options
from .planning.optimal import Optimal
from .policy import Policy, check_requirement
from .runs.directory import Run
from .runs.pretrained import load_pretrained_policy
lazy from .sb3_policy import load_sb3_policy

type SpecKind = Literal["name", "run", "zip", "object"]

GREEDY_RULES = ("js", "ejs", "klz", "mgf", "decision-js", "myopic", "uncertainty-gate")


def build_rollout(problem: Problem, base: str | None = None, simulations: int = DEFAULT_SIMULATIONS) -> Policy:
    """Return `Rollout` over the policy spec `base`: by default the best of the greedy baselines of `problem`."""
    check_supported(problem)
    if base is not None:
        return Rollout(make_policy(str(base), problem), simulations)
    baselines = get_family_spec(problem).list_baselines(problem)
    # A rule's tuned spec is listed after its plain one, and replaces it here.
    specs = {name: spec for spec in baselines if (name := spec.partition(":")[0]) in GREEDY_RULES}
    check_requirement(bool(specs), "rollout", "the option base, since this problem has no greedy baseline")
    return Rollout(select_best_policy([make_policy(spec, problem) for spec in specs.values()]), simulations)


def list_default_baselines(problem: Problem) -> list[str]:
    """Return the specs that comparisons on `problem` include by default: the family's, and `rollout` if it is fast."""
    specs = get_family_spec(problem).list_baselines(problem)
    has_greedy_rule = any(spec.partition(":")[0] in GREEDY_RULES for spec in specs)
    return specs + ["rollout"] * (has_greedy_rule and is_rollout_affordable(problem))


POLICIES: dict[str, Callable[..., Policy]] = {
    "random": Random,
    "js": JS,
    "ejs": EJS,
    "decision-js": DecisionJS,
    "voi": ValueOfInformation,
    "ope": OPE,
    "klz": KLZ,
    "chernoff": Chernoff,
    "mgf": MGF,
    "two-phase": TwoPhase,
    "two-phase-mixture": TwoPhaseMixture,
    **CLASSICAL_TESTS,
    "rollout": build_rollout,
    "optimal": Optimal,
    "pretrained": load_pretrained_policy,
}


def get_policy_builders(problem: Problem) -> dict[str, Callable[..., Policy]]:
    """Return the builders of the general policies and of the family of `problem`, by name."""
    return {**POLICIES, **get_family_spec(problem).policies}


def parse_policy_spec(spec: str | os.PathLike[str], problem: Problem) -> tuple[SpecKind, str, str]:
    """Return the kind of `spec`, its name or path, and its "key=value,…". Raises `InputError` for an unknown name."""
    builders, text = get_policy_builders(problem), os.fspath(spec)
    prefix, _, pairs = text.partition(":")
    name = prefix.strip().lower()
    if zip_match := re.fullmatch(r"(.+?\.zip)(?::(.*=.*))?", text, re.IGNORECASE):
        return "zip", zip_match[1], zip_match[2] or ""
    if not isinstance(spec, str) or (name not in builders and (os.sep in text or Path(text).exists())):
        return "run", text, ""
    if name not in builders and re.fullmatch(r"[\w.]+:[\w.]+", text):
        return "object", text, ""
    return "name", check_choice("policy", name, builders), pairs


def make_policy(spec: str | os.PathLike[str] | Agent, problem: Problem) -> Policy:
    """Build the policy `spec` for `problem`. Raises `InputError` if it is unknown or incompatible.

    `spec` is a name, "name:key=value,…", a run directory, "module:object", an SB3 zip file or an `Agent`.
    """
    if not isinstance(problem, Problem):
        raise InputError("make_policy needs a problem: ahtenv.make_problem(...), or env.unwrapped.problem.")
    if not isinstance(spec, str | os.PathLike):
        return adapt_agent(spec, problem, type(spec).__name__)
    kind, name, pairs = parse_policy_spec(spec, problem)
    if kind == "zip":
        return load_sb3_policy(problem, Path(name), **_parse_policy_options(kind, pairs, load_sb3_policy, start=2))
    if kind == "run":
        return Run(Path(name)).load_policy(problem)
    if kind == "object":
        return import_policy(name, problem)
    build = get_policy_builders(problem)[name]
    if not ("tuned" in pairs or name in ("uncertainty-gate", "rollout")):
        return _build_policy(build, problem, name, pairs)
    policy = copy(_build_tuned_policy(build, problem, name, pairs))
    Policy.__init__(policy, problem)  # each copy has its own generator
    return policy


def _build_policy(build: Callable[..., Policy], problem: Problem, name: str, pairs: str) -> Policy:
    return build(problem, **_parse_policy_options(name, pairs, build))


_build_tuned_policy = lru_cache(maxsize=16)(_build_policy)  # a comparison, its curves and its report each need them


def _parse_policy_options(name: str, pairs: str, build: Callable[..., Policy], start: int = 1) -> dict[str, Any]:
    """Parse "key=value,…". Each key must be a parameter of `build`, at index `start` or later."""
    options = parse_options(filter(None, pairs.split(",")))
    for option in options:
        check_choice(f"{name} option", option, list(inspect.signature(build).parameters)[start:])
    return options
