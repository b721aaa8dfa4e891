"""The expected total costs of the classical schemes, which determine their default pool sizes."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from ahtenv.core.arrays import Floats
from ahtenv.families.pooling.loss import Misclassification
from ahtenv.families.pooling.model import Assay, PoolingModel

from ...policy import argmax_with_ties
from .schemes import Pool, split_pool, split_square


class CostModel:
    """Test costs plus `loss`, if everyone has the mean prevalence of `model`.

    Pools use the assay with the largest `max_pool`, and individual samples use the most accurate assay.
    """

    def __init__(self, model: PoolingModel, loss: Misclassification) -> None:
        self.person_count, self.prevalence, self._loss = len(model.people), float(model.prevalence.mean()), loss
        self.pool_assay = max(model.assays, key=lambda assay: (assay.max_pool, assay.sensitivity + assay.specificity))
        self._single_assay = max(model.assays, key=lambda assay: (assay.sensitivity + assay.specificity, -assay.cost))

    def get_assay(self, pool_size: int) -> Assay:
        """Return the assay that the schemes use on `pool_size` samples."""
        return self._single_assay if pool_size == 1 else self.pool_assay

    def compute_hierarchical_cost(self, stages: Sequence[int]) -> float:
        """Return the exact expected cost of `run_hierarchical` with the pool sizes `stages`."""
        pools = _count_pool_sizes(self.person_count, stages[0]).items()
        untested_loss = self._loss.missed * self.prevalence * self.person_count
        return untested_loss + sum(count * self._compute_subtree_cost(size, stages[1:], 1, 1) for size, count in pools)

    def compute_sterrett_cost(self, size: int) -> float:
        """Approximate the cost of `run_sterrett` at `size` by its noiseless test count and its first pools' errors."""
        q, loss, total = 1 - self.prevalence, self._loss, 0.0
        for k, count in _count_pool_sizes(self.person_count, size).items():
            test_count = 2 * k - (k - 2) * q - sum(q**i for i in range(k + 1))
            false_rate, true_rate = self.get_assay(k).get_positive_rates(k)
            error_loss = loss.missed * k * (1 - q) * (1 - true_rate) + loss.false_alarm * q**k * false_rate
            total += count * (self.pool_assay.cost * test_count + error_loss)
        return total

    def compute_array_cost(self, side: int) -> float:
        """Approximate the cost of `run_array` at `side`, as if it retested only intersections of positive pools."""
        p, loss, retest_cost, total = self.prevalence, self._loss, self._single_assay.cost, 0.0
        false_rate, true_rate = self._single_assay.get_positive_rates(1)
        for size, count in _count_pool_sizes(self.person_count, side * side).items():
            rows, columns = split_square(range(size), side)
            cost = sum(self.get_assay(len(pool)).cost for pool in rows + columns)
            for person in range(size):
                if_negative = if_positive = 1.0  # P(retest | the person's status)
                for pool in [rows[person // side], *columns[person % side : person % side + 1]]:
                    if_clean, if_contaminated = self.get_assay(len(pool)).get_positive_rates(len(pool))
                    if_negative *= if_contaminated + (1 - p) ** (len(pool) - 1) * (if_clean - if_contaminated)
                    if_positive *= if_contaminated
                cost += (1 - p) * if_negative * (retest_cost + loss.false_alarm * false_rate)
                cost += p * (if_positive * retest_cost + loss.missed * (1 - if_positive * true_rate))
            total += count * cost
        return total

    def partition_by_risk(self, risks: Floats) -> list[Pool]:
        """Return the pools of people with adjacent (people,) `risks` that minimise the cost of `run_dorfman`.

        Dynamic programming finds the optimum that McMahan, Tebbs and Bilder's pool-specific rule approaches greedily.
        """
        order, loss, single = np.argsort(risks, kind="stable"), self._loss, self._single_assay
        false_rate, true_rate = single.get_positive_rates(1)
        # The cost that testing one negative person alone adds, and one positive person.
        if_negative, if_positive = single.cost + loss.false_alarm * false_rate, single.cost - loss.missed * true_rate
        rates = np.array([self.pool_assay.get_positive_rates(size + 1) for size in range(self.pool_assay.max_pool)])
        totals, best_sizes = np.zeros(len(risks) + 1), np.zeros(len(risks), np.int64)
        for start in reversed(range(len(risks))):
            members = risks[order[start : start + len(rates)]]
            sizes, (if_clean, if_contaminated) = np.arange(len(members)) + 1, rates[: len(members)].T
            retest_costs = np.cumsum(members * if_positive + (1 - members) * if_negative)
            clean_costs = np.cumprod(1 - members) * (if_clean - if_contaminated) * sizes * if_negative
            costs = self.pool_assay.cost + if_contaminated * retest_costs + clean_costs
            costs[0] = retest_costs[0]
            costs += totals[start + sizes]
            best_sizes[start] = sizes[index := argmax_with_ties(-costs[None])[0]]
            totals[start] = costs[index]
        pools: list[Pool] = []
        while len(order):
            pool, order = np.split(order, [best_sizes[len(risks) - len(order)]])
            pools.append(tuple(sorted(pool.tolist())))
        return pools

    def _compute_subtree_cost(self, size: int, stages: Sequence[int], if_clean: float, if_contaminated: float) -> float:
        """Return the cost that a pool and its subpools add. The last two arguments are P(tested | its status)."""
        q, assay = 1 - self.prevalence, self.get_assay(size)
        cost = assay.cost * (q**size * if_clean + (1 - q**size) * if_contaminated)
        false_rate, true_rate = assay.get_positive_rates(size)
        if_clean, if_contaminated = if_clean * false_rate, if_contaminated * true_rate
        if size == 1:
            return cost + q * if_clean * self._loss.false_alarm - (1 - q) * if_contaminated * self._loss.missed
        next_size, *later_stages = (stage for stage in stages if stage < size)
        for child_size, count in _count_pool_sizes(size, next_size).items():
            if_child_clean = if_contaminated + q ** (size - child_size) * (if_clean - if_contaminated)
            cost += count * self._compute_subtree_cost(child_size, later_stages, if_child_clean, if_contaminated)
        return cost


def _count_pool_sizes(person_count: int, size: int) -> Counter[int]:
    return Counter(map(len, split_pool(range(person_count), size)))
