"""Speed against peer libraries on one core. Timings are interleaved, and each ratio is a median."""

import argparse
import itertools
import json
import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import gymnasium as gym
import numpy as np
from stable_baselines3.common.vec_env import DummyVecEnv
from threadpoolctl import threadpool_limits

import ahtenv
from ahtenv.core.streams import Purpose, make_episode_keys
from ahtenv.sb3 import BeliefVecEnv
from ahtenv_agents import evaluate, make_policy, train
from ahtenv_agents.estimation.estimator import sample_episodes

REPEAT_COUNT, KLZ_RETURN = 15, 0.92509
PROBLEM = ahtenv.make_problem("AHT-v0")


def time_step(step, duration=0.2):
    call_count, start_time = 0, time.perf_counter()
    while time.perf_counter() - start_time < duration:
        for _ in range(50):
            step()
        call_count += 50
    return (time.perf_counter() - start_time) / call_count


def time_call(function):
    start_time = time.perf_counter()
    function()
    return time.perf_counter() - start_time


def make_single_step():
    env = gym.make("AHT-v0")
    actions = itertools.cycle(np.random.default_rng(0).integers(4, size=999).tolist())
    env.reset(seed=0)

    def step():
        if env.step(next(actions))[2]:
            env.reset()

    return step


def make_batched_step(envs, env_count, experiment_count):
    actions = itertools.cycle(np.random.default_rng(0).integers(experiment_count, size=(100, env_count)))
    envs.reset()
    return lambda: envs.step(next(actions))


def print_row(name, pairs, unit, scale):
    ahtenv_seconds, peer_seconds = np.array(pairs).T
    ratios = peer_seconds / ahtenv_seconds
    times = " | ".join(
        f"{float(f'{np.median(values) * scale:.3g}'):,g} {unit}" for values in (ahtenv_seconds, peer_seconds)
    )
    print(f"| {name} | {times} | {np.median(ratios):.1f}× ({ratios.min():.1f} to {ratios.max():.1f}) |", flush=True)


def benchmark_stepping(peers):
    def query_peer(*shape):
        print(json.dumps(shape), file=peers.stdin, flush=True)
        return float(peers.stdout.readline())

    step = make_single_step()
    step()
    print_row("One env", [(time_step(step), query_peer()) for _ in range(REPEAT_COUNT)], "µs", 1e6)
    for (hypothesis_count, experiment_count), env_count in itertools.product([(3, 4), (64, 64)], [256, 4096]):
        probabilities = np.random.default_rng(0).uniform(0.2, 0.8, (experiment_count, hypothesis_count))
        envs = gym.make_vec("AHT-v0", env_count, likelihoods=np.stack([1 - probabilities, probabilities], -1))
        step = make_batched_step(envs, env_count, experiment_count)
        step()
        # One call in 51 is the reset of Gymnasium's default autoreset mode, and is not counted as a step.
        pairs = [
            (time_step(step) * 51 / 50, query_peer(hypothesis_count, experiment_count, env_count))
            for _ in range(REPEAT_COUNT)
        ]
        print_row(f"{env_count:,} envs, {hypothesis_count} hypotheses", pairs, "ns", 1e9 / env_count)
    vec_envs = BeliefVecEnv("AHT-v0", 256), DummyVecEnv([lambda: gym.make("AHT-v0")] * 256)
    steps = [make_batched_step(envs, 256, 4) for envs in vec_envs]
    print_row("SB3 VecEnv, 256 envs", [[*map(time_step, steps)] for _ in range(REPEAT_COUNT)], "ns", 1e9 / 256)


def time_to_match_klz(agent, seed, step_counts):
    """Return the duration of the shortest run among `step_counts` that matches KLZ, or else of the longest."""
    for steps in step_counts:
        with TemporaryDirectory() as run_directory:
            settings = {"steps": steps, "validations": 1, "validation_episodes": 2}
            settings |= {"reward_shaping": False} if agent == "sb3-dqn" else {}
            seconds = time_call(lambda: train(PROBLEM, agent, seed, run_directory, settings))  # noqa: B023
            if evaluate(PROBLEM, [run_directory], 2000)[0].return_mean >= KLZ_RETURN:
                print(f"{agent} with seed {seed} matched KLZ in {steps:,} steps and {seconds:.1f} s")
                return seconds
    print(f"{agent} with seed {seed} had not matched KLZ after {steps:,} steps")
    return seconds


def benchmark_training():
    with TemporaryDirectory() as run_directory:
        train(PROBLEM, "dqn", 9, run_directory, {"steps": 1000})  # imports and compiles
    schedules = {"dqn": [1600 << k for k in range(9)], "sb3-dqn": [6250 << k for k in range(7)]}
    pairs = [
        [time_to_match_klz(agent, seed, step_counts) for agent, step_counts in schedules.items()] for seed in range(5)
    ]
    print_row("Training until the policy matches KLZ", pairs, "s", 1)


def benchmark_comparison():
    """Time `evaluate` against paired Monte Carlo, extrapolated from 4,000 episodes to a ±0.001 interval."""
    policies = [make_policy(name, PROBLEM) for name in ("pretrained", "klz")]
    pairs = []
    evaluate(PROBLEM, policies, precision=1)  # imports and compiles
    for seed in range(REPEAT_COUNT):
        keys, returns = make_episode_keys(seed, 4000, Purpose.EVALUATION), []
        seconds = time_call(lambda: returns.extend(sample_episodes(policy, keys)[0].returns for policy in policies))  # noqa: B023
        required_count = (1.96 * np.std(returns[0] - returns[1]) / 0.001) ** 2
        ahtenv_seconds = time_call(partial(evaluate, PROBLEM, policies, seed=seed, precision=0.001))
        pairs.append((ahtenv_seconds, seconds * required_count / len(keys)))
    print_row("A ±0.001 interval on DQN minus KLZ", pairs, "s", 1)


def time_first_output(command):
    start_time = time.perf_counter()
    with subprocess.Popen([sys.executable, "-u", *command], stdout=subprocess.PIPE) as process:
        assert process.stdout.readline()
        seconds = time.perf_counter() - start_time
        process.communicate()
    return seconds


def benchmark_startup():
    """Time from process start to the first output line, which excludes the interpreter's shutdown."""
    first_step = "import gymnasium; env = gymnasium.make('ahtenv:AHT-v0'); env.reset(); print(env.step(0))"
    commands = {
        "import ahtenv": ["-c", "import ahtenv; print()"],
        "--help": [Path(__file__).parents[1] / "train.py", "--help"],
        "first step": ["-c", first_step],
    }
    for name, command in commands.items():
        times = [time_first_output(command) for _ in range(REPEAT_COUNT)]
        print(f"{name}, in a new process: {np.median(times):.2f} s ({min(times):.2f} to {max(times):.2f})")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", required=True, help="a Python interpreter with jax and pomdp-py")
    parser.add_argument("--only", choices=["stepping", "starting", "comparing", "training"])
    arguments = parser.parse_args()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    threadpool_limits(1)
    print("| Work | Ours | Peer | Ratio (range) |\n|---|---|---|---|")
    command = [arguments.peers, Path(__file__).with_name("peers.py")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as peers:
        benchmarks = {
            "stepping": lambda: benchmark_stepping(peers),
            "comparing": benchmark_comparison,
            "training": benchmark_training,
            "starting": benchmark_startup,
        }
        for name, benchmark in benchmarks.items():
            if arguments.only in (None, name):
                benchmark()
