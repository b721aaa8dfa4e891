"""A grid on the belief's log-odds, and the interpolation of any belief between its points.

A point consists of a leader, its log-odds, a runner-up, and each other hypothesis's depth log(ρ_runner-up / ρⱼ).
The ratios among the rivals are therefore resolved however close the leader's belief is to 1.
"""

from dataclasses import dataclass
from math import exp, inf, log

import numpy as np

from ahtenv.belief import State
from ahtenv.core.arrays import Floats, Ints, compile_kernel
from ahtenv.objectives.base import get_positive_costs
from ahtenv.objectives.confidence import Confidence
from ahtenv.objectives.fixed_confidence import get_stopping_odds
from ahtenv.problem import Problem

from .closed_form import get_verified_hypothesis

MAX_LOG_ODDS = 200.0  # the last level of the log-odds, which represents probability 1
MAX_DEPTH = 600.0  # the last level of a depth, which represents probability 0
MAX_LEVELS = 3000
EFFECTIVE_HORIZON = 100  # a longer horizon does not widen the grid


@dataclass(frozen=True, eq=False)
class Grid:
    """The Cartesian product of the leader, the runner-up, m − 2 depths and the log-odds."""

    support: Ints  # (m,) the hypotheses that the grid spans
    odds: Floats  # the levels of the leader's log-odds, ascending from −log(m − 1) to MAX_LOG_ODDS
    depths: Floats  # the levels of each depth, ascending from 0 to MAX_DEPTH
    anchor: int = -1  # if not −1, the index in `support` of a hypothesis that is always treated as the leader

    @property
    def size(self) -> int:
        m = len(self.support)
        return (m if self.anchor < 0 else 1) * (m - 1) * len(self.depths) ** (m - 2) * len(self.odds)

    def make_states(self, problem: Problem, indices: Ints) -> tuple[State, Ints]:
        """Return the states of `problem` at the (n,) grid `indices`, at step 0, and their (n,) grid leaders."""
        m, count, rows = len(self.support), len(indices), np.arange(len(indices))
        quotients, levels = np.divmod(indices, len(self.odds))
        log_ratios = np.empty((count, m - 2))
        for column in range(m - 2):
            quotients, depth_levels = np.divmod(quotients, len(self.depths))
            log_ratios[:, column] = -self.depths[depth_levels]
        leader, runner_up = np.divmod(quotients, m - 1)
        leader += max(self.anchor, 0)
        runner_up += runner_up >= leader
        logits, has_depth = np.zeros((count, m)), np.ones((count, m), bool)
        has_depth[rows, leader] = has_depth[rows, runner_up] = False
        logits[has_depth] = log_ratios.ravel()
        logits[rows, leader] = self.odds[levels] + np.log1p(np.exp(log_ratios).sum(axis=1))
        log_weights, steps = np.full((count, len(problem.model.hypotheses)), -np.inf), np.zeros(count, np.int64)
        log_weights[:, self.support] = logits
        return problem.updater.create_state(problem.model, problem.context, log_weights, steps), self.support[leader]

    def locate_corners(self, state: State, is_smooth: bool = False) -> tuple[Ints, Floats]:
        """Return (n, 2 (m − 1)) grid indices, and the weights with which they average to the beliefs of `state`.

        A convex function then never exceeds its interpolation. If `is_smooth`, the weights are linear in the
        logarithms instead, which approximates a value function better but gives no bound.
        """
        log_belief = state.log_belief.take(self.support, axis=1)
        return _locate_corners(log_belief, self.odds, self.depths, self.anchor, is_smooth)


def get_grid_support(problem: Problem) -> Ints:
    """Return the hypotheses that a grid for `problem` spans. Only confidence must exclude the impossible ones."""
    return np.flatnonzero(problem.model.support | (not isinstance(problem.objective, Confidence)))


def make_sized_grid(problem: Problem, point_count: float) -> Grid:
    """Return a grid for `problem` with approximately `point_count` points."""
    support, target = get_grid_support(problem), get_verified_hypothesis(problem)
    m = len(support)
    if target is not None:  # the gain is ρᵢ times a function of the rivals alone
        depths = _make_depths(problem, _clip_level_count((point_count / (m - 1)) ** (1 / max(m - 2, 1))))
        return Grid(support, np.array([MAX_LOG_ODDS]), depths, support.tolist().index(target))
    # These ratios of depth levels to odds levels gave the tightest bounds.
    ratio = 8.0 if isinstance(problem.objective, Confidence) else 0.25 if problem.objective.is_sequential else 0.6
    odds_count = (point_count / (m * (m - 1) * ratio ** (m - 2))) ** (1 / (m - 1))
    return make_grid(problem, _clip_level_count(odds_count), _clip_level_count(odds_count * ratio))


def make_grid(problem: Problem, odds_count: int, depth_count: int) -> Grid:
    """Return a grid for `problem` with `odds_count` levels of the log-odds and `depth_count` of each depth."""
    support = get_grid_support(problem)
    if problem.objective.is_sequential:
        levels = np.linspace(-np.log(len(support) - 1), _get_stopping_log_odds(problem), odds_count - 1)
    else:  # the value's curvature decreases with the leader's error probability
        errors = (1 - 1 / len(support)) * _make_cubic_decay(odds_count - 1)
        levels = np.log((1 - errors) / errors)
    return Grid(support, np.append(levels, MAX_LOG_ODDS), _make_depths(problem, depth_count))


