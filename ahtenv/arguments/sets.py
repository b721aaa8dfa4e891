"""Sets of numbered items, such as bins or components, as arguments and as names."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.arrays import Ints
from ..core.errors import InputError
from ..core.validation import check_array, check_entries, check_size


def build_membership_matrix(name: str, sets: Any, count: int, first: int = 0) -> Ints:
    """Return (K, `count`) indicators for the argument `name`: K `sets`, which list items numbered from `first`."""
    if not isinstance(sets, Sequence | np.ndarray) or not len(sets):
        raise InputError(f"{name} must be a name, or a list of lists of numbers, not {sets!r}.")
    check_size(name, len(sets), count, 2)
    matrix, last = np.zeros((len(sets), count), np.int8), first + count - 1
    for row, members in enumerate(sets):
        numbers = check_array(f"{name}[{row}]", members, member=None)
        is_valid = (numbers % 1 == 0) & (first <= numbers) & (numbers <= last)
        check_entries(f"{name}[{row}]", numbers, is_valid, f"must be a whole number from {first} to {last}")
        matrix[row, numbers.astype(np.int64) - first] = 1
    return matrix


def format_set(noun: str, members: Ints) -> str:
    """Return ascending `members` as text such as "bin 3" or "bins 0-7, 12", where `noun` is "bin"."""
    runs = np.split(members, np.flatnonzero(np.diff(members) > 1) + 1)
    spans = ", ".join(str(run[0]) + f"-{run[-1]}" * (len(run) > 1) for run in runs)
    return f"{noun}{'s' * (len(members) > 1)} {spans}"
