"""Invalid input raises an error that names the parameter and the cause."""

import gymnasium as gym
import numpy as np
import pytest

import ahtenv

UNIFORM, SKEWED = [0.5, 0.5], [0.2, 0.8]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"likelihoods": [[UNIFORM, [0.5, 0.6]]]}, r"likelihoods\[0\]\[1\] sums to 1.1"),
        ({"likelihoods": [[UNIFORM, [-0.5, 1.5]]]}, r"likelihoods\[0\]\[1\]\[0\] is -0.5"),
        ({"likelihoods": [[UNIFORM, [np.nan, 1]]]}, "NaN"),
        ({"likelihoods": [[UNIFORM, [1.0]]]}, r"ragged: likelihoods\[0\]\[1\]"),
        ({"likelihoods": [[UNIFORM, ["a", 1]]]}, "must be a number"),
        ({"likelihoods": [UNIFORM, SKEWED]}, r"\[experiment\]\[hypothesis\]\[outcome\]"),
        ({"likelihoods": [[UNIFORM]]}, "at least two hypotheses"),
        ({"likelihoods": np.broadcast_to(0.5, (10**5, 10**5, 2))}, "too large.*limit"),
        ({"likelihoods": [[UNIFORM, [0, 1]]]}, "infinite.*AHTStopping-v0"),
        ({"prior": [1, 0, 0]}, "infinite"),
        ({"prior": UNIFORM}, "expected 3, found 2"),
        ({"hypotheses": ["a", "b", "a"]}, "'a' appears more than once"),
        ({"means": [[0, 1]], "sds": [[1, 0]]}, "above 0"),
        ({"horizon": 0}, "horizon must be"),
        ({"horizon": 2.5}, "whole number"),
        ({"horizn": 5}, "Did you mean 'horizon'"),
        ({"observation": "beleif"}, "Did you mean 'belief'"),
        ({"true_model": {"likelihoods": [[UNIFORM, SKEWED]]}}, "true_model has 2 hypotheses"),
    ],
)
def test_invalid_arguments_raise(arguments, message):
    with pytest.raises(ahtenv.InputError, match=message):
        ahtenv.make_problem("AHT-v0", **arguments)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"costs": [1, 2]}, "expected 4, found 2"),
        ({"costs": [1, 2, -3, 4]}, "cannot be negative"),
        ({"penalty": 0}, "above 0"),
        ({"penalty": 5, "loss": np.ones((3, 3))}, "not both"),
    ],
)
def test_invalid_stopping_arguments_raise(arguments, message):
    with pytest.raises(ahtenv.InputError, match=message):
        gym.make("AHTStopping-v0", **arguments)


def test_unknown_id_suggests_closest_match():
    with pytest.raises(ahtenv.InputError, match="Did you mean 'AHTStopping-v0'"):
        ahtenv.make_problem("AHTStoping-v0")


def test_indistinguishable_hypotheses_warn():
    with pytest.warns(UserWarning, match="'flu' and 'cold'"):
        ahtenv.make_problem("AHT-v0", likelihoods=[[UNIFORM, SKEWED, UNIFORM]], hypotheses=["flu", "well", "cold"])


def test_problem_copies_likelihoods():
    table = np.array([[UNIFORM, SKEWED]])
    problem = ahtenv.make_problem("AHT-v0", likelihoods=table)
    table[:] = 0
    assert problem.model.branches[0, 1] == pytest.approx(SKEWED)
    assert problem.arguments["likelihoods"].any()


@pytest.mark.parametrize("name", ["prior", "likelihoods", "max_steps", "hypotheses", "costs", "observation"])
def test_deeply_nested_argument_has_short_message(name):
    value = 1
    for _ in range(2000):
        value = [value]
    with pytest.raises(ahtenv.InputError, match=r"^.{,200}$"):
        ahtenv.make_problem("AHTStopping-v0", **{name: value})
