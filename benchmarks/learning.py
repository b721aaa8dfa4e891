"""ActiveLearning-v0: query count against observed error rate, for EJS, NGBS and MSGBS on the three classes."""

from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure

import ahtenv
from ahtenv.core.arrays import Floats
from ahtenv.core.streams import Purpose, make_episode_keys
from ahtenv_agents import make_policy
from ahtenv_agents.estimation.estimator import sample_episodes

EPISODES = 6000
TARGET_ERROR = 0.01  # at which the queries are compared
THRESHOLDS = (0.8, 0.95, 0.99, 0.998)
STEPS = {"threshold": (10, 16, 22, 28), "interval": (24, 36, 48, 60), "rich": (10, 16, 22, 28)}
FIGURE_PATH = Path(__file__).parent.parent / "docs" / "figures" / "active-learning.svg"


def sample_tradeoffs(function_class: str) -> dict[str, Floats]:
    """Return, by policy, the (settings, 2, episodes) query counts and errors on `function_class`."""
    problem = ahtenv.make_problem("ActiveLearning-v0", function_class=function_class)
    keys = make_episode_keys(0, EPISODES, Purpose.EVALUATION)
    specs = {
        "EJS": [f"ejs:threshold={threshold}" for threshold in THRESHOLDS],
        "MSGBS, stopped like EJS": [f"msgbs:threshold={threshold}" for threshold in THRESHOLDS],
        "MSGBS": [f"msgbs:steps={steps}" for steps in STEPS[function_class]],
        "NGBS": [f"ngbs:repeats={repeats}" for repeats in (3, 5, 7, 9)],
    }
    estimates = {name: [sample_episodes(make_policy(spec, problem), keys)[0] for spec in specs[name]] for name in specs}
    return {name: np.array([(e.totals[:, 1], e.errors) for e in estimates[name]]) for name in specs}


def interpolate_query_count(tradeoff: Floats) -> float:
    """Return the mean query count at `TARGET_ERROR` along `tradeoff`, or NaN outside its range."""
    queries, errors = tradeoff.mean(axis=2).T
    return float(np.interp(-np.log(TARGET_ERROR), -np.log(errors + 1e-9), queries, np.nan, np.nan))


def main() -> None:
    figure, rng = Figure(figsize=(9, 3.2), layout="constrained"), np.random.default_rng(0)
    resamples = rng.integers(EPISODES, size=(200, EPISODES))
    for axes, function_class in zip(figure.subplots(1, 3, sharey=True), STEPS, strict=True):
        for (name, tradeoff), style in zip(
            sample_tradeoffs(function_class).items(), ("o-", "x--", "s-", "^-"), strict=True
        ):
            half_width = 1.96 * np.std([interpolate_query_count(tradeoff[..., rows]) for rows in resamples])
            print(
                f"{function_class}, {name}: {interpolate_query_count(tradeoff):.1f} ± {half_width:.1f} queries",
                flush=True,
            )
            axes.semilogy(*tradeoff.mean(axis=2).T, style, label=name, markersize=4, linewidth=1.2)
        axes.set(title=f"{function_class} class", xlabel="mean queries", xlim=(0, None))
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel("error rate")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "ahtenv"}):
        figure.savefig(FIGURE_PATH, metadata={"Date": None})


if __name__ == "__main__":
    main()
