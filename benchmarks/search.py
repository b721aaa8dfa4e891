"""NoisySearch-v0: every baseline on the queries that it supports, and the cost of a large search.

Usage: python benchmarks/search.py [baselines|scale]
"""

import resource
import sys
import time

import numpy as np

import ahtenv
import ahtenv_agents

POLICIES = {
    "sorted": ["js", "ejs", "klz", "sortpm", "sweep"],
    "interval": ["js", "dyapm", "medianpm"],
    "dyadic": ["js", "hiepm", "cyclic-sweep"],
    "subsets": ["three-phase", "nonadaptive"],
}


def compare_baselines() -> None:
    for queries, policies in POLICIES.items():
        problem = ahtenv.make_problem("NoisySearch-v0", queries=queries)
        for result in ahtenv_agents.evaluate(problem, policies, 4000 if queries == "sorted" else 1000):
            metrics = ", ".join(f"{name} {value:.3g}" for name, value in result.measures.items())
            half_width = result.return_ci95[1] - result.return_mean
            print(
                f"{queries} {result.policy}: cost {-result.return_mean:.2f} ± {half_width:.2f}, {metrics}", flush=True
            )


def measure_scaling() -> None:
    problem = ahtenv.make_problem("NoisySearch-v0", bins=4096)
    for policy in ("sortpm", "js"):
        start = time.process_time()
        result = ahtenv_agents.evaluate(problem, [policy], 1000)[0]
        seconds, peak_megabytes = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(
            f"4,096 bins, {policy}: cost {-result.return_mean:.1f}, {seconds:.1f} CPU-seconds, {peak_megabytes:.0f} MB"
        )
    for bins in (1024, 4096, 16_384, 65_536):  # beliefs with no ties, which are the slowest to sort
        problem = ahtenv.make_problem("NoisySearch-v0", bins=bins)
        state = problem.state(np.random.default_rng(0).normal(size=((1 << 18) // bins, bins)))
        for name in ("js", "ejs"):
            policy = ahtenv_agents.make_policy(name, problem)
            policy.act(state)
            start = time.process_time()
            problem.advance(state, policy.act(state), np.ones(len(state), int))
            print(f"{bins:,} bins, {name}: {1000 * (time.process_time() - start) / len(state):.2f} ms per step")


if __name__ == "__main__":
    for benchmark in sys.argv[1:] or ["scale", "baselines"]:
        {"baselines": compare_baselines, "scale": measure_scaling}[benchmark]()
