"""Calibration of a tracker's beliefs, by replaying windows that it was not fitted on.

Calibrating single windows is not enough. A subject who deviates from the model does so in every window, and
a filter counts each as new evidence. Tempering weakens that evidence, forgetting limits its accumulation, and
novelty restores some weight to a sensor that was not read at the previous step.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from ..core.arrays import Floats, Ints
from ..models.replay import Replay
from ..models.sensors import compute_exponents
from ..models.transitions import add_forgetting
from .estimates import MIN_TEMPERING

EPISODE_COUNT = 512  # per kind of schedule, over all replays
STEP_COUNT = 50
FORGETTING_CANDIDATES = (0.0, 0.2, 0.4)
MAX_NOVELTY = 10.0


class Calibration(NamedTuple):
    """The calibration arguments of WBAN-v0."""

    tempering: list[float]  # when 1, 2, … sensors are read
    novelty: float
    forgetting: float


class _Rollouts(NamedTuple):
    log_likelihoods: Floats  # (STEP_COUNT, n, M), at most 0
    truth: Ints  # (STEP_COUNT, n)
    sensor_counts: Ints  # (STEP_COUNT, n) sensors read
    novel_fractions: Floats  # (STEP_COUNT, n) the fraction of those that were not read at the previous step


def fit_calibration(replays: Sequence[Replay]) -> Calibration:
    """Return the setting with the least Brier score on `replays`, of those whose claimed error rate is the real one."""
    network, rng = replays[0].network, np.random.default_rng(0)
    counts = np.count_nonzero(network.samples, axis=1)
    constant = [_run_rollouts(replays, counts == count + 1, 1, rng) for count in range(counts.max())]
    varying = _run_rollouts(replays, (counts > 0) / np.bincount(counts)[counts] / 2.0**counts, STEP_COUNT, rng)

    def fit_with_forgetting(forgetting: float) -> tuple[float, Calibration]:
        transition = add_forgetting(network.transition_model.transition_matrix, forgetting)
        score = partial(_score_filter, network.prior, transition)
        tempering = [_find_root(partial(score, rollouts, novelty=1), MIN_TEMPERING, 1) for rollouts in constant]
        exponents = np.array(tempering)[varying.sensor_counts - 1]
        novelty = _find_root(partial(score, varying, exponents), 1, MAX_NOVELTY)
        brier_score = score(varying, exponents, novelty)[1]
        brier_score += np.mean([score(*pair, novelty)[1] for pair in zip(constant, tempering, strict=True)])
        padding = tempering[-1:] * (len(network.sensors) - len(tempering))  # for sensor counts above the budget
        return brier_score, Calibration(tempering + padding, novelty, forgetting)

    return min(map(fit_with_forgetting, FORGETTING_CANDIDATES))[1]


def _run_rollouts(replays: Sequence[Replay], weights: Floats, draw_count: int, rng: np.random.Generator) -> _Rollouts:
    """Each episode samples its experiment by the (K,) `weights`, `draw_count` times: 1 or STEP_COUNT."""
    count, batches = max(EPISODE_COUNT // len(replays), 16), []
    for world in replays:
        draws = rng.choice(len(weights), (draw_count, count), p=weights / weights.sum())
        schedule, trajectory = (
            np.broadcast_to(draws, (STEP_COUNT, count)),
            [world.sample_initial_state(rng.random(count))],
        )
        for _ in range(STEP_COUNT):
            trajectory.append(world.sample_next_state(trajectory[-1], rng.random(count)))
        hidden, experiments = np.vstack(trajectory[1:]), schedule.ravel()
        log_densities = world.network.compute_log_densities(experiments, world.get_readings(experiments, hidden))
        log_likelihoods = (log_densities - log_densities.max(axis=1, keepdims=True)).reshape(STEP_COUNT, count, -1)
        is_read = world.network.samples[schedule] > 0
        read_counts, novel_counts = is_read.sum(axis=2), (is_read & ~np.roll(is_read, 1, axis=0)).sum(axis=2)
        truth = world.get_truth(hidden).reshape(STEP_COUNT, count)
        batches.append((log_likelihoods, truth, read_counts, novel_counts / read_counts))
    return _Rollouts(*map(np.hstack, zip(*batches, strict=True)))


def _find_root(score: Callable[[float], tuple[float, float]], low: float, high: float) -> float:
    """Return the root of the increasing overconfidence `score(x)[0]` in [`low`, `high`], or the nearer bound."""
    if score(high)[0] <= 0:
        return float(high)
    if score(low)[0] >= 0:
        return float(low)
    return float(np.exp(brentq(lambda x: score(np.exp(x))[0], np.log(low), np.log(high), xtol=0.03)))


def _score_filter(
    prior: Floats, transition: Floats, rollouts: _Rollouts, tempering: Floats | float, novelty: float
) -> tuple[float, float]:
    """Return the overconfidence (real minus claimed error rate) and the Brier score of the filter on `rollouts`."""
    exponents = compute_exponents(tempering, novelty, rollouts.novel_fractions)[:, :, None]
    beliefs, belief = np.exp(np.maximum(exponents * rollouts.log_likelihoods, -300)), prior
    for likelihoods in beliefs:
        likelihoods *= belief @ transition
        belief = np.divide(likelihoods, likelihoods.sum(axis=1, keepdims=True), out=likelihoods)
    maxima, at_truth = beliefs.max(axis=2), np.take_along_axis(beliefs, rollouts.truth[:, :, None], axis=2)[:, :, 0]
    brier_score = 1 - 2 * at_truth.mean() + (beliefs**2).sum() / maxima.size
    return float(np.mean(maxima - (at_truth == maxima))), float(brier_score)
