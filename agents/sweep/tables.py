"""The results of a sweep as tables, sentences and JSON records."""

from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

from ..evaluation.ranking import compute_gap, format_interval, format_score
from ..evaluation.tables import TextTable, to_json_record
from .aggregate import Aggregate
from .summary import AgentSummary, ProblemSummary, Scale


def build_problem_table(summary: ProblemSummary) -> TextTable:
    """Return a row for each baseline of `summary`, then one for each agent."""
    sign, versus, rows = summary.score_sign, summary.results[0].versus, []
    for agent in _list_rows(summary):
        results, is_paired = agent.results, agent.name != agent.results[0].versus == versus
        is_trained, bound, scale = agent.training_seconds is not None, summary.bound, summary.scale
        row = {
            "policy": agent.label + (f", {len(results)} seed" + "s" * (len(results) > 1)) * is_trained,
            summary.score_name: _format_mean(agent, "return", sign),
            f"− {versus}": _format_mean(agent, "difference", sign, "+") if is_paired else "",
            "score": f"{scale.score_agent(agent)[0]:z.3f}" if scale else "",
            "gap to bound": f"{fmean(compute_gap(result, bound) for result in results):z.1%}" if bound else "",
            "error rate": f"{fmean(result.error_rate for result in results):.2%}",
            "env steps": "" if agent.env_steps is None else f"{agent.env_steps:,}",
            "training": f"{agent.training_seconds:.0f} s" if is_trained else "",
        }
        rows.append(row)
    return TextTable.from_records(rows)


def format_problem_conclusions(summary: ProblemSummary) -> str:
    """Return the direction of the score in `summary`, each agent's comparison with the best baseline, and the bound."""
    sentences = [f"{'Higher' if summary.score_sign > 0 else 'Lower'} is better."]
    for agent in summary.finished_agents:
        low, high = agent.compute_interval("difference")
        verb = "beats" if low > 0 else "loses to" if high < 0 else "cannot be told from"
        sentences += [f"{agent.label} {verb} {agent.results[0].versus}."] * (agent.name != agent.results[0].versus)
    if bound := summary.bound:
        sentences.append(f"The bound is {format_score(summary.score_sign * bound.value)}, from {bound.method}.")
    if not summary.scale:
        sentences.append(
            "There is no normalised score: that needs a baseline that beats both random and stopping at once."
        )
    return " ".join(sentences)


def list_budget_overruns(summaries: Sequence[ProblemSummary]) -> list[str]:
    """Return a sentence for each agent and problem of `summaries` in which a seed took more steps than its budget."""
    return [
        f"{agent.name} took {agent.env_steps:,} env steps on {summary.title}, over its budget of {agent.budget:,}."
        for summary in summaries
        for agent in summary.agents
        if agent.is_over_budget
    ]


def build_score_table(summaries: Sequence[ProblemSummary], aggregates: Sequence[Aggregate]) -> TextTable:
    """Return the normalised scores, with a row for each of `summaries` and one for the IQMs of `aggregates`."""
    agent_labels = (agent.label for summary in summaries for agent in summary.agents)
    labels = list(dict.fromkeys([*(aggregate.label for aggregate in aggregates), *agent_labels]))
    rows = []
    for summary in summaries:
        if scale := summary.scale:
            cells = {agent.label: _format_agent_score(agent, scale) for agent in summary.agents}
            optimal = next((each for each in summary.baselines if each.planned), None)
            limits = (optimal and optimal.return_mean, summary.bound and summary.bound.value)
            scores = ["" if limit is None else f"{scale.score_return(limit):z.3f}" for limit in limits]
            rows.append([summary.title, *(cells.get(label, "") for label in labels), *scores, scale.unit_policy])
    iqms = {}
    for aggregate in aggregates:
        iqm, (low, high) = aggregate.compute_iqm()
        iqms[aggregate.label] = f"{iqm:z.3f} [{low:z.3f}, {high:z.3f}]" + _format_flags(aggregate)
    rows.append(["IQM", *(iqms.get(label, "") for label in labels), "", "", ""])
    return TextTable(["problem", *labels, "optimal", "bound", "best baseline (1)"], rows)


