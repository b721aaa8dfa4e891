"""Max-min designs: distributions over experiments, by information per unit of `Model.costs`."""

from collections.abc import Callable, Sequence
from copy import copy
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from ahtenv.core.arrays import Floats, Ints
from ahtenv.information import entropy, maximin
from ahtenv.models.base import Model
from ahtenv.objectives.base import get_relative_costs

MAX_ITERATIONS = 60  # of cutting planes; the last design is used even if it has not converged
TOLERANCE = 1e-4  # on the relative gap
MIN_LIKELIHOOD = 1e-9  # replaces a zero likelihood, as in `Model.compute_divergences`


def replace_costs(model: Model, costs: ArrayLike) -> Model:
    """Return `model` with the K `costs`. Unlike `dataclasses.replace`, this keeps the cached branches."""
    result = copy(model)
    vars(result)["costs"] = np.array(costs)
    return result


@lru_cache(maxsize=4096)
def get_model_with_costs(model: Model, costs: tuple[float, ...]) -> Model:
    """Return `replace_costs(model, costs)`, as the same object for equal `costs`, so that its designs stay cached."""
    return replace_costs(model, costs)


@lru_cache(maxsize=4096)
def solve_verification_design(model: Model, leader: int) -> Floats:
    """Return Chernoff's (K,) α*, which maximises minⱼ Σᵤ α(u) D(pᵢ ‖ pⱼ) for i = `leader` (tutorial's μᵢ, eq. 60)."""
    return _to_frequencies(model, _solve_cost_fractions(model, model.compute_design_divergences(leader)))


@lru_cache(maxsize=4096)
def solve_exploration_design(model: Model) -> Floats:
    """Return (K,) μ₀, which maximises the smallest divergence over all pairs of hypotheses of `model` (eq. 59)."""

    def find_closest_alternative(i: int, design: Floats) -> Floats:
        divergences = model.compute_design_divergences(i)
        return divergences[:, (design @ divergences).argsort()[:1]]

    return _solve_by_cutting_planes(model, find_closest_alternative, np.flatnonzero(model.support).tolist())


@lru_cache(maxsize=4096)
def solve_mixture_design(model: Model, leaders: tuple[int, ...]) -> Floats:
    """Return (K,) ηᵢ for one of `leaders` (eq. 58), or η₀ for all (eq. 57), against any mixture of the others."""
    table, entropies, warm_starts = model.branches, entropy(model.branches), dict[int, Floats]()

    def find_closest_mixture(i: int, design: Floats) -> Floats:
        components = table[:, _get_alternatives(model, i)].transpose(1, 0, 2)  # (J, K, Y)
        if not len(components):
            return np.empty((len(table), 0))
        components = np.maximum(components, MIN_LIKELIHOOD).reshape(len(components), -1)
        target = (design[:, None] * table[:, i]).ravel()
        weights = 0.99 * warm_starts.get(i, 0) + np.full(len(components), 0.01 / len(components))
        for _ in range(200):  # EM, because minimising this divergence is fitting mixture weights
            weights = weights * (components @ (target / (weights @ components)) / design.sum())
        warm_starts[i] = weights
        log_mixture = np.log(weights @ components).reshape(len(table), -1)
        return np.maximum(-entropies[:, i] - (table[:, i] * log_mixture).sum(axis=1), 0)[:, None]

    return _solve_by_cutting_planes(model, find_closest_mixture, leaders)


def _solve_by_cutting_planes(model: Model, find_cut: Callable[[int, Floats], Floats], leaders: Sequence[int]) -> Floats:
    """Solve a game with too many alternatives to list. `find_cut(i, design)` gives the closest one's (K, 1) column."""
    costs = get_relative_costs(model.costs)
    cost_fractions, columns = np.full(len(costs), 1 / len(costs)), np.empty((len(costs), 0))
    for _ in range(MAX_ITERATIONS):
        design = cost_fractions / costs
        cuts = np.hstack([find_cut(i, design) for i in leaders])
        if not cuts.size or (columns.size and (design @ cuts).min() >= (1 - TOLERANCE) * (design @ columns).min()):
            break
        columns = np.hstack([columns, cuts[:, (design @ cuts).argsort()[:32]]])
        cost_fractions = _solve_cost_fractions(model, columns)
    return _to_frequencies(model, cost_fractions)


@lru_cache(maxsize=4096)
def _get_alternatives(model: Model, leader: int) -> Ints:
    """Return the hypotheses that are possible and distinguishable from `leader`."""
    return np.flatnonzero(model.support & (model.compute_divergences(leader).max(axis=0) > 1e-14))


def _solve_cost_fractions(model: Model, divergences: Floats) -> Floats:
    """Return each experiment's (K,) fraction of the total cost, in the max-min design for (K, J) `divergences`."""
    if not divergences.size:
        return np.full(len(divergences), 1 / len(divergences))
    return maximin(divergences / get_relative_costs(model.costs)[:, None]).experiments


def _to_frequencies(model: Model, cost_fractions: Floats) -> Floats:
    counts = np.where(cost_fractions > 1e-12, cost_fractions, 0) / get_relative_costs(model.costs)
    return counts / counts.sum()
