import gymnasium as gym
import numpy as np
import pytest

import ahtenv
from ahtenv.families.boundary.builder import build_half_planes

ENV = "BoundaryDetection-v0"
MASKS = np.array([np.tri(3), np.eye(3), np.tri(3).T], int)


def test_half_planes_are_distinct():
    masks, names = build_half_planes(4, 4, 7)  # seven offsets cut four columns in only three ways
    assert len(masks) == 12
    assert masks[names.index("0° at -1.5")].tolist() == [[False, True, True, True]] * 4
    assert masks[names.index("90° at +0.5")].sum(axis=1).tolist() == [4, 0, 0, 0]
    assert len(np.unique(ahtenv.make_problem(ENV).model.masks, axis=0)) == 240


def test_loss_matches_sums_over_masks():
    problem, rng = ahtenv.make_problem(ENV, masks=MASKS, levels=[2, 5]), np.random.default_rng(0)
    loss, state, fields = problem.objective.loss, problem.state(rng.standard_normal((4, 3))), 2 + 3 * MASKS

    def compute_expectation(values):
        return (state.belief * values.mean(axis=(2, 3))).sum(axis=1)

    mean, decisions = np.tensordot(state.belief, fields, 1), rng.uniform(2, 5, (4, 3, 3))
    assert loss.decide(state) == pytest.approx(mean)
    assert loss.compute_risk(state) == pytest.approx(compute_expectation((mean[:, None] - fields) ** 2))
    assert loss.compute_risk(state, decisions) == pytest.approx(compute_expectation((decisions[:, None] - fields) ** 2))
    assert loss.get_claimed_errors(state, decisions) == pytest.approx(
        compute_expectation((decisions[:, None] > 3.5) != MASKS)
    )
    assert loss.get_errors(fields[:1], np.array([1])) == pytest.approx(3 / 9)
    assert problem.codec.format_decision(fields[2] + 0.1) == "mask 2"


@pytest.mark.parametrize(
    ("arguments", "get_true_field"),
    [
        ({"field": 1 - MASKS[1]}, lambda truth: 1 - MASKS[1]),
        ({"true_model": {"field": 1 - MASKS[1]}}, lambda truth: 1 - MASKS[1]),
        ({"true_model": {"masks": 1 - MASKS, "levels": [0, 2]}}, lambda truth: 2 - 2 * MASKS[truth]),
    ],
)
def test_reward_uses_true_field(arguments, get_true_field):
    env = gym.make(ENV, masks=MASKS, budget=1, **arguments)
    env.reset(seed=0)
    _, reward, terminated, _, info = env.step(3)
    assert terminated
    assert -reward == pytest.approx(((info["decision"] - get_true_field(info["hypothesis"])) ** 2).mean())


def test_masks_load_from_files(tmp_path):
    texts = ["\n".join(",".join(map(str, row)) for row in mask) for mask in MASKS]
    paths = [tmp_path / f"{name}.csv" for name in ("a", "b", "c", "all")]
    for path, text in zip(paths, [*texts, "\n\n".join(texts)], strict=True):
        path.write_text(text)
    for source in (paths[:3], str(paths[3]), MASKS == 1, MASKS.tolist()):
        assert np.array_equal(ahtenv.make_problem(ENV, masks=source).model.masks, MASKS.reshape(3, 9))
    paths[3].write_text(texts[0] + "\n1,1,1")
    with pytest.raises(ahtenv.InputError, match="4 rows are not a multiple of its 3 columns"):
        ahtenv.make_problem(ENV, masks=paths[3])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"masks": MASKS, "angles": 4}, "not both"),
        ({"masks": MASKS, "size": 4}, "3 × 3"),
        ({"masks": MASKS, "field": np.eye(4)}, "3 × 3"),
        ({"masks": MASKS[:1]}, "at least two"),
        ({"masks": MASKS[:, :2]}, "square"),
        ({"masks": 2 * MASKS}, r"masks\[0\]\[0\]\[0\] is 2"),
        ({"masks": MASKS, "prior": [0.5, 0.5]}, "prior"),
        ({"angles": 10**6}, "too large"),
        ({"angles": 1, "offsets": 1}, "at least two"),
    ],
)
def test_invalid_arguments_raise(arguments, message):
    with pytest.raises(ahtenv.InputError, match=message):
        ahtenv.make_problem(ENV, **arguments)
