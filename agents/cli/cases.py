"""`evaluate --cases`: policies on recorded rows."""

import warnings
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ahtenv import InputError
from ahtenv.core.validation import check_integer
from ahtenv.io.problem_files import read_problem_file
lazy from ahtenv.fitting.cases import read_cases
lazy from ahtenv.fitting.groups import is_dominated
lazy from ahtenv.fitting.replay import find_episode_starts
lazy from ahtenv.io.problem_schema import Layout
lazy from ahtenv.problem import Problem

lazy from ..estimation.cases import aggregate_by_group, estimate_on_cases
lazy from ..evaluation.comparison import Measurement, Result, compare_measurements
lazy from ..family_spec import get_family_spec
lazy from ..registry import make_policy


def add_arguments(parser: ArgumentParser) -> None:
    """Add --cases and --label to `parser`."""
    description = "replay the rows of this CSV or xlsx file, and report real accuracy and cost"
    parser.add_argument("--cases", type=Path, metavar="FILE", help=description)
    description = "the true hypothesis in --cases; by default from the problem file"
    parser.add_argument("--label", metavar="COLUMN", help=description)


def compare_on_cases(problem: Problem, specs: Sequence[str], arguments: Namespace) -> list[Result]:
    """Return a result for each policy in `specs` on `arguments.cases`. Raises `InputError` if `problem` has no replay.

    The samples behind the intervals are the groups, such as patients. If one group dominates they are the
    sequences, and if one sequence dominates too, the episodes.
    """
    if not get_family_spec(problem).replays_cases:
        raise InputError(f"--cases is for AHT-v0, AHTStopping-v0 and Tracking-v0, not {problem.env}.")
    if arguments.episodes is not None or arguments.precision is not None:
        raise InputError("--cases replays every row once, so omit --episodes and --precision.")
    layout = read_problem_file(Path(arguments.problem)).cases if arguments.problem else Layout()
    cases = read_cases(arguments.cases, problem, layout.model_copy(update={"label": arguments.label or layout.label}))
    if len(starts := find_episode_starts(problem, cases)) < 2:
        advice = f" Add rows, or use --set horizon={-(-len(cases) // 2)}." * problem.model.moves
        raise InputError(f"{arguments.cases} makes only one episode, and an interval needs two.{advice}")
    if not problem.model.moves and len(problem.context.once) < len(problem.model.experiments):
        message = "A row has one result for each test, so a repeat takes that of another row with the same label."
        warnings.warn(message, stacklevel=1)
    groups = next((ids for ids in (cases.groups[starts], cases.sequences[starts]) if not is_dominated(ids)), starts)
    if (group_count := len(set(groups.tolist()))) < len(starts):
        message = f"The {len(starts):,} episodes are not independent. The intervals count {group_count:,} groups."
        warnings.warn(message, stacklevel=1)
    policies, seed = [make_policy(spec, problem) for spec in specs], check_integer("seed", arguments.seed, 0)
    measurements = []
    for spec, policy in zip(specs, policies, strict=True):
        estimate = estimate_on_cases(policy, cases, seed)
        metrics = {
            "accuracy": 1 - float(estimate.errors.mean()),
            "claimed_accuracy": 1 - float(estimate.claimed_errors.mean()),
            "cost_of_tests": float(estimate.totals[:, 2].mean()),
        }
        estimate = aggregate_by_group(estimate, groups) if group_count < len(starts) else estimate
        measurements.append(Measurement(spec, estimate, metrics, policy.is_baseline))
    return [replace(result, episodes=len(starts)) for result in compare_measurements(problem, measurements)]
