import gymnasium as gym
import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import norm

from ahtenv import InputError, make_problem
from ahtenv_agents import evaluate


def make_anomaly(**arguments):
    return make_problem("AnomalyDetection-v0", **arguments)


def test_filter_and_return_match_log_likelihood_ratios():
    healthy, anomalous, sd = np.array([0, 5, -1]), np.array([1, 3, 0]), np.array([1, 2, 0.5])
    prior = np.array([0.4, 0.1, 0.2, 0.3])
    env = gym.make(
        "AnomalyDetection-v0", components=3, horizon=9, healthy=healthy, anomalous=anomalous, sd=sd, prior=prior
    )
    for seed in range(8):
        env.reset(seed=seed)
        ratios, total = np.zeros(3), 0.0
        for j in [0, 1, 2] * 3:
            _, reward, _, _, info = env.step(j)
            ratios[j] += np.diff(norm.logpdf(info["outcome"], [anomalous[j], healthy[j]], sd[j]))[0]
            total += reward
        gain = -logsumexp(np.log(prior[1:] / 0.6) - ratios)
        log_belief = env.unwrapped.log_belief
        assert log_belief[0] - logsumexp(log_belief[1:]) == pytest.approx(gain + np.log(0.4 / 0.6))
        assert total == pytest.approx(np.exp(log_belief[0]) / 0.4 * gain / 9)
        assert info["decision"] == (0 if gain >= 3 else -1)


def test_linear_dilution():
    model = make_anomaly(components=16, readings="binary", group_size=[1, 4, 16]).model
    assert len(model.experiments) == 33
    probabilities_of_one = model.branches[[0, 16, 32]][:, [0, 1, 5], 1]
    np.testing.assert_allclose(probabilities_of_one, [[0.4, 0.6, 0.4], [0.42, 0.58, 0.42], [0.5, 0.5, 0.5]])


def test_refutable_target_has_finite_rewards():
    table = [[[1, 0], [0.5, 0.5]]]
    with pytest.raises(InputError, match="infinite"):
        make_problem("AHT-v0", likelihoods=table, verify=1)
    result = evaluate(make_problem("AHT-v0", likelihoods=table, verify=0, horizon=5), ["mgf"], 20)[0]
    assert result.return_mean == pytest.approx(np.log(2))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"components": 10**6}, "2,048"),
        ({"anomalous": 0}, "must differ"),
        ({"healthy": [0, 0]}, "expected 8"),
        ({"sd": 0}, "above 0"),
        ({"readings": "binary", "anomalous": 1}, "infinite"),
        ({"readings": "binary", "sd": 1}, "Gaussian"),
        ({"group_size": 9}, "group_size"),
        ({"group_size": 8}, "dilution"),
        ({"components": 64, "group_size": 8, "groups": "any"}, "adjacent"),
        ({"groups": [[1, 2], [3]]}, "clear component 4"),
        ({"groups": [[0]]}, "from 1 to 8"),
        ({"prior": [0] + [0.125] * 8}, "prior 0"),
        ({"detection": 1}, "detection"),
    ],
)
def test_invalid_arguments_raise(arguments, message):
    with pytest.raises(InputError, match=message):
        make_anomaly(**arguments)
