"""Reading a problem's costs and likelihoods from spreadsheets."""

import re
import warnings
from collections.abc import Sequence
from os import PathLike
from typing import Any

import numpy as np

from ..core.arrays import Ints
from ..core.cells import MISSING_MARKERS, clean_text, fold_text, parse_by_decimal_mark
from ..core.errors import InputError
from ..core.validation import check_distribution
from .sheet_files import read_sheet
from .sheets import Sheet

COLUMN_NAMES = {
    "experiment": ("experiment", "test"),
    "hypothesis": ("hypothesis",),
    "outcome": ("outcome", "result"),
    "probability": ("probability", "likelihood", "p"),
}
NO_GROUP_MARKERS = MISSING_MARKERS | {"none"}


def read_costs(path: str | PathLike[str], tests: Sequence[str]) -> list[float]:
    """Return the cost of each of `tests`, from the rows at `path` that hold a name and a number. Others are skipped.

    Raises `InputError` if a cost is absent, duplicated or negative, or if the cost column is ambiguous.
    """
    sheet = read_sheet(path)
    rows, name_column, headers = _find_test_rows(sheet, tests)
    sheet, group_columns = sheet[rows], _find_group_columns(sheet, headers)
    columns = (index for index in range(sheet.cells.shape[1]) if index not in (name_column, *group_columns))
    numeric_columns = [
        index for index in columns if any(parse_by_decimal_mark(fold_text(cell)) for cell in sheet.cells[:, index])
    ]
    cost_columns = [index for index in numeric_columns if any(re.search("cost|price", row[index]) for row in headers)]
    if len(cost_columns := cost_columns if len(cost_columns) == 1 else numeric_columns) != 1:
        sheet.reject_uncalculated()
        raise InputError(f"{sheet.path} must have one column of numbers, or one that is headed 'cost'.")
    costs = sheet.parse_required_numbers(cost_columns[0])
    sheet.reject_cells(costs < 0, cost_columns[0], "cannot be negative")
    return costs.tolist()


def read_shared_costs(path: str | PathLike[str], tests: Sequence[str]) -> dict[str, dict[str, Any]]:
    """Return `shared_costs` for `tests`, from the columns "group" and "group_cost" of the costs file at `path`.

    A group's cost may be on any or all of its rows. Raises `InputError` if it is absent, inconsistent or negative.
    """
    sheet = read_sheet(path)
    rows, _, headers = _find_test_rows(sheet, tests)
    if not (columns := _find_group_columns(sheet, headers)):
        return {}
    group_column, cost_column = columns
    keys = np.array([key * (key not in NO_GROUP_MARKERS) for key in map(fold_text, sheet.cells[:, group_column])])
    is_member = np.isin(keys, keys[rows]) & (keys != "")  # a group's cost may be on the row of an unused test
    rows = np.append(rows, np.setdiff1d(np.flatnonzero(is_member), rows))
    sheet, keys = sheet[rows], keys[rows]
    names, costs = [clean_text(cell) for cell in sheet.cells[:, group_column]], sheet.parse_numbers(cost_column)
    sheet.reject_cells(costs < 0, cost_column, "cannot be negative")
    sheet.reject_cells((keys == "") & (costs > 0), cost_column, "is a group's cost, but its row names no group")
    groups = {}
    for key in dict.fromkeys(filter(None, keys[: len(tests)])):
        rows = np.flatnonzero(keys == key)
        if not len(given_costs := costs[rows][~np.isnan(costs[rows])]):
            raise InputError(f"{sheet.format_location(rows[0])}: the group {names[rows[0]]!r} has no group_cost.")
        is_different = (keys == key) & ~np.isnan(costs) & (costs != given_costs[0])
        sheet.reject_cells(is_different, cost_column, f"differs from this group's other cost, {given_costs[0]:g}")
        members = [tests[row] for row in rows.tolist() if row < len(tests)]
        groups[names[rows[0]]] = {"cost": float(given_costs[0]), "experiments": members}
    return groups


def _find_group_columns(sheet: Sheet, headers: Sequence[Sequence[str]]) -> tuple[int, ...]:
    """Return the indices of the columns "group" and "group_cost" in `headers`, or () if there is no group cost."""
    for header in headers:
        names = [re.sub(r"[\W_]", "", name) for name in header]
        if cost_columns := [index for index, name in enumerate(names) if re.match("group(cost|price)", name)]:
            if not (group_columns := [index for index, name in enumerate(names) if name in ("group", "groupname")]):
                raise InputError(f"{sheet.path} has a column 'group_cost', so it needs a column headed 'group'.")
            return group_columns[0], cost_columns[0]
    return ()


