import json
import os
import signal
import subprocess
import sys
import time

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3 import DQN
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import ahtenv
from ahtenv_agents import evaluate, make_policy, train
from ahtenv_agents.cli import main
from ahtenv_agents.files import write_atomically
from ahtenv_agents.runs.directory import Run, TensorFile
from ahtenv_agents.runs.lookahead import Lookahead

SETTINGS = {"steps": 2048, "envs": 8, "validations": 4, "validation_episodes": 8, "gradient_steps": 2}
PROBLEM = ahtenv.make_problem("AHT-v0", horizon=10)


def read_scalars(directory, tag):
    return {event.step: event.value for event in EventAccumulator(str(directory)).Reload().Scalars(tag)}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return train(PROBLEM, out=tmp_path_factory.mktemp("run"), settings=SETTINGS)


@pytest.mark.parametrize(("env", "klz_return"), [("AHT-v0", 0.9251), ("AHTStopping-v0", -13.6)])
def test_short_run_outperforms_klz(env, klz_return, tmp_path):
    problem = ahtenv.make_problem(env)
    run = train(problem, out=tmp_path, settings={"steps": 75_000, "validations": 1, "validation_episodes": 4})
    assert evaluate(problem, [run.directory], 500)[0].return_mean > klz_return


def test_q_values_match_bellman_backup():
    problem = ahtenv.make_problem("AHTStopping-v0", costs=[1, 2, 3, 4])
    belief, table = np.array([0.5, 0.3, 0.2]), problem.model.likelihoods
    state = problem.state(np.log(belief))
    q_values = Lookahead(problem, 1.0).compute_q_values(state, lambda features: np.full((len(features), 1), -300.0))
    joint = belief[:, None] * table
    values = np.maximum(-1000 * (joint.sum(axis=1) - joint.max(axis=1)), -300 * joint.sum(axis=1))
    assert q_values[0] == pytest.approx([*(values.sum(axis=1) - [1, 2, 3, 4]), -500])


@pytest.mark.parametrize("agent", ["dqn", "sb3-dqn"])
def test_seed_determines_weights(agent, tmp_path):
    settings = SETTINGS | {"steps": 512, "validations": 2}
    runs = [train(PROBLEM, agent, seed, tmp_path / str(index), settings) for index, seed in enumerate([1, 1, 2])]
    first, same_seed, other_seed = (run.weights.read_bytes() for run in runs)
    assert first == same_seed != other_seed


@pytest.mark.parametrize("agent", ["dqn", "sb3-dqn"])
def test_zip_loads_in_sb3_and_matches_weights(agent, tmp_path):
    run = train(PROBLEM, agent, out=tmp_path, settings=SETTINGS)
    model, policy = DQN.load(run.zip), make_policy(run.directory, PROBLEM)
    envs = gym.make_vec("AHT-v0", 32, horizon=10)
    observations, _ = envs.reset(seed=0)
    for _ in range(9):
        np.testing.assert_equal(model.predict(observations, deterministic=True)[0], policy.predict(observations)[0])
        observations = envs.step(np.arange(32) % 4)[0]


def test_run_records_settings_and_problem(run):
    record = json.loads((run.directory / "run.json").read_text())
    assert record["settings"].items() >= SETTINGS.items()
    assert (record["version"], record["seed"], record["libraries"]["numpy"]) == (1, 0, np.__version__)
    assert ahtenv.load_problem(run.directory / "problem.json").objective.horizon == 10
    assert run.is_finished


def test_tensorboard_logs_curves_and_reference_scores(run):
    assert set(read_scalars(run.directory, "rollout/ep_len_mean").values()) == {10}
    for tag in ("train/loss", "rollout/exploration_rate", "rollout/ep_rew_mean", "rollout/error_rate"):
        assert len(read_scalars(run.directory, tag)) > 4
    scores = read_scalars(run.directory, "held_out/confidence_rate")
    assert list(scores) == [512, 1024, 1536, 2048]
    for name, exact in (("ejs", 0.6340), ("klz", 0.6857), ("ope", 0.6268)):
        assert read_scalars(run.directory / name, "held_out/confidence_rate") == dict.fromkeys(
            scores, pytest.approx(exact, abs=0.06)
        )
    assert EventAccumulator(str(run.directory)).Reload().PluginTagToContent("hparams")


def test_existing_run_is_not_overwritten(run):
    before = run.weights.read_bytes()
    with pytest.raises(ahtenv.InputError, match="not empty"):
        train(PROBLEM, out=run.directory, settings=SETTINGS)
    with pytest.raises(ahtenv.InputError, match="created with seed=0"):
        train(PROBLEM, seed=3, out=run.directory, resume=True)
    train(PROBLEM, out=run.directory, resume=True)
    assert run.weights.read_bytes() == before


def test_failed_write_preserves_existing_file(tmp_path):
    (tmp_path / "file").write_text("old")
    with pytest.raises(OSError, match="full"), write_atomically(tmp_path / "file") as temporary:
        temporary.write_text("partial")
        raise OSError("disk full")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("file", "old")]


