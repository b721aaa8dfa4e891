"""Reading cases for an existing model."""

from ahtenv import make_problem
from ahtenv.fitting.cases import order_cases, read_cases
from ahtenv.io.problem_schema import Layout
from ahtenv.io.sheet_files import read_sheet


def test_read_cases_keeps_model_codes_and_na_names(tmp_path):
    problem = make_problem(
        "AHTStopping-v0",
        likelihoods=[[[0.5, 0.5], [0.2, 0.8], [0.7, 0.3]]],
        hypotheses=["420", "0420", "NA"],
        experiments=["region"],
        outcomes=["EU", "NA"],
    )
    (tmp_path / "cases.csv").write_text("region,label\nNA,0420\nEU,420\n#N/A,NA\n")
    cases = read_cases(tmp_path / "cases.csv", problem, Layout(label="label"))
    assert cases.labels.tolist() == [1, 0, 2]
    assert cases.outcomes[:, 0].tolist() == [1, 0, 0]
    assert cases.missing[:, 0].tolist() == [False, False, True]


def test_classes_merge_only_listed_labels(tmp_path):
    (tmp_path / "cases.csv").write_text("x,label\n1,0420\n2,420\n3,NA\n4,486.0\n")
    sheet = read_sheet(tmp_path / "cases.csv").apply_header("label")
    _, labels, classes, _ = order_cases(sheet, 1, Layout(classes={"merged": ["420", "486", "NA"]}))
    assert (labels.tolist(), classes) == ([1, 0, 0, 0], ["merged", "0420"])
