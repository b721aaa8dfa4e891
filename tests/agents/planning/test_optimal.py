"""The planners and bounds, against exhaustive search and reference values."""

import numpy as np
import pytest

import ahtenv
from ahtenv import InputError
from ahtenv.core.streams import Purpose, make_episode_keys
from ahtenv_agents import evaluate, make_policy
from ahtenv_agents.estimation.estimator import sample_episodes
from ahtenv_agents.estimation.intervals import compute_mean_interval
from ahtenv_agents.planning import heuristic_search, point_based, value_iteration
from ahtenv_agents.planning.closed_form import compute_closed_form_bounds
from ahtenv_agents.planning.grid import make_grid
from ahtenv_agents.planning.optimal import best_bound
from ahtenv_agents.planning.point_based import PointBasedValueIteration
from ahtenv_agents.planning.value_iteration import GridValueIteration

KINDS = ("confidence", "verification", "stopping", "matrix", "once", "tracking", "discounted")


def make_random_problem(kind, seed, hypothesis_count, horizon):
    """Return a problem, and its parameters for `search_exhaustively`."""
    rng = np.random.default_rng(seed)
    table, prior = rng.dirichlet(np.ones(2), (3, hypothesis_count)), rng.dirichlet(np.ones(hypothesis_count) * 3)
    costs, loss = rng.uniform(0.2, 2, 3), 30 * (1 - np.eye(hypothesis_count))
    arguments = {"likelihoods": table, "prior": prior}
    parameters = {"kind": kind, "costs": costs, "chain": np.eye(hypothesis_count), "discount": 1, **arguments}
    if kind in ("confidence", "verification"):
        arguments |= {"verify": "h1"} if kind == "verification" else {}
        return ahtenv.make_problem("AHT-v0", horizon=horizon, **arguments), parameters | {"costs": 0 * costs}
    if kind in ("tracking", "discounted"):
        chain = 0.7 * np.eye(hypothesis_count) + 0.3 * rng.dirichlet(np.ones(hypothesis_count), hypothesis_count)
        arguments |= {"discount": 0.8} if kind == "discounted" else {}
        arguments |= {"transition": chain, "costs": costs, "skip": False, "distortion": loss, "energy_weight": 1}
        problem = ahtenv.make_problem("Tracking-v0", horizon=horizon, **arguments)
        return problem, parameters | {"chain": chain, "loss": loss, "discount": arguments.get("discount", 1)}
    loss *= rng.uniform(0.3, 2, loss.shape) if kind == "matrix" else 1
    arguments |= {"loss": loss} if kind == "matrix" else {"penalty": 30, "once": [0, 2] * (kind == "once")}
    problem = ahtenv.make_problem("AHTStopping-v0", max_steps=horizon, costs=costs, **arguments)
    return problem, parameters | {"loss": loss}


def search_exhaustively(parameters, belief, remaining_steps, horizon, used=()):
    """Return the optimal return, by evaluating every experiment after every history."""
    kind, optimum = parameters["kind"], -np.inf
    if kind in ("stopping", "matrix", "once"):
        optimum = -(belief @ parameters["loss"]).min()
    if not remaining_steps:
        log_odds, prior_log_odds = (np.log(b / (1 - b)) for b in (belief, parameters["prior"]))
        final_rewards = {
            "confidence": (belief @ log_odds - parameters["prior"] @ prior_log_odds) / horizon,
            "verification": belief[1] * (log_odds[1] - prior_log_odds[1]) / parameters["prior"][1] / horizon,
        }
        return final_rewards.get(kind, 0 if optimum == -np.inf else optimum)
    for a in {0, 1, 2} - ({0, 2} & set(used) if kind == "once" else set()):
        total = -parameters["costs"][a]
        for joint in belief @ parameters["chain"] * parameters["likelihoods"][a].T:
            future_return = search_exhaustively(
                parameters, joint / joint.sum(), remaining_steps - 1, horizon, (*used, a)
            )
            total += joint.sum() * parameters["discount"] * future_return
            total -= (joint @ parameters["loss"]).min() if kind in ("tracking", "discounted") else 0
        optimum = max(optimum, total)
    return optimum


