"""The advisor for instruments and scripts: one JSON request on each input line, and one reply for each."""

import json
import sys
from typing import Any

from ahtenv import InputError
from ahtenv.advisor.advisor import Advisor
from ahtenv.core.validation import check_choice

from ..files import to_json

PROTOCOL_VERSION = 1
REQUEST_KEYS = ("outcome", "experiment", "action", "command")
COMMANDS = ("undo", "stop", "status", "quit")
DECISION_KEYS = ("decision", "decision_value", "error_probability", "expected_loss")


class NoExperimentError(InputError):
    """An outcome arrived when the decision was due. No correction is possible, so none is required."""


def serve_requests(advisor: Advisor, header: dict[str, Any]) -> None:
    """Send `header` with the status of `advisor`, then reply to requests until "stop", "quit" or the end of stdin.

    A refused request is corrected by an accepted outcome for the same experiment, or by any accepted step if it
    named no usable one. Raises `InputError`, without a decision, if one is uncorrected at "stop" or at the end.
    """
    refusals: dict[int | None, int] = {}  # the first uncorrected line number, by experiment

    def send_status(**fields: Any) -> None:
        reply = _get_status(advisor) | fields
        sys.stdout.buffer.write(to_json(reply, None).encode(errors="backslashreplace") + b"\n")
        sys.stdout.flush()

    send_status(version=PROTOCOL_VERSION, **header)
    for line_number, line in enumerate(sys.stdin.buffer, 1):
        if not line.strip():
            continue
        index = None
        try:
            request = _parse_request(line)
            if "command" not in request:
                action = _get_action(advisor, request)
                index = advisor.find_action(action)
            command = "stop" if index == len(advisor.problem.model.experiments) else request.get("command")
            if command == "stop" and refusals:
                send_status(error=f"{_format_refusals(refusals)} No decision was made.", **dict.fromkeys(DECISION_KEYS))
                break
            if command is None:
                advisor.observe_strictly(action, request["outcome"])
            elif command in ("undo", "stop"):
                getattr(advisor, command)()
        except (InputError, OSError) as error:
            if not isinstance(error, NoExperimentError):
                refusals.setdefault(None if index is None or advisor.is_used(index) else index, line_number)
            send_status(error=str(error))
            continue
        send_status()
        if request.get("command") in ("stop", "quit"):
            return
        if command != "status":
            refusals = {
                experiment: number for experiment, number in refusals.items() if experiment not in (None, index)
            }
    if refusals:
        raise InputError(_format_refusals(refusals))


def _get_status(advisor: Advisor) -> dict[str, Any]:
    marginals, verdict = advisor.problem.model.marginals(advisor.state)[0], advisor.verdict()
    options = [option._asdict() for option in advisor.options()]
    return {
        "step": advisor.experiment_count,
        **({} if advisor.round_count is None else {"rounds": advisor.round_count}),
        "cost": advisor.cost,
        "done": advisor.done,
        "belief": dict(zip(advisor.problem.codec.marginal_names, marginals.tolist(), strict=True)),
        "recommended": None if advisor.is_decision_due else options.pop(0),
        "alternatives": options,
        "decision": verdict.description,
        "decision_value": verdict.decision,
        "error_probability": verdict.error_probability,
        "expected_loss": verdict.expected_loss,
    }


def _format_refusals(refusals: dict[int | None, int]) -> str:
    return f"Refused and not corrected: line(s) {', '.join(map(str, sorted(refusals.values())))}."


def _get_action(advisor: Advisor, request: dict[str, Any]) -> int | str:
    """Return the experiment whose outcome `request` reports: the one that it names, or else the recommended one."""
    if advisor.done:
        raise NoExperimentError('The experiments have ended. Send the command "stop" or "undo".')
    if "outcome" not in request or len(request) > 2:
        raise InputError('Send "outcome" (null if it is missing), alone or with one of "experiment" and "action".')
    action = request.get("action", request.get("experiment"))
    if isinstance(action, list | dict):
        raise InputError(f"An experiment is a name or an index, not {action!r}.")
    if action is None and advisor.is_decision_due:
        raise NoExperimentError('No experiment is recommended. Name one with "experiment", or send the command "stop".')
    return advisor.problem.actions[advisor.recommend()] if action is None else action


def _parse_request(line: bytes) -> dict[str, Any]:
    """Return the request in `line`. Raises `InputError` if it is malformed."""
    try:
        request = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise InputError(f"The line is not JSON: {error}.") from None
    if not isinstance(request, dict):
        raise InputError('Send an object, such as {"outcome": "positive"}.')
    for key in request:
        check_choice("key", key, REQUEST_KEYS)
    if "command" in request:
        if len(request) > 1:
            raise InputError('Send "command" without "outcome", "experiment" or "action".')
        check_choice("command", request["command"], COMMANDS)
    return request
