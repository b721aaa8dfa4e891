"""Metrics of the threshold rule: rare wrong declarations by change of measure, and the exploration time."""

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ahtenv.core.arrays import Floats
from ahtenv.core.streams import Keys
from ahtenv.objectives.confidence import Confidence
from ahtenv.objectives.verification import INCONCLUSIVE, ThresholdRule, Verification, compute_log_odds
from ahtenv.problem import Problem

from ...estimation import exact
from ...estimation.estimator import Estimate, estimate_return, sample_episodes
from ...estimation.intervals import Z95
from ...estimation.rollouts import RolloutStep, run_rollouts
from ...estimation.scoring import is_belief_posterior
from ...policy import Policy


@dataclass(frozen=True)
class Certification(Estimate):
    """An `Estimate` with the metrics of the threshold rule."""

    metrics: dict[str, float] = field(default_factory=dict)


class WrongDeclarationRate(NamedTuple):
    """A probability and its 95% interval. The field names are the names of the metrics."""

    wrong_declaration: float
    wrong_low: float
    wrong_high: float


class DeclarationRecorder:
    """Collects (`episode_count`,) statistics from the rollouts of `policy`, whose loss is a `ThresholdRule`."""

    def __init__(self, policy: Policy, episode_count: int) -> None:
        self._policy = policy
        self.gains = np.zeros(episode_count)  # the true hypothesis's final Cᵢ(ρ) − Cᵢ(prior)
        # The exploration time is the step from which the truth's log-odds stay non-negative, or else horizon + 1.
        self.truth, self.decisions, self.exploration_times = np.zeros((3, episode_count), np.int64)

    def record_step(self, step: RolloutStep) -> None:
        """Update the statistics of the episodes in `step`."""
        rows, truth = step.rows, step.truth
        for state in (step.after,) if step.before.step[0] else (step.before, step.after):
            self.exploration_times[rows[compute_log_odds(state, truth) < -1e-12]] = state.step[0] + 1
        if step.done[0]:
            rule: Any = self._policy.problem.objective.loss
            decisions = self._policy.decide(step.after)
            self.decisions[rows] = rule.decide(step.after) if decisions is None else decisions
            is_supported = rule.prior[truth] > 0  # a `true_model` can draw a hypothesis with prior 0
            self.gains[rows[is_supported]] = rule.get_confidence_gain(step.after[is_supported], truth[is_supported])
            self.truth[rows] = truth

    def compute_metrics(self, target: int | None) -> dict[str, float]:
        """Return the mean gain and the decision rates over the episodes in which `target` is true, or over all."""
        rows = np.ones(len(self.truth), bool) if target is None else self.truth == target
        if not rows.any():
            return {}
        return {
            "confidence_gain": float(self.gains[rows].mean()),
            "correct_rate": float(np.mean(self.decisions[rows] == self.truth[rows])),
            "inconclusive_rate": float(np.mean(self.decisions[rows] == INCONCLUSIVE)),
        }


def estimate_wrong_rate(gains: Sequence[Floats], weights: Iterable[float], detection: float) -> WrongDeclarationRate:
    """Estimate Σᵢ `weights`ᵢ φᵢ, where φᵢ = P(declare i | not i) at the θ with P(declare i | i) = `detection`.

    `gains` holds the final gains G of episodes in which i is true. G is the log-likelihood ratio of i against
    the rest, so φ = E[exp(−G); G ≥ θ | i], and these episodes estimate it however small it is. Written as
    exp(−θ) (detection − E[max(0, 1 − exp(θ − G))]) it randomizes where G = θ, and is stationary in θ, so
    the variance of that one term determines the interval.
    """
    total, standard_errors = 0.0, []
    for sample, weight in zip(gains, weights, strict=True):
        threshold = _find_threshold(sample, detection)
        terms = -np.expm1(np.minimum(threshold - sample, 0))
        scale = weight * np.exp(-threshold)
        total += scale * max(detection - terms.mean(), 0)
        standard_errors.append(scale * terms.std() / np.sqrt(len(sample)))
    factor = np.exp(min(Z95 * np.linalg.norm(np.divide(standard_errors, total or 1)), 700))
    return WrongDeclarationRate(float(total), float(total / factor), float(min(total * factor, 1)))


