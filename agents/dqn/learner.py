"""DQN on the look-ahead Q-network."""

from typing import Any, NamedTuple, cast

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3 import DQN
from stable_baselines3.common.buffers import ReplayBuffer

from ahtenv.core.arrays import Array, Bools, Floats

from .network import LookaheadDQNPolicy


class Backup(NamedTuple):
    """The Bellman backup of one state in each env, computed during action selection."""

    features: Floats
    targets: Floats  # the maximum Q-value over experiments, normalised to the network's output
    residuals: Floats  # max Q − V
    scale: Floats  # the reward that one unit of the network's output represents
    is_on_greedy_path: Bools  # whether the greedy action was taken and the episode continued


class LookaheadDQN(DQN):
    """SB3's DQN, with exact Bayes backups in place of sampled ones.

    Action selection computes every Q-value, so the replay buffer stores the backups rather than the
    transitions: features as its observations, and targets as its rewards. The network is fixed during
    a rollout, which makes it its own target network. Each target is the backup plus the later Bellman
    residuals along the greedy path, weighted by powers of `trace`. For `leniency`, see `_compute_loss`.
    """

    policy: LookaheadDQNPolicy
    replay_buffer: ReplayBuffer

    def __init__(self, *arguments: Any, trace: float = 0.9, leniency: float = 0.0, **options: Any) -> None:
        self.trace, self.leniency = trace, leniency
        self._backups: list[Backup] = []
        super().__init__(*arguments, **options)

    def _setup_model(self) -> None:
        self.replay_buffer = ReplayBuffer(1, self.observation_space, self.action_space)
        super()._setup_model()
        feature_space = spaces.Box(-np.inf, np.inf, (self.policy.q_net.feature_count,), np.float32)
        self.replay_buffer = ReplayBuffer(self.buffer_size, feature_space, self.action_space, n_envs=self.n_envs)

    def set_random_seed(self, seed: int | None = None) -> None:
        super().set_random_seed(seed)
        self._rng = np.random.default_rng(seed)

    def _sample_action(self, learning_starts: int, action_noise: Any = None, n_envs: int = 1) -> tuple[Array, Array]:
        """ε-greedy, independently in each env. An exploratory action is always an experiment, never "stop"."""
        lookahead, network = self.policy.lookahead, self.policy.q_net.predict_values
        state = lookahead.problem.encoder.decode(cast(Array, self._last_obs))
        q_values = lookahead.compute_q_values(state, network)
        experiment_values = q_values[:, : len(lookahead.problem.model.experiments)]
        greedy_actions, mask = q_values.argmax(axis=1), np.isfinite(experiment_values)
        is_exploring = (self._rng.random(n_envs) < self.exploration_rate) & mask.any(axis=1)
        actions = np.where(is_exploring, (mask * self._rng.random(mask.shape)).argmax(axis=1), greedy_actions)

        continuation = np.where(mask.any(axis=1), experiment_values.max(axis=1), q_values[:, -1])
        scale = lookahead.problem.objective.get_value_scale(state) * lookahead.scale
        targets = (continuation - lookahead.compute_trend(state)) / scale - lookahead.centre / lookahead.scale
        residuals = q_values.max(axis=1) - lookahead.compute_values(state, network)
        is_greedy = actions == greedy_actions
        self._backups.append(Backup(lookahead.get_features(state), targets, residuals, scale, is_greedy))
        return actions, actions

    def _store_transition(  # type: ignore[override]
        self, replay_buffer: ReplayBuffer, actions: Array, new_obs: Array, rewards: Array, dones: Bools, infos: Any
    ) -> None:
        self._backups[-1].is_on_greedy_path[dones] = False
        self._last_obs = new_obs

    def train(self, gradient_steps: int, batch_size: int = 100) -> None:
        self._store_backups()
        optimizer, network, buffer = self.policy.optimizer, self.policy.q_net.q_net, self.replay_buffer
        self._update_learning_rate(optimizer)
        total_loss = 0.0
        for _ in range(gradient_steps):
            indices = np.divmod(self._rng.integers(buffer.size() * self.n_envs, size=batch_size), self.n_envs)
            estimates = network(torch.from_numpy(buffer.observations[indices]).to(self.device))[:, 0]
            loss = self._compute_loss(estimates, torch.from_numpy(buffer.rewards[indices]).to(self.device))
            optimizer.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            optimizer.step()
            total_loss += loss.item()
        self._n_updates += gradient_steps
        self.logger.record("train/loss", total_loss / gradient_steps)

    def _compute_loss(self, estimates: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        """Weighted squared error. `leniency` keeps a few states of very low value from dominating it.

        Unlike in the Huber loss, the weights do not depend on `targets`, so the minimiser is still their mean.
        """
        if not self.leniency:
            return torch.nn.functional.mse_loss(estimates, targets)
        deficits = self.leniency * estimates.detach().clamp(max=0)
        return ((estimates - targets) ** 2 / (1 + deficits**2)).mean()

    def _store_backups(self) -> None:
        residual_sum, unused = np.zeros(self.n_envs), np.zeros(self.n_envs)
        while self._backups:
            features, targets, residuals, scale, is_on_greedy_path = self._backups.pop()
            residual_sum *= self.trace * self.gamma * is_on_greedy_path
            self.replay_buffer.add(features, features, unused, targets + residual_sum / scale, unused, [{}])
            residual_sum += residuals

    def _excluded_save_params(self) -> list[str]:
        return [*super()._excluded_save_params(), "_backups", "_rng"]
