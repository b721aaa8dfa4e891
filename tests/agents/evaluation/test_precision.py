import json

import numpy as np
import pytest

import ahtenv
from ahtenv import InputError
from ahtenv_agents import evaluate
from ahtenv_agents.cli import main

GAUSSIAN_PROBLEM = ahtenv.make_problem("AHT-v0", means=[[0, 1], [0, 2]], horizon=4)


@pytest.mark.parametrize(("precision", "half_width"), [(0.01, 0.01), ("0.008", 0.008), (" 0.6% ", 0.012)])
def test_interval_meets_precision_and_covers_closed_form(precision, half_width):
    """The two experiments add divergences of ½ and 2. `js` takes the second, and `random` either."""
    _, result = evaluate(GAUSSIAN_PROBLEM, ["js", "random"], precision=precision)
    assert half_width / 2 < np.ptp(result.difference_ci95) / 2 <= half_width * 1.01
    assert result.difference_mean == pytest.approx(-0.75, abs=2 * half_width)


def test_precision_applies_to_return_of_single_policy():
    (result,) = evaluate(GAUSSIAN_PROBLEM, ["random"], precision=0.01)
    assert result.episodes > 512 and np.ptp(result.return_ci95) <= 0.02


def test_cli_precision_enumerates_within_budget(tmp_path):
    json_path = tmp_path / "out.json"
    command = "evaluate --env AHT-v0 --set horizon=10 --policy ejs klz --precision 0.01% --no-report --json"
    assert main([*command.split(), str(json_path)]) == 0
    ejs, _ = json.loads(json_path.read_text())["results"]
    assert ejs["exact"] and ejs["difference_mean"] == pytest.approx(0.6340 - 0.6857, abs=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"precision": 1e-9}, "more than 10,000,000 episodes"),
        ({"precision": "fine"}, "such as 0.001"),
        ({"precision": "nan%"}, "finite"),
        ({"precision": 0}, "above 0"),
        ({"precision": 0.1, "episodes": 100}, "either"),
    ],
)
def test_invalid_precision_is_rejected(options, message):
    with pytest.raises(InputError, match=message):
        evaluate(GAUSSIAN_PROBLEM, ["js", "random"], **options)
