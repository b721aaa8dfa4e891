"""Potential-based reward shaping (Ng, Harada and Russell 1999).

The shaped reward is (r + Φ(s′) − Φ(s)) / unit. Φ is one constant in every first state and 0 in every last state, so
an episode's shaped return is (its task return − that constant) / unit under any policy. Φ estimates the remaining
return of a greedy rule. It is fitted to pilot episodes with fixed keys, so it depends on the problem alone.
"""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import nnls

from .action_features import combine_scores, compute_action_scores
from .belief import State
from .core.arrays import Bools, Floats, Ints
from .core.streams import Purpose, make_episode_keys
from .objectives.budget import Budget
from .problem import Problem
from .simulator import Simulator

MAX_PILOT_STEPS = 512
PILOT_SIZE = 1 << 16  # episodes × (hypotheses + actions), within 8 to 64 episodes
STOPPING_LEVEL_COUNT = 12  # regrets at which the pilot may stop: the lowest cost × 1, 2, 4, …


class Pilot(NamedTuple):
    """n episodes of a greedy rule, over T steps."""

    rewards: Floats  # (T, n); if the objective is sequential, −cost without the final loss
    regrets: Floats  # (T + 1, n)
    entropies: Floats  # (T + 1, n)
    lengths: Ints  # (n,) later entries of an episode are meaningless


class Potential(ABC):
    """Φ for `problem`. `unit` is the magnitude of a typical step's reward."""

    unit: float

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    @abstractmethod
    def compute_values(self, state: State) -> Floats:
        """Return (n,) Φ of the non-terminal `state`."""


class CostToGo(Potential):
    """For sequential objectives: −Φ is a non-negative regression of the remaining cost on the uncertainty."""

    def __init__(self, problem: Problem, pilot: Pilot) -> None:
        super().__init__(problem)
        objective, (rewards, regrets, entropies, lengths) = problem.objective, pilot
        min_cost, episodes = objective.get_reward_unit(problem.model), np.arange(len(lengths))
        spent, steps = -np.cumulative_sum(rewards, axis=0, include_initial=True), np.arange(len(regrets))[:, None]
        totals = spent
        if objective.has_stop_action:
            totals, levels = spent + regrets, min_cost * 2.0 ** np.arange(STOPPING_LEVEL_COUNT)
            ends = [((regrets <= level) & (steps > 0) | (steps >= lengths)).argmax(axis=0) for level in levels]
            lengths = min(ends, key=lambda end: totals[end, episodes].mean())
        final_totals, is_running = totals[lengths, episodes], steps < lengths
        self.unit = max(float(final_totals.mean() / lengths.mean()), min_cost)
        self._final_regret = max(float(np.median(regrets[lengths, episodes])), 1e-9 * min_cost)
        basis = self._compute_basis(regrets[is_running], entropies[is_running])
        self._weights = nnls(basis, (final_totals - spent)[is_running] / self.unit)[0] * self.unit

    def compute_values(self, state: State) -> Floats:
        objective = self.problem.objective
        regrets = objective.loss.compute_regret(state)
        costs = self._compute_basis(regrets, self.problem.model.compute_entropy(state)) @ self._weights
        if not objective.has_stop_action:
            return -costs
        return np.maximum(regrets - costs, 0) - objective.loss.compute_risk(state)

    def _compute_basis(self, regrets: Floats, entropies: Floats) -> Floats:
        log_regrets = np.log1p(regrets / self._final_regret)
        return np.column_stack([entropies, log_regrets, regrets / self.unit, np.ones(len(regrets))])


class FinalRisk(Potential):
    """For `Budget`: −Φ is the pilot's mean final risk, corrected by how far the state is behind the pilot's mean."""

    def __init__(self, problem: Problem[Any, Budget], pilot: Pilot) -> None:
        super().__init__(problem)
        self._entropy_weight = problem.objective.entropy_weight
        self._mean_risks = np.maximum(pilot.regrets.mean(axis=1), 1e-6 * problem.objective.loss.scale)
        self._mean_entropies = pilot.entropies.mean(axis=1)
        self.unit = float(self._mean_risks[-1] / problem.objective.horizon)

    def compute_values(self, state: State) -> Floats:
        steps, weight = np.minimum(state.step, len(self._mean_risks) - 1), self._entropy_weight
        risk_ratios = np.maximum(self.problem.objective.loss.compute_regret(state), 0) / self._mean_risks[steps]
        excess_entropies = self.problem.model.compute_entropy(state) - self._mean_entropies[steps]
        corrections = (1 - weight) * 2 * (np.sqrt(risk_ratios) - 1) + weight * excess_entropies
        return -self._mean_risks[-1] * (1 + corrections)


