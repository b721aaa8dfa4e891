import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from distributed import LocalCluster

import ahtenv
from ahtenv_agents import evaluate, run_sweep
from ahtenv_agents.cli import main
from ahtenv_agents.runs.events import read_scalars

AGENT_MODULE = """
import os, sys, time
import numpy as np

class ConstantAgent:
    def __init__(self, action, observation_size):
        self.action, self.observation_size = action, observation_size

    def predict(self, observations, deterministic=True):
        assert observations.shape[1] == self.observation_size
        return np.full(len(observations), self.action), None

def train_agent(make_env, seed, total_timesteps, validate, extra_steps=0):
    from agent_constants import ACTION

    env = make_env(observation="belief", reward_shaping=True)
    terminated = True
    for _ in range(total_timesteps + extra_steps):
        if terminated:
            env.reset()
        terminated = env.step(ACTION)[2]
    print("trained")
    validate(agent := ConstantAgent(ACTION, 3))
    return agent

def crash_worker():
    if os.fork():
        os._exit(7)
    time.sleep(600)  # the orphan holds the worker's pipes

def train_faulty_agent(make_env, seed, total_timesteps):
    faults = [lambda: 1 / 0, lambda: time.sleep(600), crash_worker, lambda: None, lambda: None]
    faults[seed]()
    return ConstantAgent(99 if seed == 3 else 0, make_env().observation_space.shape[0])
"""
COMMAND = [
    *("sweep", "--env", "AHT-v0", "--grid", "horizon=2", "--seeds", "0", "--episodes", "20"),
    *("--set", 'hypotheses=["<b>", "c", "d"]', "--agent", "dqn", "sweep_agents:train_agent", "--policy", "js"),
    *("--setting", "steps=512", "validations=1", "gradient_steps=4", "validation_episodes=2"),
]


