"""The slides' Neyman–Pearson problems: verifying one hypothesis, and declaring only above a threshold."""

from dataclasses import dataclass, replace
from functools import lru_cache
from math import log1p

import numpy as np

from ..belief import State
from ..core.arrays import Array, Bools, Floats, Ints, compile_kernel
from ..core.errors import InputError
from ..information import maximin
from ..models.base import Model
from ..models.contexts import Context
from ..models.labelled import select_distinct_best
from .confidence import Confidence, check_finite_confidence
from .losses import Loss

INCONCLUSIVE = -1
_TOLERANCE = 1e-9  # for rounding errors in the comparison with the threshold


def compute_log_odds(state: State, hypotheses: Ints | int) -> Floats:
    """Return (n,) Cᵢ(ρ) = log(ρᵢ / (1 − ρᵢ)) in `state`. `hypotheses` is one i, or one per episode."""
    indices = np.full(len(state), hypotheses, np.int64)
    return _gather_log_odds(state.log_belief, state.belief, state.leader, state.log_odds, indices)


@compile_kernel
def _gather_log_odds(log_belief: Floats, belief: Floats, leader: Ints, log_odds: Floats, indices: Ints) -> Floats:
    result = log_odds.copy()
    for row, i in enumerate(indices):
        if i != leader[row]:
            result[row] = log_belief[row, i] - log1p(-belief[row, i])
    return result


def focus_on_hypothesis(state: State, hypothesis: int) -> State:
    """Return `state` with `hypothesis` as the leader and all the others as rivals, as a test of it requires."""
    log_weights = np.maximum(state.log_belief, -1e300)
    log_weights[:, hypothesis] = -np.inf
    weights = np.exp(log_weights - log_weights.max(axis=1, keepdims=True))
    rivals = weights / weights.sum(axis=1, keepdims=True)
    return replace(state, rivals=rivals, leader=np.full(len(state), hypothesis))


def compute_coverage(model: Model, focused: State) -> Floats:
    """Return (n, K) Σⱼ ρ̃ⱼ Dⱼ(u) / maxᵥ Dⱼ(v): each experiment's relative divergence, averaged over the rivals.

    `focused` is a result of `focus_on_hypothesis`.
    """
    return focused.rivals @ _compute_relative_divergences(model, int(focused.leader[0]))


@lru_cache(maxsize=16)
def _compute_relative_divergences(model: Model, hypothesis: int) -> Floats:
    divergences = model.compute_divergences(hypothesis)
    return np.ascontiguousarray((divergences / np.maximum(divergences.max(axis=0), 1e-14)).T)


@dataclass(frozen=True, eq=False)
class ThresholdRule(Loss):
    """Declare i once Cᵢ(ρ) − Cᵢ(prior) ≥ θ, and otherwise `INCONCLUSIVE`, which is not an error.

    That gain is the log-likelihood ratio of i against the rest, so i is declared wrongly with probability at
    most exp(−θ). Only `target` can be declared or, if it is None, the hypothesis with the largest gain.
    """

    prior: Floats  # (M,)
    threshold: float  # θ
    target: int | None
    detection: float  # the probability of a correct declaration at which the evaluator reports wrong ones

    @property
    def scale(self) -> float:
        return 1.0

    def get_confidence_gain(self, state: State, hypotheses: Ints | int) -> Floats:
        """Return (n,) Cᵢ(ρ) − Cᵢ(prior) in `state`, for `hypotheses` with a positive prior."""
        return compute_log_odds(state, hypotheses) - np.log(self.prior[hypotheses] / (1 - self.prior[hypotheses]))

    def decide(self, state: State) -> Array:
        indices = np.flatnonzero(self.prior) if self.target is None else np.array([self.target])
        gains = np.column_stack([self.get_confidence_gain(state, hypothesis) for hypothesis in indices.tolist()])
        return np.where(gains.max(axis=1) >= self.threshold - _TOLERANCE, indices[gains.argmax(axis=1)], INCONCLUSIVE)

    def compute_risk(self, state: State, decisions: Array | None = None) -> Floats:
        return self.get_claimed_errors(state, self.decide(state) if decisions is None else decisions)

    def get_errors(self, decisions: Array, truth: Array) -> Floats:
        return super().get_errors(decisions, truth) * (decisions != INCONCLUSIVE)

    def get_claimed_errors(self, state: State, decisions: Array) -> Floats:
        return super().get_claimed_errors(state, decisions) * (decisions != INCONCLUSIVE)


@dataclass(frozen=True, eq=False, kw_only=True)
class Verification(Confidence):
    """The asymmetric objective: J = E[Cᵢ(ρ) − Cᵢ(prior) | i is true] / horizon, for one target i.

    Episodes draw their truth from the prior. Weighting the gain by ρᵢ / priorᵢ turns its unconditional expectation
    into the expectation given i, so the reward is the increase in that product, divided by the horizon.
    """

    loss: ThresholdRule

    score_name = "verification rate"

    @property
    def target(self) -> int:
        """The index of the hypothesis to verify."""
        assert self.loss.target is not None
        return self.loss.target

    def check_model(self, model: Model) -> None:
        if not 0 < (prior := model.prior[self.target]) < 1:
            raise InputError(f"The hypothesis to verify has prior {prior:g}, so no experiment can change its belief.")
        check_finite_confidence(model, self.target)

    def reward(self, before: State, after: State, costs: Floats, done: Bools) -> Floats:
        return self._compute_potential(after) - self._compute_potential(before).repeat(len(done) // len(before.step))

    def get_features(self, model: Model, state: State) -> Floats:
        return np.column_stack([2 * state.belief[:, self.target] - 1, super().get_features(model, state)])

    def get_action_scores(self, model: Model, forecast: State) -> list[Floats]:
        focused = focus_on_hypothesis(forecast, self.target)
        return [compute_coverage(model, focused), model.compute_rival_divergences(self.target, focused)]

    def get_candidates(self, model: Model, context: Context, forecast: State) -> Ints:
        """Return the three experiments with the highest coverage, and the one with the highest rival divergence."""
        if len(model.experiments) <= 4:
            return model.candidates(forecast)
        focused = focus_on_hypothesis(forecast, self.target)
        most_divergent = model.compute_rival_divergences(self.target, focused).argmax(axis=1)
        return np.column_stack([select_distinct_best(compute_coverage(model, focused), 3), most_divergent])

    def get_reward_rates(self, model: Model) -> Floats:
        divergences, rates = model.compute_design_divergences(self.target), np.zeros(len(model.hypotheses))
        rates[self.target] = maximin(divergences).value / self._normaliser if divergences.size else 0.0
        return rates

    @property
    def _normaliser(self) -> float:
        return self.horizon * self.loss.prior[self.target]

    def _compute_potential(self, state: State) -> Floats:
        gains = np.maximum(self.loss.get_confidence_gain(state, self.target), -1e300)  # so an excluded target adds 0
        return state.belief[:, self.target] * gains / self._normaliser
