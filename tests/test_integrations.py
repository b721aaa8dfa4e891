"""Each example runs, and its agents beat a minimum score. On AHT-v0, `random` scores 0.40 and `ejs` 0.69."""

import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import ahtenv
from ahtenv_agents import evaluate

EXAMPLES = Path(__file__).parents[1] / "examples" / "integrations"
integration = pytest.mark.integration


@pytest.mark.parametrize(
    ("script", "min_scores"),
    [
        pytest.param(
            "stable_baselines.py", {"klz": 0.88, "DQN": 0.75, "PPO": 0.75, "model.zip": 0.88}, marks=integration
        ),
        ("wrappers.py", {"cross-entropy": 0.69}),
        pytest.param("contrib.py", {"QR-DQN": 0.69, "MaskablePPO": -3, "RecurrentPPO": 0.55}, marks=integration),
        pytest.param("single_file_dqn.py", {"single file": 0.75}, marks=integration),
        pytest.param("torchrl_dqn.py", {"TorchRL": 0.75}, marks=integration),
    ],
)
def test_example_agents_learn(script, min_scores, tmp_path):
    process = subprocess.run([sys.executable, EXAMPLES / script], cwd=tmp_path, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    print(process.stdout)
    lines = (line.partition(" ± ")[0].split(": ") for line in process.stdout.splitlines() if " ± " in line)
    scores = {name: float(score) for name, score in lines}
    assert all(scores[name] > min_score for name, min_score in min_scores.items()), scores
    assert script != "wrappers.py" or next(tmp_path.glob("videos/*.mp4")).stat().st_size > 1000


def test_rl_zoo_file_matches_settings():
    generator = runpy.run_path(str(EXAMPLES.parents[1] / "benchmarks" / "rl_zoo.py"))
    assert (EXAMPLES / "rl_zoo.yml").read_text() == generator["format_file"]()


@integration
@pytest.mark.parametrize(("env", "min_return"), [("AHT-v0", 0.9), ("ActiveLearning-v0", -14)])
def test_rl_zoo_learns(env, min_return, tmp_path):
    command = (EXAMPLES / "rl_zoo.yml").read_text().splitlines()[0].replace("AHT-v0", env).split()[2:-1]
    options = [EXAMPLES / "rl_zoo.yml", "--seed", "0", "--verbose", "0", "--num-threads", "1"]
    subprocess.run([sys.executable, *command, *options], cwd=tmp_path, check=True)
    model_file = tmp_path / "logs" / "dqn" / f"{env}_1" / f"{env}.zip"
    (result,) = evaluate(ahtenv.make_problem(env), [f"{model_file}:trust=true"], 1000)
    print(f"RL Zoo on {env}: {result.return_mean:.3f} ± {result.return_ci95[1] - result.return_mean:.3f}")
    assert result.return_mean > min_return
