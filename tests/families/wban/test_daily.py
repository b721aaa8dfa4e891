"""WBANDaily-v0: replaying recordings, and the shipped parameters."""

from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

import ahtenv
from ahtenv import InputError
from ahtenv.fitting import daily
from ahtenv.fitting.sensors import fit_sensors
from ahtenv_agents import evaluate
from ahtenv_agents.sweep.agent_specs import AgentSpec
from ahtenv_agents.sweep.grid import SweepProblem, plan_jobs
from ahtenv_agents.sweep.jobs import run_batch
from ahtenv_agents.sweep.storage import JobResults, store_job

DATA_PATH = Path(__file__).parents[4] / "shared/data/daily_activities.csv"
requires_data = pytest.mark.skipif(not DATA_PATH.exists(), reason="the Daily and Sports Activities data set is missing")


@pytest.fixture
def windows():
    """Synthetic windows, whose means encode the subject, the activity, the time and the unit."""
    index = pd.MultiIndex.from_product([[1, 2], range(19), range(28, 33)], names=["subject", "activity", "t"])
    table = index.to_frame(index=False)
    for unit_index, unit in enumerate(daily.UNITS):
        table[f"{unit}_acc_std"] = np.e
        table[f"{unit}_acc_x_mean"] = 10_000 * table.subject + 100 * table.activity + table.t + unit_index / 10
    return table.assign(activity=np.array(daily.ACTIVITIES)[table.activity]).sample(frac=1, random_state=0)


def write_csv(table, directory, **options):
    table.to_csv(directory / "windows.csv", index=False, **options)
    return directory / "windows.csv"


def run_replay(path, **arguments):
    """Return the (steps, envs) subjects, activities and times of the replayed windows, and the last step's tuple."""
    envs = gym.make_vec("WBANDaily-v0", num_envs=64, recordings=path, horizon=12, **arguments)
    envs.reset(seed=0)
    action = envs.problem.actions.index("right_arm + left_leg")
    steps = [envs.step(np.full(64, action)) for _ in range(12)]
    outcomes = np.array([step[-1]["outcome"] for step in steps])
    code = outcomes[:, :, 1].astype(int)
    np.testing.assert_allclose(outcomes[:, :, :4], np.stack([code**0, code + 0.1, code**0, code + 0.4], axis=2))
    return code // 10_000, code // 100 % 100, code % 100, steps[-1]


def test_replay_order_and_incurred_loss(windows, tmp_path):
    subjects, activities, times, (_, rewards, _, _, info) = run_replay(write_csv(windows, tmp_path), distortion="error")
    assert (subjects == subjects[0]).all()
    assert set(subjects[0]) == {1, 2}
    assert (np.diff(times, axis=0) % 5 == 1).all()
    assert 0.05 < (np.diff(activities, axis=0) != 0).mean() < 0.15
    assert (info["hypothesis"] == activities[-1]).all()
    np.testing.assert_allclose(rewards, -0.02 * 2 - (info["decision"] != info["hypothesis"]))


@pytest.mark.parametrize(("fit", "first_time"), [("own", 30), ("others", 28)])
def test_replay_uses_held_out_windows(windows, tmp_path, fit, first_time):
    subjects, _, times, _ = run_replay(write_csv(windows, tmp_path), subject=2, fit=fit)
    assert (subjects == 2).all()
    assert set(times.flat) == set(range(first_time, 33))


def test_spreadsheet_export_matches_clean_csv(windows, tmp_path):
    expected = daily.read_recordings(write_csv(windows, tmp_path))
    exported = windows.assign(activity=" " + windows.activity.str.title().str.replace("_", " ")).rename(
        columns=str.upper
    )
    actual = daily.read_recordings(write_csv(exported, tmp_path, sep=";", decimal=",", encoding="utf-8-sig"))
    np.testing.assert_equal(vars(actual), vars(expected))


