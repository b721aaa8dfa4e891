"""The classical schemes against published figures, and against enumeration."""

import itertools

import gymnasium as gym
import numpy as np
import pytest

import ahtenv
from ahtenv_agents import evaluate, make_policy
from ahtenv_agents.families.pooling import schemes
from ahtenv_agents.families.pooling.spec import SCHEMES

NOISELESS = {"sensitivity": 1, "specificity": 1, "dilution": 0}
NOISY = {"prevalence": 0.01, "sensitivity": 0.99, "specificity": 0.99}
RETESTS = [{"name": "pool", "sensitivity": 0.977}, {"name": "retest", "max_pool": 1}]

# binGroup2's vignette; the R Journal, RJ-2023-081; Sterrett's closed form; Sobel and Groll's recursion.
PUBLISHED = [
    ("dorfman:pool=10", {"people": 10, **NOISY}, 2.0371),
    ("dorfman:pool=11", {"people": 11, **NOISY}, 2.2383),
    ("hierarchical:stages=30-10-1", {"people": 30, "prevalence": 0.0193}, 7.6403),
    ("array:side=5", {"people": 25, "assays": RETESTS}, 12.0763),
    ("dorfman", {"people": 100}, 42.622),
    ("sterrett", {"people": 49}, 35.977 * 0.49),
    ("nested", {"people": 100}, 28.959),
]


@pytest.mark.parametrize(("spec", "arguments", "test_count"), PUBLISHED)
def test_mean_test_counts_match_published(spec, arguments, test_count):
    problem = ahtenv.make_problem("GroupTestingPlate-v0", **NOISELESS | arguments)
    episode_count = round(8000 / test_count)
    (result,) = evaluate(problem, [spec], episode_count)
    lengths = np.repeat(list(result.lengths), list(result.lengths.values()))
    assert result.cost_mean == pytest.approx(test_count, abs=3 * lengths.std() / episode_count**0.5)


def test_cost_model_matches_published():
    for spec, arguments, test_count in PUBLISHED[:3]:
        problem = ahtenv.make_problem("GroupTestingPlate-v0", penalty=1e-9, **NOISELESS | arguments)
        stages = [int(size) for size in spec.partition("=")[2].split("-")]
        assert make_policy(spec, problem).cost_model.compute_hierarchical_cost([*stages, 1]) == pytest.approx(
            test_count, abs=5e-5
        )


@pytest.mark.parametrize("name", SCHEMES)
def test_noiseless_schemes_classify_exactly(name):
    problem = ahtenv.make_problem("GroupTesting-v0", people=7, prevalence=0.1, **NOISELESS)
    run_scheme = make_policy(name, problem).run_scheme
    for truth in itertools.product([False, True], repeat=7):
        positives = run_scheme(lambda pools, truth=truth: [any(truth[i] for i in pool) for pool in pools], range(7))
        assert sorted(positives) == np.flatnonzero(truth).tolist()


def test_sobel_groll_threshold_for_two_people():
    """Ungar (1960): pooling two people saves tests if and only if the prevalence is below (3 − √5) / 2."""
    assert [schemes.solve_sobel_groll(2, prevalence, 2)[0][2] for prevalence in (0.38, 0.39)] == [2, 1]


def test_dorfman_return_and_metrics_match_closed_form():
    problem = ahtenv.make_problem("GroupTesting-v0", people=4, prevalence=0.2)
    (result,) = evaluate(problem, ["dorfman:pool=4"], 4000)
    policy, retest_probability = make_policy("dorfman:pool=4", problem), 0.8**4 * 0.02 + (1 - 0.8**4) * 0.89
    assert -result.return_mean == pytest.approx(policy.cost_model.compute_hierarchical_cost([4, 1]), abs=1e-6)
    specificity = 1 - 0.02 * (0.8**3 * 0.02 + (1 - 0.8**3) * 0.89)
    expected = {
        "tests_per_person": 0.25 + retest_probability,
        "rounds": 1 + retest_probability,
        "sensitivity": 0.89 * 0.95,
    }
    assert result.measures == pytest.approx(expected | {"specificity": specificity}, abs=0.02)


@pytest.mark.parametrize("name", [*SCHEMES, "js"])
def test_policies_complete_rounds_from_observations(name):
    env = gym.make("GroupTestingPlate-v0", people=23, prevalence=0.15, pools_per_round=3, **NOISELESS).unwrapped
    policy, (observation, _), is_done = make_policy(name, env.problem), env.reset(seed=1), False
    while not is_done:
        action, _ = policy.predict(observation)
        assert env.action_masks()[action]
        observation, _, is_done, _, info = env.step(action)
    assert info["decision"].tolist() == info["hypothesis"].tolist()


def test_noiseless_js_approaches_entropy_bound():
    problem = ahtenv.make_problem("GroupTestingPlate-v0", people=100, **NOISELESS)
    nested, js = evaluate(problem, ["nested", "js"], 100)
    assert js.cost_mean < nested.cost_mean + 2
    assert js.error_rate == 0


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("ejs", "exact posterior"),
        ("dorfman:pool=40", "from 1 to 32"),
        ("hierarchical:stages=4-8", "must decrease"),
    ],
)
def test_unsupported_plate_policies_raise(spec, message):
    with pytest.raises(ahtenv.InputError, match=message):
        evaluate(ahtenv.make_problem("GroupTestingPlate-v0"), [spec], 2)


@pytest.mark.parametrize("stages", [[8, 1], [4, 1], [1], [6, 3, 1]])
def test_exact_evaluation_matches_cost_model(stages):
    problem = ahtenv.make_problem("GroupTesting-v0")
    policy = make_policy(f"hierarchical:stages={'-'.join(map(str, stages))}", problem)
    (result,) = evaluate(problem, [policy], 2)
    assert result.exact
    assert -result.return_mean == pytest.approx(policy.cost_model.compute_hierarchical_cost(stages))


def test_js_skips_unprofitable_rounds():
    problem = ahtenv.make_problem("GroupTestingPlate-v0", people=24, pools_per_round=24, round_cost=50)
    assert evaluate(problem, ["js"], 20)[0].measures["rounds"] < 3


@pytest.mark.parametrize("env", ["GroupTesting-v0", "GroupTestingPlate-v0"])
@pytest.mark.parametrize("prevalence", [[0, 0, 0], [1, 1, 1], [0, 1, 0]])
def test_known_statuses_stop_immediately(env, prevalence):
    problem = ahtenv.make_problem(env, people=3, prevalence=prevalence)
    assert problem.model.marginals(problem.start())[0] == pytest.approx(prevalence)
    advisor = ahtenv.Advisor(problem, make_policy("js", problem))
    assert problem.actions[advisor.recommend()] == "stop"
    assert advisor.decision().tolist() == prevalence
