import gymnasium as gym
import numpy as np
import pytest

import ahtenv

ENV = "SourceLocalization-v0"
FIELD = np.outer([1, 2, 4, 3], [1, 5, 3, 2]) + 0.5  # its peak is in row 2, column 1


@pytest.mark.parametrize(("profile", "height"), [("gaussian", np.exp(-13 / 8)), ("laplacian", np.exp(-5 / 2))])
def test_profile_heights(profile, height):
    model = ahtenv.make_problem(ENV, size=8, profile=profile, width=2, levels=[1, 4]).model
    (field,) = model.get_fields(np.array([1 * 8 + 4]))
    assert field[1, 4] == field.max() == 4
    assert field[3, 1] == pytest.approx(1 + 3 * height)


def test_decision_minimizes_expected_distance():
    problem = ahtenv.make_problem(ENV, size=5)
    loss = problem.objective.loss
    state = problem.state(3 * np.random.default_rng(0).standard_normal((50, 25)))
    distances = [[(i // 5 - j // 5) ** 2 + (i % 5 - j % 5) ** 2 for i in range(25)] for j in range(25)]
    risks = state.belief @ distances
    assert np.array_equal(loss.decide(state), risks.argmin(axis=1))
    assert loss.compute_risk(state) == pytest.approx(risks.min(axis=1))
    assert loss.compute_risk(state, np.full(50, 7)) == pytest.approx(risks[:, 7])
    assert loss.get_incurred_loss(np.full(25, 7), np.arange(25)).tolist() == distances[7]


def test_terminal_reward_is_unbiased():
    envs = gym.make_vec(ENV, num_envs=3000, size=4, budget=3, width=1.5)
    envs.reset(seed=0)
    steps = [envs.step(np.full(3000, sensor)) for sensor in (0, 6, 15)]
    assert not any(step[1].any() or step[2].any() for step in steps[:2])
    _, rewards, terminated, _, info = steps[2]
    errors = (np.subtract(np.divmod(info["decision"], 4), np.divmod(info["hypothesis"], 4)) ** 2).sum(axis=0)
    assert terminated.all()
    assert -rewards.mean() == pytest.approx(errors.mean(), rel=0.06)


@pytest.mark.parametrize("separator", [None, ",", ";"])
def test_field_argument_sets_true_model(separator, tmp_path):
    path = tmp_path / "field.csv"
    rows = [(separator or "").join(str(value) for value in row) for row in FIELD]
    path.write_text("\r\n".join(rows).replace(".", "," if separator == ";" else "."), encoding="utf-8-sig")
    env = gym.make(ENV, field=path if separator else FIELD, noise=0, budget=16)
    env.reset(seed=0)
    steps = [env.step(sensor) for sensor in range(16)]
    _, reward, _, _, info = steps[-1]
    assert [step[4]["outcome"] for step in steps] == FIELD.ravel().tolist()
    assert info["hypothesis"] == 9
    assert -reward == pytest.approx((info["decision"] // 4 - 2) ** 2 + (info["decision"] % 4 - 1) ** 2)
    assert env.unwrapped.problem.model.levels == (1.5, 20.5)
    assert np.array_equal(env.unwrapped.problem.arguments["field"], FIELD)


def test_true_model_overrides_profile():
    env = gym.make(ENV, size=4, budget=1, true_model={"profile": "laplacian", "width": 2, "noise": 0})
    env.reset(seed=1)
    info = env.step(0)[4]
    assert info["outcome"] == pytest.approx(np.exp(-sum(divmod(info["hypothesis"], 4)) / 2))


def test_plateau_peak_and_prior_matrix():
    problem = ahtenv.make_problem(ENV, field=np.pad(np.ones((3, 3)), 1), prior=np.eye(5))
    assert problem.true_model.sample_initial_state(np.zeros(1)).tolist() == [12]
    assert problem.start().belief[0] == pytest.approx(np.eye(5).ravel() / 5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"size": 1}, "size"),
        ({"size": 257}, "256"),
        ({"budget": 0}, "budget"),
        ({"profile": "gausian"}, "Did you mean 'gaussian'"),
        ({"width": 0}, "width"),
        ({"noise": -1}, "noise"),
        ({"levels": [1, 1]}, "low below high"),
        ({"field": np.ones((3, 4))}, "square"),
        ({"field": FIELD, "size": 5}, "5 × 5"),
        ({"field": np.ones((3, 3))}, "same everywhere"),
        ({"field": [[1, 2], [3, np.nan]]}, r"field\[1\]\[1\]"),
        ({"field": "missing.csv"}, "missing.csv"),
        ({"prior": np.zeros((16, 16))}, "must have a positive entry"),
        ({"true_model": {"field": FIELD}}, "true_model has 16"),
    ],
)
def test_invalid_arguments_raise(arguments, message):
    with pytest.raises(ahtenv.InputError, match=message):
        ahtenv.make_problem(ENV, **arguments)


@pytest.mark.parametrize(
    "text",
    [
        "# a comment\n1.0e+00 2.0e+00 3.0e+00\n2.0e+00 9.0e+00 4.0e+00\n1.0e+00 5.0e+00 2.0e+00\n",
        "  1   2   3\n  2   9   4 \n  1   5   2\n",
        "0,1,2\n1,2,3\n2,9,4\n1,5,2\n",
        "row,a,b,c\n1,1,2,3\n2,2,9,4\n3,1,5,2\n",
        "1,2,3\n2,9,4\n1,5,2\nSurveyed in May\n",
    ],
)
def test_field_file_formats(tmp_path, text):
    (tmp_path / "field.csv").write_text(text)
    problem = ahtenv.make_problem("SourceLocalization-v0", field=tmp_path / "field.csv")
    assert problem.true_model.matrix.tolist() == [[1, 2, 3], [2, 9, 4], [1, 5, 2]]


@pytest.mark.parametrize("text", [",2,3,4\n2,4,6,4\n3,6,9,6\n1,2,3,2\n", "NaN,2,3\n2,9,4\n3,5,2\n"])
def test_missing_corner_cell_raises(tmp_path, text):
    (tmp_path / "field.csv").write_text(text)
    with pytest.raises(ahtenv.InputError, match="line 1, column 1"):
        ahtenv.make_problem("SourceLocalization-v0", field=tmp_path / "field.csv")
