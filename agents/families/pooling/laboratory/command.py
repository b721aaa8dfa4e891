"""One command of the file workflow: replay the log, apply the input files, and write the outputs.

Nothing is written until every input has been accepted. The outputs precede the log's new entries and are deterministic,
so a command that was killed can be repeated.
"""

import json
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from secrets import choice
from shlex import quote
from typing import Any

from ahtenv import InputError
from ahtenv.advisor.log import LogFile
from ahtenv.advisor.log_schema import parse_entry
from ahtenv.core.validation import check_integer, check_number

from ....family_spec import get_family_spec
from ....files import to_json, write_text
from ....registry import make_policy
from ....report.formats import to_csv
from .history import PlateHistory, build_problem
from .outputs import build_calls, format_worklist, render_plate_map
from .records import ENTRY_ADAPTER, HEADER_ADAPTER, Entry, Header, Pool, RoundEntry, Sample
from .sheets import MAX_CT, format_names, match_names, read_pools, read_results, read_samples

PLATE_CODE_LETTERS = "BCDFGHJKLMNPQRSTVWXZ"  # without vowels or digits, so a code is no word, number or date
PLATE_CODE_LENGTH = 5


def run_workflow(env: str, options: dict[str, Any], arguments: Namespace) -> None:
    """Run the command line `arguments` on the id `env`, whose arguments are `options` or else those in the log.

    Raises `InputError` for invalid input, and then changes no file.
    """
    _check_arguments(arguments)
    log = LogFile(arguments.log)
    history = _open_history(log, env, json.loads(to_json(options)), arguments)
    policy_spec = arguments.policy or history.header.policy
    policy = make_policy(policy_spec, history.problem)
    history, entries, messages = _apply_inputs(history, arguments)
    proposal = [] if history.pending else history.plan_round(policy, arguments.seed)
    outputs: dict[Path, str] = {}
    if arguments.calls:
        outputs[arguments.calls], summary = _format_calls(history)
        messages.append(summary)
    if proposal and (arguments.worklist or arguments.plate_map):
        entries.append(RoundEntry(pools=proposal))
        history = history.apply_entry(entries[-1])
    for path, format_output in ((arguments.worklist, format_worklist), (arguments.plate_map, render_plate_map)):
        if path:
            outputs[path] = format_output(history)
    _write_files(log, history.header, entries, outputs)

    samples = history.header.samples
    counts = f"{len(samples):,} samples, {sum(sample.risk is not None for sample in samples):,} with their own risk"
    print(f"Plate {history.header.plate}: {counts}. Policy: {policy_spec}.")
    messages += [f"Wrote {path}." for path in outputs]
    print(*messages, _describe_next_step(history, proposal, arguments), sep="\n")


def _check_arguments(arguments: Namespace) -> None:
    check_integer("--seed", arguments.seed, 0)
    if arguments.ct_cutoff is not None:
        check_number("--ct-cutoff", arguments.ct_cutoff, 1, MAX_CT)
        if not arguments.results:
            raise InputError("--ct-cutoff applies to --results, so give the two together.")
    inputs = arguments.problem, arguments.samples, arguments.pools, arguments.results
    used_paths = {Path(path).resolve() for path in inputs if path}
    for path in filter(None, (arguments.log, arguments.worklist, arguments.plate_map, arguments.calls)):
        if path.resolve() in used_paths:
            raise InputError(f"{path} is given twice, as an output and as another file. Choose another output path.")
        if path.suffix.lower() in (".xlsx", ".xlsm", ".xls", ".ods"):
            raise InputError(f"{path} would not be a workbook: worklists and calls are CSV. Choose another suffix.")
        used_paths.add(path.resolve())


def _open_history(log: LogFile, env: str, options: dict[str, Any], arguments: Namespace) -> PlateHistory:
    """Return the history in `log`, or a new one. A command may repeat the log's `options`, but not change them."""
    fields, lines = log.read_lines()
    samples = read_samples(arguments.samples) if arguments.samples else []
    if not fields:
        return PlateHistory.from_header(_create_header(env, options, samples, arguments.policy))
    with _prefix_errors(f"{log.path}, line 1 is damaged."):
        history = PlateHistory.from_header(header := parse_entry(json.dumps(fields).encode(), HEADER_ADAPTER))
    logged = {"max_rounds": history.problem.model.max_rounds} | header.arguments
    if changed := [name for name, value in options.items() if logged.get(name) != value]:
        raise InputError(
            f"{log.path} has another {changed[0]} than {options[changed[0]]}. Omit it, or choose another --log."
        )
    if samples and samples != header.samples:
        raise InputError(f"{log.path} logs another plate than {arguments.samples}. Choose another --log.")
    if samples and lines:
        raise InputError(
            f"{arguments.samples} is given twice: {log.path} already holds it. Omit --samples to continue."
        )
    for number, line in enumerate(lines, 2):
        with _prefix_errors(f"{log.path}, line {number} is damaged. Correct or delete it."):
            history = history.apply_entry(parse_entry(line, ENTRY_ADAPTER))
    return history


