"""Commands replace only files that they wrote, and never the results of another problem."""

import json
import re
import shutil
from pathlib import Path

import pytest

import ahtenv
from ahtenv_agents import evaluate
from ahtenv_agents.cli import main
from ahtenv_agents.files import write_text
from ahtenv_agents.report import write_report
from ahtenv_agents.sweep.outputs import Sweep

GOLDEN = Path(__file__).parents[2] / "golden"
EVALUATE = ["evaluate", "--policy", "js", "--episodes", "2"]


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read_files(directory="."):
    return {str(path): path.read_bytes() for path in Path(directory).rglob("*") if path.is_file()}


def write_small_report(horizon=2, simulated=False):
    problem = ahtenv.make_problem("AHT-v0", horizon=horizon)
    write_report("paper.html", problem, evaluate(problem, ["js"], 2), simulated=simulated)


def test_report_preserves_user_files_in_figure_directory():
    for name in ("1-intro.svg", "2024-measurements.csv", "results.csv", "1-scores.svg"):
        write_text(Path("paper-figures", name), name)
    user_files = read_files()
    write_small_report()
    expected = read_files()
    assert expected.items() >= user_files.items()
    added = {Path(name).name for name in expected.keys() - user_files.keys()}
    assert added == {"paper.html", "results.1.csv", "1-scores.1.svg", "1-scores.csv"}
    write_small_report()
    assert read_files() == expected


def test_report_deletes_only_unmodified_figures_of_previous_report():
    write_small_report(simulated=True)
    edited, stale, *_ = sorted(Path("paper-figures").glob("[2-9]*.svg"))
    edited.write_text("edited")
    shutil.copy(stale, "paper-figures/9-copy.svg")
    previous_page = Path("paper.html").read_text()
    write_small_report(horizon=3)
    expected = {edited.name, "9-copy.svg", "results.csv", "1-scores.svg", "1-scores.csv"}
    assert {path.name for path in Path("paper-figures").iterdir()} == expected
    assert Path("paper.1.html").read_text() == previous_page


def test_report_replaces_figures_of_page_without_digest():
    write_small_report()
    page = Path("paper.html")
    page.write_text(re.sub('<meta name="ahtenv-problem".*', "", page.read_text()))
    write_small_report(horizon=3)
    assert len(read_files("paper-figures")) == 3


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("results/AHT-v0.json", EVALUATE),
        ("results/AHT-v0.html", EVALUATE),
        ("results/AHT-v0-figures", EVALUATE),
        ("notes.json", [*EVALUATE, "--json", "notes.json"]),
        ("notes.html", [*EVALUATE, "--json", "notes.json"]),
        ("paper.html", [*EVALUATE, "--report", "paper.html"]),
        ("results.json", ["sweep", "--out", "."]),
        ("sweep/report.html", ["sweep"]),
        ("sweep/AHT-v0/baselines/notes.txt", ["sweep"]),
        ("user_directory/problem.json", ["train", "--out", "user_directory"]),
        ("case.jsonl", ["advise", "--log", "case.jsonl"]),
    ],
)
def test_user_file_at_output_path_is_rejected(name, command, capsys):
    write_text(Path(name), '{"version": 1, "env": "AHT-v0", "seed": 0}')
    expected = read_files()
    assert main([*command, "--env", "AHT-v0"]) == 2
    assert name.split("/")[0] in capsys.readouterr().err
    assert read_files() == expected


def test_results_of_different_arguments_have_different_names():
    for horizon in (2, 3, 3):
        assert main([*EVALUATE, "--no-report", "--env", "AHT-v0", "--set", f"horizon={horizon}"]) == 0
    assert {name: json.loads(text)["arguments"] for name, text in read_files().items()} == {
        "results/AHT-v0-horizon=2.json": {"horizon": 2},
        "results/AHT-v0-horizon=3.json": {"horizon": 3},
    }


def test_results_of_another_problem_with_same_name_are_archived():
    previous = Path(shutil.copy(GOLDEN / "results-v1.json", "out.json")).read_bytes()
    for horizon in (2, 3, 3):
        Path("problem.toml").write_text(f'env = "AHT-v0"\nhorizon = {horizon}')
        assert main([*EVALUATE, "--no-report", "--problem", "problem.toml", "--json", "out.json"]) == 0
    files = read_files()
    assert (len(files), files["out.1.json"]) == (4, previous)
    assert [json.loads(files[name])["arguments"]["horizon"] for name in ("out.2.json", "out.json")] == [2, 3]


def test_sweep_summary_of_other_problems_is_archived():
    previous = Path(shutil.copy(GOLDEN / "sweep-v1" / "results.json", ".")).read_bytes()
    for _ in range(2):
        Sweep(Path(), None, [], []).write_files()
    tables = {"results.csv", "results.md", "results.tex"}
    assert read_files().keys() == {"results.json", "results.1.json", "report.html", *tables}
    assert Path("results.1.json").read_bytes() == previous


def test_write_follows_symbolic_link_and_keeps_permissions():
    target, link = Path("x" * 250), Path("link")
    target.touch(0o600)
    link.symlink_to(target)
    write_text(link, "new")
    assert (link.is_symlink(), target.read_text(), target.stat().st_mode & 0o777) == (True, "new", 0o600)