def _make_depths(problem: Problem, count: int) -> Floats:
    model, objective = problem.model, problem.objective
    if isinstance(objective, Confidence):  # a deep rival matters again once the others are equally unlikely
        rate = max(model.compute_divergences(i)[:, model.support].max() for i in get_grid_support(problem).tolist())
        max_depth = min(0.7 * float(rate) * min(objective.horizon, EFFECTIVE_HORIZON) + 6, 250.0)
        scale = max_depth / 8
    elif objective.is_sequential:
        max_depth, scale = _get_stopping_log_odds(problem) + 1, 2.0
    else:
        return np.append(-np.log(_make_cubic_decay(count - 1)), MAX_DEPTH)
    return np.append(scale * np.expm1(np.linspace(0, np.log1p(max_depth / scale), count - 1)), MAX_DEPTH)


def _get_stopping_log_odds(problem: Problem) -> float:
    """Return log-odds above which the risk is less than the cost of any experiment, or `max_error` is met."""
    odds = get_stopping_odds(problem.objective, float(get_positive_costs(problem.model.costs).min()))
    return float(min(np.log1p(odds), 40)) + 0.1


def _make_cubic_decay(count: int) -> Floats:
    return (1 - np.arange(count) / count) ** 3


def _clip_level_count(count: float) -> int:
    return int(np.clip(count, 4, MAX_LEVELS))


@compile_kernel
def _locate_corners(
    log_belief: Floats, odds: Floats, depths: Floats, anchor: int, is_smooth: bool
) -> tuple[Ints, Floats]:
    count, m = log_belief.shape
    indices, weights = np.empty((count, 2 * m - 2), np.int64), np.empty((count, 2 * m - 2))
    errors, masses = 1 / (1 + np.exp(odds)), np.exp(-depths)
    fractions, strides, mass_steps = np.zeros(m - 1), np.zeros(m - 1, np.int64), np.zeros(m - 1)
    for row in range(count):
        z, leader = log_belief[row], max(anchor, 0)
        for i in range(m if anchor < 0 else 0):
            leader = i if z[i] > z[leader] else leader
        runner_up = 1 if leader == 0 else 0
        for i in range(m):
            runner_up = i if i != leader and z[i] > z[runner_up] else runner_up

        # The rivals, by Freudenthal's triangulation: from the cell's corner with the least mass, raise one
        # rival at a time, in descending order of the fraction of the way to its next level.
        index, stride, total_mass, corner_mass, sorted_count = 0, len(odds), 1.0, 1.0, 0
        for i in range(m):
            if i in (leader, runner_up):
                continue
            depth = z[runner_up] - z[i] if z[i] > -inf else inf
            k, mass = min(_find_level(depths, depth), len(depths) - 2), exp(-depth)
            if not is_smooth:
                fraction = max(mass - masses[k + 1], 0.0) / (masses[k] - masses[k + 1])
            elif k < len(depths) - 2:
                fraction = (depths[k + 1] - depth) / (depths[k + 1] - depths[k])
            else:
                fraction = 1.0 if depth < MAX_DEPTH / 2 else 0.0
            j = sorted_count
            while j > 0 and fractions[j - 1] < fraction:
                fractions[j], strides[j], mass_steps[j] = fractions[j - 1], strides[j - 1], mass_steps[j - 1]
                j -= 1
            fractions[j], strides[j], mass_steps[j] = fraction, stride, masses[k] - masses[k + 1]
            index, total_mass, corner_mass = index + (k + 1) * stride, total_mass + mass, corner_mass + masses[k + 1]
            stride, sorted_count = stride * len(depths), sorted_count + 1
        index += ((leader if anchor < 0 else 0) * (m - 1) + runner_up - (runner_up > leader)) * stride

        # The leader, between two levels of its error. A single level is probability 1, scaled by its belief.
        log_odds = z[leader] - z[runner_up] - log(total_mass) if z[runner_up] > -inf else inf
        level = max(min(_find_level(odds, log_odds), len(odds) - 2), 0)
        if len(odds) == 1:
            lower, upper, level_step = exp(z[leader]), 0.0, 0
        else:
            if is_smooth and level < len(odds) - 2:
                lower = (odds[level + 1] - log_odds) / (odds[level + 1] - odds[level])
            else:
                lower = (1 / (1 + exp(log_odds)) - errors[level + 1]) / (errors[level] - errors[level + 1])
            lower = min(max(lower, 0.0), 1.0)
            upper, level_step = 1 - lower, 1

        previous_fraction = 1.0
        for corner in range(m - 1):
            fraction = fractions[corner] if corner < m - 2 else 0.0
            weight = (previous_fraction - fraction) * (1.0 if is_smooth else corner_mass / total_mass)
            indices[row, 2 * corner], indices[row, 2 * corner + 1] = index + level, index + level + level_step
            weights[row, 2 * corner], weights[row, 2 * corner + 1] = weight * lower, weight * upper
            index, corner_mass, previous_fraction = index - strides[corner], corner_mass + mass_steps[corner], fraction
    return indices, weights


@compile_kernel
def _find_level(levels: Floats, value: float) -> int:
    """Return the index of the last of the ascending `levels` that is at most `value`, or 0, by branchless search."""
    low, span = 0, len(levels)
    while span > 1:
        half = span // 2
        low += half * (levels[low + half] <= value)
        span -= half
    return low
