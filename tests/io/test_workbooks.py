import re
from datetime import date, time, timedelta
from zipfile import ZipFile

import pytest
from openpyxl import Workbook

from ahtenv import InputError
from ahtenv.io.problem_sheets import read_costs
from ahtenv.io.sheet_files import read_matrix, read_sheet

EMPTY_VALUE = rb"<v ?/>|<v></v>"
ROWS = [["id", "x", "label"], ["p1", 1.5, "well"], [None, 2, "ill"], ["p2", 3, "well"], [None, 4, "ill"]]


def make_workbook(rows):
    workbook = Workbook()
    for row in rows:
        workbook.active.append(row)
    return workbook


def save_workbook(workbook, directory):
    workbook.save(directory / "cases.xlsx")
    return directory / "cases.xlsx"


def replace_xml(path, pattern, replacement):
    with ZipFile(path) as source, ZipFile(path.with_stem("edited"), "w") as target:
        assert any(re.search(pattern, source.read(name)) for name in source.namelist())
        for name in source.namelist():
            target.writestr(name, re.sub(pattern, replacement, source.read(name)))
    return path.with_stem("edited")


def test_merged_cells_fill_down(tmp_path):
    workbook = make_workbook([["Ward 3"], *ROWS])
    for cells in ("A1:C1", "A3:A4", "A5:A9"):
        workbook.active.merge_cells(cells)
    sheet = read_sheet(save_workbook(workbook, tmp_path)).apply_header()
    assert sheet.cells[:, 0].tolist() == ["p1", "p1", "p2", "p2"]
    assert sheet.lines.tolist() == [3, 4, 5, 6]


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_hidden_worksheet_is_ignored(tmp_path, state):
    workbook = make_workbook(ROWS)
    hidden = workbook.create_sheet("Lookup")
    hidden.sheet_state = state
    for _ in range(20):
        hidden.append(["=1+1", 2])
    assert read_sheet(save_workbook(workbook, tmp_path)).apply_header().parse_numbers(1).tolist() == [1.5, 2, 3, 4]


@pytest.mark.parametrize(("old", "new"), [(b"<fill>", b"<fill/><fill>"), (b'<family val="2"', b'<family val="34"')])
def test_invalid_styles_are_ignored(tmp_path, old, new):
    path = replace_xml(save_workbook(make_workbook(ROWS), tmp_path), old, new)
    assert read_sheet(path).apply_header().parse_numbers(1).tolist() == [1.5, 2, 3, 4]


def test_saved_formula_values_are_read(tmp_path):
    path = save_workbook(make_workbook([["x", "y"], ["a", "=1+1"], ["b", "=1+1"]]), tmp_path)
    assert read_sheet(replace_xml(path, EMPTY_VALUE, b"<v>2</v>")).apply_header().parse_numbers(1).tolist() == [2, 2]
    with pytest.raises(InputError, match="formula with no saved value"):
        read_sheet(replace_xml(path, EMPTY_VALUE, b"<v>0</v>")).apply_header().parse_numbers(1)


def test_typed_cells_become_text(tmp_path):
    row = [420, "0420", True, "#DIV/0!", date(2024, 5, 1), time(23, 59), timedelta(hours=30)]
    cells = read_sheet(save_workbook(make_workbook([row]), tmp_path)).cells
    assert cells.tolist() == [["420", "0420", "True", "#DIV/0!", "2024-05-01", "23:59:00", "1 day, 6:00:00"]]


def test_uncalculated_formula_raises(tmp_path):
    path = save_workbook(make_workbook([["test", "cost"], ["a", "=1+1"], ["b", "=2+2"]]), tmp_path)
    sheet = read_sheet(path).apply_header()
    assert sheet.parse_labels(0)[1] == ["a", "b"]
    for read_values in (lambda: sheet.parse_column(1), lambda: read_matrix(path), lambda: read_costs(path, ["a", "b"])):
        with pytest.raises(InputError, match=r"line 2, column .* is a formula with no saved value"):
            read_values()
    with pytest.raises(InputError, match="line 1, column 1 is a formula"):
        read_sheet(save_workbook(make_workbook([["=1", "=2"]] * 3), tmp_path)).apply_header()


def test_damaged_or_oversized_workbook_raises(tmp_path):
    workbook = make_workbook(ROWS)
    workbook.active["XFD1048576"] = 1
    with pytest.raises(InputError, match="limit"):
        read_sheet(save_workbook(workbook, tmp_path))
    (tmp_path / "cases.xlsx").write_text("x,label\n")
    with pytest.raises(InputError, match="not a readable xlsx"):
        read_sheet(tmp_path / "cases.xlsx")
