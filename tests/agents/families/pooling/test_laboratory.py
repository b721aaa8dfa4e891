"""The file workflow of `ahtenv advise`, as a laboratory uses it."""

import csv
import shutil
from pathlib import Path

import openpyxl
import pytest

from ahtenv import InputError
from ahtenv_agents.cli import main
from ahtenv_agents.families.pooling.laboratory import command
from ahtenv_agents.families.pooling.laboratory.sheets import read_results, read_samples

GOLDEN = Path(__file__).parents[3] / "golden"
NAMES = ["007", "7", "NA", "=1+1", "<b>x", "S 6", "S7", "S8"]
START = "--env GroupTestingPlate-v0 --samples samples.csv"


@pytest.fixture(autouse=True)
def enter_laboratory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("ahtenv.families.pooling.sampling.MAX_SWEEPS", 20_000)
    monkeypatch.setattr("ahtenv_agents.families.pooling.designer.SIMULATED_PEOPLE", 0)
    monkeypatch.setattr("ahtenv_agents.families.pooling.person_values.SIZE_COUNT", 3)
    Path("samples.csv").write_text("sample,well\n" + "".join(f"{name},A{i + 1}\n" for i, name in enumerate(NAMES)))


def run_advise(options):
    return main(["advise", "--log", "plate.jsonl", *options.split()])


def read_rows(path):
    with Path(path).open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def read_files():
    return {path: path.read_bytes() for path in Path().iterdir()}


def write_results(worklist, path, positives=("007",)):
    """Write error-free results of `worklist`, in reverse order."""
    rows = read_rows(worklist)
    positive_pools = {row["pool"] for row in rows if row["sample"] in positives}
    pools = dict.fromkeys(row["pool"] for row in reversed(rows))
    Path(path).write_text("pool,result\n" + "".join(f"{pool},{'-+'[pool in positive_pools]}\n" for pool in pools))


@pytest.mark.parametrize("policy", ["bayesian-design", "dorfman"])
def test_two_rounds_find_the_positive(policy, capsys):
    assert run_advise(f"{START} --policy {policy} --worklist round1.csv --plate-map map.html") == 0
    transfers, written_names = read_rows("round1.csv"), [*NAMES[:3], "'=1+1", *NAMES[4:]]
    assert {(row["sample"], row["well"]) for row in transfers} == {
        (n, f"A{i + 1}") for i, n in enumerate(written_names)
    }
    page = Path("map.html").read_text(encoding="utf-8")
    assert ("&lt;b&gt;x" in page, "<b>x" in page, transfers[-1]["pool"] in page) == (True, False, True)
    write_results("round1.csv", "results1.csv")
    assert run_advise("--results results1.csv --worklist round2.csv") == 0
    write_results("round2.csv", "results2.csv")
    assert run_advise("--results results2.csv --calls calls.csv --worklist round3.csv") == 0
    assert "No further round" in capsys.readouterr().out
    assert Path("round3.csv").read_text() == "pool,assay,sample,well,pool_well\n"
    calls = read_rows("calls.csv")
    assert [(row["sample"], row["call"]) for row in calls] == list(
        zip(written_names, ["positive"] + ["negative"] * 7, strict=True)
    )


def test_negative_plate_needs_one_round(capsys):
    assert run_advise(f"{START} --set sensitivity=1 specificity=1 dilution=0 --worklist round1.csv") == 0
    write_results("round1.csv", "results1.csv", ())
    assert run_advise("--results results1.csv --worklist round2.csv") == 0
    assert "No further round is needed" in capsys.readouterr().out
    write_results("round2.csv", "results2.csv")
    assert run_advise("--results results2.csv --calls calls.csv") == 0
    assert {(row["call"], row["in_doubt"]) for row in read_rows("calls.csv")} == {("negative", "no")}


@pytest.mark.parametrize("policy", ["bayesian-design", "dorfman:pool=2"])
def test_own_pools_are_decoded_and_failed_ones_retested(policy):
    Path("pools.csv").write_text("Pool;Sample ID\n01;007\n01;7\n02;NA\n02;'=1+1\n03;<b>x\n03;S 6\n04;S7\n04;S8\n")
    Path("results.csv").write_text("pool;Ct\n1;31,5\n2;Undetermined\n3;39\n4;failed\n")
    options = "--pools pools.csv --results results.csv --ct-cutoff 38 --calls calls.csv --worklist round2.csv"
    assert run_advise(f"{START} --policy {policy} {options}") == 0
    positive_rate = 0.93 - 0.95**2 * (0.93 - 0.02)
    expected = [0.05 * 0.93 / positive_rate] * 2 + [0.05 * 0.07 / (1 - positive_rate)] * 4 + [0.05] * 2
    calls = read_rows("calls.csv")
    assert [float(row["probability"]) for row in calls] == pytest.approx(expected, rel=0.03)
    assert [row["in_doubt"] for row in calls] == ["yes"] * 2 + ["no"] * 4 + ["yes"] * 2
    assert {row["sample"] for row in read_rows("round2.csv")} >= {"007", "7", "S7", "S8"}


