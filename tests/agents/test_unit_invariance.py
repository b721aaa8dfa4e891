"""Multiplying every cost and loss by one factor gives the same problem, and so the same decisions."""

from dataclasses import replace

import numpy as np
import pytest
from safetensors.numpy import load_file

import ahtenv
from ahtenv.core.streams import Purpose, make_episode_keys
from ahtenv.objectives.tracking import Tracking
from ahtenv_agents import make_policy, train
from ahtenv_agents.estimation.exact import enumerate_beliefs
from ahtenv_agents.estimation.rollouts import run_rollouts
from ahtenv_agents.family_spec import get_family_spec
from ahtenv_agents.planning import heuristic_search, point_based, value_iteration
from ahtenv_agents.planning.optimal import best_bound, is_optimal_cheap

FACTORS = (1e-6, 1e6)
MAX_DEFAULT_STEPS = 20  # replaces a longer horizon in `DEFAULT_IDS`
LOSS = np.array([[0, 3, 9], [2, 0, 2], [5, 1, 0]])
KEYS = make_episode_keys(0, 16, Purpose.EVALUATION)


def make_assays(factor):
    return [{"name": "pcr", "cost": 3 * factor}, {"name": "strip", "cost": factor, "sensitivity": 0.8}]


# Each case maps a factor to an id and its arguments.
CASES = {
    "stopping": lambda f: ("AHTStopping-v0", {"costs": f, "penalty": 100 * f}),
    "loss matrix": lambda f: (
        "AHTStopping-v0",
        {"costs": np.array([0, 0.7, 1.3, 2]) * f, "loss": 30 * LOSS * f, "max_steps": 12},
    ),
    "free tests": lambda f: ("AHTStopping-v0", {"costs": 0, "penalty": 50 * f, "max_steps": 12}),
    "pooling": lambda f: ("GroupTesting-v0", {"people": 3, "assays": make_assays(f), "penalty": 100 * f}),
    "plate": lambda f: (
        "GroupTestingPlate-v0",
        {"people": 12, "assays": make_assays(f), "penalty": {"missed": 200 * f, "false_alarm": 70 * f}}
        | {"pools_per_round": 2, "round_cost": f / 2},
    ),
    "tracking": lambda f: ("Tracking-v0", {"costs": 3 * f, "distortion": LOSS * f, "horizon": 12}),
    "free tracking": lambda f: ("Tracking-v0", {"costs": 0, "distortion": LOSS * f, "horizon": 12}),
    "wban": lambda f: (
        "WBAN-v0",
        {"costs": np.array([0.6, 0.8, 1]) * f, "energy_weight": 0.03 / f, "budget": 2, "horizon": 6},
    ),
    "daily": lambda f: ("WBANDaily-v0", {"costs": f, "energy_weight": 0.02 / f, "budget": 1, "horizon": 4}),
}
# An id without a case is built from its default arguments, and then scaled by `scale_problem`.
DEFAULT_IDS = [
    env
    for env, family in ahtenv.FAMILIES.items()
    if family.build.startswith("ahtenv.") and all(make_case(1)[0] != env for make_case in CASES.values())
]


def scale_fields(part, factor):
    assert part.proportional_fields, f"{type(part).__name__} must list its costs or losses in proportional_fields."
    return replace(part, **{name: factor * getattr(part, name) for name in part.proportional_fields})


def scale_problem(problem, factor):
    """Multiply the costs by `factor`, and the loss too if rewards combine the two. Also return the reward factor."""
    objective, loss = problem.objective, problem.objective.loss
    model = replace(problem.model, costs=factor * problem.model.costs)
    context = scale_fields(problem.context, factor) if problem.context.has_extra_costs else problem.context
    problem = replace(problem, model=model, context=context)
    if not (objective.has_stop_action or isinstance(objective, Tracking)):
        return problem, 1
    return replace(problem, objective=replace(objective, loss=scale_fields(loss, factor))), factor


def make_scaled_problem(case, factor):
    """Return the problem, and the factor on its rewards. That is 1 for a WBAN, whose distortion has no unit."""
    if case not in CASES:
        problem = ahtenv.make_problem(case)
        objective = replace(problem.objective, horizon=min(problem.objective.horizon, MAX_DEFAULT_STEPS))
        return scale_problem(replace(problem, objective=objective), factor)
    env, arguments = CASES[case](factor)
    return ahtenv.make_problem(env, **arguments), 1 if "energy_weight" in arguments else factor


