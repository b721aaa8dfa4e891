"""Baselines that trade an experiment's distortion reduction against λ × its cost, on the predicted belief.

A divergence is in nats and unbounded, while a step can save at most its distortion. So each baseline converts its
divergence to the fraction of the distortion that the experiment would remove.
"""

from collections.abc import Callable
from functools import cache, cached_property, partial
from typing import cast

import numpy as np

from ahtenv.belief import State
from ahtenv.core.arrays import Bools, Floats
from ahtenv.information import entropy, maximin
from ahtenv.models.base import Model
from ahtenv.objectives.decision_information import compute_decision_js
from ahtenv.objectives.tracking import Tracking
from ahtenv.problem import Problem

from ...baselines.base import Baseline
from ...baselines.verification import TwoPhaseBaseline, map_by_leader, map_by_model
from ...planning.units import normalise_units


def _to_reduction_fraction(divergence: Floats) -> Floats:
    """Return 1 − e^(−D/4): for two Gaussians of equal variance, D/4 is the exponent of the error probability."""
    return -np.expm1(-divergence / 4)


def _get_relative_risk(problem: Problem, forecast: State) -> Floats:
    """Return the (n,) distortions in units of `loss.scale`, which `Tracking.score_experiments` expects."""
    return problem.objective.loss.compute_risk(forecast) / problem.objective.loss.scale


class Myopic(Baseline):
    """The myopic rule of Mitra's slides: minimise this step's expected distortion + λ × cost."""

    def get_experiment_weights(self, forecast: State, action_mask: Bools) -> Floats:
        reductions = self._objective.get_risk_reductions(self.model, forecast)
        return self.select_greedy(reductions / self._objective.loss.scale, action_mask, forecast)

    @cached_property
    def _objective(self) -> Tracking:
        """Normalised, since rounding error breaks the ties among zero-cost experiments that reduce nothing."""
        return cast(Tracking, normalise_units(self.problem)[0].objective)


class JS(Baseline):
    """Assumes that an experiment removes the same fraction of the distortion as of the entropy."""

    def get_experiment_weights(self, forecast: State, action_mask: Bools) -> Floats:
        entropies = np.maximum(entropy(self.model.marginals(forecast)), 1e-300)
        risk_per_nat = _get_relative_risk(self.problem, forecast) / entropies
        return self.select_greedy(risk_per_nat[:, None] * self.model.js(forecast), action_mask, forecast)


class DecisionJS(Baseline):
    """As `JS`, with the information about, and the entropy of, the best utilization."""

    def get_experiment_weights(self, forecast: State, action_mask: Bools) -> Floats:
        loss = self.problem.objective.loss
        classes = loss.decision_classes
        class_entropy = entropy(forecast.belief if classes is None else forecast.belief @ classes.T)
        risk_per_nat = loss.compute_regret(forecast) / loss.scale / np.maximum(class_entropy, 1e-12)
        information = compute_decision_js(self.model, loss, forecast)
        return self.select_greedy(risk_per_nat[:, None] * information, action_mask, forecast)


class EJS(Baseline):
    """Assumes that an experiment removes the fraction 1 − e^(−EJS/4) of the distortion."""

    def get_experiment_weights(self, forecast: State, action_mask: Bools) -> Floats:
        risk = _get_relative_risk(self.problem, forecast)
        return self.select_greedy(
            risk[:, None] * _to_reduction_fraction(self.model.ejs(forecast)), action_mask, forecast
        )


class OPE(TwoPhaseBaseline):
    """EJS, then experiments sampled from the design that maximises the net reduction against the worst-case rival."""

    def get_exploration_weights(self, forecast: State, action_mask: Bools) -> Floats:
        return EJS(self.problem, switch_weight=self.switch_weight).get_experiment_weights(forecast, action_mask)

    def get_verification_weights(self, forecast: State, action_mask: Bools) -> Floats:
        def get_designs(model: Model, rows: State) -> Floats:
            return map_by_leader(rows, action_mask.shape[1], partial(self._get_designs, model))

        return map_by_model(self, forecast, get_designs)

    def _get_designs(self, model: Model, leader: int, forecast: State) -> Floats:
        """A design depends on the risk, which is rounded to a power of 2 so that few max-min games are solved."""
        exponents = np.rint(np.log2(np.maximum(_get_relative_risk(self.problem, forecast), 1e-9)))
        unique_exponents, inverse = np.unique(exponents, return_inverse=True)
        return np.array([self._solve_design(model, leader, 2.0**exponent) for exponent in unique_exponents])[inverse]

    @cached_property
    def _solve_design(self) -> Callable[[Model, int, float], Floats]:
        @cache
        def solve_design(model: Model, leader: int, risk: float) -> Floats:
            fractions = self._get_fractions(leader)
            is_rival = fractions.max(axis=0) > 1e-14
            reductions = risk * fractions[:, is_rival if is_rival.any() else [leader]]
            scores = self.problem.objective.score_experiments(reductions.T, model.costs).T
            design = maximin(scores - scores.min()).experiments
            return np.where(design > 1e-9, design, 0)

        return solve_design

    @cached_property
    def _get_fractions(self) -> Callable[[int], Floats]:
        """Maps a leader to the (K, M) fraction of the distortion that each experiment removes against each rival."""
        return cache(lambda leader: _to_reduction_fraction(self.model.compute_divergences(leader)))


class KLZ(OPE):
    """EJS, then the experiment in OPE's design with the highest net reduction, averaged over the leader's rivals."""

    def get_verification_weights(self, forecast: State, action_mask: Bools) -> Floats:
        fractions = map_by_leader(
            forecast, action_mask.shape[1], lambda i, state: state.rivals @ self._get_fractions(i).T
        )
        mask = action_mask & (super().get_verification_weights(forecast, action_mask) > 0)
        return self.select_greedy(_get_relative_risk(self.problem, forecast)[:, None] * fractions, mask, forecast)
