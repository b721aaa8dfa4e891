"""Labelled models against the dense table, and the ranking kernels."""

import numpy as np
import pytest

from ahtenv import information, make_problem
from ahtenv.models.base import Model
from ahtenv.models.labelled import select_distinct_best
from ahtenv.models.ranks import compute_rank_features, rank_hypotheses

SEARCH_CASES = [
    ("NoisySearch-v0", {"bins": 21, "queries": queries, "noise": noise})
    for queries in ("sorted", "dyadic", "interval")
    for noise in ("linear", 0.0, 1e-6, "gaussian")
]
OTHER_CASES = [
    ("NoisySearch-v0", {"bins": 9, "queries": "subsets"}),
    ("AnomalyDetection-v0", {"components": 5, "group_size": [1, 3], "anomalous": [1, 2, 3, -1, 0.5]}),
    ("ActiveLearning-v0", {"function_class": "rich", "channel": [[0.7, 0.3, 0], [0.1, 0.8, 0.1], [0, 0, 1]]}),
]


def make_forecasts(problem):
    """Return beliefs from uniform to an error probability below 1e-100, some with zero entries."""
    rng = np.random.default_rng(0)
    weights = rng.normal(size=(40, len(problem.model.hypotheses))) * np.geomspace(0.01, 300, 40)[:, None]
    weights[::3, 1::2] = -np.inf
    return problem.model.forecast(problem.state(weights))


@pytest.mark.parametrize(("env", "arguments"), SEARCH_CASES + OTHER_CASES)
def test_scores_match_dense_table(env, arguments):
    problem = make_problem(env, **arguments)
    model, forecast = problem.model, make_forecasts(problem)
    js = information.js(forecast, model.branches)
    assert (np.abs(model.js(forecast) - js) <= 1e-9 * js.max(axis=1, keepdims=True) + 1e-300).all()
    np.testing.assert_allclose(model.ejs(forecast), information.ejs(forecast, model.branches), 1e-9, 1e-10)
    if model.is_discrete:
        np.testing.assert_allclose(model.compute_divergences(2), Model.compute_divergences(model, 2), atol=1e-12)
    np.testing.assert_allclose(
        model.compute_rival_divergences(2, forecast), forecast.rivals @ model.compute_divergences(2).T
    )
    experiments = np.array([[0, 3], [2, 1]])
    np.testing.assert_equal(
        model.get_branch_log_likelihoods(experiments), model.log_branches[experiments].swapaxes(2, 3)
    )


def test_sorted_search_design_depends_only_on_adjacent_ranks():
    model = make_problem("NoisySearch-v0", bins=12).model
    for rank in range(6):
        value = information.maximin(Model.compute_design_divergences(model, rank)).value
        assert information.maximin(model.compute_design_divergences(rank)).value == pytest.approx(value)


def test_rank_hypotheses_is_stable_sort():
    weights = np.random.default_rng(0).choice([-np.inf, -2.0, -1.0, 0.0], size=(50, 30))
    np.testing.assert_equal(rank_hypotheses(weights), np.argsort(-weights, kind="stable"))


def test_rank_features_are_permutation_invariant():
    problem, rng = make_problem("NoisySearch-v0", bins=20), np.random.default_rng(0)
    weights = rng.integers(-3, 1, size=(30, 20)) * 1.5
    shuffled = compute_rank_features(problem.state(rng.permuted(weights, axis=1)))
    np.testing.assert_allclose(shuffled, compute_rank_features(problem.state(weights)), atol=1e-5)


def test_select_distinct_best_deduplicates_ties():
    scores = np.array([[1.0, 3.0, 3.0, 2.0, 2.0], [5.0, 5.0, 5.0, 5.0, 5.0]])
    assert select_distinct_best(scores, 3).tolist() == [[1, 3, 0], [0, 0, 0]]
