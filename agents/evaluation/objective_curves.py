"""The curves of an objective: confidence rate against the horizon, error against cost, and the ROC."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import copy

import numpy as np

from ahtenv import InputError
from ahtenv.core.arrays import Floats, Ints
from ahtenv.core.streams import Keys, Purpose, make_episode_keys
from ahtenv.core.thresholds import StoppingPoint, sweep_thresholds
from ahtenv.information import maximin, roc
from ahtenv.objectives.confidence import Confidence
from ahtenv.objectives.verification import compute_log_odds
from ahtenv.problem import Problem

from ..baselines.base import Baseline
from ..baselines.classical import ClassicalTest
from ..estimation.curves import Curve, Point
from ..estimation.intervals import MeanEstimate, compute_rate_interval
from ..estimation.rollouts import run_rollouts
from ..estimation.scoring import is_belief_posterior
from ..planning.closed_form import get_verified_hypothesis
from ..policy import Policy
from .comparison import Result

HORIZON_COUNT = 50  # points on a confidence curve
MAX_HYPOTHESIS_CURVES = 6
THRESHOLD_COUNT = 10
MAX_CURVE_EPISODES = 10_000

type _Entries = Sequence[tuple[Result, Policy]]


def compute_objective_curves(
    problem: Problem, results: Sequence[Result], policies: Sequence[Policy], seed: int
) -> list[Curve]:
    """Return the curves of `policies` for the objective of `problem`, on a prefix of the episodes of `results`."""
    episode_count, entries = results[0].episodes, list(zip(results, policies, strict=True))
    min_count = min(episode_count, 500 if len(problem.model.hypotheses) < 1024 else 100)

    def make_keys(count: int) -> Keys:
        return make_episode_keys(seed, int(np.clip(count, min_count, MAX_CURVE_EPISODES)), Purpose.EVALUATION)

    if isinstance(problem.objective, Confidence):
        return _compute_confidence_curves(problem, entries, make_keys(episode_count // 2))
    if problem.objective.has_stop_action:
        return [_compute_error_curve(problem, entries, make_keys(episode_count // 5)), _compute_roc(problem, entries)]
    return []


def _compute_confidence_curves(problem: Problem, entries: _Entries, keys: Keys) -> list[Curve]:
    model, horizon, target = problem.model, problem.objective.horizon, get_verified_hypothesis(problem)
    horizons = np.unique(np.linspace(1, horizon, HORIZON_COUNT).round().astype(np.int64))
    samples = [(result.policy, *_sample_confidence_rates(policy, keys, horizons)) for result, policy in entries]
    note = f"Each policy after n of its {horizon:,} experiments, on {len(keys):,} episodes. D* is the long-run limit."

    def build_curve(hypothesis: int | None, limit: float | None) -> Curve:
        points = []
        for name, confidence_rates, log_odds_rates, truths in samples:
            rates = confidence_rates if hypothesis is None else log_odds_rates[truths == hypothesis]
            for n, column in zip(horizons.tolist(), rates.T, strict=True):
                if len(column) > 1:
                    points.append(Point(name, n, float(column.mean()), *MeanEstimate.from_values(column).interval))
        title = "Confidence rate" if hypothesis is None else f"Confidence rate, given {model.hypotheses[hypothesis]}"
        levels = () if limit is None else (("D*", limit),)
        return Curve(title, "horizon n", "confidence rate (nats per step)", points, levels=levels, note=note)

    def compute_limit(hypothesis: int) -> float:
        divergences = model.compute_design_divergences(hypothesis)
        return maximin(divergences).value if divergences.size else 0.0

    if target is not None:
        return [build_curve(target, compute_limit(target))]
    if model.support.sum() > MAX_HYPOTHESIS_CURVES:
        return [build_curve(None, None)]
    limits = {i: compute_limit(i) for i in np.flatnonzero(model.support).tolist()}
    mean_limit = sum(model.prior[i] * limit for i, limit in limits.items())
    return [build_curve(None, mean_limit), *(build_curve(i, limit) for i, limit in limits.items())]


def _sample_confidence_rates(policy: Policy, keys: Keys, horizons: Ints) -> tuple[Floats, Floats, Ints]:
    """Return the (episodes, horizons) gains per step in C(ρ) and in the truth's log-odds, and (episodes,) truths."""
    confidence_rates, log_odds_rates = np.zeros((2, len(keys), len(horizons)))
    truths, start = np.zeros(len(keys), np.int64), policy.problem.start()
    for step in run_rollouts(policy, keys):
        if (n := step.after.step[0]) in horizons:
            column, truths[step.rows] = horizons.searchsorted(n), step.truth
            prior_log_odds = compute_log_odds(policy.problem.start(len(step.rows)), step.truth)
            confidence_rates[step.rows, column] = (step.after.confidence - start.confidence[0]) / n
            log_odds_rates[step.rows, column] = (compute_log_odds(step.after, step.truth) - prior_log_odds) / n
    return confidence_rates, log_odds_rates, truths


