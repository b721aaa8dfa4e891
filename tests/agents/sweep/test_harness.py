import runpy
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import ahtenv
from ahtenv.sb3 import BeliefVecEnv
from ahtenv_agents import evaluate
from ahtenv_agents.sweep.harness import EnvFactory, Harness
from ahtenv_agents.sweep.recording import close_recorders, read_record
from ahtenv_agents.sweep.sources import UserCode

PROBLEM = ahtenv.make_problem("AHT-v0", horizon=4)


@pytest.fixture(autouse=True)
def close_files():
    yield
    close_recorders()


@pytest.mark.parametrize(
    ("build_envs", "expected_steps"),
    [
        (lambda make_env: make_env(num_envs=2), 16),  # every fifth call only resets
        (lambda make_env: make_env(num_envs=2, autoreset_mode="SameStep"), 20),
        (lambda make_env: gym.vector.AsyncVectorEnv([make_env] * 2), 16),
        (lambda make_env: BeliefVecEnv(make_env().unwrapped.problem, 2), 20),
    ],
)
def test_steps_are_counted_in_every_front_end(build_envs, expected_steps, tmp_path):
    envs = build_envs(EnvFactory(PROBLEM, tmp_path, 0))
    envs.reset()
    for _ in range(10):
        envs.step(np.zeros(2, int))
    envs.close()
    assert read_record(tmp_path).steps_by_observation == {"full": expected_steps}


def test_curve_holds_task_returns(tmp_path):
    env, returns = EnvFactory(PROBLEM, tmp_path, 0)(reward_shaping=True), []
    for _ in range(40):
        env.reset()
        returns.append(sum(env.step(1)[4]["task_reward"] for _ in range(4)))
    expected = np.column_stack([np.arange(8, 161, 8), np.reshape(returns, (20, 2)).mean(axis=1)])
    np.testing.assert_allclose(read_record(tmp_path).curve, expected)


def test_envs_are_seeded_and_keep_their_actions(tmp_path):
    def sample_episode(seed):
        env = EnvFactory(PROBLEM, tmp_path, seed)(horizon=20)
        env.reset()
        return [env.step(env.action_space.sample())[1] for _ in range(20)]

    assert sample_episode(0) == sample_episode(0) != sample_episode(1)
    with pytest.raises(ahtenv.InputError, match=r"has 4 actions.*with 5"):
        EnvFactory(ahtenv.make_problem("AHTStopping-v0"), tmp_path, 0)(max_error=0.01)


def test_digest_of_notebook_function_follows_its_imports_and_not_its_cell(tmp_path, monkeypatch):
    def compute_digest(cell_name, helper_source):
        (tmp_path / "cell_helper.py").write_text(helper_source)
        exec(compile("def train():\n    import cell_helper", cell_name, "exec"), names := {"__name__": "__main__"})
        return UserCode.from_function(names["train"]).digest

    monkeypatch.syspath_prepend(tmp_path)
    assert compute_digest("first", "x = 1") == compute_digest("second", "x = 1") != compute_digest("second", "x = 2")


def test_example_agent_learns_within_budget(tmp_path):
    train_agent = runpy.run_path(str(Path(__file__).parents[3] / "examples" / "my_agent.py"))["train_agent"]
    problem = ahtenv.make_problem("ActiveLearning-v0")
    build_policy, training = Harness(problem, 0, {"steps": 12_800}, tmp_path, tmp_path).train_user_agent(train_agent)
    assert (training.env_steps, training.curves["held_out"][-1, 0]) == (12_800, 12_800)
    policy = build_policy(problem)
    result, baseline = evaluate(policy.problem, [policy, "js"], 50)
    assert result.return_mean > 1.2 * baseline.return_mean


def test_sources_follow_imports_of_packages(tmp_path, monkeypatch):
    files = {
        "traced/__init__.py": "",
        "traced/agent.py": "import json, numpy\ndef train():\n    from . import first\n    from .inner.second import x",
        "traced/first.py": "import traced_helper",
        "traced/inner/second.py": "from ..first import *",
        "traced_helper.py": "",
    }
    for name, text in (files | {"traced/unused.py": ""}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    assert {source.relative_path.as_posix() for source in UserCode.from_function(None, ["traced.agent"]).sources} == {
        *files
    }
