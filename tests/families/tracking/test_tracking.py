"""Tracking-v0 against path enumeration and closed forms."""

from itertools import product

import gymnasium as gym
import numpy as np
import pytest
from scipy.stats import norm

import ahtenv
from ahtenv import InputError
from ahtenv.information import blackwell_dominates
from ahtenv_agents import make_policy


def sample_chain(rng, state_count=3):
    transition = rng.dirichlet(np.ones(state_count), state_count) * (1 - np.eye(state_count, k=1))  # some entries are 0
    return {"transition": transition / transition.sum(1, keepdims=True), "prior": rng.dirichlet(np.ones(state_count))}


def enumerate_posterior(prior, transition, likelihoods):
    """Return the posterior of the last state, as a sum over every state path."""
    weights = np.zeros(len(prior))
    for path in product(range(len(prior)), repeat=len(likelihoods) + 1):
        factors = transition[path[:-1], path[1:]] * np.array(likelihoods)[range(len(likelihoods)), path[1:]]
        weights[path[-1]] += prior[path[0]] * factors.prod()
    return weights / weights.sum()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("is_gaussian", [False, True])
def test_filter_and_rewards_match_path_enumeration(seed, is_gaussian):
    rng = np.random.default_rng(seed)
    chain, costs, distortion = sample_chain(rng), rng.random(2), rng.random((3, 4))
    table, means, sds = (rng.dirichlet(np.ones(3), (2, 3)), rng.normal(size=(2, 3)), rng.uniform(0.5, 2, (2, 3)))
    sensors = {"means": means, "sds": sds} if is_gaussian else {"likelihoods": table}
    env = gym.make("Tracking-v0", **chain, **sensors, costs=costs, distortion=distortion, energy_weight=0.3)
    env.reset(seed=seed)
    likelihoods = []
    for action in rng.permutation([0, 0, 1, 1, 2]):
        _, reward, _, _, info = env.step(action)
        if action == 2:
            assert info["outcome"] == 0
            likelihoods.append(np.ones(3))
        elif is_gaussian:
            likelihoods.append(norm.pdf(info["outcome"], means[action], sds[action]))
        else:
            likelihoods.append(table[action, :, info["outcome"]])
        belief = enumerate_posterior(chain["prior"], chain["transition"], likelihoods)
        np.testing.assert_allclose(np.exp(env.unwrapped.log_belief), belief, atol=1e-12)
        assert reward == pytest.approx(-(belief @ distortion).min() - 0.3 * [*costs, 0][action])


def test_hidden_state_follows_chain():
    chain = sample_chain(np.random.default_rng(0))
    envs = gym.make_vec("Tracking-v0", num_envs=20_000, horizon=2, **chain)
    envs.reset(seed=0)
    envs.step(np.zeros(20_000, int))
    frequencies = np.bincount(envs.step(np.zeros(20_000, int))[-1]["hypothesis"]) / 20_000
    np.testing.assert_allclose(frequencies, chain["prior"] @ chain["transition"] @ chain["transition"], atol=0.012)


def test_belief_recovers_from_underflow():
    table = [[[1 - 1e-300, 1e-300], [1e-300, 1 - 1e-300]]]
    problem = ahtenv.make_problem("Tracking-v0", likelihoods=table, transition=1.0)
    state = problem.start()
    for outcome in [0] * 10 + [1] * 10:
        state = problem.advance(state, [0], [outcome]).state
    np.testing.assert_allclose(state.belief, [[0.5, 0.5]])


@pytest.mark.parametrize(
    ("arguments", "step_count", "weight"),
    [
        ({"horizon": 7}, 7, 7),
        ({"criterion": "average"}, 500, 1),
        ({"discount": 0.5}, 10, 2 - 0.5**9),
        ({"criterion": "discounted", "horizon": 3}, 3, 1 + 0.95 + 0.95**2),
    ],
)
def test_return_matches_criterion(arguments, step_count, weight):
    env = gym.make("Tracking-v0", likelihoods=[[[1, 0], [0, 1]]], costs=2, energy_weight=0.25, **arguments)
    env.reset(seed=0)
    _, rewards, terminations, *_ = zip(*(env.step(0) for _ in range(step_count)), strict=True)
    assert sum(rewards) == pytest.approx(-0.5 * weight)
    assert terminations.index(True) == step_count - 1


