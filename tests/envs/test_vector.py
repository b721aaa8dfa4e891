import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecMonitor

import ahtenv
from ahtenv.sb3 import BeliefVecEnv
from ahtenv_agents import make_policy


def test_reset_mask_resets_only_selected_envs():
    envs = gym.make_vec("AHTStopping-v0", 3, autoreset_mode=AutoresetMode.DISABLED)
    initial, _ = envs.reset(seed=0)
    before, _, done, _, _ = envs.step([0, 4, 1])
    with pytest.raises(ResetNeeded, match="Env 1"):
        envs.step([0, 0, 0])
    options = {"reset_mask": done}
    after, _ = envs.reset(options=options)
    np.testing.assert_equal(after, [before[0], initial[1], before[2]])
    assert list(options) == ["reset_mask"]
    assert not envs.step([0, 0, 0])[2].any()


def test_neighbouring_seeds_share_no_stream():
    def sample_outcomes(seed):
        envs = gym.make_vec("AHT-v0", 64, means=[[0, 1]])
        envs.reset(seed=seed)
        return set(envs.step(np.zeros(64, int))[4]["outcome"])

    assert len(sample_outcomes(0) | sample_outcomes(1)) == 128


def test_info_hides_hypothesis_until_termination():
    envs = gym.make_vec("AHTStopping-v0", 50, prior=[0, 0.5, 0.5])
    envs.reset(seed=0)
    info = envs.step([4] + [0] * 49)[4]
    assert (info["hypothesis"] > 0).tolist() == info["_hypothesis"].tolist() == [True] + [False] * 49


def test_sb3_env_attributes_by_index():
    envs = BeliefVecEnv("AHT-v0", 3)
    envs.reset()
    envs.set_attr("label", "second", indices=1)
    assert envs.get_attr("label", 1) == ["second"]
    assert np.shape(envs.env_method("action_masks", indices=[0, 2])) == (2, 4)
    with pytest.raises(AttributeError):
        envs.get_attr("label")
    with pytest.raises(AttributeError):
        envs.env_method("absent")


@pytest.mark.parametrize(
    "make_envs", [lambda: VecMonitor(BeliefVecEnv("AHT-v0", 20)), lambda: make_vec_env("AHT-v0", 20)]
)
def test_sb3_evaluates_baseline(make_envs):
    envs = make_envs()
    envs.seed(0)
    mean, std = evaluate_policy(make_policy("klz", ahtenv.make_problem("AHT-v0")), envs, 200)
    assert mean == pytest.approx(0.9251, abs=4 * float(std) / 200**0.5)
