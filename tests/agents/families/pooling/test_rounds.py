"""`bayesian-design`, and the classical schemes under limits, against enumeration and against each other."""

import itertools

import gymnasium as gym
import numpy as np
import pytest
from scipy.special import expit

import ahtenv
import ahtenv_agents
from ahtenv_agents import evaluate, make_policy
from ahtenv_agents.evaluation.run_selection import select_default_policy
from ahtenv_agents.families.pooling.design_search import LOG_ODDS, MAX_DEGREE, SearchSpace, anneal_pools
from ahtenv_agents.registry import list_default_baselines

PLATE = "GroupTestingPlate-v0"
NOISELESS = {"sensitivity": 1, "specificity": 1, "dilution": 0}
ASSAYS = [{"name": "quick", "cost": 0.2, "sensitivity": 0.8, "max_pool": 2}, {"name": "PCR", "max_pool": 5}]


def enumerate_one_round_cost(priors, pools, rates):
    """Return the tests plus the expected loss at penalty 100, if each person is decided from their own pools."""
    patterns = np.array(list(itertools.product([False, True], repeat=len(priors))))
    weights, total = np.where(patterns, priors, 1 - priors).prod(axis=1), len(pools)
    for person in range(len(priors)):
        own = pools[pools[:, person]]
        positive_rates = rates[own.sum(axis=1), (patterns @ own.T).astype(int)]
        for results in itertools.product([False, True], repeat=len(own)):
            joint = weights * np.where(results, positive_rates, 1 - positive_rates).prod(axis=1)
            total += 100 * min(joint[patterns[:, person]].sum(), joint[~patterns[:, person]].sum())
    return total


@pytest.mark.parametrize("seed", range(2))
def test_annealing_approaches_the_enumerated_optimum(seed):
    rng, rates = np.random.default_rng(seed), np.array([[0.02, 0.97 - 0.02 * size] for size in range(4)])
    priors, subsets = rng.uniform(0.02, 0.15, 3), np.array(list(itertools.product([False, True], repeat=3))[1:])
    designs = (subsets[list(rows)] for rows in itertools.combinations_with_replacement(range(7), 4))
    optimum = min(enumerate_one_round_cost(priors, pools, rates) for pools in designs)
    table, shape = 100 * expit(-np.abs(LOG_ODDS))[None], (3, MAX_DEGREE + 1)
    space = SearchSpace(
        priors, priors, table, np.zeros(shape, int), np.zeros(shape), np.ones(1), np.array([3]), rates[None]
    )
    costs = []
    for pools in rng.random((20, 4, 3)) < 0.5:
        anneal_pools(space, pools, np.zeros(4, int), 1000, rng)
        costs.append(enumerate_one_round_cost(priors, pools[pools.any(axis=1)], rates))
    assert min(costs) <= optimum + 0.05


def test_design_beats_the_schemes_in_two_rounds():
    problem = ahtenv.make_problem(PLATE, people=24, prevalence=0.1, max_rounds=2)
    assert select_default_policy(problem) == "bayesian-design"
    assert list_default_baselines(problem) == [
        "individual",
        "dorfman",
        "array",
        "js",
        "bayesian-design",
        "regular-design",
    ]
    design, *_ = evaluate(problem, ["bayesian-design", "dorfman", "array"], 200)
    assert design.margin_ci95[0] > 0
    assert design.error_ci95[0] < design.claimed_error_rate < design.error_ci95[1]
    assert 1 < design.measures["rounds"] <= 2


@pytest.mark.parametrize("name", ["bayesian-design", "regular-design", "informative-dorfman"])
@pytest.mark.parametrize("limits", [{"max_pools_per_sample": 2}, {"max_rounds": 3, "pools_per_round": 7}])
def test_policies_obey_the_mask_from_observations(name, limits):
    priors = np.random.default_rng(0).uniform(0.01, 0.3, 9)
    env = gym.make(PLATE, people=9, prevalence=priors, **{"max_rounds": 2} | limits, **NOISELESS).unwrapped
    policy, (observation, _), is_done = make_policy(name, env.problem), env.reset(seed=2), False
    while not is_done:
        action, _ = policy.predict(observation)
        assert env.action_masks()[action]
        observation, _, is_done, _, info = env.step(action)
    assert info["hypothesis"].any()
    assert info["decision"].tolist() == info["hypothesis"].tolist()


