"""The compiled step against the general step, and the kernels' exp and log against NumPy's."""

from itertools import product

import numpy as np
import pytest

import ahtenv
from ahtenv.core import elementary
from ahtenv.envs.compiled import CompiledCore
from ahtenv.envs.core import GeneralCore


@pytest.mark.parametrize("env_id", ["AHT-v0", "AHTStopping-v0"])
@pytest.mark.parametrize(("hypothesis_count", "observation"), list(product([3, 40], ["full", "belief"])))
def test_compiled_core_matches_general_core(env_id, hypothesis_count, observation):
    rng = np.random.default_rng(hypothesis_count)
    table = rng.dirichlet(np.ones(3), (5, hypothesis_count))
    arguments = {"horizon": 6} if env_id == "AHT-v0" else {"costs": rng.random(5), "max_steps": 6}
    arguments["observation"] = observation
    problem = ahtenv.make_problem(
        env_id, likelihoods=table, prior=rng.dirichlet(np.ones(hypothesis_count)), **arguments
    )
    cores = CompiledCore(problem, 700), GeneralCore(problem, 700, None)
    np.testing.assert_equal(*(core.reset(3) for core in cores))
    for _ in range(15):
        actions = rng.integers(len(problem.actions), size=700)
        for actual, expected in zip(*(core.step(actions) for core in cores), strict=True):
            np.testing.assert_allclose(actual, expected, rtol=1e-9, atol=1e-12)
        ended_rows = np.flatnonzero(cores[0].has_ended)
        np.testing.assert_equal(*(core.get_final_info(ended_rows) for core in cores))
        for core in cores:
            core.reset(rows=ended_rows)


def test_exp_and_log_match_numpy():
    points = np.concatenate([np.random.default_rng(0).uniform(-707, 707, 2000), np.linspace(-2, 2, 2001)])
    np.testing.assert_allclose([elementary.exp(x) for x in points], np.exp(points), rtol=5e-16)
    np.testing.assert_allclose([elementary.log(x) for x in np.exp(points)], np.log(np.exp(points)), rtol=5e-16)
    assert (elementary.exp(0.0), elementary.exp(-np.inf), elementary.log(1.0)) == (1, 0, 0)
