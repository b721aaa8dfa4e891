"""The classical pooling schemes, which depend on test results alone and keep no belief.

Each `run_` function takes `test_pools`, which maps the pools of one stage to their results, and the range of
`people` or their pools. It returns the people whom the scheme declares positive.
"""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import compress

import numpy as np

type Pool = Sequence[int]  # ascending and hashable
type PoolTester = Callable[[Sequence[Pool]], list[bool]]


def split_pool(pool: Pool, size: int) -> list[Pool]:
    """Return `pool` in consecutive parts of `size` people. The last may be smaller."""
    return [pool[start : start + size] for start in range(0, len(pool), size)]


def split_square(square: Pool, side: int) -> tuple[list[Pool], list[Pool]]:
    """Return the rows and the columns of `square`, which may be incomplete. A single row has no columns."""
    return split_pool(square, side), [square[c::side] for c in range(side) if len(square) > side]


def run_hierarchical(test_pools: PoolTester, people: Pool, stages: Sequence[int]) -> list[int]:
    """Split each positive pool into pools of the next size in `stages`. Dorfman's scheme has two stages."""
    positive_pools = [people]
    for size in stages:
        pools = [pool for parent in positive_pools for pool in split_pool(parent, size)]
        positive_pools = list(compress(pools, test_pools(pools)))
    return [pool[0] for pool in positive_pools]


def run_dorfman(test_pools: PoolTester, pools: Sequence[Pool]) -> list[int]:
    """Test the disjoint `pools`, then each member of the positive ones. A pool of one is not retested."""
    positive_pools = list(compress(pools, test_pools(pools)))
    retests = [(person,) for pool in positive_pools if len(pool) > 1 for person in pool]
    return [pool[0] for pool in [*positive_pools, *compress(retests, test_pools(retests))] if len(pool) == 1]


def run_sterrett(test_pools: PoolTester, people: Pool, size: int) -> list[int]:
    """Test pools of `size`, then a positive pool's members in order. After a positive member, pool the remainder.

    If all the other members were negative, the last is declared positive without a test.
    """
    positives, groups = [], [(pool, False) for pool in split_pool(people, size)]  # (pool, whether known positive)
    while groups:
        results, next_groups = test_pools([pool[:1] if is_known else pool for pool, is_known in groups]), []
        for (pool, is_known), is_positive in zip(groups, results, strict=True):
            if is_known and is_positive:
                positives.append(pool[0])
                next_groups.append((pool[1:], False))
            elif is_known or is_positive:
                next_groups.append((pool[1:] if is_known else pool, True))
        positives += [pool[0] for pool, is_known in next_groups if is_known and len(pool) == 1]
        groups = [(pool, is_known) for pool, is_known in next_groups if len(pool) > is_known]
    return positives


def run_nested(test_pools: PoolTester, people: Pool, choose_size: Callable[[int, int], int]) -> list[int]:
    """Test a prefix of the unclassified people, and within a positive prefix a shorter one, down to one person.

    `choose_size(known_size, remaining_count)` returns the next length. `known_size` is the length of the prefix
    that is known to be positive, or 0. People who drop out of that prefix count as untested again.
    """
    positives, remaining, known_size = [], people, 0
    while remaining:
        if known_size == 1:
            positives.append(remaining[0])
            remaining, known_size = remaining[1:], 0
        elif test_pools([remaining[: (size := choose_size(known_size, len(remaining)))]])[0]:
            known_size = size
        else:
            remaining, known_size = remaining[size:], max(known_size - size, 0)
    return positives


def run_array(test_pools: PoolTester, people: Pool, side: int) -> list[int]:
    """Pool the rows and columns of `side` × `side` squares, then retest the intersections of positive ones.

    A positive row is retested in full if no column of its square is positive, and vice versa.
    """
    squares = [split_square(square, side) for square in split_pool(people, side * side)]
    pools = [pool for square in squares for axis in square for pool in axis]
    positive_pools = set(compress(pools, test_pools(pools)))
    retests: list[int] = []
    for square in squares:
        rows, columns = ({i for pool in axis if pool in positive_pools for i in pool} for axis in square)
        retests += sorted(rows & columns if rows and columns else rows | columns)
    return list(compress(retests, test_pools([range(i, i + 1) for i in retests])))


@cache
def solve_sobel_groll(person_count: int, prevalence: float, max_pool: int) -> list[list[int]]:
    """Return Sobel and Groll's R₁ (1959) as sizes[known_size][remaining_count]. It minimises the noiseless tests."""
    p_clean = (1 - np.clip(prevalence, 1e-9, 1 - 1e-9)) ** np.arange(max_pool + 1)
    costs, sizes = np.zeros((max_pool + 1, person_count + 1)), np.ones((max_pool + 1, person_count + 1), np.int64)
    for n in range(1, person_count + 1):
        costs[1, n] = costs[0, n - 1]
        for m in [*range(2, min(n, max_pool) + 1), 0]:
            x = np.arange(1, m or min(n, max_pool) + 1)
            p_negative = (p_clean[x] - p_clean[m]) / (1 - p_clean[m]) if m else p_clean[x]
            expected = 1 + p_negative * costs[np.maximum(m - x, 0), n - x] + (1 - p_negative) * costs[x, n]
            costs[m, n], sizes[m, n] = expected.min(), x[expected.argmin()]
    return sizes.tolist()