def test_reward_matrix_converts_to_regret():
    problem = ahtenv.make_problem("Tracking-v0", reward=[[5, 1], [0, 2], [-1, 3]], utilizations=["send", "wait"])
    loss, state = problem.objective.loss, problem.state(np.log([[0.8, 0.1, 0.1], [0.2, 0.4, 0.4]]))
    decisions = loss.decide(state)
    assert [problem.codec.format_decision(decision) for decision in decisions] == ["send", "wait"]
    np.testing.assert_allclose(loss.compute_risk(state), [0.1 * 2 + 0.1 * 4, 0.2 * 4])
    np.testing.assert_allclose(loss.get_claimed_errors(state, decisions), [0.2, 0.2])
    assert loss.get_errors(np.array([1, 1, 1]), np.arange(3)).tolist() == [1, 0, 0]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("distortion", ["error", "mse"])
def test_blackwell_dominated_sensor_adds_no_value(seed, distortion):
    rng = np.random.default_rng(seed)
    dominant = np.array([[0.85, 0.1, 0.05], [0.05, 0.2, 0.75]])
    garbled = dominant @ (0.6 * np.eye(3) + 0.4 * rng.dirichlet(np.ones(3), 3))
    other = rng.dirichlet(np.ones(3), 2)
    assert blackwell_dominates(dominant, garbled)
    assert not blackwell_dominates(garbled, dominant)

    def compute_values(*sensors):
        problem = ahtenv.make_problem(
            "Tracking-v0",
            likelihoods=[other, *sensors],
            costs=[0.5] + [1] * len(sensors),
            transition=[[0.9, 0.1], [0.2, 0.8]],
            energy_weight=0.03,
            distortion=distortion,
            horizon=4,
        )
        beliefs = np.linspace([0.01, 0.99], [0.99, 0.01], 9)
        return make_policy("optimal", problem).values(problem.state(np.log(beliefs)))

    optimal_values = compute_values(garbled, dominant)
    np.testing.assert_allclose(compute_values(dominant), optimal_values, atol=1e-9)
    assert (compute_values(garbled) < optimal_values - 1e-4).all()


def test_skip_preserves_outcome_names():
    problem = ahtenv.make_problem(
        "Tracking-v0",
        likelihoods=[[[0.9, 0.1], [0.2, 0.8]], [[0.7, 0.2, 0.1], [0.1, 0.2, 0.7]]],
        outcomes=[["no", "yes"], ["low", "mid", "high"]],
        cuts=[[], [1.0, 2.0]],
    )
    assert [problem.codec.parse_outcome(index, text) for index, text in enumerate(["yes", "2.5", ""])] == [1, 2, 0]
    assert problem.codec.format_outcome(2, 0) == "nothing"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"transition": [[0.5, 0.5], [0.5, 0.5]]}, "one entry per state"),
        ({"transition": np.full((3, 3), 0.3)}, r"transition\[0\] sums to 0.9"),
        ({"transition": 1.5}, "from 0 to 1"),
        ({"energy_weight": -1}, "energy_weight"),
        ({"distortion": "mae"}, "Did you mean 'mse'"),
        ({"distortion": np.ones((3, 3))}, "nothing to track"),
        ({"distortion": "mse", "reward": np.eye(3)}, "not both"),
        ({"utilizations": ["a", "b", "c"]}, "Give one"),
        ({"criterion": "average", "discount": 0.9}, "discount goes with"),
        ({"discount": 1}, "discount"),
        ({"experiments": ["a", "b", "skip"]}, "already named"),
        ({"skip": "no"}, "true or false"),
    ],
)
def test_invalid_arguments_raise(arguments, message):
    with pytest.raises(InputError, match=message):
        ahtenv.make_problem("Tracking-v0", **arguments)


def test_candidates_include_weak_sensor():
    table = np.full((20, 2, 2), 0.5)
    table[13] = [[0.7, 0.3], [0.3, 0.7]]
    costs = np.linspace(1, 1.1, 20)
    problem = ahtenv.make_problem("Tracking-v0", likelihoods=table, costs=costs, transition=0.99)
    forecast = problem.model.forecast(problem.state(np.log([[0.8, 0.2]])))
    assert problem.objective.get_risk_reductions(problem.model, forecast).max() < 1e-12
    assert {13, 20} <= set(problem.objective.get_candidates(problem.model, problem.context, forecast)[0])
