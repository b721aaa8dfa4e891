"""The JSON file of `evaluate`: its default name, and the problem that it records."""

import json
import re
from argparse import Namespace
from hashlib import sha256
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from ahtenv import InputError
from ahtenv.core.json_values import to_stable_json_value
from ahtenv.problem import Problem

from ..files import archive_output, read_previous_output, to_json, write_text
lazy from ..report.outputs import ReportFiles

RESULTS_VERSION = 1


class _PolicyResult(BaseModel):
    policy: str
    return_mean: float


class ResultsFile(BaseModel):
    """The keys that identify a results file and its problem."""

    version: int
    env: str
    arguments: dict[str, Any] | None = None  # None in a file of version 0.1.0
    cases: str | None = None
    results: list[_PolicyResult]


def choose_output_paths(arguments: Namespace, env: str) -> tuple[Path, Path]:
    """Return the JSON and report paths for `arguments` and the id `env`. Raises `InputError` if one is unusable."""
    name = Path(arguments.problem).stem if arguments.problem else env.replace("/", "_")
    suffix = "".join(f"-{pair}" for pair in sorted(arguments.set))
    if not re.fullmatch(r"[\w=.+-]{0,80}", suffix, re.ASCII):
        suffix = f"-{sha256(ascii(suffix).encode()).hexdigest()[:8]}"
    json_path = arguments.json or Path("results", f"{name}{suffix}.json")
    report_path = arguments.report or json_path.parent / f"{json_path.stem}.html"
    reserved_paths = [Path(path).resolve() for path in (arguments.problem, arguments.cases) if path]
    for path in [json_path] if arguments.no_report else [json_path, report_path]:
        if path.resolve() in reserved_paths:
            raise InputError(f"{path} is an input or the other output. Choose another output path.")
        reserved_paths.append(path.resolve())
        path.parent.mkdir(parents=True, exist_ok=True)
    read_previous_output(json_path, ResultsFile.model_validate_json)
    if not arguments.no_report:
        ReportFiles.for_comparison(report_path).read_manifest()
    return json_path, report_path


def write_results(path: Path, problem: Problem, cases_path: Path | None, content: dict[str, Any]) -> None:
    """Write `content` to `path`, identified by `problem` and `cases_path`. A file with another identity is archived."""
    # JSON has no infinity, so that is stored as a string.
    arguments = json.loads(json.dumps(problem.arguments, default=to_stable_json_value), parse_constant=str)
    identity = {"env": problem.env, "arguments": arguments, "cases": cases_path and str(cases_path)}
    previous = read_previous_output(path, ResultsFile.model_validate_json)
    if previous and previous.model_dump(include=set(identity)) != identity:
        archive_output(path)
    write_text(path, to_json({"version": RESULTS_VERSION, **identity, **content}) + "\n")
