import numpy as np
import pytest

from ahtenv import InputError, make_problem
from ahtenv_agents import evaluate, make_policy


def make_anomaly(**arguments):
    return make_problem("AnomalyDetection-v0", **arguments)


def test_published_gains():
    ors, das = evaluate(make_anomaly(), ["ors", "das"], 1500)
    assert ors.measures["confidence_gain"] == pytest.approx(2.62, abs=0.15)
    assert 100 * das.return_mean == pytest.approx(5.90, abs=0.12)
    assert das.measures["wrong_high"] < ors.measures["wrong_low"]
    assert das.measures["exploration_time"] < ors.measures["exploration_time"]


def test_ors_and_das_with_unequal_components():
    problem = make_anomaly(components=3, anomalous=[1, 2, 0.5])
    inverses = 2 / np.array([1, 2, 0.5]) ** 2
    np.testing.assert_allclose(make_policy("ors", problem).probabilities(problem.start())[0], inverses / inverses.sum())
    weights = np.random.default_rng(0).normal(size=(50, 4)) * 20
    np.testing.assert_equal(make_policy("das", problem).act(problem.state(weights)), weights[:, 1:].argmax(axis=1))


def test_das_selects_most_probable_group():
    problem = make_anomaly(components=6, group_size=3, groups="any")
    action = make_policy("das", problem).act(problem.state([0, 1, 5, 0, 4, 2, 3]))[0]
    assert problem.actions[action] == "components 2, 4, 6"


def test_published_verification_rates():
    ejs, klz, das = evaluate(make_problem("AHT-v0", verify="h0"), ["ejs", "klz", "das"], 50)
    assert (ejs.return_mean, klz.return_mean) == pytest.approx((0.439, 1.174), abs=6e-4)
    assert klz.return_mean < das.return_mean < 1.361608


def test_invalid_target_raises():
    with pytest.raises(InputError, match="das needs a hypothesis to verify"):
        make_policy("das", make_problem("AHT-v0"))
    with pytest.raises(InputError, match="Did you mean 'h0'"):
        make_problem("AHT-v0", verify="h00")
