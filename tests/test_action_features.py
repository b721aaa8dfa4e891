import gymnasium as gym
import numpy as np
import pytest
from scipy.stats import entropy
from stable_baselines3 import A2C, DQN, PPO

import ahtenv
from ahtenv.action_features import COST, INDEX, IS_EXPERIMENT, IS_STOP, ROW_SIZE, SCORES, SCORES_PER_COST
from ahtenv.sb3 import ActionScoringPolicy, BeliefVecEnv
from ahtenv_agents import evaluate, make_policy

ALGORITHMS = {DQN: {"buffer_size": 64, "learning_starts": 0}, PPO: {"n_steps": 8, "batch_size": 16}, A2C: {}}


@pytest.mark.parametrize("seed", range(5))
def test_rows_match_mutual_information(seed):
    rng = np.random.default_rng(seed)
    table, prior, costs = rng.dirichlet(np.ones(3), (5, 4)), rng.dirichlet(np.ones(4)), rng.uniform(1, 3, 5)
    env = gym.make("AHTStopping-v0", likelihoods=table, prior=prior, costs=costs, observation="action_features")
    rows = env.reset(seed=0)[0][-6 * ROW_SIZE :].reshape(6, ROW_SIZE)
    information = entropy(prior @ table, axis=1) - entropy(table, axis=2) @ prior
    for column, values in ((SCORES, information), (SCORES_PER_COST, information / costs), (COST, costs)):
        assert rows[:5, column] == pytest.approx(values / values.max() - 1, abs=1e-5)
    assert rows[:, [IS_EXPERIMENT, IS_STOP]].tolist() == [[1, 0]] * 5 + [[0, 1]]
    assert rows[:, INDEX] == pytest.approx(np.arange(6) / 6)


def test_shortlist_holds_best_experiment_and_stop():
    problem = ahtenv.make_problem("GroupTesting-v0", people=9, observation="action_features")
    rows = problem.encoder.encode(problem.start())[0, -32 * ROW_SIZE :].reshape(32, ROW_SIZE)
    actions, scores = np.rint(rows[:, INDEX] * len(problem.actions)).astype(int), problem.model.js(problem.start())[0]
    assert actions[-1] == len(problem.actions) - 1 == 511
    assert scores[actions[:-1]].max() == pytest.approx(scores.max())


def test_noiseless_tests_give_finite_observations():
    env = gym.make("AHTStopping-v0", likelihoods=[[[1, 0], [0, 1]], [[1, 0], [1, 0]]], observation="action_features")
    assert all(step[0] in env.observation_space for step in (env.reset(seed=0), env.step(1), env.step(0), env.step(2)))


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_policy_respects_mask_and_survives_saving(algorithm, tmp_path):
    arguments = {"once": [0, 1, 2], "max_error": 1e-6, "max_steps": 20}
    envs = BeliefVecEnv("AHTStopping-v0", 16, observation="action_features", reward_shaping=True, **arguments)
    model = algorithm(ActionScoringPolicy, envs, seed=0, device="cpu", **ALGORITHMS[algorithm]).learn(128)
    model.save(tmp_path / "model.zip")
    loaded, observations, masked_count = algorithm.load(tmp_path / "model.zip", device="cpu"), envs.reset(), 0
    for _ in range(10):
        greedy_actions, sampled_actions = (
            model.policy.predict(observations, deterministic=x)[0] for x in (True, False)
        )
        masks = envs.action_masks()
        assert masks[np.arange(16), [greedy_actions, sampled_actions]].all()
        assert (loaded.predict(observations, deterministic=True)[0] == greedy_actions).all()
        observations, masked_count = envs.step(sampled_actions)[0], masked_count + (~masks).sum()
    assert masked_count > 100
    problem = ahtenv.make_problem("AHTStopping-v0", **arguments)  # without the aids
    in_memory, from_zip = evaluate(problem, [model, f"{tmp_path / 'model.zip'}:trust=true"], 8)
    assert in_memory.return_mean == from_zip.return_mean


@pytest.mark.parametrize("algorithm", [DQN, PPO])
def test_policy_rejects_other_observations(algorithm):
    with pytest.raises(ahtenv.InputError, match='needs an env with observation="action_features"'):
        algorithm(ActionScoringPolicy, gym.make("NoisySearch-v0"), device="cpu")


def test_baseline_cannot_predict_from_action_features():
    env = gym.make("AHT-v0", observation="action_features")
    with pytest.raises(ahtenv.InputError, match="cannot be decoded"):
        make_policy("ejs", env.unwrapped.problem).predict(env.reset(seed=0)[0])