def test_row_order_replaces_missing_t(windows, tmp_path):
    ordered = windows[windows.subject == 1].sort_values("t")
    recordings = daily.read_recordings(write_csv(ordered.drop(columns=["t", "subject"]), tmp_path))
    assert (recordings.times == ordered.t - 28).all()


@pytest.mark.parametrize(
    ("transform", "arguments", "message"),
    [
        (lambda table: table.drop(columns="torso_acc_std"), {}, "torso_acc_std"),
        (lambda table: table.assign(left_arm_acc_std=0), {}, "line 2, column 'left_arm_acc_std'.*above 0"),
        (lambda table: table.replace("rowing", "sculling"), {}, "'sculling' is not one of"),
        (lambda table: table[table.activity != "rowing"], {}, "no window of 'rowing'"),
        (lambda table: table, {"subject": 3}, "no window of subject 3"),
        (lambda table: table, {"fit": "others"}, "give subject"),
        (lambda table: table, {"subject": 9}, "from 1 to 8"),
    ],
)
def test_invalid_recordings_raise(windows, tmp_path, transform, arguments, message):
    with pytest.raises(InputError, match=message):
        ahtenv.make_problem("WBANDaily-v0", recordings=write_csv(transform(windows), tmp_path), **arguments)


def test_default_has_no_true_model():
    problem = ahtenv.make_problem("WBANDaily-v0", horizon=20)
    assert (len(problem.model.hypotheses), len(problem.actions), problem.true_model) == (19, 32, None)


@requires_data
def test_shipped_parameters_match_refit():
    training = daily.split_recordings(daily.read_recordings(DATA_PATH), 4, "others")[0]
    fitted = ahtenv.make_problem(
        "WBAN-v0", **fit_sensors(training, transition=daily.STAY_PROBABILITY, **daily.NETWORK_ARGUMENTS)
    ).model
    shipped = ahtenv.make_problem("WBANDaily-v0", subject=4, fit="others", calibrated=True).model
    for name in ("means", "covariances", "tempering", "novelty"):
        np.testing.assert_allclose(getattr(shipped, name), getattr(fitted, name), rtol=2e-3)
    np.testing.assert_allclose(*(model.transition_model.transition_matrix for model in (shipped, fitted)), rtol=2e-3)


@requires_data
@pytest.mark.parametrize("fit", ["own", "others"])
def test_claimed_error_calibrated_on_held_out_windows(fit):
    gaps = []
    for subject in range(1, 9):
        problem = ahtenv.make_problem("WBANDaily-v0", recordings=DATA_PATH, subject=subject, fit=fit)
        results = evaluate(problem, ["all-sensors", "round-robin", "best-single:sensor=left_leg"], 100, subject)
        gaps.append([result.error_rate - result.claimed_error_rate for result in results])
    assert np.abs(np.mean(gaps, axis=0)).max() < 0.05


def test_subject_column_is_optional(windows, tmp_path):
    path = write_csv(windows[windows.subject == 2].drop(columns="subject"), tmp_path)
    assert ahtenv.make_problem("WBANDaily-v0", subject=3, recordings=path).true_model


def test_sweep_embeds_recordings_without_training_on_them(windows, tmp_path):
    def make_job(table):
        problem = ahtenv.make_problem("WBANDaily-v0", recordings=write_csv(table, tmp_path), horizon=2, budget=1)
        settings = {"steps": 400, "validations": 1, "validation_episodes": 2, "gradient_steps": 2}
        return plan_jobs([SweepProblem(problem.env, problem)], [AgentSpec("dqn")], [], [0], settings, 4)[1]

    first, second = make_job(windows), make_job(windows.assign(torso_acc_x_mean=0))
    (tmp_path / "windows.csv").unlink()
    (files,) = run_batch([first])
    assert files["weights.safetensors"] == run_batch([second])[0]["weights.safetensors"]
    store_job(tmp_path / "job", files)
    assert JobResults.from_directory(tmp_path / "job", first.record)
    with pytest.raises(InputError, match="was done with recordings"):
        JobResults.from_directory(tmp_path / "job", second.record)