def record_episodes(
    policy: Policy, keys: Keys, batch_size: int | None = None, truth: int | None = None
) -> DeclarationRecorder:
    """Run `policy` on `keys` and return the statistics. If `truth` is set, it is every episode's hypothesis."""
    if truth is not None:
        problem, policy = policy.problem, copy(policy)
        point_mass = (np.arange(len(problem.model.prior)) == truth).astype(float)
        policy.problem = replace(problem, true_model=replace(problem.model, prior=point_mass))
    recorder = DeclarationRecorder(policy, len(keys))
    for step in run_rollouts(policy, keys, batch_size):
        recorder.record_step(step)
    return recorder


def certify_policy(policy: Policy, keys: Keys, batch_size: int | None, budget: int) -> Estimate:
    """Return `estimate_return` of the same arguments, as a `Certification` if the loss is a `ThresholdRule`.

    With a target, sampled returns come from episodes conditioned on it, which need no control variates.
    """
    problem = policy.problem
    rule, horizon = problem.objective.loss, problem.objective.horizon
    if not isinstance(rule, ThresholdRule):
        return estimate_return(policy, keys, batch_size, budget)
    recorder = DeclarationRecorder(policy, len(keys))
    if rule.target is not None and allows_change_of_measure(problem):
        estimate, _ = sample_episodes(policy, keys, batch_size, on_step=recorder.record_step)
        conditional = record_episodes(policy, keys, batch_size, rule.target)
        estimate.totals[:, 0] = conditional.gains / horizon
        if enumeration := exact.enumerate_beliefs(policy, budget):
            estimate.totals[:], estimate = enumeration.totals, replace(estimate, slack=enumeration.slack)
        metrics = conditional.compute_metrics(rule.target)
        metrics["confidence_gain"] = float(estimate.returns.mean() * horizon)
        metrics |= estimate_wrong_rate([conditional.gains], [1.0], rule.detection)._asdict()
        metrics["needed_threshold"] = _find_threshold(conditional.gains, rule.detection)
    else:
        estimate = estimate_return(policy, keys, batch_size, budget, on_step=recorder.record_step)
        metrics = recorder.compute_metrics(rule.target)
        if allows_change_of_measure(problem):
            hypotheses = np.unique(recorder.truth)
            gains = [recorder.gains[recorder.truth == i] for i in hypotheses]
            metrics |= estimate_wrong_rate(gains, 1 - rule.prior[hypotheses], rule.detection)._asdict()
    metrics["exploration_time"] = float(np.minimum(recorder.exploration_times, horizon).mean())
    metrics["unsettled_rate"] = float(np.mean(recorder.exploration_times > horizon))
    return Certification(**vars(estimate), metrics=metrics)


def allows_change_of_measure(problem: Problem) -> bool:
    """Return whether the gain in `problem` is a likelihood ratio that determines the reward. If not, count errors."""
    return is_belief_posterior(problem) and type(problem.objective) in (Confidence, Verification)


def sample_verification_rates(policy: Policy, keys: Keys) -> Floats:
    """Return `policy`'s (episodes,) gain per step on `keys`, given the target. Its mean is the expected return."""
    if not allows_change_of_measure(policy.problem):
        return sample_episodes(policy, keys)[0].returns
    objective: Any = policy.problem.objective  # a Verification
    return record_episodes(policy, keys, truth=objective.target).gains / objective.horizon


def _find_threshold(gains: Floats, detection: float) -> float:
    return float(np.quantile(gains, 1 - detection, method="inverted_cdf"))
