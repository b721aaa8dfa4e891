"""Running a sweep from Python."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ahtenv import InputError
from ahtenv.core.validation import check_integer, check_number
from ahtenv.problem import Problem

from .agent_specs import AgentSpec, TrainingFunction
from .grid import Grid, expand_grid, plan_jobs, to_suite_problem
from .outputs import Sweep, read_previous_summary
from .process import WORKER_VARIABLE
from .reference import Reference
from .suites import BUILT_IN_SUITES, load_suite
from .summary import summarise_jobs
from .workers import run_jobs

type PathLike = str | os.PathLike[str]

MAX_TIMEOUT = 4e6  # seconds; about the longest wait that every platform supports


def run_sweep(
    suite: PathLike | None = None,
    agents: Sequence[str | TrainingFunction] | None = None,
    *,
    problems: Sequence[PathLike | Problem] = (),
    policies: Sequence[PathLike] = (),
    arguments: Mapping[str, Any] | None = None,
    grid: Grid | None = None,
    settings: Mapping[str, Any] | None = None,
    seeds: Iterable[int] = range(5),
    episodes: int | None = None,
    out: PathLike = "sweep",
    processes: int | None = None,
    cluster: str | None = None,
    timeout: float | None = None,
    progress: Callable[[int, int], None] = lambda completed_count, job_count: None,
) -> Sweep:
    """Train `agents` with each of `seeds`, evaluate them with the baselines and `policies`, and write `out`.

    The problems are those of `suite` ("quick", "full" or a TOML file) and `problems` (ids, problem files or built
    problems), with the env `arguments`. `grid` maps an argument or a training setting to its values. An agent is a
    spec or a function `train_agent(make_env, seed, total_timesteps)`; the default is "dqn" if there are no `policies`.
    The other parameters are the options of `ahtenv sweep`: see docs/sweeps.md.

    Raises `InputError` for an invalid argument, before any job runs. A failed job is listed in `Sweep.failures`.
    """
    if os.environ.get(WORKER_VARIABLE):
        raise InputError('A worker imported a module that calls run_sweep. Put it under if __name__ == "__main__".')
    for name, value in {"agents": agents or (), "problems": problems, "policies": policies, "seeds": seeds}.items():
        if isinstance(value, str) or not isinstance(value, Iterable):
            raise InputError(f"{name} must be a list, not {value!r}.")
    if not all(isinstance(policy, str | os.PathLike) for policy in policies):
        raise InputError(f'policies must be specs, such as "js" or "module:object", not {policies!r}.')
    loaded_suite, directory = None if suite is None else load_suite(suite), Path(out)
    if not (entries := [*(loaded_suite.problems if loaded_suite else ()), *map(to_suite_problem, problems)]):
        raise InputError("Specify a --suite, or at least one --env or --problem.")
    processes = check_integer("processes", os.process_cpu_count() if processes is None else processes)
    timeout = None if timeout is None else check_number("timeout", timeout, 1e-3, MAX_TIMEOUT)
    specs = list(map(AgentSpec.from_spec, ["dqn"] * (not policies) if agents is None else agents))
    sweep_problems, variants = expand_grid(entries, specs, arguments or {}, grid or {})
    jobs = plan_jobs(
        sweep_problems, variants, [os.fspath(spec) for spec in policies], list(seeds), settings or {}, episodes
    )
    reference = Reference(str(suite) if suite in BUILT_IN_SUITES else None)
    jobs = list(reference.reduce_jobs(jobs))
    read_previous_summary(directory)  # rejects the directory before any job runs
    failures = run_jobs(jobs, directory, processes, cluster, timeout, progress)
    summaries = list(map(reference.complete_summary, summarise_jobs(jobs, directory)))
    has_other_budget = "steps" in (settings or {}) or any("steps" in variant.options for variant in variants)
    is_modified = bool(has_other_budget or arguments or problems or len(sweep_problems) > len(entries))
    sweep = Sweep(
        directory, loaded_suite.name + ", modified" * is_modified if loaded_suite else None, summaries, failures
    )
    sweep.write_files()
    return sweep
