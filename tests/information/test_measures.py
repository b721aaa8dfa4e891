import numpy as np
import pytest
from scipy.stats import norm

import ahtenv
from ahtenv import InputError
from ahtenv import information as info
from ahtenv.arguments.tables import DEFAULT_LIKELIHOODS
from ahtenv_agents import make_policy


def make_binary_channel(p):
    return [[1 - p, p], [p, 1 - p]]


def test_binary_symmetric_channel():
    assert info.capacity(make_binary_channel(0.1)) / np.log(2) == pytest.approx(0.531004, abs=1e-6)
    assert info.c1(make_binary_channel(0.1)) / np.log(2) == pytest.approx(2.535940, abs=1e-6)
    assert info.chernoff_information(*make_binary_channel(0.1)) == pytest.approx(-np.log(2 * np.sqrt(0.09)))


def test_z_channel_capacity():
    channel = [[1, 0], [0.5, 0.5], [0.5, 0.5]]
    assert info.capacity(channel) == pytest.approx(np.log(1.25))
    assert info.capacity_achieving(channel) == pytest.approx([0.6, 0.2, 0.2], abs=1e-6)
    assert info.c1(channel) == np.inf


@pytest.mark.parametrize("seed", range(5))
def test_capacity_bounds_mutual_information(seed):
    rng = np.random.default_rng(seed)
    channel = rng.dirichlet(np.ones(4), 3)
    max_information = info.js(rng.dirichlet(np.ones(3) / 2, 5000), channel[None]).max()
    assert max_information <= info.capacity(channel) <= 1.01 * max_information


def test_renyi_of_gaussians():
    x = np.linspace(-14, 14, 1401)
    p, q = (density / density.sum() for density in (norm.pdf(x), norm.pdf(x, 1.5)))
    for order in (0, 0.3, 1, 2.5):
        assert info.renyi(p, q, order) == pytest.approx(order * 1.5**2 / 2, abs=1e-9)
    assert info.chernoff_information(p, q) == pytest.approx(1.5**2 / 8)


def test_zero_probabilities():
    assert info.renyi([0.5, 0.5, 0], [1, 0, 0], 2) == np.inf
    assert info.renyi([0.5, 0.5, 0], [1, 0, 0], 0.5) == pytest.approx(np.log(2))
    assert info.chernoff_information([1, 0], [0, 1]) == np.inf
    assert info.chernoff_information([1, 0], [0.25, 0.75]) == pytest.approx(np.log(4))
    assert info.d_star([[[0.5, 0.5], [1, 0], [0.2, 0.8]]], 0).alternatives.tolist() == [0, 0, 1]


def test_js_and_ejs_match_definitions():
    rng = np.random.default_rng(0)
    table, belief = rng.dirichlet(np.ones(3), (2, 4)), rng.dirichlet(np.ones(4))
    mixtures = belief @ table
    others = (mixtures[:, None] - belief[:, None] * table) / (1 - belief[:, None])
    assert info.js(belief, table) == pytest.approx(info.kl(table, mixtures[:, None]) @ belief)
    assert info.ejs(belief.tolist(), table.tolist()) == pytest.approx(info.kl(table, others) @ belief)


def test_js_and_ejs_choose_opposite_actions():
    """The tutorial's figures 1 to 3: each action adds more noise to one hypothesis than the other."""
    problem = ahtenv.make_problem("AHT-v0", means=[[0, 1], [0, 1]], sds=[[2, 1], [1, 2]])
    first = np.r_[np.linspace(0.02, 0.48, 20), np.linspace(0.52, 0.98, 20)]
    state = problem.state(np.log(np.column_stack([first, 1 - first])))
    assert make_policy("js", problem).act(state).tolist() == (first > 0.5).tolist()
    assert make_policy("ejs", problem).act(state).tolist() == (first < 0.5).tolist()


def test_d_star_of_the_slides_example():
    value, alpha, beta = info.d_star(DEFAULT_LIKELIHOODS, 0)
    assert value == pytest.approx(1.361608, abs=1e-6)
    assert [*alpha, *beta] == pytest.approx([0, 0, 0.5, 0.5, 0, 0.5, 0.5])
    assert info.d_star(DEFAULT_LIKELIHOODS, 2).value == pytest.approx(0.831777, abs=1e-6)


def test_anomaly_lemma():
    healthy, anomalous = np.array([0.8, 0.2]), np.array([[0.2, 0.8], [0.5, 0.5], [0.6, 0.4]])
    table = np.where(np.eye(3, 4, 1)[:, :, None], anomalous[:, None], healthy)
    divergences = info.kl(healthy, anomalous)
    value, alpha, _ = info.d_star(table, 0)
    assert value == pytest.approx(1 / (1 / divergences).sum())
    assert alpha == pytest.approx(value / divergences)


def test_large_design_is_saddle_point():
    divergences = np.random.default_rng(0).exponential(size=(40, 600))
    value, alpha, beta = info.maximin(divergences)
    assert (alpha @ divergences).min() == pytest.approx(value)
    assert (divergences @ beta).max() == pytest.approx(value)


def test_mixture_divergence_matches_grid_search():
    table = np.random.default_rng(3).dirichlet(np.ones(3), (2, 3))
    weights = np.linspace(0, 1, 2001)[:, None, None]
    expected = info.kl(table[:, 0], weights * table[:, 1] + (1 - weights) * table[:, 2]).max(axis=1).min()
    assert info.mixture_divergence(table, 0) == pytest.approx(expected, rel=1e-3)
    assert info.mixture_divergence(table) <= expected + 1e-9


def test_blackwell_order():
    rng = np.random.default_rng(0)
    better = rng.dirichlet(np.ones(4), 3)
    worse = better @ rng.dirichlet(np.ones(3), 4)
    assert better @ info.garbling(better, worse) == pytest.approx(worse)
    assert not info.blackwell_dominates(worse, better)
    for erasure in (0.19, 0.21):  # BEC(ε) dominates BSC(p) if and only if ε ≤ 2p
        channel = [[1 - erasure, erasure, 0], [0, erasure, 1 - erasure]]
        assert info.blackwell_dominates(channel, make_binary_channel(0.1)) == (erasure < 0.2)


def test_invalid_tables_raise():
    with pytest.raises(InputError, match=r"channel\[1\] sums to 0.9"):
        info.capacity([[0.5, 0.5], [0.5, 0.4]])
    with pytest.raises(InputError, match="one entry per hypothesis"):
        info.js([0.5, 0.5], DEFAULT_LIKELIHOODS)