def compute_exact_return(policy):
    """Return the expected return of `policy`, by enumerating every history."""
    problem, state, mass, total = policy.problem, policy.problem.start(), np.ones(1), 0
    while len(state):
        actions = policy.act(state)
        is_active = actions < len(problem.model.experiments)
        total -= mass[~is_active] @ problem.objective.loss.compute_risk(state)[~is_active]
        if not is_active.any():
            break
        assert problem.get_action_mask(state)[np.arange(len(state)), actions].all()
        forecast = problem.model.forecast(state[is_active])
        probabilities, (after, rewards, done) = problem.branch(forecast, actions[is_active, None])
        mass = (mass[is_active, None] * probabilities[:, 0]).ravel()
        total += mass @ rewards
        state, mass = after[is_retained := ~done & (mass > 1e-12)], mass[is_retained]
    return total


@pytest.fixture
def small_budgets(monkeypatch):
    """Small planner budgets, which loosen the bounds and must keep them valid."""
    monkeypatch.setattr(value_iteration, "MAX_POINTS", {2: 200, 3: 3000, 4: 6000})
    monkeypatch.setattr(point_based, "ITERATION_COUNT", 5)
    monkeypatch.setattr(point_based, "MAX_POINTS", 768)
    monkeypatch.setattr(heuristic_search, "MAX_OPERATIONS", 2e6)


@pytest.mark.parametrize(
    ("env", "arguments", "expected", "decimals"),
    [("AHT-v0", {}, 0.9286, 4), ("AHT-v0", {"horizon": 10}, 0.7040, 4), ("AHTStopping-v0", {}, -13.39, 2)],
)
def test_reference_optima(env, arguments, expected, decimals):
    bracket = make_policy("optimal", ahtenv.make_problem(env, **arguments)).bracket(100)
    assert round(bracket.achieved, decimals) == expected
    assert bracket.valid
    assert bracket.achieved <= bracket.bound + 1e-9
    assert bracket.width < 0.002


@pytest.mark.parametrize("hypothesis_count", [2, 3, 6])
@pytest.mark.parametrize("kind", KINDS)
def test_optimal_matches_exhaustive_search(kind, hypothesis_count):
    problem, parameters = make_random_problem(kind, hypothesis_count, hypothesis_count, 4)
    policy, optimum = make_policy("optimal", problem), search_exhaustively(parameters, parameters["prior"], 4, 4)
    assert compute_exact_return(policy) == pytest.approx(optimum)
    assert policy.get_bound().value == pytest.approx(optimum)


def test_values_are_exact_at_unreachable_beliefs():
    problem, parameters = make_random_problem("matrix", 0, 3, 4)
    beliefs = np.random.default_rng(0).dirichlet(np.ones(3), 5)
    values = make_policy("optimal", problem).values(problem.state(np.log(beliefs), step=1))
    assert values == pytest.approx([search_exhaustively(parameters, belief, 3, 4) for belief in beliefs])


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("kind", KINDS)
def test_valid_bounds_exceed_optimum(kind, seed, small_budgets):
    problem = make_random_problem(kind, seed, 2 + seed % 3, 7)[0]
    optimum, plan = make_policy("optimal", problem).get_bound(), GridValueIteration(problem)
    assert optimum.method == "every reachable belief"
    for bound in [plan.upper_bound, *compute_closed_form_bounds(problem)]:
        assert bound.valid
        assert optimum.value <= bound.value + 1e-9
    assert plan.upper_bound.value == pytest.approx(optimum.value, rel=(0.005, 0.04, 0.25)[seed % 3])
    assert compute_exact_return(plan) == pytest.approx(optimum.value, rel=(0.001, 0.01, 0.05)[seed % 3])


@pytest.mark.parametrize(
    "build_problem",
    [
        lambda: make_random_problem("stopping", 1, 5, 7)[0],
        lambda: make_random_problem("once", 2, 9, 7)[0],
        lambda: ahtenv.make_problem("NoisySearch-v0", bins=5, penalty=30, max_steps=8),
        lambda: ahtenv.make_problem("GroupTesting-v0", people=3, max_steps=5),
    ],
)
def test_point_based_plan_brackets_optimum(build_problem, small_budgets):
    problem = build_problem()
    optimum, plan = make_policy("optimal", problem).get_bound(), PointBasedValueIteration(problem)
    assert optimum.method == "every reachable belief"
    assert compute_exact_return(plan) == pytest.approx(optimum.value, rel=0.02)  # ties vary by platform
    assert optimum.value - 1e-9 <= best_bound(problem, plan.upper_bound).value < 0.6 * optimum.value


