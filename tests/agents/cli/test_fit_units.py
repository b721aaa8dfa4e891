"""Outcomes that are written with signs and units."""

import pytest

import ahtenv
from ahtenv_agents.cli import main


@pytest.fixture
def problem(tmp_path):
    rows = [f"well,{94 + i % 6}%,{'-' if i % 5 else '1+'}" for i in range(40)]
    rows += [f"ill,{82 + i % 12}%,{'2+' if i % 3 else '1+'}" for i in range(40)]
    (tmp_path / "cases.csv").write_text("\n".join(["state,spo2,protein", *rows]))
    assert main(["fit", str(tmp_path / "cases.csv"), "--label", "state", "--out", str(tmp_path / "p.toml")]) == 0
    return ahtenv.load_problem(tmp_path / "p.toml")


def test_graded_dashes_and_percentages_are_preserved(problem):
    assert set(problem.codec.list_choices(1)) == {"-", "1+", "2+"}
    assert problem.codec.format_outcome(0, problem.codec.parse_outcome(0, "83%")) == "up to 93.5%"
    with pytest.raises(ahtenv.InputError, match="write 83%"):
        problem.codec.parse_outcome(0, "83")
