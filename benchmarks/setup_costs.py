"""The agents with default settings against every tuned rule, on problems with switching and wake costs.

    python benchmarks/setup_costs.py OUT [instances | default | wake …]

The directory OUT caches the runs and the returns, so the script can resume. It takes about 20 CPU-minutes.
"""

import sys
from pathlib import Path

import numpy as np
from scipy import stats

import ahtenv
from ahtenv.core.streams import Purpose, make_episode_keys
from ahtenv_agents import make_policy, train
from ahtenv_agents.family_spec import get_family_spec

# Each study has an id, an agent, an episode count, and cases: a name, the arguments and the training seeds.
STUDIES = {
    # The settings were tuned on instance 0 alone.
    "instances": (
        "AHTSwitching-v0",
        "dqn",
        2000,
        [(f"instance-{index}", {"instance_seed": index}, [index % 5]) for index in range(1, 6)],
    ),
    "default": ("AHTSwitching-v0", "sb3-dqn", 2000, [("instance-0", {}, range(5))]),
    "wake": ("WBAN-v0", "dqn", 400, [("wake", {"wake_cost": [1.8, 2.4, 3.0]}, range(5))]),  # three samples each
}


def measure_costs(problem, directory, spec, episode_count, seed=None):
    """Return the cost of each episode under the policy `spec`, or under the agent `spec` trained with `seed`."""
    name = spec.partition(":")[0] if seed is None else f"{spec}-seed{seed}"
    if not (path := directory / f"{name}.npy").exists():
        if seed is not None:
            spec = train(problem, spec, seed, directory / name, resume=(directory / name).exists()).directory
        keys = make_episode_keys(0, episode_count, Purpose.EVALUATION)
        directory.mkdir(parents=True, exist_ok=True)
        np.save(path, -get_family_spec(problem).sample_returns(make_policy(spec, problem), keys))
    return np.load(path)


def format_mean(values, style):
    """Format the mean of the (seeds, episodes) `values`, with a 95% interval over both the seeds and the episodes."""
    means = [means for means in (values.mean(axis=0), values.mean(axis=1)) if len(means) > 1]
    half_width = np.linalg.norm([stats.t.ppf(0.975, len(each) - 1) * stats.sem(each) for each in means])
    return f"{values.mean():{style}} ± {half_width:{style}}"


def run_study(output_directory, env, agent, episode_count, cases):
    """Print each policy's cost, and the paired leads of `agent` and the planner over the best tuned rule."""
    leads = {}
    for name, arguments, seeds in cases:
        problem, directory = ahtenv.make_problem(env, **arguments), output_directory / name
        rules = [spec for spec in get_family_spec(problem).list_baselines(problem) if "tuned" in spec or "gate" in spec]
        others = ["optimal"] + ["pretrained"] * (not arguments)
        costs = {spec: measure_costs(problem, directory, spec, episode_count)[None] for spec in rules + others}
        costs[agent] = np.array([measure_costs(problem, directory, agent, episode_count, seed) for seed in seeds])
        best_costs = min((costs[spec] for spec in rules), key=np.mean)
        for spec, values in costs.items():
            leads.setdefault(spec, []).append(lead := (best_costs - values) / best_costs.mean())
            print(f"{name}, {spec}: cost {format_mean(values, '.3f')}, lead {format_mean(lead, '.2%')}", flush=True)
    for spec in (agent, "optimal"):
        print(f"The mean lead of {spec}: {format_mean(np.mean(leads[spec], axis=0), '.2%')}")


if __name__ == "__main__":
    for study in sys.argv[2:] or STUDIES:
        run_study(Path(sys.argv[1]), *STUDIES[study])