def test_refusals_name_the_cause_and_change_nothing(capsys):
    assert run_advise(f"{START} --policy dorfman:pool=4 --set max_pool=4 --worklist round1.csv") == 0
    assert run_advise(f"{START} --policy dorfman:pool=4 --log other.jsonl --worklist other.csv") == 0
    write_results("round1.csv", "results1.csv")
    write_results("other.csv", "other_results.csv")
    header, last, first = Path("results1.csv").read_text().splitlines()
    files = {
        "missing.csv": [header, first],
        "unknown.csv": [header, first, last, "NTC,-"],
        "conflict.csv": [header, first, last, last[:-1] + "+"],
        "duplicate.csv": ["sample", "a", "b", "a"],
        "stranger.csv": ["pool,sample", "1,007", "1,nobody"],
        "large.csv": ["pool,sample", *(f"big,{name}" for name in NAMES)],
    }
    for name, lines in files.items():
        Path(name).write_text("\n".join(lines))

    def check_refusals(*cases):
        contents = read_files()
        for options, message in cases:
            assert run_advise(options) == 2
            assert message in capsys.readouterr().err
            assert read_files() == contents

    check_refusals(
        ("--results missing.csv --worklist new.csv", f"Missing pool(s) '{last[:-2]}'"),
        ("--results unknown.csv", "Unknown pool(s) 'NTC'"),
        ("--results conflict.csv", "line 4"),
        ("--results other_results.csv", "another plate's results"),
        ("--results results1.csv --worklist round1.csv", "round1.csv exists"),
        ("--results results1.csv --worklist new.csv --calls samples.csv/calls.csv", "samples.csv"),
        ("--results results1.csv --calls plate.jsonl", "plate.jsonl is given twice"),
        ("--pools stranger.csv", "'nobody' is not among"),
        ("--pools large.csv", "'big' has 8 samples, but max_pool is 4"),
        ("--pools round1.csv", "given twice"),
        ("--set max_rounds=3", "another max_rounds"),
        ("--calls calls.csv", "needs the results"),
        (START, "samples.csv is given twice"),
        ("--env GroupTestingPlate-v0 --samples duplicate.csv --log new.jsonl", "'a' is a duplicate of line 2"),
        (f"{START} --log new.jsonl --worklist samples.csv/round.csv", "samples.csv"),
        ("--env AHT-v0 --samples samples.csv --log new.jsonl", "needs GroupTestingPlate-v0"),
    )
    assert run_advise("--results results1.csv --worklist round2.csv") == 0
    check_refusals(("--results results1.csv --worklist new.csv", "results1.csv: These results are given twice"))


def test_killed_command_can_be_repeated(monkeypatch):
    write_text = command.write_text

    def write_and_kill(path, text):
        write_text(path, text)
        raise KeyboardInterrupt

    for options, worklist in ((START, "round1.csv"), ("--results results.csv", "round2.csv")):
        with monkeypatch.context() as patch:
            patch.setattr(command, "write_text", write_and_kill)
            assert run_advise(f"{options} --worklist {worklist}") == 130
        with Path("plate.jsonl").open("a") as log:
            log.write('{"event": "rou')
        expected = Path(worklist).read_bytes()
        assert run_advise(f"{options} --worklist {worklist}") == 0
        assert run_advise(f"--worklist copy-{worklist}") == 0
        assert Path(f"copy-{worklist}").read_bytes() == expected
        write_results(worklist, "results.csv")


def test_stored_log_opens():
    shutil.copy(GOLDEN / "plate-v2.jsonl", "plate.jsonl")
    assert run_advise("--calls calls.csv") == 0
    assert [row["sample"] for row in read_rows("calls.csv") if row["call"] == "positive"] == ["007"]


