import json
import tomllib
from pathlib import Path

import numpy as np
import pytest

from ahtenv import InputError, load_problem
from ahtenv.io.problem_files import format_toml
from ahtenv.io.problem_sheets import read_costs, read_likelihoods

NAMED_PROBLEM = """
env = "AHTStopping-v0"
hypotheses = ["well", "ill"]
prior = { ill = 0.25, well = 0.75 }
loss = { ill = { well = 100 }, well = { ill = 10 } }

[experiments.swab]
cost = 2
outcomes = ["negative", "positive"]
likelihoods.ill = [0.2, 0.8]
likelihoods.well = [0.9, 0.1]

[experiments.heat]
cost = 5
once = true
cuts = [37, 39]
likelihoods.well = { low = 0.7, middle = 0.3 }
likelihoods.ill = { high = 0.5, middle = 0.4, low = 0.1 }
"""
EXPECTED_LIKELIHOODS = [[[0.9, 0.1, 0], [0.2, 0.8, 0]], [[0.7, 0.3, 0], [0.1, 0.4, 0.5]]]
SHEETS = {
    "long": "experiment,hypothesis,outcome,probability\nswab,well,no,.9\nswab,well,yes,.1\nswab,ill,yes,.8\n"
    "swab,ill,no,.2\nheat,well,low,.7\nheat,well,middle,.3\n"
    "Heat ,ill,low,.1\nheat,ILL,middle,.4\nheat,ill,high,.5\n",
    "hypotheses across": "Accuracies\nTest;Result;well;ill\nswab;no;90%;20%\n;yes;10%;80%\n"
    "heat;low;0,7;0,1\n;middle;0,3;0,4\n;high;0;0,5\n",
    "outcomes across": "experiment,hypothesis,no,yes,low,middle,high\nswab,well,.9,.1,,,\nswab,ill,.2,.8,,,\n"
    "heat,well,,,.7,.3,0\nheat,ill,,,.1,.4,.5\n",
}


def load_text(tmp_path, text, name="problem.toml", **overrides):
    (tmp_path / name).write_text(text, encoding="utf-8")
    return load_problem(tmp_path / name, **overrides)


@pytest.mark.parametrize("name", ["problem.toml", "problem.json"])
def test_named_tables_are_ordered(tmp_path, name):
    problem = load_text(
        tmp_path, NAMED_PROBLEM if name.endswith("toml") else json.dumps(tomllib.loads(NAMED_PROBLEM)), name
    )
    model = problem.model
    assert model.likelihoods == pytest.approx(np.array(EXPECTED_LIKELIHOODS))
    assert (model.prior.tolist(), model.costs.tolist(), problem.context.once) == ([0.75, 0.25], [2, 5], (1,))
    assert problem.objective.loss.loss.tolist() == [[0, 10], [100, 0]]
    outcomes = [problem.codec.parse_outcome(1, text) for text in ("37", "37,1", "40", " LOW")]
    assert [problem.codec.format_outcome(1, outcome) for outcome in outcomes] == ["low", "middle", "high", "low"]


@pytest.mark.parametrize("layout", SHEETS)
def test_referenced_sheets_are_inlined_in_arguments(tmp_path, layout):
    (tmp_path / "table.csv").write_text(SHEETS[layout])
    (tmp_path / "costs.csv").write_text("heat,$5\nswab,$2.00\n")
    problem = load_text(tmp_path, 'env = "AHTStopping-v0"\nlikelihoods = "table.csv"\ncosts = "costs.csv"')
    (tmp_path / "table.csv").unlink()
    (tmp_path / "costs.csv").unlink()
    model = load_text(tmp_path, json.dumps({"version": 1, "env": problem.env, **problem.arguments}), "flat.json").model
    assert model.likelihoods == pytest.approx(np.array(EXPECTED_LIKELIHOODS))
    assert (model.hypotheses, model.experiments, model.costs.tolist()) == (("well", "ill"), ("swab", "heat"), [2, 5])


def test_accuracy_table_gives_positive_probability(tmp_path):
    (tmp_path / "table.csv").write_text("test,well,ill\nswab,0.1,0.8\n")
    problem = load_text(tmp_path, 'env = "AHT-v0"\nlikelihoods = "table.csv"\nhypotheses = ["ill", "well"]')
    assert problem.model.likelihoods[0, :, problem.codec.parse_outcome(0, "positive")] == pytest.approx([0.8, 0.1])


