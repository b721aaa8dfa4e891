"""Gymnasium's and stable-baselines3's conventions, compared with their reference vector envs."""

import inspect
import typing

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode

import ahtenv
import ahtenv_agents
from ahtenv.sb3 import BeliefVecEnv

MASKED = [("AHTStopping-v0", {"once": ["u1"]}), ("GroupTestingPlate-v0", {"people": 4, "pools_per_round": 2})]
SMALL_ARGUMENTS = {"GroupTestingPlate-v0": {"people": 4}}  # optional, for ids whose defaults are slow
PROBLEMS = [(env_id, SMALL_ARGUMENTS.get(env_id, {})) for env_id in ahtenv.FAMILIES] + MASKED


def make_native_and_sync(env_id, mode=AutoresetMode.NEXT_STEP, **arguments):
    return (
        gym.make_vec(env_id, 3, autoreset_mode=mode, **arguments),
        gym.make_vec(env_id, 3, "sync", {"autoreset_mode": mode}, **arguments),
    )


def assert_same_info(actual, expected):
    for key in (key for key in expected if not key.startswith("_")):
        is_valid = expected[f"_{key}"]
        np.testing.assert_equal(actual[f"_{key}"], is_valid)
        if key == "final_info":
            assert_same_info(actual[key], expected[key])
        else:
            np.testing.assert_allclose(np.stack(actual[key][is_valid]), np.stack(expected[key][is_valid]), atol=1e-6)


@pytest.mark.parametrize("observation", ["full", "belief", "history"])
@pytest.mark.parametrize(("env_id", "arguments"), PROBLEMS)
def test_every_observation_mode_matches_across_front_ends(env_id, arguments, observation):
    problem = ahtenv.make_problem(env_id, observation=observation, **arguments)
    single, native = gym.make(env_id, problem=problem), gym.make_vec(env_id, 2, problem=problem)
    sb3_envs = BeliefVecEnv(problem, 2)
    sb3_envs.seed(0)
    np.testing.assert_equal(sb3_envs.reset(), native.reset(seed=0)[0])
    np.testing.assert_equal(sb3_envs.step(np.array([0, 1]))[0], native.step([0, 1])[0])
    np.testing.assert_equal(native.reset(seed=[5, 6])[0][1], single.reset(seed=6)[0])
    observations = native.step([0, 1])[0]
    np.testing.assert_allclose(observations[1], single.step(1)[0], atol=1e-6)
    after_partial_reset = native.reset(options={"reset_mask": np.array([True, False])})[0]
    np.testing.assert_allclose(after_partial_reset, [single.reset()[0], observations[1]], atol=1e-6)


@pytest.mark.parametrize("mode", list(AutoresetMode))
@pytest.mark.parametrize(("env_id", "arguments"), [("AHT-v0", {}), ("AHTStopping-v0", {}), *MASKED])
def test_truncation_and_masks_match_sync_vector_env(env_id, arguments, mode):
    native, sync = make_native_and_sync(env_id, mode, max_episode_steps=3, **arguments)
    assert_same_info(*(envs.reset(seed=[1, 2, 3])[1] for envs in (native, sync)))
    rng, action_count, truncation_count = np.random.default_rng(0), native.single_action_space.n, 0
    for _ in range(30):
        actions = rng.choice([0, 1, action_count - 2, action_count - 1], 3)
        (*actual, info), (*expected, expected_info) = native.step(actions), sync.step(actions)
        for actual_values, expected_values in zip(actual, expected, strict=True):
            np.testing.assert_allclose(actual_values, expected_values, atol=1e-6)
        assert_same_info(info, expected_info)
        truncation_count += actual[3].sum()
        if mode is AutoresetMode.DISABLED and (ended := actual[2] | actual[3]).any():
            assert_same_info(*(envs.reset(options={"reset_mask": ended})[1] for envs in (native, sync)))
    assert truncation_count > 3


def test_call_and_attributes_match_sync_vector_env():
    results = []
    for envs in make_native_and_sync("AHTStopping-v0", once=["u1"], render_mode="ansi"):
        envs.reset(seed=[1, 2, 3])
        envs.step([0, 1, 2])
        envs.set_attr("label", ["a", "b", "c"])
        names = ("log_belief", "label", "action_space", "render_mode")
        results.append([envs.call("action_masks"), envs.call("render"), *map(envs.get_attr, names)])
        with pytest.raises(AttributeError):
            envs.get_attr("absent")
    np.testing.assert_equal(*results)


def test_spec_of_batched_env_rebuilds_single_env():
    for envs in (gym.make_vec("AHT-v0", 2, horizon=7), BeliefVecEnv("AHT-v0", 2, horizon=7)):
        spec = envs.get_attr("spec")[1]
        assert (spec.id, gym.make(spec).unwrapped.problem.objective.horizon) == ("AHT-v0", 7)


def test_built_in_attributes_are_read_only():
    for envs in (gym.make_vec("AHT-v0", 2), BeliefVecEnv("AHT-v0", 2)):
        with pytest.raises(ahtenv.InputError, match="read-only"):
            envs.set_attr("log_belief", 0)


@pytest.mark.parametrize("make_env", [gym.make, gym.make_vec])
def test_assigned_generator_determines_episodes(make_env):
    def sample_outcomes(seed):
        env, outcomes = make_env("AHT-v0", means=[[0, 1]]), []
        env.reset()
        env.unwrapped.np_random = np.random.default_rng(seed)
        for _ in range(2):
            env.reset()
            outcomes.append(env.step(env.action_space.sample())[4]["outcome"].item())
        return outcomes

    assert sample_outcomes(1) == sample_outcomes(1)
    assert len({*sample_outcomes(1), *sample_outcomes(2)}) == 4


def test_unknown_reset_option_raises():
    for make_env in (gym.make, gym.make_vec):
        with pytest.raises(ahtenv.InputError, match="reset option 'prior'"):
            make_env("AHT-v0").reset(options={"prior": [1, 0, 0]})
    with pytest.raises(ahtenv.InputError, match="reset option 'prior'"):
        BeliefVecEnv("AHT-v0").set_options({"prior": [1, 0, 0]})


def test_info_contains_action_mask():
    env, sb3_envs = gym.make("AHTStopping-v0", once=["u1"]), BeliefVecEnv("AHTStopping-v0", once=["u1"])
    assert env.reset(seed=0)[1]["action_mask"].tolist() == [1] * 5
    mask = env.step(0)[4]["action_mask"]
    assert {env.action_space.sample(mask) for _ in range(200)} == {1, 2, 3, 4}
    sb3_envs.reset()
    assert sb3_envs.reset_infos[0]["action_mask"].all()
    assert sb3_envs.step(np.array([0]))[3][0]["action_mask"].tolist() == [0, 1, 1, 1, 1]


@pytest.mark.parametrize("package", [ahtenv, ahtenv_agents])
def test_public_type_hints_resolve(package):
    public = [getattr(package, name) for name in package.__all__]
    functions = [value for value in public if inspect.isfunction(value)]
    assert len(functions) >= 3
    for function in functions:
        assert "return" in typing.get_type_hints(function)
