from dataclasses import fields
from itertools import product

import numpy as np
import pytest

from ahtenv_agents.evaluation.comparison import Result
from ahtenv_agents.sweep.aggregate import aggregate_scores, compute_improvements
from ahtenv_agents.sweep.summary import AgentSummary, ProblemSummary, Scale

SCALE = Scale("random", -10.0, "js", -6.0)


def make_result(score, half_width=0.0):
    difference = 4 * (score - 1)
    values = {"difference_mean": difference, "difference_ci95": (difference - half_width, difference + half_width)}
    return Result(**{field.name: None for field in fields(Result)} | values)


def build_aggregates(half_width=0.0, failed_count=0, **scores_by_agent):
    """Each value is a (problems, seeds) array of normalised scores."""
    summaries = []
    for rows in zip(*scores_by_agent.values(), strict=True):
        agents = [
            AgentSummary(name, [make_result(score, half_width) for score in row], failed_count=failed_count)
            for name, row in zip(scores_by_agent, rows, strict=True)
        ]
        summaries.append(ProblemSummary("", {}, "", 1, [], agents, None, SCALE))
    return aggregate_scores(summaries)


@pytest.mark.parametrize("seed", range(3))
def test_statistics_match_brute_force(seed):
    rng = np.random.default_rng(seed)
    strong, weak = rng.integers(4, 12, (4, 3)) / 8, rng.integers(0, 6, (4, 5)) / 8
    aggregates = build_aggregates(weak=weak, strong=strong)
    assert [each.name for each in aggregates] == ["strong", "weak"]
    assert aggregates[0].compute_iqm()[0] == pytest.approx(np.sort(strong, axis=None)[3:9].mean())
    assert aggregates[1].compute_profile(0.25)[0] == pytest.approx((weak > 0.25).mean())
    wins = [(x > y) + (x == y) / 2 for rows in zip(strong, weak, strict=True) for x, y in product(*rows)]
    assert next(compute_improvements(aggregates)).probability == pytest.approx(np.mean(wins))


def test_bootstrap_is_stratified_and_covers_episode_error():
    scores = np.array([[0.0] * 3, [0.4] * 3, [0.6] * 3, [5.0] * 3])
    assert build_aggregates(agent=scores)[0].compute_iqm() == (pytest.approx(0.5), pytest.approx((0.5, 0.5)))
    assert build_aggregates(0.4, agent=[[1.0]])[0].compute_iqm()[1] == pytest.approx((0.9, 1.1), abs=0.01)


def test_interval_covers_true_iqm():
    rng = np.random.default_rng(0)
    means = np.linspace(0.6, 1.4, 8)[:, None]  # symmetric, so the true IQM is 1
    intervals = [build_aggregates(agent=rng.normal(means, 0.3, (8, 10)))[0].compute_iqm()[1] for _ in range(60)]
    assert np.mean([low < 1 < high for low, high in intervals]) >= 0.85
    assert np.mean(np.ptp(intervals, axis=1)) == pytest.approx(2 * 1.96 * 0.3 / 80**0.5, rel=0.25)


def test_failed_run_scores_zero():
    assert build_aggregates(failed_count=1, agent=[[0.8]])[0].compute_iqm()[0] == pytest.approx(0.4)
    assert build_aggregates(failed_count=1, agent=[[]]) == []
