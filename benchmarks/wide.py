"""Time and memory of each id through each interface, at its default size and at about ten times that."""

import resource
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from multiprocessing import get_context
from tempfile import TemporaryDirectory

import gymnasium as gym
import numpy as np
from threadpoolctl import threadpool_limits

import ahtenv
import ahtenv_agents
from ahtenv_agents import evaluate, make_policy
from ahtenv_agents.family_spec import get_family_spec
from ahtenv_agents.runs.lookahead import Lookahead, LookaheadPolicy
from ahtenv_agents.runs.perceptron import Perceptron, silu

BATCH_SIZE, RNG = 32, np.random.default_rng(0)
TABLE = {"likelihoods": RNG.dirichlet([2, 2], (40, 30))}
LARGE_ARGUMENTS = {
    "AHT-v0": ("40 × 30 table", TABLE),
    "AHTStopping-v0": ("40 × 30 table", TABLE),
    "NoisySearch-v0": ("640 bins", {"bins": 640}),
    "AnomalyDetection-v0": ("80 components", {"components": 80}),
    "ActiveLearning-v0": ("160 functions", {"functions": 160}),
    "GroupTesting-v0": ("12 people", {"people": 12}),
    "GroupTestingPlate-v0": ("960 people", {"people": 960}),
    "Tracking-v0": ("40 × 30 table", TABLE),
    "WBAN-v0": ("budget 15", {"budget": 15}),
    "SourceLocalization-v0": ("50 × 50", {"size": 50}),
    "BoundaryDetection-v0": ("50 × 50", {"size": 50}),
}


def time_call(function, row_count=1):
    """Return the CPU microseconds per row of `function()`, after one warm-up call."""
    function()
    call_count, start_time = 0, time.process_time()
    while (elapsed := time.process_time() - start_time) < 0.05:
        function()
        call_count += 1
    return 1e6 * elapsed / call_count / row_count


def make_untrained_policy(problem):
    widths = [problem.get_features(problem.start()).shape[1], 64, 64, 1]
    weights = {}
    for layer in range(3):
        weights[f"{2 * layer}.weight"] = RNG.normal(0, 0.1, widths[layer : layer + 2][::-1]).astype(np.float32)
        weights[f"{2 * layer}.bias"] = np.zeros(widths[layer + 1], np.float32)
    return LookaheadPolicy(Lookahead(problem, 1.0), Perceptron(weights, silu))


def get_peak_memory():
    """Return the peak resident set size in MiB."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10


def time_training(problem):
    """Return the microseconds per transition of a run, between its second and fifth progress callbacks."""
    timestamps = {}

    def record_progress(step, total, score):
        timestamps[step] = time.process_time()
        if len(timestamps) == 5:
            raise KeyboardInterrupt

    with TemporaryDirectory() as run_directory, suppress(KeyboardInterrupt):
        ahtenv_agents.train(problem, out=run_directory, settings={"validations": 1}, progress=record_progress)
    _, first, *_, last = timestamps
    return 1e6 * (timestamps[last] - timestamps[first]) / (last - first)


def measure_row(env_id, size, arguments):
    threadpool_limits(1)
    env, envs = gym.make(env_id, **arguments), gym.make_vec(env_id, BATCH_SIZE, **arguments)
    problem, rendered_env = env.unwrapped.problem, gym.make(env_id, render_mode="rgb_array", **arguments)
    reference = make_policy(get_family_spec(problem).reference_policies[0], problem)
    experiment_count = len(problem.model.experiments)
    for front_end in (env, rendered_env, envs):
        front_end.reset(seed=0)
    observations, _ = envs.reset(seed=0)
    for _ in range(3):
        observations = envs.step(reference.predict(observations)[0])[0]
    state, act_times = problem.decode_observations(observations), {}
    for name in get_family_spec(problem).list_baselines(problem):
        if "tuned" not in name:
            with suppress(ahtenv.InputError):
                policy = make_policy(name, problem)
                act_times[name] = time_call(lambda policy=policy: policy.act(state), BATCH_SIZE)
    dqn, advisor = make_untrained_policy(problem), ahtenv.Advisor(problem, reference)
    slowest = max(act_times, key=act_times.get)
    measurements = [
        time_call(lambda: env.step(RNG.integers(experiment_count))[2] and env.reset()),
        time_call(lambda: envs.step(RNG.integers(experiment_count, size=BATCH_SIZE)), BATCH_SIZE),
        time_call(lambda: reference.act(state), BATCH_SIZE),
        time_call(lambda: dqn.act(state), BATCH_SIZE),
        time_call(advisor.options),
        time_call(rendered_env.render) / 1000,
        time_call(lambda: evaluate(problem, [reference], BATCH_SIZE), BATCH_SIZE) / 1000,
        get_peak_memory(),
        time_training(problem),
        get_peak_memory(),
    ]
    cells = [f"{value:,.0f}" if value > 10 else f"{value:.1f}" for value in measurements]
    cells.insert(3, f"{act_times[slowest]:,.0f} `{slowest}`")
    return f"| {env_id} | {size} | {' | '.join(cells)} |"


if __name__ == "__main__":
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for env_id in ahtenv.FAMILIES:
            for size, arguments in [("default", {}), *([LARGE_ARGUMENTS[env_id]] if env_id in LARGE_ARGUMENTS else [])]:
                print(pool.submit(measure_row, env_id, size, arguments).result(), flush=True)