@pytest.mark.parametrize(
    ("env", "arguments", "message"),
    [
        ("AHT-v0", {"horizon": 11}, "horizon was 10, and is now 11"),
        ("AHT-v0", {"horizon": 10, "prior": [0.5, 0.25, 0.25]}, r"prior\[0\] was 0.33"),
        ("AHTStopping-v0", {}, "it was AHT-v0, and is now AHTStopping-v0"),
    ],
)
def test_run_rejects_different_problem(run, env, arguments, message):
    with pytest.raises(ahtenv.InputError, match=message):
        make_policy(run.directory, ahtenv.make_problem(env, **arguments))


def test_run_accepts_renamed_hypotheses(run):
    renamed = ahtenv.make_problem("AHT-v0", horizon=10, hypotheses=["a", "b", "c"])
    assert make_policy(run.directory, renamed).act(renamed.start()) == run.load_policy(PROBLEM).act(PROBLEM.start())


@pytest.mark.parametrize("agent", ["dqn", "sb3-dqn"])
def test_sigint_saves_and_resume_continues_schedules(agent, tmp_path):
    def send_sigint(step, total_steps, score):
        if step >= 700:
            os.kill(os.getpid(), signal.SIGINT)

    settings = SETTINGS | {"exploration_fraction": 0.9} | ({"learning_starts": 0} if agent == "sb3-dqn" else {})
    with pytest.raises(KeyboardInterrupt):
        train(PROBLEM, agent, out=tmp_path / "run", settings=settings, progress=send_sigint)
    run = Run(tmp_path / "run")
    assert 700 <= TensorFile.read_file(run.checkpoint).metadata["num_timesteps"] < 1024
    assert run.zip.exists()
    assert not run.is_finished

    assert train(PROBLEM, out=run.directory, resume=True).is_finished
    schedule = run.record["settings"]
    for tag, start, end, fraction in [
        ("train/learning_rate", "learning_rate", "final_learning_rate", 1),
        ("rollout/exploration_rate", "exploration_initial", "exploration_final", 0.9),
    ]:
        logged = read_scalars(run.directory, tag)
        expected = np.interp(list(logged), [0, 2048 * fraction], [schedule[start], schedule[end]])
        assert list(logged.values()) == pytest.approx(expected, abs=0.01 * schedule[start])
        assert max(logged) >= 2048


def test_cli_resumes_killed_run_and_evaluates_it(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    problem = ["--env", "AHT-v0", "--set", "horizon=10"]
    command = ["train", *problem, "--setting", "steps=30000", "gradient_steps=4", "validations=5", "envs=64"]
    code = "import sys; from ahtenv_agents.cli import main; main(sys.argv[1:])"
    run = Run(tmp_path / "runs" / "AHT-v0-dqn-1")
    with subprocess.Popen([sys.executable, "-c", code, *command]) as process:
        while not run.weights.exists() and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    assert 0 < TensorFile.read_file(run.checkpoint).metadata["num_timesteps"] < 30000

    assert main([*command, "--resume"]) == 0
    assert run.is_finished
    assert main(["evaluate", *problem, "--episodes", "4", "--no-report", "--json", "out.json"]) == 0
    assert "run on this problem: runs/AHT-v0-dqn-1" in capsys.readouterr().out
    assert "runs/AHT-v0-dqn-1" in [row["policy"] for row in json.loads((tmp_path / "out.json").read_text())["results"]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--env", "AHT-v1"], "Did you mean 'AHT-v0'"),
        (["--env", "AHT-v0", "--agent", "sb3dqn"], "Did you mean 'sb3-dqn'"),
        (["--env", "AHT-v0", "--setting", "step=5"], "Did you mean 'steps'"),
        (["--env", "AHT-v0", "--setting", "gamma=2"], "gamma must be less than or equal to 1, not 2."),
        (["--env", "AHT-v0", "--seed", "-1"], "seed must be"),
        (["--env", "AHT-v0", "--resume"], "no unfinished run"),
        (["--problem", "missing.toml"], "missing.toml"),
    ],
)
def test_invalid_arguments_report_cause_and_write_nothing(arguments, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["train", *arguments]) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_run_loads_without_true_model_file(tmp_path):
    (tmp_path / "field.csv").write_text("0,0,0\n0,5,0\n0,0,0\n")
    problem = ahtenv.make_problem(
        "SourceLocalization-v0", size=3, budget=2, true_model={"field": tmp_path / "field.csv"}
    )
    assert problem.true_model.sd == problem.model.sd
    run = train(problem, out=tmp_path / "run", settings=SETTINGS | {"steps": 64, "validations": 1})
    (tmp_path / "field.csv").unlink()
    assert make_policy(run.directory, problem).act(problem.start())[0] in range(9)


def test_divergence_raises_and_saves_no_weights(tmp_path):
    with pytest.raises(ahtenv.InputError, match="diverged"):
        train(PROBLEM, out=tmp_path, settings=SETTINGS | {"learning_rate": 1e9})
    assert not Run(tmp_path).weights.exists()
