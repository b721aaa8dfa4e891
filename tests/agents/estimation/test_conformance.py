"""`evaluate` agrees with stepping the env, on every id and on user-defined models and objectives."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pytest

import ahtenv
from ahtenv.core.streams import sample_categorical
from ahtenv.envs.vector import BeliefVectorEnv
from ahtenv.models.base import DiscreteModel
from ahtenv.models.contexts import Context
from ahtenv.models.transitions import MarkovChain
from ahtenv.objectives.confidence import Confidence
from ahtenv.objectives.losses import Penalty
from ahtenv.objectives.stopping import Stopping
from ahtenv.problem import Problem
from ahtenv_agents import Policy, evaluate, make_policy
from ahtenv_agents.policy import to_one_hot

ENV_IDS = [env for env, family in ahtenv.FAMILIES.items() if family.build.startswith("ahtenv.")]
# These only shorten the tests. An id without an entry uses its default arguments.
SMALL_ARGUMENTS = {
    "AHT-v0": {"horizon": 4},
    "AHTStopping-v0": {"max_steps": 4},
    "NoisySearch-v0": {"bins": 4, "max_steps": 4},
    "AnomalyDetection-v0": {"horizon": 4},
    "ActiveLearning-v0": {"max_steps": 3},
    "GroupTesting-v0": {"people": 3, "max_steps": 3},
    "GroupTestingPlate-v0": {"people": 4, "max_steps": 3},
    "Tracking-v0": {"horizon": 3},
    "WBAN-v0": {"horizon": 3, "budget": 2},
    "WBANDaily-v0": {"horizon": 3},
    "SourceLocalization-v0": {"size": 4, "budget": 3},
    "BoundaryDetection-v0": {"size": 4, "budget": 3},
    "PlumeSearch-v0": {"size": 5, "max_steps": 4},
}
MODEL_FIELDS = {
    "hypotheses": ("a", "b"),
    "experiments": ("test",),
    "outcomes": ("0", "1"),
    "prior": np.full(2, 0.5),
    "costs": np.ones(1),
}


class LinearPolicy(Policy):
    """A fixed random function of the whole observation, so it detects any difference in the state."""

    def probabilities(self, state):
        actions = self.select_actions(self.problem.encoder.encode(state), state)
        return to_one_hot(actions, len(self.problem.actions))

    def predict(self, observations):
        return self.select_actions(observations, self.problem.decode_observations(observations)), None

    def select_actions(self, observations, state):
        problem = self.problem
        weights = np.random.default_rng(0).normal(size=(problem.observation_size, len(problem.actions)))
        action_mask = problem.get_action_mask(state)
        action_mask[:, len(problem.model.experiments) :] &= state.step[:, None] > 1
        return np.where(action_mask, np.sin(5 * observations @ weights), -np.inf).argmax(axis=1)


@dataclass(frozen=True, eq=False, kw_only=True)
class Sensor(DiscreteModel):
    @cached_property
    def log_branches(self):
        return np.log([[[0.8, 0.2], [0.2, 0.8]]])


class UsedFlag(Context):
    """The record is set by the first test."""

    record_size = 1

    def update_record(self, state, experiments, outcomes):
        return np.ones((len(state), 1), np.float32)


class DegradingSensor(Sensor):
    """The accuracy decreases to 0.6 after the first test."""

    def sample(self, state, experiments, truth, uniforms):
        return sample_categorical(self.get_likelihoods(state, truth), uniforms[:, 0])

    def log_likelihood(self, state, experiments, outcomes):
        return np.log(self.get_likelihoods(state, outcomes))

    def get_likelihoods(self, state, indices):
        accuracy = np.where(state.record > 0, 0.6, 0.8)
        return np.where(indices[:, None] == np.arange(2), accuracy, 1 - accuracy)


class StuckSensor(Sensor):
    """Sampling departs from the likelihood, with no record."""

    def sample(self, state, experiments, truth, uniforms):
        return np.where(state.step > 0, 0, super().sample(state, experiments, truth, uniforms))


class ErrorPenaltyStopping(Stopping):
    def reward(self, before, after, costs, done):
        return super().reward(before, after, costs, done) - 10 * before.error


def collect_env_returns(problem, policy, episode_count):
    """Return the (`episode_count`,) returns of `policy` in the vector env's first episodes."""
    envs = BeliefVectorEnv(problem, num_envs=episode_count)
    observations, _ = envs.reset(seed=0)
    returns, is_active = np.zeros(episode_count), np.ones(episode_count, bool)
    while is_active.any():
        actions = np.zeros(episode_count, np.int64)
        actions[is_active] = policy.predict(observations[is_active])[0]
        observations, rewards, terminated, truncated, _ = envs.step(actions)
        returns += is_active * rewards
        is_active &= ~(terminated | truncated)
    return returns


