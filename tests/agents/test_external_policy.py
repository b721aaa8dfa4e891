import json
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3 import PPO

import ahtenv
from ahtenv.models.base import Model
from ahtenv.objectives.confidence import Confidence
from ahtenv.problem import Problem
from ahtenv_agents import Policy, evaluate, make_policy
from ahtenv_agents.cli import main

FAULTY_MODULE = """\
import json
from ahtenv_agents import Policy
def raise_error(problem): return json.loads("{")
def build_without_problem(): ...
class Actor:
    def act(self, state): ...
class Predictor:
    def predict(self, observations, deterministic): return 1 / 0
class WrongSignature(Policy):
    def probabilities(self): ...
act, predict = Actor(), Predictor()
"""


def test_user_model_and_policy_train_and_evaluate(tmp_path):
    shutil.copy(Path(__file__).parents[2] / "examples" / "dice.py", tmp_path)
    command = [Path(sys.executable).with_name("ahtenv")]
    for arguments in (
        "train --env dice:Dice-v0 --out run --setting steps=256 validations=1 validation_episodes=2",
        "evaluate --env dice:Dice-v0 --episodes 31 --json out.json --policy random dice:BetOnLeader run",
    ):
        subprocess.run([*command, *arguments.split(), "--set", "faces=16"], cwd=tmp_path, check=True)
    random_result, user_result, _ = json.loads((tmp_path / "out.json").read_text())["results"]
    assert user_result["return_ci95"][0] > random_result["return_ci95"][1]
    assert "dice:BetOnLeader" in (tmp_path / "out.html").read_text()


def test_zip_requires_trust_option(tmp_path):
    model, path = PPO("MlpPolicy", gym.make("AHT-v0"), seed=0), tmp_path / "ppo.zip"
    model.save(path)
    problem = ahtenv.make_problem("AHT-v0")
    with pytest.raises(ahtenv.InputError, match="trust=true"):
        make_policy(path, problem)
    observations = problem.encoder.encode(problem.state(np.random.default_rng(0).normal(0, 3, (50, 3))))
    actions, _ = make_policy(f"{path}:trust=true", problem).predict(observations)
    np.testing.assert_equal(actions, model.predict(observations, deterministic=True)[0])
    with pytest.raises(ahtenv.InputError, match="this problem has"):
        make_policy(f"{path}:trust=true", ahtenv.make_problem("AHTStopping-v0"))


@pytest.mark.parametrize(("spec", "message"), [("missing:Agent", "Cannot import"), ("math:pi", "has neither")])
def test_invalid_agent_spec_is_rejected(spec, message):
    with pytest.raises(ahtenv.InputError, match=message):
        make_policy(spec, ahtenv.make_problem("AHT-v0"))


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("faulty:raise_error", r"called with the problem: JSONDecodeError: .*faulty.py, line 3\)"),
        ("faulty:build_without_problem", "called with the problem: TypeError: .*takes 0 positional"),
        ("faulty:act", r"act\(state, rng\): TypeError: .*takes 2 positional"),
        ("faulty:predict", r"ZeroDivisionError: .*faulty.py, line 8\)"),
        ("faulty:WrongSignature", r"probabilities\(state\): TypeError: .*takes 1 positional"),
        ("invalid_syntax:agent", r"SyntaxError: .*invalid_syntax.py, line 1\)"),
    ],
)
def test_user_policy_error_reports_spec_and_cause(tmp_path, monkeypatch, capsys, spec, cause):
    (tmp_path / "faulty.py").write_text(FAULTY_MODULE)
    (tmp_path / "invalid_syntax.py").write_text("agent =")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    assert main(["evaluate", "--env", "AHT-v0", "--episodes", "4", "--no-report", "--policy", spec]) == 2
    assert re.search(f"Error: .*{spec}.*{cause}", capsys.readouterr().err)


@pytest.mark.parametrize(
    ("make_probabilities", "message"),
    [
        (lambda n: np.full((n, 5), 0.1), "sums to 0.5"),
        (lambda n: np.full((n, 4), 0.25), "expected 5, found 4"),
        (lambda n: np.full(5, 0.2), "laid out as"),
        (lambda n: np.full((n, 5), np.nan), "finite"),
        (lambda n: np.tile([2, -1, 0, 0, 0], (n, 1)), "negative"),
        (lambda n: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_invalid_probabilities_are_rejected(make_probabilities, message):
    class UserPolicy(Policy):
        def probabilities(self, state):
            return make_probabilities(len(state))

    problem = ahtenv.make_problem("AHTStopping-v0")
    with pytest.raises(ahtenv.InputError, match=f"UserPolicy.*{message}"):
        evaluate(problem, [UserPolicy(problem)], 10)


@dataclass(frozen=True, eq=False, kw_only=True)
class ExponentialModel(Model):
    """Exponential outcomes, with only the required methods."""

    rates = np.array([[1.0, 3.0]])

    def sample(self, state, experiments, truth, uniforms):
        return -np.log(uniforms[:, 0]) / self.rates[experiments, truth]

    def log_likelihood(self, state, experiments, outcomes):
        return np.log(self.rates[experiments]) - self.rates[experiments] * outcomes[:, None]

    @cached_property
    def log_branches(self):
        survival = np.exp(-self.rates[..., None] * np.append(np.linspace(0, 3, 32), np.inf))
        return np.log(-np.diff(survival))


def test_minimal_continuous_model_evaluates():
    model = ExponentialModel(hypotheses=("a", "b"), experiments=("wait",), prior=np.full(2, 0.5), costs=np.ones(1))
    (result,) = evaluate(Problem(model, Confidence(horizon=1)), ["ejs"], 2000)
    low, high = result.return_ci95
    assert low < (2 - np.log(3) + np.log(3) - 2 / 3) / 2 < high  # the mean of the two KL divergences


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"costs": [1, 1, 1, 1]}, "costs must be a NumPy array"),
        ({"prior": np.ones(3)}, "prior sums to 3"),
        ({"likelihoods": np.full((3, 4, 2), 0.5)}, "log_branches.*expected 4, found 3"),
        ({"likelihoods": np.ones((4, 3, 2))}, "log_branches.*sums to 2"),
    ],
)
def test_invalid_model_fields_are_reported(fields, message):
    with pytest.raises(ahtenv.InputError, match=message):
        replace(ahtenv.make_problem("AHT-v0").model, **fields).check_fields()
