"""Gymnasium's wrappers and AsyncVectorEnv, around a linear policy that the cross-entropy method learns."""

import gymnasium as gym
import numpy as np
from gymnasium.wrappers import RecordVideo, vector

POPULATION_SIZE, EPISODE_COUNT = 40, 25


def run_episodes(envs, weights):
    """Run one episode in each of `envs`, with its (observation, action) matrix in `weights`."""
    observations, _ = envs.reset()
    while True:
        observations, _, done, _, info = envs.step(np.einsum("no,noa->na", observations, weights).argmax(axis=1))
        if done.all():
            return info["episode"]["r"]


if __name__ == "__main__":
    native = vector.RecordEpisodeStatistics(gym.make_vec("ahtenv:AHT-v0", POPULATION_SIZE * EPISODE_COUNT))
    envs, rng = vector.NormalizeObservation(native), np.random.default_rng(0)
    envs.reset(seed=0)
    mean, std = np.zeros((envs.single_observation_space.shape[0], 4)), 1.0
    for _ in range(30):
        candidates = rng.normal(mean, std, (POPULATION_SIZE, *mean.shape))
        returns = run_episodes(envs, candidates.repeat(EPISODE_COUNT, axis=0)).reshape(POPULATION_SIZE, EPISODE_COUNT)
        elites = candidates[returns.mean(axis=1).argsort()[-8:]]
        mean, std = elites.mean(axis=0), elites.std(axis=0) + 0.05

    workers = vector.RecordEpisodeStatistics(gym.make_vec("ahtenv:AHT-v0", 2, vectorization_mode="async"))
    workers = vector.NormalizeObservation(workers)
    workers.obs_rms, workers.update_running_mean = envs.obs_rms, False
    workers.reset(seed=1)
    returns = np.concatenate([run_episodes(workers, np.stack([mean, mean])) for _ in range(100)])
    workers.close()
    print(f"cross-entropy: {returns.mean():.3f} ± {1.96 * returns.std() / len(returns) ** 0.5:.3f}")

    with RecordVideo(gym.make("ahtenv:AHT-v0", horizon=8, render_mode="rgb_array"), "videos") as env:
        observation, _ = env.reset(seed=2)
        for _ in range(8):
            normalised = (observation - envs.obs_rms.mean) / np.sqrt(envs.obs_rms.var)
            observation = env.step((normalised @ mean).argmax())[0]
