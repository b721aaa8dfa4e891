"""The subtree with the best expected return for a node count: a knapsack problem on a tree."""

import numpy as np

from ahtenv.core.arrays import Floats

from .tree import Node, iterate_nodes

GAIN_TOLERANCE = 1e-12  # relative; a smaller gain is a rounding error, and does not justify more nodes


def prune_tree(tree: Node, max_nodes: int) -> Node:
    """Return `tree`, reduced in place to the smallest of its best subtrees with at most `max_nodes` nodes."""
    tables: dict[Node, Floats] = {}  # at index b, the best return below a node that has at most b descendants

    def list_prefix_tables(node: Node, budget: int) -> list[Floats]:
        """Return the joint tables of the first 0, 1, 2, … children of `node`, for up to `budget` descendants."""
        prefixes: list[Floats] = [np.zeros(1)]
        for child in node.children:
            prefixes.append(_convolve_tables(prefixes[-1], tables[child] + child.step_reward, budget + 1))
        return prefixes

    for node in reversed(list(iterate_nodes(tree))):
        table = np.full(len(node.children) or 1, node.stop_reward)
        if 0 < len(node.children) < max_nodes:
            expanded = list_prefix_tables(node, max_nodes - 1 - len(node.children))[-1]
            table = np.append(table, np.maximum(expanded, node.stop_reward))
        tables[node] = table[: _find_smallest_budget(table) + 1]

    pending = [(tree, max_nodes - 1)]
    for node, budget in pending:
        if not (budget := _find_smallest_budget(tables[node][: budget + 1])):
            node.children = []
            continue
        budget -= len(node.children)
        prefix_tables = list_prefix_tables(node, budget)[:-1]
        for child, prefix in zip(reversed(node.children), reversed(prefix_tables), strict=True):
            table = tables[child][: budget + 1]
            child_budget = int((table + prefix.take(budget - np.arange(len(table)), mode="clip")).argmax())
            pending.append((child, child_budget))
            budget -= child_budget
    return tree


def _convolve_tables(first: Floats, second: Floats, max_length: int) -> Floats:
    """Return the (max, +) convolution of two non-decreasing tables, truncated to `max_length`."""
    shorter, longer = sorted((first, second), key=len)
    result = np.full(len(first) + len(second) - 1, -np.inf)
    for offset, value in enumerate(shorter[:max_length]):
        window = result[offset : offset + len(longer)]
        np.maximum(window, longer + value, out=window)
    return result[:max_length]


def _find_smallest_budget(table: Floats) -> int:
    """Return the first index at which the non-decreasing `table` reaches its last value."""
    return int((table >= table[-1] - GAIN_TOLERANCE * abs(table[-1])).argmax())
