"""Stock DQN and PPO on AHT-v0, and SB3's evaluation of them, of the baselines and of a run's model.zip."""

from tempfile import TemporaryDirectory

import torch
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecMonitor

import ahtenv
import ahtenv_agents
from ahtenv.sb3 import BeliefVecEnv

torch.set_num_threads(1)
problem = ahtenv.make_problem("AHT-v0")
agents = {name: ahtenv_agents.make_policy(name, problem) for name in ("random", "ejs", "klz")}

dqn = DQN(
    "MlpPolicy",
    BeliefVecEnv(problem, 32),
    2e-3,
    gamma=0.9,
    batch_size=256,
    train_freq=2,
    target_update_interval=2000,
    seed=0,
)
agents["DQN"] = dqn.learn(100_000, log_interval=None)

ppo = PPO("MlpPolicy", BeliefVecEnv(problem, 64), 2e-3, n_steps=50, batch_size=400, n_epochs=4, gamma=0.9, seed=0)
agents["PPO"] = ppo.learn(160_000)

with TemporaryDirectory() as run_directory:
    run = ahtenv_agents.train(problem, out=run_directory, settings={"steps": 25_000, "validations": 1})
    agents["model.zip"] = DQN.load(run.zip)

for name, agent in agents.items():
    envs = VecMonitor(BeliefVecEnv(problem, 1000))
    envs.seed(1)
    mean, std = evaluate_policy(agent, envs, n_eval_episodes=1000)
    print(f"{name}: {mean:.3f} ± {1.96 * std / 1000**0.5:.3f}")
