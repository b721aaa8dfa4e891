"""Trains DQN on every id with five seeds, then rewrites the default problems in docs/results.md.

Finished jobs in the output directory are reused, so delete it to rerun them.
"""

import argparse
import os
from pathlib import Path

import ahtenv
from ahtenv_agents.sweep.grid import plan_jobs, run_jobs
from ahtenv_agents.sweep.summary import summarise_jobs

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "results.md"


def format_markdown(summary):
    """Return the Markdown section for a `ProblemSummary`."""
    headings, cells = summary.table
    lines = [headings, ["---"] + ["--:"] * (len(headings) - 1), *cells]
    table = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    return f"### {summary.title}\n\n{summary.conclusions} {summary.results[0].episodes:,} episodes.\n\n{table}\n"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=ROOT / "build" / "results", help="the output directory")
    parser.add_argument("--processes", type=int, default=os.process_cpu_count())
    arguments = parser.parse_args()

    jobs = []
    for env in ahtenv.FAMILIES:
        problem, agents = ahtenv.make_problem(env), ["dqn"] + ["sb3-dqn"] * env.startswith("AHT")
        jobs += plan_jobs([(env, problem)], agents, range(5), {}, 1000)
    jobs.sort(key=lambda job: (job.seed, job.agent == "sb3-dqn"))
    if failures := run_jobs(jobs, arguments.out, arguments.processes, None, lambda count: print(count, "jobs pending")):
        raise SystemExit("\n".join(failures))
    page = PAGE.read_text(encoding="utf-8")
    sections = "\n".join(map(format_markdown, summarise_jobs(jobs, arguments.out)))
    PAGE.write_text(page[: page.index("### ")] + sections + page[page.index("\n## Studies") :], encoding="utf-8")
