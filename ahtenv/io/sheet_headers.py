"""Classification of a sheet's rows: the header, its repetitions, a row of units and a row of totals."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..core.arrays import Array, Floats
from ..core.cells import fold_text, is_missing, parse_by_decimal_mark, parse_number

PREVIEW_ROW_COUNT = 60  # the rows that are searched for the separator and the header

_NUMERIC = re.compile(r"[-+−<>≤≥=$€£¥₹.,\s]*\d[^a-z]*([et][^a-z]+z?)?", re.I)  # a number, a limit or a timestamp


def find_header(cells: Array, expected_names: Sequence[str]) -> int:
    """Return the index of the first full row of `cells`, preferring one that has any of `expected_names`."""
    rows = [[fold_text(cell) for cell in row] for row in cells[:PREVIEW_ROW_COUNT]]
    counts, expected = [sum(map(bool, row)) for row in rows], set(map(fold_text, expected_names))
    full_rows = [index for index, count in enumerate(counts) if 2 * count > max(counts)] or [0]
    return next((index for index in full_rows if expected.intersection(rows[index])), full_rows[0])


def is_data_row(header: Array, body: Array, expected_names: Sequence[str]) -> bool:
    """Whether `header` is a row of data: it holds numbers, and its names recur as values in `body`."""
    keys, expected = [fold_text(cell) for cell in header], set(map(fold_text, expected_names))
    numeric = [key for key in keys if _NUMERIC.fullmatch(key)]
    if len(numeric) > 2 and is_evenly_spaced(np.array([parse_number(key, ".") for key in numeric])):
        return False  # column indices or wavelengths
    if numeric and len(numeric) == sum(map(bool, keys)):
        return True
    if not numeric:
        body = body[:1000]
    recurring = {key for key, name, column in zip(keys, header, body.T, strict=True) if key and name in column}
    if not recurring or not recurring >= expected.intersection(keys):
        return False
    others = [key for key in keys if key and key not in recurring]
    return bool(numeric) or (len(keys) > 2 and len(others) <= 1 and all(key[-1].isdigit() for key in others))


def find_repeated_headers(header: Array, body: Array, column: int) -> dict[int, bool]:
    """Return the rows of `body` that are headers of concatenated files, and whether each equals `header`.

    Only rows that hold a column name in `column` are examined.
    """
    names = [_fold_name(cell) for cell in header]
    name_set = set(names) - {""}
    texts = {text for text in pd.unique(body[:, column]) if text.strip('\ufeff" ').casefold() in name_set}
    texts.add(header[column])
    candidates = np.flatnonzero(pd.Series(body[:, column], dtype=object).isin(texts))
    rows = {int(index): [_fold_name(cell) for cell in body[index]] for index in candidates}
    rows = {
        index: row
        for index, row in rows.items()
        if row == names
        or (2 * len(name_set.intersection(row)) > len(name_set) and not any(map(parse_by_decimal_mark, row)))
    }
    if rows:  # a column such as "smoker" may hold its name as a value
        columns = np.delete(body, list(rows), axis=0).T
        non_values = {key for key, name, cells in zip(names, header, columns, strict=True) if key and name not in cells}
        rows = {index: row for index, row in rows.items() if non_values.intersection(row)}
    return {index: row == names for index, row in rows.items()}


def has_units_row(header: Array, body: Array) -> bool:
    """Whether the first row of `body` holds no data, and holds text above a column of numbers or dates."""
    if any(map(parse_by_decimal_mark, body[0])):
        return False
    has_unit = set(map(fold_text, body[0])) <= {"", "-", "–"}  # a dash marks a quantity with no unit
    others = body[(body != body[0]).any(axis=1)]
    for name, cell, column in zip(header, body[0], others.T, strict=True):
        key = fold_text(cell)
        if is_missing(key) or key == fold_text(name):
            continue
        if cell in column:
            return False
        sample = [text for text in column[:PREVIEW_ROW_COUNT] if not is_missing(fold_text(text))]
        numeric_count = sum(bool(re.match(r"\W*\d", text)) for text in sample)
        has_unit |= numeric_count > max(4, len(sample) / 2) and not _NUMERIC.fullmatch(key)
    return has_unit


def has_totals_row(body: Array) -> bool:
    """Whether the last row of `body` begins with "Total" or "Sum", which is not a value elsewhere."""
    first_cell = next(filter(str.strip, body[-1]))
    return bool(re.fullmatch(r"(grand )?(total|sum)s?:?", fold_text(first_cell))) and first_cell not in body[:-1]


def is_evenly_spaced(labels: Floats) -> bool:
    """Whether the (n,) `labels` have equal non-zero steps, within 5%."""
    steps = np.diff(labels)
    return bool(len(steps) and steps[0] and np.allclose(steps, steps[0], rtol=0.05))


def _fold_name(cell: str) -> str:
    """A byte-order mark in the middle of a file keeps the CSV reader from removing a cell's quotes."""
    return fold_text(cell).strip('"')
