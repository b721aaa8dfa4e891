"""A spreadsheet table: its header, and its columns parsed as numbers or words. Errors name the cell."""

import warnings
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from ..core.arrays import Array, Bools, Floats, Ints
from ..core.cells import (
    MISSING_MARKERS,
    NA_MARKERS,
    UNCALCULATED,
    clean_text,
    fold_text,
    format_label,
    is_missing,
    parse_by_decimal_mark,
    parse_limit,
    parse_number,
)
from ..core.errors import InputError
from ..core.validation import find_name_index
from .sheet_headers import find_header, find_repeated_headers, has_totals_row, has_units_row, is_data_row


class Column(NamedTuple):
    """Each cell is a number, a word or missing."""

    numbers: Floats  # (rows,) NaN where it is not a number
    codes: Ints  # (rows,) its index in `words`, or −1
    words: list[str]  # sorted, each in its most frequent spelling
    cells: Array  # (rows,) of str
    decimal: str | None

    def encode_labels(self) -> tuple[Ints, list[str]]:
        """Return (rows,) each cell's index among the distinct labels, or −1 if missing; and those labels.

        Numbers come first, in increasing order and as `format_label` writes them.
        """
        rows = np.argsort(self.numbers, kind="stable")[: np.isfinite(self.numbers).sum()]
        inverse, texts = pd.factorize(self.cells[rows])
        values = np.empty(len(texts))
        values[inverse] = self.numbers[rows]
        spellings = [format_label(*cell, self.decimal) for cell in zip(texts, values.tolist(), strict=True)]
        indices, names = pd.factorize(np.array(spellings, object))
        codes = np.where(self.codes < 0, -1, len(names) + self.codes)
        codes[rows] = indices[inverse]
        return codes, [*names, *self.words]


