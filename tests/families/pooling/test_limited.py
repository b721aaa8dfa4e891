"""The plate under `max_rounds` and `max_pools_per_sample`, and the sampled posterior, against enumeration."""

import gymnasium as gym
import numpy as np
import pytest

import ahtenv
from ahtenv.advisor.log import AdvisorLog
from ahtenv.families.pooling.record import NO_POOL, unpack_masks
from ahtenv.families.pooling.sampling import sample_posterior
from ahtenv_agents import make_policy

PLATE = "GroupTestingPlate-v0"
NOISELESS = {"sensitivity": 1, "specificity": 1, "dilution": 0}


@pytest.mark.parametrize("seed", range(4))
def test_arbitrary_actions_keep_the_limits(seed):
    """Half of the actions ignore the mask, and those must change nothing."""
    limits = {"max_rounds": 3, "pools_per_round": 4, "max_pools_per_sample": 2, "max_pool": 3, "max_steps": 400}
    env, rng = gym.make(PLATE, people=7, prevalence=0.3, **limits, **NOISELESS).unwrapped, np.random.default_rng(seed)
    problem, model, (observation, _) = env.problem, env.problem.model, env.reset(seed=seed)
    is_done, round_sizes = False, []
    while not is_done:
        mask, before = env.action_masks()[:-1], problem.decode_observations(observation[None])
        action = rng.choice(np.flatnonzero(mask if mask.any() and rng.random() < 0.5 else np.ones(len(mask))))
        observation, _, is_done, _, info = env.step(action)
        state = problem.decode_observations(observation[None])
        assert np.array_equal(state.record, before.record) != mask[action]
        if mask[action] and action == model.send_action:
            round_sizes.append((info["outcome"] != NO_POOL).sum())
    (experiments,), (results,) = model.record_layout.read_tests(state.record)
    members = unpack_masks(model.read_masks(state.record, model.max_tests)[0, experiments >= 0], 7)
    assert len(round_sizes) == 3 or (len(round_sizes) < 3 and members.sum() == 14)
    assert 1 <= min(round_sizes) <= max(round_sizes) <= 4
    assert members.sum(axis=0).max() <= 2
    assert members.sum(axis=1).tolist() == model.pool_sizes[experiments[experiments >= 0]].tolist()
    assert results[experiments >= 0].tolist() == (members & info["hypothesis"]).any(axis=1).tolist()


def test_advisor_takes_any_pool_and_resumes(tmp_path):
    problem = ahtenv.make_problem(PLATE, people=8, max_rounds=1, max_pools_per_sample=1)
    policy, log = make_policy("js", problem), tmp_path / "log.jsonl"
    advisor = ahtenv.Advisor(problem, policy, log)
    advisor.observe("7, 1, 2")
    with pytest.raises(ahtenv.InputError, match="max_pools_per_sample excludes 1, 2, 7"):
        advisor.observe("3, 4, 7")
    advisor.observe("send", "+")
    expected = 0.05 * 0.91 / (0.91 - 0.95**3 * (0.91 - 0.02))
    for each in (advisor, ahtenv.Advisor(problem, policy, log)):
        assert each.belief == pytest.approx(np.where(np.isin(range(8), (0, 1, 6)), expected, 0.05))
        assert (each.experiment_count, each.round_count, each.cost, each.done) == (1, 1, 1, True)


def test_default_limits_keep_the_digest_of_a_log(tmp_path):
    AdvisorLog(tmp_path / "log", ahtenv.make_problem(PLATE, people=4)).append_entry({"event": "stop"})
    problem = ahtenv.make_problem(PLATE, people=4, max_rounds=None, max_pools_per_sample=None)
    assert AdvisorLog(tmp_path / "log", problem).matches_problem()


@pytest.mark.parametrize(("rates", "seed"), [((0.95, 0.98), 0), ((0.95, 0.98), 1), ((1, 1), 2), ((1, 1), 3)])
def test_sampled_marginals_match_enumeration_on_dense_pools(rates, seed):
    (sensitivity, specificity), rng, priors = rates, np.random.default_rng(seed), np.linspace(0.02, 0.2, 10)
    noise = {"sensitivity": sensitivity, "specificity": specificity, "dilution": 0}
    problem = ahtenv.make_problem(PLATE, people=10, prevalence=priors, max_rounds=1, **noise)
    model, state = problem.model, problem.start()
    pools = rng.permuted(np.tile(np.arange(10) < 4, (10, 1)), axis=1)
    results = pools[:, rng.choice(10, 3, replace=False)].any(axis=1)
    for pool in pools:
        state = problem.advance(model.replace_open_pools(state, pool[None]), model.commit_actions[0, 4], [[-1] * 10])[0]
    state = problem.advance(state, model.send_action, [1 * results]).state
    patterns = (np.arange(1024)[:, None] >> np.arange(10) & 1).astype(bool)
    positive_rates = np.where(patterns @ pools.T, sensitivity, 1 - specificity)
    weights = np.where(results, positive_rates, 1 - positive_rates).prod(1) * np.where(
        patterns, priors, 1 - priors
    ).prod(1)
    expected = weights @ patterns / weights.sum()
    assert sample_posterior(model, state, 1_000_000).belief[0] == pytest.approx(expected, abs=0.015)


@pytest.mark.parametrize("name", ["max_rounds", "max_pools_per_sample"])
@pytest.mark.parametrize("value", [0, 1.5, "2", 10**9])
def test_invalid_limits_raise(name, value):
    with pytest.raises(ahtenv.InputError, match=name):
        ahtenv.make_problem(PLATE, people=4, **{name: value})