def _find_test_rows(sheet: Sheet, tests: Sequence[str]) -> tuple[Ints, int, list[list[str]]]:
    """Return the row index of each of `tests` in `sheet`, the index of the name column, and the folded headers."""
    expected_names = [fold_text(test) for test in tests]
    folded = np.vectorize(fold_text, otypes=[object])(sheet.cells)
    is_test_name = np.isin(folded, expected_names)
    if is_test_name.sum(axis=1).max() > is_test_name.sum(axis=0).max():
        raise InputError(f"{sheet.path} has the tests side by side. Give each a row: its name and its cost.")
    name_column = int(is_test_name.sum(axis=0).argmax())
    row_names = folded[:, name_column].tolist()
    if absent := [test for test, key in zip(tests, expected_names, strict=True) if key not in row_names]:
        others = ", ".join(repr(name) for name in row_names if name not in expected_names)
        raise InputError(
            f"{sheet.path} has no cost for {', '.join(map(repr, absent))}. "
            f"Its other rows are: {others or 'none'}. Add the cost, or exclude the test."
        )
    rows = np.array([row_names.index(key) for key in expected_names])
    headers = [row for row in folded[: rows.min()].tolist() if row[name_column]]  # a title fills only the first cell
    is_other = ~np.isin(np.arange(len(sheet)), rows)
    sheet.reject_cells(is_test_name[:, name_column] & is_other, name_column, "is listed twice")
    return rows, name_column, headers


def read_likelihoods(path: str | PathLike[str]) -> dict[str, dict[str, dict[str, float]]]:
    """Return P[experiment][hypothesis][outcome], by name, from `path`. Raises `InputError` for an invalid table.

    Whichever of "hypothesis" and "outcome" is not a column runs along the header. Where neither is, the
    header has the hypotheses, and each cell is the probability of a positive result.
    """
    sheet = read_sheet(path).apply_header(*COLUMN_NAMES["experiment"])
    header = [fold_text(name) for name in sheet.names]
    columns = {role: header.index(name) for role, names in COLUMN_NAMES.items() for name in names if name in header}
    if "experiment" not in columns:
        raise InputError(f"{sheet.path} needs a column headed 'experiment'. It has: {', '.join(sheet.names)}.")
    if "cost" in header:
        raise InputError(f"{sheet.path}: the column 'cost' belongs in a separate file, named by costs.")
    keys = {role: _read_names(sheet, index) for role, index in columns.items() if role != "probability"}
    header_role = next((role for role in ("hypothesis", "outcome") if role not in keys), None)
    value_columns = [index for index in range(len(header)) if index not in (columns[role] for role in keys)]
    if header_role is None:
        value_columns = [columns["probability"] if "probability" in columns else sheet.find_column("probability")]
    text_columns = [index for index in value_columns if _is_text_column(sheet, index)]
    if 0 < len(text_columns) < len(value_columns):
        listing = ", ".join(repr(sheet.names[index]) for index in text_columns)
        warnings.warn(f"{sheet.path}: columns with no numbers are left out: {listing}.", stacklevel=2)
        value_columns = [index for index in value_columns if index not in text_columns]

    table: dict[str, dict[str, dict[str, float]]] = {}
    for index in value_columns:
        probabilities = sheet.parse_numbers(index) if header_role == "outcome" else sheet.parse_required_numbers(index)
        is_invalid = (probabilities < 0) | (probabilities > 1)
        sheet.reject_cells(is_invalid, index, "is not a probability, from 0 to 1 or 0% to 100%")
        for row in np.flatnonzero(~np.isnan(probabilities)).tolist():
            key = {role: names[row] for role, names in keys.items()} | {str(header_role): sheet.names[index]}
            outcomes = table.setdefault(key["experiment"], {}).setdefault(key["hypothesis"], {})
            value = float(probabilities[row])
            entries = {key["outcome"]: value} if "outcome" in key else {"negative": 1 - value, "positive": value}
            if entries.keys() & outcomes:
                raise InputError(f"{sheet.format_location(row)} repeats an earlier row for {key['experiment']!r}.")
            outcomes |= entries
    for experiment, rows in table.items():
        for hypothesis, outcomes in rows.items():
            name = f"{sheet.path}: {experiment!r} under {hypothesis!r}"
            check_distribution(name, list(outcomes.values()), outcome=None)
    return table


def _is_text_column(sheet: Sheet, index: int) -> bool:
    column = sheet.parse_column(index)
    return bool(column.words) and bool(np.isnan(column.numbers).all())


def _read_names(sheet: Sheet, index: int) -> list[str]:
    """Return the names in column `index`, each as first spelled. An empty cell repeats the one above, as if merged."""
    names: list[str] = []
    spellings: dict[str, str] = {}
    for cell in map(clean_text, sheet.cells[:, index]):
        if not cell and not names:
            raise InputError(f"{sheet.format_location(0, index)} is empty.")
        names.append(spellings.setdefault(fold_text(cell), cell) if cell else names[-1])
    return names