def assert_matches_env(problem, policy, episode_count):
    (result,) = evaluate(problem, [policy], episode_count // 4)
    returns = collect_env_returns(problem, policy, episode_count)
    tolerance = 4 * returns.std() / np.sqrt(episode_count) + 1e-9
    assert result.return_ci95[0] - tolerance <= returns.mean() <= result.return_ci95[1] + tolerance
    return result


@pytest.mark.parametrize("env", ENV_IDS)
def test_registered_ids_match_env(env):
    assert SMALL_ARGUMENTS.keys() <= set(ENV_IDS)
    problem = ahtenv.make_problem(env, **SMALL_ARGUMENTS.get(env, {}))
    assert_matches_env(problem, LinearPolicy(problem), 4000)


@pytest.mark.parametrize(
    ("env", "arguments"),
    [
        ("AHTStopping-v0", {"once": True, "true_model": {"prior": [0.8, 0.1, 0.1]}}),
        ("NoisySearch-v0", {"true_model": {"prior": [0.7, 0.1, 0.1, 0.1]}}),
        ("GroupTesting-v0", {"true_model": {"prevalence": 0.3}}),
        ("Tracking-v0", {"distortion": "mse", "true_model": {"transition": 0.5}}),
        ("WBAN-v0", {"tempering": 0.3, "true_model": {"sds": 3}}),
        ("SourceLocalization-v0", {"true_model": {"width": 2}}),
        ("BoundaryDetection-v0", {"true_model": {"levels": [0, 2]}}),
    ],
)
def test_true_models_match_env(env, arguments):
    problem = ahtenv.make_problem(env, **SMALL_ARGUMENTS[env], **arguments)
    assert_matches_env(problem, LinearPolicy(problem), 4000)


@pytest.mark.parametrize(
    ("model", "objective", "is_exact"),
    [
        (Sensor(**MODEL_FIELDS), ErrorPenaltyStopping, True),
        (DegradingSensor(**MODEL_FIELDS), Stopping, False),
        (StuckSensor(**MODEL_FIELDS), Stopping, False),
        *(
            (Sensor(**MODEL_FIELDS, transition_model=MarkovChain(np.array([[0.7, 0.3], [0, 1]]))), objective, True)
            for objective in (Stopping, ErrorPenaltyStopping, Confidence)
        ),
    ],
)
def test_user_defined_problems_match_env(model, objective, is_exact):
    problem = Problem(model, objective(horizon=5, loss=Penalty(100)), context=UsedFlag())
    policy = make_policy("js:threshold=0.9" if objective.has_stop_action else "js", problem)
    assert assert_matches_env(problem, policy, 40_000).exact == is_exact == problem.branches_are_exact


def test_policy_is_rebound_to_evaluated_problem():
    other_problem, problem = (
        ahtenv.make_problem("AHTStopping-v0", max_steps=3, penalty=value) for value in (100, 1000)
    )
    expected, actual = evaluate(problem, [LinearPolicy(problem), LinearPolicy(other_problem)], 10)
    assert actual.return_mean == expected.return_mean


def test_minimum_loss_decision_is_not_error():
    problem = ahtenv.make_problem("AHTStopping-v0", loss=[[0, 0, 1000], [0, 0, 1000], [1000, 1000, 0]])
    (result,) = evaluate(problem, ["js"], 2000)
    expected = (-result.return_mean - result.cost_mean) / 1000
    assert result.claimed_error_rate == pytest.approx(expected, rel=0.1)
    assert result.error_ci95[0] <= expected <= result.error_ci95[1]


def test_round_action_is_not_counted_as_step():
    problem = ahtenv.make_problem("GroupTestingPlate-v0", people=8, pools_per_round=4)
    (result,) = evaluate(problem, ["individual"], 10)
    assert (result.steps_mean, result.lengths, result.measures["rounds"]) == (8, {8: 10}, 2)
