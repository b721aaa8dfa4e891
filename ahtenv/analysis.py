"""Static analysis of a model's likelihoods: its hardest pairs of hypotheses and its dominated experiments."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from . import information
from .core.arrays import Floats, Ints
from .core.errors import InputError
from .models.base import Model
from .models.gaussian import Gaussian
from .models.mixture import Mixture
from .models.table import Table

MAX_WORK = 2e9  # experiments × pairs of hypotheses × branches
MAX_PAIRS = 1 << 22
MAX_COMPARED = 512  # experiments
TOLERANCE = 1e-9


class HypothesisPair(NamedTuple):
    """Two hypothesis indices, and how well they can be separated."""

    first: int
    second: int
    experiment: int  # the one that separates them best
    information: float  # its Chernoff information: errors fall about as exp(−n × this) in n repetitions


def merge_components(model: Model) -> Model:
    """Return `model`, or for a mixture the table of each single test given the class."""
    if not isinstance(model, Mixture):
        return model
    weights = model.class_masks * (model.prior + 1e-300)
    return Table(
        likelihoods=weights / weights.sum(axis=1, keepdims=True) @ model.likelihoods,
        hypotheses=model.class_names,
        experiments=model.experiments,
        outcomes=model.outcomes,
        prior=weights.sum(axis=1),
        costs=model.costs,
    )


def find_hardest_pairs(model: Model, count: int = 5) -> list[HypothesisPair]:
    """Return the `count` pairs of hypotheses that their best experiment separates least.

    Raises `InputError` if `model` is ranked, has no branches or is too large.
    """
    if model.is_ranked:
        raise InputError("the experiments address hypotheses by rank, so no pair is harder than another.")
    hypotheses = np.flatnonzero(model.support)
    if len(hypotheses) ** 2 > MAX_PAIRS or _get_branches(model).size * len(hypotheses) > MAX_WORK:
        raise InputError(f"{len(hypotheses):,} hypotheses are too many to compare in pairs.")
    # The Bhattacharyya overlap, one product for all pairs, is within a factor of 2 and selects the candidates.
    overlaps = np.ones((len(hypotheses), len(hypotheses)))
    for roots in np.sqrt(model.branches[:, hypotheses]):
        np.minimum(overlaps, roots @ roots.T, out=overlaps)
    firsts, seconds = np.triu_indices(len(hypotheses), 1)
    order = np.argsort(-overlaps[firsts, seconds].round(12), kind="stable")[: 4 * count]
    pairs = [_score_pair(model, i, j) for i, j in hypotheses[np.column_stack([firsts, seconds])[order]].tolist()]
    return sorted(pairs, key=lambda pair: round(pair.information, 9))[:count]


def find_dominated_experiments(model: Model, once: Sequence[int] = (), setups: Ints | None = None) -> dict[int, int]:
    """Map each dominated experiment to one that costs no more and of which it is a garbling (Blackwell's order).

    Of two equivalent experiments, the later is dominated. Dominating experiments outside `once` are preferred.
    Only experiments with equal (K,) `setups`, from `Context.get_setup_indices`, are compared.
    Raises `InputError` if `model` is neither discrete nor Gaussian, or has over `MAX_COMPARED` experiments.
    """
    if (count := len(model.experiments)) > MAX_COMPARED:
        raise InputError(f"{count:,} experiments are too many to compare in pairs.")
    is_garbling = _make_garbling_test(model)

    def is_dominant(better: int, worse: int) -> bool:
        is_comparable = better != worse and (setups is None or setups[better] == setups[worse])
        return is_comparable and model.costs[better] <= model.costs[worse] and is_garbling(better, worse)

    dominated = {}
    candidates = sorted(range(count), key=lambda experiment: (experiment in once, model.costs[experiment]))
    for worse in range(count):
        for better in candidates:
            if is_dominant(better, worse) and (better < worse or not is_dominant(worse, better)):
                dominated[worse] = better
                break
    return dominated


def _get_branches(model: Model) -> Floats:
    if not model.has_branches:
        raise InputError("this model has no table of likelihoods.")
    return model.branches


def _score_pair(model: Model, first: int, second: int) -> HypothesisPair:
    p, q = model.branches[:, first], model.branches[:, second]
    candidates = np.argsort(np.sqrt(p * q).sum(axis=1), kind="stable")[:16].tolist()
    values = [information.chernoff_information(p[a], q[a]) for a in candidates]
    return HypothesisPair(first, second, candidates[int(np.argmax(values))], max(values))


def _make_garbling_test(model: Model) -> Callable[[int, int], bool]:
    """Return a predicate of (better, worse): whether the second experiment is the first plus noise."""
    if isinstance(model, Gaussian):  # quadrature nodes do not preserve Blackwell's order, so use the parameters
        return partial(_is_gaussian_garbling, model.means[:, model.support], model.sds[:, model.support])
    if not model.is_discrete:
        raise InputError("only tables and single Gaussian readings can be compared.")
    table = _get_branches(model)[:, model.support]
    # Garbling cannot lower a Bhattacharyya overlap, which rejects most pairs without a linear program.
    overlaps = np.einsum("kiy,kjy->kij", np.sqrt(table[:, :4]), np.sqrt(table))

    def is_garbling(better: int, worse: int) -> bool:
        is_rejected = (overlaps[better] > overlaps[worse] + TOLERANCE**0.5).any()
        return not is_rejected and information.blackwell_dominates(table[better], table[worse])

    return is_garbling


def _is_gaussian_garbling(means: Floats, sds: Floats, better: int, worse: int) -> bool:
    """Return whether reading `worse` is an affine function of reading `better` plus Gaussian noise."""
    x, y = means[better] - means[better].mean(), means[worse] - means[worse].mean()
    slope, tolerance = x @ y / (x @ x or 1), TOLERANCE * sds[worse].max() ** 2
    added_variances = sds[worse] ** 2 - slope**2 * sds[better] ** 2
    is_affine = np.abs(y - slope * x).max() ** 2 <= tolerance
    return bool(is_affine and np.ptp(added_variances) <= tolerance and added_variances.min() >= -tolerance)