def _compute_error_curve(problem: Problem, entries: _Entries, keys: Keys) -> Curve:
    """Return a line for each baseline that has a stopping threshold, and a point for each other policy."""
    points, swept_rules, is_posterior = list[Point](), set(), is_belief_posterior(problem)
    for result, policy in entries:
        rule = type(policy), result.policy.replace("threshold=tuned", "").rstrip(":,")
        has_threshold = type(policy).probabilities is Baseline.probabilities and type(policy).decide is Policy.decide
        is_sweepable = has_threshold and rule not in swept_rules and not problem.updater.is_approximate
        if isinstance(policy, Baseline) and is_sweepable:
            swept_rules.add(rule)
            points += _sweep_stopping_risk(result.policy, policy, keys)
        elif is_posterior:
            points.append(Point(result.policy, result.cost_mean, result.claimed_error_rate, np.nan, np.nan))
        else:
            points.append(Point(result.policy, result.cost_mean, result.error_rate, *result.error_ci95))
    note = f"Lines vary a baseline's stopping threshold, on {len(keys):,} episodes. " * bool(swept_rules)
    note += "Errors are posterior probabilities, which have the observed errors' mean and less variance." * is_posterior
    return Curve("Error against cost", "cost of the experiments", "error rate", points, log_y=True, note=note)


def _sweep_stopping_risk(name: str, policy: Baseline, keys: Keys) -> Iterator[Point]:
    """Yield a point per threshold from one rollout to the lowest risk, cut where it first crosses each higher one."""
    problem, loss = policy.problem, policy.problem.objective.loss
    if not (initial_regret := loss.compute_regret(problem.start())[0]):
        return
    policy = copy(policy)
    policy.stopping_risk = min(problem.objective.get_reward_unit(problem.model), initial_regret) / 8
    risks = np.geomspace(initial_regret, policy.stopping_risk, THRESHOLD_COUNT + 1)[1:]
    total_costs, stopping_points, is_posterior = np.zeros(len(keys)), [], is_belief_posterior(problem)
    for step in run_rollouts(policy, keys):
        state, decisions = step.after, loss.decide(step.after)
        errors = loss.get_claimed_errors(state, decisions) if is_posterior else loss.get_errors(decisions, step.truth)
        total_costs[step.rows] += problem.get_costs(step.before, step.actions)
        regrets = np.where(step.done, -np.inf, loss.compute_regret(state))
        stopping_points.append(StoppingPoint(step.rows, regrets, np.column_stack([total_costs[step.rows], errors])))
    for risk, costs, errors in zip(risks, *sweep_thresholds(risks, stopping_points, len(keys)).T, strict=True):
        low, high = MeanEstimate.from_values(errors).interval if is_posterior else compute_rate_interval(errors)
        setting = f"threshold={1 - risk / loss.scale:.10g}"
        yield Point(name, float(costs.mean()), float(errors.mean()), max(low, 0.0), high, setting)


def _compute_roc(problem: Problem, entries: _Entries) -> Curve:
    """Return a point for each binary classical test, and the ROC of a fixed sample of the same mean size."""
    model, points, designs = problem.model, [], set()
    for result, policy in entries:
        if isinstance(policy, ClassicalTest) and {"false_alarm", "detection"} <= (metrics := result.measures).keys():
            points.append(Point(result.policy, metrics["false_alarm"], metrics["detection"], np.nan, np.nan))
            experiment = 0 if len(model.experiments) == 1 else policy.experiment
            if experiment is not None and model.is_discrete and is_belief_posterior(problem):
                designs.add((experiment, max(round(result.steps_mean), 1)))
    for experiment, sample_count in sorted(designs):
        with suppress(InputError):  # too many likelihood ratios to enumerate
            curve = roc(model.branches[experiment, 0], model.branches[experiment, 1], sample_count)
            vertices = zip(curve.false_alarm.tolist(), curve.detection.tolist(), strict=True)
            points += [Point(f"{sample_count} × {model.experiments[experiment]}", x, y, y, y) for x, y in vertices]
    note = "Lines are exact: the likelihood-ratio tests on a fixed sample, with randomisation between vertices."
    return Curve("ROC", "false-alarm probability", "detection probability", points, note=note)
