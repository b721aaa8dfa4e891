from dataclasses import replace

import numpy as np
import pytest

import ahtenv
from ahtenv.core.streams import make_episode_keys
from ahtenv_agents import evaluate, make_policy
from ahtenv_agents.estimation.rollouts import run_rollouts
from ahtenv_agents.evaluation.error_curves import sample_losses_by_step
from ahtenv_agents.families.boundary.rdp import get_coarse_to_fine_order

ENV = "BoundaryDetection-v0"


@pytest.mark.parametrize("size", [4, 6])
def test_rdp_reads_all_sensors_and_prunes(size):
    problem = ahtenv.make_problem(ENV, size=size, budget=size**2, levels=[3, 7], noise=1)
    policy = make_policy("rdp", problem)
    steps = list(run_rollouts(policy, make_episode_keys(0, 8)))
    sensors, readings = np.column_stack([s.actions for s in steps]), np.column_stack([s.outcomes for s in steps])
    final_state = steps[-1].after
    decisions = policy.decide(final_state)
    assert (np.sort(sensors) == np.arange(size**2)).all()
    for field, estimate in zip(readings[:, sensors[0].argsort()], decisions, strict=True):
        assert estimate == pytest.approx(ahtenv.prune(field.reshape(size, size), 1).estimate, abs=1e-4)
    without_belief = replace(final_state, belief=0 * final_state.belief, log_belief=0 * final_state.belief)
    assert np.array_equal(make_policy("rdp", problem).decide(without_belief), decisions)


def test_rdp_order_covers_blocks_first():
    rows, columns = np.divmod(get_coarse_to_fine_order(16)[:16], 16)
    assert sorted(rows // 4 * 4 + columns // 4) == list(range(16))


def test_full_scan_metric_matches_rollouts():
    (result,) = evaluate(ahtenv.make_problem(ENV, size=4, budget=16), ["rdp"], 3000)
    assert result.measures["error_with_every_sensor_read"] == pytest.approx(-result.return_mean, rel=0.06)


def test_js_outperforms_rdp_with_fewer_readings():
    problem, keys = ahtenv.make_problem(ENV, budget=32), make_episode_keys(0, 64)
    js_losses = sample_losses_by_step(make_policy("js", problem), keys, [32])
    assert js_losses.mean() < make_policy("rdp", problem).sample_full_scan_losses(keys).mean() / 2
