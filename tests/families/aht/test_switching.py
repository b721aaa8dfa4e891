"""The instances of AHTSwitching-v0."""

import numpy as np
import pytest

import ahtenv


def test_instances_follow_the_recipe():
    default, same, other = (ahtenv.make_problem("AHTSwitching-v0", instance_seed=seed).model for seed in (0, 0, 1))
    assert default.branches.shape == (12, 6, 2)
    assert np.abs(default.branches - 0.5).max() <= 0.4
    assert np.abs(default.costs - 1).max() <= 0.5
    np.testing.assert_equal(default.branches, same.branches)
    assert (default.branches != other.branches).all()


def test_only_a_change_of_instrument_is_charged():
    problem = ahtenv.make_problem("AHTSwitching-v0", instruments=3, tests_per_instrument=2, switching_cost=5)
    state, extra_costs = problem.start(), []
    for action in map(problem.actions.index, ["B1", "B2", "C2", "C2", "A1"]):
        state, rewards, _ = problem.advance(state, [action], [0])
        extra_costs.append(-rewards[0] - problem.costs[action])
    assert extra_costs == pytest.approx([0, 0, 5, 0, 5])
