"""The baselines for set-up costs and loss matrices, the uncertainty gate and rollout."""

import numpy as np
import pytest
from scipy.special import rel_entr

import ahtenv
from ahtenv import InputError
from ahtenv.action_features import ROW_SIZE, SCORES
from ahtenv.objectives.decision_information import compute_decision_js
from ahtenv_agents import evaluate, make_policy
from ahtenv_agents.baselines.rollout import Rollout
from ahtenv_agents.family_spec import get_family_spec
from ahtenv_agents.registry import list_default_baselines

# The first test separates hypotheses that share a decision. The second is noisier, and separates the decisions.
TRIAGE = {
    "likelihoods": [[[p, 1 - p] for p in row] for row in ([0.99, 0.01, 0.99, 0.01], [0.8, 0.8, 0.2, 0.2])],
    "loss": [[0, 200, 30], [0, 200, 30], [200, 0, 30], [200, 0, 30]],
    "decisions": ["discharge", "treat", "refer"],
    "max_steps": 30,
}


@pytest.mark.parametrize("name", ["js", "ejs"])
@pytest.mark.parametrize("weight", [0, 0.2, 1])
def test_greedy_rule_divides_by_the_weighted_cost(name, weight):
    problem, rng = ahtenv.make_problem("AHTSwitching-v0"), np.random.default_rng(0)
    previous = rng.integers(12, size=200)
    state = problem.advance(problem.state(rng.normal(size=(200, 6))), previous, np.zeros(200, int)).state
    costs = problem.model.costs + weight * 8 * (previous[:, None] // 3 != np.arange(12) // 3)
    expected = (getattr(problem.model, name)(state) / costs).argmax(axis=1)
    np.testing.assert_equal(make_policy(f"{name}:switch_weight={weight}", problem).act(state), expected)


def test_tuned_weight_avoids_being_locked_in():
    table = [[[p, 1 - p] for p in row] for row in ([0.9, 0.1, 0.1], [0.55, 0.9, 0.1], [0.5, 0.52, 0.48])]
    costs = 30 * np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]])
    problem = ahtenv.make_problem("AHTStopping-v0", likelihoods=table, switching_costs=costs, max_steps=20)
    plain, tuned = evaluate(problem, ["js:threshold=tuned", "js:switch_weight=tuned"], 200)
    assert tuned.return_mean > plain.return_mean


@pytest.mark.parametrize("seed", range(3))
def test_decision_js_is_the_mutual_information(seed):
    rng = np.random.default_rng(seed)
    table, belief = rng.dirichlet(np.ones(3), (2, 4)), rng.dirichlet(np.ones(4))
    problem = ahtenv.make_problem("AHTStopping-v0", **TRIAGE | {"likelihoods": table})
    joint = (belief[:, None] * table).reshape(2, 2, 2, 3).sum(axis=2)  # (experiment, decision, outcome)
    expected = rel_entr(joint, joint.sum(axis=1, keepdims=True) * joint.sum(axis=2, keepdims=True)).sum(axis=(1, 2))
    actual = compute_decision_js(problem.model, problem.objective.loss, problem.state(np.log(belief)))
    assert actual[0] == pytest.approx(expected, abs=2e-6)


def test_decision_js_ignores_tests_that_cannot_change_the_decision():
    problem = ahtenv.make_problem("AHTStopping-v0", **TRIAGE)
    js, decision_js, optimal = evaluate(problem, ["js:threshold=tuned", "decision-js:threshold=tuned", "optimal"], 50)
    assert js.return_mean < decision_js.return_mean - 1
    assert decision_js.return_mean == pytest.approx(optimal.return_mean, rel=1e-3)
    assert ahtenv.Advisor(problem, make_policy("js", problem)).verdict().description == "refer"
    assert get_family_spec(problem).advisor_policy == "decision-js:threshold=tuned"


def test_action_features_rank_by_information_about_the_decision():
    problem = ahtenv.make_problem("AHTStopping-v0", observation="action_features", **TRIAGE)
    rows = problem.encoder.encode(problem.start())[0, -3 * ROW_SIZE :].reshape(3, -1)
    assert rows[:2, SCORES : SCORES + 2].argmax(axis=0).tolist() == [0, 1]


def test_uncertainty_gate_measures_only_above_its_threshold():
    problem = ahtenv.make_problem("Tracking-v0")
    state = problem.state(np.log([[0.998, 0.001, 0.001], [0.05, 0.5, 0.45]]))
    expected = problem.model.js(problem.model.forecast(state))[1].argmax()
    assert make_policy("uncertainty-gate:threshold=0.5", problem).act(state).tolist() == [3, expected]
    with pytest.raises(InputError, match="needs the action skip"):
        make_policy("uncertainty-gate", ahtenv.make_problem("Tracking-v0", skip=False))


def test_tuned_uncertainty_gate_beats_the_other_tracking_rules():
    problem = ahtenv.make_problem("Tracking-v0", horizon=20, true_model={})  # which disables enumeration
    *others, gate = evaluate(problem, ["myopic", "round-robin", "uncertainty-gate"], 400)
    assert -gate.return_mean < 0.95 * min(-other.return_mean for other in others)


def test_rollout_closes_most_of_the_gap_to_the_optimum(monkeypatch):
    monkeypatch.setattr(Rollout, "is_enumerable", True)
    problem = ahtenv.make_problem("AHTStopping-v0", penalty=100, switching_costs=2, max_steps=7)
    base, rollout, optimal = (row.return_mean for row in evaluate(problem, ["js", "rollout:base=js", "optimal"], 2))
    assert (base + optimal) / 2 < rollout <= optimal + 1e-9


@pytest.mark.parametrize(
    ("env_id", "arguments", "expected", "excluded"),
    [
        ("AHTStopping-v0", {}, "rollout", "decision-js"),
        ("AHTStopping-v0", TRIAGE, "decision-js:threshold=tuned", "js:switch_weight=tuned"),
        ("AHTSwitching-v0", {}, "js:switch_weight=tuned", "rollout"),
        ("AHTSwitching-v0", {"max_error": 0.01}, "js:switch_weight=tuned", "js:threshold=tuned"),
        ("Tracking-v0", {"skip": False, "switching_costs": 1}, "myopic:switch_weight=tuned", "uncertainty-gate"),
        ("WBAN-v0", {"budget": 1}, "uncertainty-gate", "myopic:switch_weight=tuned"),
    ],
)
def test_default_baselines_suit_the_problem(env_id, arguments, expected, excluded):
    problem = ahtenv.make_problem(env_id, **arguments)
    specs = list_default_baselines(problem)
    assert expected in specs
    assert excluded not in specs
    assert set(get_family_spec(problem).reference_policies) <= set(specs)
