import io
import json
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from ahtenv import FAMILIES
from ahtenv_agents.cli import main

EXAMPLES_DIRECTORY = Path(__file__).parents[3] / "examples"
FIT_COMMAND = "fit pumps.csv --label fault --costs pump_costs.csv --folds 3".split()  # noqa: SIM905
QUICK_COMMAND = [*FIT_COMMAND, "--model", "naive-bayes", "--folds", "2", "--no-report"]


@pytest.fixture(autouse=True)
def copy_examples(tmp_path, monkeypatch):
    shutil.copytree(EXAMPLES_DIRECTORY, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def test_fit_report_and_held_out_accuracy(capsys):
    assert main(FIT_COMMAND) == 0
    report = capsys.readouterr().out
    for expected in ("Left out the column 'pump_id'", "Cross-validated accuracy", "Calibration", "Suggested penalty"):
        assert expected in report
    page = Path("problem-report.html").read_text()
    for expected in ("decision tree", "fixed subset", "recall", "total cost"):
        assert expected in report
        assert expected in page.lower()
    command = "evaluate --problem problem.toml --cases pumps_held_out.csv --json out.json"
    assert main([*command.split(), "--policy", "js:threshold=1", "js:threshold=0.9"]) == 0
    all_tests, early_stopping = json.loads(Path("out.json").read_text())["results"]
    assert (all_tests["episodes"], all_tests["cost_mean"]) == (200, 182)
    assert early_stopping["cost_mean"] < 120
    assert max(all_tests["error_rate"], early_stopping["error_rate"]) < 0.15


@pytest.mark.filterwarnings("ignore:.*'NA' counts as missing")
def test_messy_csv_gives_same_problem():
    main(QUICK_COMMAND)
    header, *rows = Path("pumps.csv").read_text().replace(",", ";").replace(".", ",").replace("?", "NA").splitlines()
    rows[::7] = [row.replace("bearing", " Bearing").replace("quiet", "QUIET ") for row in rows[::7]]
    lines = ["\ufeffInspections, 2024", "", header, *rows[:9], ";;;;;;", *rows[9:], ""]
    Path("pumps.csv").write_bytes("\r\n".join(lines).encode())
    assert main([*QUICK_COMMAND, "--out", "messy.toml"]) == 0
    assert Path("messy.toml").read_text() == Path("problem.toml").read_text()


def test_refit_backs_up_edited_file(capsys):
    Path("problem.toml").write_text("# mine")
    assert main([*QUICK_COMMAND, "--smoothing", "-1"]) == 2
    assert "smoothing must be at least 0" in capsys.readouterr().err
    assert Path("problem.toml").read_text() == "# mine"
    assert main(QUICK_COMMAND) == 0
    assert Path("problem.toml.1.bak").read_text() == "# mine"


def test_backup_keeps_permissions_and_existing_files():
    Path("problem.toml").write_text("# mine")
    Path("problem.toml").chmod(0o600)
    Path("problem.toml.1.bak").write_text("# older")
    Path("problem.toml.2.bak").symlink_to("absent")
    assert main(QUICK_COMMAND) == 0
    assert [Path(f"problem.toml.{number}.bak").read_text() for number in (1, 3)] == ["# older", "# mine"]
    assert Path("problem.toml.3.bak").stat().st_mode & 0o777 == 0o600
    assert not Path("absent").exists()


def test_penalty_option_prints_row_and_valid_command(capsys):
    assert main([*QUICK_COMMAND, "--penalty", "75"]) == 0
    report = capsys.readouterr().out
    assert re.search(r"^ 75 .*% for ", report, re.MULTILINE)
    command = re.search(r"ahtenv (evaluate .*)", report)[1]
    assert command.endswith("--policy voi")
    assert main(command.replace("FILE", "pumps_held_out.csv").split()) == 0


def evaluate_rows(rows, *options):
    Path("rows.csv").write_text("\n".join(rows))
    command = "evaluate --problem problem.toml --cases rows.csv --no-report --json rows.json --policy js"
    Path("rows.json").unlink(missing_ok=True)
    assert main([*command.split(), *options]) == 0
    return json.loads(Path("rows.json").read_text())["results"][0]


@pytest.mark.filterwarnings("always:.*episodes are not independent")
def test_repeated_patient_rows_do_not_narrow_intervals(capsys):
    assert main(QUICK_COMMAND) == 0
    header, *rows = Path("pumps_held_out.csv").read_text().splitlines()
    expected, repeated = evaluate_rows([header, *rows]), evaluate_rows([header, *rows * 9])
    assert "The intervals count 200 groups" in capsys.readouterr().err
    assert repeated["episodes"] == 1800
    for key in ("return_mean", "cost_mean", "error_rate", "return_ci95", "error_ci95"):
        assert repeated[key] == pytest.approx(expected[key])


@pytest.mark.filterwarnings("always:.*episodes are not independent")
@pytest.mark.parametrize(("patient_count", "expected"), [(6, "count 6 groups"), (1, "")])
def test_episodes_of_one_sequence_are_one_sample(capsys, patient_count, expected):
    rng, states = np.random.default_rng(0), np.arange(600) // 20 % 2
    values = rng.normal(2 * states)
    rows = ["patient_id,t,y,x", *(f"{t * patient_count // 600},{t},{states[t]},{values[t]}" for t in range(600))]
    Path("log.csv").write_text("\n".join(rows))
    assert (
        main(["fit", "log.csv", "--label", "y", "--time", "t", "--folds", "2", "--model", "naive-bayes", "--no-report"])
        == 0
    )
    assert evaluate_rows(rows, "--set", "horizon=10")["episodes"] == 60
    stderr = capsys.readouterr().err
    assert expected in stderr if expected else not stderr


def test_describe_output(capsys):
    assert main(["describe", "--problem", "network.toml", "--set", "max_steps=8", "--episodes", "20"]) == 0
    output = capsys.readouterr().out
    for expected in (
        "router and provider",
        "'wiggle the plug' tells no more than 'test the cable'",
        "ejs:threshold=tuned",
    ):
        assert expected in output


def test_list_output(capsys):
    assert main(["list"]) == main(["list", "AHT-v0"]) == 0
    output = capsys.readouterr().out
    for expected in (*FAMILIES, "horizon=50", "dorfman", "klz:threshold,switch=0.7"):
        assert expected in output


def test_unencodable_name_is_escaped_only_in_terminal(monkeypatch):
    Path("pumps.csv").write_text(Path("pumps.csv").read_text().replace("quiet", "tyś"), encoding="utf-8")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(stdout_bytes := io.BytesIO(), encoding="ascii"))
    assert main(QUICK_COMMAND) == 0
    assert rb"ty\u015b" in stdout_bytes.getvalue()
    assert "tyś" in Path("problem.toml").read_text(encoding="utf-8")


