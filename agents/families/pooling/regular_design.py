"""The policy `regular-design`: a simple rule with overlapping pools, against which to judge `bayesian-design`."""

from bisect import bisect
from itertools import count
from math import cbrt, ceil, isqrt
from typing import Any

import numpy as np

from ahtenv.belief import State
from ahtenv.core.validation import check_integer, check_number
from ahtenv.problem import Problem

from .cost_model import CostModel
from .designer import Design
from .round_policy import RoundPolicy

# Tuned at the default noise, on episodes that no reported figure uses.
POOL_FACTOR = 2.6  # the default pool is this ÷ ∛prevalence
DEGREE_PREVALENCES = (0.01, 0.03)  # the default degree is 3, plus 1 from each of these


class RegularDesign(RoundPolicy):
    """First puts each person in `degree` pools of up to `pool` people, and in later rounds tests people alone.

    A person has one more test for each of `margin`, margin² and margin³ that their risk ÷ a test's cost exceeds.
    """

    name = "regular-design"

    def __init__(
        self, problem: Problem[Any], degree: int | None = None, pool: int | None = None, margin: float = 2.5
    ) -> None:
        super().__init__(problem)
        self._cost_model = CostModel(self.model, self.loss)
        prevalence, max_pool = max(self._cost_model.prevalence, 1e-9), self._cost_model.pool_assay.max_pool
        pool = min(ceil(POOL_FACTOR / cbrt(prevalence)), max_pool) if pool is None else pool
        degree = 3 + bisect(DEGREE_PREVALENCES, prevalence) if degree is None else degree
        self.pool, self.degree = check_integer("pool", pool, 1, max_pool), check_integer("degree", degree, 1, 10)
        self.margin = check_number("margin", margin, 1)

    def design_round(self, state: State) -> Design:
        model, record, people = self.model, state.record, np.arange(len(self.model.people))
        aliquots = model.count_free_aliquots(record, model.count_sent_tests(record).item())[0]
        if model.record_layout.read_counts(record)[1].item():
            risks = self.loss.compute_person_risks(state.belief[0]) / self._cost_model.get_assay(1).cost
            counts = np.minimum((risks[:, None] > self.margin ** np.arange(1, 4)).sum(axis=1), aliquots)
            order = np.argsort(-risks, kind="stable")
            members = order.repeat(counts[order])[:, None] == people
        else:  # each layer shifts the rows of a grid by another step. With a prime width, few people share two pools
            width = next(filter(_is_prime, count(ceil(len(people) / self.pool))))
            layers = np.arange(min(self.degree, max(aliquots.min() - 1, 1)))[:, None, None]
            members = np.vstack(list((people + layers * (people // width)) % width == np.arange(width)[:, None]))
        members = members[members.any(axis=1)][: model.get_round_capacities(record).item()]
        assays = [model.assays.index(self._cost_model.get_assay(size)) for size in members.sum(axis=1).tolist()]
        return Design(members, np.array(assays, np.int64))


def _is_prime(number: int) -> bool:
    """1 counts as a prime: it gives the single pool of a small plate."""
    return all(number % divisor for divisor in range(2, isqrt(number) + 1))
