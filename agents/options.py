"""Parsing `key=value` command-line options."""

import ast
import json
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from ahtenv import InputError


def parse_options(pairs: Iterable[str]) -> dict[str, Any]:
    """Parse `pairs`. A value is JSON, a Python literal or else a string. Raises `InputError` for a malformed pair."""
    options: dict[str, Any] = {}
    for pair in pairs:
        key, equals, text = (part.strip() for part in pair.partition("="))
        if not (key and equals):
            raise InputError(f"Expected key=value, not {pair!r}.")
        if key in options:
            raise InputError(f"{key} is given twice.")
        options[key] = _parse_value(key, text)
    return options


def parse_value_list(key: str, value: Any) -> list[Any]:
    """Return the `value` of option `key` as a list. It may be a sequence, a comma-separated string or a scalar."""
    if not isinstance(value, str):
        return list(value) if isinstance(value, list | tuple) else [value]
    if value.startswith("{"):  # JSON objects contain commas
        return list(_parse_value(key, f"[{value}]"))
    return [_parse_value(key, part.strip()) for part in value.split(",")]


def _parse_value(key: str, text: str) -> Any:
    with suppress(json.JSONDecodeError):
        return json.loads(text)
    try:
        return ast.literal_eval(text)  # .5, 1_000, True, ['a', 'b']
    except ValueError, SyntaxError:
        if text.startswith("["):
            raise InputError(f'{key}={text} is not a valid list. Write it as [0.5, 0.5] or ["a", "b"].') from None
        return text
