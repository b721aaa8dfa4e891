"""DQN in one file, on the native vector env."""

import copy

import gymnasium as gym
import numpy as np
import torch
from torch import nn

ENV_COUNT, STEP_COUNT, BATCH_SIZE, GAMMA = 64, 3000, 256, 0.9

torch.set_num_threads(1)
torch.manual_seed(0)
rng = np.random.default_rng(0)
envs = gym.make_vec("ahtenv:AHT-v0", ENV_COUNT, autoreset_mode=gym.vector.AutoresetMode.SAME_STEP)
input_size, action_count = envs.single_observation_space.shape[0], envs.single_action_space.n
network = nn.Sequential(nn.Linear(input_size, 64), nn.ReLU(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, action_count))
target, optimizer = copy.deepcopy(network), torch.optim.Adam(network.parameters(), 2e-3)
schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.02, STEP_COUNT)


@torch.no_grad()
def select_actions(observations):
    return network(torch.from_numpy(observations)).argmax(dim=1).numpy()


observation_buffer = torch.zeros(STEP_COUNT + 1, ENV_COUNT, input_size)
action_buffer = torch.zeros(STEP_COUNT, ENV_COUNT, dtype=torch.long)
reward_buffer, bootstrap_mask = torch.zeros(STEP_COUNT, ENV_COUNT), torch.zeros(STEP_COUNT, ENV_COUNT)
observations, _ = envs.reset(seed=0)
observation_buffer[0] = torch.from_numpy(observations)
for step in range(STEP_COUNT):
    is_exploring = rng.random(ENV_COUNT) < max(1 - 5 * step / STEP_COUNT, 0.05)
    actions = np.where(is_exploring, rng.integers(action_count, size=ENV_COUNT), select_actions(observations))
    observations, rewards, terminated, _, _ = envs.step(actions)
    # Episodes only terminate, so the observation after an autoreset is never used for bootstrapping.
    action_buffer[step], reward_buffer[step] = torch.from_numpy(actions), torch.from_numpy(rewards)
    bootstrap_mask[step], observation_buffer[step + 1] = torch.from_numpy(~terminated), torch.from_numpy(observations)

    t, e = torch.randint(step + 1, (BATCH_SIZE,)), torch.randint(ENV_COUNT, (BATCH_SIZE,))
    with torch.no_grad():
        next_values = target(observation_buffer[t + 1, e]).max(dim=1).values
    q_values = network(observation_buffer[t, e])[torch.arange(BATCH_SIZE), action_buffer[t, e]]
    loss = nn.functional.mse_loss(q_values, reward_buffer[t, e] + GAMMA * bootstrap_mask[t, e] * next_values)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    schedule.step()
    if step % 50 == 0:
        target.load_state_dict(network.state_dict())

test_envs, returns = gym.make_vec("ahtenv:AHT-v0", 1000), 0
observations, _ = test_envs.reset(seed=1)
for _ in range(50):
    observations, rewards, *_ = test_envs.step(select_actions(observations))
    returns += rewards
print(f"single file: {returns.mean():.3f} ± {1.96 * returns.std() / 1000**0.5:.3f}")
