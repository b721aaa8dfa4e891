"""Suites: versioned lists of problems with their training budgets. The built-in ones are the TOML files here."""

import tomllib
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, ValidationError, model_validator

from ahtenv import InputError
from ahtenv.core.validation import make_unknown_error

from ...schemas import Schema

BUILT_IN_SUITES = ("quick", "full")
DIRECTORY = Path(str(files(__package__)))
_CAUSES = {  # by pydantic's type of error
    "extra_forbidden": "unknown key. An env's arguments go in its table, as arguments = { horizon = 10 }",
    "model_type": 'write each problem as a [[problems]] table, with env = "ID"',
    "literal_error": "this release reads format version 1. A suite's own version goes in its name",
}


class SuiteProblem(Schema, extra="forbid"):
    """A [[problems]] table. `total_timesteps` and `episodes` override the suite's."""

    name: str = ""  # for the report
    env: str | None = None
    file: str | None = None  # a problem file, relative to the suite's
    arguments: dict[str, Any] = Field(default_factory=dict)
    total_timesteps: int | None = Field(default=None, ge=1, strict=False)
    episodes: int | None = Field(default=None, ge=2)

    @model_validator(mode="after")
    def check_source(self) -> Self:
        """Raise `ValueError` unless exactly one of `env` and `file` is given."""
        if (self.env is None) == (self.file is None):
            raise ValueError("give either env or file")
        return self


class Suite(Schema, extra="forbid"):
    """The contents of a suite's file."""

    version: Literal[1] = 1  # of the format
    name: str = ""
    total_timesteps: int | None = Field(default=None, ge=1, strict=False)
    episodes: int | None = Field(default=None, ge=2)
    problems: list[SuiteProblem] = Field(min_length=1)


def load_suite(source: str | PathLike[str]) -> Suite:
    """Return the built-in suite `source`, or the one in that file, with every problem's fields filled in.

    Raises `InputError` that names the file and the invalid key.
    """
    path = DIRECTORY / f"{source}.toml" if source in BUILT_IN_SUITES else Path(source)
    if not path.suffix and not path.is_file():
        raise InputError(f"{make_unknown_error('suite', str(source), BUILT_IN_SUITES)} Your own is a TOML file.")
    try:
        suite = Suite.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    except ValidationError as errors:
        details = errors.errors()
        detail = next((each for each in details if each["type"] == "extra_forbidden"), details[0])
        key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in detail["loc"])[1:]
        cause = _CAUSES.get(detail["type"], detail["msg"].removeprefix("Value error, "))
        raise InputError(f"{path}: {key}: {cause}.") from None
    except ValueError as error:
        raise InputError(f"{path} is not valid UTF-8 TOML: {error}") from None
    suite.name = suite.name or path.stem
    for problem in suite.problems:
        problem.file = problem.file and str(path.parent / problem.file)
        problem.total_timesteps = problem.total_timesteps or suite.total_timesteps
        problem.episodes = problem.episodes or suite.episodes
    return suite
