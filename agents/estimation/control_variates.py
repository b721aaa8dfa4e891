"""Control variates: zero-mean terms that are subtracted from a sampled return to reduce its variance.

For any function φ of the state, φ(next state) − E[φ(next state) | state, action] has mean zero. Summed over an
episode, a linear combination of such terms explains nearly all of the return's variance. The coefficients are
fitted on separate episodes, so the estimate is unbiased.
"""

import numpy as np

from ahtenv.belief import State
from ahtenv.core.arrays import Floats, Ints, iterate_chunks
from ahtenv.core.streams import Keys, Substream, fork_keys, generate_uniforms, sample_categorical
from ahtenv.problem import Transition

from ..policy import Policy
from .rollouts import RolloutStep

LINEAR_FEATURE_COUNT = 48  # the last features, which are the summaries, enter the basis unchanged
HIDDEN_UNIT_COUNT = 96  # random ReLU features, for policies without a value function
RIDGE = 0.1
RELATIVE_RIDGE = 1e-12  # prevents large collinear terms from making the fit singular
LATTICE_SIZE = 13  # samples that estimate the expectation over a continuous outcome


class ControlVariates:
    """The `term_count` control variates of `policy`. The first is the reward, and the last is any value function."""

    def __init__(self, policy: Policy) -> None:
        self._policy, self._problem = policy, policy.problem
        start, rng = self._problem.start(), np.random.default_rng(0)
        features = self._problem.get_features(start)[0]
        self._has_values = policy.values(start) is not None
        unit_count = 0 if self._has_values else HIDDEN_UNIT_COUNT
        self._weights = (rng.standard_normal((len(features), unit_count)) / np.sqrt(len(features))).astype(np.float32)
        self._biases = (rng.uniform(-1, 1, unit_count) - features @ self._weights / 2).astype(np.float32)
        self._reward_scale = self._problem.objective.horizon  # weakens the ridge on rewards and values
        self.term_count = self._compute_initial_basis(start).shape[1]

    @property
    def td_coefficients(self) -> Floats:
        """(terms, 1) the temporal-difference coefficients, which are optimal for exact values. 0 without values."""
        is_td_term = np.isin(np.arange(self.term_count), (0, self.term_count - 1))
        return is_td_term[:, None] * self._has_values / self._reward_scale

    def fit_coefficients(self, terms: Floats, totals: Floats) -> Floats:
        """Return the (terms, 3) ridge regression of the (episodes, 3) `totals` on the (episodes, terms) `terms`.

        The penalty is in each feature's unit, which for rewards and values is the mean return, so terms that are
        rare in the pilot stay near `td_coefficients`. Otherwise a rare state gives a very large correction, and
        intervals have less than their nominal coverage.
        """
        initial = self.td_coefficients * [1, 0, 0]
        residuals, units = totals - terms @ initial, np.ones(self.term_count)
        units[[0, -1] if self._has_values else 0] = np.abs(totals[:, 0]).mean() or 1
        scaled = terms / units
        gram = scaled.T @ scaled
        gram += np.diag(RIDGE + RELATIVE_RIDGE * gram.diagonal())
        return initial + np.linalg.solve(gram, scaled.T @ (residuals - residuals.mean(axis=0))) / units[:, None]

    def compute_terms(self, step: RolloutStep) -> Floats:
        """Return the (n, terms) zero-mean terms of `step`. A first step includes those of any initial outcome."""
        problem, terms = self._problem, np.zeros((len(step.rows), self.term_count))
        experiment_rows = np.flatnonzero(step.actions < len(problem.model.experiments))
        row_size = LATTICE_SIZE * (self.term_count + step.before.belief.shape[1])
        for chunk in iterate_chunks(len(experiment_rows), row_size, 1 << 21):
            rows = experiment_rows[chunk]
            before, actions = step.before[rows], step.actions[rows]
            if problem.model.is_discrete:
                probabilities, successors = problem.branch(problem.model.forecast(before), actions[:, None])
            else:
                probabilities, successors = self._sample_successors(before, actions, step.keys[rows])
            basis = self._compute_basis(successors).reshape(len(rows), -1, self.term_count)
            observed = self._compute_basis(Transition(step.after[rows], step.rewards[rows], step.done[rows]))
            terms[rows] = observed - (probabilities.astype(np.float32) @ basis)[:, 0]
        if problem.model.initial_log_likelihoods is not None and (is_first := step.before.step == 0).any():
            probabilities, starts = problem.initial_distribution
            expected = probabilities @ self._compute_initial_basis(starts)
            terms[is_first] += self._compute_initial_basis(step.before[is_first]) - expected
        return terms

    def _compute_initial_basis(self, state: State) -> Floats:
        return self._compute_basis(Transition(state, np.zeros(len(state)), np.zeros(len(state), bool)))

    def _compute_basis(self, transition: Transition) -> Floats:
        state, rewards, done = transition
        features, values = self._problem.get_features(state), self._policy.values(state)
        linear = features[:, -LINEAR_FEATURE_COUNT:]
        if values is None:
            elapsed = (state.step / self._problem.objective.horizon).astype(np.float32)[:, None]
            blocks = [linear, linear * elapsed, np.maximum(features @ self._weights + self._biases, 0)]
        else:
            blocks = [linear, self._reward_scale * values[:, None]]
        basis = np.concatenate([self._reward_scale * rewards[:, None], *blocks], axis=1, dtype=np.float32)
        basis[done, 1:] = 0
        return basis

    def _sample_successors(self, state: State, experiments: Ints, keys: Keys) -> tuple[Floats, Transition]:
        """As `Problem.branch`, with outcomes from a randomly shifted lattice, which unlike quadrature is unbiased."""
        model, axes = self._problem.model, np.arange(1 + self._problem.model.noise)
        shifts = generate_uniforms(fork_keys(keys, Substream.CONTROL_VARIATES), state.step, len(axes))
        strides = 5 ** (axes % 4) * 2 ** (axes // 4 % 3)
        lattice = (shifts[:, None] + np.outer(np.arange(LATTICE_SIZE), strides) / LATTICE_SIZE) % 1
        uniforms, rows = np.maximum(lattice.reshape(-1, len(axes)), 1e-16), np.arange(len(state)).repeat(LATTICE_SIZE)
        truth = sample_categorical(np.exp(model.transition_model.predict(state.log_belief))[rows], uniforms[:, 0])
        probabilities = np.full((len(state), 1, LATTICE_SIZE), 1 / LATTICE_SIZE)
        state, experiments = state[rows], experiments[rows]
        outcomes = model.sample(state, experiments, truth, uniforms[:, 1:])
        return probabilities, self._problem.apply_outcomes(state, experiments, outcomes)
