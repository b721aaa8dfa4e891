"""The results of a sweep on each problem: the baselines, each agent's seeds, and the normalised score."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from ahtenv.belief import State
from ahtenv.core.arrays import Floats
from ahtenv.core.streams import Purpose, make_episode_keys
from ahtenv.problem import Problem

from ..estimation.estimator import estimate_return
from ..estimation.intervals import compute_mean_interval
from ..evaluation.comparison import Interval, Result, compare_measurements
from ..evaluation.ranking import get_results_bound
from ..files import to_json
from ..policy import Bound, Policy, to_one_hot
from .jobs import Job, hash_json
from .storage import JobResults

type LearningCurve = list[tuple[float, float, float, float]]  # env steps; the mean, lowest and highest seed's return


@dataclass(frozen=True)
class AgentSummary:
    """The results of one agent or fixed policy on one problem, one per finished seed."""

    name: str
    results: list[Result]
    training_seconds: float | None = None  # mean CPU time; None without training
    env_steps: int | None = None  # the most that a seed took
    budget: int | None = None
    curves: dict[str, LearningCurve] = field(default_factory=dict)  # see `Training.curves`
    failed_count: int = 0  # seeds without a result
    is_reference: bool = False  # whether the results ship with the package

    @property
    def label(self) -> str:
        return self.name + " (reference)" * self.is_reference

    @property
    def is_over_budget(self) -> bool:
        return bool(self.budget and self.env_steps and self.env_steps > self.budget)

    def compute_mean(self, quantity: str) -> float:
        """Return the mean over the seeds of `quantity`, "return" or "difference"."""
        return fmean(getattr(result, f"{quantity}_mean") for result in self.results)

    def compute_interval(self, quantity: str) -> Interval:
        """Return the 95% interval of that mean. The errors over seeds and episodes add in quadrature."""
        means = np.array([getattr(result, f"{quantity}_mean") for result in self.results])
        mean = self.compute_mean(quantity)
        episode_errors = np.mean([getattr(result, f"{quantity}_ci95") for result in self.results], axis=0) - mean
        seed_error = np.ptp(compute_mean_interval(means)) / 2 if len(means) > 1 else 0
        below, above = np.hypot(episode_errors, seed_error).tolist()
        return mean - below, mean + above


@dataclass(frozen=True)
class Scale:
    """The normalised score: 0 at the return of `zero_policy`, and 1 at that of the best baseline, `unit_policy`."""

    zero_policy: str
    zero_return: float
    unit_policy: str
    unit_return: float

    def score_difference(self, difference: Any) -> Any:
        """Return the score of a return that exceeds the best baseline's by `difference`, a number or an array."""
        return 1 + difference / (self.unit_return - self.zero_return)

    def score_return(self, value: Any) -> Any:
        """Return the score of the return `value`, a number or an array."""
        return self.score_difference(value - self.unit_return)

    def score_agent(self, agent: AgentSummary) -> list[float]:
        """Return the mean score of `agent`, and the limits of its 95% interval."""
        differences = agent.compute_mean("difference"), *agent.compute_interval("difference")
        return list(map(self.score_difference, differences))


@dataclass(frozen=True)
class ProblemSummary:
    """The results of a sweep on one problem. It has no `scale` if no baseline beats both policies that define 0."""

    env: str
    arguments: dict[str, Any]
    score_name: str
    score_sign: int
    baselines: list[Result]  # with `optimal`, where that is fast
    agents: list[AgentSummary]
    bound: Bound | None
    scale: Scale | None
    name: str = ""  # from the problem's file or suite
    file_arguments: tuple[str, ...] = ()  # those that `name` stands for

    @property
    def title(self) -> str:
        """The name or the id, and the arguments. A long one is truncated, and distinguished by a hash."""
        words = [self.name or self.env]
        for name, value in self.arguments.items():
            if name not in self.file_arguments:
                text = f"{name}={to_json(value, None)}"
                words.append(text if len(text) < 48 else f"{text[:36]}…#{hash_json(value)}")
        return " ".join(words)

    @property
    def results(self) -> list[Result]:
        """The results of the baselines, then of every run and fixed policy."""
        return self.baselines + [result for agent in self.finished_agents for result in agent.results]

    @property
    def finished_agents(self) -> list[AgentSummary]:
        return [agent for agent in self.agents if agent.results]


