import pytest

import ahtenv
from ahtenv_agents import evaluate
from ahtenv_agents.family_spec import get_family_spec


@pytest.mark.parametrize("env", ["SourceLocalization-v0", "BoundaryDetection-v0"])
def test_error_curve_ends_at_evaluated_error(env):
    problem = ahtenv.make_problem(env, size=4, budget=5)
    spec = get_family_spec(problem).list_baselines(problem)[-1]
    (curve,) = get_family_spec(problem).compute_curves(problem, [spec], 50, 0)
    (result,) = evaluate(problem, [spec], 50)
    assert [point.x for point in curve.points] == [1, 2, 3, 4, 5]
    assert curve.points[-1].y == pytest.approx(-result.return_mean)
