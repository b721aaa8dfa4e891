"""PlumeSearch-v0: the speed of infotaxis, DQN against both rules, and the pretrained agent on the 53 × 53 problem.

    python benchmarks/plume.py OUT [speed] [infotaxis] [default] [large]

The directory OUT caches the trained runs, so the script can resume. All studies together take about 17 CPU-minutes.
"""

import sys
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import ahtenv
from ahtenv.core.streams import Purpose, make_episode_keys
from ahtenv.simulator import Simulator
from ahtenv_agents import evaluate, make_policy, train
from ahtenv_agents.estimation.estimator import sample_episodes
from ahtenv_agents.estimation.intervals import compute_mean_interval
from ahtenv_agents.sweep.summary import AgentSummary

ENV, RULES = "PlumeSearch-v0", ["infotaxis", "space-aware-infotaxis"]
LARGE_ARGUMENTS = {"size": 53, "dispersion_length": 3, "emission_rate": 2, "hit_levels": 4}
OUTPUT_DIRECTORY = Path(sys.argv[1])


def print_summary(name, results):
    """Print the mean steps of `results`, one for each training seed, and their difference from the best rule."""
    summary = AgentSummary(name, results)
    steps, difference = (
        "{:.3f} ({:.3f} to {:.3f})".format(-summary.compute_mean(key), *-np.flip(summary.compute_interval(key)))
        for key in ("return", "difference")
    )
    longest = max(max(result.lengths) for result in results)
    print(f"{name}: {steps} steps; minus {results[0].versus}: {difference}; longest episode {longest}", flush=True)


def measure_speed(episode_count=512, step_count=100):
    """Print the steps per CPU-second of the policy and the simulator together. An episode that ends is replaced."""
    problem, rates = ahtenv.make_problem(ENV), []
    policy, simulator = make_policy("infotaxis", problem), Simulator(problem, make_episode_keys(0, episode_count))
    for _ in range(7):
        start_time = time.process_time()
        for _ in range(step_count):
            done = simulator.step(policy.act(simulator.state))[2]
            simulator.reset_rows(np.flatnonzero(done))
        rates.append(episode_count * step_count / (time.process_time() - start_time))
    print(f"infotaxis: {np.median(rates):,.0f} steps per second, the median of", np.round(rates, -3))


def sample_infotaxis():
    """Use plain sampling and many episodes, because rare episodes that reach the step limit affect the mean."""
    keys = make_episode_keys(0, 200_000, Purpose.EVALUATION)
    estimate = sample_episodes(make_policy("infotaxis", ahtenv.make_problem(ENV)), keys, batch_size=4096)[0]
    low, high = compute_mean_interval(estimate.lengths)
    print(f"infotaxis: {estimate.lengths.mean():.3f} ({low:.3f} to {high:.3f}) steps")
    found_mean = estimate.lengths[~estimate.forced].mean()
    print(f"{estimate.forced.sum()} episodes reach the step limit, and the others take {found_mean:.3f} steps")


def compare_on_default_problem():
    problem, directories = ahtenv.make_problem(ENV), [OUTPUT_DIRECTORY / f"dqn-{seed}" for seed in range(5)]
    for seed, directory in enumerate(directories):
        start_time = time.process_time()
        train(problem, seed=seed, out=directory, resume=directory.exists())
        print(f"seed {seed}: trained in {time.process_time() - start_time:.0f} CPU-seconds", flush=True)
    results = evaluate(problem, [*RULES, *directories], 4000)
    for result in results:
        print_summary(Path(result.policy).name, [result])
    print_summary("dqn", results[len(RULES) :])


def compare_on_large_problem():
    for result in evaluate(ahtenv.make_problem(ENV, **LARGE_ARGUMENTS), [*RULES, "pretrained"], 1500):
        print_summary(result.policy, [result])


STUDIES = {
    "speed": measure_speed,
    "infotaxis": sample_infotaxis,
    "default": compare_on_default_problem,
    "large": compare_on_large_problem,
}

with threadpool_limits(1):
    for name in sys.argv[2:] or STUDIES:
        STUDIES[name]()
