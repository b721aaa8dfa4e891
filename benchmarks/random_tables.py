"""DQN with default settings against the best tuned baseline, on random tables with unequal costs."""

import sys
from tempfile import TemporaryDirectory

import numpy as np

import ahtenv
from ahtenv_agents import evaluate, train

BASELINES = [f"{name}:threshold=tuned" for name in ("js", "ejs", "klz", "mgf")]

for seed in map(int, sys.argv[1:] or range(1000, 1005)):  # no setting was tuned on these tables
    rng = np.random.default_rng(seed)
    experiment_count, hypothesis_count, outcome_count = rng.integers((4, 3, 2), (13, 9, 5))
    table = rng.dirichlet(np.full(outcome_count, rng.choice([1, 2, 4])), (experiment_count, hypothesis_count))
    problem = ahtenv.make_problem("AHTStopping-v0", likelihoods=table, costs=rng.uniform(0.5, 5, experiment_count))
    with TemporaryDirectory() as run_directory:
        *_, dqn = evaluate(problem, [*BASELINES, train(problem, out=run_directory).directory], 3000)
    baseline_cost = dqn.difference_mean - dqn.return_mean
    improvement, half_width = dqn.difference_mean / baseline_cost, np.ptp(dqn.difference_ci95) / 2 / baseline_cost
    print(
        f"| {table.shape} | `{dqn.versus}` | {baseline_cost:.2f} | {improvement:+.2%} ± {half_width:.2%} |", flush=True
    )
