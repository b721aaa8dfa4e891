"""Model-free learning beyond the default commands. Each study prints the cost of every seed.

python benchmarks/learning_aids.py [readme | max_error | untuned …]
"""

import re
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3 import DQN, PPO

import ahtenv
from ahtenv.sb3 import ActionScoringPolicy
from ahtenv_agents import evaluate, train

README = Path(__file__).parents[1] / "README.md"
DEFAULT_SETTINGS_STEPS = 30_000
TUNED = [f"{name}:threshold=tuned" for name in ("js", "ejs", "klz")]


def make_table(seed, experiment_count, hypothesis_count):
    return np.random.default_rng(seed).dirichlet([2, 2, 2], (experiment_count, hypothesis_count))


UNTUNED = [  # the id, arguments that no setting was tuned on, and the rules to compare with
    ("AHT-v0", {"likelihoods": make_table(11, 9, 7)}, ["klz", "ejs"]),
    ("AHTStopping-v0", {"likelihoods": make_table(12, 7, 5), "costs": [1, 3, 2, 5, 1, 2, 4], "penalty": 300}, TUNED),
    ("NoisySearch-v0", {"bins": 100, "slope": 0.2, "penalty": 300}, TUNED[:1]),
    ("AnomalyDetection-v0", {"components": 12, "horizon": 60}, ["das"]),
    ("ActiveLearning-v0", {"noise": 0.25, "penalty": 200}, TUNED[:2]),
    ("GroupTesting-v0", {"people": 6, "prevalence": 0.15, "sensitivity": 0.9}, TUNED[:2]),
    ("GroupTestingPlate-v0", {"people": 32, "prevalence": 0.1}, ["js"]),
    ("Tracking-v0", {"transition": 0.9, "energy_weight": 0.05}, ["uncertainty-gate", "myopic", "round-robin"]),
    ("WBAN-v0", {"budget": 4, "energy_weight": 0.06, "correlation": 0.3}, ["myopic", "uncertainty-gate"]),
    ("WBANDaily-v0", {"budget": 3, "energy_weight": 0.04}, ["myopic", "uncertainty-gate"]),
    ("SourceLocalization-v0", {"size": 8, "budget": 8}, ["js", "ejs"]),
    ("BoundaryDetection-v0", {"size": 8, "budget": 10}, ["myopic", "js"]),
]


def report_leads(label, problem, agents, baselines, episode_count):
    """Print the return of each of `agents`, and its paired lead over the best of `baselines`."""
    results = evaluate(problem, [*agents, *baselines], episode_count)
    best = next(result for result in results if result.policy == result.versus)
    cells = [
        f"{each.return_mean:.4g} ({each.difference_mean / abs(best.return_mean):+.1%} "
        f"± {np.ptp(each.difference_ci95) / 2 / abs(best.return_mean):.1%})"
        for each in results[: len(agents)]
    ]
    print(f"{label}: {best.policy} {best.return_mean:.4g}; {', '.join(cells)}", flush=True)


def run_readme_script():
    script = re.search(r"```python\n(from stable_baselines3.*?)```", README.read_text(encoding="utf-8"), re.DOTALL)[1]
    for env in ("NoisySearch-v0", "ActiveLearning-v0"):
        models = []
        for seed in range(5):
            exec(script.replace("NoisySearch-v0", env).replace("seed=0", f"seed={seed}"), names := {})
            models.append(names["model"])
        report_leads(env, ahtenv.make_problem(env), models, ["js"], 200)


def run_default_settings():
    aids = {"observation": "action_features", "reward_shaping": True}
    problem = ahtenv.make_problem(env := "ActiveLearning-v0", max_error=0.01)
    report_leads("random", problem, ["random"], ["js"], 100)
    for algorithm in (DQN, PPO):
        for policy, arguments in (("MlpPolicy", {}), (ActionScoringPolicy, aids)):
            model = algorithm(policy, gym.make(env, max_error=0.01, **arguments), seed=0)
            label = f"{algorithm.__name__}, {'both aids' if arguments else 'no aid'}"
            report_leads(label, problem, [model.learn(DEFAULT_SETTINGS_STEPS)], ["js"], 100)


def run_untuned_arguments():
    for env, arguments, baselines in UNTUNED:
        problem = ahtenv.make_problem(env, **arguments)
        with TemporaryDirectory() as directory:
            runs = [train(problem, "sb3-dqn", 0, directory).directory]
            report_leads(env, problem, runs, baselines, 500)


STUDIES = {"readme": run_readme_script, "max_error": run_default_settings, "untuned": run_untuned_arguments}

if __name__ == "__main__":
    torch.set_num_threads(1)
    for name in sys.argv[1:] or STUDIES:
        STUDIES[name]()
