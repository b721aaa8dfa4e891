"""Mixtures and known facts, against enumeration of the joint distribution."""

from itertools import product

import gymnasium as gym
import numpy as np
import pytest

import ahtenv
from ahtenv.objectives.decision_information import is_decision_fixed
from ahtenv_agents import evaluate, make_policy
from ahtenv_agents.registry import list_default_baselines


def make_arguments(seed):
    rng = np.random.default_rng(seed)
    components = [rng.dirichlet(np.ones(size)) for size in (2, 1, 3)]
    likelihoods = rng.dirichlet(np.ones(2), (3, 6))
    return {"components": components, "likelihoods": likelihoods, "prior": rng.dirichlet([3, 3, 3])}


def compute_joint(components, likelihoods, prior):
    """Return P(class, first outcome, second, third)."""
    by_component = np.einsum("m,ma,mb,mc->mabc", np.concatenate(components), *likelihoods)
    return np.add.reduceat(by_component, [0, 2, 3]) * prior[:, None, None, None]


@pytest.mark.parametrize("seed", range(3))
def test_beliefs_information_and_optimum_match_enumeration(seed):
    arguments = make_arguments(seed)
    joint, loss = compute_joint(**arguments), np.random.default_rng(seed).random((3, 2)) * 50
    problem = ahtenv.make_problem("AHTStopping-v0", **arguments, once=True, loss=loss, decisions=["treat", "wait"])
    for first, second in product(range(2), repeat=2):
        advisor = ahtenv.Advisor(problem, make_policy("voi", problem))
        advisor.observe(0, first)
        advisor.observe(1, second)
        table = joint[:, first, second] / joint[:, first, second].sum()
        assert advisor.belief == pytest.approx(table.sum(axis=1))
        assert advisor.verdict().expected_loss == pytest.approx((table.sum(axis=1) @ loss).min())
        information = (table * np.log(table / table.sum(axis=0) / table.sum(axis=1, keepdims=True))).sum()
        assert advisor.options()[0].information == pytest.approx(information)

    def compute_cost(table):
        """`table` is unnormalised, with an axis for each remaining test."""
        tests = (table.sum() + sum(map(compute_cost, np.moveaxis(table, axis, 0))) for axis in range(1, table.ndim))
        return min((table.reshape(3, -1).sum(axis=1) @ loss).min(), *tests, np.inf)

    assert -evaluate(problem, ["optimal"], 8)[0].return_mean == pytest.approx(compute_cost(joint))


def test_env_samples_the_joint_distribution_of_classes():
    arguments = make_arguments(0)
    envs = gym.make_vec("AHTStopping-v0", 20_000, **arguments)
    envs.reset(seed=0)
    outcomes = [envs.step(np.full(20_000, action))[4]["outcome"] for action in range(3)]
    frequencies = np.zeros((3, 2, 2, 2))
    np.add.at(frequencies, (envs.step(np.full(20_000, 3))[4]["hypothesis"], *outcomes), 1 / 20_000)
    assert frequencies == pytest.approx(compute_joint(**arguments), abs=0.01)
    assert envs.unwrapped.log_belief.shape == (20_000, 3)


def test_chain_on_components_has_the_classes_transitions():
    transition = np.random.default_rng(0).dirichlet(np.ones(3), 3)
    arguments = make_arguments(0) | {"transition": transition, "persistence": 0.6}
    model = ahtenv.make_problem("Tracking-v0", **arguments).model
    matrix = model.transition_model.transition_matrix
    assert matrix @ model.class_masks.T == pytest.approx(transition[model.component_classes])
    assert matrix[0, 0] == pytest.approx(transition[0, 0] * (0.6 + 0.4 * arguments["components"][0][0]))
    env = gym.make("Tracking-v0", render_mode="rgb_array", **arguments)
    env.reset(seed=0)
    assert env.render().ndim == 3


