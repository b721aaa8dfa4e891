"""Wells of a microplate, such as A1 or H12."""

import re
from string import ascii_uppercase

ROW_NAMES = (*ascii_uppercase, "AA", "AB", "AC", "AD", "AE", "AF")
PLATE_SHAPES = ((8, 12), (16, 24), (32, 48))


def parse_well(text: str) -> tuple[int, int] | None:
    """Return the row and column indices of the well `text`, or None if it is not on the largest plate."""
    match = re.fullmatch(r"([A-Z]{1,2})[ :-]?0*([1-9]\d?)", text.upper())
    if not match or match[1] not in ROW_NAMES or int(match[2]) > PLATE_SHAPES[-1][1]:
        return None
    return ROW_NAMES.index(match[1]), int(match[2]) - 1


def list_wells(count: int) -> list[str]:
    """Return the first `count` wells, column by column, of the smallest plate that has as many."""
    row_count = next(rows for rows, columns in PLATE_SHAPES if rows * columns >= count)
    return [f"{ROW_NAMES[index % row_count]}{index // row_count + 1}" for index in range(count)]
