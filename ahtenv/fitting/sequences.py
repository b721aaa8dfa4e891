"""Ordering a sheet's rows in time, and splitting them into sequences."""

import re
import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..core.arrays import Bools, Floats, Ints
from ..core.errors import InputError
from ..io.problem_schema import Layout
from ..io.sheets import Sheet
from .times import parse_time_column

MAX_GAP = 5  # in median steps; a weekend with a holiday in a daily log is shorter


def find_sequences(sheet: Sheet, layout: Layout) -> tuple[Ints, Ints]:
    """Return an (n,) order of the rows of `sheet` by sequence and time, and the (n,) sequence indices in that order.

    A sequence ends where `layout.sequence` changes, where the time restarts, and at a gap above `MAX_GAP`.
    Raises `InputError` if the times have no usable order.
    """
    groups = _encode_groups(sheet, layout.sequence)
    if not layout.time:
        rows = np.argsort(groups, kind="stable")
        return rows, groups[rows] if layout.sequence else rows
    times = parse_time_column(sheet, sheet.find_column(layout.time), groups)
    order = _order_by_time(times, groups)
    if order is None:
        raise InputError(
            f"{sheet.path}: the times in {layout.time!r} repeat and are out of order. Name the column that "
            "identifies the sequences, with --sequence, or add the date to times that cross midnight."
        )
    steps = np.diff(times[order])
    is_start = (steps < 0) | (np.diff(groups[order]) != 0)
    return order, np.append(0, (is_start | _find_gaps(steps, is_start)).cumsum())


def _encode_groups(sheet: Sheet, names: Sequence[str]) -> Ints:
    """Return (n,) indices that are equal for rows that agree in all the columns `names`."""
    groups = np.zeros(len(sheet), np.int64)
    for name in names:
        codes, labels = sheet.parse_labels(sheet.find_column(name))
        if rounded_id := next((label for label in labels if re.fullmatch(r"[\d.]+e\+\d+", label)), None):
            warnings.warn(
                f"{sheet.path}: ids in {name!r} are rounded, as in {rounded_id}, so different ids may be equal. "
                "Save that column as text.",
                stacklevel=2,
            )
        groups = pd.factorize(groups * (len(sheet) + 1) + codes + 1)[0]
    return groups


def _order_by_time(times: Floats, groups: Ints) -> Ints | None:
    """Return the sorted order, or the file's order if the time restarts in a group. None if neither is usable."""
    by_time, by_line = np.lexsort([times, groups]), np.argsort(groups, kind="stable")
    is_within_group = np.diff(groups[by_line]) == 0
    sorted_steps, file_steps = np.diff(times[by_time])[is_within_group], np.diff(times[by_line])[is_within_group]
    if sorted_steps.all() and _measure_regularity(sorted_steps) >= _measure_regularity(file_steps) - 0.2:
        return by_time
    if (file_steps < 0).sum() > (file_steps > 0).sum():  # newest first
        by_line, file_steps = np.lexsort([-np.arange(len(times)), groups]), -file_steps
    if 4 * (file_steps < 0).sum() <= len(times) - 1:
        return by_line
    return by_time if np.count_nonzero(sorted_steps) > 0.95 * len(sorted_steps) else None


def _measure_regularity(steps: Floats) -> float:
    """Return the fraction of `steps` within 25% of their median."""
    return float(np.isclose(steps, np.median(steps), rtol=0.25, atol=0).mean()) if len(steps) else 1.0


def _find_gaps(steps: Floats, is_start: Bools) -> Bools:
    """Whether each step is above `MAX_GAP` times the median positive step since the latest of `is_start`."""
    positive_steps = pd.Series(steps).where((steps > 0) & ~is_start)
    medians = positive_steps.groupby(is_start.cumsum()).transform("quantile", 0.5, interpolation="lower")
    return steps > MAX_GAP * medians.to_numpy()
