"""Each planner with switching costs, shared costs and a rectangular loss, against a search over every history."""

import numpy as np
import pytest

import ahtenv
from ahtenv_agents import make_policy
from ahtenv_agents.estimation.exact import enumerate_beliefs
from ahtenv_agents.planning import heuristic_search, point_based, value_iteration
from ahtenv_agents.planning.closed_form import compute_closed_form_bounds
from ahtenv_agents.planning.point_based import PointBasedValueIteration
from ahtenv_agents.planning.value_iteration import GridValueIteration

HORIZON = 4


def make_random_problem(kind, seed):
    """Return a problem of 3 hypotheses and 3 experiments, and its optimal return."""
    rng = np.random.default_rng(seed)
    table, prior, costs = rng.dirichlet([0.7, 0.7], (3, 3)), rng.dirichlet([4, 4, 4]), rng.uniform(0.2, 1, 3)
    switching_costs, group_cost = rng.uniform(0, 3, (3, 3)) * (1 - np.eye(3)), rng.uniform(0.5, 3)
    loss = np.column_stack([60 * (1 - np.eye(3)), np.full(3, 20)])
    chain, once = 0.8 * np.eye(3) + 0.2 * rng.dirichlet([1, 1, 1], 3), [2] * (kind == "once")

    def compute_min_cost(joint, history):
        """`joint` is the probability of `history` and each hypothesis."""
        is_tracking = kind == "tracking"
        totals = [] if is_tracking else [(joint @ loss).min()]
        for action in range(3 * (len(history) < HORIZON)):
            if action in once and action in history:
                continue
            cost = costs[action] + (switching_costs[history[-1], action] if history else 0)
            cost += group_cost * (action > 0 and not any(history))
            children = (joint @ chain if is_tracking else joint) * table[action].T
            totals.append(joint.sum() * cost + sum(compute_min_cost(child, (*history, action)) for child in children))
        return min(totals, default=0) + (joint @ loss).min() * (is_tracking and bool(history))

    arguments = {"likelihoods": table, "prior": prior, "costs": costs, "switching_costs": switching_costs}
    arguments["shared_costs"] = {"group": {"cost": group_cost, "experiments": [1, 2]}}
    if kind == "tracking":
        arguments |= {"transition": chain, "distortion": loss, "energy_weight": 1, "skip": False, "horizon": HORIZON}
    else:
        arguments |= {"loss": loss, "decisions": list("abcd"), "once": once, "max_steps": HORIZON}
    env_id = "Tracking-v0" if kind == "tracking" else "AHTStopping-v0"
    return ahtenv.make_problem(env_id, **arguments), -compute_min_cost(prior, ())


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", ["stopping", "once", "tracking"])
def test_optimal_matches_brute_force(kind, seed):
    problem, optimum = make_random_problem(kind, seed)
    bracket = make_policy("optimal", problem).bracket()
    assert (bracket.achieved, bracket.bound) == pytest.approx((optimum, optimum))
    assert all(bound.value >= optimum - 1e-9 for bound in compute_closed_form_bounds(problem))


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("plan_type", "kind"),
    [(GridValueIteration, kind) for kind in ("stopping", "once", "tracking")]
    + [(PointBasedValueIteration, kind) for kind in ("stopping", "once")],
)
def test_approximate_planner_brackets_brute_force(plan_type, kind, seed, monkeypatch):
    monkeypatch.setitem(value_iteration.MAX_POINTS, 3, 3000)
    monkeypatch.setattr(point_based, "MAX_POINTS", 200)
    monkeypatch.setattr(heuristic_search, "MAX_OPERATIONS", 2e6)
    problem, optimum = make_random_problem(kind, seed)
    plan = plan_type(problem)
    assert 1.01 * optimum <= enumerate_beliefs(plan).totals[0] <= optimum + 1e-6
    assert optimum - 1e-4 <= plan.upper_bound.value <= (0.95 if plan_type is GridValueIteration else 0.7) * optimum
