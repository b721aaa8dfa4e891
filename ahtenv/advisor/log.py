"""An advisor's steps on disk, as JSON lines: a header, then one line for each result, undo or stop."""

import json
import os
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from typing import Any

from ..core.errors import InputError
from ..core.json_values import to_json_value, to_stable_json_value
from ..problem import Problem
from ..registry import SHARED_ARGUMENTS

LOG_VERSION = 1
WORKFLOW_VERSION = 2  # of a log that a family's file workflow writes, whose header holds the whole problem
_HEADER_PREFIX = b'{"log": "ahtenv advisor"'
_OPTIONAL_ARGUMENTS = ("max_error", "max_rounds", "max_pools_per_sample")  # in the digest unless they are None


class LogFile:
    """The append-only JSON lines at `path`. The first append creates the file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._content = b""  # of the file, as last read or written

    def read_lines(self) -> tuple[dict[str, Any], list[bytes]]:
        """Return the header, or {} if there is none yet, and the complete lines after it.

        Raises `InputError` unless the file is absent, empty or an advisor's log of a known version.
        """
        if self.path.exists() and not self.path.is_file():
            raise InputError(f"{self.path} is not a regular file, so it cannot be an advisor's log.")
        self._content = self.path.read_bytes() if self.path.exists() else b""
        if not _HEADER_PREFIX.startswith(self._content[: len(_HEADER_PREFIX)]):
            raise InputError(f"{self.path} is not an advisor's log. Choose another file.")
        if not (lines := _drop_incomplete_line(self._content).splitlines()):
            return {}, []
        try:
            header = json.loads(lines[0])
        except ValueError, RecursionError:
            raise InputError(f"{self.path}, line 1 is damaged: the header is not JSON.") from None
        if (version := header.get("version")) not in (LOG_VERSION, WORKFLOW_VERSION):
            raise InputError(f"{self.path} has version {version!r}, and this release reads versions 1 and 2.")
        return header, lines[1:]

    def append_entries(self, header: dict[str, Any], entries: list[dict[str, Any]]) -> None:
        """Append `entries` with a timestamp, after `header` if the log has none, and fsync.

        Raises `InputError` if another process changed the file.
        """
        committed, time = _drop_incomplete_line(self._content), datetime.now(UTC).isoformat(timespec="seconds")
        records = [{"log": "ahtenv advisor", **header}] * (not committed) + [
            entry | {"time": time} for entry in entries
        ]
        if not records:
            return
        text = "".join(json.dumps(record, ensure_ascii=False, default=to_json_value) + "\n" for record in records)
        if committed and not committed.endswith(b"\n"):
            text = "\n" + text
        data = text.encode(errors="backslashreplace")
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("ab", buffering=0) as file:
            if file.tell() != len(self._content):
                raise InputError(f"Another process has changed {self.path}. Reopen the log to resume from there.")
            file.truncate(len(committed))
            self._content = committed
            try:
                if file.write(data) < len(data):
                    raise OSError(f"{self.path}: the disk is full")
                os.fsync(file.fileno())
            except OSError:
                file.truncate(len(committed))
                raise
        self._content += data


class AdvisorLog(LogFile):
    """The log of an `Advisor` on `problem`, at `path`."""

    def __init__(self, path: Path, problem: Problem) -> None:
        super().__init__(path)
        arguments = {  # the shared arguments that are not optional do not affect the advice
            name: value
            for name, value in problem.arguments.items()
            if (value is not None if name in _OPTIONAL_ARGUMENTS else name not in SHARED_ARGUMENTS)
        }
        identity = json.dumps([problem.env, problem.actions, arguments], sort_keys=True, default=to_stable_json_value)
        self._digest = sha256(identity.encode()).hexdigest()[:16]
        self._header = {"version": LOG_VERSION, "env": problem.env, "problem": self._digest}

    def matches_problem(self) -> bool:
        """Return whether the file's header holds the digest of this problem."""
        with self.path.open("rb") as file:
            return f'"{self._digest}"'.encode() in file.readline()

    def read_entries(self) -> list[bytes]:
        """Return the complete lines after the header. Raises `InputError` unless the file is this problem's log."""
        header, lines = self.read_lines()
        if header.get("version") == WORKFLOW_VERSION:
            raise InputError(f"{self.path} has version 2: it logs rounds of files. Continue it with `ahtenv advise`.")
        if header and header.get("problem") != self._digest:
            raise InputError(f"{self.path} logs a different problem ({header.get('env')}). Choose another file.")
        return lines

    def append_entry(self, entry: dict[str, Any]) -> None:
        """Append `entry`, as `append_entries` does."""
        self.append_entries(self._header, [entry])


def _drop_incomplete_line(content: bytes) -> bytes:
    """Return `content` without its last line if that is partly written, since its step was never acknowledged."""
    line_start = content.rfind(b"\n") + 1
    try:
        json.loads(content[line_start:])
    except ValueError, RecursionError:
        return content[:line_start]
    return content
