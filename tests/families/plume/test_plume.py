"""PlumeSearch-v0 against published values and a direct implementation of its definition."""

import gymnasium as gym
import numpy as np
import pytest
from scipy.special import k0
from scipy.stats import entropy, poisson

import ahtenv
from ahtenv.core.streams import make_episode_keys
from ahtenv.simulator import Simulator
from ahtenv_agents import make_policy

ENV = "PlumeSearch-v0"
LARGE = {"size": 53, "dispersion_length": 3, "emission_rate": 2, "hit_levels": 4}
SIZE, CENTRE = 7, np.array([3, 3])
SMALL = {"size": SIZE, "dispersion_length": 1.5, "emission_rate": 2, "hit_levels": 4}
POSITIONS = np.array([divmod(cell, SIZE) for cell in range(SIZE**2)])
MOVES = np.array([(0, -1), (0, 1), (1, 0), (-1, 0)])


def compute_likelihoods(position):
    """Return (5, M) the probabilities of 0, 1, 2, 3 or more hits and "found" at `position` in the `SMALL` problem."""
    distances = np.linalg.norm(POSITIONS - position, axis=1)
    means = 2 * k0(np.maximum(distances, 1) / 1.5) / np.log(3)
    levels = np.vstack([poisson.pmf([[0], [1], [2]], means), poisson.sf(2, means)])
    return np.vstack([levels * (distances > 0), distances == 0])


def run_random_walk(step_count):
    """Yield the env, its observation, and the position and belief that the definition gives, after each step."""
    env, rng, is_terminated = gym.make(ENV, first_hit=2, **SMALL), np.random.default_rng(0), True
    env.reset(seed=0)
    for _ in range(step_count):
        if is_terminated:
            env.reset()
            position, weights = CENTRE, compute_likelihoods(CENTRE)[2]
        move = rng.integers(4)
        observation, reward, is_terminated, _, info = env.step(move)
        position = (position + MOVES[move]).clip(0, SIZE - 1)
        weights = weights * compute_likelihoods(position)[info["outcome"]]
        assert (reward, is_terminated) == (-1, info["outcome"] == 4)
        if is_terminated:
            assert info["hypothesis"] == info["decision"] == position @ (SIZE, 1)
        else:
            yield env.unwrapped, observation, position, weights / weights.sum()


def test_mean_hits_match_published_values():
    means = np.exp(ahtenv.make_problem(ENV).model.hits.compute_log_means([1, 2, 3]))
    assert means == pytest.approx([0.607410, 0.164314, 0.050119], abs=1e-6)


@pytest.mark.parametrize(
    ("arguments", "probabilities", "step_limit"),
    [({}, [0.849187, 0.150813], 642), (LARGE, [0.830998, 0.128918, 0.040084], 2188)],
)
def test_first_hit_and_step_limit_match_published_values(arguments, probabilities, step_limit):
    problem = ahtenv.make_problem(ENV, **arguments)
    assert problem.initial_distribution[0] == pytest.approx(probabilities, abs=1e-6)
    assert problem.objective.horizon == step_limit


def test_source_and_outcome_are_sampled_from_first_belief():
    problem = ahtenv.make_problem(ENV, **SMALL)
    simulator, first_likelihoods = Simulator(problem, make_episode_keys(0, 12_000)), compute_likelihoods(CENTRE)[1:4]
    beliefs = first_likelihoods / first_likelihoods.sum(axis=1, keepdims=True)
    levels = np.abs(simulator.state.belief[:, 0, None] - beliefs[:, 0]).argmin(axis=1)
    np.testing.assert_allclose(simulator.state.belief, beliefs[levels], atol=1e-12)
    outcomes = simulator.step(np.full(12_000, 1))[0]
    frequencies = np.bincount(5 * levels + outcomes).reshape(3, 5) / 12_000
    expected = problem.initial_distribution[0][:, None] * beliefs @ compute_likelihoods(CENTRE + MOVES[1]).T
    assert (np.abs(frequencies - expected) < 4 * np.sqrt(expected / 12_000)).all()


