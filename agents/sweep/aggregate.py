"""Statistics across problems (Agarwal, Schwarzer, Castro, Courville and Bellemare 2021).

Intervals come from the stratified bootstrap, which resamples each problem's seeds. All seeds share their evaluation
episodes, so each resample also shifts a problem's scores by a draw of that sampling error.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np
from scipy.stats import trim_mean

from ahtenv.core.arrays import Floats

from ..estimation.intervals import Z95
from ..evaluation.comparison import Interval
from .summary import AgentSummary, ProblemSummary, Scale

RESAMPLE_COUNT = 2000
MAX_COMPARED_AGENTS = 8  # the best, for the pairwise probabilities and the figures


class Improvement(NamedTuple):
    """The probability that a run of `agent` beats a run of `versus`, on a random problem. A tie counts half."""

    agent: str
    versus: str
    probability: float
    probability_ci95: Interval


@dataclass(frozen=True)
class Aggregate:
    """The normalised scores of one agent on every problem."""

    agents: list[AgentSummary]  # by problem
    scores: Floats  # (1 + resamples, problems, seeds), the observed ones first

    @classmethod
    def from_agents(cls, agents: list[AgentSummary], scales: Sequence[Scale]) -> Self:
        """Resample the scores of `agents`, one for each of `scales`. A failed run scores 0."""
        rng, scores = np.random.default_rng(list(agents[0].name.encode())), []
        for agent, scale in zip(agents, scales, strict=True):
            differences = np.array([result.difference_mean for result in agent.results])
            error = np.mean([np.ptp(result.difference_ci95) for result in agent.results] or 0) / (2 * Z95)
            shifts = np.append(0, rng.normal(0, error, RESAMPLE_COUNT))[:, None]
            runs = np.pad(scale.score_difference(differences + shifts), ((0, 0), (0, agent.failed_count)))
            runs[1:] = np.take_along_axis(runs[1:], rng.integers(runs.shape[1], size=runs[1:].shape), axis=1)
            scores.append(runs)
        return cls(agents, np.stack(scores, axis=1))

    @property
    def name(self) -> str:
        return self.agents[0].name

    @property
    def label(self) -> str:
        return self.agents[0].label

    @property
    def failed_count(self) -> int:
        return sum(agent.failed_count for agent in self.agents)

    @property
    def is_over_budget(self) -> bool:
        return any(agent.is_over_budget for agent in self.agents)

    def compute_iqm(self) -> tuple[float, Interval]:
        """Return the interquartile mean over all runs, and its 95% interval."""
        return _summarise_resamples(trim_mean(self.scores.reshape(len(self.scores), -1), 0.25, axis=1))

    def compute_profile(self, threshold: float) -> tuple[float, Interval]:
        """Return the fraction of runs with a score above `threshold`, and its 95% interval."""
        return _summarise_resamples((self.scores > threshold).mean(axis=(1, 2)))


def aggregate_scores(summaries: Sequence[ProblemSummary]) -> list[Aggregate]:
    """Return an entry, the best first, for each agent that was run on all `summaries` that have a scale.

    An agent whose every run failed has none.
    """
    scales = [summary.scale for summary in summaries if summary.scale]
    by_label = [{agent.label: agent for agent in summary.agents} for summary in summaries if summary.scale]
    labels = [label for label in (by_label[0] if by_label else ()) if all(label in agents for agents in by_label)]
    columns = [[agents[label] for agents in by_label] for label in labels]
    aggregates = [Aggregate.from_agents(agents, scales) for agents in columns if any(each.results for each in agents)]
    return sorted(aggregates, key=lambda aggregate: -aggregate.compute_iqm()[0])


def compute_improvements(aggregates: Sequence[Aggregate]) -> Iterator[Improvement]:
    """Yield an entry for each pair of the first `MAX_COMPARED_AGENTS` of `aggregates`."""
    for first, second in combinations(aggregates[:MAX_COMPARED_AGENTS], 2):
        signs = [np.sign(run - second.scores.T).mean(axis=(0, 1)) for run in first.scores.T]
        yield Improvement(first.name, second.name, *_summarise_resamples((np.mean(signs, axis=0) + 1) / 2))


def _summarise_resamples(values: Floats) -> tuple[float, Interval]:
    """Return the observed value, which is the first, and the percentile interval of the rest, extended to hold it."""
    value, (low, high) = float(values[0]), np.quantile(values[1:], [0.025, 0.975]).tolist()
    return value, (min(low, value), max(high, value))
