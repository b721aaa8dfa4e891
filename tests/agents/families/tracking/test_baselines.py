"""The tracking baselines against one-step look-ahead and against simulation."""

import numpy as np
import pytest

import ahtenv
from ahtenv_agents import evaluate, make_policy


@pytest.mark.parametrize("distortion", ["error", "mse", [[0, 1], [3, 0], [1, 0.5]]])
def test_myopic_maximises_next_reward(distortion):
    rng = np.random.default_rng(1)
    table = rng.dirichlet(np.full(3, 0.4), (5, 3))
    costs, transition = rng.random(5), rng.dirichlet(np.ones(3), 3) * (1 - np.eye(3, k=1))
    chain = {"transition": transition / transition.sum(1, keepdims=True), "prior": rng.dirichlet(np.ones(3))}
    problem = ahtenv.make_problem("Tracking-v0", likelihoods=table, costs=costs, distortion=distortion, **chain)
    state = problem.state(3 * rng.normal(size=(200, 3)))
    probabilities, after = problem.branch(problem.model.forecast(state), np.tile(np.arange(6), (200, 1)))
    expected = (probabilities * after.rewards.reshape(probabilities.shape)).sum(axis=2)
    actions = make_policy("myopic", problem).act(state)
    np.testing.assert_allclose(expected[range(200), actions], expected.max(axis=1), atol=1e-9)


def test_schedule_distortion_matches_error_rate():
    problem = ahtenv.make_problem("Tracking-v0", horizon=8)
    (result,) = evaluate(problem, ["round-robin"], episodes=4000)
    assert result.exact
    assert result.measures["energy_per_step"] == pytest.approx(1)
    assert result.error_ci95[0] < result.measures["distortion_per_step"] < result.error_ci95[1]
