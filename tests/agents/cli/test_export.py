import json
import shutil
from pathlib import Path

import pytest

from ahtenv_agents.cli import main
from ahtenv_agents.runs.pretrained import PRETRAINED_DIRECTORY

SMALL_PROBLEM = ["--env", "AHTStopping-v0", "--set", "once=true", "--policy", "js"]


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_default_policy_is_the_best_run_and_pruning_cost_is_printed(capsys, monkeypatch):
    monkeypatch.setattr("ahtenv_agents.export.tree_export.get_episode_count", lambda *_: 16)
    monkeypatch.setattr("ahtenv_agents.export.tree_export.MAX_GROWN_NODES", 100)
    shutil.copytree(PRETRAINED_DIRECTORY / "AHTStopping-v0", "runs/first")
    assert main(["export", "--env", "AHTStopping-v0", "--out", "trees/tree.json", "--max-nodes", "7"]) == 0
    tree, output = json.loads(Path("trees/tree.json").read_text()), capsys.readouterr().out
    summary = tree["summary"]
    assert tree["policy"] == str(Path("runs/first")) and len(tree["nodes"]) <= 7
    assert summary["pruning_cost"] == pytest.approx(summary["score"] - summary["policy_score"])
    assert f"--max-nodes 7 costs {summary['pruning_cost']:.4g}" in output


def test_pruning_warns_that_max_error_is_not_met(capsys, recwarn):
    arguments = ["--env", "AHTStopping-v0", "--set", "max_error=0.01", "max_steps=6", "--max-nodes", "3"]
    assert main(["export", *arguments, "--out", "tree.svg"]) == 0
    assert "Warning: The pruned leaves do not meet max_error" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["out.json", "out.svg", "OUT.HTML"])
def test_only_earlier_exports_are_replaced(capsys, name):
    for title in ("first-title", "second-title"):
        assert main(["export", *SMALL_PROBLEM, "--out", name, "--title", title]) == 0
        assert title in Path(name).read_text(encoding="utf-8")
    for content in (b'{"version": 1, "nodes": []}', b"<html>\n<body>\n", b"\xff\xfe"):
        Path(name).write_bytes(content)
        assert main(["export", *SMALL_PROBLEM, "--out", name]) == 2
        assert Path(name).read_bytes() == content and "is not replaced" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--env AHT-v0 --out x.pdf", "must end in .json"),
        ("--env AHT-v0 --out x.json --max-nodes 0", "--max-nodes must be"),
        ("--env AHT-v0 --out x.html --max-nodes 5", "A page holds the whole policy"),
        ("--env AHT-v0 --out x.json --policy random", "chooses experiments at random"),
        ("--env AHT-v0 --out x.html --policy klz", "it computes js, ejs, and runs"),
        ("--env AHT-v0 --set verify=0 --out x.html", "inconclusive decision"),
        ("--env AHTStopping-v0 --set means=[[0,1]] --out x.svg", "as branches. Export it as .html instead"),
        ("--env Tracking-v0 --out x.json", "hidden state changes"),
        ("--env Tracking-v0 --out x.html --policy js", "it computes myopic"),
        ("--env GroupTesting-v0 --out x.html", "GroupTesting-v0. Export it as .json or .svg instead"),
        ("--env GroupTestingPlate-v0 --out x.json", "decoded approximately"),
        ("--env PlumeSearch-v0 --out x.json", "no single root.\n"),
        (
            "--env AHTSwitching-v0 --set hypotheses=1024 instruments=26 tests_per_instrument=32 --out x.html",
            "1,000,000",
        ),
    ],
)
def test_refusal_gives_the_reason_and_writes_nothing(capsys, arguments, message):
    assert main(["export", *arguments.split()]) == 2
    assert message in capsys.readouterr().err and not list(Path().iterdir())
