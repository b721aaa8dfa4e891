"""WBAN-v0: DQN and the gate against myopic at four values of λ, the estimators, and the error–energy curves.

    python benchmarks/wban.py OUT

The directory OUT caches the trained runs, so the script can resume. It takes about 7 CPU-minutes.
"""

import sys
import time
from pathlib import Path

import numpy as np
from error_energy import find_min_energy, plot_curves

import ahtenv
import ahtenv_agents
from ahtenv.core.streams import Purpose, make_episode_keys
from ahtenv_agents.estimation.estimator import sample_episodes
from ahtenv_agents.family_spec import get_family_spec

WEIGHTS = (0.02, 0.03, 0.05, 0.06)
EPISODE_COUNT = 500


def print_comparison(problem, policies, episode_count=EPISODE_COUNT):
    """Evaluate `policies` on `problem`, and print one line per policy."""
    for row in ahtenv_agents.evaluate(problem, policies, episode_count):
        gain, half_width = np.array([row.difference_mean, np.ptp(row.difference_ci95) / 2]) / -row.return_mean
        print(
            f"  {Path(row.policy).name:16} cost {-row.return_mean:.3f} ± {np.ptp(row.return_ci95) / 2:.3f}, "
            f"gain on {row.versus} {gain:+.2%} ± {half_width:.2%}, "
            f"error {row.error_rate:.4f} ± {np.ptp(row.error_ci95) / 2:.4f}, "
            f"claimed {row.claimed_error_rate:.4f}, "
            + ", ".join(f"{name} {value:.4f}" for name, value in row.measures.items()),
            flush=True,
        )


output_directory = Path(sys.argv[1])
for weight in WEIGHTS:
    problem, run_directory = ahtenv.make_problem("WBAN-v0", energy_weight=weight), output_directory / f"dqn-{weight}"
    start_time = time.process_time()
    ahtenv_agents.train(problem, out=run_directory, resume=run_directory.exists())
    print(f"λ = {weight}: trained in {time.process_time() - start_time:.0f} CPU-seconds")
    print_comparison(problem, ["myopic", run_directory])
    print_comparison(problem, ["myopic", "uncertainty-gate"])

for estimator in ("bayes", "kalman"):
    print(estimator)
    problem = ahtenv.make_problem("WBAN-v0", estimator=estimator, true_model={"estimator": "bayes"})
    print_comparison(problem, ["equal", "equal:samples=2", "round-robin", "best-single", "myopic"], 4 * EPISODE_COUNT)

# The minimum energy at no more than the error rate of `equal`, with a paired bootstrap over the episodes.
keys, measurements = make_episode_keys(0, 4 * EPISODE_COUNT, Purpose.EVALUATION), []
for weight, spec in [(0.03, "equal"), *((weight, output_directory / f"dqn-{weight}") for weight in WEIGHTS[-2:])]:
    policy = ahtenv_agents.make_policy(spec, ahtenv.make_problem("WBAN-v0", energy_weight=weight))
    sample = sample_episodes(policy, keys)[0]
    measurements.append(np.column_stack([sample.totals[:, 2] / sample.totals[:, 1], sample.errors]))
    print(f"{Path(spec).name}: energy and error {measurements[-1].mean(axis=0).round(4)}")
savings = []
for rows in [slice(None), *np.random.default_rng(0).integers(len(keys), size=(1000, len(keys)))]:
    (energy, error), *points = (tuple(episodes[rows].mean(axis=0)) for episodes in measurements)
    savings.append(1 - find_min_energy(points, error) / energy)
low, high = np.quantile(savings, [0.025, 0.975])
print(f"At equal's error or less, DQN saves {savings[0]:.1%} ({low:.1%} to {high:.1%})")

problem, dqn_spec = ahtenv.make_problem("WBAN-v0"), str(output_directory / "dqn-0.03")
family = get_family_spec(problem)
(curve,) = family.compute_curves(problem, [*family.list_baselines(problem), dqn_spec], 2 * EPISODE_COUNT, 0)
lines = {}
for point in curve.points:
    lines.setdefault("DQN" if point.line == dqn_spec else point.line, []).append((point.x, point.y))
plot_curves({"WBAN-v0": lines}, output_directory / "wban.svg")
