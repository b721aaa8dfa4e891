"""Baselines, planners, estimators and commands under `max_error`."""

import json
from pathlib import Path

import numpy as np
import pytest

import ahtenv
from ahtenv import InputError
from ahtenv_agents import evaluate, make_policy
from ahtenv_agents.cli import main
from ahtenv_agents.estimation.exact import enumerate_beliefs
from ahtenv_agents.family_spec import get_family_spec
from ahtenv_agents.planning import value_iteration
from ahtenv_agents.planning.optimal import best_bound
from ahtenv_agents.planning.penalty_relaxation import RelaxedPlan, list_penalty_relaxations
from ahtenv_agents.planning.value_iteration import GridValueIteration

CHANNEL = [[0.8, 0.2], [0.2, 0.8]]


@pytest.fixture
def use_small_grids(monkeypatch):
    monkeypatch.setattr(value_iteration, "MAX_POINTS", {2: 400, 3: 4000})


def make_random_arguments(seed, once):
    rng = np.random.default_rng(seed)
    return {
        "likelihoods": rng.dirichlet([0.7, 0.7], (3, 3)),
        "costs": rng.uniform(0.2, 2, 3),
        "loss": 40 * (1 - np.eye(3)) * rng.uniform(0.5, 2, (3, 3)) + rng.uniform(0, 1, (3, 1)),
        "once": once,
        "max_error": 0.15,
        "max_steps": 4,
    }


def search_exhaustively(arguments, belief, used=()):
    """Return the optimal cost after the experiments `used`, by evaluating every experiment after every history."""
    loss, risks = arguments["loss"], belief @ arguments["loss"]
    if belief @ (loss[:, risks.argmin()] > loss.min(axis=1)) <= arguments["max_error"]:
        return 0
    allowed = {0, 1, 2} - set(arguments["once"]).intersection(used)
    if len(used) == arguments["max_steps"] or not allowed:
        return risks.min()
    return min(
        arguments["costs"][a]
        + sum(
            joint.sum() * search_exhaustively(arguments, joint / joint.sum(), (*used, a))
            for joint in belief * arguments["likelihoods"][a].T
        )
        for a in allowed
    )


@pytest.mark.parametrize("once", [[], [1], [0, 1, 2]])
@pytest.mark.parametrize("seed", range(3))
def test_optimal_and_bounds_match_brute_force(seed, once, use_small_grids):
    arguments = make_random_arguments(seed, once)
    problem = ahtenv.make_problem("AHTStopping-v0", **arguments)
    expected, policy = -search_exhaustively(arguments, np.full(3, 1 / 3)), make_policy("optimal", problem)
    assert policy.get_bound().value == pytest.approx(expected)
    assert enumerate_beliefs(policy).totals[0] == pytest.approx(expected)
    assert enumerate_beliefs(GridValueIteration(problem)).totals[0] == pytest.approx(expected, rel=0.03)
    for relaxation in list_penalty_relaxations(problem):
        assert relaxation.convert_bound(make_policy("optimal", relaxation.problem).get_bound()).value >= expected


def test_exact_cost_matches_gamblers_ruin():
    """The episode ends when one outcome leads by 3, since 1 / (1 + 4³) ≤ 0.02 < 1 / (1 + 4²)."""
    problem = ahtenv.make_problem("AHTStopping-v0", likelihoods=[CHANNEL], max_error=0.02)
    expected = 3 / (0.8 - 0.2) * (4**3 - 1) / (4**3 + 1)
    for result in evaluate(problem, ["js", "optimal"], 50):
        assert result.exact
        assert (result.return_mean, result.claimed_error_rate) == pytest.approx((-expected, 1 / 65))
    assert -expected <= best_bound(problem).value < 0


def test_true_model_changes_only_episode_length():
    world = {"likelihoods": [[[0.7, 0.3], [0.3, 0.7]]]}
    problem = ahtenv.make_problem("AHTStopping-v0", likelihoods=[CHANNEL], max_error=0.02, true_model=world)
    odds = (7 / 3) ** 3
    assert evaluate(problem, ["js"], 50)[0].return_mean == pytest.approx(-3 / 0.4 * (odds - 1) / (odds + 1))


def test_relaxed_plan_continues_where_relaxation_stops(use_small_grids):
    table = [[[0.5, 0.5], [0.5, 0.5]], CHANNEL]
    problem = ahtenv.make_problem("AHTStopping-v0", likelihoods=table, costs=[0.1, 1], penalty=5, max_error=1e-4)
    plan = RelaxedPlan(problem, GridValueIteration(list_penalty_relaxations(problem)[0].problem))
    assert enumerate_beliefs(plan).totals[0] == pytest.approx(-7 / 0.6 * (4**7 - 1) / (4**7 + 1))


@pytest.mark.parametrize(
    ("env", "arguments", "refused"),
    [
        ("AHTStopping-v0", {"means": [[0, 2]]}, ["sprt", "js:threshold=tuned", "klz:threshold=0.9"]),
        ("NoisySearch-v0", {"bins": 4}, ["sortpm:steps=3"]),
        ("ActiveLearning-v0", {}, ["ngbs"]),
        ("GroupTesting-v0", {"people": 3}, ["dorfman", "array"]),
        ("GroupTestingPlate-v0", {"people": 8, "pools_per_round": 2}, ["individual"]),
    ],
)
def test_default_baselines_meet_max_error_and_others_are_refused(env, arguments, refused):
    problem = ahtenv.make_problem(env, max_error=0.03, **arguments)
    family = get_family_spec(problem)
    specs = {*family.list_baselines(problem), *family.reference_policies, *family.describe_policies}
    for result in evaluate(problem, sorted(specs), 4):
        assert result.claimed_error_rate <= 0.03
        assert result.return_mean == pytest.approx(-result.cost_mean)
    for spec in refused:
        with pytest.raises(InputError, match=f"{spec.split(':')[-1]} needs a stop action, which max_error removes"):
            make_policy(spec, problem)


def test_evaluate_replays_cases_and_writes_report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    content = {"env": "AHTStopping-v0", "likelihoods": [CHANNEL, CHANNEL], "once": True, "max_error": 0.1}
    Path("problem.json").write_text(json.dumps(content | {"experiments": ["a", "b"]}))
    Path("cases.csv").write_text("a,b,truth\n1,1,h0\n0,1,h1\n")
    options = ["evaluate", "--problem", "problem.json", "--policy", "js", "--json", "out.json"]
    assert main([*options, "--episodes", "8"]) == 0
    assert "Stopping times" in Path("out.html").read_text(encoding="utf-8")
    assert main([*options[:-1], "cases.json", "--cases", "cases.csv", "--label", "truth", "--no-report"]) == 0
    # The first case meets max_error, so its wrong decision is free. The second uses up the tests, and is wrong.
    assert json.loads(Path("cases.json").read_text())["results"][0]["return_mean"] == pytest.approx(-2 - 500)
