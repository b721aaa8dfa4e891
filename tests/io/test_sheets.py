import numpy as np
import pytest
from openpyxl import Workbook

from ahtenv import InputError
from ahtenv.core.cells import match_labels, parse_limit, parse_number
from ahtenv.io.sheet_files import read_matrix, read_sheet
from ahtenv.io.sheets import parse_simple_numbers

CLEAN_CSV = "heat,count,state\n36.6,1200,Flu\n,30,cold\n-0.25,7,Flu\n"
CSV_VARIANTS = {
    "clean": CLEAN_CSV,
    "byte-order mark and CRLF": "\ufeff" + CLEAN_CSV.replace("\n", "\r\n"),
    "semicolons": "heat;count;state\n36,6;1.200;Flu\nNA;30;cold\n-0,25;7;Flu\n",
    "tabs": CLEAN_CSV.replace(",", "\t"),
    "quoted decimal commas": 'heat,count,state\n"36,6",1 200,Flu\n?,30,cold\n"-0,25",7,Flu\n',
    "title": "Ward 3, winter\n\nExported,today\n" + CLEAN_CSV,
    "empty cells": "heat,count,state,\n\n36.6,1200,Flu,\n,,,\n n/a ,30,cold,\n-0.25,7,Flu,\n,,,\n",
    "spaces and case": 'heat , count,state\n 36.6,"1,200", Flu\n?, 3e1 ,cold\u00a0\n−0.25,7.0,FLU\n',
}


def write_file(tmp_path, text, name="cases.csv"):
    (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return tmp_path / name


def assert_equals_clean_csv(path):
    sheet = read_sheet(path).apply_header("state")
    assert sheet.names == ("heat", "count", "state")
    np.testing.assert_equal(sheet.parse_numbers(0), [36.6, np.nan, -0.25])
    np.testing.assert_equal(sheet.parse_numbers(1), [1200, 30, 7])
    np.testing.assert_equal(sheet.parse_labels(sheet.find_column(" STATE")), ([1, 0, 1], ["cold", "Flu"]))


@pytest.mark.parametrize("variant", CSV_VARIANTS)
def test_csv_variants_parse_equally(tmp_path, variant):
    assert_equals_clean_csv(write_file(tmp_path, CSV_VARIANTS[variant]))


def test_workbook_parses_like_csv(tmp_path):
    workbook = Workbook()
    rows = [["Ward 3"], [], ["heat", "count", "state"], [36.6, 1200, "Flu"], [None, 30, "cold"], ["-0,25", 7, "flu "]]
    for row in rows:
        workbook.active.append([None, *row])
    workbook.save(tmp_path / "cases.xlsx")
    assert_equals_clean_csv(tmp_path / "cases.xlsx")
    workbook.create_sheet("Notes", 0).append(["Exported today"])
    workbook.save(tmp_path / "cases.xlsx")
    with pytest.warns(UserWarning, match="The longest, 'Sheet', is read"):
        assert_equals_clean_csv(tmp_path / "cases.xlsx")


def test_totals_row_is_skipped(tmp_path):
    with pytest.warns(UserWarning, match="line 5 is a row of totals"):
        assert_equals_clean_csv(write_file(tmp_path, CLEAN_CSV + "Total,1237,\n"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows below its header"),
        ("a,b\n1,2\n\n3,5,4\n1,2\n", "line 4 has 3 cells"),
        ("a,b,c\n1,2,3\n1,2\n", "line 3 has 2 cells"),
        ("a,A \n1,2\n", "two columns are named 'a'"),
        ("a,b\n1,2\nabout 3,4\n", "line 3, column 'a': 'about 3' is not a finite number"),
        ("a,b\n1,2\ninf,4\n", "line 3, column 'a': 'inf'"),
        ("a;b\n1.234;2\n", "line 2, column 'a': '1.234' may have a decimal mark or a thousands mark"),
        ('a,b\n1,"2\n3,4\n5,6\n', "line 2.*quote"),
        ("a,b\n1,é\n".encode("cp1252"), "not UTF-8"),
    ],
)
def test_invalid_sheet_raises(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_sheet(write_file(tmp_path, text)).apply_header("a").parse_numbers(0)


def test_graded_dash_and_custom_missing_markers(tmp_path):
    sheet = read_sheet(write_file(tmp_path, "a,b,c\n+,-,-999.0\n-,x,1\n"), missing=["-999"]).apply_header()
    assert [sheet.parse_labels(index)[0].tolist() for index in range(3)] == [[0, 1], [-1, 0], [-1, 0]]


@pytest.mark.parametrize("decimal", [".", ",", None])
def test_vectorised_parser_matches_parse_number(decimal):
    rng = np.random.default_rng(0)
    texts = ["".join(rng.choice(list("0123.,_e- "), rng.integers(6))) for _ in range(3000)]
    values = parse_simple_numbers(np.array(texts, object), decimal)
    is_parsed = np.isfinite(values)
    assert is_parsed.sum() > 300
    assert values[is_parsed] == pytest.approx(
        np.array([parse_number(text, decimal) for text in texts])[is_parsed], rel=1e-15
    )


@pytest.mark.parametrize(
    "text",
    [
        "1,0,2.5\n0,1,7\n",
        "A grid\n\n1;0;2,5\n0;1;7\n",
        ",0,1,2\n0,1,0,2.5\n1,0,1,7\n",
        "row,a,b,c\nx,TRUE,FALSE,2.5\ny,False,True,7\n",
    ],
)
def test_matrix_labels_are_skipped(tmp_path, text):
    assert read_matrix(write_file(tmp_path, text)).tolist() == [[1, 0, 2.5], [0, 1, 7]]


def test_empty_matrix_cell_raises(tmp_path):
    with pytest.raises(InputError, match="line 2, column 2"):
        read_matrix(write_file(tmp_path, "1,2,3\n4,,6\n"))


def read_table(tmp_path, text, *expected):
    return read_sheet(write_file(tmp_path, text)).apply_header(*expected)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["486", "0420", "420", "420.0"], ["0420", "420", "486"]),
        (["250.1", "250.10", "12E3", "12000"], ["250.1", "250.10", "12e3", "12000"]),
        (["1234567890123456781", "1234567890123456782"], ["1234567890123456781", "1234567890123456782"]),
        (["1", "< 0.50", ">10", "≥ 3", "150%"], ["<0.50", "1", "150%", "≥3", ">10"]),
    ],
)
def test_labels_preserve_code_digits(tmp_path, cells, expected):
    assert read_table(tmp_path, "".join(f"{cell},a\n" for cell in ["y", *cells])).parse_labels(0)[1] == expected


