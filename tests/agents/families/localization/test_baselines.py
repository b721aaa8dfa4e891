import numpy as np
import pytest

import ahtenv
from ahtenv.core.streams import make_episode_keys
from ahtenv_agents import evaluate, make_policy, train
from ahtenv_agents.estimation.rollouts import run_rollouts
from ahtenv_agents.evaluation.error_curves import sample_losses_by_step

ENV = "SourceLocalization-v0"
PEAK_FINDERS = ["ucb", "greedy", "etc", "passive"]
ASYMMETRIC_FIELD = np.outer([1, 2, 3, 4, 5, 6, 9, 2], [1, 8, 6, 5, 4, 3, 2, 1])  # its peak is sensor 49


def run_episodes(spec, problem, count=8):
    """Return the (episodes, steps) sensors and readings, and the decisions."""
    policy = make_policy(spec, problem)
    steps = list(run_rollouts(policy, make_episode_keys(0, count)))
    sensors, readings = (np.column_stack([getattr(s, part) for s in steps]) for part in ("actions", "outcomes"))
    return sensors, readings, policy.decide(steps[-1].after)


@pytest.mark.parametrize("spec", PEAK_FINDERS)
def test_peak_finders_start_with_latin_square(spec):
    sensors = run_episodes(spec, ahtenv.make_problem(ENV, size=6, budget=6))[0]
    assert (np.sort(np.divmod(sensors, 6)) == np.arange(6)).all()
    assert len(np.unique(np.sort(sensors), axis=0)) > 4


@pytest.mark.parametrize("spec", PEAK_FINDERS)
def test_peak_finders_ignore_assumed_model(spec):
    world = {"profile": "gaussian", "width": 2, "noise": 0.2, "levels": [0, 1]}
    matched = ahtenv.make_problem(ENV, size=8, **world)
    mismatched = ahtenv.make_problem(
        ENV, size=8, profile="laplacian", width=0.3, noise=5, levels=[-2, 6], true_model=world
    )
    sensors, _, decisions = run_episodes(spec, matched)
    other_sensors, _, other_decisions = run_episodes(spec, mismatched)
    assert np.array_equal(sensors, other_sensors)
    assert np.array_equal(decisions, other_decisions)


@pytest.mark.parametrize("spec", PEAK_FINDERS)
def test_peak_finders_locate_asymmetric_peak(spec):
    problem = ahtenv.make_problem(ENV, field=ASYMMETRIC_FIELD - 100, noise=0, budget=64)
    assert (run_episodes(spec, problem)[2] == 49).all()


def test_passive_covers_grid_nonadaptively():
    noiseless, noisy = (ahtenv.make_problem(ENV, size=5, budget=25, noise=noise) for noise in (0, 3))
    sensors = run_episodes("passive", noiseless)[0]
    assert np.array_equal(sensors, run_episodes("passive", noisy)[0])
    assert (np.sort(sensors) == np.arange(25)).all()


def test_etc_explores_all_arms_then_commits():
    sensors = run_episodes("etc:pulls=1", ahtenv.make_problem(ENV, field=ASYMMETRIC_FIELD, noise=0, budget=40))[0]
    assert (np.sort(sensors[:, 8:24:2] // 8) == np.arange(8)).all()
    assert (np.sort(sensors[:, 9:24:2] % 8) == np.arange(8)).all()
    assert (sensors[:, -1] == 49).mean() > 0.7


def test_ucb_outperforms_passive_and_zero_optimism():
    problem, keys = ahtenv.make_problem(ENV, size=8, budget=48), make_episode_keys(0, 300)
    ucb, *others = (
        sample_losses_by_step(make_policy(spec, problem), keys, [48]).mean()
        for spec in ("ucb", "ucb:optimism=0", "passive")
    )
    assert ucb < 0.8 * min(others)


@pytest.mark.parametrize("spec", [*PEAK_FINDERS, "js", "ejs", "myopic"])
def test_baselines_locate_two_sources(spec):
    rows, columns = np.indices((7, 7))
    field = sum(np.exp(-((rows - row) ** 2 + (columns - column) ** 2) / 3) for row, column in [(1, 5), (5, 2)])
    problem = ahtenv.make_problem(ENV, sources=2, field=field, noise=0.02, width=1.2, budget=49)
    (result,) = evaluate(problem, [spec], 4)
    assert (result.return_mean, result.error_rate) == (pytest.approx(0, abs=1e-9), 0)


def test_dqn_trains_on_two_sources(tmp_path):
    problem = ahtenv.make_problem(ENV, sources=2, size=4, budget=8)
    settings = {"steps": 256, "envs": 8, "gradient_steps": 20, "validations": 1, "validation_episodes": 2}
    random, dqn = evaluate(problem, ["random", train(problem, out=tmp_path, settings=settings).directory], 100)
    assert dqn.return_mean > random.return_mean