def _create_header(env: str, options: dict[str, Any], samples: list[Sample], policy_spec: str | None) -> Header:
    if samples and options.get("people", len(samples)) not in (len(samples), [sample.name for sample in samples]):
        raise InputError(f"--samples lists {len(samples):,} samples, which contradicts the argument people. Omit that.")
    problem = build_problem(env, options, samples)
    return Header(
        env=env,
        arguments=options,
        policy=policy_spec or get_family_spec(problem).get_advisor_policy(),
        plate="".join(choice(PLATE_CODE_LETTERS) for _ in range(PLATE_CODE_LENGTH)),
        samples=samples or [Sample(name=name) for name in problem.model.people],
    )


def _apply_inputs(history: PlateHistory, arguments: Namespace) -> tuple[PlateHistory, list[Entry], list[str]]:
    """Return `history` after --pools and then --results, the new entries, and a message for each."""
    model, entries, messages = history.problem.model, list[Entry](), []
    number = len(history.completed) + 1
    results = read_results(arguments.results, arguments.ct_cutoff) if arguments.results else {}
    if arguments.pools:
        pools = read_pools(arguments.pools, model.people, [assay.name for assay in model.assays])
        replaced_names = [pool.name for pool in history.pending]
        with _prefix_errors(f"{arguments.pools}:"):
            history.check_new_pools(pools)
            if max(match_names(list(results), replaced_names), default=-1) >= 0:
                raise InputError(f"Round {number} awaits {arguments.results}. Give that first, and then these pools.")
            entries.append(RoundEntry(pools=pools))
            history = history.apply_entry(entries[-1])
        replacement = ", in place of its earlier pools" * bool(replaced_names)
        messages.append(f"Recorded {len(pools):,} pools from {arguments.pools} as round {number}{replacement}.")
    if results or (arguments.results and history.pending):
        with _prefix_errors(f"{arguments.results}:"):
            entries.append(history.match_results(results, arguments.results, arguments.ct_cutoff))
            history = history.apply_entry(entries[-1])
        counts = Counter(results.values())
        totals = ", ".join(f"{counts[result]:,} {result}" for result in ("positive", "negative", "failed"))
        messages.append(f"Recorded the results of round {number} from {arguments.results}: {totals}.")
    return history, entries, messages


def _format_calls(history: PlateHistory) -> tuple[str, str]:
    """Return the CSV of the calls in `history`, and their summary."""
    if not history.completed:
        raise InputError("--calls needs the results of a round. Give them with --results.")
    table = build_calls(history)
    positives, doubtful = ([row[0] for row in table.cells if word in row[1:4]] for word in ("positive", "yes"))
    groups = {"positive": positives, "in doubt": doubtful}
    parts = (
        f"{len(names):,} {label}" + f" ({format_names(names, 12)})" * bool(names) for label, names in groups.items()
    )
    return to_csv(table), f"Calls after round {len(history.completed)}: {', and '.join(parts)}."


def _write_files(log: LogFile, header: Header, entries: list[Entry], outputs: dict[Path, str]) -> None:
    """Write `outputs`, and append `entries` to `log`. No file is replaced, and a failure removes the new outputs."""
    for path, text in outputs.items():
        if path.is_dir() or (path.is_file() and path.read_bytes().replace(b"\r\n", b"\n") not in (b"", text.encode())):
            raise InputError(f"{path} exists, so it is not replaced. Move it, or choose another output path.")
    new_paths = [path for path in (*outputs, log.path) if not path.exists()]
    log.append_entries(header.model_dump(), [])  # the outputs depend on the plate's code
    try:
        for path, text in outputs.items():
            write_text(path, text)
        log.append_entries({}, [entry.model_dump() for entry in entries])
    except InputError, OSError:
        for path in filter(Path.is_file, new_paths):
            path.unlink()
        raise


def _describe_next_step(history: PlateHistory, proposal: list[Pool], arguments: Namespace) -> str:
    command, max_rounds = f"ahtenv advise --log {quote(str(arguments.log))}", history.problem.model.max_rounds
    if not (pools := history.pending or proposal):
        reason = (
            f"is allowed by {history.format_limits()}"
            if history.is_finished
            else "is needed: it would cost more than it saves"
        )
        return f"No further round {reason}. The calls are final." + f" Next: {command} --calls FILE" * (
            not arguments.calls
        )
    size = f"{len(pools):,} pools and {sum(len(pool.samples) for pool in pools):,} transfers"
    title = f"Round {len(history.completed) + 1} of at most {max_rounds}"
    if history.pending:
        return f"{title} has {size}. Next: {command} --results FILE"
    return f"{title} is recommended, with {size}. Next: {command} --worklist FILE"


@contextmanager
def _prefix_errors(prefix: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{prefix} {error}") from None
