"""AnomalyDetection-v0: open-loop against adaptive selection, and the best group size."""

from typing import Any

import ahtenv
import ahtenv_agents


def print_metrics(episodes: int, **arguments: Any) -> None:
    problem = ahtenv.make_problem("AnomalyDetection-v0", **arguments)
    for result in ahtenv_agents.evaluate(problem, ["ors", "das"], episodes):
        half_width = (result.return_ci95[1] - result.return_mean) * problem.objective.horizon
        metrics = ", ".join(f"{name} {value:.3g}" for name, value in result.measures.items())
        print(f"{arguments} {result.policy}: {metrics}; the gain is ± {half_width:.2f}", flush=True)


if __name__ == "__main__":
    print_metrics(10_000)
    print_metrics(1000, components=128, horizon=2000)
    print_metrics(2000, horizon=600)
    for size in (1, 3, 5, 7, 9, 12):
        print_metrics(1000, components=16, readings="binary", horizon=400, group_size=size)
