"""PlumeSearch-v0: a moving agent finds a source from sparse odour hits."""

from math import exp

import numpy as np

from ...core.errors import InputError
from ...core.validation import MAX_STEPS, check_integer, check_number
from ...problem import Problem
from .codec import PlumeCodec
from .hits import HitDistribution
from .model import PlumeModel
from .objective import ReachSource

MAX_SIZE = 255
MAX_HIT_LEVELS = 16


def build_plume_search(
    *,
    size: int = 19,
    dispersion_length: float = 1.0,
    emission_rate: float = 1.0,
    hit_levels: int = 3,
    first_hit: int | None = None,
    max_steps: int | None = None,
) -> Problem:
    """Move to the source of an odour in as few steps as possible, guided by sparse hits."""
    size = check_integer("size", size, 3, MAX_SIZE)
    if size % 2 == 0:
        raise InputError(f"size must be odd, so that the grid has a centre cell, not {size}.")
    hits = HitDistribution(
        check_number("dispersion_length", dispersion_length, 1, 1000),
        check_number("emission_rate", emission_rate, 1e-3, 100),
        check_integer("hit_levels", hit_levels, 2, MAX_HIT_LEVELS),
    )
    if first_hit is None:
        first_hit_probabilities = hits.compute_first_hit_probabilities()
    else:
        level = min(check_integer("first_hit", first_hit), hits.hit_levels - 1)
        first_hit_probabilities = np.eye(hits.hit_levels - 1)[level - 1]
    model = PlumeModel.from_hits(size, hits, first_hit_probabilities)
    horizon = _get_step_limit(hits) if max_steps is None else check_integer("max_steps", max_steps, 1, MAX_STEPS)
    objective = ReachSource(horizon=horizon, position=model.position)
    return Problem(model, objective, context=model.position, codec=PlumeCodec(model))


def _get_step_limit(hits: HitDistribution) -> int:
    """Return 500 λ / √min(μ(λ), 1), which gives the step limits of Loisy and Eloy's two benchmark problems."""
    log_mean = min(float(hits.compute_log_means(hits.dispersion_length)), 0)
    return min(round(500 * hits.dispersion_length * exp(-log_mean / 2)), MAX_STEPS)
