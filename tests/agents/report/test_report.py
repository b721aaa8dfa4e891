import csv
import io
import json
from base64 import b64decode
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy.stats import t

import ahtenv
from ahtenv_agents import evaluate, make_policy
from ahtenv_agents.cli import main
from ahtenv_agents.evaluation.objective_curves import compute_objective_curves
from ahtenv_agents.evaluation.ranking import format_conclusions, group_across_seeds

GOLDEN = Path(__file__).parents[2] / "golden"
SPECIAL_NAMES = ["<script>alert(1)</script>", '=HYPERLINK("x")', "_$\\frac{$ 病"]


class ReportParser(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.files, self.text = set(), [], {}, ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        values = dict(attributes)
        self.tags.add(tag)
        self.links += [values[name] for name in ("href", "src") if name in values]
        if "download" in values:
            self.files[values["download"]] = b64decode(values["href"].partition(",")[2]).decode()

    def handle_data(self, text):
        self.text += text


@pytest.fixture
def run_evaluate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run_command(*arguments):
        assert main(["evaluate", "--episodes", "200", "--json", "out.json", *arguments]) == 0
        return json.loads((tmp_path / "out.json").read_text(encoding="utf-8")), ReportParser(tmp_path / "out.html")

    return run_command


def test_page_escapes_names_and_embeds_resources(run_evaluate, tmp_path):
    problem = {
        "env": "AHTStopping-v0",
        "max_steps": 5,
        "hypotheses": SPECIAL_NAMES,
        "experiments": [*SPECIAL_NAMES, "@u"],
    }
    (tmp_path / "problem.json").write_text(json.dumps(problem))
    content, page = run_evaluate("--problem", "problem.json", "--policy", "ejs", "optimal")
    assert "script" not in page.tags
    assert SPECIAL_NAMES[0] in page.text
    assert all(link.startswith("data:") for link in page.links)
    assert len(page.files) == 11
    for name, text in page.files.items():
        assert text == (tmp_path / "out-figures" / name).read_text(encoding="utf-8")
        if name.endswith(".svg"):
            assert not any("script" in element.tag for element in ElementTree.fromstring(text).iter())
        else:
            assert not any(cell.startswith(("=", "@")) for row in csv.reader(io.StringIO(text)) for cell in row)
    assert SPECIAL_NAMES[2] in "".join(ElementTree.fromstring(page.files["4-the-policies.svg"]).itertext())

    ejs, optimal = content["results"]
    assert optimal["bracket"] == pytest.approx([optimal["return_mean"]] * 2)
    assert ejs["gap"] == pytest.approx(1 - optimal["return_mean"] / ejs["return_mean"])
    assert sum(ejs["lengths"].values()) == 200
    assert ejs["lengths"]["5"] == 200 * ejs["horizon_rate"]


def test_family_metrics_and_curves_are_printed_saved_and_plotted(run_evaluate, capsys):
    content, page = run_evaluate("--env", "Tracking-v0", "--set", "horizon=3", "--policy", "myopic", "round-robin")
    assert content["results"][1]["energy_per_step"] == pytest.approx(1)
    assert content["curves"][0]["title"] in capsys.readouterr().out
    assert page.files["2-error-against-energy.csv"].count("\n") == len(content["curves"][0]["points"]) + 1


def test_report_has_roc_for_classical_tests(run_evaluate):
    table = "likelihoods=[[[0.8,0.2],[0.4,0.6]]]"
    _, page = run_evaluate("--env", "AHTStopping-v0", "--set", table, "--policy", "sprt", "bayes:samples=5")
    assert "5 × u1" in page.files["3-roc.csv"]


def test_results_do_not_overwrite_problem_file(tmp_path, capsys):
    (file := tmp_path / "problem.json").write_text('{"env": "AHT-v0"}')
    assert main(["evaluate", "--problem", str(file), "--json", str(file)]) == 2
    assert "an input" in capsys.readouterr().err
    assert file.read_text() == '{"env": "AHT-v0"}'


def test_confidence_curves_end_at_reference_rates():
    problem = ahtenv.make_problem("AHT-v0")
    overall, conditional, *_ = compute_objective_curves(
        problem, evaluate(problem, ["klz"], 4000), [make_policy("klz", problem)], 0
    )
    for curve, rate in ((overall, 0.9251), (conditional, 1.174)):
        last = curve.points[-1]
        assert last.x == 50
        assert last.y == pytest.approx(rate, abs=last.y_high - last.y_low)
    assert dict(conditional.levels) == pytest.approx({"D*": 1.361608})


def test_threshold_sweep_matches_direct_evaluation():
    problem = ahtenv.make_problem("AHTStopping-v0")
    curves = compute_objective_curves(problem, evaluate(problem, ["ejs"], 10_000), [make_policy("ejs", problem)], 0)
    point = curves[0].points[4]
    (result,) = evaluate(problem, [f"ejs:{point.setting}"], 2000)
    assert point.y == pytest.approx(result.claimed_error_rate)
    assert point.x == pytest.approx(np.average(list(result.lengths), weights=list(result.lengths.values())))


def test_conclusions_report_significance():
    problem = ahtenv.make_problem("AHT-v0", horizon=5)
    js, ejs = evaluate(problem, ["js", "ejs"], 2)
    assert "ejs wins" in format_conclusions(problem, [js, ejs], None)[0]
    assert "is significant" in format_conclusions(problem, [js, ejs], None)[0]
    assert "not significant" in format_conclusions(problem, [js, replace(ejs, margin_ci95=(-0.01, 0.03))], None)[0]
    assert "tie" in format_conclusions(problem, evaluate(problem, ["ejs", "klz:switch=1"], 2), None)[0]


def test_seed_group_has_student_t_interval(tmp_path):
    (result,) = evaluate(ahtenv.make_problem("AHT-v0", horizon=2), ["js"], 2)
    results = []
    for seed, (agent, score) in enumerate([("dqn", 1.0), ("dqn", 2.0), ("sb3-dqn", 9.0), ("dqn", 3.0)]):
        (run_directory := tmp_path / str(seed)).mkdir()
        record = json.loads((GOLDEN / f"{agent}-run-v1" / "run.json").read_text())
        (run_directory / "run.json").write_text(json.dumps(record | {"seed": seed}))
        results.append(replace(result, policy=str(run_directory), return_mean=score))
    (group,) = group_across_seeds([result, *results])
    assert (group.agent, len(group.runs)) == ("dqn", 3)
    assert group.return_ci95 == pytest.approx(t.interval(0.95, 2, 2, 3**-0.5))
