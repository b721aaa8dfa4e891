"""Curves of the loss against the sample count, for problems with a fixed budget."""

from collections.abc import Sequence

import numpy as np

from ahtenv.core.arrays import Floats
from ahtenv.core.streams import Keys, Purpose, make_episode_keys
from ahtenv.problem import Problem

from ..estimation.curves import Curve, Point
from ..estimation.intervals import Limits, MeanEstimate
from ..estimation.scoring import get_decision_losses, get_error_loss, has_sampled_losses, run_rollouts_with_posterior
from ..policy import Policy
from ..registry import make_policy

POINT_COUNT = 12  # per curve
MAX_EPISODES = 400


def sample_losses_by_step(policy: Policy, keys: Keys, steps: Sequence[int]) -> Floats:
    """Return the (steps, episodes) loss on `keys` of the decision of `policy` after each of `steps` samples."""
    losses = np.zeros((len(steps), len(keys)))
    for step, posterior in run_rollouts_with_posterior(policy, keys):
        if (sample_count := step.after.step[0]) in steps:
            decisions = policy.decide(step.after)
            step_losses = get_decision_losses(policy.problem, step.after, decisions, posterior, step.truth)
            losses[steps.index(sample_count), step.rows] = step_losses
    return losses


def make_point(line: str, x: float, losses: Floats, limits: Limits = (0, 0)) -> Point:
    """Return the point of `line` at `x`: the mean of `losses`, with an interval whose upper tail has `limits`."""
    estimate = MeanEstimate.from_values(losses, above=limits)
    low, high = estimate.interval
    return Point(line, x, estimate.mean, max(low, 0.0), high)


def compute_error_curves(problem: Problem, specs: Sequence[str], episodes: int, seed: int) -> list[Curve]:
    """Return one curve of loss against samples, with a line for each of `specs`, from `episodes` of `seed`."""
    steps = (
        np.unique(np.ceil(np.arange(1, POINT_COUNT + 1) * problem.objective.horizon / POINT_COUNT)).astype(int).tolist()
    )
    keys, points = make_episode_keys(seed, min(episodes, MAX_EPISODES), Purpose.EVALUATION), []
    error_loss = get_error_loss(problem)
    limits = error_loss * has_sampled_losses(problem), error_loss
    for spec in specs:
        losses = sample_losses_by_step(make_policy(spec, problem), keys, steps)
        losses[losses < 1e-12 * problem.objective.loss.scale] = 0  # they would stretch the logarithmic axis
        points += [make_point(spec, step, row, limits) for step, row in zip(steps, losses, strict=True)]
    return [Curve("Error against samples", "samples", problem.objective.score_name, points, log_y=True)]
