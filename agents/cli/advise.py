"""Get advice on the next experiment, and type in real results."""

from argparse import ArgumentParser, Namespace
from datetime import datetime
from pathlib import Path
from typing import Any

import ahtenv
from ahtenv import InputError
lazy from ahtenv.advisor.log import WORKFLOW_VERSION, AdvisorLog, LogFile
lazy from ahtenv.io.problem_files import read_problem_file
lazy from ahtenv.problem import Problem

from ..options import parse_options
from .common import add_problem_arguments, load_problem_argument
lazy from ..evaluation.run_selection import select_default_policy
lazy from ..family_spec import load_family_spec
lazy from ..registry import make_policy
lazy from .dialogue import Dialogue
lazy from .json_lines import serve_requests

LOG_DIRECTORY = Path("advice")
FILE_OPTIONS = {
    "--samples": "read the sample sheet: sample, and optionally risk and well",
    "--pools": "read the laboratory's own pools for the next round, in the worklist's form",
    "--results": "read the round's results: pool and result",
    "--worklist": "write the next round as CSV, with one row for each transfer",
    "--plate-map": "write the next round as an HTML page to print",
    "--calls": "write each sample's call and probability as CSV",
}


def add_arguments(parser: ArgumentParser) -> None:
    """Add the options of `ahtenv advise` to `parser`."""
    add_problem_arguments(parser, required=False)
    description = "a name, name:key=value,… or a run directory; by default the best run, or else a greedy rule"
    parser.add_argument("--policy", metavar="SPEC", help=description)
    description = f"the log of the steps, which is resumed if it exists; by default a new file in {LOG_DIRECTORY}/"
    parser.add_argument("--log", type=Path, metavar="FILE", help=description)
    parser.add_argument("--resume", action="store_true", help=f"resume this problem's latest log in {LOG_DIRECTORY}/")
    parser.add_argument("--json", action="store_true", help="read and write JSON lines, for instruments and scripts")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="for a stochastic policy")
    group = parser.add_argument_group("pooled testing in files", "A log of these needs no --env or --set again.")
    for name, description in FILE_OPTIONS.items():
        group.add_argument(name, type=Path, metavar="FILE", help=description)
    group.add_argument("--ct-cutoff", type=float, metavar="CT", help="the highest Ct in --results that is positive")


def run_command(arguments: Namespace) -> None:
    """Run the advisor for `arguments`: on files, or on stdin and stdout as a dialogue or as JSON lines."""
    header = LogFile(arguments.log).read_lines()[0] if arguments.log else {}
    has_file_log = header.get("version") == WORKFLOW_VERSION
    if not (has_file_log or arguments.env or arguments.problem):
        if arguments.log and not header:
            raise InputError(f"There is no log {arguments.log} to continue. To begin one, give --env or --problem.")
        raise InputError("Give --env or --problem. Only a log of worklists and results holds its problem.")
    values = {f"--{name.replace('_', '-')}": value for name, value in vars(arguments).items()}
    options = [name for name in [*FILE_OPTIONS, "--ct-cutoff"] if values[name] is not None]
    if options or has_file_log:
        _run_workflow(arguments, header, options[0] if options else f"The log {arguments.log}")
        return
    problem = load_problem_argument(arguments)
    spec, log_path = arguments.policy or select_default_policy(problem), _choose_log_path(arguments, problem)
    advisor = ahtenv.Advisor(problem, make_policy(spec, problem), log_path, arguments.seed)
    if arguments.json:
        serve_requests(advisor, {"policy": spec, "log": log_path})
    else:
        Dialogue(advisor).run_loop(spec, log_path)


def _run_workflow(arguments: Namespace, header: dict[str, Any], cause: str) -> None:
    """Run the family's file workflow, which `cause` selected. `header` is that of the log."""
    if arguments.json or (arguments.resume and not arguments.log):
        raise InputError(f"{cause} exchanges files, so it takes --log FILE, and neither --json nor --resume.")
    if header and header["version"] != WORKFLOW_VERSION:
        raise InputError(f"{arguments.log} logs a dialogue, so it cannot take {cause}. Choose another --log.")
    env, options = str(arguments.env or header.get("env")).removeprefix("ahtenv:"), parse_options(arguments.set)
    if arguments.problem:
        content = read_problem_file(file := Path(arguments.problem))
        env, options = content.env, content.build_arguments(file.parent, options)
    family = load_family_spec(env)
    if not (family and family.run_workflow):
        raise InputError(f"{cause} needs GroupTestingPlate-v0, not {env}.")
    arguments.log = arguments.log or _make_log_path(arguments)
    family.run_workflow(env, options, arguments)


def _make_log_path(arguments: Namespace) -> Path:
    stem = (arguments.env or Path(arguments.problem).stem).replace("ahtenv:", "").replace("/", "_")
    return LOG_DIRECTORY / f"{stem}-{datetime.now():%Y%m%d-%H%M%S-%f}.jsonl"


def _choose_log_path(arguments: Namespace, problem: Problem) -> Path:
    """Only --log and --resume select an existing log, so that a new case never inherits earlier results."""
    if arguments.log:
        if arguments.resume and not arguments.log.exists():
            raise InputError(f"There is no log {arguments.log} to resume.")
        return arguments.log
    if not arguments.resume:
        return _make_log_path(arguments)
    paths = filter(Path.is_file, LOG_DIRECTORY.glob("*.jsonl"))
    for path in sorted(paths, key=lambda path: path.stat().st_mtime_ns, reverse=True):
        if AdvisorLog(path, problem).matches_problem():
            return path
    raise InputError(f"There is no log of this problem in {LOG_DIRECTORY}/ to resume.")
