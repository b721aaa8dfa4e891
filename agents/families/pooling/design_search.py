"""Simulated annealing over the pools of one round.

The objective is the cost of the pools plus each person's expected cost-to-go, when that person's probability is
updated from the results of their own pools. For independent people that is exact, however the pools overlap.
"""

from math import log
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ahtenv.core.arrays import Bools, Floats, Ints, compile_kernel

LOG_ODDS = np.linspace(-20, 20, 321)  # the grid of a cost-to-go table
MAX_DEGREE = 6  # pools per person in one round
INITIAL_TEMPERATURE = 0.03  # in units of the lowest cost of a test

# A move involves two random people, and one random pool of each.
_JOIN = 0  # the person joins the other's pool
_LEAVE = 1  # the other leaves their pool
_REPLACE = 2  # both of those
_TRANSFER = 3  # the person moves to the other's pool
_EXCHANGE = 4  # the two exchange their pools
_OPEN = 5  # the person joins a new pool
_SPLIT = 6  # the person moves to a new pool
_DELETE = 7  # the other's pool is deleted
_MERGE = 8  # the person's pool moves into the other's
_REASSAY = 9  # the other's pool takes a random assay
_MOVES = np.repeat(np.arange(10), (6, 4, 2, 2, 6, 4, 2, 1, 4, 1))  # in proportion to their probabilities


class SearchSpace(NamedTuple):
    """The constants of one search over n people and A assays. D is `MAX_DEGREE` + 1."""

    probabilities: Floats  # (n,) that each person is positive
    confounding: Floats  # (n,) the same, as it counts against the other members of a pool
    tables: Floats  # (T, grid) costs-to-go over `LOG_ODDS`
    table_indices: Ints  # (n, D) the table that applies to each person after each number of pools
    degree_costs: Floats  # (n, D) added to that cost-to-go; infinite for a number that is not allowed
    costs: Floats  # (A,) positive
    max_sizes: Ints  # (A,)
    rates: Floats  # (A, size, 2) P(positive result) of a clean and of a contaminated pool


class _Graph(NamedTuple):
    """Adjacency lists of n people and P pool slots. A slot of size 0 is unused."""

    pools: Ints  # (n, ·) of which the first `degrees` are valid
    degrees: Ints
    members: Ints  # (P, ·) of which the first `sizes` are valid
    sizes: Ints
    assays: Ints


@compile_kernel
def anneal_pools(space: SearchSpace, membership: Bools, assays: Ints, move_count: int, rng: Generator) -> None:
    """Improve the (P, n) `membership` and the (P,) `assays` in place, by `move_count` proposals drawn from `rng`."""
    slot_count, person_count = membership.shape
    graph = _Graph(
        np.zeros((person_count, MAX_DEGREE + 2), np.int64),
        np.zeros(person_count, np.int64),
        np.zeros((slot_count, 2 * space.max_sizes.max() + 1), np.int64),
        np.zeros(slot_count, np.int64),
        assays,
    )
    for pool, person in np.ndindex(membership.shape):
        if membership[pool, person]:
            _toggle_member(graph, pool, person)
    signatures, buffers = np.zeros(person_count, np.int64), np.empty((3, 1 << MAX_DEGREE))
    values, new_values = np.empty(person_count), np.empty(person_count)
    for person in range(person_count):
        values[person] = _compute_value(space, graph, person, signatures, buffers)

    toggles, affected = np.empty((2, 2 * graph.members.shape[1]), np.int64), np.empty(person_count, np.int64)
    initial_temperature = INITIAL_TEMPERATURE * space.costs.min()
    for move in range(move_count):
        first, second, toggle_count = _propose_move(graph, rng, toggles)
        old_assay, change = assays[second], -_get_cost(space, graph, first, second)
        if not graph.sizes[second] or not toggle_count:
            assays[second] = _draw_index(rng, len(space.costs))
        for index in range(toggle_count):
            _toggle_member(graph, toggles[0, index], toggles[1, index])
        is_valid = toggle_count > 0 or assays[second] != old_assay
        for pool in (first, second):
            is_valid &= graph.sizes[pool] <= space.max_sizes[assays[pool]]
        affected_count = _list_affected(graph, first, second, toggles[1, :toggle_count], signatures, affected)
        for index in range(affected_count):
            is_valid &= graph.degrees[affected[index]] <= MAX_DEGREE
        if is_valid:
            change += _get_cost(space, graph, first, second)
            for index in range(affected_count):
                new_values[index] = _compute_value(space, graph, affected[index], signatures, buffers)
                change += new_values[index] - values[affected[index]]
            if change < initial_temperature * (1 - (move + 1) / move_count) * -log(1 - rng.random()):
                for index in range(affected_count):
                    values[affected[index]] = new_values[index]
                continue
        assays[second] = old_assay
        for index in range(toggle_count - 1, -1, -1):
            _toggle_member(graph, toggles[0, index], toggles[1, index])

    membership.fill(False)
    for pool in range(slot_count):
        for index in range(graph.sizes[pool]):
            membership[pool, graph.members[pool, index]] = True


