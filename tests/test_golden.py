"""Regression tests for each released id's behaviour and each stored format.

The files in golden/ are never regenerated. A change of behaviour needs a new id, and a change of format a new
version that still reads these. `python tests/test_golden.py` adds the trajectories and pretrained returns of new ids.
"""

import json
import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3 import DQN

import ahtenv
from ahtenv_agents import evaluate, make_policy, train
from ahtenv_agents.cli import main

GOLDEN = Path(__file__).parent / "golden"
PRETRAINED_RETURNS = GOLDEN / "pretrained-returns.json"
RUN_ARGUMENTS = {"penalty": 20, "max_steps": 10}  # of the stored runs on AHTStopping-v0


def record_trajectory(env_id):
    """Return the rewards, outcomes and observation checksums of 12 fixed actions, then of the last action."""
    env = gym.make(env_id)
    env.reset(seed=2027)
    rows, action_count, done = [], int(env.action_space.n), False
    while not done:
        action = (7 * len(rows) ** 2 + 1) % (action_count - 1) if len(rows) < 12 else action_count - 1
        observation, reward, done, _, info = env.step(action)
        weights = np.cos(np.arange(len(observation)))
        rows.append([reward, float(np.nansum(info["outcome"])), float(observation @ weights)])
    return {"steps": len(rows), "sizes": [action_count, len(observation)], "rows": rows[:12] + rows[-1:]}


@pytest.mark.parametrize("env_id", list(ahtenv.FAMILIES))
def test_trajectory_matches_golden(env_id):
    stored, actual = json.loads((GOLDEN / f"{env_id}.json").read_text()), record_trajectory(env_id)
    np.testing.assert_allclose(actual.pop("rows"), stored.pop("rows"), rtol=1e-6, atol=1e-5)
    assert actual == stored


def test_stored_run_return_is_pinned():
    (result,) = evaluate(ahtenv.make_problem("AHT-v0", horizon=10), [GOLDEN / "run-v1"], 2)
    assert result.return_mean == pytest.approx(0.69531, abs=1e-4)


def test_stored_problem_file_and_advisor_log_load(tmp_path):
    problem = ahtenv.load_problem(GOLDEN / "problem-v1.toml")
    advisor = ahtenv.Advisor(problem, make_policy("js", problem), shutil.copy(GOLDEN / "advice-v1.jsonl", tmp_path))
    joint = np.array([0.7 * 0.1 * 0.2, 0.3 * 0.8 * 0.95])
    assert advisor.belief == pytest.approx(joint / joint.sum())
    assert (advisor.cost, problem.objective.loss.scale) == (6, 200)


def test_pooling_log_with_rounds_resumes(tmp_path):
    problem = ahtenv.make_problem("GroupTestingPlate-v0", people=6, prevalence=0.1, pools_per_round=3, round_cost=1)
    log = shutil.copy(GOLDEN / "pooling-rounds-v1.jsonl", tmp_path)
    advisor = ahtenv.Advisor(problem, make_policy("js", problem), log)
    assert advisor.belief == pytest.approx([0.00655, 0.11620, 0.97691, 0.01218, 0.01218, 0.01218], abs=1e-5)
    assert advisor.cost == 8
    advisor.observe("send", "+")  # the log ends with person 2 in a pool that has not been sent
    assert advisor.belief[1] > 0.8


def test_fitted_problem_file_replays_cases(tmp_path):
    cases = GOLDEN.parents[1] / "examples" / "pumps_held_out.csv"
    command = ["evaluate", "--problem", GOLDEN / "fitted-v1.toml", "--cases", cases, "--no-report"]
    assert main([*map(str, command), "--policy", "js:threshold=0.9", "--json", str(tmp_path / "out.json")]) == 0
    (result,) = json.loads((tmp_path / "out.json").read_text())["results"]
    assert (result["error_rate"], result["cost_mean"]) == pytest.approx((0.075, 79.8), abs=0.01)


def test_stored_runs_reproduce_the_stored_results_file(tmp_path, monkeypatch):
    monkeypatch.chdir(GOLDEN)
    stored = json.loads(Path("results-v1.json").read_text())
    output_file = shutil.copy("results-v1.json", tmp_path)  # a rerun overwrites its earlier results
    command = ["evaluate", "--env", "AHTStopping-v0", "--set", "penalty=20", "max_steps=10", "--episodes", "20"]
    policies = [row["policy"] for row in stored["results"]]
    assert main([*command, "--policy", *policies, "--json", output_file, "--no-report"]) == 0
    current = json.loads(Path(output_file).read_text())
    assert current.keys() >= stored.keys()
    for expected, actual in zip(stored["results"], current["results"], strict=True):
        for key, value in expected.items():
            assert actual[key] == pytest.approx(value, abs=1e-6), key


