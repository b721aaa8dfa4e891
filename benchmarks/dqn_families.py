"""DQN with default settings against the best tuned baseline, on search, anomaly detection and learning.

Usage: python benchmarks/dqn_families.py [ID …]
"""

import sys
import tempfile
import time
from typing import Any

import ahtenv
import ahtenv_agents

TUNED = [f"{name}:threshold=tuned" for name in ("js", "ejs", "klz")]
BASELINES = {
    "NoisySearch-v0": TUNED,
    "AnomalyDetection-v0": ["das", "mgf", "ejs", "klz"],
    "ActiveLearning-v0": [*TUNED, "msgbs:threshold=tuned"],
}
UNEQUAL_COMPONENTS = {"readings": "binary", "healthy": [0.1, 0.2, 0.3, 0.4], "anomalous": [0.9, 0.5, 0.7, 0.6]}
CASES: list[tuple[str, dict[str, Any], int]] = [  # the id, its arguments and the evaluation's episode count
    ("ActiveLearning-v0", {"functions": 32, "noise": 0.05}, 2000),
    ("ActiveLearning-v0", {"functions": 8, "noise": 0.2}, 2000),
    ("NoisySearch-v0", {"bins": 16, "base": 0.2, "slope": 0.3}, 2000),
    ("NoisySearch-v0", {"bins": 256, "base": 0.05, "slope": 0.8}, 1000),
    ("AnomalyDetection-v0", {"components": 4, "horizon": 40, "sd": 0.7}, 1000),
    ("AnomalyDetection-v0", {"components": 16, "horizon": 200, "sd": 1.5}, 500),
    ("ActiveLearning-v0", {"function_class": "rich"}, 1000),
    ("ActiveLearning-v0", {"function_class": "interval"}, 2000),
    ("NoisySearch-v0", {"queries": "dyadic"}, 1000),
    ("AnomalyDetection-v0", {"components": 4, "horizon": 40, **UNEQUAL_COMPONENTS}, 25_000),
]


def compare_with_baselines(env: str, arguments: dict[str, Any], episodes: int) -> str:
    problem = ahtenv.make_problem(env, **arguments)
    with tempfile.TemporaryDirectory() as run_directory:
        start = time.process_time()
        ahtenv_agents.train(problem, out=run_directory)
        seconds = time.process_time() - start
        *baselines, dqn = ahtenv_agents.evaluate(problem, [*BASELINES[env], run_directory], episodes)
    best = max(baselines, key=lambda result: result.return_mean)
    sign, percent = problem.objective.score_sign, 100 / abs(best.return_mean)
    improvement = dqn.difference_mean * percent
    half_width = (dqn.difference_ci95[1] - dqn.difference_mean) * percent
    return (
        f"{env} {arguments}: {best.policy} {sign * best.return_mean:.5g}, DQN {sign * dqn.return_mean:.5g}, "
        f"better by {improvement:+.2f}% ± {half_width:.2f}%, trained in {seconds:.0f} CPU-seconds"
    )


if __name__ == "__main__":
    for case in CASES:
        if case[0] in (sys.argv[1:] or BASELINES):
            print(compare_with_baselines(*case), flush=True)