@compile_kernel
def _propose_move(graph: _Graph, rng: Generator, toggles: Ints) -> tuple[int, int, int]:
    """Write (pool, person) `toggles` that change at most two pools, and return those pools and the toggle count."""
    person, other = _draw_index(rng, len(graph.degrees)), _draw_index(rng, len(graph.degrees))
    first, second = _choose_pool(graph, person, rng), _choose_pool(graph, other, rng)
    kind, count = _MOVES[_draw_index(rng, len(_MOVES))], 0
    if kind in (_OPEN, _SPLIT):
        second = int(graph.sizes.argmin())
    if kind in (_JOIN, _OPEN, _DELETE, _REPLACE, _LEAVE, _REASSAY):
        first = second
    if kind in (_DELETE, _MERGE):
        for index in range(graph.sizes[first]):
            count = _append_toggle(toggles, count, first, graph.members[first, index])
            if kind == _MERGE:
                count = _append_toggle(toggles, count, second, graph.members[first, index])
    if kind in (_JOIN, _OPEN, _REPLACE, _SPLIT, _TRANSFER, _EXCHANGE):
        count = _append_toggle(toggles, count, second, person)
    if kind in (_SPLIT, _TRANSFER, _EXCHANGE):
        count = _append_toggle(toggles, count, first, person)
    if kind in (_LEAVE, _REPLACE, _EXCHANGE):
        count = _append_toggle(toggles, count, second, other)
    if kind == _EXCHANGE:
        count = _append_toggle(toggles, count, first, other)
    return first, second, count


@compile_kernel
def _append_toggle(toggles: Ints, count: int, pool: int, person: int) -> int:
    toggles[0, count], toggles[1, count] = pool, person
    return count + 1


@compile_kernel
def _list_affected(graph: _Graph, first: int, second: int, toggled: Ints, flags: Ints, affected: Ints) -> int:
    """Write the people `toggled` or in either pool to `affected`, and return their count. `flags` is all 0."""
    count = 0
    members, sizes = graph.members, graph.sizes
    for people in (toggled, members[first, : sizes[first]], members[second, : sizes[second]]):
        for person in people:
            if not flags[person]:
                flags[person], affected[count] = 1, person
                count += 1
    for index in range(count):
        flags[affected[index]] = 0
    return count


@compile_kernel
def _draw_index(rng: Generator, count: int) -> int:
    return int(rng.random() * count)


@compile_kernel
def _choose_pool(graph: _Graph, person: int, rng: Generator) -> int:
    """Return a random pool of `person`, or the smallest slot if they have none."""
    degree = graph.degrees[person]
    return graph.pools[person, _draw_index(rng, degree)] if degree else int(graph.sizes.argmin())