def test_labels_match_by_spelling_then_value():
    assert match_labels(["0420", "420.0", "00420", "0486", "FLU "], ["420", "0420", "486", "flu"]) == [1, 0, -1, 2, 3]


def test_detection_limits_parse_to_adjacent_floats(tmp_path):
    numbers = read_table(tmp_path, "x;y\n<0,5;<30\n2,5;30-50\n> 10;>50\n>=10;<30\n≤1;<30\n").parse_column(0).numbers
    assert numbers.tolist() == [np.nextafter(0.5, 0), 2.5, np.nextafter(10, 11), 10, 1]
    sheet = read_sheet(tmp_path / "cases.csv").apply_header()
    assert sheet.parse_column(1).words == ["30-50", "<30", ">50"]
    assert np.isnan([parse_limit(text) for text in ("<", "<LOD", "5", "<NA>")]).all()
    with pytest.raises(InputError, match="'<0,5' is not a finite number"):
        sheet.parse_numbers(0)


@pytest.mark.parametrize("mark", ["#DIV/0!", "#VALUE!", "#NAME?", "#WERT!", "<NA>", "Err:502", "####", r"\N"])
def test_error_values_are_missing(tmp_path, mark):
    sheet = read_table(tmp_path, f"x,y\n1,a\n{mark},{mark}\n")
    assert [sheet.parse_labels(index)[0].tolist() for index in range(2)] == [[0, -1], [0, -1]]


def test_na_is_kept_in_categorical_column(tmp_path):
    sheet = read_table(tmp_path, "region,grade\nEU,1\nNA,NA\n")
    with pytest.warns(UserWarning, match="missing in 'region'. If it is a category, keep it with --categorical"):
        assert sheet.keep_na([]).parse_labels(0)[1] == ["EU"]
    kept = sheet.keep_na(["region", "grade"])
    assert [kept.parse_labels(index)[1] for index in range(2)] == [["EU", "NA"], ["1"]]


@pytest.mark.parametrize(
    "top", ["heat,count,state\n", '\ufeff"heat","count","state"\n', "Heat, COUNT,State\n", "Ward 3\nheat,count,state\n"]
)
def test_repeated_headers_are_skipped(tmp_path, top):
    lines = CLEAN_CSV.splitlines(keepends=True)
    assert_equals_clean_csv(write_file(tmp_path, "".join(["Ward 3\n", *lines[:2], top, *lines[2:]])))


def test_different_second_header_raises(tmp_path):
    with pytest.raises(InputError, match="line 5 is a second header"):
        read_table(tmp_path, CLEAN_CSV + "count,heat,state\n1,2,Flu\n", "state")


@pytest.mark.parametrize("units", ["s,mg/dL,", "[s],(10^9/L),-", "dd/mm/yyyy,,class", ",%,label", ",-,"])
def test_units_row_is_skipped(tmp_path, units):
    part = f"t,x,label\n{units}\n" + "".join(f"{t},{t / 2},rest\n" for t in range(6))
    with pytest.warns(UserWarning, match="line 2 is a row of units"):
        assert read_table(tmp_path, part * 2, "label").parse_numbers(0).tolist() == [*range(6)] * 2


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("10.2,well\n16.1,ill\n9.8,well\n", "well"),
        ("10.2,well\n16.1,ill\n9.8,well\n", "label"),
        ("p1,2024-05-01,high,well\np2,2024-05-02,low,well\n", "well"),
        ("yes,yes,well\nno,yes,ill\nyes,no,ill\nno,no,well\n", "well"),
        ("1.5,7,0\n2.5,3,1\n", "0"),
    ],
)
def test_missing_header_raises(tmp_path, text, label):
    with pytest.raises(InputError, match="the header is missing"):
        read_table(tmp_path, text, label)


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("smoker,disease\nsmoker,disease\nno,disease\nsmoker,healthy\n", "disease"),
        ("id,smoker,disease\np1,smoker,disease\np2,no,disease\np3,smoker,healthy\n", "disease"),
        ("400,410,420,label\n1,2,3,a\n2,3,4,b\n2,3,4,b\n", "label"),
        ("0,1,2\n1.5,7,0\n2.5,3,1\n0,1,1\n", "2"),
        ("x,label\nNegative,well\n" + "1,well\n" * 8, "label"),
    ],
)
def test_header_like_data_is_kept(tmp_path, text, label):
    assert len(read_table(tmp_path, text, label)) == text.count("\n") - 1


def test_accounting_negatives_parse():
    numbers = [parse_number(text, ".") for text in ("(19.45)", "($1,200)", "19.45-", "(1)", "1-")]
    np.testing.assert_equal(numbers, [-19.45, -1200, -19.45, np.nan, np.nan])
