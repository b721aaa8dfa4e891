"""An agent for `ahtenv sweep`, in NumPy alone: the cross-entropy method on a linear policy over action features.

ahtenv sweep --suite quick --agent examples.my_agent:train_agent --seeds 0 1 2 --out benchmark
"""

import numpy as np

POPULATION = 32
ENVS_PER_CANDIDATE = 2
ROW_SIZE = 8  # features of each action, at the end of the observation: see docs/learning-aids.md


class LinearAgent:
    """Takes the available action with the highest score. `weights` is (11,), or (envs, 11) during training."""

    def __init__(self, weights, action_count):
        self.weights, self.action_count = weights, action_count

    def predict(self, observations, deterministic=True):
        row_count = self.action_count if self.action_count <= 257 else 32
        summary, rows = np.split(observations, [-row_count * ROW_SIZE], axis=1)
        rows, weights = rows.reshape(len(rows), row_count, ROW_SIZE), np.atleast_2d(self.weights)
        scores = (rows[..., :7] * weights[:, None, :7]).sum(axis=2)
        # With a stop action, the summary ends with the loss that more experiments could save.
        scores -= rows[..., 1] * (summary[:, -4:] * weights[:, 7:]).sum(axis=1, keepdims=True)
        best = np.where(rows[..., 0] + rows[..., 1] > 0, scores, -np.inf).argmax(axis=1)
        return (rows[np.arange(len(rows)), best, 7] * self.action_count).round().astype(int), None


def train_agent(make_env, seed, total_timesteps, validate=None, generations=20):
    """Return the trained agent. `validate` and `generations` are optional: the sweep can supply both."""
    env_count, rng = POPULATION * ENVS_PER_CANDIDATE, np.random.default_rng(seed)
    envs = make_env(num_envs=env_count, autoreset_mode="SameStep", observation="action_features", reward_shaping=True)
    mean, deviation, action_count = np.zeros(11), np.ones(11), int(envs.single_action_space.n)
    observations, _ = envs.reset(seed=seed)
    for generation in range(1, generations + 1):
        candidates, totals = rng.normal(mean, deviation, (POPULATION, 11)), np.zeros(env_count)
        agent = LinearAgent(candidates.repeat(ENVS_PER_CANDIDATE, axis=0), action_count)
        for _ in range(total_timesteps // (generations * env_count)):
            observations, rewards, *_ = envs.step(agent.predict(observations)[0])
            totals += rewards
        elite = candidates[totals.reshape(POPULATION, -1).sum(axis=1).argsort()[-POPULATION // 4 :]]
        mean, deviation = elite.mean(axis=0), elite.std(axis=0) + 0.3 * (1 - generation / generations)
        if validate and generation % 4 == 0:
            validate(LinearAgent(mean, action_count))
    return LinearAgent(mean, action_count)
