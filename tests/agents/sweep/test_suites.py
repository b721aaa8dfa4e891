import shutil
from pathlib import Path

import pytest

import ahtenv
from ahtenv_agents import run_sweep
from ahtenv_agents.dqn.settings import resolve_settings
from ahtenv_agents.sweep.agent_specs import AgentSpec
from ahtenv_agents.sweep.grid import expand_grid, plan_jobs, to_suite_problem
from ahtenv_agents.sweep.reference import Reference
from ahtenv_agents.sweep.suites import BUILT_IN_SUITES, load_suite
from ahtenv_agents.sweep.workers import _find_pending_jobs

ROOT = Path(__file__).parents[3]


def plan_entries(entries, agents, grid=None, seeds=(0,)):
    problems, variants = expand_grid(entries, list(map(AgentSpec.from_spec, agents)), {}, grid or {})
    return plan_jobs(problems, variants, [], seeds, {}, None)


def test_full_suite_has_every_id_with_the_default_steps():
    problems = load_suite("full").problems
    assert {problem.env for problem in problems} == set(ahtenv.FAMILIES)
    for problem in problems:
        assert problem.total_timesteps == resolve_settings("sb3-dqn", ahtenv.make_problem(problem.env), {})["steps"]


@pytest.mark.parametrize("suite", BUILT_IN_SUITES)
def test_reference_covers_suite(suite):
    for problem, shipped in zip(load_suite(suite).problems, Reference(suite).problems, strict=True):
        assert (shipped.env, shipped.arguments) == (problem.env, problem.arguments)
        assert {agent.name: agent.budget for agent in shipped.agents} == {
            "dqn": None,
            "sb3-dqn": problem.total_timesteps,
            "sb3-ppo": problem.total_timesteps,
        }
        assert shipped.scale.unit_return > shipped.scale.zero_return


def test_shipped_results_match_the_code(tmp_path, monkeypatch):
    """Only the suite's first problem runs."""
    suite = load_suite("quick")
    del suite.problems[1:]
    monkeypatch.setattr("ahtenv_agents.sweep.runner.load_suite", lambda name: suite)
    sweep = run_sweep("quick", policies=["ejs"], out=tmp_path, processes=1)
    (summary,) = sweep.problems
    assert {path.name for path in (tmp_path / summary.env).iterdir()} == {"baselines-klz", "policy-ejs"}
    shipped = next(result for result in summary.baselines if result.policy == "ejs")
    assert summary.agents[0].compute_mean("difference") == pytest.approx(shipped.difference_mean)
    assert [row["agent"] for row in sweep.aggregate if not row["reference"]] == ["ejs"]
    assert len(sweep.aggregate) == 4


def test_own_suite_resolves_files_and_budgets(tmp_path):
    shutil.copy(ROOT / "examples" / "network.toml", tmp_path)
    text = (
        'total_timesteps = 1e3\n[[problems]]\nfile = "network.toml"\n[[problems]]\nenv = "AHT-v0"\ntotal_timesteps = 7'
    )
    (tmp_path / "mine.toml").write_text(text, encoding="utf-8-sig")
    problems = load_suite(tmp_path / "mine.toml").problems
    jobs = [job for job in plan_entries(problems, ["sb3-dqn"]) if job.is_training]
    assert [(job.problem_name, job.budget) for job in jobs] == [("network", 1000), ("", 7)]
    with pytest.raises(ahtenv.InputError, match="AHT-v0 is listed twice"):
        plan_entries([*problems, to_suite_problem("AHT-v0")], ["sb3-dqn"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('problems = ["AHT-v0"]', r"\[\[problems\]\] table"),
        ('[[problems]]\nenv = "AHT-v0"\nhorizon = 3', r"problems\[0\].horizon: unknown key"),
        ('version = 2\n[[problems]]\nenv = "AHT-v0"', "format version 1"),
        ("[[problems]]", "either env or file"),
        ("problems = ", "not valid"),
    ],
)
def test_invalid_suite_is_rejected(text, message, tmp_path):
    (tmp_path / "suite.toml").write_text(text)
    with pytest.raises(ahtenv.InputError, match=message):
        load_suite(tmp_path / "suite.toml")


def test_grid_of_settings_makes_variants_with_equal_budgets():
    def train_agent(make_env, seed, total_timesteps): ...

    jobs = plan_entries(
        [to_suite_problem("NoisySearch-v0")], ["sb3-ppo", train_agent], {"reward_shaping": [True, False]}
    )
    assert [job.agent for job in jobs[1:3]] == ["sb3-ppo:reward_shaping=true", "sb3-ppo:reward_shaping=false"]
    assert [job.budget for job in jobs[1:]] == [61_440] * 3


def test_extending_released_sweep_reruns_its_baselines():
    entries = [to_suite_problem(ahtenv.make_problem("AHT-v0", horizon=2))]
    settings = {"steps": 256, "validations": 1, "validation_episodes": 2, "hidden": [4]}
    problems, agents = expand_grid(entries, [AgentSpec("dqn")], {}, {})
    jobs = plan_jobs(problems, agents, [], [0, 1], settings, 10)
    pending = _find_pending_jobs(jobs, ROOT / "tests" / "golden" / "sweep-v1")
    assert [job.name for job in pending] == ["baselines", "dqn-seed1"]
