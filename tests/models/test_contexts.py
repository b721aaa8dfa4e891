"""A user-defined context is part of the state in the step, look-ahead, exact evaluation and the observation."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pytest

import ahtenv
from ahtenv.envs.single import BeliefEnv
from ahtenv.models.base import DiscreteModel
from ahtenv.models.conditional import ConditionalModel
from ahtenv.models.contexts import Context
from ahtenv.objectives.losses import Penalty
from ahtenv.objectives.stopping import Stopping
from ahtenv.problem import Problem
from ahtenv_agents import evaluate, make_policy

HORIZON, PENALTY, SWITCHING_COST = 5, 100, 2.0
ACCURACIES = np.array([[0.8, 0.62], [0.75, 0.7]])  # [experiment][whether it repeats the previous one]


class PreviousExperiment(Context):
    """The record is the previous experiment, one-hot. Changing it has a cost."""

    record_size = 2

    def update_record(self, state, experiments, outcomes):
        return np.eye(2, dtype=np.float32)[experiments]

    def get_extra_costs(self, state, experiments):
        return SWITCHING_COST * np.take_along_axis(state.record, 1 - experiments, axis=1)


def make_log_table(accuracies):
    return np.log(np.where(np.eye(2), accuracies[:, None, None], 1 - accuracies[:, None, None]))


class DegradingSensors(ConditionalModel):
    @cached_property
    def log_branches(self):
        return make_log_table(ACCURACIES[:, 0])

    def get_log_likelihoods(self, state, experiments):
        is_repeat = state.record[np.arange(len(state)), experiments].astype(int)
        return make_log_table(ACCURACIES[experiments, is_repeat])


@pytest.fixture(scope="module")
def problem():
    names = {"hypotheses": ("a", "b"), "experiments": ("x", "y"), "outcomes": ("0", "1")}
    model = DegradingSensors(prior=np.array([0.6, 0.4]), costs=np.ones(2), **names)
    return Problem(model, Stopping(horizon=HORIZON, loss=Penalty(PENALTY)), context=PreviousExperiment())


def compute_min_cost(joint, previous=None, steps_left=HORIZON):
    """Brute force over every decision tree. `joint` is the unnormalised belief."""
    costs = [PENALTY * joint.min()]
    for experiment in range(2 * bool(steps_left)):
        accuracy = ACCURACIES[experiment, int(experiment == previous)]
        likelihoods = np.array([[accuracy, 1 - accuracy], [1 - accuracy, accuracy]])
        future_cost = sum(compute_min_cost(joint * row, experiment, steps_left - 1) for row in likelihoods)
        costs.append((1 + SWITCHING_COST * (previous == 1 - experiment)) * joint.sum() + future_cost)
    return min(costs)


def test_optimal_and_exact_evaluation_match_brute_force(problem):
    (result,) = evaluate(problem, ["optimal"], 10)
    assert result.exact
    assert result.bound.valid
    assert (result.return_mean, result.bound.value) == pytest.approx([-compute_min_cost(problem.model.prior)] * 2)


@dataclass(frozen=True, eq=False, kw_only=True)
class ScaledSwitching(PreviousExperiment):
    factor: float

    def get_extra_costs(self, state, experiments):
        return self.factor * super().get_extra_costs(state, experiments)


class DeclaredSwitching(ScaledSwitching):
    proportional_fields = ("factor",)


@pytest.mark.parametrize("context_type", [ScaledSwitching, DeclaredSwitching])
@pytest.mark.parametrize("factor", [1e-3, 1e3])
def test_optimal_scales_with_extra_costs(problem, context_type, factor):
    objective = Stopping(horizon=HORIZON, loss=Penalty(factor * PENALTY))
    scaled = Problem(replace(problem.model, costs=np.full(2, factor)), objective, context=context_type(factor=factor))
    (result,) = evaluate(scaled, ["optimal"], 10)
    expected = -factor * compute_min_cost(problem.model.prior)
    assert (result.return_mean, result.bound.value) == pytest.approx([expected] * 2)


@pytest.mark.parametrize(
    ("method", "result", "message"),
    [
        ("update_record", np.zeros(1), r"update_record must return shape \(1, 2\)"),
        ("update_record", np.full((1, 2), 2.0), "update_record.* must be from −1 to 1"),
        ("get_extra_costs", np.full((1, 1), -3.0), "get_extra_costs.* must be non-negative"),
    ],
)
def test_invalid_context_output_is_refused(problem, method, result, message):
    context = type("Invalid", (PreviousExperiment,), {method: lambda *arguments: result})()
    invalid = replace(problem, context=context)
    with pytest.raises(ahtenv.InputError, match=message):
        invalid.advance(invalid.start(), [0], [0])


def test_successors_match_advance(problem):
    state = problem.advance(problem.start(), [0], [1]).state
    _, (after, rewards, _) = problem.branch(state, np.array([[0, 1]]))
    expected = problem.advance(state[np.zeros(4, int)], [0, 0, 1, 1], [0, 1, 0, 1])
    np.testing.assert_allclose(problem.get_features(after), problem.get_features(expected.state))
    np.testing.assert_equal(after.record, expected.state.record)
    assert rewards.tolist() == expected.rewards.tolist() == [-1, -1, -3, -3]


def test_observation_and_advisor_include_context(problem):
    env, advisor = BeliefEnv(problem), ahtenv.Advisor(problem, make_policy("js", problem))
    env.reset(seed=0)
    for action in (0, 1):
        observation, reward, *_, info = env.step(action)
        advisor.observe(action, info["outcome"])
    assert (reward, advisor.cost) == (-3, 4)
    assert problem.decode_observations(observation[None]).record.tolist() == [[0, 1]]
    assert {option.action: option.cost for option in advisor.options()} == {0: 3, 1: 1}


@pytest.mark.parametrize("name", ["draw", "move", "predict", "remember"])
def test_model_rejects_methods_of_other_parts(name):
    with pytest.raises(ahtenv.InputError, match=f"{name} is never called"):
        type("Sensor", (DiscreteModel,), {name: None})
