"""WBANDaily-v0 on real held-out windows: error, claimed error and energy, for both kinds of model.

    python benchmarks/wban_daily.py daily_activities.csv OUT

DQN is trained for each subject and λ on Gaussian samples, never on a held-out window. The directory OUT caches
each subject's results, so the script can resume. It takes about 15 CPU-minutes.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from error_energy import find_min_energy, plot_curves

import ahtenv
import ahtenv_agents
from ahtenv.core.streams import Purpose, make_episode_keys
from ahtenv_agents import make_policy
from ahtenv_agents.estimation.estimator import sample_episodes
from ahtenv_agents.estimation.intervals import compute_mean_interval
from ahtenv_agents.runs.directory import TensorFile

FITS = {"own": "Each subject's own model", "others": "Models fitted on the other subjects"}
SCHEDULES = ("all-sensors", "best-single", *(f"round-robin:sensors={count}" for count in (1, 2, 3, 4)))
MYOPIC_WEIGHTS = (0.003, 0.01, 0.02, 0.03, 0.04, 0.06, 0.1)
DQN_WEIGHTS = (0.02, 0.04, 0.06)
EPISODE_COUNT = 250  # for each subject


def replace_weight(problem, weight):
    return replace(problem, objective=replace(problem.objective, energy_weight=weight))


def measure_subject(recordings: Path, fit: str, subject: int, output_directory: Path) -> pd.DataFrame:
    """Return one row per policy, λ and episode, on the held-out `recordings` of `subject`."""
    arguments, keys = {"subject": subject, "fit": fit}, make_episode_keys(subject, EPISODE_COUNT, Purpose.EVALUATION)
    uncalibrated = ahtenv.make_problem("WBANDaily-v0", recordings=recordings, calibrated=False, **arguments)
    simulated = ahtenv.make_problem("WBANDaily-v0", calibrated=True, **arguments)
    replayed = replace(simulated, true_model=uncalibrated.true_model)

    def train_policy(weight):
        problem, run_directory = replace_weight(simulated, weight), output_directory / f"{fit}-{subject}-{weight}"
        run = ahtenv_agents.train(problem, seed=subject, out=run_directory, resume=run_directory.exists())
        return run.build_policy(TensorFile.read_file(run.weights).arrays, replace_weight(replayed, weight))

    trials = [(name, 0.0, make_policy(name, replace_weight(replayed, 0.0))) for name in SCHEDULES]
    trials += [("uncalibrated", 0.0, make_policy("all-sensors", uncalibrated))]
    trials += [("myopic", weight, make_policy("myopic", replace_weight(replayed, weight))) for weight in MYOPIC_WEIGHTS]
    trials += [("DQN", weight, train_policy(weight)) for weight in DQN_WEIGHTS]
    rows = []
    for name, weight, policy in trials:
        sample = sample_episodes(policy, keys)[0]
        returns, step_counts, energy = sample.totals.T
        metrics = {
            "energy": energy / step_counts,
            "error": sample.errors,
            "claimed": sample.claimed_errors,
            "cost": -returns,
        }
        rows.append(pd.DataFrame({"policy": name, "weight": weight, "subject": subject, **metrics}))
    return pd.concat(rows)


def print_summary(episodes: pd.DataFrame) -> dict[str, list[tuple[float, float]]]:
    """Print the table of `episodes`, and return each policy's curve. Intervals condition on the eight subjects."""
    lines, groups = {}, dict(list(episodes.groupby(["policy", "weight"], sort=False)))
    for (name, weight), group in groups.items():
        gaps = (group.error - group.claimed).groupby(group.subject.to_numpy()).mean()
        print(
            f"  {name:22} λ {weight:<5} energy {group.energy.mean():.2f}, error {group.error.mean():.1%} "
            f"± {np.ptp(compute_mean_interval(group.error.to_numpy())) / 2:.1%}, claimed {group.claimed.mean():.1%}, "
            f"real − claimed by subject {gaps.min():+.1%} to {gaps.max():+.1%}"
        )
        if name == "DQN":
            myopic = groups["myopic", weight].cost.to_numpy()
            low, high = compute_mean_interval((myopic - group.cost.to_numpy()) / myopic.mean())
            print(f"    its gain in real cost on myopic: {(low + high) / 2:+.1%} ± {(high - low) / 2:.1%}")
        if name != "uncalibrated":
            lines.setdefault(name.partition(":")[0], []).append((group.energy.mean(), group.error.mean()))
    energy, error = lines["all-sensors"][0]
    for name in ("round-robin", "myopic", "DQN"):
        saving = 1 - find_min_energy(lines[name], error + 0.01) / energy
        print(f"  {name}, within 1 point of all sensors: {saving:.0%} less energy")
    return lines


recordings, output_directory = map(Path, sys.argv[1:])
panels = {}
for fit, title in FITS.items():
    for subject in range(1, 9):
        if not (csv_path := output_directory / f"{fit}-{subject}.csv").exists():
            measure_subject(recordings, fit, subject, output_directory).to_csv(csv_path, index=False)
    print(title)
    tables = map(pd.read_csv, sorted(output_directory.glob(f"{fit}-*.csv")))
    panels[title] = print_summary(pd.concat(tables, ignore_index=True))
plot_curves(panels, output_directory / "wban_daily.svg")
