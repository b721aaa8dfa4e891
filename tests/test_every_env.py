"""Conformance tests for every registered id, through each of its three front ends."""

import copy
import pickle
import random

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode
from stable_baselines3 import DQN
from stable_baselines3.common.env_checker import check_env as check_sb3_env
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import ahtenv
from ahtenv.sb3 import BeliefVecEnv
from ahtenv_agents import evaluate, make_policy, train
from ahtenv_agents.family_spec import get_family_spec

pytestmark = pytest.mark.parametrize("env_id", list(ahtenv.FAMILIES))


def collect_rollout(env, seed, step_count=60):
    """Return every result of `env` under `step_count` fixed random actions, across resets."""
    rng, rollout = np.random.default_rng(1), [env.reset(seed=seed)]
    for _ in range(step_count):
        rollout.append(env.step(int(rng.integers(env.action_space.n))))
        if rollout[-1][2]:
            rollout.append(env.reset())
    return rollout


def test_env_checkers_pass(env_id):
    check_env(gym.make(env_id).unwrapped, skip_render_check=True)
    check_sb3_env(gym.make(env_id))


def test_seed_alone_determines_episodes(env_id):
    expected = collect_rollout(gym.make(env_id), 3)
    random.seed(9)
    np.random.seed(9)  # noqa: NPY002
    np.testing.assert_equal(collect_rollout(gym.make(env_id), 3), expected)
    with pytest.raises(AssertionError):  # several seeds, because sparse outcomes can coincide
        np.testing.assert_equal([collect_rollout(gym.make(env_id), seed) for seed in (4, 5, 6)], [expected] * 3)


@pytest.mark.parametrize("observation", ["full", "belief", "history", "action_features"])
def test_observations_are_in_space(env_id, observation):
    env = gym.make(env_id, observation=observation)
    assert all(step[0] in env.observation_space for step in collect_rollout(env, 0))


def test_observation_encodes_belief(env_id):
    env = gym.make(env_id).unwrapped
    policy = make_policy(get_family_spec(env.problem).reference_policies[0], env.problem)
    observation, _ = env.reset(seed=0)
    for _ in range(8):
        belief = np.exp(env.log_belief)
        assert observation[: len(belief)] == pytest.approx(belief, abs=1e-6)
        decoded = env.problem.decode_observations(observation[None])
        assert decoded.log_belief[0] == pytest.approx(env.log_belief, rel=1e-4, abs=1e-4)
        observation, _, terminated, truncated, info = env.step(policy.predict(observation)[0])
        assert not truncated
        assert ("hypothesis" in info) == terminated
        if terminated:
            break


def test_outputs_do_not_alias_env_state(env_id):
    env, expected = gym.make(env_id), collect_rollout(gym.make(env_id), 0, 10)
    step = env.step

    def step_and_overwrite(action):
        result = step(action)
        snapshot = copy.deepcopy(result)
        result[0][:] = 0
        env.unwrapped.log_belief[:] = 0
        return snapshot

    env.step = step_and_overwrite
    np.testing.assert_equal(collect_rollout(env, 0, 10), expected)


def test_pickled_env_resumes_mid_episode(env_id):
    env = gym.make(env_id)
    env.reset(seed=0)
    env.step(0)
    other_env = pickle.loads(pickle.dumps(env))
    np.testing.assert_equal(other_env.step(1), env.step(1))


