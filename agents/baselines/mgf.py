"""The moment-generating-function rule of Mitra's slides ("Active Experiment Selection Strategy")."""

import numpy as np

from ahtenv.belief import State
from ahtenv.core.arrays import Bools, Floats
from ahtenv.core.validation import check_number
from ahtenv.objectives.fixed_confidence import get_stopping_odds
from ahtenv.objectives.verification import Verification
from ahtenv.problem import Problem

from .base import Baseline, Tunable
from .verification import map_by_leader


class MGF(Baseline):
    """For the leader i, the experiment u with the least Σⱼ ρⱼˢ μⱼ(u, s) / Σⱼ ρⱼˢ, over j ≠ i.

    μⱼ(u, s) = Σ pᵢ^(1−s) pⱼˢ. By default `s` = min(½, √(2 log(M / `epsilon`) / (N B²))), where B bounds the finite
    log-likelihood ratios and N is the horizon, or with a stop action log(penalty / cost) / D, or else
    log(1 / max_error) / D. If the objective verifies one hypothesis, i is always that hypothesis.
    """

    def __init__(
        self,
        problem: Problem,
        threshold: Tunable = None,
        s: float | None = None,
        epsilon: float = 0.05,
        switch_weight: float | str = 1.0,
    ) -> None:
        epsilon = check_number("epsilon", epsilon, 1e-300, 1)
        self.s = _compute_default_s(problem, epsilon) if s is None else check_number("s", s, 1e-9, 1 - 1e-9)
        self._moments: dict[int, Floats] = {}  # for each leader, (K, M − 1) μⱼ(u, s)
        super().__init__(problem, threshold, switch_weight)

    def get_experiment_weights(self, forecast: State, action_mask: Bools) -> Floats:
        if isinstance(objective := self.problem.objective, Verification):
            return self.select_greedy(self._compute_exponents(objective.target, forecast), action_mask, forecast)
        return self.select_greedy(
            map_by_leader(forecast, action_mask.shape[1], self._compute_exponents), action_mask, forecast
        )

    def _compute_exponents(self, leader: int, state: State) -> Floats:
        """Return (n, K) −log of the slides' metric, which is additive over experiments and so comparable with cost."""
        if leader not in self._moments:
            log_table = self.model.log_branches
            log_terms = (1 - self.s) * log_table[:, leader, None] + self.s * np.delete(log_table, leader, axis=1)
            self._moments[leader] = np.exp(log_terms).sum(axis=2)
        log_weights = self.s * np.maximum(np.delete(state.log_belief, leader, axis=1), -1e300)
        weights = np.exp(log_weights - log_weights.max(axis=1, keepdims=True))
        metric = weights @ self._moments[leader].T / weights.sum(axis=1, keepdims=True)
        return -np.log(np.clip(metric, 1e-300, 1))


def _compute_default_s(problem: Problem, epsilon: float) -> float:
    model, objective, log_table = problem.model, problem.objective, problem.model.log_branches
    max_log_ratio = (log_table.max(axis=1) - log_table.min(axis=1, where=log_table > -np.inf, initial=0)).max()
    steps = float(objective.horizon)
    if objective.is_sequential:
        rate = np.median(model.compute_divergences(int(model.prior.argmax())).max(axis=0)[model.support])
        odds = get_stopping_odds(objective, objective.get_reward_unit(model))
        steps = np.clip(np.log1p(odds) / max(rate, 1e-9), 1, steps)
    return float(min(0.5, np.sqrt(2 * np.log(len(model.hypotheses) / epsilon) / steps) / max(max_log_ratio, 1e-9)))
