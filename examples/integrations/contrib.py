"""sb3-contrib: QR-DQN, MaskablePPO on once-only tests, and RecurrentPPO on the raw history."""

import numpy as np
import torch
from sb3_contrib import QRDQN, MaskablePPO, RecurrentPPO
from sb3_contrib.common.maskable.evaluation import evaluate_policy as evaluate_masked
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecMonitor

import ahtenv
from ahtenv.sb3 import BeliefVecEnv

torch.set_num_threads(1)


def print_score(name, agent, problem, evaluate=evaluate_policy):
    envs = VecMonitor(BeliefVecEnv(problem, 250))
    envs.seed(1)
    mean, std = evaluate(agent, envs, n_eval_episodes=1000)
    print(f"{name}: {mean:.3f} ± {1.96 * std / 1000**0.5:.3f}")


problem = ahtenv.make_problem("AHT-v0")
options = {"gamma": 0.9, "batch_size": 64, "train_freq": 1, "target_update_interval": 2000, "seed": 0}
qrdqn = QRDQN("MlpPolicy", BeliefVecEnv(problem, 32), 2e-3, policy_kwargs={"n_quantiles": 16}, **options)
print_score("QR-DQN", qrdqn.learn(150_000, log_interval=None), problem)

# Eight tests of two hypotheses, each usable once. Stopping at once costs 10.
accuracy = np.linspace(0.55, 0.9, 8)
likelihoods = np.array([[accuracy, 1 - accuracy], [1 - accuracy, accuracy]]).transpose(2, 0, 1)
problem = ahtenv.make_problem("AHTStopping-v0", likelihoods=likelihoods, once=True, costs=0.3, penalty=20)
options = {"learning_rate": 2e-3, "n_steps": 32, "batch_size": 512, "n_epochs": 4, "seed": 0}
masked = MaskablePPO("MlpPolicy", BeliefVecEnv(problem, 64), gamma=1.0, **options)
print_score("MaskablePPO", masked.learn(60_000), problem, evaluate_masked)

problem = ahtenv.make_problem("AHT-v0", horizon=10, observation="history")
lstm_options = {"lstm_hidden_size": 32, "net_arch": [32]}
recurrent = RecurrentPPO("MlpLstmPolicy", BeliefVecEnv(problem, 64), policy_kwargs=lstm_options, **options)
print_score("RecurrentPPO", recurrent.learn(150_000), problem)
