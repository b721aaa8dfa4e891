import json
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import ahtenv
from ahtenv import Advisor, ImpossibleOutcomeError, InputError
from ahtenv_agents import make_policy
from ahtenv_agents.family_spec import get_family_spec

NETWORK_PATH = Path(__file__).parents[2] / "examples" / "network.toml"
FIXED_START_ARGUMENTS = {"PlumeSearch-v0": {"first_hit": 1}}  # otherwise the env samples it
VARIANTS = [
    *((env_id, FIXED_START_ARGUMENTS.get(env_id, {})) for env_id in ahtenv.FAMILIES),
    ("AHTStopping-v0", {"once": [0, 1]}),
    ("AHTStopping-v0", {"means": [[0, 1], [0, 2]]}),
    ("GroupTestingPlate-v0", {"people": 24, "pools_per_round": 3}),
]


def make_advisor(problem=None, policy="js", **options):
    problem = problem or ahtenv.load_problem(NETWORK_PATH)
    return Advisor(problem, make_policy(policy, problem), **options)


@pytest.mark.parametrize(("env_id", "arguments"), VARIANTS)
def test_advisor_matches_env_and_resumes_from_log(tmp_path, env_id, arguments):
    env, rng = gym.make(env_id, **arguments).unwrapped, np.random.default_rng(0)
    problem, log = env.problem, tmp_path / "log.jsonl"
    advisor = make_advisor(problem, get_family_spec(problem).reference_policies[0], log=log)
    env.reset(seed=1)
    for step in range(9):
        action = advisor.recommend()
        if step % 2 or action == len(problem.model.experiments):
            action = int(rng.integers(len(problem.model.experiments)))
        assert advisor.find_action(problem.actions[action]) == action
        _, _, done, _, info = env.step(action)
        advisor.observe(action, info["outcome"])
        np.testing.assert_array_equal(advisor.log_belief, env.log_belief)
        assert advisor.done == done
        if done:
            break
    resumed = Advisor(ahtenv.make_problem(env_id, **arguments), advisor.policy, log)
    np.testing.assert_array_equal(resumed.log_belief, env.log_belief)
    assert resumed.options() == advisor.options()
    assert resumed.verdict().description == advisor.verdict().description != ""
    assert 0 <= advisor.verdict().error_probability <= 1

    if not done:
        advisor.observe(0, None)
        assert len(advisor.history) == 10
        advisor.undo()
    if problem.objective.has_stop_action and not done:
        np.testing.assert_array_equal(advisor.decision(), env.step(len(problem.actions) - 1)[-1]["decision"])


def test_belief_follows_bayes_rule_for_each_outcome_format():
    advisor = make_advisor()
    advisor.observe("Ping the router ", "SILENT")
    advisor.observe("ping an outside address", 250)  # milliseconds, so "slow"
    advisor.observe(2, 0)  # the light is off
    joint = (
        np.array([0.2, 0.3, 0.15, 0.35]) * [0.85, 0.65, 0.05, 0.05] * [0.15, 0.2, 0.1, 0.35] * [0.8, 0.15, 0.01, 0.01]
    )
    assert advisor.belief == pytest.approx(joint / joint.sum())
    error = 1 - joint[0] / joint.sum()
    assert advisor.verdict() == (0, "cable", pytest.approx(error), pytest.approx(120 * error))
    assert advisor.cost == 6


def test_first_option_is_recommendation_with_mutual_information():
    advisor = make_advisor()
    options, model = advisor.options(9), advisor.problem.model
    joint = model.prior[:, None] * model.likelihoods[options[0].action, :, :2]
    assert options[0].action == advisor.recommend() == 0
    assert options[0].information == pytest.approx(
        (joint * np.log(joint / np.outer(model.prior, joint.sum(axis=0)))).sum()
    )
    rates = [option.information / option.cost for option in options]
    assert rates == sorted(rates, reverse=True)


def test_alternatives_of_a_trained_agent_are_ranked_by_q_value():
    advisor = make_advisor(ahtenv.make_problem("AHTSwitching-v0"), "pretrained")
    q_values = advisor.policy.q_values(advisor.state)[0, :-1]
    assert [option.action for option in advisor.options(12)] == np.argsort(-q_values).tolist()


def test_missing_result_adds_cost_and_can_be_reported_later():
    advisor = make_advisor()
    advisor.observe("look at the link light", None)
    assert advisor.belief == pytest.approx(advisor.problem.model.prior)
    assert advisor.cost == 3
    assert 2 not in [option.action for option in advisor.options(9)]
    advisor.observe("look at the link light", "off")
    assert advisor.decision() == 0


def test_stochastic_recommendation_is_repeatable():
    assert len({make_advisor(policy="random", seed=seed).recommend() for seed in range(12)}) > 1
    advisor = make_advisor(policy="random")
    assert len({advisor.recommend() for _ in range(12)}) == 1


def test_invalid_input_leaves_state_and_log_unchanged(tmp_path):
    problem = ahtenv.make_problem("AHTStopping-v0", likelihoods=[[[1, 0], [0.5, 0.5]], [[0.5, 0.5], [1, 0]]])
    advisor = make_advisor(problem, log=tmp_path / "log")
    advisor.observe(0, 1)
    log_content = (tmp_path / "log").read_bytes()
    with pytest.raises(ImpossibleOutcomeError):
        advisor.observe(1, 1)
    for action, outcome in [
        (0, 2),
        (0, -1),
        (0, "yes"),
        (0, 0.5),
        (0, np.nan),
        (0, [1]),
        (0, ""),
        (9, 0),
        ("u9", 0),
        (0.5, 0),
    ]:
        with pytest.raises(InputError):
            advisor.observe(action, outcome)
    assert (advisor.belief.tolist(), len(advisor.history), (tmp_path / "log").read_bytes()) == ([0, 1], 1, log_content)


