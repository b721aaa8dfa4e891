import io
import json
import os
import select
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

import ahtenv
from ahtenv_agents import train
from ahtenv_agents.cli import main

NETWORK_PATH = str(Path(__file__).parents[3] / "examples" / "network.toml")
JSON_OPTIONS = ("--problem", NETWORK_PATH, "--policy", "js", "--json")
COMMAND = "import sys; from ahtenv_agents.cli import main; sys.exit(main() or 'torch' in sys.modules)"


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run_advise(monkeypatch, capsys):
    def run_command(lines, *options, exit_status=0, is_terminal=False):
        stdin = io.TextIOWrapper(io.BytesIO("".join(f"{line}\n" for line in lines).encode()))
        stdin.isatty = lambda: is_terminal
        monkeypatch.setattr(sys, "stdin", stdin)
        assert main(["advise", *options]) == exit_status
        return capsys.readouterr().out

    return run_command


@contextmanager
def open_terminal(*options):
    """Yield the process on a pseudo-terminal, and a function that sends a line and returns the output up to `until`."""
    master_fd, slave_fd = pytest.importorskip("pty").openpty()
    command = [sys.executable, "-c", COMMAND, "advise", "--problem", NETWORK_PATH, *options]
    with subprocess.Popen(command, stdin=slave_fd, stdout=slave_fd, stderr=slave_fd) as process:

        def send_line(line=None, until=b"> "):
            if line is not None:
                os.write(master_fd, line.encode() + b"\n")
            output = b""
            while not output.endswith(until):
                assert select.select([master_fd], [], [], 300)[0], output
                output += os.read(master_fd, 4096)
            return output.decode()

        try:
            yield process, send_line
        finally:
            process.kill()
            os.close(master_fd)
            os.close(slave_fd)


def test_terminal_dialogue_resumes_after_kill_without_torch(shorten_pilots):
    settings = {"steps": 512, "envs": 16, "validations": 1, "validation_episodes": 2}
    run = train(ahtenv.load_problem(NETWORK_PATH), settings=settings)
    with open_terminal() as (process, send_line):
        assert f"Policy: {run.directory}" in send_line()
        assert "Did you mean 'silent'" in send_line("ping the router = silnet")
        send_line("ping the router = replies")
        send_line("undo")
        send_line("ping the router = silent")
        send_line("test the cable = ?")
        last = send_line("look at the link light = off")
        process.kill()
    with open_terminal("--resume") as (process, send_line):
        assert send_line().partition("After 3")[2] == last.partition("After 3")[2] != ""
        # 0.2 × 0.85 × 0.8 for the cable, against 0.3 × 0.65 × 0.15 + 0.5 × 0.05 × 0.01
        assert "Decision: cable, with error probability 17.8%" in send_line("stop", until=b"at a cost of 12.\r\n")
        assert process.wait() == 0


def test_dialogue_accepts_measured_values_and_other_experiments(run_advise):
    lines = ["#2", "1500,5", "look at the link light = on", "look at the link light = off", "", "nothing = on", "quit"]
    output = run_advise(lines, "--problem", NETWORK_PATH, "--policy", "js", is_terminal=True)
    assert "Saved. ping an outside address: silent" in output
    assert output.count("Saved.") == 2
    for refusal in ("is once-only", "Type the result", "Unknown experiment 'nothing'"):
        assert refusal in output
    assert "Resumed" not in run_advise([], "--problem", NETWORK_PATH, "--policy", "js")


def test_recommendation_lists_pool_members(run_advise):
    problem = ahtenv.make_problem("GroupTesting-v0")
    output = run_advise(["negative", "stop"], "--env", "GroupTesting-v0", "--policy", "dorfman:pool=4")
    first, second = (line for line in output.splitlines() if line.startswith("Recommended"))
    assert all(name.split()[-1] in first for name in problem.codec.marginal_names[:4])
    assert all(name.split()[-1] in second for name in problem.codec.marginal_names[4:])


def test_question_mark_marks_missing_round_or_failed_pool(run_advise):
    options = "--env GroupTestingPlate-v0 --set people=3 pools_per_round=2 --policy individual"
    output = run_advise(["", "", "?", "? +", "quit"], *options.split())
    assert "Saved. send the round of 2 pool(s): no result\n" in output
    assert output.partition("failed positive")[2].count("Recommended: test of 1\n") == 1


