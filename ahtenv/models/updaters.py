"""The belief update, for an observed outcome and for all branches in look-ahead."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from ..belief import State, compute_posterior, make_state
from ..core.arrays import Array, Bools, Floats, Ints
from .base import Model
from .contexts import Context

type ContextFields = tuple[Ints, Bools, Floats]  # `step`, `used` and `record` of a `State`


@dataclass(frozen=True)
class BeliefUpdater[M: Model = Model]:
    """Bayes' rule on the full distribution over hypotheses. A subclass may approximate it."""

    is_approximate: ClassVar[bool] = False

    def create_state(self, model: M, context: Context, log_weights: Floats, step: Ints) -> State:
        """Return states at the (n,) `step` with beliefs proportional to exp((n, M) `log_weights`) and zero context."""
        used = np.zeros((len(step), len(context.once)), bool)
        return make_state(log_weights, step, used, np.zeros((len(step), context.record_size), np.float32))

    def update_belief(
        self, model: M, state: State, experiments: Ints, outcomes: Array, ignored: Bools, context_fields: ContextFields
    ) -> tuple[State, Floats]:
        """Return `state` after the (n,) `experiments` gave `outcomes`, and their log-probabilities (−∞ if impossible).

        The outcomes of the `ignored` rows contribute no evidence. The new states take `context_fields` unchanged.
        """
        log_likelihood = self.get_log_likelihood(model, state, experiments, outcomes)
        log_likelihood[ignored] = 0
        return compute_posterior(model.transition_model.predict(state.log_belief), log_likelihood, *context_fields)

    def get_log_likelihood(self, model: M, state: State, experiments: Ints, outcomes: Array) -> Floats:
        """Return the (n, M) logarithms of the factors by which `update_belief` multiplies the predicted belief."""
        return model.log_likelihood(state, experiments, outcomes)

    def enumerate_successors(
        self, model: M, context: Context, forecast: State, experiments: Ints, keep_record: bool
    ) -> tuple[Floats, State]:
        """Return the (n, C, Y) branch probabilities of the (n, C) `experiments`, and the n × C × Y successors.

        They start from the n states `forecast`. Without `keep_record`, their records have no entries.
        """
        log_likelihood = model.get_branch_log_likelihoods(experiments, forecast)
        *shape, hypothesis_count = log_likelihood.shape
        log_likelihood = log_likelihood.reshape(-1, hypothesis_count)
        actions, fan_out = experiments.repeat(shape[2]), shape[1] * shape[2]
        step, used = (forecast.step + 1).repeat(fan_out), forecast.used.repeat(fan_out, axis=0)
        if context.once:
            used, is_repeat = context.mark_used(used, actions)
            log_likelihood[is_repeat] = 0
        empty_record = np.empty((len(step), 0), np.float32)
        successors, log_evidence = compute_posterior(forecast.log_belief, log_likelihood, step, used, empty_record)
        probabilities = np.exp(log_evidence).reshape(shape)
        if context.once:  # a repeat has Y identical branches
            probabilities /= probabilities.sum(axis=2, keepdims=True)
        if keep_record and context.record_size:
            parents, branches = np.divmod(np.arange(len(step)), fan_out)
            outcomes = branches % shape[2] if model.is_discrete else np.full(len(step), np.nan)
            record = context.update_record(forecast.previous[parents], actions, outcomes)
            successors = replace(successors, record=record)
        return probabilities, successors
