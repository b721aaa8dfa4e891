"""Switching, shared and wake costs, against a direct computation from the sequence of actions."""

import re
from itertools import pairwise

import gymnasium as gym
import numpy as np
import pytest

import ahtenv
from ahtenv import InputError
from ahtenv.action_features import COST, ROW_SIZE
from ahtenv_agents import make_policy


def collect_rewards(env_id, actions, **arguments):
    env = gym.make(env_id, **arguments)
    env.reset(seed=0)
    return np.array([env.step(action)[1] for action in actions])


def get_extra_costs(env_id, actions, **arguments):
    """Return the change in each step's reward that `arguments` cause."""
    return collect_rewards(env_id, actions) - collect_rewards(env_id, actions, **arguments)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(("env_id", "count", "weight"), [("AHTStopping-v0", 4, 1), ("Tracking-v0", 3, 0.1)])
def test_extra_costs_follow_the_actions(env_id, count, weight, seed):
    rng = np.random.default_rng(seed)
    matrix = rng.uniform(0, 5, (count, count))[rng.integers(count, size=count)]  # with equal rows
    groups = [{"cost": rng.uniform(0, 9), "experiments": rng.choice(count, 2, False).tolist()} for _ in range(2)]
    actions = rng.integers(4, size=20).tolist()  # in tracking, 3 is "skip"
    expected, experiments = [], []
    for action in actions:
        is_switch = bool(experiments) and action < count
        unpaid = [group for group in groups if not set(group["experiments"]) & set(experiments)]
        shared_cost = sum(group["cost"] for group in unpaid if action in group["experiments"])
        expected.append(weight * (shared_cost + (matrix[experiments[-1], action] if is_switch else 0)))
        experiments += [action] * (action < count)
    arguments = {"switching_costs": matrix, "shared_costs": dict(zip("ab", groups, strict=True))}
    assert get_extra_costs(env_id, actions, **arguments) == pytest.approx(expected)


def test_switching_costs_by_number_and_by_name():
    assert get_extra_costs("AHTStopping-v0", [1, 1, 0, 4], switching_costs=3) == pytest.approx([0, 0, 3, 0])
    names = ahtenv.make_problem("Tracking-v0").actions
    costs = {"skip": {names[0]: 7}, names[0]: {"skip": 2, names[1]: 1}}
    extra_costs = get_extra_costs("Tracking-v0", [0, 3, 1, 3, 0, 1], switching_costs=costs)
    assert extra_costs == pytest.approx([0, 0.2, 0, 0, 0.7, 0.1])


@pytest.mark.parametrize("novelty", [1, 2])
def test_wake_cost_is_paid_by_each_sensor_that_was_off(novelty):
    wake_costs, actions = np.array([1.0, 2, 4]), np.random.default_rng(0).integers(84, size=30).tolist()
    is_on = [np.zeros(3, bool), *(ahtenv.make_problem("WBAN-v0").model.samples[actions] > 0)]
    expected = [0.03 * wake_costs[now & ~before].sum() for before, now in pairwise(is_on)]
    arguments = {"novelty": novelty, "tempering": 1 / novelty}
    free, costly = (collect_rewards("WBAN-v0", actions, wake_cost=cost, **arguments) for cost in (0, wake_costs))
    assert free - costly == pytest.approx(expected)


def test_zero_costs_keep_the_observation():
    arguments = {"switching_costs": 0, "shared_costs": {"a": {"cost": 0, "experiments": [0]}}}
    assert gym.make("AHTStopping-v0", **arguments).observation_space == gym.make("AHTStopping-v0").observation_space


def test_action_features_show_the_whole_cost():
    env = gym.make("AHTStopping-v0", switching_costs=3, observation="action_features")
    env.reset(seed=0)
    assert env.step(1)[0][-5 * ROW_SIZE :].reshape(5, -1)[:4, COST] + 1 == pytest.approx([1, 0.25, 1, 1])


def test_shaped_return_includes_the_extra_costs():
    arguments = {"switching_costs": 3, "shared_costs": {"a": {"cost": 5, "experiments": [0, 2]}}}
    task_returns, shaped_returns = (
        [
            collect_rewards("AHTStopping-v0", actions, reward_shaping=is_shaped, **arguments).sum()
            for actions in ([4], [1, 1, 4], [0, 1, 2, 4])
        ]
        for is_shaped in (False, True)
    )
    slopes = np.diff(task_returns) / np.diff(shaped_returns)
    assert slopes[0] == pytest.approx(slopes[1])


def test_advisor_charges_a_missing_result_and_undoes_the_set_up(tmp_path):
    groups = {"blood": {"cost": 5, "experiments": ["u1", "u2"]}}
    problem = ahtenv.make_problem("AHTStopping-v0", switching_costs=2, shared_costs=groups)
    advisor = ahtenv.Advisor(problem, make_policy("js", problem), tmp_path / "log.jsonl")

    def get_option_costs():
        return [option.cost for option in sorted(advisor.options())]

    advisor.observe("u1", None)
    assert get_option_costs() == [1, 3, 3, 3]
    advisor.undo()
    assert get_option_costs() == [6, 6, 1, 1]
    advisor.observe(2, 0)
    advisor.observe(1, 0)
    assert ahtenv.Advisor(problem, advisor.policy, tmp_path / "log.jsonl").cost == 1 + 8


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"switching_costs": np.ones((3, 4))}, "switching_costs"),
        ({"switching_costs": [[0, 1, 1, 1]] * 3 + [[0, 1]]}, "switching_costs[3]"),
        ({"switching_costs": -np.eye(4)[::-1]}, "switching_costs[0][3]"),
        ({"switching_costs": {"u1": {"u2": -1}}}, "switching_costs.u1.u2"),
        ({"switching_costs": {"u1": {"u9": 1}}}, "switching_costs.u1: 'u9'"),
        ({"switching_costs": {"u1": 3}}, "switching_costs.u1 must be a table"),
        ({"shared_costs": [1]}, "shared_costs must be a table"),
        ({"shared_costs": {"a": {"cost": 1}}}, "shared_costs.a must be a table"),
        ({"shared_costs": {"a": {"cost": -1, "experiments": [0]}}}, "shared_costs.a.cost"),
        ({"shared_costs": {"a": {"cost": 1, "experiments": ["u9"]}}}, "shared_costs.a"),
        ({"shared_costs": {"a": {"cost": 1, "experiments": "u1"}}}, "shared_costs.a.experiments"),
        ({"loss": np.ones((3, 4))}, "list their names in decisions"),
        ({"loss": np.ones((3, 3)), "decisions": ["a", "b"]}, "expected 2"),
        ({"decisions": ["a", "b"]}, "pass loss too"),
        ({"wake_cost": [1, -1, 1]}, "wake_cost[1]"),
        ({"wake_cost": [1, 1]}, "wake_cost"),
    ],
)
def test_invalid_argument_names_its_entry(arguments, message):
    with pytest.raises(InputError, match=re.escape(message)):
        ahtenv.make_problem("WBAN-v0" if "wake_cost" in arguments else "AHTStopping-v0", **arguments)
