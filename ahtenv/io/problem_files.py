"""Problems in TOML and JSON files."""

import json
import tomllib
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

lazy import tomli_w

from ..core.errors import InputError
from ..core.validation import MAX_DEPTH, check_depth
from ..registry import make_problem
lazy from ..problem import Problem
lazy from .problem_schema import ProblemFile


def load_problem(path: str | PathLike[str], /, **overrides: Any) -> Problem:
    """Return the problem in the TOML or JSON file at `path`, with `overrides` replacing its env arguments.

    Tables may be keyed by name. Raises `InputError` that names the file and the invalid key.
    """
    file = Path(path)
    content = read_problem_file(file)
    with _attribute_errors(file):
        return make_problem(content.env, **content.build_arguments(file.parent, overrides))


def read_problem_file(file: Path) -> ProblemFile:
    """Parse `file` and validate its schema, without building the problem. Raises `InputError`."""
    parse_text = tomllib.loads if is_toml(file) else partial(json.loads, object_pairs_hook=_build_object)
    with _attribute_errors(file):
        text = file.read_text(encoding="utf-8-sig")
        try:
            content = parse_text(text)
        except RecursionError:
            raise InputError(f"A value is nested more than {MAX_DEPTH} levels deep.") from None
        for key, value in content.items() if isinstance(content, dict) else ():
            check_depth(key, value)
        return ProblemFile.from_content(content)


def is_toml(file: Path) -> bool:
    """Whether the suffix of `file` is .toml rather than .json. Raises `InputError` for any other."""
    if file.suffix.lower() not in (".toml", ".json"):
        raise InputError(f"{file}: a problem file must end in .toml or .json.")
    return file.suffix.lower() == ".toml"


def format_toml(content: Mapping[str, Any]) -> str:
    """Return `content` as TOML with each flat array on one line, so that a likelihood table reads as a table."""
    # tomli-w writes one array item per line. It escapes newlines in strings, so these patterns cannot match in one.
    return tomli_w.dumps(content, indent=1).replace("[\n ", "[").replace(",\n]", "]").replace(",\n ", ", ")


def _build_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Return a JSON object in which, as in TOML, a key cannot appear twice."""
    if repeated := [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]:
        raise InputError(f"The key {repeated[0]!r} appears twice in one table.")
    return dict(pairs)


@contextmanager
def _attribute_errors(file: Path) -> Iterator[None]:
    """Convert I/O and value errors to an `InputError` that names `file`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    except ValueError as error:
        raise InputError(f"{file}: {error}") from None