def test_first_round_covers_everyone_within_the_limits_in_any_unit():
    designs = []
    for unit in (1, 0.003):
        assays = [assay | {"cost": unit * assay.get("cost", 1)} for assay in ASSAYS]
        arguments = {"prevalence": np.geomspace(1e-5, 0.4, 12), "penalty": 100 * unit, "assays": assays}
        problem = ahtenv.make_problem(PLATE, people=12, max_rounds=2, max_pools_per_sample=3, **arguments)
        designs.append(make_policy("bayesian-design", problem).design_round(problem.start()))
    (members, assay_indices), other = designs
    assert 1 == members.sum(axis=0).min() <= members.sum(axis=0).max() <= 3
    assert (members.sum(axis=1) <= np.array([2, 5])[assay_indices]).all()
    assert members.tolist() == other.members.tolist()


def test_negligible_risks_are_untested_only_on_request():
    problem = ahtenv.make_problem(PLATE, people=6, prevalence=1e-4, max_rounds=2)
    results = evaluate(problem, ["bayesian-design", "bayesian-design:test_everyone=false"], 2)
    assert [result.steps_mean for result in results] == [1, 0]


def test_informative_dorfman_is_the_best_ordered_partition():
    risks, noise = np.array([0.3, 0.01, 0.05, 0.6, 0.02, 0.1]), {"sensitivity": 0.9, "dilution": 0.03, "penalty": 20}
    problem = ahtenv.make_problem("GroupTesting-v0", people=6, prevalence=risks, **noise)
    policy, costs = make_policy("informative-dorfman", problem), []
    (result,) = evaluate(problem, [policy], 2)
    for cuts in itertools.product([False, True], repeat=5):
        costs.append(0.0)
        for pool in np.split(np.sort(risks), np.flatnonzero(cuts) + 1):
            if_positive, if_clean = (0.9 - 0.03 * (len(pool) - 1), 0.02) if len(pool) > 1 else (1, 1)
            if_negative = if_positive + np.prod(1 - pool) / (1 - pool) * (if_clean - if_positive)
            losses = pool * (1 - if_positive * 0.9) + (1 - pool) * if_negative * 0.02
            costs[-1] += (len(pool) > 1) + (pool * if_positive + (1 - pool) * if_negative + 20 * losses).sum()
    assert result.exact
    assert -result.return_mean == pytest.approx(min(costs))


@pytest.mark.parametrize(
    ("spec", "arguments", "message"),
    [
        *(
            (name, {"max_rounds": 2}, f"{name} needs .* rounds")
            for name in ("hierarchical", "sterrett", "binary", "nested")
        ),
        ("dorfman", {"max_rounds": 1}, "dorfman needs 2 rounds, but max_rounds is 1"),
        ("individual", {"max_rounds": 2, "pools_per_round": 4}, "individual needs 3 rounds"),
        ("array", {"max_rounds": 2, "max_pools_per_sample": 2}, "array needs 3 aliquots"),
        ("bayesian-design", {}, "bayesian-design needs max_rounds"),
        ("informative-dorfman", {"prevalence": [0.01, 0.2, 0.02, 0.01] * 3}, "informative-dorfman needs max_rounds"),
    ],
)
def test_schemes_beyond_the_limits_are_refused_by_name(spec, arguments, message):
    with pytest.raises(ahtenv.InputError, match=message):
        make_policy(spec, ahtenv.make_problem(PLATE, people=12, **arguments))


def test_dqn_refuses_limited_rounds(tmp_path):
    with pytest.raises(ahtenv.InputError, match=r"chosen together.*bayesian-design"):
        ahtenv_agents.train(ahtenv.make_problem(PLATE, people=4, max_rounds=2), out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_regular_design_shares_at_most_one_pool_between_two_people():
    problem = ahtenv.make_problem("GroupTestingPlate-v0", max_rounds=2)
    members = make_policy("regular-design", problem).design_round(problem.start()).members.astype(int)
    shared_counts = members.T @ members
    assert (set(shared_counts.diagonal()), np.triu(shared_counts, 1).max(), members.sum(axis=1).max()) == ({5}, 1, 8)
