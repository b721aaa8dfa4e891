"""Unrolling a deterministic policy into a decision tree."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from heapq import nlargest
from itertools import compress

import numpy as np

from ahtenv import InputError
from ahtenv.belief import State
from ahtenv.core.arrays import Floats, Ints
from ahtenv.problem import Problem, Transition

from ..bellman import get_branch_count
from ..estimation.exact import compute_policy_rewards
from ..policy import Policy

BATCH_FRACTION = 8  # each round expands one in this many of the open nodes
MIN_BATCH_SIZE = 16


@dataclass(eq=False, slots=True)
class Node:
    """A history. The rewards are weighted by its `probability`, so a tree's expected return is their sum."""

    state: State  # one row
    outcome: int  # of the parent's experiment
    probability: float
    step_reward: float  # of the parent's experiment
    stop_reward: float  # of deciding here; 0 if the episode has ended
    priority: float  # for expansion
    is_final: bool  # whether the policy is known to decide here
    experiment: int = -1  # if there are children
    children: list[Node] = field(default_factory=list)  # one for each possible outcome


def check_tree_support(problem: Problem) -> None:
    """Raise an `InputError` that gives the reason, unless the policies of `problem` are finite decision trees."""
    model = problem.model
    if model.moves:
        reason = "its hidden state changes, so there is a decision at every step and no final one"
    elif problem.context.round_action is not None or problem.updater.is_approximate:
        reason = "its pools are run in rounds or decoded approximately, so the branches have no exact probabilities"
    elif not model.is_discrete:
        reason = "its outcomes are continuous, so they cannot be listed as branches"
    elif model.initial_log_likelihoods is not None:
        reason = "its episodes begin with a random outcome, so there is no single root"
    elif not problem.branches_are_exact:
        reason = "its model does not declare exact probabilities for the outcomes"
    else:
        return
    raise InputError(f"This problem cannot be exported as a tree: {reason}.")


def grow_tree(policy: Policy, root: State, node_budget: int) -> Node:
    """Return the tree of `policy` from the one-row `root`, expanded until it is complete or has `node_budget` nodes.

    Nodes are expanded in order of their share of the avoidable loss. Raises `InputError` if `policy` is stochastic.
    """
    start = Transition(root, np.zeros(1), policy.problem.objective.is_terminal(root))
    tree = _create_nodes(policy, start, np.full(1, -1), np.ones(1))[0]
    open_nodes, branch_count = [tree], get_branch_count(policy.problem)
    while (open_nodes := [node for node in open_nodes if not (node.is_final or node.children)]) and node_budget > 0:
        batch_size = min(max(len(open_nodes) // BATCH_FRACTION, MIN_BATCH_SIZE), node_budget // branch_count + 1)
        batch = nlargest(batch_size, open_nodes, key=lambda node: node.priority)
        children = _expand_nodes(policy, batch)
        open_nodes += children
        node_budget -= len(children)
    return tree


def iterate_nodes(tree: Node) -> Iterator[Node]:
    """Yield the nodes of `tree` breadth first, so that a parent precedes its children."""
    queue = [tree]
    for node in queue:
        yield node
        queue += node.children


def compute_return(tree: Node) -> float:
    """Return the exact expected return of following `tree`, and deciding at its leaves."""
    return sum(node.step_reward + (0 if node.children else node.stop_reward) for node in iterate_nodes(tree))


def is_complete(tree: Node) -> bool:
    """Return whether the policy decides at every leaf of `tree`."""
    return all(node.children or node.is_final for node in iterate_nodes(tree))


def _expand_nodes(policy: Policy, nodes: Sequence[Node]) -> list[Node]:
    """Mark each of `nodes` as final, or attach its children. Return the new children."""
    problem = policy.problem
    state = State(*map(np.concatenate, zip(*(vars(node.state).values() for node in nodes), strict=True)))
    probabilities = policy.probabilities(state)
    if (probabilities.max(axis=1) < 1).any():
        raise InputError("This policy cannot be exported as a tree: it chooses experiments at random.")
    actions = probabilities.argmax(axis=1)
    is_parent = actions < len(problem.model.experiments)
    for node in compress(nodes, ~is_parent):
        node.is_final = True
    if not is_parent.any():
        return []
    parents, state, actions = list(compress(nodes, is_parent)), state[is_parent], actions[is_parent]
    # The successors of `branch` may sort the hypotheses, so the states come from the step itself.
    branches = problem.branch(problem.model.forecast(state), actions[:, None])[0][:, 0]
    rows, outcomes = branches.nonzero()
    masses = np.array([node.probability for node in parents])[rows] * branches[rows, outcomes]
    children = _create_nodes(policy, problem.apply_outcomes(state[rows], actions[rows], outcomes), outcomes, masses)
    for row, child in zip(rows.tolist(), children, strict=True):
        parents[row].experiment = int(actions[row])
        parents[row].children.append(child)
    return children


def _create_nodes(policy: Policy, transition: Transition, outcomes: Ints, probabilities: Floats) -> list[Node]:
    problem, (state, _, done) = policy.problem, transition
    step_rewards = compute_policy_rewards(policy, transition, None)
    stop_rewards = np.where(done, 0, compute_policy_rewards(policy, problem.get_stop_transition(state), None))
    regrets = problem.objective.loss.compute_regret(state) if problem.objective.is_sequential else 1
    weighted = (probabilities * values for values in (step_rewards, stop_rewards, regrets))
    columns = (column.tolist() for column in (outcomes, probabilities, *weighted, done))
    return [Node(state[row : row + 1], *fields) for row, fields in enumerate(zip(*columns, strict=True))]
