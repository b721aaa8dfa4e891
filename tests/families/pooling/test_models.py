"""The pooling models against dense tables and against enumeration of dense_value's status."""

import itertools

import gymnasium as gym
import numpy as np
import pytest

import ahtenv
from ahtenv import information
from ahtenv.core.streams import Purpose, make_episode_keys
from ahtenv.models.base import Model
from ahtenv_agents import make_policy
from ahtenv_agents.estimation.rollouts import run_rollouts

ASSAYS = [{"name": "quick", "cost": 0.1, "sensitivity": 0.8, "specificity": 0.9, "max_pool": 1}, {"name": "PCR"}]
NOISELESS = {"sensitivity": 1, "specificity": 1, "dilution": 0}


def enumerate_posterior(prevalence, tests):
    """Return every status pattern and its posterior, after the (members, result) `tests` of the default assay."""
    patterns = np.array(list(itertools.product([False, True], repeat=len(prevalence))))
    weights = np.where(patterns, prevalence, 1 - prevalence).prod(axis=1)
    for members, result in tests:
        positive_rate = np.where(patterns[:, members].any(axis=1), 0.95 - 0.02 * (members.sum() - 1), 0.02)
        weights = weights * (positive_rate if result else 1 - positive_rate)
    return patterns, weights / weights.sum()


def iterate_histories(problem, spec, episode_count):
    """Yield the one-row state and the tests so far, after each step of each episode of the policy `spec`."""
    tests = [[] for _ in range(episode_count)]
    for step in run_rollouts(make_policy(spec, problem), make_episode_keys(0, episode_count, Purpose.EVALUATION)):
        members = problem.model.members(step.before, problem.experiments(step.actions))
        for index in np.flatnonzero(~step.done):
            tests[step.rows[index]].append((members[index], step.outcomes[index]))
            yield step.after[index : index + 1], tests[step.rows[index]]


@pytest.mark.parametrize(
    ("env", "spec"),
    [
        ("GroupTesting-v0", "js"),
        ("GroupTestingPlate-v0", "hierarchical:stages=8-4-2-1"),
        ("GroupTestingPlate-v0", "sterrett"),
    ],
)
def test_marginals_exact_for_joint_model_and_nested_pools(env, spec):
    prevalence = np.linspace(0.05, 0.3, 8)
    problem = ahtenv.make_problem(env, people=8, prevalence=prevalence)
    for state, tests in iterate_histories(problem, spec, 10):
        patterns, weights = enumerate_posterior(prevalence, tests)
        assert problem.model.marginals(state)[0] == pytest.approx(weights @ patterns, abs=1e-9)
        if problem.updater.is_approximate:
            pools = np.arange(0, len(problem.model.experiments), 7)
            members = problem.model.members(state[np.zeros(len(pools), int)], pools)
            expected = weights @ ~(patterns @ members.T)
            assert problem.model.compute_clean_probabilities(state, pools[None])[0] == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("spec", ["js", "array:side=3", "random"])
def test_plate_marginals_approximate_overlapping_pools(spec):
    prevalence = np.full(9, 0.1)
    problem = ahtenv.make_problem("GroupTestingPlate-v0", people=9, prevalence=prevalence, max_steps=20)
    errors = []
    for state, tests in iterate_histories(problem, spec, 25):
        patterns, weights = enumerate_posterior(prevalence, tests)
        errors.append(np.abs(state.belief[0] - weights @ patterns).mean())
    assert np.mean(errors) < 0.01


def test_structured_scores_match_dense_table():
    problem = ahtenv.make_problem("GroupTesting-v0", people=4, assays=ASSAYS)
    model, state = problem.model, problem.state(np.random.default_rng(0).normal(0, 2, (20, 16)))
    np.testing.assert_allclose(model.js(state), information.js(state, model.branches), atol=1e-12)
    np.testing.assert_allclose(model.ejs(state), information.ejs(state, model.branches), atol=1e-6)
    for leader in range(16):
        dense = Model.compute_divergences(model, leader)
        np.testing.assert_allclose(model.compute_divergences(leader), dense, atol=1e-12)
        np.testing.assert_allclose(model.compute_rival_divergences(leader, state), state.rivals @ dense.T, atol=1e-12)
        dense_value = information.maximin(np.delete(dense, leader, axis=1)).value
        assert information.maximin(model.compute_design_divergences(leader)).value == pytest.approx(dense_value)


