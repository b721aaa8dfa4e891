"""Reading sheets from CSV and xlsx files."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from math import inf
from os import PathLike
from pathlib import Path

import numpy as np

from ..core.arrays import Array, Floats
from ..core.cells import find_decimal_marks, fold_text, parse_number
from ..core.errors import InputError
from ..core.validation import check_array, check_size
from .sheet_headers import PREVIEW_ROW_COUNT, is_evenly_spaced
from .sheets import Sheet
lazy from .workbooks import read_workbook_rows

SAMPLE_SIZE = 10_000  # the cells that are searched for the decimal mark
SEPARATORS = ";\t,|"  # in order of preference, since a comma may be a decimal mark

_make_reader = partial(csv.reader, skipinitialspace=True)


def read_sheet(
    path: str | PathLike[str], missing: Iterable[str] = (), max_width: float = inf, *, split_spaces: bool = True
) -> Sheet:
    """Read the CSV file, or the workbook's longest visible worksheet, at `path`. `missing` adds missing-value markers.

    Without `split_spaces`, a space is never the separator, as a single column of names requires.
    Raises `InputError` if the file is unreadable or empty, or if a row has more than `max_width` non-empty cells.
    """
    file = Path(path)
    if file.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise InputError(f"{file}: save it as .xlsx or as CSV.")
    lines, rows, width = [], [], 0
    try:
        separator = None if file.suffix.lower() in (".xlsx", ".xlsm") else _detect_separator(file, split_spaces)
        for line, row in _read_csv_rows(file, separator) if separator else read_workbook_rows(file):
            if any(map(str.strip, row)) and not row[0].startswith("```"):
                lines.append(line)
                rows.append(tuple(row))  # which, unlike a list, the garbage collector soon stops tracking
                width = max(width, len(row))
                check_size(str(file), len(rows), width)
                if len(row) > max_width and (cell_count := sum(map(bool, row))) > max_width:
                    raise InputError(f"{file}, line {line} has {cell_count:,} cells, and the limit is {max_width}.")
    except OSError as error:
        raise InputError(f"{file}: {error.strerror or error}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8 text. Save it as 'CSV UTF-8' or as .xlsx.") from None
    if not rows:
        raise InputError(f"{file} is empty.")
    cells = np.full((len(rows), width), "", object)
    for index, values in enumerate(rows):
        cells[index, : len(values)] = values
    widths = np.array([len(row) if separator else width for row in rows])
    decimal = _detect_decimal_mark(cells, separator) if separator else "."
    return Sheet(file, cells, np.array(lines), widths, decimal, missing=frozenset(map(fold_text, missing)))


def read_matrix(path: str | PathLike[str], max_width: float = inf) -> Floats:
    """Return (rows, columns) finite numbers from the sheet or .npy file at `path`. TRUE is 1 and FALSE is 0.

    Titles, a header and a column of row names are skipped. Numbers count as labels only where the
    corner holds none and both edges are evenly spaced, as with pandas' indices or a grid's coordinates.
    Raises `InputError` for an invalid cell, or a sheet row with more than `max_width` cells.
    """
    if Path(path).suffix.lower() == ".npy":
        try:
            content = np.load(path, mmap_mode="r")
        except (OSError, ValueError, EOFError) as error:
            raise InputError(f"{path} is not a readable array: {error}") from None
        content = content.reshape(-1, content.shape[-1]) if content.ndim == 3 else content  # stacked grids
        return check_array(str(path), content, row=None, column=None)
    sheet = read_sheet(path, max_width=max_width)
    for word, digit in (("true", "1"), ("false", "0")):
        sheet.cells[np.isin(sheet.cells, [word, word.title(), word.upper()])] = digit
    texts = sheet.cells[:PREVIEW_ROW_COUNT]
    preview = np.array([[parse_number(text, sheet.decimal or ",") for text in row] for row in texts])
    counts = np.isfinite(preview).sum(axis=1)
    if not counts.any():
        sheet.reject_uncalculated()
        raise InputError(f"{sheet.path} holds no numbers.")
    first_row = int((2 * counts > counts.max()).argmax())
    first_column = int(np.isfinite(preview[first_row:]).any(axis=0).argmax())
    column_labels, row_labels = preview[first_row, first_column + 1 :], preview[first_row + 1 :, first_column]
    corner = first_row, first_column
    is_corner_text = np.isnan(preview[corner]) and fold_text(texts[corner]) not in ("nan", "na", "n/a")
    if is_corner_text and is_evenly_spaced(column_labels) and is_evenly_spaced(row_labels[np.isfinite(row_labels)]):
        first_row, first_column = first_row + 1, first_column + 1
    body = sheet[first_row:]
    body = body[np.array([not _is_title(row) for row in body.cells], bool)]
    columns = [index for index in range(first_column, preview.shape[1]) if any(map(str.strip, body.cells[:, index]))]
    if not columns:
        raise InputError(f"{sheet.path} has no rows below its header.")
    return np.column_stack([body.parse_required_numbers(index) for index in columns])


def _is_title(row: Array) -> bool:
    """Whether `row` has text in its first cell, and nothing else."""
    return row[0].lstrip(" #")[:1].isalpha() and not any(map(str.strip, row[1:]))


def _detect_decimal_mark(cells: Array, separator: str) -> str | None:
    """Return the decimal mark that `cells` imply. The default is a point, or None if `separator` is a semicolon."""
    marks = find_decimal_marks(set(cells[:: 1 + cells.size // SAMPLE_SIZE].flat))
    if len(marks) == 1:
        return marks.pop()
    return None if separator == ";" else "."


def _detect_separator(file: Path, split_spaces: bool) -> str:
    """Return the separator that splits the most of the first lines into equally many cells."""
    with file.open(encoding="utf-8-sig") as text:
        preview = [line[: csv.field_size_limit()] for line in islice(filter(str.strip, text), PREVIEW_ROW_COUNT)]

    def count_consistent_lines(separator: str) -> int:
        widths = Counter(len(next(_make_reader([line.strip(" ")], delimiter=separator))) for line in preview)
        return max((count for width, count in widths.items() if width > 1), default=0)

    best = max(SEPARATORS, key=count_consistent_lines)
    # Words and padding have spaces too, so a space needs twice the support.
    return " " if split_spaces and count_consistent_lines(" ") > 2 * count_consistent_lines(best) else best


def _read_csv_rows(file: Path, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and the cells of each row."""
    with file.open(encoding="utf-8-sig", newline="") as text:
        reader, line = _make_reader(text, delimiter=separator, strict=True), 1
        try:
            for row in reader:
                yield line, row
                line = reader.line_num + 1
        except csv.Error as error:
            raise InputError(f"{file}, line {line}: {error}. Check the quotes on that line.") from None
