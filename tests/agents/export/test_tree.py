"""Exported trees, against the advisor and against brute force."""

import json
from itertools import product
from pathlib import Path

import numpy as np
import pytest

import ahtenv
from ahtenv import Advisor, ImpossibleOutcomeError
from ahtenv_agents import make_policy
from ahtenv_agents.estimation.exact import enumerate_beliefs
from ahtenv_agents.export.tree_export import export_tree

GOLDEN_PATH = Path(__file__).parents[2] / "golden" / "tree-v1.json"
TABLE = np.random.default_rng(0).dirichlet([0.6] * 3, (3, 4))
STOPPING = {"likelihoods": TABLE, "costs": [1, 2, 3], "once": True}
LOSS = {"loss": [[0, 90, 20], [0, 70, 21], [200, 0, 22], [150, 0, 23]], "decisions": ["wait", "repair", "refer"]}


def export_json(policy, max_nodes, drop_tests=False):
    return json.loads(export_tree(policy, max_nodes, "title", "spec", drop_tests).format_json())


def check_against_advisor(advisor, nodes, node):
    """Follow every branch of `node` in `advisor`, and return the number of nodes visited."""
    problem, verdict = advisor.problem, advisor.verdict()
    assert node["belief"] == pytest.approx(problem.model.marginals(advisor.state)[0])
    assert (node["decision"], node["expected_loss"]) == (verdict.description, pytest.approx(verdict.expected_loss))
    if not node["branches"]:
        assert node["pruned"] != advisor.is_decision_due
        return 1
    option, count = advisor.options(1)[0], 1
    assert not advisor.is_decision_due and (node["experiment"], node["cost"]) == (option.instruction, option.cost)
    children = {branch["outcome"]: nodes[branch["next"]] for branch in node["branches"]}
    assert sum(child["probability"] for child in children.values()) == pytest.approx(node["probability"])
    for name in problem.codec.get_outcome_names(option.action):
        if name in children:
            advisor.observe(option.action, name)
            count += check_against_advisor(advisor, nodes, children[name])
            advisor.undo()
        else:
            with pytest.raises(ImpossibleOutcomeError):
                advisor.observe(option.action, name)
    return count


@pytest.mark.parametrize(
    ("env", "arguments", "spec"),
    [
        ("AHTStopping-v0", STOPPING | LOSS | {"switching_costs": 1}, "decision-js"),
        ("AHTStopping-v0", STOPPING | {"max_error": 0.2}, "js"),
        (
            "AHTStopping-v0",
            STOPPING | {"likelihoods": np.eye(3)[[[0, 1, 1, 2], [0, 0, 1, 1], [2, 0, 1, 0]]]},
            "optimal",
        ),
        ("AHTStopping-v0", STOPPING | {"components": [[0.3, 0.7], [0.5, 0.5]], "known": [2]}, "voi"),
        ("AHT-v0", {"horizon": 4}, "klz"),
        ("NoisySearch-v0", {"max_steps": 4}, "js"),
        ("GroupTesting-v0", {"max_steps": 4}, "js"),
    ],
)
def test_complete_tree_is_the_advisor_with_its_exact_score(env, arguments, spec):
    policy = make_policy(spec, problem := ahtenv.make_problem(env, **arguments))
    tree = export_json(policy, 1000)
    assert check_against_advisor(Advisor(problem, policy), tree["nodes"], tree["nodes"][0]) == len(tree["nodes"]) > 3
    summary, totals = tree["summary"], enumerate_beliefs(policy).totals
    expected = [problem.objective.score_sign * totals[0]] * 2 + [*totals[1:], 0, 0]
    keys = ["score", "policy_score", "experiment_count", "experiment_cost", "pruning_cost", "pruned_probability"]
    assert [summary[key] for key in keys] == pytest.approx(expected)


