"""Expanding the options of a sweep into its problems and jobs."""

import inspect
import os
import pkgutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import product
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import ahtenv
from ahtenv import InputError
from ahtenv.core.validation import check_integer, make_unknown_error
from ahtenv.io.problem_files import read_problem_file
from ahtenv.problem import Problem
from ahtenv.registry import SHARED_ARGUMENTS

from ..dqn.settings import LEARNING_AIDS, resolve_settings
from ..evaluation.comparison import get_episode_count
from ..files import to_json
from ..runs.directory import get_problem_definition
from ..user_code import import_object, make_named_problem
from .agent_specs import AgentSpec, locate_policy
from .jobs import Job
from .sources import UserCode
from .suites import SuiteProblem

MAX_JOB_COUNT = 100_000

type Grid = Mapping[str, Sequence[Any]]


class SweepProblem(NamedTuple):
    """One problem of a sweep."""

    env: str  # "module:id" where a module has to register it
    problem: Problem
    total_timesteps: int | None = None
    episodes: int | None = None
    is_nominal: bool = False  # whether its `true_model` is a point of the grid, which training ignores
    name: str = ""
    file_arguments: tuple[str, ...] = ()


def to_suite_problem(source: str | os.PathLike[str] | Problem) -> SuiteProblem:
    """Return the entry for an id, the path of a problem file or a built problem. Raises `InputError`."""
    if isinstance(source, Problem):
        if (arguments := get_problem_definition(source)).keys() != source.arguments.keys():
            raise InputError("A sweep stores its problems as JSON, so true_model must be a table of arguments.")
        return SuiteProblem(env=source.env, arguments=arguments)
    is_file = not isinstance(source, str) or source.lower().endswith((".toml", ".json"))
    return SuiteProblem(file=os.fspath(source)) if is_file else SuiteProblem(env=os.fspath(source))


def expand_grid(
    entries: Sequence[SuiteProblem], agents: Sequence[AgentSpec], arguments: Mapping[str, Any], grid: Grid
) -> tuple[list[SweepProblem], list[AgentSpec]]:
    """Return the problems of `entries` with `arguments`, and the variants of `agents`, at each point of `grid`.

    An axis is a training setting if an agent has it, and it is a learning aid or no env has it.
    Raises `InputError` for an invalid argument.
    """
    for name, values in grid.items():
        if name in arguments or isinstance(values, str) or not len(values):
            raise InputError(f"{name} needs either one value with --set, or several with --grid.")
    env_names = {*_list_argument_names(entry) for entry in entries} - {*LEARNING_AIDS}
    candidates = {name: values for name, values in grid.items() if name.partition(".")[0] not in env_names}
    variants = [
        replace(agent, options=agent.options | point)
        for agent in agents
        for point in _list_points(agent.select_settings(candidates))
    ]
    setting_names = {*agent.select_settings(candidates) for agent in agents}
    points = _list_points({name: values for name, values in grid.items() if name not in setting_names})
    is_nominal = any(name.partition(".")[0] == "true_model" for name in grid)
    problems = []
    for entry, point in product(entries, points):
        overrides = _nest_keys(entry.arguments | dict(arguments) | point)
        if entry.file:
            problem = ahtenv.load_problem(entry.file, **overrides)
        else:
            problem = make_named_problem(entry.env or "", overrides)
        name = entry.name or (Path(entry.file).stem if entry.file else "")
        shown = {key.partition(".")[0] for key in [*arguments, *point, *(() if entry.name else entry.arguments)]}
        hidden = tuple(problem.arguments.keys() - shown) if name else ()
        limits = entry.total_timesteps, entry.episodes
        problems.append(SweepProblem(entry.env or problem.env, problem, *limits, is_nominal, name, hidden))
    return problems, variants


