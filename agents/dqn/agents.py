"""Building the SB3 agents from a run's record."""

from dataclasses import replace
from typing import Any, cast

import numpy as np
import torch
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.buffers import ReplayBuffer, RolloutBuffer
from stable_baselines3.common.utils import LinearSchedule

from ahtenv.core.arrays import Array
from ahtenv.problem import Problem
from ahtenv.sb3 import ActionScoringPolicy, BeliefVecEnv

from ..runs.directory import WORLD_ARGUMENTS, get_problem_definition
from .learner import LookaheadDQN
from .network import LookaheadDQNPolicy

type Algorithm = DQN | PPO

DEFAULT_REWARD_CLIP = 4.0
_ACTIVATIONS = {"relu": torch.nn.ReLU, "silu": torch.nn.SiLU, "tanh": torch.nn.Tanh}
_SB3_NAMES = {  # the settings that are arguments of SB3's constructors, under the names that those use
    "batch_size": "batch_size",
    "gamma": "gamma",
    "gradient_steps": "gradient_steps",
    "buffer_size": "buffer_size",
    "exploration_fraction": "exploration_fraction",
    "exploration_initial": "exploration_initial_eps",
    "exploration_final": "exploration_final_eps",
    "learning_starts": "learning_starts",
    "target_update_interval": "target_update_interval",
    "epochs": "n_epochs",
    "gae_lambda": "gae_lambda",
    "entropy_weight": "ent_coef",
    "trace": "trace",
    "leniency": "leniency",
}


class RewardScaling:
    """Mixin for an SB3 buffer, which then stores rewards divided by `unit`, and clipped below at `lowest`.

    Stopping immediately can cost 100 times the gap between useful actions, and would dominate the loss.
    """

    def __init__(self, *arguments: Any, unit: float, lowest: float = -DEFAULT_REWARD_CLIP, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._unit, self._lowest = unit, lowest

    def scale_rewards(self, rewards: Array) -> Array:
        """Return the stored form of `rewards`."""
        return np.maximum(rewards / self._unit, self._lowest)


class ScaledBuffer(RewardScaling, ReplayBuffer):
    """DQN's replay buffer, with `RewardScaling`."""

    def add(self, obs: Array, next_obs: Array, action: Array, reward: Array, done: Array, infos: list[Any]) -> None:
        super().add(obs, next_obs, action, self.scale_rewards(reward), done, infos)


class ScaledRolloutBuffer(RewardScaling, RolloutBuffer):
    """PPO's rollout buffer, with `RewardScaling`."""

    def add(self, obs: Array, action: Array, reward: Array, *arguments: Any) -> None:
        super().add(obs, action, self.scale_rewards(reward), *arguments)


def build_agent(problem: Problem, record: dict[str, Any], device: str | torch.device = "cpu") -> Algorithm:
    """Return the untrained agent for `problem` on `device` that `record`, the contents of run.json, specifies."""
    settings, options = record["settings"], get_sb3_options(problem, record)
    schedule = LinearSchedule(settings["learning_rate"], settings["final_learning_rate"], 1.0)
    options |= {"learning_rate": schedule, "seed": record["seed"], "device": device}
    if record["agent"] != "dqn":
        # A `true_model` charges realised losses. They are rare and large, so clipping would reward stopping at once.
        problem = replace(problem, true_model=None) if problem.objective.is_sequential else problem
        return (PPO if record["agent"] == "sb3-ppo" else DQN)(env=BeliefVecEnv(problem, settings["envs"]), **options)
    arguments = {name: value for name, value in get_problem_definition(problem).items() if name not in WORLD_ARGUMENTS}
    options["policy_kwargs"] |= {"env": problem.env, "arguments": arguments, "lookahead": record["lookahead"]}
    options |= {"policy": LookaheadDQNPolicy, "learning_starts": 0, "target_update_interval": 2**62}
    return LookaheadDQN(env=BeliefVecEnv(replace(problem, reward_shaping=False), settings["envs"]), **options)


def get_sb3_options(problem: Problem, record: dict[str, Any]) -> dict[str, Any]:
    """Return the arguments of SB3's constructor for `record` on `problem`, except the env, seed and learning rate."""
    settings, is_ppo = record["settings"], record["agent"] == "sb3-ppo"
    policy_options = {"net_arch": settings["hidden"], "optimizer_kwargs": {"fused": True}}
    if "activation" in settings:
        policy_options["activation_fn"] = _ACTIVATIONS[settings["activation"]]
    options: dict[str, Any] = {"policy": "MlpPolicy", "policy_kwargs": policy_options}
    if problem.observation == "action_features":
        options["policy"] = ActionScoringPolicy
        policy_options |= {name: settings[name] for name in ("random_action_rate", "weight_noise") if name in settings}
    options |= {sb3_name: settings[name] for name, sb3_name in _SB3_NAMES.items() if name in settings}
    options["n_steps" if is_ppo else "train_freq"] = settings["rollout"]
    if unit := record.get("reward_unit"):
        lowest = -settings.get("reward_clip", DEFAULT_REWARD_CLIP) if problem.objective.is_sequential else -np.inf
        prefix, buffer_class = ("rollout", ScaledRolloutBuffer) if is_ppo else ("replay", ScaledBuffer)
        options |= {f"{prefix}_buffer_class": buffer_class, f"{prefix}_buffer_kwargs": {"unit": unit, "lowest": lowest}}
    return options


def get_acting_network(agent: Algorithm) -> torch.nn.Sequential:
    """Return the layers of `agent` that a run stores as its weights. They share their parameters with `agent`."""
    if isinstance(agent, DQN):
        return agent.q_net.q_net
    head = agent.policy.action_net
    return torch.nn.Sequential(*agent.policy.mlp_extractor.policy_net, *[head] * isinstance(head, torch.nn.Linear))


def stagger_envs(agent: Algorithm, horizon: int) -> None:
    """Spread the time steps of the envs of `agent` evenly over `horizon`, with random actions.

    Synchronised envs put one time interval in each rollout, and the network confounds the time with the belief.
    """
    env, rng = cast(BeliefVecEnv, agent.get_env()), np.random.default_rng([agent.seed or 0, agent.num_timesteps])
    observations, reset_steps = env.reset(), np.arange(env.num_envs) * horizon // env.num_envs
    for step in range(1, reset_steps[-1] + 1):
        observations = env.core.step(rng.integers(len(env.problem.actions), size=env.num_envs))[0]
        if len(rows := np.flatnonzero(reset_steps == step)):
            observations[rows] = env.core.reset(rows=rows)
    agent._last_obs, agent._last_episode_starts = observations, np.zeros(env.num_envs, bool)
