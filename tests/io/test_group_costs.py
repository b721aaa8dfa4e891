"""Set-up costs and decisions in problem files and costs files."""

import numpy as np
import pytest

from ahtenv import InputError, load_problem
from ahtenv.io.problem_sheets import read_costs, read_shared_costs

TESTS = ["sugar", "lipids", "ecg"]
PROBLEM = """
env = "AHTStopping-v0"
likelihoods = "accuracies.csv"
costs = "costs.csv"
decisions = ["discharge", "treat", "refer"]
loss = { ill = { discharge = 100, refer = 20 }, well = { refer = 15, treat = 40 } }
switching_costs = { sugar = { ECG = 3 } }
"""
SHEETS = [
    "test,cost,group,group_cost\nsugar,1,blood,5\nlipids,2,blood,5\necg,9,,\n",
    "Prices\nTest;Group cost;Group;Price\necg;0;none;9\nlipids;;Blood ;2\nsugar;5,00;blood;1\n",
    "test,fee,group,group_cost\niron,4,blood,5\nsugar,1,blood,\nlipids,2,blood,\necg,9,-,-\n",
    "test,cost,group,group_cost\n,$,,$\nsugar,1,blood,5\nlipids,2,blood,5\necg,9,,\nTotal,12,,10\n",
]


@pytest.mark.parametrize("text", SHEETS)
def test_group_columns_are_read(text, tmp_path):
    (path := tmp_path / "costs.csv").write_text(text)
    assert read_costs(path, TESTS) == [1, 2, 9]
    assert read_shared_costs(path, TESTS) == {"blood": {"cost": 5, "experiments": ["sugar", "lipids"]}}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("2,blood,5", "2,blood,6", "line 3.*differs from this group's other cost, 5"),
        ("blood,5", "blood,", "line 2.*'blood' has no group_cost"),
        ("blood,5", "blood,-5", "line 2.*cannot be negative"),
        ("9,,", "9,,4", "line 4.*names no group"),
        (",group,", ",panel,", "needs a column headed 'group'"),
    ],
)
def test_invalid_group_names_its_line(old, new, message, tmp_path):
    (path := tmp_path / "costs.csv").write_text(SHEETS[0].replace(old, new))
    with pytest.raises(InputError, match=message):
        read_shared_costs(path, TESTS)


def test_problem_file_takes_costs_and_decisions_by_name(tmp_path):
    (tmp_path / "accuracies.csv").write_text("test,well,ill\nsugar,.1,.6\nlipids,.2,.7\necg,.1,.9\n")
    (tmp_path / "costs.csv").write_text(SHEETS[0])
    (tmp_path / "problem.toml").write_text(PROBLEM)
    problem, actions = load_problem(tmp_path / "problem.toml"), np.arange(3)[None]
    assert problem.objective.loss.loss.tolist() == [[0, 40, 15], [100, 0, 20]]
    assert problem.get_costs(problem.start(), actions).tolist() == [[6, 7, 9]]
    assert problem.get_costs(problem.advance(problem.start(), [0], [1]).state, actions).tolist() == [[1, 2, 12]]