def plan_jobs(
    problems: Sequence[SweepProblem],
    agents: Sequence[AgentSpec],
    policies: Sequence[str],
    seeds: Sequence[int],
    settings: Mapping[str, Any],
    episodes: int | None,
) -> list[Job]:
    """For each of `problems`, return the jobs of the baselines, of `policies`, and of `agents` with each of `seeds`.

    Each agent gets the `settings` that it has. Raises `InputError` for an invalid argument.
    """
    _check_job_count(len(problems) * len(agents) * len(seeds))
    seeds = [check_integer("seed", seed, 0, 2**32 - 1) for seed in seeds]
    for name in settings:
        if not any(agent.accepts_setting(name) for agent in agents):
            raise make_unknown_error("setting", name, {*agent.list_setting_names() for agent in agents})
    names = [agent.name for agent in agents]
    for agent in agents:
        if any(other.name == agent.name and other.function is not agent.function for other in agents):
            raise InputError(f"Two different agents of {names} are named {agent.name}. Rename one function.")
    jobs = []
    collect_code = cache(lambda index, *modules: _collect_code(agents[index].function, list(modules)))
    for env, problem, budget, suite_episodes, is_nominal, name, file_arguments in problems:
        path, env_modules = problem.arguments.get("recordings"), _list_env_modules(env)
        episode_count = get_episode_count(problem, suite_episodes if episodes is None else episodes)
        base = Job(
            env,
            get_problem_definition(problem),
            episode_count,
            recordings=None if path is None else Path(path).read_bytes(),
            code=_collect_code(None, env_modules),
            problem_name=name,
            file_arguments=file_arguments,
        )
        jobs.append(base)
        for spec in policies:
            module, digest = locate_policy(spec, problem)
            code = _collect_code(None, [*env_modules, module] if module else env_modules)
            jobs.append(replace(base, agent=spec, kind="policy", code=code, file_digest=digest))
        for index, agent in enumerate(agents):
            job = replace(base, agent=agent.name, code=collect_code(index, *env_modules))
            job = replace(job, kind="user" if agent.function else "built_in", is_nominal=is_nominal)
            job = replace(job, settings=_choose_settings(agent, problem, budget, settings))
            jobs += [replace(job, seed=seed) for seed in seeds]
    unique_jobs = dict[Path, Job]()
    for job in jobs:
        if (first := unique_jobs.setdefault(job.directory, job)) is not job and first.record != job.record:
            raise InputError(f"{job.directory.parent} is listed twice, with different budgets or episodes.")
    return list(unique_jobs.values())


def _choose_settings(
    agent: AgentSpec, problem: Problem, budget: int | None, settings: Mapping[str, Any]
) -> dict[str, Any]:
    """Without a `budget`, the model-free agents get the steps that sb3-dqn takes by default."""
    chosen = agent.select_settings(settings) | agent.options
    if not budget and agent.base_name != "sb3-dqn":
        budget = resolve_settings("sb3-dqn", replace(problem, observation="full", arguments={}), {})["steps"]
    if agent.function:
        try:
            to_json(chosen)
        except TypeError, ValueError:
            raise InputError(f"A sweep stores its settings as JSON, which cannot store {chosen!r}.") from None
        return chosen | {"steps": check_integer("steps", chosen.get("steps", budget))}
    chosen = {"steps": budget} | chosen if budget and agent.base_name != "dqn" else chosen
    resolve_settings(agent.base_name, problem, chosen)
    return chosen


def _collect_code(function: Any, modules: list[str]) -> UserCode | None:
    return UserCode.from_function(function, modules) if function or modules else None


def _list_env_modules(env: str) -> list[str]:
    return [module] if (module := env.rpartition(":")[0]) else []


def _list_argument_names(entry: SuiteProblem) -> Iterator[str]:
    env = entry.env or read_problem_file(Path(entry.file or "")).env
    for module in _list_env_modules(env):
        import_object(module)
    yield from SHARED_ARGUMENTS
    if family := ahtenv.FAMILIES.get(env.rpartition(":")[2]):
        yield from inspect.signature(pkgutil.resolve_name(family.build)).parameters


def _list_points(grid: Grid) -> list[dict[str, Any]]:
    _check_job_count(prod(map(len, grid.values())))
    return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]


def _nest_keys(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return `arguments` with each key "a.b" as the key "b" of the table "a"."""
    nested = {name: value for name, value in arguments.items() if "." not in name}
    for name in (name for name in arguments if "." in name):
        table, _, key = name.partition(".")
        if not isinstance(current := nested.get(table) or {}, dict):
            raise InputError(f"{name} needs {table} to be a table, not {current!r}.")
        nested[table] = current | {key: arguments[name]}
    return nested


def _check_job_count(job_count: int) -> None:
    if job_count > MAX_JOB_COUNT:
        raise InputError(f"The sweep has at least {job_count:,} jobs, and the limit is {MAX_JOB_COUNT:,}.")
