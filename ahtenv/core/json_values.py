"""Conversion of values to JSON types."""

import os
from decimal import Decimal
from fractions import Fraction
from typing import Any


def to_json_value(value: Any) -> Any:
    """The `default` for `json.dumps`: convert an array, data frame, number or path. Raises `TypeError` otherwise."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if hasattr(value, "to_numpy"):
        return value.to_numpy()
    if isinstance(value, range):
        return list(value)
    return float(value) if isinstance(value, Decimal | Fraction) else os.fspath(value)


def to_stable_json_value(value: Any) -> Any:
    """A `default` for `json.dumps` that accepts any value. Stored digests depend on it, so it cannot change.

    A function is represented by its name, which unlike its address is the same in every process.
    """
    if hasattr(value, "tolist"):
        return value.tolist()
    return getattr(value, "__qualname__", None) or str(value)
