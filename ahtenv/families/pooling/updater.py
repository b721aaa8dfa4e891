"""Belief propagation as the belief updater of a plate."""

from dataclasses import replace
from typing import cast

import numpy as np

from ...belief import State, safe_log
from ...core.arrays import Array, Bools, Floats, Ints
from ...core.validation import check_entries
from ...models.contexts import Context
from ...models.updaters import BeliefUpdater
from .plate import MAX_LOG_RATIO, Plate
from .propagation import propagate_beliefs
from .record import PENDING, pack_members
from .rounds import PlateInRounds


class BeliefPropagation(BeliefUpdater[Plate]):
    """A state's `belief` holds each person's marginal, which is a function of its record. It need not sum to 1."""

    is_approximate = True

    def create_state(self, model: Plate, context: Context, log_weights: Floats, step: Ints) -> State:
        """Return states in which people are independent, and positive with probabilities exp(`log_weights`)."""
        check_entries("log_weights", log_weights, log_weights <= 0, "a plate takes each person's log-probability")
        record, priors = np.zeros((len(step), context.record_size), np.float32), np.exp(log_weights)
        is_default = np.isclose(priors, model.prevalence, rtol=1e-12, atol=0)
        model.record_layout.get_priors(record)[:] = np.where(is_default, 0, np.maximum(priors, 1e-37))
        return infer_state(model, record, step)

    def update_belief(
        self,
        model: Plate,
        state: State,
        experiments: Ints,
        outcomes: Array,
        ignored: Bools,
        context_fields: tuple[Ints, Bools, Floats],
    ) -> tuple[State, Floats]:
        step, _, record = context_fields
        return infer_state(model, record, step), np.where(_is_feasible(*model.get_evidence(record, step)), 0.0, -np.inf)

    def enumerate_successors(
        self, model: Plate, context: Context, forecast: State, experiments: Ints, keep_record: bool
    ) -> tuple[Floats, State]:
        """In rounds, look-ahead assumes that a pool's result is immediate, and that sending gives no evidence."""
        rates, p_clean = model.positive_rates[experiments], model.compute_clean_probabilities(forecast, experiments)
        p_positive = p_clean * rates[..., 0] + (1 - p_clean) * rates[..., 1]
        actions, parents = experiments.repeat(2), forecast[np.arange(len(forecast)).repeat(2 * experiments.shape[1])]
        results = np.where(model.pool_sizes[actions] > 0, np.arange(len(actions)) % 2, PENDING)
        successors = infer_state(model, model.record_test(parents, actions, results), parents.step + 1)
        return np.stack([1 - p_positive, p_positive], axis=-1), successors


class RoundPropagation(BeliefPropagation):
    """Propagates only in the episodes that send a round, since no other step gives evidence."""

    def update_belief(
        self,
        model: Plate,
        state: State,
        experiments: Ints,
        outcomes: Array,
        ignored: Bools,
        context_fields: tuple[Ints, Bools, Floats],
    ) -> tuple[State, Floats]:
        step, used, record = context_fields
        after, log_evidence = replace(state, step=step, record=record), np.zeros(len(state))
        if len(rows := np.flatnonzero(experiments == cast(PlateInRounds, model).send_action)):
            fields = step[rows], used[rows], record[rows]
            sent, log_evidence[rows] = super().update_belief(model, state, experiments, outcomes, ignored, fields)
            after = after.replace_rows(rows, sent)
        return after, log_evidence


def infer_state(model: Plate, record: Floats, step: Ints) -> State:
    """Return the states whose marginals belief propagation infers from `record` after the (n,) `step` counts."""
    no_queries = np.empty((len(step), 0, model.record_layout.word_count), np.int64)
    return make_marginal_state(propagate_beliefs(*model.get_evidence(record, step), no_queries)[0], record, step)


def make_marginal_state(odds: Floats, record: Floats, step: Ints) -> State:
    """Return the states with `record` and `step` in which people are positive with the (n, people) `odds`."""
    belief, leader, log_odds = odds / (1 + odds), odds.argmax(axis=1), safe_log(odds).max(axis=1)
    rivals, used = np.empty((len(step), 0)), np.empty((len(step), 0), bool)
    return State(safe_log(belief), belief, rivals, leader, log_odds, step, used, record)


def _is_feasible(prior_odds: Floats, masks: Ints, log_ratios: Floats) -> Bools:
    """Return (n,) False where a certainly positive pool or person holds only certainly negative samples."""
    negatives = np.bitwise_or.reduce(masks * (log_ratios < -MAX_LOG_RATIO / 2)[..., None], axis=1)
    negatives |= pack_members(prior_odds == 0)
    is_unexplained = (log_ratios > MAX_LOG_RATIO / 2) & ~(masks & ~negatives[:, None]).any(axis=2)
    positives = pack_members(prior_odds > 1e14)  # the odds of prevalence 1
    return ~is_unexplained.any(axis=1) & ~(negatives & positives).any(axis=1)
