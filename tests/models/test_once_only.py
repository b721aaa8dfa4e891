"""Once-only experiments: action masks, repeats and validation of `once`."""

import gymnasium as gym
import numpy as np
import pytest

import ahtenv
from ahtenv.core.streams import make_episode_keys
from ahtenv.sb3 import BeliefVecEnv
from ahtenv_agents import evaluate, make_policy, train
from ahtenv_agents.estimation.rollouts import run_rollouts

PROBABILITIES = np.array([[0.1, 0.9], [0.3, 0.7], [0.4, 0.65]])  # of outcome 1
LIKELIHOODS = np.stack([1 - PROBABILITIES, PROBABILITIES], axis=-1)
ARGUMENTS = {"likelihoods": LIKELIHOODS.tolist(), "costs": [1, 2, 3], "penalty": 200}


def test_repeat_incurs_cost_without_belief_update():
    env = gym.make("AHTStopping-v0", **ARGUMENTS, once=["u2"]).unwrapped
    env.reset(seed=0)
    assert env.action_masks().tolist() == [True] * 4
    observation, *_ = env.step(1)
    belief = env.log_belief
    assert env.action_masks().tolist() == [True, False, True, True]
    assert env.problem.decode_observations(observation[None]).used.tolist() == [[True]]
    assert env.step(1)[1] == -2
    assert env.log_belief == pytest.approx(belief)
    env.reset()
    assert env.action_masks().all()


def test_vec_env_exposes_action_masks():
    envs = BeliefVecEnv(ahtenv.make_problem("AHTStopping-v0", **ARGUMENTS, once=True), 2)
    envs.reset()
    envs.step(np.array([0, 2]))
    masks = np.stack(envs.env_method("action_masks"))
    assert masks.tolist() == [[False, True, True, True], [True, True, False, True]]


def assert_respects_masks(policy):
    for step in run_rollouts(policy, make_episode_keys(0, 64)):
        assert policy.problem.get_action_mask(step.before)[np.arange(len(step.rows)), step.actions].all()


@pytest.mark.parametrize("once", [True, [0]])
@pytest.mark.parametrize("name", ["random", "js", "ejs", "ope", "klz", "chernoff", "mgf", "two-phase", "optimal"])
def test_policies_respect_action_mask(name, once):
    assert_respects_masks(make_policy(name, ahtenv.make_problem("AHTStopping-v0", **ARGUMENTS, once=once)))


def test_learner_respects_mask_and_costs_are_bounded_by_brute_force(tmp_path):
    def compute_min_cost(joint, unused):
        continuation_costs = [
            ARGUMENTS["costs"][a] * joint.sum()
            + sum(compute_min_cost(joint * likelihood, unused - {a}) for likelihood in LIKELIHOODS[a].T)
            for a in unused
        ]
        return min([200 * joint.min(), *continuation_costs])

    problem = ahtenv.make_problem("AHTStopping-v0", **ARGUMENTS, once=True)
    run = train(problem, out=tmp_path / "run", settings={"steps": 4096, "envs": 16, "validations": 1})
    assert_respects_masks(make_policy(run.directory, problem))
    min_cost = compute_min_cost(np.full(2, 0.5), {0, 1, 2})
    optimal_cost, *other_costs = (
        -result.return_mean for result in evaluate(problem, ["optimal", "js", run.directory], 10)
    )
    assert optimal_cost == pytest.approx(min_cost)
    assert min(other_costs) >= min_cost - 1e-9


@pytest.mark.parametrize(
    ("once", "message"),
    [
        (["u9"], "'u9'"),
        ([7], "from 0 to 2"),
        ("u1", "a list"),
        ([True, False, True], r'Write once=\["u1", "u3"\]'),
        (np.array([False, True, False]), '"u2"'),
    ],
)
def test_invalid_once_is_rejected(once, message):
    with pytest.raises(ahtenv.InputError, match=message):
        ahtenv.make_problem("AHTStopping-v0", **ARGUMENTS, once=once)
