"""SB3's DQN with every setting at its default, on AHT-v0's observation: one mean return for each seed."""

import sys

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3 import DQN

import ahtenv
from ahtenv_agents import evaluate

torch.set_num_threads(1)
problem, mean_returns = ahtenv.make_problem("AHT-v0"), []
for seed in map(int, sys.argv[1:] or range(5)):
    model = DQN("MlpPolicy", gym.make("AHT-v0"), seed=seed).learn(100_000)
    (result,) = evaluate(problem, [model], episodes=4000)
    mean_returns.append(result.return_mean)
    print(f"seed {seed}: {result.return_mean:.4f} ± {np.ptp(result.return_ci95) / 2:.4f}", flush=True)
print(f"median {np.median(mean_returns):.4f}")
