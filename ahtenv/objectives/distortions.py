"""The per-step losses of tracking."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from ..belief import State
from ..core.arrays import Array, Floats, compile_kernel
from .losses import Loss, LossMatrix, Penalty


class Distortion(Loss):
    """A loss whose expected risk after an experiment can be computed without enumerating the successors."""

    @abstractmethod
    def get_expected_risks(self, belief: Floats, table: Floats) -> Floats:
        """Return the (n, K) expected risk after each experiment, for (n, M) `belief` and (Y, M, K) branch `table`."""


@dataclass(frozen=True)
class Detection(Penalty, Distortion):
    """The probability of declaring the wrong state."""

    def get_expected_risks(self, belief: Floats, table: Floats) -> Floats:
        return 1 - _compute_accuracies(belief, table)


@dataclass(frozen=True)
class MeanSquare(Penalty, Distortion):
    """‖eᵢ − ρ‖², the square error of the belief as an estimate of the state's basis vector.

    Its expectation is the trace of the slides' error covariance, 1 − Σ ρᵢ². Errors are still counted
    for declaring the most probable state.
    """

    is_tabular = False

    def compute_risk(self, state: State, decisions: Array | None = None) -> Floats:
        if decisions is not None:  # a declaration is itself a basis vector
            return 2 * self.get_claimed_errors(state, decisions)
        return np.maximum(1 - np.einsum("nm,nm->n", state.belief, state.belief), 0)

    def get_incurred_loss(self, decisions: Array, truth: Array) -> Floats:
        return 2 * self.get_errors(decisions, truth)

    def get_realised_loss(self, state: State, truth: Array) -> Floats:
        return 2 - 2 * state.belief[np.arange(len(state)), truth] - self.compute_risk(state)

    def get_expected_loss(self, state: State, posterior: State, decisions: Array | None = None) -> Floats:
        if decisions is not None:
            return self.compute_risk(posterior, decisions)
        return self.compute_risk(posterior) + ((state.belief - posterior.belief) ** 2).sum(axis=1)

    def get_expected_risks(self, belief: Floats, table: Floats) -> Floats:
        squares = belief**2
        return 1 - np.asarray(sum(squares @ branch**2 / (belief @ branch + 1e-300) for branch in table))


@dataclass(frozen=True, eq=False)
class Utilization(LossMatrix, Distortion):
    """The loss matrix Δ[state][utilization] of Javidi's tutorial."""

    proportional_fields = ("loss",)

    def get_expected_risks(self, belief: Floats, table: Floats) -> Floats:
        weighted = belief * self.loss.T[:, None]
        return np.asarray(sum((weighted @ branch).min(axis=0) for branch in table))


@compile_kernel
def _compute_accuracies(belief: Floats, table: Floats) -> Floats:
    """Return (n, K) Σᵧ maxᵢ ρᵢ P(y | i)."""
    branch_count, state_count, experiment_count = table.shape
    result, maxima = np.zeros((len(belief), experiment_count)), np.empty(experiment_count)
    for row in range(len(belief)):
        for y in range(branch_count):
            maxima[:] = 0
            for i in range(state_count):
                rho = belief[row, i]
                for a in range(experiment_count):
                    maxima[a] = max(maxima[a], rho * table[y, i, a])
            for a in range(experiment_count):
                result[row, a] += maxima[a]
    return result