@dataclass(frozen=True, eq=False)
class Sheet:
    """The rows of a file that are not empty."""

    path: Path
    cells: Array  # (rows, columns) of str
    lines: Ints  # (rows,) their line numbers in the file
    widths: Ints  # (rows,) their cell counts in the file
    decimal: str | None  # the decimal mark, if the file shows it
    names: tuple[str, ...] = ()  # of the columns, once the header is known
    missing: frozenset[str] = frozenset()  # the user's markers for a missing cell, in addition to `MISSING_MARKERS`
    na_columns: frozenset[int] = frozenset()  # columns in which `NA_MARKERS` are names

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, rows: slice | Array) -> Self:
        return replace(self, cells=self.cells[rows], lines=self.lines[rows], widths=self.widths[rows])

    def apply_header(self, *expected: str, drop_units: bool = True) -> Self:
        """Return the data rows, with `names` from the first full row, or from the first with an `expected` name.

        Without `drop_units`, a first row of words above columns of numbers is data.
        Raises `InputError` for a missing header, a ragged row or a duplicate column name.
        """
        start = find_header(self.cells, expected)
        self[start : start + 1].reject_uncalculated()
        header, body = (
            [clean_text(cell) for cell in self.cells[start]],
            self._get_data_rows(start, expected, drop_units),
        )
        if not len(body) or not any(header):
            raise InputError(f"{self.path} has no rows below its header (line {self.lines[start]}).")
        if is_data_row(self.cells[start], body.cells, expected):
            missing_names = [name for name in expected[:1] if fold_text(name) not in map(fold_text, header)]
            raise InputError(
                f"{self.path}: the header is missing, since line {self.lines[start]} holds data "
                f"({', '.join(header):.60}). Add a first row that names the columns."
                + "".join(f" It needs a column headed {name!r}." for name in missing_names)
            )

        width = max(index for index, name in enumerate(header) if name) + 1
        is_ragged = (body.widths < width) | (body.cells[:, self.widths[start] :] != "").any(axis=1)
        if is_ragged.any():
            row = int(is_ragged.argmax())
            raise InputError(
                f"{body.format_location(row)} has {body.widths[row]} cells, but the header (line {self.lines[start]}) "
                f"has {width}. Put quotes around any cell that holds the separator."
            )
        kept_columns = [index for index, name in enumerate(header) if name or any(map(str.strip, body.cells[:, index]))]
        names = tuple(header[index] or f"column {index + 1}" for index in kept_columns)
        if repeated := [name for name, count in Counter(map(fold_text, names)).items() if count > 1]:
            raise InputError(f"{self.format_location(start)}: two columns are named {repeated[0]!r}. Rename one.")
        cells = body.cells[:, kept_columns] if len(kept_columns) < len(header) else body.cells
        return replace(body, cells=cells, names=names)

    def _get_data_rows(self, start: int, expected: Iterable[str], drop_units: bool) -> Self:
        """Return the rows below the header at `start`, without units, totals and the headers of concatenated files."""
        header, body = self.cells[start], self[start + 1 :]
        keys, expected_keys = [fold_text(name) for name in header], set(map(fold_text, expected))
        anchor = max(range(len(keys)), key=lambda index: (keys[index] in expected_keys, bool(keys[index])))
        repeated_headers = find_repeated_headers(header, body.cells, anchor)
        if different := [row for row, is_equal in repeated_headers.items() if not is_equal]:
            raise InputError(
                f"{body.format_location(different[0])} is a second header, and differs from line {self.lines[start]}. "
                "Concatenated files must have the same columns in the same order."
            )
        is_data = np.ones(len(body), bool)
        is_data[list(repeated_headers)] = False
        for row in repeated_headers:  # each file may repeat the titles above its header
            for distance in range(1, min(start, row) + 1):
                is_data[row - distance] &= (body.cells[row - distance] != self.cells[start - distance]).any()
        body = body[is_data] if repeated_headers else body
        if drop_units and len(body) and has_units_row(header, body.cells):
            warnings.warn(f"{body.format_location(0)} is a row of units, and is left out.", stacklevel=3)
            body = body[(body.cells != body.cells[0]).any(axis=1)]
        if len(body) and has_totals_row(body.cells):
            warnings.warn(f"{body.format_location(-1)} is a row of totals, and is left out.", stacklevel=3)
            body = body[:-1]
        return body

    def keep_na(self, names: Iterable[str]) -> Self:
        """Return a sheet in which "NA" is a name in those of the columns `names` that hold other words too.

        Warns about any other column of words that holds "NA".
        """
        kept_columns = frozenset(index for index in map(self.find_column, names) if self.parse_column(index).words)
        na_columns = np.flatnonzero((self.cells == "NA").any(axis=0)).tolist()
        others = [index for index in na_columns if index not in kept_columns and self[:1000]._holds_only_words(index)]
        if others and "na" not in self.missing:
            warnings.warn(
                f"{self.path}: 'NA' counts as missing in {', '.join(repr(self.names[i]) for i in others)}. "
                "If it is a category, keep it with --categorical COLUMN.",
                stacklevel=2,
            )
        return replace(self, na_columns=self.na_columns | kept_columns)

    def _holds_only_words(self, index: int) -> bool:
        keys = {fold_text(cell) for cell in set(self.cells[:, index])}
        return not any(map(parse_by_decimal_mark, keys)) and not all(map(is_missing, keys))

    def fill_down(self, index: int) -> Self:
        """Return a sheet in which, if column `index` is mostly empty, each empty cell repeats the cell above."""
        is_filled = np.array([bool(cell.strip()) for cell in self.cells[:, index]])
        if 2 * is_filled.sum() > len(self):
            return self
        cells = self.cells.copy()
        cells[:, index] = cells[np.maximum.accumulate(np.arange(len(self)) * is_filled), index]
        return replace(self, cells=cells)

    def find_column(self, name: str) -> int:
        """Return the index of the column `name`, ignoring case. Raises `InputError` if there is none."""
        try:
            return find_name_index("column", clean_text(name), self.names)
        except InputError as error:
            raise InputError(f"{self.path}: {error}") from None

    def parse_column(self, index: int, allow_limits: bool = True) -> Column:
        """Parse column `index`. With `allow_limits`, a detection limit among numbers is a number: see `parse_limit`.

        Raises `InputError` for an ambiguous decimal mark or a formula with no saved value.
        """
        cells = self.cells[:, index]
        is_repetitive = len(set(cells[:1000])) < 800  # then parsing each distinct value once is faster
        inverse, unique_texts = pd.factorize(cells) if is_repetitive else (slice(None), cells)
        numbers = parse_simple_numbers(unique_texts, self.decimal)[inverse]

        rows = np.flatnonzero(~np.isfinite(numbers))
        inverse, texts = pd.factorize(cells[rows])
        values = np.array([parse_number(text, self.decimal) for text in texts], np.float64)
        if UNCALCULATED in texts:
            self.reject_uncalculated(index)
        # In a column with no numbers, "<30" names a category.
        if allow_limits and (np.isfinite(numbers).any() or np.isfinite(values).any()):
            values = np.fmax(values, [parse_limit(text, self.decimal) for text in texts])
        numbers[rows] = values[inverse]
        numbers[np.isin(numbers, [parse_number(mark, ".") for mark in self.missing])] = np.nan

        keys = [fold_text(text) if np.isnan(value) else "" for text, value in zip(texts, values, strict=True)]
        is_graded = any(key.endswith("+") for key in keys)  # a dash is then a result
        missing = MISSING_MARKERS - {"-", "–"} if is_graded else MISSING_MARKERS
        missing = (missing - NA_MARKERS if index in self.na_columns else missing) | self.missing
        spellings: dict[str, str] = {}
        for code in np.argsort(-np.bincount(inverse), kind="stable").tolist():
            if keys[code] and parse_by_decimal_mark(texts[code]):
                raise InputError(
                    f"{self.format_location(rows[inverse == code][0], index)}: {keys[code]!r} may have a decimal mark "
                    "or a thousands mark. Save the numbers with no thousands marks, or with more decimals."
                )
            if not is_missing(keys[code], missing):
                spellings.setdefault(keys[code], clean_text(texts[code]))
        order, codes = {key: code for code, key in enumerate(sorted(spellings))}, np.full(len(cells), -1)
        codes[rows] = np.array([order.get(key, -1) for key in keys], np.int64)[inverse]
        return Column(numbers, codes, [spellings[key] for key in order], cells, self.decimal)

    def parse_labels(self, index: int) -> tuple[Ints, list[str]]:
        """Return column `index` as categories: see `Column.encode_labels`."""
        return self.parse_column(index).encode_labels()

    def parse_numbers(self, index: int) -> Floats:
        """Return the (rows,) numbers in column `index`, NaN where missing. Raises `InputError` for a word."""
        column = self.parse_column(index, allow_limits=False)
        self.reject_cells(column.codes >= 0, index, "is not a finite number")
        return column.numbers

    def parse_required_numbers(self, index: int) -> Floats:
        """Return the (rows,) numbers in column `index`. Raises `InputError` for any other cell."""
        numbers = self.parse_numbers(index)
        self.reject_cells(np.isnan(numbers), index, "must be a number")
        return numbers

    def reject_cells(self, is_invalid: Bools, index: int, reason: str) -> None:
        """Raise `InputError` with `reason` for the first cell of column `index` in the (rows,) mask `is_invalid`."""
        if is_invalid.any():
            raise self.make_cell_error(int(is_invalid.argmax()), index, reason)

    def make_cell_error(self, row: int, column: int, reason: str) -> InputError:
        """Return an error that gives the location and the text of the cell at `row` and `column`, then `reason`."""
        text = clean_text(self.cells[row, column])
        return InputError(f"{self.format_location(row, column)}: {repr(text) if text else 'the empty cell'} {reason}.")

    def reject_uncalculated(self, index: int | None = None) -> None:
        """Raise `InputError` for the first formula with no saved value, in column `index` or in any."""
        for row, column in np.argwhere(self.cells == UNCALCULATED).tolist():
            if index in (None, column):
                raise InputError(
                    f"{self.format_location(row, column)} is a formula with no saved value. "
                    "Open the workbook in Excel or LibreOffice and save it, which calculates the formulas."
                )

    def format_location(self, row: int, index: int | None = None) -> str:
        """Return the path, the line of `row` and the name of column `index`, for a message."""
        line = f"{self.path}, line {self.lines[row]}"
        return line if index is None else f"{line}, column {repr(self.names[index]) if self.names else index + 1}"


def parse_simple_numbers(texts: Array, decimal: str | None) -> Floats:
    """A vectorised `parse_number` for (n,) `texts` with the mark `decimal`. Other formats give NaN or infinity."""
    if decimal != ".":
        point = "." if decimal else "?"
        texts = np.array([text.replace(".", "?").replace(",", point) for text in texts], object)
    return pd.to_numeric(texts, errors="coerce").astype(np.float64)
