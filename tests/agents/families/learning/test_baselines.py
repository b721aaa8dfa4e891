import gymnasium as gym
import numpy as np
import pytest
from scipy.stats import binom

from ahtenv import InputError, make_problem
from ahtenv.core.streams import make_episode_keys
from ahtenv_agents import evaluate, make_policy
from ahtenv_agents.estimation.estimator import sample_episodes

LABELS = [[0, 1, 2, 2], [1, 1, 0, 2], [2, 0, 0, 1]]


def make_learning(**arguments):
    return make_problem("ActiveLearning-v0", **arguments)


def test_ngbs_is_bisection_with_majority_votes():
    actual = sample_episodes(make_policy("ngbs:repeats=3", make_learning()), make_episode_keys(0, 8000))[0]
    assert (actual.totals[:, 1] == 3 * 4).all()
    assert actual.errors.mean() == pytest.approx(1 - binom.cdf(1, 3, 0.1) ** 4, abs=0.01)


def test_ngbs_predicts_from_observations():
    env = gym.make("ActiveLearning-v0", labels=LABELS, noise=0)
    policy = make_policy("ngbs:repeats=2", env.unwrapped.problem)
    for seed in range(6):
        (observation, _), done, actions = env.reset(seed=seed), False, []
        while not done:
            actions.append(int(policy.predict(observation)[0]))
            observation, _, done, _, info = env.step(actions[-1])
        assert actions[:-1:2] == actions[1::2]
        assert policy.decide(policy.problem.decode_observations(observation[None]))[0] == info["hypothesis"]


def test_ngbs_tunes_repeats_to_noise():
    noiseless_repeats, noisy_repeats = (
        make_policy("ngbs", make_learning(functions=4, noise=noise)).repeats for noise in (0, 0.2)
    )
    assert noiseless_repeats == 1 < 9 <= noisy_repeats


def test_msgbs_selects_best_split_or_neighbours():
    threshold = make_learning(functions=4)
    probabilities = make_policy("msgbs", threshold).probabilities(threshold.state(np.log([0.1, 0.3, 0.4, 0.2])))
    assert probabilities[0].tolist() == [0, 1, 0, 0, 0]
    # W is 0.9, −0.5 and 0.4. The first two differ in the second function alone.
    custom = make_learning(labels=[[1, 1, 0], [1, 0, 0], [0, 1, 0]])
    probabilities = make_policy("msgbs", custom).probabilities(custom.state(np.log([0.25, 0.7, 0.05])))
    assert probabilities[0].tolist() == [0.5, 0.5, 0, 0]


@pytest.mark.parametrize(("function_class", "steps"), [("threshold", 12), ("interval", 16), ("rich", 12)])
def test_ejs_dominates_gbs(function_class, steps):
    problem = make_learning(function_class=function_class, functions=6, true_model={})
    ejs, *others = evaluate(problem, ["ejs", f"msgbs:steps={steps}", "ngbs:repeats=5"], 1000)
    assert all(ejs.steps_mean < other.steps_mean and ejs.error_rate < other.error_rate for other in others)


def test_msgbs_requires_two_labels():
    with pytest.raises(InputError, match="two labels"):
        make_policy("msgbs", make_learning(labels=LABELS))