def test_sample_sheets_as_people_save_them():
    workbook = openpyxl.Workbook()
    for row in (
        ["Plate 3"],
        [],
        ["Sample_ID", "Risk (%)", "Well"],
        ["CTRL", None, "A01"],
        ["007", 2.5, "B01"],
        [8, 10, None],
        [None, None, "D01"],
    ):
        workbook.active.append(row)
    workbook.save("samples.xlsx")
    Path("samples.csv").write_text(
        "\ufeffwell;risk;sample\r\nA01;;CTRL\r\nB01;0,025;007\r\n\r\n;10%;8\r\n", encoding="utf-8"
    )
    expected = [("CTRL", None, "A01"), ("007", 0.025, "B01"), ("8", 0.1, "")]
    for path in ("samples.xlsx", "samples.csv"):
        assert [(sample.name, sample.risk, sample.well) for sample in read_samples(Path(path))] == expected
    Path("names.csv").write_text("sample\nAnn Lee\nBo Chan\nCy Dee\n")
    assert [sample.name for sample in read_samples(Path("names.csv"))] == ["Ann Lee", "Bo Chan", "Cy Dee"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,5,A1", "line 2, column 'risk': '5' must be a probability"),
        ("a,0.1,A1\nb,0.1,a01", "line 3, column 'well': 'a01' is a duplicate of line 2"),
        ("a,0.1,A1\n,0.1,A2", "line 3, column 'sample': the empty cell"),
        ("\n".join(f"s{index},," for index in range(1537)), "1,537 samples"),
    ],
    ids=["risk", "well", "name", "count"],
)
def test_invalid_sample_sheets_raise(rows, message):
    Path("samples.csv").write_text(f"sample,risk,well\n{rows}\n")
    with pytest.raises(InputError, match=message):
        read_samples(Path("samples.csv"))


@pytest.mark.parametrize(
    ("cutoff", "expected", "texts"),
    [
        (None, "positive", ["POS", "Detected", "+", "1", "TRUE", "Reactive", "+ve", "pos."]),
        (None, "negative", ["Neg", "Not Detected", "-", "–", "0", "non-reactive", "-ve", "not_detected"]),
        (None, "failed", ["FAILED", "Invalid", "inconclusive", "+-", "+/-", "±"]),
        (35, "positive", ["35", "12.25", "<20", "positive"]),
        (35, "negative", ["Undetermined", "35.01", ">40", "No Ct", "Negative"]),
    ],
)
def test_result_spellings(cutoff, expected, texts):
    Path("results.csv").write_text("pool,result\n" + "".join(f"p{i},{text}\n" for i, text in enumerate(texts)))
    assert list(read_results(Path("results.csv"), cutoff).values()) == [expected] * len(texts)


@pytest.mark.parametrize(
    ("cutoff", "text"),
    [
        (None, "31.2"),
        (None, "Undetermined"),
        (None, ""),
        (None, "-1"),
        (35, "0"),
        (35, "999"),
        (35, ">30"),
        (35, "N/A"),
    ],
)
def test_ambiguous_results_raise(cutoff, text):
    Path("results.csv").write_text(f"pool,result\np1,negative\np2,{text}\n")
    with pytest.raises(InputError, match=r"line 3, column 'result': .* of the pool 'p2'"):
        read_results(Path("results.csv"), cutoff)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("pool,Ct 1,Ct 2\np1,Undetermined,25\n", "several result columns: 'Ct 1', 'Ct 2'"),
        ("pool,Ct,Result\np1,39,positive\n", "both 'Result' and 'Ct'"),
        ("pool,target,Ct\np1,N1,\np1,RP,24\n", "line 2, column 'Ct': the empty cell"),
    ],
)
def test_no_measurement_is_dropped_from_results(text, message):
    Path("results.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_results(Path("results.csv"), 37)


@pytest.mark.parametrize(("risk", "message"), [(0.05, r"may be 0\.05% or 5%"), ("#DIV/0!", "must be a probability")])
def test_ambiguous_workbook_risks_raise(risk, message):
    workbook = openpyxl.Workbook()
    for row in ["sample", "risk (%)"], ["a", risk]:
        workbook.active.append(row)
    workbook.save("samples.xlsx")
    with pytest.raises(InputError, match=message):
        read_samples(Path("samples.xlsx"))


def test_own_pools_may_repeat_their_names_and_results():
    for number, (start, members) in enumerate([(START, "1,S7\n1,S8\n2,S 6\n"), ("", "1,S7\n2,S8\n")]):
        Path("pools.csv").write_text(f"pool,sample\n{members}")
        Path(f"results{number}.csv").write_text("pool,result\n1,pos\n2,neg\n")
        assert run_advise(f"{start} --pools pools.csv --results results{number}.csv") == 0
    assert run_advise("--calls calls.csv") == 0
    assert [row["sample"] for row in read_rows("calls.csv") if row["call"] == "positive"] == ["S7"]