def list_subtrees(nodes, node, joint):
    """Return the (size, total cost) of every subtree from `node`, where `joint` is P(history, hypothesis)."""
    subtrees = [(1, (joint @ np.array(LOSS["loss"])).min())]
    if node["branches"]:
        index = int(node["experiment"][1:]) - 1
        options = [
            list_subtrees(nodes, nodes[branch["next"]], joint * TABLE[index, :, int(branch["outcome"])])
            for branch in node["branches"]
        ]
        own = (1, joint.sum() * STOPPING["costs"][index])
        subtrees += [tuple(map(sum, zip(own, *choice, strict=True))) for choice in product(*options)]
    return subtrees


def test_pruned_tree_is_the_best_subtree_of_its_size():
    policy = make_policy("js", ahtenv.make_problem("AHTStopping-v0", **STOPPING, **LOSS))
    full = export_json(policy, 1000)
    subtrees = list_subtrees(full["nodes"], full["nodes"][0], np.full(4, 0.25))
    assert len(subtrees) > 100
    for max_nodes in range(1, len(full["nodes"])):
        tree, best_cost = export_json(policy, max_nodes), min(cost for size, cost in subtrees if size <= max_nodes)
        assert len(tree["nodes"]) == min(size for size, cost in subtrees if cost < best_cost + 1e-9)
        assert list_subtrees(tree["nodes"], tree["nodes"][0], np.full(4, 0.25))[-1][1] == pytest.approx(best_cost)
        assert tree["summary"]["score"] == pytest.approx(best_cost)
        assert tree["summary"]["pruning_cost"] == pytest.approx(best_cost - subtrees[-1][1], abs=1e-9)


def test_unbounded_policy_is_pruned_to_the_golden_file(network_path):
    policy = make_policy("js:threshold=0.95", problem := ahtenv.load_problem(network_path))
    tree = export_json(policy, 16)
    assert check_against_advisor(Advisor(problem, policy), tree["nodes"], tree["nodes"][0]) <= 16
    ranges = {(b["outcome"], b.get("over"), b.get("up_to")) for node in tree["nodes"] for b in node["branches"]}
    assert ranges >= {("fast", None, 100), ("slow", 100, 1000), ("silent", 1000, None), ("silent", None, None)}

    def parse_rounded(text):
        return json.loads(text, parse_float=lambda number: round(float(number), 7))

    assert parse_rounded(json.dumps(tree)) == parse_rounded(GOLDEN_PATH.read_text())


def test_known_facts_that_leave_no_nodes_for_the_tests_are_dropped_on_request():
    rates = np.array([[0.49, 0.51]] * 5 + [[0.1, 0.7], [0.1, 0.9]])
    arguments = {"likelihoods": np.stack([1 - rates, rates], axis=-1), "known": range(6), "once": True, "costs": 8}
    policy = make_policy("voi", problem := ahtenv.make_problem("AHTStopping-v0", penalty=100, **arguments))
    tree, advisor = export_json(policy, 8, drop_tests=True), Advisor(problem, policy)
    assert tree["summary"]["dropped_tests"] == ["u1", "u2", "u3", "u4", "u5"]
    for name in tree["summary"]["dropped_tests"]:
        advisor.observe(name, None)
    assert check_against_advisor(advisor, tree["nodes"], tree["nodes"][0]) == 5
    assert tree["summary"]["score"] == pytest.approx(0.6 * 8 + 100 * (0.05 + 0.5 * (0.9 * 0.1 + 0.3 * 0.1)))
    assert export_json(policy, 8)["summary"]["score"] > 2 * tree["summary"]["score"]
    assert export_json(policy, 1000, drop_tests=True)["summary"]["dropped_tests"] == []


def test_scores_ignore_the_true_model():
    problems = [
        ahtenv.make_problem("AHTStopping-v0", max_steps=40, true_model=world) for world in (None, {"prior": [1, 0, 0]})
    ]
    first, second = (export_json(make_policy("js", problem), 9) for problem in problems)
    assert first == second