def collect_actions(policy):
    return np.concatenate([step.actions for step in run_rollouts(policy, KEYS)]).tolist()


@pytest.fixture(autouse=True)
def small_budgets(monkeypatch, shorten_pilots):
    monkeypatch.setattr("ahtenv_agents.families.tracking.schedules.TUNING_STEPS", 200)
    monkeypatch.setattr("ahtenv_agents.planning.tree.BeliefTree.from_roots", lambda *arguments: None)
    monkeypatch.setattr(value_iteration, "MAX_POINTS", {2: 1000, 3: 1000, 4: 1000})
    monkeypatch.setattr(point_based, "ITERATION_COUNT", 2)
    monkeypatch.setattr(point_based, "MAX_POINTS", 64)
    monkeypatch.setattr(heuristic_search, "MAX_OPERATIONS", 1e5)


@pytest.mark.parametrize("case", [*CASES, *DEFAULT_IDS])
def test_baselines_and_advisor_are_unit_invariant(case):
    def collect_decisions(factor):
        problem, _ = make_scaled_problem(case, factor)
        specs = [spec for spec in get_family_spec(problem).list_baselines(problem) if spec != "two-phase-mixture"]
        advisor = ahtenv.Advisor(problem, make_policy(get_family_spec(problem).reference_policies[0], problem))
        decisions = {spec: collect_actions(make_policy(spec, problem)) for spec in specs}
        return decisions | {"advice": [option.action for option in advisor.options(8)]}

    expected = collect_decisions(1)
    for factor in FACTORS:
        assert collect_decisions(factor) == expected


@pytest.mark.parametrize("case", [*CASES, *DEFAULT_IDS])
def test_optimal_and_bounds_are_unit_invariant(case):
    def solve_problem(factor):
        problem, unit = make_scaled_problem(case, factor)
        bounds, actions = [best_bound(problem)], None
        if is_optimal_cheap(problem) if case in DEFAULT_IDS else case not in ("plate", "daily"):
            policy = make_policy("optimal", problem)
            bounds, actions = [*bounds, policy.get_bound()], collect_actions(policy)
        return actions, [bound.value / unit for bound in bounds if bound]

    expected_actions, expected_bounds = solve_problem(1)
    for factor in FACTORS:
        actions, bounds = solve_problem(factor)
        assert actions == expected_actions
        assert bounds == pytest.approx(expected_bounds, rel=1e-6)


@pytest.mark.parametrize("agent", ["dqn", "sb3-dqn"])
@pytest.mark.parametrize("case", ["stopping", "free tests", "tracking"])
def test_training_is_unit_invariant(case, agent, tmp_path):
    settings = {"steps": 512, "envs": 8, "rollout": 16, "gradient_steps": 4, "batch_size": 32}
    settings |= {"validations": 1, "validation_episodes": 2}
    settings |= {"learning_starts": 0} if agent == "sb3-dqn" else {}
    weights = []
    for factor in FACTORS:
        run = train(make_scaled_problem(case, factor)[0], agent, out=tmp_path / str(factor), settings=settings)
        weights.append(np.concatenate([layer.ravel() for _, layer in sorted(load_file(run.weights).items())]))
    np.testing.assert_allclose(*weights, atol=1e-3)


@pytest.mark.parametrize("true_model", [None, {"likelihoods": [[[0.65, 0.35], [0.35, 0.65]]]}])
@pytest.mark.parametrize("penalty", [1.5, 30, 1e12, 1e30])
def test_tuned_return_is_at_least_default(penalty, true_model):
    arguments = {"likelihoods": [[[0.8, 0.2], [0.2, 0.8]]], "penalty": penalty, "true_model": true_model}
    problem = ahtenv.make_problem("AHTStopping-v0", **arguments)
    default, tuned = (enumerate_beliefs(make_policy(spec, problem)) for spec in ("js", "js:threshold=tuned"))
    assert tuned.totals[0] >= default.totals[0] - 1e-9
