import pickle

import gymnasium as gym
import numpy as np
import pytest
from scipy.stats import norm

from ahtenv import InputError, make_problem
from ahtenv_agents import make_policy, train


def make_search(**arguments):
    return make_problem("NoisySearch-v0", **arguments)


@pytest.mark.parametrize("noise", ["linear", "gaussian"])
def test_filter_matches_bayes_rule(noise):
    env, rng = gym.make("NoisySearch-v0", bins=11, noise=noise).unwrapped, np.random.default_rng(0)
    env.reset(seed=0)
    for k in rng.integers(1, 6, size=25):
        log_prior = env.log_belief
        is_inside = np.isin(np.arange(11), np.argsort(-log_prior, kind="stable")[:k])
        y = env.step(k - 1)[4]["outcome"]
        flip_probability = 0.1 + 0.5 * k / 11
        likelihoods = np.where(is_inside == y, 1 - flip_probability, flip_probability)
        weights = np.exp(log_prior) * (
            likelihoods if noise == "linear" else norm.pdf(y, is_inside, (0.1 + 2 * k / 11) ** 0.5)
        )
        np.testing.assert_allclose(np.exp(env.log_belief), weights / weights.sum())


def test_flip_rate_depends_on_region_size():
    envs = gym.make_vec("NoisySearch-v0", 20_000, bins=8, prior=[0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.3, 0.1], max_steps=1)
    envs.reset(seed=0)
    info = envs.step(np.full(20_000, 1))[4]
    assert np.mean(info["outcome"] != np.isin(info["hypothesis"], [0, 6])) == pytest.approx(0.225, abs=0.01)


@pytest.mark.parametrize(("queries", "region_count"), [("sorted", 4), ("dyadic", 14), ("interval", 26)])
def test_region_counts(queries, region_count):
    problem = make_search(bins=8, queries=queries)
    assert len(problem.actions) == region_count + 1
    assert max(len(problem.model.region(problem.start(), a)) for a in range(region_count)) == 4


def test_subsets_cover_ranks_uniformly():
    model = make_search(queries="subsets").model
    codebook = model.labelling.labels[32:][(model.subset_parameters == (64, 5)).all(axis=1)]
    assert (codebook.mean(axis=0) == 0.2).all()


def test_noise_function_is_stored_in_run(tmp_path):
    problem = make_search(bins=6, noise=lambda x: 0.05 + x**2)
    assert problem.model.branches[2, 0, 0] == pytest.approx(0.3)
    settings = {"steps": 64, "envs": 4, "validations": 1, "validation_episodes": 2, "buffer_size": 64}
    run = train(pickle.loads(pickle.dumps(problem)), out=tmp_path, settings=settings)
    with pytest.raises(InputError, match="different problem"):
        make_policy(run.directory, make_search(bins=6, noise=lambda x: 0.06 + x**2))


def test_instructions_and_outcomes_as_text():
    problem = make_search(bins=10)
    assert problem.model.instruct(problem.state([0, 3, 3, 3, 0, 0, 0, 2, 0, 0]), 3) == "bins 1-3, 7"
    assert [problem.codec.parse_outcome(0, text) for text in ("Yes", "no", "1", 0)] == [1, 0, 1, 0]
    with pytest.warns(UserWarning, match="'bin 0' and 'bin 1'"):
        assert make_search(bins=4, queries=[[0, 1], [2]]).actions == ("bins 0-1", "bin 2", "stop")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"bins": 1}, "bins"),
        ({"bins": 10**9}, "65,536"),
        ({"bins": 1000, "queries": "interval"}, "512"),
        ({"queries": "dyadik"}, "Did you mean 'dyadic'"),
        ({"queries": 3}, "list of lists"),
        ({"queries": [[0], [64]]}, r"queries\[1\]\[0\] is 64"),
        ({"bins": 4, "queries": [[0, 1, 2]]}, "half"),
        ({"slope": 2}, "flip"),
        ({"noise": 0.5}, "flip"),
        ({"noise": "constant", "slope": 1}, "no slope"),
        ({"noise": 0.1, "base": 0.2}, "base and slope"),
        ({"noise": [0.1, 0.2]}, "expected 32"),
        ({"noise": lambda x: float("nan")}, "finite"),
        ({"noise": "gaussian", "base": 0, "slope": 0}, "variance"),
    ],
)
def test_invalid_arguments_raise(arguments, message):
    with pytest.raises(InputError, match=message):
        make_search(**arguments)