def read_results(directory):
    return json.loads((directory / "results.json").read_text())


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    (tmp_path / "sweep_agents.py").write_text(AGENT_MODULE)
    (tmp_path / "agent_constants.py").write_text("ACTION = 0\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    sys.modules.pop("sweep_agents", None)


def test_local_sweep_is_correct_reused_and_equal_on_cluster(tmp_path, capsys):
    sweep_directory = tmp_path / "sweep"
    assert main([*COMMAND, "--processes", "1"]) == 0
    results = read_results(sweep_directory)
    assert [problem["arguments"]["horizon"] for problem in results["problems"]] == [2]
    assert {row["agent"] for row in results["aggregate"]} == {"dqn", "sweep_agents:train_agent", "js"}
    problem = results["problems"][0]
    rows = {row["policy"]: row for row in problem["results"]}
    zero, one = rows["random"]["return_mean"], rows[rows["random"]["versus"]]["return_mean"]
    for row in rows.values():
        assert row["normalized_score"] == pytest.approx((row["return_mean"] - zero) / (one - zero))
    assert [agent["runs"] for agent in problem["agents"]] == [["js"], ["dqn-seed0"], ["sweep_agents:train_agent-seed0"]]
    assert (problem["agents"][2]["env_steps"], problem["agents"][2]["over_budget"]) == (512, False)

    class FirstExperiment:
        def act(self, state, rng):
            return np.zeros(len(state), int)

    (expected,) = evaluate(ahtenv.make_problem("AHT-v0", horizon=2), [FirstExperiment()], 20)
    assert rows["sweep_agents:train_agent-seed0"]["return_mean"] == pytest.approx(expected.return_mean)
    job_directory = next(sweep_directory.glob("*/sweep_agents*"))
    assert read_scalars(job_directory, "held_out/confidence_rate")[:, 0] == [512]
    assert read_scalars(job_directory, "rollout/ep_rew_mean")[-1, 0] == 512
    page = (sweep_directory / "report.html").read_text()
    assert "&lt;b&gt;" in page
    assert "<b>" not in page
    assert {f"results.{suffix}" for suffix in ("csv", "md", "tex")} <= {path.name for path in sweep_directory.iterdir()}

    modification_times = {path: path.stat().st_mtime_ns for path in sweep_directory.rglob("*.safetensors")}
    assert main([*COMMAND, "--out", str(sweep_directory)]) == 0
    assert modification_times == {path: path.stat().st_mtime_ns for path in sweep_directory.rglob("*.safetensors")}
    assert main([*COMMAND, "--episodes", "30", "--out", str(sweep_directory)]) == 2
    assert "episodes 20, not 30" in capsys.readouterr().err

    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard": False}}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, ThreadPoolExecutor() as pool:
        sweep = pool.submit(main, [*COMMAND, "--cluster", cluster.scheduler_address, "--out", "cluster"])
        while not (busy := [worker for worker in cluster.scheduler.workers.values() if worker.executing]):
            assert not sweep.done()
            time.sleep(0.01)
        for name in ("sweep_agents.py", "agent_constants.py"):  # from now on, only the jobs hold the code
            (tmp_path / name).unlink()
        os.kill(busy[0].pid, signal.SIGKILL)
        assert sweep.result() == 0
    assert read_results(tmp_path / "cluster") == results


def test_changed_import_reruns_job_and_overrun_is_reported(tmp_path, capsys):
    command = ["sweep", "--env", "AHT-v0", "--set", "horizon=2", "--seeds", "0", "--episodes", "20", "--processes", "1"]
    command += ["--agent", "sweep_agents:train_agent", "--setting", "steps=10", "--grid", "extra_steps=1"]
    (tmp_path / "sweep").mkdir()
    (tmp_path / "sweep" / "results.csv").write_text("mine")
    returns = []
    for action in (0, 2):
        (tmp_path / "agent_constants.py").write_text(f"ACTION = {action}\n" + "#" * action)
        assert main(command) == 0
        returns.append(read_results(tmp_path / "sweep")["problems"][0]["agents"][0]["return_mean"])
    assert returns[0] != returns[1]
    assert len(list(tmp_path.glob("sweep/*/*.1.old"))) == 1
    assert "train_agent:extra_steps=1 took 11 env steps" in capsys.readouterr().out
    assert read_results(tmp_path / "sweep")["aggregate"][0]["over_budget"]
    assert [path.name for path in sorted(tmp_path.glob("sweep/results*.csv"))] == ["results.1.csv", "results.csv"]
    assert (tmp_path / "sweep" / "results.csv").read_text() == "mine"


def test_job_failures_are_isolated():
    problem, agents = ahtenv.make_problem("AHT-v0", horizon=2), ["sweep_agents:train_faulty_agent"]
    options = {"problems": [problem], "agents": agents, "episodes": 2, "processes": 2}
    (timeout_failure,) = run_sweep(seeds=[1], timeout=1, **options).failures
    assert "seed1: TimeoutError" in timeout_failure
    sweep = run_sweep(seeds=[0, 2, 3, 4], **options)
    causes = ["ZeroDivisionError: division by zero (", "exited with status 7", "99"]
    assert all(cause in failure for cause, failure in zip(causes, sweep.failures, strict=True))
    assert (sweep.aggregate[0]["failed_runs"], sweep.problems[0].agents[0].results[0].policy[-5:]) == (3, "seed4")


def test_true_model_grid_trains_once_on_the_nominal_problem(tmp_path):
    def train_agent(make_env, seed, total_timesteps):
        with (tmp_path / "calls").open("a") as file:
            print(make_env().unwrapped.problem.true_model, file=file)
        return "js"

    arguments, grid = {"means": [[0, 1]], "sds": 1, "horizon": 2}, {"true_model.sds": [1, 4]}
    sweep = run_sweep(None, [train_agent], problems=["AHT-v0"], arguments=arguments, grid=grid, seeds=[0], processes=1)
    assert (sweep.failures, (tmp_path / "calls").read_text()) == ([], "None\n")
    assert [summary.arguments["true_model"] for summary in sweep.problems] == [{"sds": 1}, {"sds": 4}]
    (figure_data,) = tmp_path.glob("sweep/*robustness*.csv")
    assert "true sds" in figure_data.read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--suite", "qiuck"], "Did you mean 'quick'"),
        (["--agent", "ppo"], "module:function"),
        (["--agent", "missing_module:train_agent"], "Cannot import missing_module"),
        (["--agent", "sweep_agents:ConstantAgent"], "must be a function of (make_env, seed, total_timesteps)"),
        (["--agent", "sb3-dqn:gama=0.5"], "Did you mean 'gamma'"),
        (["--setting", "epochs=2"], "epochs"),
        (["--grid", "learning_rate=-1,1"], "learning_rate must"),
        (["--grid", "horizn=1,2"], "Did you mean 'horizon'"),
        (["--policy", "missing/run"], "missing/run/run.json"),
        (["--timeout", "0"], "timeout"),
        (["--agent", "sweep_agents.py:train_agent"], "as in sweep_agents:train_agent"),
    ],
)
def test_invalid_options_are_rejected_before_any_job(options, message, tmp_path, capsys):
    assert main(["sweep", "--env", "AHT-v0", *options]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "sweep").exists()


@pytest.mark.parametrize(("signal_number", "exit_status"), [(signal.SIGTERM, 130), (signal.SIGKILL, -9)])
def test_workers_exit_with_sweep(signal_number, exit_status, tmp_path):
    """The worker blocks while it imports the env's module, with the sweep's stderr pipe open."""
    (tmp_path / "blocking.py").write_text(
        "import os, time\nif 'ahtenv-sweep-' in os.environ['TMPDIR']:\n    print('started')\n    time.sleep(120)\n"
    )
    code = "import sys; from ahtenv_agents.cli import main; sys.exit(main())"
    command = [sys.executable, "-c", code, "sweep", "--env", "blocking:AHT-v0", "--processes", "1"]
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE) as process:
        assert process.stderr.readline() == b"started\n"
        process.send_signal(signal_number)
        process.communicate(timeout=60)  # returns once every process has closed the pipe
    assert process.returncode == exit_status
    assert not list(tmp_path.glob("ahtenv-sweep-*"))
