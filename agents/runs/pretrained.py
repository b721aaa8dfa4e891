"""The pretrained agents: one packaged run directory for each id's default problem."""

from pathlib import Path

from ahtenv import InputError
from ahtenv.problem import Problem

from ..policy import Policy
from .directory import Run, find_matching_runs

PRETRAINED_DIRECTORY = Path(__file__).parents[1] / "pretrained"


def has_pretrained(problem: Problem) -> bool:
    """Whether a packaged run was trained on `problem`."""
    return bool(find_matching_runs(problem, PRETRAINED_DIRECTORY))


def load_pretrained_policy(problem: Problem) -> Policy:
    """Load the packaged DQN policy for `problem`. Raises `InputError` if there is none."""
    run, hint = Run(PRETRAINED_DIRECTORY / problem.env), "Train one with `ahtenv train`."
    if not run.weights.exists():
        raise InputError(f"There is no pretrained agent for {problem.env or 'this problem'}. {hint}")
    if differences := run.describe_differences(problem):
        raise InputError(f"The pretrained agent is for the default {problem.env}: {differences}. {hint}")
    return run.load_policy(problem)