def test_filter_and_mask_match_definition():
    for env, observation, position, belief in run_random_walk(150):
        assert np.exp(env.log_belief) == pytest.approx(belief)
        mask = env.problem.get_action_mask(env.problem.decode_observations(observation[None]))[0]
        assert mask.tolist() == [0 <= min(cell) <= max(cell) < SIZE for cell in position + MOVES]


def test_infotaxis_rules_match_brute_force():
    for env, observation, position, belief in run_random_walk(60):
        problem, entropies, costs = env.problem, np.zeros(4), np.zeros(4)
        for move, cell in enumerate((position + MOVES).clip(0, SIZE - 1)):
            for joint in belief * compute_likelihoods(cell)[:4]:
                bits, distance = entropy(joint, base=2), joint @ np.abs(POSITIONS - cell).sum(axis=1) / joint.sum()
                entropies[move] += joint.sum() * bits * np.log(2)
                costs[move] += joint.sum() * np.log2(distance + 2 ** (bits - 1) - 0.5)
        state = problem.decode_observations(observation[None])
        assert entropy(belief) - problem.model.js(state)[0] == pytest.approx(entropies, rel=1e-4)
        assert problem.model.compute_space_aware_costs(state)[0] == pytest.approx(costs, rel=1e-4)
        mask = problem.get_action_mask(state)[0]
        for spec, expected in ("infotaxis", entropies), ("space-aware-infotaxis", costs):
            action = make_policy(spec, problem).predict(observation)[0]
            assert mask[action]
            assert expected[action] == pytest.approx(expected[mask].min(), rel=1e-4)


def test_only_first_candidate_can_revisit_cell():
    for env, observation, position, belief in run_random_walk(60):
        problem, cells = env.problem, (position + MOVES).clip(0, SIZE - 1) @ (SIZE, 1)
        state = problem.decode_observations(observation[None])
        costs, (first, second) = problem.model.compute_space_aware_costs(state)[0], problem.model.candidates(state)[0]
        assert costs[first] == pytest.approx(costs[problem.get_action_mask(state)[0]].min())
        others = [move for move in range(4) if move != first and belief[cells[move]] > 0]
        assert second in (others or [first])
        assert costs[second] == pytest.approx(costs[others or [first]].min())


def test_features_are_invariant_under_symmetries_of_grid():
    problem, log_weights = ahtenv.make_problem(ENV, **SMALL), np.random.default_rng(0).normal(size=(SIZE, SIZE))
    grids = [np.rot90(grid, turn_count).ravel() for grid in (log_weights, log_weights.T) for turn_count in range(4)]
    features = problem.get_features(problem.state([*grids, 2 * grids[0]]))
    np.testing.assert_allclose(features[1:8], features[[0] * 7], atol=1e-5)
    assert np.abs(features[8] - features[0]).max() > 0.1


def test_step_limit_ends_episode():
    env = gym.make(ENV, max_steps=2, **LARGE)
    env.reset(seed=0)
    assert [env.step(0)[1:4] for _ in range(2)] == [(-1, False, False), (-1, True, False)]


def test_advisor_accepts_counts_of_hits():
    problem = ahtenv.make_problem(ENV, first_hit=1, **SMALL)
    advisor = ahtenv.Advisor(problem, make_policy("infotaxis", problem))
    advisor.observe("up", 17)
    advisor.observe("up", None)  # a move without a measurement
    advisor.observe("left", "0")
    weights = compute_likelihoods(CENTRE)[1] * compute_likelihoods([2, 3])[3] * compute_likelihoods([1, 2])[0]
    assert advisor.belief == pytest.approx(weights / weights.sum())
    advisor.observe("down", "found")
    assert (advisor.done, advisor.verdict().description, advisor.cost) == (True, "r2c2", 4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"size": 20}, "size must be odd"),
        ({"size": 257}, "size"),
        ({"dispersion_length": 0.5}, "dispersion_length"),
        ({"emission_rate": 0}, "emission_rate"),
        ({"hit_levels": 1}, "hit_levels"),
        ({"first_hit": 0}, "first_hit"),
        ({"max_steps": 0}, "max_steps"),
    ],
)
def test_invalid_arguments_raise(arguments, message):
    with pytest.raises(ahtenv.InputError, match=message):
        ahtenv.make_problem(ENV, **arguments)