@compile_kernel
def _toggle_member(graph: _Graph, pool: int, person: int) -> None:
    _toggle_entry(graph.members, graph.sizes, pool, person)
    _toggle_entry(graph.pools, graph.degrees, person, pool)


@compile_kernel
def _toggle_entry(lists: Ints, lengths: Ints, row: int, entry: int) -> None:
    for index in range(lengths[row]):
        if lists[row, index] == entry:
            lengths[row] -= 1
            lists[row, index] = lists[row, lengths[row]]
            return
    lists[row, lengths[row]] = entry
    lengths[row] += 1


@compile_kernel
def _get_cost(space: SearchSpace, graph: _Graph, first: int, second: int) -> float:
    """Return the cost of testing the pools `first` and `second`, which may be the same."""
    cost = space.costs[graph.assays[first]] * (graph.sizes[first] > 0)
    return cost + space.costs[graph.assays[second]] * (graph.sizes[second] > 0 and second != first)


@compile_kernel
def _compute_value(space: SearchSpace, graph: _Graph, person: int, signatures: Ints, buffers: Floats) -> float:
    """Return the expected cost-to-go of `person`. Sets of their pools, and their results, are indexed by bit masks."""
    degree, pattern_count = graph.degrees[person], 1 << graph.degrees[person]
    clean, negative, positive = 0, 1, 2  # the rows of `buffers`
    for pattern in range(pattern_count):
        buffers[clean, pattern], buffers[negative, pattern] = 1.0, 0.0
    for bit in range(degree):
        pool = graph.pools[person, bit]
        for index in range(graph.sizes[pool]):
            signatures[graph.members[pool, index]] |= 1 << bit
    signatures[person] = 0
    for bit in range(degree):  # P(all those who share exactly these pools are negative)
        pool = graph.pools[person, bit]
        for index in range(graph.sizes[pool]):
            other = graph.members[pool, index]
            buffers[clean, signatures[other]] *= 1 - space.confounding[other]
            signatures[other] = 0

    buffers[negative, 0], buffers[positive, 0] = 1 - space.probabilities[person], space.probabilities[person]
    for shared in range(1, pattern_count):  # P(the person is negative, and others contaminate exactly these pools)
        if buffers[clean, shared] < 1:
            for pattern in range(pattern_count - 1, -1, -1):
                moved = buffers[negative, pattern] * (1 - buffers[clean, shared])
                buffers[negative, pattern] -= moved
                buffers[negative, pattern | shared] += moved
    for bit in range(degree):  # P(the person's status, and exactly these pools test positive)
        pool = graph.pools[person, bit]
        if_clean = space.rates[graph.assays[pool], graph.sizes[pool], 0]
        if_contaminated = space.rates[graph.assays[pool], graph.sizes[pool], 1]
        for low in range(pattern_count):
            if not low >> bit & 1:
                high = low | 1 << bit
                mass = buffers[negative, low] * if_clean + buffers[negative, high] * if_contaminated
                buffers[negative, low] += buffers[negative, high] - mass
                buffers[negative, high] = mass
                if low < 1 << bit:
                    buffers[positive, high] = buffers[positive, low] * if_contaminated
                    buffers[positive, low] -= buffers[positive, high]

    total, table, last = space.degree_costs[person, degree], space.table_indices[person, degree], len(LOG_ODDS) - 1
    for pattern in range(pattern_count):
        if buffers[negative, pattern] > 0 and buffers[positive, pattern] > 0:
            log_odds = log(buffers[positive, pattern] / buffers[negative, pattern])
            x = min(max((log_odds - LOG_ODDS[0]) / (LOG_ODDS[1] - LOG_ODDS[0]), 0.0), last - 1e-9)
            below, above = space.tables[table, int(x)], space.tables[table, int(x) + 1]
            total += (buffers[negative, pattern] + buffers[positive, pattern]) * (below + x % 1 * (above - below))
    return total
