"""The rows of an xlsx workbook as text."""

import re
import warnings
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile

from python_calamine import CalamineError, CalamineSheet, SheetTypeEnum, SheetVisibleEnum, load_workbook

from ..core.cells import UNCALCULATED, format_number
from ..core.errors import InputError
from ..core.validation import check_size

# Groups: column, row and saved value. t="str" marks a formula that has a saved string, which may be empty.
_FORMULA_CELL = re.compile(
    rb'<c (?![^>]*t="str")[^>]*?\br="([A-Z]+)(\d+)"[^>]*>\s*<f\b[^>]*(?:/>|>[^<]*</f>)\s*(?:<v>([^<]*))?'
)
_ERROR_CELL = re.compile(
    rb'<c (?=[^>]*t="e")[^>]*?\br="([A-Z]+)(\d+)"[^>]*>\s*(?:<f\b[^>]*(?:/>|>[^<]*</f>)\s*)?<v>([^<]+)'
)

type _CellTexts = dict[tuple[int, int], str]  # by row and column index


def read_workbook_rows(file: Path) -> list[tuple[int, list[str]]]:
    """Return the numbered non-empty rows of the longest visible worksheet in `file`. Raises `InputError` if damaged."""
    try:
        with ZipFile(file) as archive, load_workbook(file) as workbook:
            worksheets = {
                sheet.name: _read_rows(
                    f"{file}, worksheet {sheet.name!r}",
                    workbook.get_sheet_by_name(sheet.name, load_merged_cells=True),
                    _find_valueless_cells(archive, sheet.name),
                )
                for sheet in workbook.sheets_metadata
                if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
            }
    except (BadZipFile, CalamineError, KeyError, ElementTree.ParseError) as error:
        raise InputError(f"{file} is not a readable xlsx workbook: {error}") from None
    longest = max(worksheets, key=lambda name: len(worksheets[name]), default="")
    if sum(map(bool, worksheets.values())) > 1:
        warnings.warn(f"{file} has several worksheets. The longest, {longest!r}, is read.", stacklevel=3)
    return worksheets.get(longest, [])


def _read_rows(name: str, worksheet: CalamineSheet, valueless: _CellTexts) -> list[tuple[int, list[str]]]:
    """A merged cell repeats down its rows. It does not repeat across columns, where it is a title."""
    last_row, last_column = map(max, zip(worksheet.end or (0, 0), *valueless, strict=True))
    check_size(name, last_row + 1, last_column + 1)
    rows = [
        [format_number(cell) if isinstance(cell, float) else str(cell) for cell in row]
        + [""] * (last_column + 1 - len(row))
        for row in worksheet.to_python(skip_empty_area=False)
    ]
    rows += [[""] * (last_column + 1) for _ in range(len(rows), last_row + 1)]
    for (row, column), text in valueless.items():
        rows[row][column] = text
    nonempty_rows = {index: row for index, row in enumerate(rows) if any(row)}
    for (top, column), (bottom, _) in worksheet.merged_cell_ranges:
        if top in nonempty_rows and column <= last_column:
            for cells in filter(any, rows[top + 1 : bottom + 1]):
                cells[column] = rows[top][column]
    return [(index + 1, row) for index, row in nonempty_rows.items()]


def _find_valueless_cells(archive: ZipFile, worksheet_name: str) -> _CellTexts:
    """Return the texts of error cells and of formulas with no saved value, which calamine reports as empty cells."""
    workbook_xml = archive.read("xl/workbook.xml")
    sheets = ElementTree.fromstring(workbook_xml).iterfind("{*}sheets/{*}sheet")
    attributes = next(sheet.attrib for sheet in sheets if sheet.get("name") == worksheet_name)
    relation_id = next(value for key, value in attributes.items() if key.endswith("}id"))
    relations = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = {relation.get("Id"): relation.attrib["Target"] for relation in relations}[relation_id]
    xml = archive.read(str(PurePosixPath("/xl", target))[1:])
    formulas = _FORMULA_CELL.findall(xml) if b"</f>" in xml else []
    # XlsxWriter saves 0 for every formula, and asks for a recalculation.
    has_placeholders = b"fullCalcOnLoad" in workbook_xml and all(value == b"0" for *_, value in formulas)
    cells = [(letters, row, UNCALCULATED) for letters, row, value in formulas if has_placeholders or not value]
    if b't="e"' in xml:
        cells += [(letters, row, text.decode(errors="replace")) for letters, row, text in _ERROR_CELL.findall(xml)]
    return {
        (int(row) - 1, sum((letter - 64) * 26**power for power, letter in enumerate(letters[::-1])) - 1): text
        for letters, row, text in cells
    }