def test_truncated_log_resumes_from_last_complete_step(tmp_path):
    advisor, beliefs = make_advisor(log=tmp_path / "log"), []
    for step in (lambda: advisor.observe(0, 1), lambda: advisor.observe(1, 2), advisor.undo, advisor.stop):
        beliefs.append(advisor.belief)
        step()
    content, problem = (tmp_path / "log").read_bytes(), advisor.problem
    assert Advisor(problem, advisor.policy, tmp_path / "log").done
    for end in range(0, len(content) - 1, 7):
        (tmp_path / "truncated").write_bytes(content[:end])
        resumed = Advisor(problem, advisor.policy, tmp_path / "truncated")
        np.testing.assert_array_equal(resumed.belief, beliefs[max(content[:end].count(b"}") - 1, 0)])
        resumed.observe(3, 0)
        np.testing.assert_array_equal(Advisor(problem, advisor.policy, tmp_path / "truncated").belief, resumed.belief)


def test_incompatible_log_is_rejected_and_unmodified(tmp_path):
    log = tmp_path / "log"
    first, second = make_advisor(log=log), make_advisor(log=log)
    first.observe(0, 1)
    log_content = log.read_text()
    with pytest.raises(InputError, match="Another process"):
        second.observe(0, 0)
    with pytest.raises(InputError, match="different problem"):
        make_advisor(ahtenv.load_problem(NETWORK_PATH, penalty=5), log=log)
    assert (log.read_text(), second.history) == (log_content, [])
    header = json.loads(log_content.splitlines()[0])
    for text, message in [
        ("notes", "not an advisor's log"),
        (json.dumps(header | {"version": 2}), "version 2"),
        (log_content + "x\n", "line 3"),
    ]:
        log.write_text(text)
        with pytest.raises(InputError, match=message):
            make_advisor(log=log)


def test_log_stores_raw_outcome_and_version_1_digest(tmp_path):
    problem = ahtenv.make_problem("AHTStopping-v0", once=range(2), costs=np.arange(4))
    make_advisor(problem, log=tmp_path / "log").observe(np.int64(0), np.int64(1))
    header, entry = map(json.loads, (tmp_path / "log").read_text().splitlines())
    assert (header["problem"], entry["action"], entry["given"]) == ("65bfa7312cf48e57", 0, 1)


def make_advisor_with_pending_round(policy="js", **options):
    problem = ahtenv.make_problem("GroupTestingPlate-v0", people=4, pools_per_round=3, round_cost=5)
    advisor = make_advisor(problem, policy, **options)
    for person in range(3):
        advisor.observe(problem.model.get_experiment_index([person]))
    return advisor


@pytest.mark.parametrize("outcome", ["- ? +", "negative, Failed, positive", [0, None, 1], np.array([0, -2, 1])])
def test_failed_pool_adds_cost_without_evidence(tmp_path, outcome):
    advisor = make_advisor_with_pending_round("individual", log=tmp_path / "log")
    advisor.observe("send", outcome)
    after_negative = 0.05 * 0.05 / (0.05 * 0.05 + 0.95 * 0.98)
    after_positive = 0.05 * 0.95 / (0.05 * 0.95 + 0.95 * 0.02)
    for instance in (advisor, Advisor(advisor.problem, advisor.policy, tmp_path / "log")):
        assert instance.belief == pytest.approx([after_negative, 0.05, after_positive, 0.05])
        assert (instance.cost, instance.history[-1].description) == (8, "negative failed positive")
        assert instance.options()[0].instruction == "test of 2"


@pytest.mark.parametrize("outcome", ["- +", "- ?", "- ? + ?", "?", [0, -1, 1]])
def test_round_requires_one_result_per_pool(outcome):
    with pytest.raises(InputError, match="pool"):
        make_advisor_with_pending_round().observe("send", outcome)


@pytest.mark.parametrize(
    "line",
    [
        '{"event": "result", "action": 0}',
        '{"event": "result", "action": 4, "outcome": 0}',
        '{"event": "result", "action": [0], "outcome": 0}',
        '{"event": "result", "action": 0, "outcome": {}}',
        '{"event": "result", "action": 0, "outcome": 0.5}',
        '{"event": "result", "action": 0, "outcome": 7}',
        '{"event": "result", "action": 0, "outcome": [0, [1]]}',
        '{"event": "result", "action": 0, "outcome": [0, 1]}',
        '{"event": "pause"}',
        "[]",
        pytest.param("[" * 100_000, id="nested"),
    ],
)
def test_invalid_log_entry_is_reported_with_its_line_number(tmp_path, line):
    problem, log = ahtenv.make_problem("AHTStopping-v0"), tmp_path / "log"
    make_advisor(problem, log=log).observe(0, 1)
    log.write_text(f"{log.read_text()}{line}\n")
    with pytest.raises(InputError, match="line 3 is damaged"):
        make_advisor(problem, log=log)