def test_invalid_step_raises_and_keeps_state(env_id):
    env, other_env = gym.make(env_id), gym.make(env_id)
    with pytest.raises(ResetNeeded):
        env.step(0)
    env.reset(seed=0)
    other_env.reset(seed=0)
    for action in (-1, env.action_space.n, 0.5, "0", None, [0, 1], True):
        with pytest.raises(ahtenv.InputError, match="action"):
            env.step(action)
    np.testing.assert_equal(env.step(0), other_env.step(0))
    while not env.step(env.action_space.n - 1)[2]:
        pass
    with pytest.raises(ResetNeeded, match="ended"):
        env.step(0)


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_vector_env_matches_sync_vector_env(env_id, mode):
    native = gym.make_vec(env_id, 3, autoreset_mode=mode)
    sync = gym.make_vec(env_id, 3, vectorization_mode="sync", vector_kwargs={"autoreset_mode": mode})
    np.testing.assert_equal(native.reset(seed=[4, 5, 6])[0], sync.reset(seed=[4, 5, 6])[0])
    rng, last_action = np.random.default_rng(0), native.single_action_space.n - 1
    for _ in range(min(native.unwrapped.problem.objective.horizon, 110) + 3):
        actions = np.where(rng.random(3) < 0.1, last_action, rng.integers(last_action, size=3))
        (*actual, info), (*expected, expected_info) = native.step(actions), sync.step(actions)
        for actual_values, expected_values in zip(actual, expected, strict=True):
            np.testing.assert_allclose(actual_values, expected_values, rtol=1e-6, atol=1e-9)
        for key in {"outcome", "hypothesis", "final_obs"} & set(expected_info):
            np.testing.assert_equal(info[f"_{key}"], expected_info[f"_{key}"])
            for row in np.flatnonzero(expected_info[f"_{key}"]):
                np.testing.assert_allclose(info[key][row], expected_info[key][row], rtol=1e-6, atol=1e-9)


def test_sb3_env_matches_vector_env(env_id):
    sb3_envs, native = BeliefVecEnv(env_id, 3), gym.make_vec(env_id, 3, autoreset_mode=AutoresetMode.SAME_STEP)
    sb3_envs.seed(2)
    np.testing.assert_equal(sb3_envs.reset(), native.reset(seed=2)[0])
    actions = np.array([0, 1, sb3_envs.action_space.n - 1])
    for _ in range(min(sb3_envs.problem.objective.horizon, 110)):
        observations, rewards, done, infos = sb3_envs.step(actions)
        expected, expected_rewards, terminated, _, info = native.step(actions)
        np.testing.assert_equal((observations, rewards, done), (expected, expected_rewards.astype("f"), terminated))
        for row in np.flatnonzero(done):
            np.testing.assert_equal(infos[row]["terminal_observation"], info["final_obs"][row])


def test_render_modes(env_id, capsys):
    frames = {}
    for mode in ("ansi", "rgb_array", "human"):
        env = gym.make(env_id, render_mode=mode)
        env.reset(seed=0)
        before = env.render()
        env.step(1)
        frames[mode] = before, env.render()
        env.close()
    assert "step 1 of" in frames["ansi"][1]
    before, after = frames["rgb_array"]
    assert after.dtype == np.uint8
    assert before.shape == after.shape == (*after.shape[:2], 3)
    assert (before != after).any()
    assert frames["ansi"][1] in capsys.readouterr().out


def test_results_are_independent_of_batch_size(env_id):
    problem = ahtenv.make_problem(env_id, true_model={})  # forces Monte Carlo estimation, which is fast
    unbatched, batched = (evaluate(problem, ["js"], 12, batch_size=size)[0] for size in (12, 5))
    assert batched.return_mean == pytest.approx(unbatched.return_mean, rel=1e-6)
    assert (batched.steps_mean, batched.error_rate) == pytest.approx((unbatched.steps_mean, unbatched.error_rate))


@pytest.mark.parametrize("agent", ["dqn", "sb3-dqn"])
def test_agents_train_and_load(env_id, agent, tmp_path, shorten_pilots):
    problem = ahtenv.make_problem(env_id)
    settings = {"steps": 128, "envs": 4, "validations": 1, "validation_episodes": 2, "buffer_size": 128}
    settings |= {"learning_starts": 32, "batch_size": 16} if agent == "sb3-dqn" else {"gradient_steps": 4}
    run = train(problem, agent, out=tmp_path / "run", settings=settings)
    assert DQN.load(run.zip)._n_updates > 0
    events = EventAccumulator(str(run.directory)).Reload()
    tags = events.Tags()["scalars"]
    assert {"train/q_value_mean", "held_out/best_baseline"} <= set(tags)
    shares = [event for tag in tags if tag.startswith("action_share/") for event in events.Scalars(tag)]
    assert sum(event.value for event in shares if event.step == shares[0].step) == pytest.approx(1)
    env = gym.make(env_id)
    action, _ = make_policy(run.directory, problem).predict(env.reset(seed=0)[0])
    assert action in env.action_space
