from itertools import product

import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.stats import norm

from ahtenv import InputError
from ahtenv import information as info


def enumerate_sequences(seed, samples=4):
    """Return two distributions, some with zeros, and the probability of every sequence under each."""
    rng = np.random.default_rng(seed)
    p, q = rng.dirichlet(np.ones(3), 2)
    p[0], q[1] = p[0] * (seed % 2), q[1] * (seed % 3 > 0)
    p, q, paths = p / p.sum(), q / q.sum(), np.array(list(product(range(3), repeat=samples)))
    return p, q, p[paths].prod(axis=1), q[paths].prod(axis=1)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("alpha", [0, 0.05, 0.5, 1])
def test_neyman_pearson_matches_linear_program(seed, alpha):
    p, q, null, alternative = enumerate_sequences(seed)
    expected = -linprog(-alternative, [null], [alpha], bounds=(0, 1)).fun
    assert info.neyman_pearson(p, q, 4, alpha).detection == pytest.approx(expected, abs=1e-6)
    curve = info.roc(p, q, 4)
    assert np.interp(alpha, curve.false_alarm, curve.detection) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("seed", range(6))
def test_bayes_test_minimises_risk(seed):
    p, q, null, alternative = enumerate_sequences(seed)
    test = info.bayes_test(p, q, 4, prior=[0.7, 0.3], loss=[[0, 1], [5, 0]])
    risk = 0.7 * test.false_alarm + 1.5 * (1 - test.detection)
    assert risk == pytest.approx(np.minimum(0.7 * null, 1.5 * alternative).sum())
    assert test.threshold == pytest.approx(np.log(0.7 / 1.5))


def test_randomisation_attains_alpha():
    test, rng = info.neyman_pearson([0.8, 0.2], [0.4, 0.6], 5, 0.1), np.random.default_rng(0)
    success_counts = rng.binomial(5, 0.2, 200_000)
    decisions = test.decide(success_counts * np.log(3) + (5 - success_counts) * np.log(0.5), rng)
    assert 0 < test.gamma < 1
    assert decisions.mean() == pytest.approx(0.1, abs=0.002)


def test_gaussian_test_matches_discretisation():
    edges = np.r_[-np.inf, np.linspace(-5, 6, 500), np.inf]
    expected = info.neyman_pearson(np.diff(norm.cdf(edges)), np.diff(norm.cdf(edges, 1)), 1, 0.05)
    assert info.neyman_pearson_gaussian(0.5, 4, 0.05)[::3] == pytest.approx(expected[::3], abs=0.01)


def test_too_many_ratios_raise():
    with pytest.raises(InputError, match="too many"):
        info.roc(*np.random.default_rng(0).dirichlet(np.ones(10), 2), 100)
