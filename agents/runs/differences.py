"""Describing the differences between two problems."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np


def find_differences(old: Any, new: Any, name: str = "") -> Iterator[str]:
    """Yield a message for each nested field in which `old` and `new` differ. Skips fields with `compare=False`."""
    if is_dataclass(old) or is_dataclass(new):
        if type(old) is not type(new):
            yield f"the {name} was {type(old).__name__}, and is now {type(new).__name__}"
            return
        for field in fields(old):
            if field.compare:
                yield from find_differences(getattr(old, field.name), getattr(new, field.name), field.name)
        return
    old, new = np.asarray(old), np.asarray(new)
    if old.shape != new.shape:
        yield f"{name} had shape {old.shape}, and now has {new.shape}"
        return
    is_float = old.dtype.kind == new.dtype.kind == "f"
    is_equal = np.isclose(old, new, rtol=1e-6, atol=0) if is_float else np.equal(old.astype(object), new)
    if not np.all(is_equal):
        index = np.unravel_index(np.argmin(is_equal), old.shape)
        yield f"{name}{''.join(f'[{i}]' for i in index)} was {old[index]}, and is now {new[index]}"
