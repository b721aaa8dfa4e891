"""Validation of user input. Each `check_` function raises an `InputError` that gives the parameter's `name`."""

import reprlib
from collections import Counter
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from itertools import chain
from math import inf, isfinite, prod
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import InputError

MAX_DEPTH = 16  # of nested lists and dicts
MAX_ENTRIES = 1 << 24
MAX_STEPS = 1_000_000
SUM_TOLERANCE = 1e-5  # allows float32, and thirds written to six decimals

_format_value = reprlib.Repr(maxlevel=3, maxlist=12, maxtuple=12, maxstring=120, maxother=120).repr


def make_unknown_error(kind: str, name: object, choices: Iterable[str]) -> InputError:
    """Return the error for a `name` of this `kind` that is not in `choices`. It suggests the closest match."""
    by_lowercase = {choice.lower(): choice for choice in choices}
    text = name if isinstance(name, str) else _format_value(name)
    matches = get_close_matches(text.lower(), by_lowercase, n=1)
    hint = f" Did you mean {by_lowercase[matches[0]]!r}?" if matches else ""
    listing = ", ".join(by_lowercase.values()) or "none"
    return InputError(f"Unknown {kind} {_format_value(name)}.{hint} Choices: {listing}.")


def check_choice(name: str, value: object, choices: Iterable[str]) -> str:
    """Return `value`, which must be one of the strings in `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise make_unknown_error(name, value, choices)
    return value


def find_name_index(name: str, text: str, choices: Sequence[str]) -> int:
    """Return the index of `text` in `choices`: an exact match, else a unique one ignoring case and outer spaces."""
    if text in choices:
        return choices.index(text)
    folded = text.strip().casefold()
    matches = [index for index, item in enumerate(choices) if item.strip().casefold() == folded]
    if len(matches) != 1:
        raise make_unknown_error(name, text, choices)
    return matches[0]


def check_number(name: str, value: object, low: float = -inf, high: float = inf) -> float:
    """Return `value` as a finite float in [`low`, `high`]."""
    if isinstance(value, int) and value.bit_length() > 1000:
        raise InputError(f"{name} is too large to convert to a float.")
    if isinstance(value, bool) or not isinstance(value, Real) or not isfinite(value):
        raise InputError(f"{name} must be a finite number, not {_format_value(value)}.")
    if not low <= float(value) <= high:
        limits = f"at least {low:,}" if high == inf else f"from {low:,} to {high:,}"
        raise InputError(f"{name} must be {limits}, not {value}.")
    return float(value)


def check_positive(name: str, value: object) -> float:
    """Return `value` as a finite float above 0."""
    if (result := check_number(name, value)) <= 0:
        raise InputError(f"{name} must be above 0, not {value}.")
    return result


def check_integer(name: str, value: Any, low: int = 1, high: float = inf) -> int:
    """Return `value` as an int in [`low`, `high`]."""
    if not check_number(name, value, low, high).is_integer():
        raise InputError(f"{name} must be a whole number, not {value}.")
    return int(value)


def check_size(name: str, *shape: int) -> None:
    """Check, before it is allocated, that an array of `shape` has at most `MAX_ENTRIES` entries."""
    if prod(shape) > MAX_ENTRIES:
        dimensions = " × ".join(f"{length:,}" for length in shape)
        raise InputError(f"{name} is too large: {dimensions} entries, and the limit is {MAX_ENTRIES:,}.")


def check_depth(name: str, value: object) -> None:
    """Raise `InputError` if `value` has lists or dicts nested more than `MAX_DEPTH` levels deep."""
    level: list[Any] = [value]
    for _ in range(MAX_DEPTH + 1):
        if {list, dict}.isdisjoint(map(type, level)):
            return
        containers = (item for item in level if type(item) in (list, dict))
        level = list(chain.from_iterable(item.values() if type(item) is dict else item for item in containers))
    raise InputError(f"{name} is nested more than {MAX_DEPTH} levels deep.")


def check_array(name: str, value: Any, **axes: int | None) -> NDArray[np.float64]:
    """Return a float64 copy of `value`, with finite entries and the lengths in `axes` (None for any length)."""
    layout = name + "".join(f"[{axis}]" for axis in axes)
    shape = _infer_shape(name, value)
    check_size(name, *shape)
    if not shape and axes:
        is_named = isinstance(value, str | dict)
        hint = " Files and tables of names go in a problem file that lists the names." if is_named else ""
        raise InputError(f"{name} must be a list laid out as {layout}, not {_format_value(value)}.{hint}")
    if len(shape) != len(axes) or 0 in shape:
        raise InputError(f"{name} must be laid out as {layout}, but its shape is {shape}.")
    for (axis, expected), length in zip(axes.items(), shape, strict=True):
        if expected not in (None, length):
            raise InputError(f"{layout} needs one entry per {axis}: expected {expected}, found {length}.")
    try:
        result = np.array(value, dtype=np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(_describe_invalid_entry(name, value, shape) or f"{name}: {error}") from None
    check_entries(name, result, np.isfinite(result), "must be a finite number, not NaN or infinite")
    return result


def check_broadcast(name: str, value: Any, **axes: int) -> NDArray[np.float64]:
    """Return `check_array` of `value`, or a scalar `value` broadcast to the lengths in `axes`."""
    if np.isscalar(value):
        return np.full(tuple(axes.values()), check_number(name, value))
    return check_array(name, value, **axes)


def check_entries(name: str, values: NDArray[Any], is_valid: NDArray[np.bool_], rule: str) -> None:
    """Raise for the first entry of `values` where `is_valid` is False. `rule` ends the message."""
    if not is_valid.all():
        index = np.unravel_index(is_valid.argmin(), is_valid.shape)
        raise InputError(f"{_format_entry(name, index)} is {values[index]}, but {rule}.")


def check_nonnegative(name: str, value: Any, **axes: int | None) -> NDArray[np.float64]:
    """Return `check_array` of `value` and `axes`. No entry may be negative."""
    result = check_array(name, value, **axes)
    check_entries(name, result, result >= 0, "cannot be negative")
    return result


def check_distribution(name: str, value: Any, **axes: int | None) -> NDArray[np.float64]:
    """Return `check_nonnegative` of `value` and `axes`, renormalised. Its last axis must sum to 1."""
    result = check_nonnegative(name, value, **axes)
    sums = result.sum(axis=-1)
    errors = np.abs(sums - 1)
    if errors.max() > SUM_TOLERANCE:
        index = np.unravel_index((errors > SUM_TOLERANCE).argmax(), errors.shape)
        raise InputError(f"{_format_entry(name, index)} sums to {sums[index]:.7g}, but probabilities must sum to 1.")
    return result / sums[..., None]


def check_indices(name: str, value: Any, count: int) -> NDArray[np.int64]:
    """Return `value` as a flat int64 array with entries from 0 to `count` − 1."""
    array = np.asarray(value)
    if array.dtype.kind not in "iu":
        raise InputError(f"An {name} must be an integer from 0 to {count - 1}, not {_format_value(value)}.")
    result = array.astype(np.int64, copy=False).ravel()
    unsigned = result.view(np.uint64)  # a negative index wraps to above `count`
    if result.size and unsigned[unsigned.argmax()] >= count:
        invalid = result[(result < 0) | (result >= count)][0]
        raise InputError(f"The {name} {invalid} is out of range: it must be from 0 to {count - 1}.")
    return result


def check_names(name: str, value: Any, default: Sequence[str]) -> tuple[str, ...]:
    """Return `value` as distinct, printable names, as many as in `default`, or `default` if `value` is None."""
    if value is None:
        return tuple(default)
    if not _is_list(value) or len(value) != len(default):
        raise InputError(f"{name} must be a list of {len(default)} names, not {_format_value(value)}.")
    result = tuple(str(item) for item in value)
    if repeated := [item for item, count in Counter(result).items() if count > 1]:
        raise InputError(f"{name} must differ, but {repeated[0]!r} appears more than once.")
    if unprintable := [item for item in result if not item.strip() or any(c < " " for c in item)]:
        raise InputError(f"{name} cannot be blank or contain control characters: {unprintable[0]!r}.")
    return result


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | range) or len(getattr(value, "shape", ())) > 0


def _infer_shape(name: str, value: Any) -> tuple[int, ...]:
    """Return the shape implied by the first entry at each depth, without reading the other entries."""
    shape: list[int] = []
    while isinstance(value, list | tuple | range):
        if len(shape) == MAX_DEPTH:
            raise InputError(f"{name} is nested more than {MAX_DEPTH} levels deep.")
        shape.append(len(value))
        value = value[0] if value else None
    return (*shape, *getattr(value, "shape", ()))


def _describe_invalid_entry(name: str, value: Any, shape: tuple[int, ...]) -> str | None:
    if not shape:
        return None if isinstance(value, Real) else f"{name} is {_format_value(value)}, but must be a number."
    if not _is_list(value) or len(value) != shape[0]:
        description = f"has length {len(value)}" if _is_list(value) else f"is {_format_value(value)}"
        return f"The table is ragged: {name} {description}, but the first entry at that depth has length {shape[0]}."
    messages = (_describe_invalid_entry(f"{name}[{index}]", item, shape[1:]) for index, item in enumerate(value))
    return next(filter(None, messages), None)


def _format_entry(name: str, index: Iterable[Any]) -> str:
    return name + "".join(f"[{i}]" for i in index)
