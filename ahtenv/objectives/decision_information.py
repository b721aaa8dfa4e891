"""Information about the correct decision, and what it is worth."""

from functools import lru_cache

import numpy as np

from ..belief import State
from ..core.arrays import Bools, Floats
from ..information import entropy
from ..information.classes import ClassScorer
from ..models.base import DiscreteModel, Model
from .losses import Loss

JS_WEIGHT = 1e-6  # on information about the hypothesis, for states in which no single experiment informs the decision
# Of two tests that inform the decision only together, each still informs the hypothesis. That information counts with
# this weight, between these bounds in nats. Below the lower one it is mostly the sampling noise of a fitted model.
INTERACTION_WEIGHT = 0.15
INTERACTION_RANGE = (0.15, 1.15)


def compute_decision_js(model: Model, loss: Loss, forecast: State) -> Floats:
    """Return the (n, K) mutual information with `loss.decision_classes` in `forecast`, or without any `model.js`."""
    if loss.decision_classes is None or not model.is_stationary:
        return model.js(forecast)
    decision_information, hypothesis_information = _get_scorer(model, loss).compute_information(forecast.belief)
    return decision_information + JS_WEIGHT * hypothesis_information


def estimate_savings(model: Model, loss: Loss, forecast: State) -> Floats:
    """Return (n, K) the avoidable `loss` in `forecast` × the fraction of the entropy that each experiment removes."""
    classes, regrets = loss.decision_classes, loss.compute_regret(forecast)[:, None]
    if classes is None or not model.is_stationary:
        return regrets * model.js(forecast) / np.maximum(model.compute_entropy(forecast), 1e-12)[:, None]
    decision_information, hypothesis_information = _get_scorer(model, loss).compute_information(forecast.belief)
    fractions = decision_information / np.maximum(entropy(forecast.belief @ classes.T), 1e-12)[:, None]
    interactions = np.clip(hypothesis_information - decision_information, *INTERACTION_RANGE) - INTERACTION_RANGE[0]
    return regrets * (fractions + INTERACTION_WEIGHT * interactions)


@lru_cache(maxsize=8)
def _get_scorer(model: Model, loss: Loss) -> ClassScorer:
    assert loss.decision_classes is not None
    return ClassScorer(model.branches, loss.decision_classes)


def is_decision_fixed(model: Model, loss: Loss, state: State, once: tuple[int, ...]) -> Bools:
    """Return (n,) whether no outcomes of the unused `once` experiments can change the Bayes decision in `state`.

    It is False wherever bounds do not prove it: in a mixture, or if an experiment is repeatable or continuous.
    """
    if len(once) < len(model.costs) or not has_evidence_bounds(model):
        return np.zeros(len(state), bool)
    lower, upper = (state.log_belief + ~state.used @ bounds[once, :] for bounds in compute_evidence_bounds(model))
    shift = upper.max(axis=1, keepdims=True)
    return loss.is_dominant(loss.decide(state), np.exp(lower - shift), np.exp(upper - shift))


def has_evidence_bounds(model: Model) -> bool:
    """Return whether `compute_evidence_bounds` holds for `model`, and is tight enough to be useful."""
    return isinstance(model, DiscreteModel) and model.is_stationary and not model.moves and model.class_masks is None


@lru_cache(maxsize=8)
def compute_evidence_bounds(model: Model) -> tuple[Floats, Floats]:
    """Return the (K, M) least and greatest log-likelihood of an outcome, relative to the mean over the hypotheses."""
    means = model.branches.mean(axis=1, keepdims=True)
    ratios = np.divide(model.branches, means, out=np.ones_like(model.branches), where=means > 0)
    return np.log(ratios.min(axis=2).clip(1e-300)), np.log(ratios.max(axis=2))
