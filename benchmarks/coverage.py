"""How often 95% intervals under `true_model` contain the exact cost, over 200 repetitions.

The problem has two hypotheses and one binary test. The exact cost is a sum over the counts of the two
outcomes, which uses none of the evaluator's code.
"""

from dataclasses import replace

import numpy as np

import ahtenv
from ahtenv.belief import State
from ahtenv.core.arrays import Array, Floats, Ints
from ahtenv.core.streams import Purpose, make_episode_keys
from ahtenv.models.world import World
from ahtenv.problem import Problem
from ahtenv_agents import evaluate, make_policy
from ahtenv_agents.estimation.estimator import estimate_mean, estimate_return

REPETITION_COUNT, EPISODE_COUNT, MAX_STEPS = 200, 1000, 200
LIKELIHOODS = np.array([[0.8, 0.2], [0.2, 0.8]])  # [hypothesis][outcome]
TRUE_LIKELIHOODS = {"equal": LIKELIHOODS, "different": np.array([[0.7, 0.3], [0.1, 0.9]])}
PENALTIES = (1e2, 1e3, 1e4, 1e5, 1e6)


class OpaqueWorld(World):
    """A `World` without a likelihood, like replayed recordings."""

    def __init__(self, table: Floats) -> None:
        self._table = table

    def sample_initial_state(self, uniform: Floats) -> Array:
        return (uniform < 0.5).astype(np.int64)

    def sample(self, state: State, experiments: Ints, truth: Array, uniforms: Floats) -> Array:
        return (uniforms[:, 0] < self._table[truth, 1]).astype(np.int64)


def compute_exact_return(table: Floats, penalty: float, error: float) -> float:
    """Return the expected return of stopping at a belief error of `error`. Each outcome multiplies the odds by 4^±1."""
    count_differences = np.arange(-MAX_STEPS, MAX_STEPS + 1)  # ones minus zeros
    is_stop = 1 / (1 + 4.0 ** np.abs(count_differences)) <= error
    is_error = np.stack([count_differences > 0, count_differences <= 0])
    mass, cost = np.tile(0.5 * (count_differences == 0), (2, 1)), 0.0
    for _ in range(MAX_STEPS):
        cost += mass.sum()
        mass = table[:, :1] * np.roll(mass, -1, axis=1) + table[:, 1:] * np.roll(mass, 1, axis=1)
        cost += penalty * (mass * is_error)[:, is_stop].sum()
        mass[:, is_stop] = 0
    return -float(cost + penalty * (mass * is_error).sum())


def measure_coverage(problem: Problem, specs: list[str], returns: list[float]) -> list[float]:
    """Return the coverage of the first of `returns` and of the paired difference, and the sign error rate."""
    keys = make_episode_keys(0, REPETITION_COUNT * EPISODE_COUNT, Purpose.EVALUATION)
    estimates = [estimate_return(make_policy(spec, problem), keys, budget=0) for spec in specs]
    difference, events = returns[0] - returns[1], []
    for rows in np.arange(len(keys)).reshape(REPETITION_COUNT, EPISODE_COUNT):
        first, second = (replace(estimate, totals=estimate.totals[rows]) for estimate in estimates)
        low, high = estimate_mean(problem, first).interval
        difference_low, difference_high = estimate_mean(problem, first, second).interval
        is_sign_error = difference_high < 0 if difference > 0 else difference_low > 0
        events.append((low <= returns[0] <= high, difference_low <= difference <= difference_high, is_sign_error))
    return list(np.mean(events, axis=0))


def main() -> None:
    print("true model, penalty, exact cost, enumerated, then (return, difference, sign error) for each method")
    for name, table in TRUE_LIKELIHOODS.items():
        for penalty in PENALTIES:
            errors = 1 / penalty, 10 / penalty
            specs = [f"js:threshold={1 - error!r}" for error in errors]
            returns = [compute_exact_return(table, penalty, error) for error in errors]
            arguments = {"likelihoods": [LIKELIHOODS], "penalty": penalty, "max_steps": MAX_STEPS}
            problems = [
                ahtenv.make_problem("AHTStopping-v0", true_model=true_model, **arguments)
                for true_model in ({"likelihoods": [table]}, OpaqueWorld(table))
            ]
            low, high = evaluate(problems[0], specs[:1], episodes=2)[0].return_ci95
            rates = [rate for problem in problems for rate in measure_coverage(problem, specs, returns)]
            cells = [name, f"{penalty:.0e}", f"{-returns[0]:.2f}", str(low <= returns[0] <= high)]
            print(" | ".join(cells + [f"{rate:.1%}" for rate in rates]), flush=True)


if __name__ == "__main__":
    main()
