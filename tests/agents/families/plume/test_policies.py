import pytest

import ahtenv
from ahtenv.core.streams import make_episode_keys
from ahtenv_agents import evaluate, make_policy
from ahtenv_agents.estimation.estimator import sample_episodes, sample_returns

ENV = "PlumeSearch-v0"


def test_infotaxis_matches_published_mean_steps():
    (result,) = evaluate(ahtenv.make_problem(ENV), ["infotaxis"], 1500)
    assert result.steps_mean == pytest.approx(14.0, abs=0.3)


def test_pretrained_agent_needs_fewer_steps_than_space_aware_infotaxis():
    returns = sample_returns(make_policy("pretrained", ahtenv.make_problem(ENV)), make_episode_keys(0, 400))
    assert -returns.mean() < 13.58 - 0.12  # the lower limit of that rule's mean in an independent implementation


def test_pretrained_agent_finds_source_on_large_grid():
    problem = ahtenv.make_problem(ENV, size=53, dispersion_length=3, emission_rate=2, hit_levels=4)
    estimate = sample_episodes(make_policy("pretrained", problem), make_episode_keys(0, 6))[0]
    assert not estimate.forced.any()
    assert not estimate.errors.any()
