"""Building a policy's tree within a node count, and comparing its score with the policy's."""

from copy import copy
from dataclasses import replace

import numpy as np

from ahtenv.advisor.advisor import compute_verdict
from ahtenv.core.streams import Purpose, make_episode_keys
from ahtenv.problem import Problem

from ..estimation.estimator import estimate_mean, estimate_return
from ..evaluation.comparison import get_episode_count
from ..policy import Policy
from .labels import get_range
from .pruning import prune_tree
from .tree import Node, compute_return, grow_tree, is_complete, iterate_nodes
from .tree_schema import Branch, Summary, TreeFile, TreeNode

MAX_GROWN_NODES = 100_000
MAX_GROWN_ENTRIES = 10_000_000  # nodes × hypotheses
GROWTH_FACTOR = 4  # nodes that are grown for each node that pruning keeps
EXTRA_GROWTH = 5_000  # further ones, unless the policy is slow
SELECTION_GROWTH = 200  # in place of those, for each of the many trees that select the tests to drop
MIN_SELECTION_GAIN = 0.002  # relative, for keeping one more test
SLOW_POLICY_DIVISOR = 10  # of the episodes that estimate the score of a policy that is not enumerable


def export_tree(policy: Policy, max_nodes: int, title: str, policy_spec: str, drop_tests: bool = False) -> TreeFile:
    """Return the tree of `policy`: complete if it has at most `max_nodes` nodes, and otherwise pruned.

    With `drop_tests`, a pruned tree treats once-only experiments as unavailable where that improves it. `title` and
    `policy_spec` are recorded in the tree. Its scores are expectations under the belief's model.
    """
    policy = copy(policy)
    policy.problem = problem = replace(policy.problem, true_model=None)
    tree, dropped_tests = _grow_tree_excluding_tests(policy, [], max_nodes), []
    policy_return, half_width = (compute_return(tree), 0.0) if is_complete(tree) else _estimate_return(policy)
    if not is_complete(tree) or len(list(iterate_nodes(tree))) > max_nodes:
        prune_tree(tree, max_nodes)
        if drop_tests:
            candidates = _select_dropped_tests(policy, max_nodes)
            reduced_tree = prune_tree(_grow_tree_excluding_tests(policy, candidates, max_nodes), max_nodes)
            if compute_return(reduced_tree) > compute_return(tree):
                tree, dropped_tests = reduced_tree, candidates
    indices = {node: index for index, node in enumerate(iterate_nodes(tree))}
    nodes = [_describe_node(policy, node, indices) for node in indices]
    sign = problem.objective.score_sign
    summary = Summary(
        score_name=problem.objective.score_name,
        score=sign * compute_return(tree),
        policy_score=sign * policy_return,
        policy_score_half_width=half_width,
        pruning_cost=policy_return - compute_return(tree),
        experiment_count=sum(node.probability for node in nodes if node.branches),
        experiment_cost=sum(node.probability * (node.cost or 0) for node in nodes),
        error_probability=sum(node.probability * node.error_probability for node in nodes if not node.branches),
        pruned_probability=sum(node.probability for node in nodes if node.pruned),
        dropped_tests=[problem.actions[test] for test in dropped_tests],
    )
    classes = list(problem.codec.marginal_names)
    header = {"title": title, "env": problem.env, "policy": policy_spec}
    return TreeFile(format="ahtenv-tree", version=1, **header, classes=classes, summary=summary, nodes=nodes)


def _grow_tree_excluding_tests(
    policy: Policy, dropped_tests: list[int], max_nodes: int, extra_growth: int = EXTRA_GROWTH
) -> Node:
    """Return the tree from which to prune `max_nodes` nodes, in which the once-only `dropped_tests` count as used."""
    problem = policy.problem
    root = replace(problem.start(), used=np.isin([problem.context.once], dropped_tests))
    node_budget = GROWTH_FACTOR * max_nodes + extra_growth * policy.is_enumerable
    return grow_tree(policy, root, min(node_budget, MAX_GROWN_NODES, MAX_GROWN_ENTRIES // root.belief.size))


def _select_dropped_tests(policy: Policy, max_nodes: int) -> list[int]:
    """Return the once-only experiments that remain after forward selection of the others by the pruned return.

    Each test multiplies the size of a tree, so the cheap ones that a policy runs first can leave no nodes for the rest.
    """
    dropped_tests, best_return = list(policy.problem.context.once), -np.inf
    while dropped_tests:
        options = [[other for other in dropped_tests if other != test] for test in dropped_tests]
        trees = (_grow_tree_excluding_tests(policy, option, max_nodes, SELECTION_GROWTH) for option in options)
        returns = [compute_return(prune_tree(tree, max_nodes)) for tree in trees]
        if max(returns) - best_return <= MIN_SELECTION_GAIN * abs(max(returns)):
            break
        dropped_tests, best_return = options[np.argmax(returns)], max(returns)
    return dropped_tests


def _estimate_return(policy: Policy) -> tuple[float, float]:
    """Return the expected return of `policy`, and the half-width of its 95% interval: 0 if it is exact."""
    episode_count = get_episode_count(policy.problem, None) // (1 if policy.is_enumerable else SLOW_POLICY_DIVISOR)
    estimate = estimate_return(policy, make_episode_keys(0, episode_count, Purpose.EVALUATION))
    mean = estimate_mean(policy.problem, estimate)
    return mean.mean, mean.half_width if estimate.slack is None else 0.0


def _describe_node(policy: Policy, node: Node, indices: dict[Node, int]) -> TreeNode:
    problem, state, experiment = policy.problem, node.state, node.experiment
    verdict = compute_verdict(problem, policy, state)
    result = TreeNode(
        id=indices[node],
        probability=node.probability,
        belief=problem.model.marginals(state)[0].tolist(),
        decision=verdict.description,
        error_probability=verdict.error_probability,
        expected_loss=verdict.expected_loss,
    )
    if node.children:
        result.experiment = problem.model.instruct(state, experiment)
        result.cost = problem.get_costs(state, np.array([experiment])).item()
        result.branches = [_describe_branch(problem, experiment, each.outcome, indices[each]) for each in node.children]
    else:
        result.pruned = not node.is_final and bool(policy.probabilities(state)[0, : len(problem.model.costs)].any())
    return result


def _describe_branch(problem: Problem, experiment: int, outcome: int, child_index: int) -> Branch:
    name = problem.codec.format_outcome(experiment, outcome)
    over, up_to = get_range(problem.codec, experiment, outcome)
    return Branch(outcome=name, over=over, up_to=up_to, next=child_index)