@pytest.mark.parametrize("agent", ["dqn", "sb3-dqn"])
def test_stored_model_zip_matches_its_weights(agent):
    run_directory = GOLDEN / f"{agent}-run-v1"
    problem = ahtenv.make_problem("AHTStopping-v0", **RUN_ARGUMENTS)
    envs = gym.make_vec("AHTStopping-v0", 64, **RUN_ARGUMENTS)
    envs.reset(seed=0)
    for step in range(3):
        observations = envs.step((np.arange(64) >> 2 * step) % 4)[0]
    expected = make_policy(run_directory, problem).predict(observations)[0]
    assert len(set(expected)) > 1
    np.testing.assert_equal(
        DQN.load(run_directory / "model.zip").predict(observations, deterministic=True)[0], expected
    )
    from_zip = make_policy(f"{run_directory}/model.zip:trust=true", problem)
    np.testing.assert_equal(from_zip.predict(observations)[0], expected)


@pytest.mark.parametrize("agent", ["dqn", "sb3-dqn"])
def test_stored_checkpoint_resumes(agent, tmp_path):
    run_directory = shutil.copytree(GOLDEN / f"unfinished-{agent}-run-v1", tmp_path / "run")
    problem, steps = ahtenv.make_problem("AHTStopping-v0", **RUN_ARGUMENTS), []
    run = train(problem, out=run_directory, resume=True, progress=lambda step, *_: steps.append(step))
    assert run.is_finished
    assert 700 <= steps[0] < 1100
    assert steps[-1] >= 2048


def test_stored_sweep_is_reused(tmp_path):
    output_directory = shutil.copytree(GOLDEN / "sweep-v1", tmp_path / "sweep")
    job_files = {path: path.stat().st_mtime_ns for path in output_directory.rglob("*.safetensors")}
    command = ["sweep", "--env", "AHT-v0", "--set", "horizon=2", "--seeds", "0", "--episodes", "10"]
    settings = ["--setting", "steps=256", "validations=1", "validation_episodes=2", "hidden=[4]"]
    assert main([*command, *settings, "--out", str(output_directory)]) == 0
    assert job_files == {path: path.stat().st_mtime_ns for path in output_directory.rglob("*.safetensors")}
    stored, current = (
        json.loads((directory / "results.json").read_text())["problems"][0]
        for directory in (GOLDEN / "sweep-v1", output_directory)
    )
    assert current["agents"][0]["runs"] == stored["agents"][0]["runs"]
    for expected, actual in zip(stored["results"], current["results"], strict=True):
        assert actual.keys() >= expected.keys()
        for key in ("policy", "return_mean", "error_rate", "difference_mean"):
            assert actual[key] == pytest.approx(expected[key])


def compute_pretrained_returns(env_id):
    envs = gym.make_vec(env_id, 6)
    policy = make_policy("pretrained", envs.unwrapped.problem)
    observations, _ = envs.reset(seed=2027)
    returns, is_running = np.zeros(6), np.ones(6, bool)
    while is_running.any():
        observations, rewards, terminated, _, _ = envs.step(policy.predict(observations)[0])
        returns += rewards * is_running
        is_running &= ~terminated
    return returns


@pytest.mark.parametrize("env_id", list(ahtenv.FAMILIES))
def test_pretrained_returns_are_pinned(env_id):
    expected = json.loads(PRETRAINED_RETURNS.read_text())[env_id]
    np.testing.assert_allclose(compute_pretrained_returns(env_id), expected, rtol=1e-6, atol=1e-9)


def test_pretrained_agent_rejects_other_arguments():
    with pytest.raises(ahtenv.InputError, match="default AHT-v0: horizon was 50"):
        make_policy("pretrained", ahtenv.make_problem("AHT-v0", horizon=20))


if __name__ == "__main__":
    pinned_returns = json.loads(PRETRAINED_RETURNS.read_text())
    for env_id in ahtenv.FAMILIES:
        if not (path := GOLDEN / f"{env_id}.json").exists():
            path.write_text(json.dumps(record_trajectory(env_id)) + "\n")
    for env_id in [env_id for env_id in ahtenv.FAMILIES if env_id not in pinned_returns]:
        pinned_returns[env_id] = compute_pretrained_returns(env_id).tolist()
        lines = (f"  {json.dumps(name)}: {json.dumps(returns)}" for name, returns in pinned_returns.items())
        PRETRAINED_RETURNS.write_text("{\n" + ",\n".join(lines) + "\n}\n")