def test_dilution_clamps_at_false_positive_rate():
    model = ahtenv.make_problem("GroupTesting-v0", people=4, dilution=0.4).model
    sensitivities = [model.positive_rates[model.get_experiment_index(range(size))][1] for size in (1, 2, 3, 4)]
    assert sensitivities == pytest.approx([0.95, 0.55, 0.15, 0.02])


@pytest.mark.parametrize("env", ["GroupTesting-v0", "GroupTestingPlate-v0"])
def test_stop_returns_bayes_decisions(env):
    env = gym.make(env, people=3, prevalence=[0.05, 0.2, 0.6], penalty={"missed": 90, "false_alarm": 10})
    env.reset(seed=0)
    _, reward, _, _, info = env.step(env.action_space.n - 1)
    assert info["decision"].tolist() == [False, True, True]
    assert reward == pytest.approx(-(90 * 0.05 + 10 * 0.8 + 10 * 0.4))


@pytest.mark.parametrize("env", ["GroupTesting-v0", "GroupTestingPlate-v0"])
def test_contradictory_results_raise(env):
    problem = ahtenv.make_problem(env, people=4, **NOISELESS)
    get_experiment = problem.model.get_experiment_index
    state = problem.advance(problem.start(), get_experiment([0, 1]), 1).state
    state = problem.advance(state, get_experiment([0]), 0).state
    assert problem.model.marginals(state)[0] == pytest.approx([0, 1, 0.05, 0.05])
    with pytest.raises(ahtenv.ImpossibleOutcomeError):
        problem.advance(state, get_experiment([1, 2]), 0)


def test_round_results_deferred_until_send():
    env = gym.make("GroupTestingPlate-v0", people=4, prevalence=0.4, pools_per_round=2, round_cost=3, **NOISELESS)
    model, (start, _) = env.unwrapped.problem.model, env.reset(seed=0)
    assert not env.unwrapped.action_masks()[model.send_action]
    for person in (0, 1):
        observation, reward, *_, info = env.step(model.get_experiment_index([person]))
        assert observation[:4].tolist() == start[:4].tolist()
        assert (reward, info["outcome"].tolist()) == (-1, [-1, -1])
    assert env.unwrapped.action_masks().sum() == 2
    observation, reward, *_, info = env.step(model.send_action)
    truth = env.step(env.action_space.n - 1)[4]["hypothesis"]
    assert (reward, info["outcome"].tolist()) == (-3, truth[:2].tolist())
    assert observation[:4] == pytest.approx([*truth[:2].astype(float), 0.4, 0.4])


def test_pool_names_round_trip():
    problem = ahtenv.make_problem("GroupTesting-v0", people=["A1", "A2", "B1"], assays=ASSAYS)
    experiment = problem.codec.parse_experiment(problem.start(), "pcr b1, A1")
    assert problem.model.instruct(problem.start(), experiment) == "PCR pool of A1, B1"
    with pytest.raises(ahtenv.InputError, match="not among"):
        problem.codec.parse_experiment(problem.start(), "quick A1+A2")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"people": 40}, "GroupTestingPlate-v0"),
        ({"prevalence": 5}, "prevalence must be from 0 to 1"),
        ({"prevalence": [0.1, 0.2]}, "expected 8, found 2"),
        ({"sensitivity": 0.3, "specificity": 0.5}, "sum to more than 1"),
        ({"assays": [{"price": 1}]}, "key of an assay"),
        ({"penalty": [1, 2]}, "missed"),
    ],
)
def test_invalid_arguments_raise(arguments, message):
    with pytest.raises(ahtenv.InputError, match=message):
        ahtenv.make_problem("GroupTesting-v0", **arguments)


@pytest.mark.parametrize("env", ["GroupTesting-v0", "GroupTestingPlate-v0"])
def test_negative_result_for_known_positive_raises(env):
    problem = ahtenv.make_problem(env, people=2, prevalence=[1, 0.1], **NOISELESS)
    with pytest.raises(ahtenv.InputError, match="impossible"):
        problem.advance(problem.start(), [problem.model.get_experiment_index([0])], [0])
