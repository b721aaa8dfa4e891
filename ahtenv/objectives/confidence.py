"""Maximising the confidence after a fixed number of experiments."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ..belief import State
from ..core.arrays import Bools, Floats
from ..core.errors import InputError
from ..information import maximin
from ..models.base import DiscreteModel, Model
from .base import Objective, compute_time_features


@dataclass(frozen=True, eq=False, kw_only=True)
class Confidence(Objective):
    """The reward is the increase in C(ρ) over the horizon, so the return is a rate in nats per step."""

    score_name = "confidence rate"
    score_sign = 1

    def check_model(self, model: Model) -> None:
        check_finite_confidence(model, None)

    def reward(self, before: State, after: State, costs: Floats, done: Bools) -> Floats:
        return (after.confidence - before.confidence.repeat(len(done) // len(before.step))) / self.horizon

    def get_loss_weights(self, after: State, done: Bools) -> Floats:
        return np.zeros(len(done))

    def get_features(self, model: Model, state: State) -> Floats:
        steps_left = self.horizon - state.step
        return np.column_stack([2 * steps_left / self.horizon - 1, *compute_time_features(steps_left)])

    def get_action_scores(self, model: Model, forecast: State) -> list[Floats]:
        """Return EJS, and as in KLZ the same within the support of the leader's max-min design."""
        scores, (leaders, inverse) = model.ejs(forecast), np.unique(forecast.leader, return_inverse=True)
        return [scores, scores * np.array([_get_design_support(model, i) for i in leaders.tolist()])[inverse]]

    def get_reward_rates(self, model: Model) -> Floats:
        """Return (M,) D*(i) / `horizon`, an upper bound on the asymptotic reward per step of any policy."""
        rates = np.zeros(len(model.hypotheses))
        for i in np.flatnonzero(model.support).tolist():
            is_rival = model.support & (np.arange(len(rates)) != i)
            rates[i] = maximin(model.compute_divergences(i)[:, is_rival]).value
        return rates / self.horizon


@lru_cache(maxsize=4096)
def _get_design_support(model: Model, hypothesis: int) -> Bools:
    divergences = model.compute_design_divergences(hypothesis)
    return maximin(divergences).experiments > 1e-12 if divergences.size else np.ones(len(divergences), bool)


def check_finite_confidence(model: Model, target: int | None) -> None:
    """Raise `InputError` if outcomes of `model` can exclude every rival of `target` (if None, of any hypothesis)."""
    hypotheses = np.flatnonzero(model.support)
    # Only a `DiscreteModel` is searched for zeros: the dense table of another model may be too large to build.
    if len(hypotheses) > 1 and not (isinstance(model, DiscreteModel) and (model.branches == 0).any()):
        return
    is_possible = model.get_branch_log_likelihoods(np.arange(len(model.experiments)))[..., hypotheses] > -np.inf
    by_hypothesis = is_possible.reshape(-1, len(hypotheses)).T
    patterns, indices, counts = np.unique(by_hypothesis, axis=0, return_index=True, return_counts=True)
    packed = np.packbits(patterns, axis=1)
    for pattern, index, count in zip(packed, indices, counts, strict=True):
        if target not in (None, hypotheses[index]):
            continue
        # A rival can never be excluded only if its outcome support contains that of this hypothesis.
        if count == 1 and (packed & pattern == pattern).all(axis=1).sum() == 1:
            raise InputError(
                "Confidence would be infinite: zero likelihoods can exclude every rival of "
                f"{model.hypotheses[hypotheses[index]]!r}. Use AHTStopping-v0, which supports noiseless tests."
            )
