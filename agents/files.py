"""Writing files atomically, and without replacing a file that ahtenv did not write."""

import json
import logging
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count, filterfalse
from os.path import lexists
from pathlib import Path
from secrets import token_hex
from typing import Any

from ahtenv import InputError
from ahtenv.core.json_values import to_json_value

TEMPORARY_PREFIX = ".ahtenv-"


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which atomically replaces `path` if the block succeeds.

    A symbolic link is followed, and an existing file's permissions are kept.
    """
    if path.exists() and not path.is_file():  # a pipe or a device is written to, never replaced
        yield path
        return
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = target.with_name(f"{TEMPORARY_PREFIX}{token_hex(8)}{path.suffix}")
    try:
        yield temporary
        with suppress(FileNotFoundError):
            shutil.copymode(target, temporary)
        temporary.replace(target)
    except OSError as error:
        if error.errno and error.filename in (None, str(temporary)):
            error.filename = str(path)
        raise
    finally:
        temporary.unlink(missing_ok=True)


def to_json(content: Any, indent: int | None = 2) -> str:
    """Serialise `content`, with arrays as lists and paths as strings. Raises `ValueError` for NaN or infinity."""
    return json.dumps(content, default=to_json_value, indent=indent, ensure_ascii=False, allow_nan=False)


def write_text(path: Path, text: str) -> None:
    """Write `text` to `path` atomically, as UTF-8."""
    with write_atomically(path) as temporary:
        temporary.write_text(text, encoding="utf-8", errors="backslashreplace")


def read_previous_output[T](path: Path, parse: Callable[[str], T]) -> T | None:
    """Return `parse(text)` for the file that a write to `path` would replace; None if it is absent or empty.

    Raises `InputError` if `path` is a directory, or if `parse` rejects the text with a `ValueError`.
    """
    if path.is_dir():
        raise InputError(f"{path} is a directory. Choose another output path.")
    if not path.is_file() or not path.stat().st_size:
        return None
    try:
        return parse(path.read_text(encoding="utf-8"))
    except ValueError:
        raise InputError(
            f"{path} exists and is not an earlier output of this command, so it is not replaced. "
            "Move it, or choose another output path."
        ) from None


def generate_numbered_paths(path: Path) -> Iterator[Path]:
    """Yield NAME.1.SUFFIX, NAME.2.SUFFIX, … in the directory of `path`."""
    return (path.with_stem(f"{path.stem}.{number}") for number in count(1))


def archive_output(path: Path) -> None:
    """Rename `path`, which may hold other results, to its first unused numbered path: NAME.1.old for a directory."""
    pattern = path.with_name(f"{path.name}.old") if path.is_dir() else path
    archive = next(filterfalse(lexists, generate_numbered_paths(pattern)))
    path.rename(archive)
    logging.getLogger(__name__).warning("Renamed the earlier %s to %s.", path, archive)
