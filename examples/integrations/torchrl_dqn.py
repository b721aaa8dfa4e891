"""TorchRL's DQN loss, collector and replay buffer, on the native vector env."""

import gymnasium as gym
import torch
from tensordict.nn import TensorDictSequential
from torchrl.collectors import Collector
from torchrl.data import LazyTensorStorage, ReplayBuffer
from torchrl.envs import GymWrapper
from torchrl.modules import MLP, EGreedyModule, QValueActor
from torchrl.objectives import DQNLoss, SoftUpdate

FRAME_COUNT = 128_000


def make_envs(env_count, seed):
    native = gym.make_vec("ahtenv:AHT-v0", env_count, autoreset_mode=gym.vector.AutoresetMode.SAME_STEP)
    envs = GymWrapper(native, categorical_action_encoding=True)
    envs.set_seed(seed)
    return envs


torch.set_num_threads(1)
torch.manual_seed(0)
envs = make_envs(128, seed=0)
network = MLP(envs.observation_spec["observation"].shape[-1], 4, num_cells=[64, 64], activation_class=torch.nn.ReLU)
actor = QValueActor(network, action_space="categorical")
exploration = EGreedyModule(envs.action_spec, eps_end=0.05, annealing_num_steps=FRAME_COUNT // 5)
loss = DQNLoss(actor, action_space="categorical")
loss.make_value_estimator(gamma=0.9)
optimizer, updater = torch.optim.Adam(loss.parameters(), 1e-3), SoftUpdate(loss, tau=0.03)
replay = ReplayBuffer(storage=LazyTensorStorage(FRAME_COUNT), batch_size=256)

for batch in Collector(envs, TensorDictSequential(actor, exploration), frames_per_batch=1280, total_frames=FRAME_COUNT):
    replay.extend(batch.reshape(-1))
    exploration.step(batch.numel())
    for _ in range(20):
        optimizer.zero_grad()
        loss(replay.sample())["loss"].backward()
        optimizer.step()
        updater.step()

returns = make_envs(1000, seed=1).rollout(50, actor)["next", "reward"].sum(dim=(1, 2))
print(f"TorchRL: {returns.mean():.3f} ± {1.96 * returns.std() / 1000**0.5:.3f}")
