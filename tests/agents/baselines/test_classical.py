"""The classical tests, against a published table and closed forms."""

import numpy as np
import pytest
from scipy.stats import binom

import ahtenv
from ahtenv import InputError
from ahtenv_agents import evaluate, make_policy

SPRT_LIKELIHOODS = [[[0.96, 0.04], [0.90, 0.10]]]


def make_stopping_problem(**arguments):
    return ahtenv.make_problem("AHTStopping-v0", **arguments)


@pytest.mark.parametrize("prior", [[0.5, 0.5], [0.1, 0.9]])
def test_sprt_matches_published_table(prior):
    """gsDesign's binomialSPRT: p 0.04 against 0.10, at most 75 samples, true p 0.04."""
    problem = make_stopping_problem(likelihoods=SPRT_LIKELIHOODS, max_steps=75, prior=prior)
    policy = make_policy("sprt:alpha=0.04,beta=0.2", problem)
    mass, decision_mass, samples = np.ones(1), np.zeros(2), 0.0
    for n in range(1, 76):
        samples += mass.sum()
        mass, success_counts = np.convolve(mass, SPRT_LIKELIHOODS[0][0]), np.arange(n + 1)
        state = problem.state(
            np.log(prior) + np.column_stack([n - success_counts, success_counts]) @ np.log(SPRT_LIKELIHOODS[0]).T, n
        )
        is_stop = policy.act(state) == 1
        decision_mass += np.bincount(policy.decide(state), mass * is_stop, 2)
        mass *= ~is_stop
    assert (*decision_mass.round(3), round(samples, 1)) == (0.769, 0.019, 46.4)


def test_sprt_metrics_match_published_table():
    problem = make_stopping_problem(likelihoods=SPRT_LIKELIHOODS, max_steps=75, true_model={"prior": [1, 0]})
    (result,) = evaluate(problem, ["sprt:alpha=0.04,beta=0.2"], 10_000)
    assert result.measures["accepts"] == pytest.approx(0.769, abs=0.013)
    assert result.measures["rejects"] == pytest.approx(0.019, abs=0.004)
    assert result.steps_mean == pytest.approx(46.4, abs=0.6)


def test_msprt_bounds_conditional_errors():
    for truth in np.eye(3).tolist():
        (result,) = evaluate(make_stopping_problem(true_model={"prior": truth}), ["msprt:alpha=0.05"], 3000)
        assert 0 < result.error_ci95[1] < 0.05
        assert result.measures["undecided"] == 0


def test_fixed_sample_tests_match_binomial():
    problem = make_stopping_problem(likelihoods=[[[0.8, 0.2], [0.4, 0.6]]], penalty=100)
    null, alternative = (binom.pmf(np.arange(8), 7, p) for p in (0.2, 0.6))
    bayes, neyman_pearson = evaluate(problem, ["bayes:samples=7", "neyman-pearson:samples=7,alpha=0.02"], 10_000)
    assert -bayes.return_mean == pytest.approx(7 + 50 * np.minimum(null, alternative).sum())
    gamma = (0.02 - null[5:].sum()) / null[4]
    assert 0.1 < gamma < 0.9
    assert neyman_pearson.measures["false_alarm"] == pytest.approx(0.02, abs=0.005)
    assert neyman_pearson.measures["detection"] == pytest.approx(
        alternative[5:].sum() + gamma * alternative[4], abs=0.02
    )


def test_gaussian_neyman_pearson_level():
    (result,) = evaluate(make_stopping_problem(means=[[0, 0.5]]), ["neyman-pearson:samples=4,alpha=0.2"], 4000)
    assert result.measures["false_alarm"] == pytest.approx(0.2, abs=0.03)


@pytest.mark.parametrize(
    ("spec", "arguments", "message"),
    [
        ("sprt", {}, "two hypotheses"),
        ("sprt:alpha=0.6,beta=0.5", {"likelihoods": SPRT_LIKELIHOODS}, "alpha \\+ beta"),
        ("msprt:experiment=u9", {}, "Unknown experiment"),
        ("bayes:samples=501", {}, "samples"),
        ("neyman-pearson", {"means": [[0, 1]], "sds": [[1, 2]]}, "one variance"),
    ],
)
def test_invalid_specs_raise(spec, arguments, message):
    with pytest.raises(InputError, match=message):
        make_policy(spec, make_stopping_problem(**arguments))
