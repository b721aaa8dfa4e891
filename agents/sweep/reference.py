"""The results of the baselines and the built-in agents that ship with each built-in suite."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from math import isfinite

from pydantic import TypeAdapter

from ..evaluation.comparison import Result
from ..files import write_text
from .jobs import Job
from .suites import DIRECTORY
from .summary import ProblemSummary

_ADAPTER = TypeAdapter(ProblemSummary)


class Reference:
    """The shipped results of the built-in `suite`, or none if that is None."""

    def __init__(self, suite: str | None) -> None:
        lines = (DIRECTORY / f"{suite}.jsonl").read_bytes().splitlines() if suite else []
        self.problems = list(map(_ADAPTER.validate_json, lines))

    def find_problem(self, item: Job | ProblemSummary) -> ProblemSummary | None:
        """Return the results on the problem of `item`, if there are any."""
        return next((each for each in self.problems if (each.env, each.arguments) == (item.env, item.arguments)), None)

    def reduce_jobs(self, jobs: Iterable[Job]) -> Iterator[Job]:
        """Yield `jobs`. Where the baselines' results are shipped, only the best runs, for the paired differences."""
        for job in jobs:
            shipped = self.find_problem(job) if job.kind == "baselines" else None
            if shipped and shipped.baselines[0].episodes == job.episodes:
                job = replace(job, agent=shipped.baselines[0].versus)
            yield job

    def complete_summary(self, summary: ProblemSummary) -> ProblemSummary:
        """Return `summary` with the shipped results that it lacks."""
        if not (shipped := self.find_problem(summary)):
            return summary
        if len(summary.baselines) == 1:
            summary = replace(summary, baselines=shipped.baselines, bound=shipped.bound, scale=shipped.scale)
        names = {agent.name for agent in summary.agents}
        baselines = {result.policy: result for result in shipped.baselines}
        best = baselines.get(summary.results[0].versus, baselines[shipped.baselines[0].versus])
        agents = [
            replace(agent, results=[_rebase_result(result, best) for result in agent.results], is_reference=True)
            for agent in shipped.agents
            if agent.name not in names
        ]
        return replace(summary, agents=summary.agents + agents)


def _rebase_result(result: Result, baseline: Result) -> Result:
    """Return `result` with its difference to `baseline`, which can be the best on other episodes."""
    shift, (low, high) = baseline.difference_mean, result.difference_ci95
    interval = low - shift, high - shift
    return replace(
        result, versus=baseline.policy, difference_mean=result.difference_mean - shift, difference_ci95=interval
    )


def write_reference(suite: str, summaries: Sequence[ProblemSummary]) -> None:
    """Replace the shipped results of the built-in `suite` with `summaries`: one problem per line, to 10 digits."""

    def compact_results(results: list[Result]) -> list[Result]:
        return [
            replace(result, lengths={}, measures={name: x for name, x in result.measures.items() if isfinite(x)})
            for result in results
        ]

    lines = []
    for summary in summaries:
        agents = [replace(agent, results=compact_results(agent.results)) for agent in summary.agents]
        text = _ADAPTER.dump_json(replace(summary, baselines=compact_results(summary.baselines), agents=agents))
        rounded = json.loads(text, parse_float=lambda digits: float(f"{float(digits):.10g}"))
        lines.append(json.dumps(rounded, separators=(",", ":")) + "\n")
    write_text(DIRECTORY / f"{suite}.jsonl", "".join(lines))