def test_json_lines_reply_to_each_request_and_errors_keep_state(run_advise):
    invalid_lines = [
        "{",
        "[]",
        "{}",
        '{"outcome": "loud"}',
        '{"outcom": 1}',
        '{"action": [0], "outcome": 1}',
        '{"command": "x"}',
    ]
    valid_requests = [
        {"outcome": "silent"},
        {"experiment": "ping an outside address", "outcome": 50},
        {"command": "undo"},
        {"outcome": None},
        {"command": "stop"},
    ]
    output = run_advise([*invalid_lines, *map(json.dumps, valid_requests)], *JSON_OPTIONS)
    initial_status, *replies = map(json.loads, output.splitlines())
    assert (initial_status["version"], initial_status["recommended"]["experiment"]) == (1, "ping the router")
    assert all(
        reply["error"] and reply["belief"] == initial_status["belief"] for reply in replies[: len(invalid_lines)]
    )
    first, second, undone, missing, last = replies[len(invalid_lines) :]
    assert first["belief"]["router"] == pytest.approx(0.195 / 0.39)
    assert second["belief"]["dns"] > first["belief"]["dns"]
    assert undone == first
    assert (missing["step"], missing["belief"]) == (2, pytest.approx(first["belief"]))
    assert (last["done"], last["recommended"], last["decision"]) == (True, None, "router")


@pytest.mark.parametrize("line", ["ping the router = silnet", "silnet", "ping the ruoter = silent", "", "undo"])
def test_piped_dialogue_exits_at_refused_line(run_advise, line):
    options = ("--problem", NETWORK_PATH, "--policy", "js", "--log", "case.jsonl")
    assert "Decision" not in run_advise([line, "silent", "stop"], *options, exit_status=2)
    assert not Path("case.jsonl").exists()


@pytest.mark.parametrize(
    "requests",
    [
        ['{"outcome": "silnet"}', '{"command": "status"}', '{"command": "stop"}'],
        ['{"outcome": "silnet"}', '{"experiment": "test the cable", "outcome": null}', '{"command": "stop"}'],
        ['{"outcome": "silnet"}', '{"experiment": "stop", "outcome": null}'],
        ["[" * 100_000, '{"command": "stop"}'],
    ],
)
def test_json_lines_do_not_decide_after_uncorrected_refusal(run_advise, requests):
    replies = [json.loads(line) for line in run_advise(requests, *JSON_OPTIONS, exit_status=2).splitlines()]
    assert len(replies) == len(requests) + 1
    assert (replies[-1]["decision"], replies[-1]["done"]) == (None, False)
    run_advise(requests[:-1], *JSON_OPTIONS, exit_status=2)


def test_json_lines_outcome_for_same_experiment_corrects_refusal(run_advise):
    lines = ['{"outcome": "silnet"}', '{"outcome": "loud"}', '{"outcome": "silent"}', '{"command": "stop"}']
    replies = [json.loads(line) for line in run_advise(lines, *JSON_OPTIONS).splitlines()]
    assert ["error" in reply for reply in replies] == [False, True, True, False, False]
    assert replies[-1]["decision"] == "router"


def test_json_lines_decide_after_surplus_outcome(run_advise):
    requests = ['{"action": 0, "outcome": 0}'] * 2 + ['{"command": "stop"}']
    output = run_advise(requests, "--env", "AHT-v0", "--set", "horizon=1", "--json")
    assert ["error" in json.loads(line) for line in output.splitlines()] == [False, False, True, False]


def test_rounds_and_experiments_are_counted_separately(run_advise):
    options = "--env GroupTestingPlate-v0 --set people=8 pools_per_round=4 --policy individual"
    output = run_advise(["", "", "", "", "- - - -"] * 2 + ["stop"], *options.split())
    assert output.endswith("8 experiment(s) and 2 round(s), at a cost of 8.\n")
    status = json.loads(run_advise([], *options.split(), "--resume", "--json"))
    assert (status["step"], status["rounds"]) == (8, 2)
