"""The dynamics of the hidden state between steps."""

from dataclasses import dataclass
from functools import cached_property
from math import exp, inf, log
from typing import ClassVar

import numpy as np

from ..belief import safe_log
from ..core.arrays import Array, Floats, compile_kernel
from ..core.streams import sample_categorical


@dataclass(frozen=True, eq=False)
class TransitionModel:
    """A static hidden state. In a subclass, each step is a transition followed by a measurement."""

    is_static: ClassVar[bool] = True

    def sample(self, truth: Array, uniform: Floats) -> Array:
        """Return the (n,) hidden states one step after `truth`, for the (n,) `uniform` numbers."""
        return truth

    def predict(self, log_belief: Floats) -> Floats:
        """Return the (n, M) log-belief about the hidden state one step after `log_belief`."""
        return log_belief


@dataclass(frozen=True, eq=False)
class MarkovChain(TransitionModel):
    """A hidden state that follows a Markov chain. The model's prior is the state before the first transition."""

    transition_matrix: Floats  # (M, M) P(next state | state)

    is_static = False

    def sample(self, truth: Array, uniform: Floats) -> Array:
        return sample_categorical(self.transition_matrix[truth], uniform)

    def predict(self, log_belief: Floats) -> Floats:
        return _predict_log_belief(log_belief, self.transition_matrix, self._log_matrix)

    @cached_property
    def _log_matrix(self) -> Floats:
        return safe_log(self.transition_matrix)


def add_forgetting(transition: Floats, forgetting: float) -> Floats:
    """Return the (M, M) `transition` matrix mixed with the uniform distribution, which gets weight `forgetting`."""
    return (1 - forgetting) * transition + forgetting / len(transition)


@compile_kernel
def _predict_log_belief(log_belief: Floats, transition: Floats, log_transition: Floats) -> Floats:
    row_count, m = log_belief.shape
    result = np.zeros((row_count, m))
    for row in range(row_count):
        for i in range(m):
            rho = exp(log_belief[row, i])
            for j in range(m):
                result[row, j] += rho * transition[i, j]
        for j in range(m):
            if result[row, j] > 1e-280:
                result[row, j] = log(result[row, j])
                continue
            # The sum is near underflow, so recompute it by log-sum-exp.
            maximum, total = -inf, 0.0
            for i in range(m):
                maximum = max(maximum, log_belief[row, i] + log_transition[i, j])
            for i in range(m):
                total += exp(log_belief[row, i] + log_transition[i, j] - maximum)
            result[row, j] = maximum + log(total) if maximum > -inf else -inf
    return result
