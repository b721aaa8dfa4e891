"""Beliefs, and Bayes' rule in log space with no floor on probabilities."""

from dataclasses import dataclass

import numpy as np

from .core import bayes
from .core.arrays import Batch, Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class State(Batch):
    """The belief and the context of n episodes over M hypotheses."""

    log_belief: Floats  # (n, M) log ρ, normalised
    belief: Floats  # (n, M) ρ
    rivals: Floats  # (n, M) ρⱼ / (1 − ρ_leader), and 0 for the leader; exact even as ρ_leader → 1
    leader: Ints  # (n,) the most probable hypothesis
    log_odds: Floats  # (n,) log(ρ / (1 − ρ)) of the leader
    step: Ints  # (n,) experiments run so far
    used: Bools  # (n, once-only experiments) True for those already run
    record: Floats  # (n, R) float32: what the context keeps beside the belief, see `Context`

    def __len__(self) -> int:
        return len(self.step)

    @property
    def previous(self) -> State:
        """The states before any move of the hidden state that `Model.forecast` applied."""
        return self

    @property
    def confidence(self) -> Floats:
        """(n,) C(ρ) = Σ ρᵢ log(ρᵢ / (1 − ρᵢ))."""
        unroll = bayes.make_unroll_hint(self.belief.shape[1])
        return bayes.compute_confidence(self.log_belief, self.belief, self.leader, self.log_odds, unroll)

    @property
    def error(self) -> Floats:
        """(n,) 1 − ρ_leader, without the cancellation of that subtraction."""
        inverse_odds = np.exp(-self.log_odds)
        return inverse_odds / (1 + inverse_odds)


@dataclass(frozen=True, eq=False)
class Forecast(State):
    """A state after the hidden state has moved, and before the experiment."""

    original: State

    @property
    def previous(self) -> State:
        return self.original


def safe_log(probabilities: Floats) -> Floats:
    """Return the natural logarithm of `probabilities`, with log 0 = −∞ and no warning."""
    with np.errstate(divide="ignore"):
        return np.log(probabilities)


def compute_posterior(
    log_prior: Floats, log_likelihood: Floats, step: Ints, used: Bools, record: Floats
) -> tuple[State, Floats]:
    """Return the posterior states, with the fields `step`, `used` and `record`, and each outcome's log-probability.

    `log_prior` is (n, M) and `log_likelihood` is (n × B, M): B consecutive outcomes for each prior. An impossible
    outcome leaves the prior unchanged and has log-probability −∞.
    """
    shape, count = log_likelihood.shape, len(step)
    fields = np.empty(shape), np.empty(shape), np.empty(shape), np.empty(count, np.int64), np.empty(count)
    log_evidence = np.empty(count)
    bayes.condition_beliefs(log_prior, log_likelihood, *fields, log_evidence, bayes.make_unroll_hint(shape[1]))
    return State(*fields, step, used, record), log_evidence


def make_state(log_weights: Floats, step: Ints, used: Bools, record: Floats) -> State:
    """Return the states with beliefs proportional to exp((n, M) `log_weights`), and `step`, `used` and `record`."""
    return compute_posterior(log_weights, np.zeros(log_weights.shape), step, used, record)[0]