def test_fit_reads_group_costs(capsys):
    rows = ["test,cost,group,group_cost", "noise,2,,", "temperature,5,,", "pressure,15,,"]
    Path("pump_costs.csv").write_text("\n".join([*rows, "vibration,40,shutdown,30", "oil,120,shutdown,"]))
    assert main([*QUICK_COMMAND, "--penalty", "500"]) == 0
    assert "The group 'shutdown' adds 30 to the first of: " in capsys.readouterr().out
    command = "evaluate --problem problem.toml --cases pumps_held_out.csv --json out.json --no-report"
    assert main([*command.split(), "--policy", "js:threshold=1"]) == 0
    assert json.loads(Path("out.json").read_text())["results"][0]["cost_mean"] == 182 + 30


def test_known_facts_come_first_and_only_classes_are_shown(capsys, monkeypatch):
    Path("pumps.csv").write_text(Path("pumps.csv").read_text().replace("bearing", "<b>=worn"))
    Path("pump_costs.csv").write_text("test,cost\nnoise,2\ntemperature,5\npressure,15\nvibration,40")
    assert main([*FIT_COMMAND, "--folds", "2", "--model", "mixture", "--known", "OIL", "--penalty", "400"]) == 0
    assert "<b>" not in Path("problem-report.html").read_text()
    capsys.readouterr()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b'{"outcome": null}\n{"command": "stop"}\n')))
    assert main(["advise", "--problem", "problem.toml", "--json"]) == 0
    first, second, *_ = map(json.loads, capsys.readouterr().out.splitlines())
    assert (first["recommended"]["experiment"], first["alternatives"], second["cost"]) == ("oil", [], 0)
    assert first["belief"] == pytest.approx({"<b>=worn": 109 / 400, "cavitation": 87 / 400, "healthy": 0.51})
    for command in (
        "describe --episodes 8",
        "train --setting steps=256 validations=1 validation_episodes=2",
        "evaluate --episodes 8",
    ):
        assert main([*command.split(), "--problem", "problem.toml"]) == 0
        assert "#" not in capsys.readouterr().out
    assert not [path for path in Path("results/problem-figures").glob("*.csv") if "#" in path.read_text()]


def test_user_file_at_report_path_is_kept(capsys):
    Path("problem-report.html").write_text("mine")
    assert main(FIT_COMMAND) == 2
    assert "problem-report.html" in capsys.readouterr().err
    assert (Path("problem-report.html").read_text(), Path("problem.toml").exists()) == ("mine", False)
