"""`max_error` in the envs and the advisor."""

import gymnasium as gym
import numpy as np
import pytest

import ahtenv
from ahtenv import InputError
from ahtenv.advisor.log import AdvisorLog
from ahtenv_agents import make_policy

CHANNEL = [[0.9, 0.1], [0.1, 0.9]]
UNINFORMATIVE = [[0.5, 0.5], [0.5, 0.5]]
PROBLEMS = [
    ("AHTStopping-v0", {}),
    ("NoisySearch-v0", {"bins": 8}),
    ("ActiveLearning-v0", {}),
    ("GroupTesting-v0", {"people": 4}),
    ("GroupTestingPlate-v0", {"people": 12}),
    ("GroupTestingPlate-v0", {"people": 12, "pools_per_round": 3}),
]


@pytest.mark.parametrize(("env_id", "arguments"), PROBLEMS)
def test_episode_ends_at_first_confident_belief_and_returns_minus_cost(env_id, arguments):
    env = gym.make(env_id, max_error=0.02, render_mode="ansi", **arguments)
    problem = env.unwrapped.problem
    policy, loss = make_policy("js", problem), problem.objective.loss
    assert problem.actions == problem.model.experiments
    for seed in range(3):
        observation, done = env.reset(seed=seed)[0], False
        while not done:
            action = policy.predict(observation)[0]
            observation, reward, done, _, _ = env.step(action)
            state = problem.decode_observations(observation[None])
            assert reward == -problem.costs[action]
            assert done == (loss.get_claimed_errors(state, loss.decide(state))[0] <= 0.02)
        assert "max_error 0.02" in env.render()


def test_error_equal_to_max_error_ends_episode():
    envs = gym.make_vec("AHTStopping-v0", 8, likelihoods=[CHANNEL], max_error=0.1)
    envs.reset(seed=0)
    _, rewards, terminated, _, _ = envs.step(np.zeros(8, int))
    assert terminated.all()
    assert (rewards == -1).all()


def test_stalling_with_free_experiment_is_charged_expected_loss():
    env = gym.make("AHTStopping-v0", likelihoods=[CHANNEL, UNINFORMATIVE], costs=[1, 0], max_error=0.01, max_steps=3)
    env.reset(seed=0)
    assert [env.step(1)[1:3] for _ in range(3)] == [(0, False), (0, False), (pytest.approx(-500), True)]


def test_last_once_only_test_ends_episode():
    problem = ahtenv.make_problem("AHTStopping-v0", likelihoods=[CHANNEL, CHANNEL], once=True, max_error=0.001)
    state, _, done = problem.advance(problem.start(), [0], [1])
    _, rewards, is_last = problem.advance(state, [1], [1])
    assert (done[0], is_last[0]) == (False, True)
    assert rewards[0] == pytest.approx(-1 - 1000 * 0.01 / 0.82)


@pytest.mark.parametrize(
    ("env_id", "arguments", "message"),
    [
        ("AHTStopping-v0", {"max_error": 0}, "max_error must be a probability .* 1e-9"),
        ("AHTStopping-v0", {"max_error": 1}, "max_error must be a probability"),
        ("AHTStopping-v0", {"max_error": "1%"}, "max_error must be a finite number"),
        ("AHTStopping-v0", {"max_error": 0.7}, "prior's error probability is 0.666667"),
        ("GroupTesting-v0", {"max_error": 0.05}, "prior's error probability is 0.05"),
        ("Tracking-v0", {"max_error": 0.1}, "needs a problem with a stop action"),
        ("AHTStopping-v0", {"true_model": {"max_error": 0.1}}, "true_model cannot set max_error"),
    ],
)
def test_invalid_max_error_is_refused(env_id, arguments, message):
    with pytest.raises(InputError, match=message):
        ahtenv.make_problem(env_id, **arguments)


def test_advisor_ends_at_max_error_and_its_log_names_it(tmp_path):
    def make_problem(**arguments):
        return ahtenv.make_problem("AHTStopping-v0", likelihoods=[CHANNEL], **arguments)

    problem, path = make_problem(max_error=0.05), tmp_path / "log.jsonl"
    advisor = ahtenv.Advisor(problem, make_policy("js", problem), path)
    for _ in range(2):
        assert not advisor.is_decision_due
        advisor.observe(advisor.recommend(), 1)
    assert advisor.done
    assert advisor.verdict().error_probability == pytest.approx(0.01 / 0.82)
    assert AdvisorLog(path, make_problem(max_error=0.05, observation="belief", reward_shaping=True)).matches_problem()
    assert not AdvisorLog(path, make_problem(max_error=0.04)).matches_problem()