def build_numeric_table(summaries: Sequence[ProblemSummary], aggregates: Sequence[Aggregate]) -> TextTable:
    """Return a row of unrounded numbers for each policy on each of `summaries`, and for each of `aggregates`."""
    score_keys, records = ("normalized_score", "score_low", "score_high"), list[dict[str, Any]]()
    for summary in summaries:
        for agent in _list_rows(summary):
            record: dict[str, Any] = {"problem": summary.title, "policy": agent.label, "seeds": len(agent.results)}
            returns = agent.compute_mean("return"), *agent.compute_interval("return")
            record |= zip(("return_mean", "return_low", "return_high"), returns, strict=True)
            record |= zip(score_keys, summary.scale.score_agent(agent) if summary.scale else [""] * 3, strict=True)
            records.append(record | {"env_steps": agent.env_steps, "budget": agent.budget})
    for aggregate in aggregates:
        iqm, interval = aggregate.compute_iqm()
        scores = dict(zip(score_keys, (iqm, *interval), strict=True))
        records.append({"problem": "IQM", "policy": aggregate.label} | scores)
    return TextTable.from_records(records)


def to_problem_record(summary: ProblemSummary) -> dict[str, Any]:
    """Return `summary` as an entry of "problems" in results.json. It omits timings, so it is reproducible."""
    scale, bound, agents = summary.scale, summary.bound, []
    for agent in summary.finished_agents:
        score, *interval = scale.score_agent(agent) if scale else [None]
        agents.append(
            {"agent": agent.name, "runs": [result.policy for result in agent.results]}
            | {f"{quantity}_ci95": agent.compute_interval(quantity) for quantity in ("return", "difference")}
            | {"return_mean": agent.compute_mean("return"), "normalized_score": score}
            | {"normalized_score_ci95": interval or None, "env_steps": agent.env_steps, "budget": agent.budget}
            | {"over_budget": agent.is_over_budget, "reference": agent.is_reference}
        )
    results = [
        to_json_record(result, bound) | {"normalized_score": scale and scale.score_difference(result.difference_mean)}
        for result in summary.results
    ]
    return {
        "env": summary.env,
        "arguments": summary.arguments,
        "results": results,
        "agents": agents,
        "bound": bound and bound._asdict() | {"normalized_score": scale and scale.score_return(bound.value)},
        "scale": scale and vars(scale),
    }


def to_aggregate_record(aggregate: Aggregate) -> dict[str, Any]:
    """Return `aggregate` as an entry of "aggregate" in results.json."""
    iqm, interval = aggregate.compute_iqm()
    _, problem_count, seed_count = aggregate.scores.shape
    return {
        "agent": aggregate.name,
        "iqm": iqm,
        "iqm_ci95": interval,
        "mean": float(aggregate.scores[0].mean()),
        "problems": problem_count,
        "seeds": seed_count,
        "failed_runs": aggregate.failed_count,
        "over_budget": aggregate.is_over_budget,
        "reference": aggregate.agents[0].is_reference,
    }


def _list_rows(summary: ProblemSummary) -> Iterator[AgentSummary]:
    names = {agent.name for agent in summary.finished_agents}
    yield from (AgentSummary(result.policy, [result]) for result in summary.baselines if result.policy not in names)
    yield from summary.finished_agents


def _format_mean(agent: AgentSummary, quantity: str, sign: int, prefix: str = "") -> str:
    """Format `sign` × the mean of `quantity`, with its interval. For `prefix`, see `format_score`."""
    mean, interval, unit = agent.compute_mean(quantity), agent.compute_interval(quantity), agent.compute_mean("return")
    return format_score(sign * mean, unit, prefix) + format_interval(interval, mean, sign, unit)


def _format_agent_score(agent: AgentSummary, scale: Scale) -> str:
    if not agent.results:
        return "failed"
    score, low, high = scale.score_agent(agent)
    return f"{score:z.3f} ± {max(high - score, score - low):.3f}" + _format_flags(agent)


def _format_flags(entry: AgentSummary | Aggregate) -> str:
    return f", {entry.failed_count} failed" * bool(entry.failed_count) + ", over budget" * entry.is_over_budget