@pytest.mark.parametrize(
    ("env", "arguments"),
    [
        ("NoisySearch-v0", {"bins": 32}),
        ("GroupTesting-v0", {"people": 5}),
        ("AnomalyDetection-v0", {"horizon": 20}),
        ("AHTStopping-v0", {"means": [[0, 1, 2, 3, 4], [3, 0, 1, 1, 0]], "penalty": 100}),
    ],
)
def test_bound_exceeds_baselines_on_large_problems(env, arguments):
    problem = ahtenv.make_problem(env, **arguments)
    bound = best_bound(problem)
    assert bound.valid
    assert all(result.return_ci95[0] < bound.value for result in evaluate(problem, ["ejs", "klz"], 200))


@pytest.mark.parametrize("horizon", [200, 5000])
def test_early_termination_bounds_long_horizon(horizon, small_budgets):
    """With a memoryless chain, every step is the same one-step problem."""
    arguments = {"transition": [[0.5, 0.3, 0.2]] * 3, "energy_weight": 0.02}
    step_reward = make_policy("optimal", ahtenv.make_problem("Tracking-v0", horizon=1, **arguments)).get_bound().value
    problem = ahtenv.make_problem("Tracking-v0", horizon=horizon, **arguments)
    plan = GridValueIteration(problem)
    assert plan.upper_bound.value == pytest.approx(horizon * step_reward)
    assert plan.values(problem.start())[0] == pytest.approx(horizon * step_reward, rel=1e-4)


@pytest.mark.parametrize("hypothesis_count", [2, 3, 4, 7])
def test_grid_interpolation_reconstructs_belief(hypothesis_count):
    problem = make_random_problem("stopping", 0, hypothesis_count, 5)[0]
    log_weights = np.random.default_rng(0).normal(0, 4, (200, hypothesis_count))
    log_weights[:50, 1:][log_weights[:50, 1:] < 0] = -np.inf
    grid, state = make_grid(problem, 9, 6), problem.state(log_weights)
    indices, weights = grid.locate_corners(state)
    corners = grid.make_states(problem, indices.ravel())[0].belief.reshape(*indices.shape, -1)
    assert weights.min() >= 0
    assert np.einsum("nc,ncm->nm", weights, corners) == pytest.approx(state.belief, abs=1e-12)


def test_noiseless_tests_and_zero_priors(small_budgets):
    table = [[[1, 0], [0, 1], [0, 1]], [[0.5, 0.5], [0.3, 0.7], [0.8, 0.2]]]
    for prior in ([0.5, 0.5, 0], [0.2, 0.3, 0.5]):
        problem = ahtenv.make_problem("AHTStopping-v0", likelihoods=table, prior=prior, penalty=50, max_steps=12)
        optimum, plan = make_policy("optimal", problem).get_bound().value, GridValueIteration(problem)
        assert compute_exact_return(plan) == pytest.approx(optimum, rel=0.005)
        assert optimum - 1e-9 <= plan.upper_bound.value


@pytest.mark.parametrize("env", ["GroupTesting-v0", "GroupTestingPlate-v0"])
def test_noiseless_pooling_bound_equals_entropy(env):
    problem = ahtenv.make_problem(env, people=10, sensitivity=1, specificity=1, dilution=0)
    assert -best_bound(problem).value == pytest.approx(2.8640, abs=1e-4)


def test_many_once_only_tests_match_tuned_baseline(small_budgets):
    table = np.random.default_rng(0).dirichlet(np.ones(2) * 6, (30, 2))
    problem = ahtenv.make_problem("AHTStopping-v0", likelihoods=table, once=True, penalty=60)
    policy, keys = make_policy("optimal", problem), make_episode_keys(0, 500, Purpose.EVALUATION)
    returns, baseline_returns = (
        sample_episodes(candidate, keys)[0].returns
        for candidate in (policy, make_policy("ejs:threshold=tuned", problem))
    )
    assert compute_mean_interval(returns - baseline_returns)[1] > 0
    assert returns.mean() < policy.get_bound().value


def test_quadrature_bound_is_not_valid(small_budgets):
    bracket = make_policy("optimal", ahtenv.make_problem("AHTStopping-v0", means=[[0, 1]])).bracket(1000)
    assert not bracket.valid
    assert bracket.bound == pytest.approx(bracket.achieved, rel=0.02)


@pytest.mark.parametrize("env", ["NoisySearch-v0", "GroupTesting-v0", "GroupTestingPlate-v0"])
def test_unsupported_problem_raises(env):
    with pytest.raises(InputError, match="not supported by optimal"):
        make_policy("optimal", ahtenv.make_problem(env))