@pytest.mark.parametrize("arguments", [{}, make_arguments(0), {"max_error": 0.01}])
def test_every_policy_asks_for_known_facts_first(arguments):
    groups = {"visit": {"cost": 9, "experiments": [0, 2]}}
    problem = ahtenv.make_problem(
        "AHTStopping-v0", known=[2, 1], shared_costs=groups, penalty=1, max_steps=4, **arguments
    )
    for spec in [*list_default_baselines(problem), "optimal"]:
        advisor = ahtenv.Advisor(problem, make_policy(spec, problem))
        for expected in (2, 1):
            assert advisor.recommend() == expected, spec
            advisor.observe(expected, None)
        assert (advisor.cost, advisor.options()[0].action != 2) == (0, True)
        assert problem.get_costs(advisor.state, np.array([0])) == 10


def test_voi_stops_when_the_remaining_test_is_not_worth_its_cost():
    likelihoods = [[[0.7, 0.3], [0.3, 0.7]], [[0.51, 0.49], [0.49, 0.51]]]
    problem = ahtenv.make_problem("AHTStopping-v0", likelihoods=likelihoods, once=True, penalty=100)
    voi, js = evaluate(problem, ["voi", "js"], 8)
    assert (voi.return_mean, js.return_mean) == pytest.approx((-31, -32))


@pytest.mark.parametrize(
    ("arguments", "expected_cost"),
    [({"known": ["c"]}, 21), ({"shared_costs": {"visit": {"cost": 3, "experiments": ["a", "b"]}}}, 24)],
)
def test_optimum_of_once_only_tests_is_exact(arguments, expected_cost):
    likelihoods = [[[0.8, 0.2], [0.2, 0.8]]] * 2 + [[[0.5, 0.5]] * 2]
    tests = {"likelihoods": likelihoods, "experiments": list("abc"), "once": True, "penalty": 100}
    bracket = make_policy("optimal", ahtenv.make_problem("AHTStopping-v0", **tests, **arguments)).bracket()
    assert (bracket.achieved, bracket.bound) == pytest.approx((-expected_cost, -expected_cost))
    assert bracket.method == "every reachable belief"


@pytest.mark.parametrize("decision_count", [None, 2, 4])
def test_decision_is_fixed_only_if_no_outcomes_change_it(decision_count):
    rng, fixed_count = np.random.default_rng(0), 0
    for _ in range(20):
        likelihoods, prior = rng.dirichlet([3, 3], (3, 3)), rng.dirichlet([0.5] * 3)
        loss = rng.random((3, decision_count)) if decision_count else 1 - np.eye(3)
        arguments = {"loss": loss, "decisions": list("abcd")[:decision_count]} if decision_count else {}
        problem = ahtenv.make_problem("AHTStopping-v0", likelihoods=likelihoods, prior=prior, once=True, **arguments)
        if is_decision_fixed(problem.model, problem.objective.loss, problem.start(1), problem.context.once)[0]:
            joint = np.einsum("h,ha,hb,hc->abch", prior, *likelihoods)
            assert np.ptp((joint @ loss).argmin(axis=-1)) == 0
            fixed_count += 1
    assert fixed_count


def test_voi_skips_a_test_that_cannot_change_the_majority():
    problem = ahtenv.make_problem("AHTStopping-v0", likelihoods=[[[0.8, 0.2], [0.2, 0.8]]] * 3, once=True, penalty=100)
    (voi,) = evaluate(problem, ["voi"], 8)
    assert voi.return_mean == pytest.approx(-(2 + 2 * 0.8 * 0.2) - 100 * (0.2**3 + 3 * 0.2**2 * 0.8))


@pytest.mark.parametrize(
    ("env", "overrides", "message"),
    [
        ("AHTStopping-v0", {"components": [[1], [0.5, 0.4], [1]]}, "components.h1 sums to 0.9"),
        ("AHTStopping-v0", {"components": [[1], [1], [1]]}, "6 rows for each test, and components 3"),
        ("AHTStopping-v0", {"means": [[0, 1]]}, "no means"),
        ("AHTStopping-v0", {"known": ["age"]}, "experiment in known 'age'"),
        ("AHTStopping-v0", {"known": [0, 1], "max_steps": 1}, "max_steps=1"),
        ("Tracking-v0", {"distortion": "mse"}, "distortion of a mixture"),
    ],
)
def test_invalid_arguments_are_rejected(env, overrides, message):
    with pytest.raises(ahtenv.InputError, match=message):
        ahtenv.make_problem(env, **make_arguments(0) | overrides)