class StopAtOnce(Policy):
    """Decides without any experiment."""

    def probabilities(self, state: State) -> Floats:
        return to_one_hot(np.full(len(state), len(self.problem.actions) - 1), len(self.problem.actions))


def summarise_jobs(jobs: Sequence[Job], output_directory: Path) -> Iterator[ProblemSummary]:
    """Yield a summary for each problem that has one of its `jobs` stored in `output_directory`."""
    groups = defaultdict[Path, list[tuple[Job, JobResults | None]]](list)
    for job in jobs:
        groups[job.directory.parent].append(
            (job, JobResults.from_directory(output_directory / job.directory, job.record))
        )
    return (_summarise_problem(group) for group in groups.values() if any(stored for _, stored in group))


def _summarise_problem(group: list[tuple[Job, JobResults | None]]) -> ProblemSummary:
    problem = group[0][0].make_problem()
    measurements = [
        each if job.kind == "baselines" else each._replace(is_baseline=False, is_planned=False)
        for job, stored in group
        if stored
        for each in stored.measurements
    ]
    results, baselines = iter(compare_measurements(problem, measurements)), []
    runs = defaultdict[str, list[tuple[Job, JobResults | None, list[Result]]]](list)
    for job, stored in group:
        job_results = [next(results) for _ in stored.measurements] if stored else []
        if job.kind == "baselines":
            baselines = job_results
        else:
            runs[job.agent].append((job, stored, job_results))
    objective, agents = problem.objective, [_summarise_agent(agent_runs) for agent_runs in runs.values()]
    job, bound, scale = group[0][0], get_results_bound(problem, baselines), _find_scale(problem, baselines)
    identity = problem.env, job.arguments, objective.score_name, objective.score_sign
    return ProblemSummary(*identity, baselines, agents, bound, scale, job.problem_name, job.file_arguments)


def _summarise_agent(runs: list[tuple[Job, JobResults | None, list[Result]]]) -> AgentSummary:
    job, trainings = runs[0][0], [stored.training for _, stored, _ in runs if stored]
    agent = AgentSummary(job.agent, [*results for *_, results in runs], failed_count=len(runs) - len(trainings))
    if not (job.is_training and trainings):
        return agent
    curves = {}
    for name in sorted({*training.curves for training in trainings}):
        if seed_curves := [curve for training in trainings if len(curve := training.curves.get(name, np.empty(0)))]:
            steps = max(seed_curves, key=len)[:, 0]
            returns = np.array([np.interp(steps, *curve.T) for curve in seed_curves])
            columns = steps, returns.mean(axis=0), returns.min(axis=0), returns.max(axis=0)
            curves[name] = list(zip(*(column.tolist() for column in columns), strict=True))
    seconds = fmean(training.seconds for training in trainings)
    env_steps = max((each.env_steps for each in trainings if each.env_steps is not None), default=None)
    return replace(agent, training_seconds=seconds, env_steps=env_steps, budget=job.budget, curves=curves)


def _find_scale(problem: Problem, baselines: list[Result]) -> Scale | None:
    by_name = {result.policy: result for result in baselines}
    if not (random := by_name.get("random")):
        return None
    best = by_name[random.versus]
    scale = Scale("random", random.return_mean, best.policy, best.return_mean)
    if problem.objective.has_stop_action:
        keys = make_episode_keys(0, best.episodes, Purpose.EVALUATION)
        if (stopping_return := float(estimate_return(StopAtOnce(problem), keys).returns.mean())) > scale.zero_return:
            scale = replace(scale, zero_policy="stopping at once", zero_return=stopping_return)
    return scale if scale.unit_return - scale.zero_return > 1e-9 * abs(scale.unit_return) else None
