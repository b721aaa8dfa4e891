"""On user-defined models, objectives and losses, `optimal` and the bounds are correct or raise an error."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pytest

from ahtenv import InputError
from ahtenv.models.base import DiscreteModel, Model
from ahtenv.models.contexts import Context
from ahtenv.models.gaussian import Gaussian
from ahtenv.models.transitions import MarkovChain, TransitionModel
from ahtenv.objectives.budget import Budget
from ahtenv.objectives.confidence import Confidence
from ahtenv.objectives.losses import LossMatrix, Penalty
from ahtenv.objectives.stopping import Stopping
from ahtenv.problem import Problem
from ahtenv_agents import make_policy
from ahtenv_agents.planning.closed_form import compute_closed_form_bounds
from ahtenv_agents.planning.optimal import best_bound, is_optimal_cheap
from ahtenv_agents.planning.value_iteration import GridValueIteration

TABLE = np.array(
    [[[0.8, 0.2], [0.2, 0.8]], [[0.5, 0.5], [0.5, 0.5]]]
)  # an informative experiment, and a cheaper uninformative one
TRANSITION = np.array([[0.7, 0.3], [0, 1]])
FIELDS = {
    "hypotheses": ("a", "b"),
    "experiments": ("test", "wait"),
    "prior": np.array([0.5, 0.5]),
    "costs": np.array([1, 0.2]),
}
STOPPING = Stopping(horizon=4, loss=Penalty(100))


@dataclass(frozen=True, eq=False, kw_only=True)
class StaticModel(DiscreteModel):
    outcomes: tuple = ("no", "yes")

    @cached_property
    def log_branches(self):
        return np.log(TABLE)


class AbsorbingTransition(TransitionModel):
    is_static = False

    def sample(self, truth, uniform):
        return np.where(uniform < 0.3, 1, truth)

    def predict(self, log_belief):
        return np.log(np.exp(log_belief) @ TRANSITION + 1e-300)


class FlagContext(Context):
    record_size = 1

    def update_record(self, state, experiments, outcomes):
        return np.ones((len(state), 1), np.float32)


class RecordDependentModel(StaticModel):
    """The accuracy decreases to 0.6 once the record is set."""

    def get_accuracy(self, state, experiments):
        return np.where(experiments == 1, 0.5, np.where(state.record[:, 0] > 0, 0.6, 0.8))

    def sample(self, state, experiments, truth, uniforms):
        return np.where(uniforms[:, 0] < self.get_accuracy(state, experiments), truth, 1 - truth)

    def log_likelihood(self, state, experiments, outcomes):
        accuracy = self.get_accuracy(state, experiments)[:, None]
        return np.log(np.where(outcomes[:, None] == np.arange(2), accuracy, 1 - accuracy))


class StepDependentModel(RecordDependentModel):
    def get_accuracy(self, state, experiments):
        return np.where(experiments == 1, 0.5, np.where(state.step >= 2, 0.6, 0.8))


class NoiselessSamplingModel(StaticModel):
    def sample(self, state, experiments, truth, uniforms):
        return truth.copy()


class UndeclaredTransitionModel(StaticModel):
    moves, sample_next_state = True, AbsorbingTransition.sample


class ScaledSamplingGaussian(Gaussian):
    def sample(self, state, experiments, truth, uniforms):
        return 3 * super().sample(state, experiments, truth, uniforms)


class ContinuousModel(Model):
    """The documented way to give a model continuous outcomes."""

    means, sds = np.array([[0.0, 1], [0, 0.2]]), np.ones((2, 2))
    sample, log_likelihood = Gaussian.sample, Gaussian.log_likelihood
    log_branches = cached_property(Gaussian.log_branches.func)


class ErrorPenaltyStopping(Stopping):
    def reward(self, before, after, costs, done):
        return super().reward(before, after, costs, done) - 10 * before.error


class StepBonusStopping(Stopping):
    def reward(self, before, after, costs, done):
        return super().reward(before, after, costs, done) + 30 * (after.step > before.step) * before.step


class ScaledConfidence(Confidence):
    def reward(self, before, after, costs, done):
        return 2 * super().reward(before, after, costs, done) - costs


class DecayingPenalty(Penalty):
    def compute_risk(self, state, decisions=None):
        return super().compute_risk(state, decisions) / (1 + state.step) ** 2


def search_exhaustively(problem, state, policy=None):
    """Return the optimal return, or that of `policy`, by stepping `Problem.apply_outcomes` through every history."""
    returns = []
    for action in range(len(problem.actions)) if policy is None else policy.act(state):
        belief = np.exp(problem.transition_model.predict(state.log_belief))[0]
        returns.append(0)
        for outcome, probability in enumerate(belief @ TABLE[action] if action < len(TABLE) else [1]):
            after, rewards, done = problem.apply_outcomes(state, np.array([action]), np.array([outcome]))
            future_return = 0 if done[0] else search_exhaustively(problem, after, policy)
            returns[-1] += probability * (rewards[0] + future_return)
    return max(returns)


CHAIN = StaticModel(transition_model=MarkovChain(TRANSITION), **FIELDS)
PLANNABLE = {
    "markov": Problem(CHAIN, STOPPING),
    "custom transition": Problem(StaticModel(transition_model=AbsorbingTransition(), **FIELDS), STOPPING),
    "moving confidence": Problem(CHAIN, Confidence(horizon=4)),
    "moving budget": Problem(CHAIN, Budget(horizon=4)),
    "unread record": Problem(StaticModel(**FIELDS), STOPPING, context=FlagContext()),
    "record and reward": Problem(StaticModel(**FIELDS), ErrorPenaltyStopping(**vars(STOPPING)), context=FlagContext()),
    "reward of previous state": Problem(StaticModel(**FIELDS), ErrorPenaltyStopping(**vars(STOPPING))),
    "moving, reward of previous state": Problem(CHAIN, ErrorPenaltyStopping(**vars(STOPPING))),
    "step bonus": Problem(StaticModel(**FIELDS), StepBonusStopping(horizon=4, loss=Penalty(1))),
    "confidence reward": Problem(StaticModel(**FIELDS), ScaledConfidence(horizon=4)),
    "step-dependent loss": Problem(StaticModel(**FIELDS), replace(STOPPING, loss=DecayingPenalty(100))),
    "negative loss": Problem(StaticModel(**FIELDS), replace(STOPPING, loss=LossMatrix(-100 * np.eye(2)))),
}


@pytest.mark.parametrize("case", PLANNABLE)
def test_optimal_matches_exhaustive_search(case):
    problem = PLANNABLE[case]
    policy, expected = make_policy("optimal", problem), search_exhaustively(problem, problem.start())
    assert search_exhaustively(problem, problem.start(), policy) == pytest.approx(expected)
    assert policy.get_bound().value == pytest.approx(expected)
    assert policy.get_bound().valid == problem.branches_are_exact
    assert all(bound.value >= expected - 1e-9 for bound in compute_closed_form_bounds(problem))


@pytest.mark.parametrize("case", ["markov", "moving budget"])
def test_grid_bounds_dynamic_model(case):
    problem = PLANNABLE[case]
    bound, expected = GridValueIteration(problem).upper_bound.value, search_exhaustively(problem, problem.start())
    assert expected - 1e-9 <= bound <= 0.99 * expected


@pytest.mark.parametrize(
    "problem",
    [
        *(
            Problem(model(**FIELDS), STOPPING, context=FlagContext())
            for model in (RecordDependentModel, StepDependentModel, NoiselessSamplingModel, UndeclaredTransitionModel)
        ),
        Problem(ScaledSamplingGaussian(means=ContinuousModel.means, sds=ContinuousModel.sds, **FIELDS), STOPPING),
        Problem(ContinuousModel(**FIELDS), ErrorPenaltyStopping(**vars(STOPPING))),
    ],
    ids=lambda problem: type(problem.model).__name__,
)
def test_inconsistent_branches_raise(problem):
    assert best_bound(problem) is None
    assert not is_optimal_cheap(problem)
    with pytest.raises(InputError, match="not supported by optimal"):
        make_policy("optimal", problem)


def test_continuous_model_bound_is_not_valid():
    problem = Problem(ContinuousModel(**FIELDS), STOPPING)
    bracket = make_policy("optimal", problem).bracket(500)
    assert bracket.achieved == pytest.approx(bracket.bound, rel=0.05)
    assert not bracket.valid
    assert not best_bound(problem).valid
