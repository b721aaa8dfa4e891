import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode

import ahtenv
from ahtenv.sb3 import BeliefVecEnv
from ahtenv.shaping import fit_potential

CASES = [(env_id, {}) for env_id in ahtenv.FAMILIES] + [
    ("AHT-v0", {"verify": 0, "horizon": 600}),
    ("AHTStopping-v0", {"max_error": 0.01, "max_steps": 8}),
    ("AHTStopping-v0", {"costs": [0, 0, 0, 0], "max_steps": 20}),
    ("AHTStopping-v0", {"loss": [[5, 90, 70], [60, 2, 80], [90, 40, 1]], "once": [0, 1, 2, 3]}),
    ("AHTStopping-v0", {"true_model": {"prior": [0.8, 0.1, 0.1]}}),
    ("AHTStopping-v0", {"likelihoods": [[[1, 0], [0, 1]]]}),
    ("AHTStopping-v0", {"prior": [1, 0, 0]}),
    ("GroupTestingPlate-v0", {"people": 12, "pools_per_round": 3}),
    ("Tracking-v0", {"criterion": "discounted", "discount": 0.9}),
]


@pytest.mark.parametrize(("env_id", "arguments"), CASES)
def test_shaped_return_is_affine_in_task_return(env_id, arguments, shorten_pilots):
    """The constants come from the problem alone, and hold in every episode under three different policies."""
    options = {"num_envs": 6, "autoreset_mode": AutoresetMode.DISABLED, **arguments}
    shaped, unshaped = gym.make_vec(env_id, reward_shaping=True, **options), gym.make_vec(env_id, **options)
    problem, rng = unshaped.unwrapped.problem, np.random.default_rng(0)
    potential, action_count = fit_potential(problem), len(problem.actions)
    np.testing.assert_allclose(shaped.reset(seed=0)[0], unshaped.reset(seed=0)[0], atol=1e-6)
    returns, episode_counts = np.zeros((2, 6)), np.zeros(6)
    while not episode_counts.all():
        actions = np.where(
            rng.random(6) < [0.05, 0.05, 0.5, 0.5, 1, 1], action_count - 1, rng.integers(action_count, size=6)
        )
        _, shaped_rewards, terminated, _, info = shaped.step(actions)
        np.testing.assert_allclose(info["task_reward"], unshaped.step(actions)[1], atol=1e-9)
        returns += shaped_rewards, info["task_reward"]
        if terminated.any():
            expected = (returns[1] - potential.compute_values(problem.start())) / potential.unit
            np.testing.assert_allclose(returns[0, terminated], expected[terminated], atol=1e-6, equal_nan=False)
            returns[:, terminated], episode_counts = 0, episode_counts + terminated
            for envs in (shaped, unshaped):
                envs.reset(options={"reset_mask": terminated})


def test_front_ends_agree():
    arguments = {"reward_shaping": True, "observation": "action_features", "max_steps": 3}
    env, sb3_envs = gym.make("NoisySearch-v0", **arguments), BeliefVecEnv("NoisySearch-v0", 1, **arguments)
    envs = gym.make_vec("NoisySearch-v0", 1, autoreset_mode=AutoresetMode.SAME_STEP, **arguments)
    sb3_envs.seed(4)
    env.reset(seed=4), envs.reset(seed=4), sb3_envs.reset()
    for action in [3, 9, 20] * 2:
        _, reward, terminated, _, info = env.step(action)
        _, rewards, _, _, vector_info = envs.step(np.array([action]))
        _, sb3_rewards, _, (sb3_info,) = sb3_envs.step(np.array([action]))
        assert (rewards[0], sb3_rewards[0]) == pytest.approx((reward, reward))
        task_rewards = (vector_info["final_info"] if terminated else vector_info)["task_reward"]
        assert task_rewards[0] == sb3_info["task_reward"] == info["task_reward"] != reward
        if terminated:
            env.reset()


def test_shaped_rewards_are_independent_of_cost_unit():
    rewards = []
    for factor in (1, 1e-6):
        env = gym.make("AHTStopping-v0", costs=[factor] * 4, penalty=1000 * factor, reward_shaping=True)
        env.reset(seed=0)
        rewards.append([env.step(action)[1] for action in (0, 1, 0, 2, 4)])
    assert rewards[1] == pytest.approx(rewards[0], abs=1e-6)


def test_potential_estimates_greedy_cost():
    """Greedy JS costs 19.79 on this problem, and each step costs 1."""
    problem = ahtenv.make_problem("NoisySearch-v0")
    potential = fit_potential(problem)
    assert potential.compute_values(problem.start())[0] == pytest.approx(-19.79, rel=0.2)
    assert potential.unit == pytest.approx(1, rel=0.15)


@pytest.mark.parametrize("value", ["yes", 1, None])
def test_invalid_value_is_rejected(value):
    with pytest.raises(ahtenv.InputError, match="reward_shaping must be true or false"):
        gym.make("AHT-v0", reward_shaping=value)
