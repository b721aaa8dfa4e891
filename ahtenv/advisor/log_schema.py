"""The schema of an advisor log's entries. Import it lazily: pydantic is slow to import."""

import json
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from ..core.errors import InputError


class _ResultEntry(BaseModel, strict=True):
    event: Literal["result"]
    action: int | str
    outcome: int | float | list[int | float] | None  # None is a missing result


class _CommandEntry(BaseModel, strict=True):
    event: Literal["undo", "stop"]


type Entry = Annotated[_ResultEntry | _CommandEntry, Field(discriminator="event")]
_ADAPTER: TypeAdapter[Entry] = TypeAdapter(Entry)


def parse_entry(line: bytes, adapter: TypeAdapter[Any] = _ADAPTER) -> Any:
    """Return the entry in `line`: by default an `Entry`. Raises `InputError` that names the first invalid key."""
    try:
        return adapter.validate_python(json.loads(line))
    except ValidationError as errors:
        error = errors.errors()[0]
        raise InputError("".join(f"{key}: " for key in error["loc"][1:2]) + f"{error['msg']}.") from None
    except ValueError, RecursionError:
        raise InputError("It is not JSON.") from None
