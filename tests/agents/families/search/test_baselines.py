import tracemalloc

import numpy as np
import pytest

from ahtenv import InputError, make_problem
from ahtenv.core.streams import Purpose, make_episode_keys
from ahtenv_agents import evaluate, make_policy
from ahtenv_agents.estimation.estimator import sample_episodes


def make_search(**arguments):
    return make_problem("NoisySearch-v0", **arguments)


def get_probed_bins(problem, policy, belief):
    state = problem.state(np.log(belief))
    return problem.model.region(state, make_policy(policy, problem).act(state)[0]).tolist()


def test_baselines_probe_expected_regions():
    belief = np.array([2, 3, 5, 15, 25, 20, 22, 8]) / 100
    assert get_probed_bins(make_search(bins=8), "sortpm", belief) == [4, 6]
    assert get_probed_bins(make_search(bins=8), "sweep", belief) == [4]
    intervals = make_search(bins=8, queries="interval")
    assert get_probed_bins(intervals, "hiepm", belief) == [4, 5]
    assert get_probed_bins(intervals, "medianpm", belief) == [5, 6, 7]  # the complement of bins 0-4, which exceed half
    assert get_probed_bins(intervals, "dyapm", np.array([2, 3, 5, 17, 15, 10, 26, 22]) / 100) == [4, 5, 6]
    assert get_probed_bins(intervals, "hiepm", np.array([1, 1, 1, 1, 1, 1, 90, 4]) / 100) == [6]


def test_three_phase_narrows_region():
    problem = make_search(queries="subsets")
    assert len(get_probed_bins(problem, "three-phase", np.ones(64))) in (12, 13)
    assert set(get_probed_bins(problem, "three-phase", np.where(np.arange(64) < 56, 1e-3, 1))) < set(range(56, 64))
    assert get_probed_bins(problem, "three-phase", np.where(np.arange(64) == 9, 1e3, 1)) == [9]


@pytest.mark.parametrize("bins", [2, 3, 13, 16])
@pytest.mark.parametrize("policy", ["sortpm", "hiepm", "dyapm", "medianpm"])
def test_noiseless_posterior_matching_is_bisection(policy, bins):
    queries = {"sortpm": "sorted", "hiepm": "dyadic"}.get(policy, "interval")
    problem = make_search(bins=bins, queries=queries, noise=0)
    estimate = sample_episodes(make_policy(policy, problem), make_episode_keys(0, 100))[0]
    assert not estimate.errors.any()
    assert estimate.totals[:, 1].max() == np.ceil(np.log2(bins))


def test_cyclic_sweep_with_fixed_length():
    problem = make_search(bins=4, queries="dyadic")
    actions = make_policy("cyclic-sweep:steps=5", problem).act(problem.state(np.zeros((6, 4)), np.arange(6)))
    assert [problem.actions[a] for a in actions] == ["bin 0", "bin 1", "bin 2", "bin 3", "bin 0", "stop"]


def test_published_costs_and_channel_limits():
    problem, keys = make_search(), make_episode_keys(0, 4000, Purpose.EVALUATION)
    for policy, cost in (("sortpm", 22.73), ("js", 19.79)):
        assert -sample_episodes(make_policy(policy, problem), keys)[0].returns.mean() == pytest.approx(cost, abs=0.5)
    result = evaluate(make_search(bins=2, noise="constant"), ["sortpm"], 100)[0]
    bits = {name: value / np.log(2) for name, value in result.measures.items()}
    assert (bits["capacity"], bits["c1"]) == pytest.approx((0.531004, 2.535940), abs=1e-6)
    assert bits["targeting_rate"] == pytest.approx(1 / result.steps_mean)
    assert bits["reliability"] == pytest.approx(np.log2(1 + 9**4) / result.steps_mean)


@pytest.mark.parametrize("policy", ["js", "ejs", "klz", "ope", "sortpm"])
def test_large_search_memory_is_bounded(policy):
    small_problem = make_search(bins=8)
    make_policy(policy, small_problem).act(small_problem.state([[0, 0, 0, 0, 0, 0, 0, 0], [9, 0, 0, 0, 0, 0, 0, 0]]))
    tracemalloc.start()
    problem = make_search(bins=8192)
    weights = np.random.default_rng(0).normal(size=(2, 8192))
    weights[1, 77] = 12
    actions = make_policy(policy, problem).act(problem.state(weights))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert actions[1] == 0 < actions[0]
    assert peak_bytes < 15e6  # the table's labels alone would take 33 MB


def test_unsupported_queries_raise():
    with pytest.raises(InputError, match="hiepm needs queries='dyadic' or queries='interval'"):
        make_policy("hiepm", make_search())