def test_gaussians_true_model_and_overrides_accept_names(tmp_path):
    text = 'env = "AHTStopping-v0"\ntrue_model.prior = {b = 1, a = 0}\n'
    text += "[experiments.x]\nmeans = {a = 0, b = 2}\nsds = 3"
    problem = load_text(tmp_path, text, costs={"x": 7})
    assert (problem.model.means.tolist(), problem.model.sds.tolist()) == ([[0, 2]], [[3, 3]])
    assert (problem.true_model.prior.tolist(), problem.model.costs.tolist()) == ([0, 1], [7])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("cost = 2", "costs = 2", r"experiments.swab.*'costs'. Did you mean 'cost'"),
        ("cost = 2", "cost = -2", "experiments.swab.cost must be at least 0"),
        ("cost = 2", "", "experiments.swab has no cost"),
        ("once = true", "once = 'often'", "experiments.heat.once should be a valid boolean"),
        ("[0.2, 0.8]", "[0.2, 0.7]", "experiments.swab.likelihoods.ill sums to 0.9"),
        ("[0.2, 0.8]", "[0.2, 'x']", r"experiments.swab.likelihoods.ill\[1\] is 'x'"),
        ("[0.2, 0.8]", "[0.2, 0.3, 0.5]", "experiments.swab.likelihoods.ill.*expected 2, found 3"),
        ("likelihoods.ill = [", "likelihoods.il = [", "experiments.swab.likelihoods.*'il'. Did you mean 'ill'"),
        ("likelihoods.ill = [0.2, 0.8]", "", "experiments.swab.likelihoods has no entry for the hypothesis 'ill'"),
        ("[37, 39]", "[39, 37]", r"experiments.heat.cuts\[1\] is 37"),
        ("[37, 39]", "[37, 38, 39]", "experiments.heat.cuts make 4 ranges"),
        ("ill = 0.25, ", "", "prior has no entry for the hypothesis 'ill'"),
        ("loss =", "los =", "'los'. Did you mean 'loss'"),
        ("loss =", "costs = 1\nloss =", "costs is given both"),
        ("loss =", "version = 2\nloss =", "version is 2"),
        ("cost = 2", "cost = ", "line 8"),
    ],
)
def test_error_names_file_and_key(tmp_path, old, new, message):
    with pytest.raises(InputError, match=f"problem.toml: .*{message}"):
        load_text(tmp_path, NAMED_PROBLEM.replace(old, new))


@pytest.mark.parametrize(
    ("sheet", "message"),
    [
        ("test,well,ill\nswab,0.1,80\n", "line 2, column 'ill': '80' is not a probability"),
        ("test,well,ill\nswab,0.1,\n", "line 2, column 'ill': the empty cell"),
        ("test,well,ill\nswab,0.1,0.2\nswab,0.1,0.3\n", "line 3 repeats"),
        ("test,outcome,well,ill\nswab,a,0.1,0.2\nswab,b,0.9,0.3\n", "'swab' under 'ill' sums to 0.5"),
        ("0.1,0.9\n0.2,0.8\n", "needs a column headed 'experiment'"),
    ],
)
def test_sheet_error_names_cell(tmp_path, sheet, message):
    (tmp_path / "table.csv").write_text(sheet)
    with pytest.raises(InputError, match=f"table.csv.*{message}"):
        load_text(tmp_path, 'env = "AHTStopping-v0"\nlikelihoods = "table.csv"')


def test_costs_match_by_name(tmp_path):
    path = tmp_path / "costs.csv"
    path.write_text("Prices\nminutes;Test;Price (€)\n3;Scan ;1.200,50\n4;other;9\n5;swab;2\n", encoding="utf-8")
    assert read_costs(path, ["swab", "scan"]) == [2, 1200.5]
    with pytest.raises(InputError, match="no cost for 'scam'"):
        read_costs(path, ["swab", "scam"])


def test_toml_round_trips_names():
    names = ['a "b"', "x.y", "back\\slash", "垫 👩‍🔬", "experiments", "a = 1", "[\n x,\n y,\n]", "0420", "true"]
    content = {
        "names": names,
        "experiments": {name: {"cost": 1e-7, "rows": dict.fromkeys(names, 0.5)} for name in names},
    }
    assert tomllib.loads(format_toml(content)) == content


def test_toml_arrays_are_single_lines():
    text = format_toml({"prior": [0.25, 0.75], "transition": {"垫": [1, 0], "b": [0, 1]}})
    assert text == 'prior = [0.25, 0.75]\n\n[transition]\n"垫" = [1, 0]\nb = [0, 1]\n'


def test_example_loads():
    problem = load_problem(Path(__file__).parents[2] / "examples" / "network.toml")
    assert problem.model.costs.tolist() == [1, 2, 3, 8, 10]


@pytest.mark.parametrize("depth", [40, 2000, 200_000])
@pytest.mark.parametrize(
    ("name", "template", "opening", "closing"),
    [
        ("problem.toml", 'env = "AHT-v0"\nprior = VALUE', "[", "]"),
        ("problem.toml", 'env = "AHT-v0"\ntrue_model = VALUE', "{a = ", "}"),
        ("problem.json", '{"env": "AHT-v0", "prior": [0.5, VALUE]}', "[", "]"),
        ("problem.json", '{"env": VALUE}', '{"a": ', "}"),
    ],
)
def test_deep_nesting_raises(tmp_path, depth, name, template, opening, closing):
    (tmp_path / name).write_text(template.replace("VALUE", opening * depth + "1" + closing * depth))
    with pytest.raises(InputError, match=r"nested more than 16 levels deep\.$"):
        load_problem(tmp_path / name)


def test_text_column_is_not_hypothesis(tmp_path):
    (tmp_path / "table.csv").write_text("test,well,ill,Remarks\nswab,0.25,0.5,checked\n")
    with pytest.warns(UserWarning, match="left out: 'Remarks'"):
        assert list(read_likelihoods(tmp_path / "table.csv")["swab"]) == ["well", "ill"]