class RewardRate(Potential):
    """For objectives that reward every step: Φ is the pilot's mean reward over the remaining steps."""

    def __init__(self, problem: Problem, pilot: Pilot) -> None:
        super().__init__(problem)
        weights = problem.objective.get_step_weights(np.arange(problem.objective.horizon))
        pilot_weights = weights[: len(pilot.rewards)]
        rate = pilot.rewards.sum(axis=0).mean() / pilot_weights.sum()
        self._values = rate * np.cumulative_sum(weights[::-1], include_initial=True)[::-1]
        typical_weight = (pilot_weights**2).sum() / pilot_weights.sum()
        self.unit = float((abs(rate) or problem.objective.get_reward_unit(problem.model)) * typical_weight)

    def compute_values(self, state: State) -> Floats:
        return self._values[np.minimum(state.step, len(self._values) - 1)]


class RewardShaper:
    """Shapes the rewards of `env_count` parallel episodes of `problem`."""

    def __init__(self, problem: Problem, env_count: int) -> None:
        self.potential = fit_potential(problem)
        self._initial_value = self.potential.compute_values(problem.start()).item()
        self._values = np.full(env_count, self._initial_value)

    def reset_rows(self, rows: Ints) -> None:
        """Start new episodes in `rows`."""
        self._values[rows] = self._initial_value

    def shape_rewards(self, rewards: Floats, after: State, done: Bools) -> Floats:
        """Return the shaped form of the (n,) task `rewards` for the step to `after`."""
        before, self._values = self._values, np.where(done, 0, self.potential.compute_values(after))
        return (rewards + self._values - before) / self.potential.unit


@lru_cache(maxsize=4)  # for envs that share a problem
def fit_potential(problem: Problem) -> Potential:
    """Return the potential of `problem`. It is fitted in the belief's model, whatever the `true_model`."""
    problem = replace(problem, true_model=None)
    if problem.objective.is_sequential:
        return CostToGo(problem, _run_pilot(problem))
    potential_class: Any = FinalRisk if isinstance(problem.objective, Budget) else RewardRate
    return potential_class(problem, _run_pilot(problem))


def _run_pilot(problem: Problem) -> Pilot:
    model, objective = problem.model, problem.objective
    count = int(np.clip(PILOT_SIZE // (len(model.hypotheses) + len(problem.actions)), 8, 64))
    simulator = Simulator(problem, make_episode_keys(3, count, Purpose.TUNING))
    rewards, lengths, is_running = list[Floats](), np.zeros(count, np.int64), np.ones(count, bool)
    regrets, entropies = [objective.loss.compute_regret(simulator.state)], [model.compute_entropy(simulator.state)]
    while is_running.any() and len(rewards) < MAX_PILOT_STEPS:
        before = simulator.state
        actions = _select_greedy(problem, before)
        _, step_rewards, done = simulator.step(actions)
        rewards.append(-problem.get_costs(before, actions) if objective.is_sequential else step_rewards)
        regrets.append(objective.loss.compute_regret(simulator.state))
        entropies.append(model.compute_entropy(simulator.state))
        lengths += is_running
        is_running &= ~done
        if objective.has_stop_action:
            is_running &= regrets[-1] > objective.get_reward_unit(model)
            is_running &= problem.get_action_mask(simulator.state)[:, :-1].any(axis=1)
    return Pilot(np.array(rewards), np.array(regrets), np.array(entropies), lengths)


def _select_greedy(problem: Problem, state: State) -> Ints:
    model, objective = problem.model, problem.objective
    scores = combine_scores(compute_action_scores(model, objective, state))
    experiments = np.broadcast_to(np.arange(len(model.experiments)), scores.shape)
    scores = objective.score_experiments(scores, problem.get_costs(state, experiments))
    return np.where(problem.get_action_mask(state)[:, : scores.shape[1]], scores, -np.inf).argmax(axis=1)
