"""Wrapped SB3 models select the same actions as SB3, subject to the action masks."""

import numpy as np
import pytest
import torch
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.vec_env import VecNormalize

import ahtenv
from ahtenv.sb3 import BeliefVecEnv
from ahtenv_agents import evaluate, make_policy

MASKED_PROBLEM = ahtenv.make_problem("AHTStopping-v0", once=True)
UNMASKED_PROBLEM = ahtenv.make_problem("AHT-v0", horizon=4)


def sample_states(problem):
    rng = np.random.default_rng(0)
    state = problem.state(rng.normal(0, 3, (200, 3)))
    state.used[:] = rng.random(state.used.shape) < 0.5
    return state, problem.encoder.encode(state)


def test_dqn_selects_best_valid_action(tmp_path):
    model = DQN("MlpPolicy", BeliefVecEnv(MASKED_PROBLEM), buffer_size=10, seed=0)
    model.save(tmp_path / "dqn.zip")
    state, observations = sample_states(MASKED_PROBLEM)
    q_values = model.q_net(torch.as_tensor(observations)).detach().numpy()
    expected = np.where(MASKED_PROBLEM.get_action_mask(state), q_values, -np.inf).argmax(axis=1)
    assert (expected != q_values.argmax(axis=1)).any()
    specs = [model, model.policy, f"{tmp_path}/dqn.zip:trust=true"]
    for spec in specs:
        np.testing.assert_array_equal(make_policy(spec, MASKED_PROBLEM).act(state), expected)
    assert len({result.return_mean for result in evaluate(MASKED_PROBLEM, specs, 10)}) == 1


def test_contrib_models_are_masked_or_rejected(tmp_path):
    contrib = pytest.importorskip("sb3_contrib")
    state, observations = sample_states(MASKED_PROBLEM)
    masks, model = (
        MASKED_PROBLEM.get_action_mask(state),
        contrib.MaskablePPO("MlpPolicy", BeliefVecEnv(MASKED_PROBLEM), seed=0),
    )
    model.save(tmp_path / "ppo.zip")
    expected, _ = model.predict(observations, deterministic=True, action_masks=masks)
    np.testing.assert_array_equal(make_policy(f"{tmp_path}/ppo.zip:trust=true", MASKED_PROBLEM).act(state), expected)

    model = contrib.QRDQN("MlpPolicy", BeliefVecEnv(MASKED_PROBLEM), buffer_size=10, seed=0)
    actions = make_policy(model, MASKED_PROBLEM).act(state)
    unmasked, _ = model.predict(observations, deterministic=True)
    rows = np.arange(len(state))
    assert masks[rows, actions].all()
    np.testing.assert_array_equal(actions == unmasked, masks[rows, unmasked])

    with pytest.raises(ahtenv.InputError, match="memory"):
        make_policy(contrib.RecurrentPPO("MlpLstmPolicy", BeliefVecEnv(MASKED_PROBLEM)), MASKED_PROBLEM)


@pytest.mark.parametrize(
    ("algorithm", "options"), [(DQN, {"buffer_size": 64}), (PPO, {"n_steps": 16, "batch_size": 16})]
)
@pytest.mark.parametrize("norm_obs", [True, False])
def test_observation_statistics_are_applied_or_required(tmp_path, algorithm, options, norm_obs):
    env = VecNormalize(BeliefVecEnv(UNMASKED_PROBLEM), norm_obs=norm_obs)
    model = algorithm("MlpPolicy", env, seed=0, **options).learn(16)
    model.save(path := tmp_path / "model.zip")
    env.save(tmp_path / "statistics.pkl")
    state, observations = sample_states(UNMASKED_PROBLEM)
    expected, _ = model.predict(env.normalize_obs(observations), deterministic=True)
    for spec in (model, f"{path}:trust=true,vecnormalize={tmp_path}/statistics.pkl"):
        np.testing.assert_array_equal(make_policy(spec, UNMASKED_PROBLEM).act(state), expected)
    for spec in (algorithm.load(path), f"{path}:trust=true"):
        if norm_obs:
            with pytest.raises(ahtenv.InputError, match="vecnormalize=FILE"):
                make_policy(spec, UNMASKED_PROBLEM)
        else:
            np.testing.assert_array_equal(make_policy(spec, UNMASKED_PROBLEM).act(state), expected)
    with pytest.raises(ahtenv.InputError, match="Cannot load vecnormalize"):
        make_policy(f"{path}:trust=true,vecnormalize={tmp_path}/missing.pkl", UNMASKED_PROBLEM)
