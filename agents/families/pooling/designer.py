"""The pools of one round, chosen for the rounds that remain.

`PersonValues` gives each person's cost-to-go and the initial pools, which annealing then adapts to the plate. The first
round, which holds most of the tests, is the best of several designs when their results are simulated and decoded.
"""

from operator import itemgetter
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from ahtenv.belief import safe_log
from ahtenv.core.arrays import Bools, Floats, Ints
from ahtenv.families.pooling.limited import LimitedPlate
from ahtenv.families.pooling.loss import Misclassification
from ahtenv.families.pooling.propagation import propagate_beliefs
from ahtenv.families.pooling.record import pack_members

from .design_search import LOG_ODDS, MAX_DEGREE, SearchSpace, anneal_pools
from .person_values import NO_CORRECTION, TRANSFER_COST, Approximation, PersonValues

MAX_HORIZON = 4  # rounds that a plan spans
MIN_RISK = 0.1  # in units of the cheapest test: a person with a lower risk is not pooled again
MOVES_PER_PERSON = 100  # of annealing
FINAL_MOVE_MULTIPLIER = 4  # multiplies those moves, for the best candidate of the first round
ODDS_FACTORS = (0.5, 0.5, 1, 1, 1, 1, 1, 2)  # of the simulated plates, since a prevalence is seldom known well
SIMULATED_PEOPLE = 50_000  # over all the simulated plates of one candidate
SURCHARGES = (0.0, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0)
# Tuned on episodes that no reported figure uses.
FIRST_ROUND_CANDIDATES = tuple(
    Approximation(*values) for values in ((1.0, 1.0), (1.0, 1.4), (0.6, 1.0), (0.6, 1.4), (0.3, 1.45), (0.3, 1.8))
)
MIDDLE_ROUND = Approximation(0.6)
LAST_ROUND = Approximation(0.3)


class Design(NamedTuple):
    """The P pools of a round."""

    members: Bools  # (P, people)
    assays: Ints  # (P,)


class DesignInputs(NamedTuple):
    """n people at the start of a round."""

    probabilities: Floats  # (n,) that each is positive
    aliquots: Ints  # (n,) further pools that each can join
    is_required: Bools  # (n,) whether each must be in a pool


class RoundDesigner:
    """Designs rounds for `model` and `loss`. Each design is a deterministic function of its arguments."""

    def __init__(self, model: LimitedPlate, loss: Misclassification) -> None:
        self._model, self._loss, self._values = model, loss, PersonValues(model, loss)

    def design_round(self, inputs: DesignInputs, round_index: int, capacity: int) -> Design:
        """Return up to `capacity` pools for `inputs` after `round_index` rounds, or none if testing should stop."""
        probabilities, aliquots, is_required = inputs
        is_active = (self._loss.compute_person_risks(probabilities) > MIN_RISK * self._values.costs.min()) | is_required
        people = np.flatnonzero(is_active & (aliquots > 0) & (probabilities > 0) & (probabilities < 1))
        active = DesignInputs(probabilities[people], aliquots[people], is_required[people])
        design = Design(np.zeros((0, len(people)), bool), np.zeros(0, np.int64))
        horizon = self._choose_horizon(active, self._model.max_rounds - round_index) if len(people) and capacity else 0
        # With a long horizon it can be as good to wait, but a round without pools would end the testing.
        while horizon and not len(design.assays):
            if round_index:
                approximation = MIDDLE_ROUND if horizon > 1 else LAST_ROUND
                design = self._search_design(active, horizon, capacity, approximation)
            else:
                design = self._select_first_design(active, horizon, capacity)
            horizon -= 1
        members = np.zeros((len(design.assays), len(probabilities)), bool)
        members[:, people] = design.members
        order = np.lexsort([*~members.T[::-1], design.assays])  # by assay, and then by the first members
        return Design(members[order], design.assays[order])

    def _choose_horizon(self, inputs: DesignInputs, round_count: int) -> int:
        """Return the number of rounds, up to `round_count`, with the lowest estimated cost including their own."""
        log_odds, max_horizon = logit(inputs.probabilities), min(round_count, MAX_HORIZON)
        if not (round_cost := self._model.costs[self._model.send_action]) or not max_horizon:
            return max_horizon

        def estimate_cost(horizon: int) -> float:
            choices = self._values.find_choices(log_odds, inputs.aliquots, horizon, NO_CORRECTION)
            return choices.values.sum() + horizon * round_cost

        return min(range(int(inputs.is_required.any()), max_horizon + 1), key=estimate_cost)

    def _select_first_design(self, inputs: DesignInputs, horizon: int, capacity: int) -> Design:
        """Return the candidate with the lowest simulated cost, after the best has been annealed for longer too."""

        def evaluate_design(
            approximation: Approximation, move_multiplier: int = 1
        ) -> tuple[float, Approximation, Design]:
            design = self._search_design(inputs, horizon, capacity, approximation, move_multiplier)
            return self._simulate_cost(inputs, horizon, design), approximation, design

        best = min(map(evaluate_design, FIRST_ROUND_CANDIDATES), key=itemgetter(0))
        return min(best, evaluate_design(best[1], FINAL_MOVE_MULTIPLIER), key=itemgetter(0))[2]

    def _search_design(
        self, inputs: DesignInputs, horizon: int, capacity: int, approximation: Approximation, move_multiplier: int = 1
    ) -> Design:
        (probabilities, aliquots, is_required), values, rng = inputs, self._values, np.random.default_rng(0)
        for surcharge in SURCHARGES:
            surcharged = approximation._replace(surcharge=surcharge)
            pools = values.find_choices(logit(probabilities), aliquots, horizon, surcharged).pools
            if (pools[:, 0] / np.maximum(pools[:, 2], 1)).sum() < capacity + 0.5:
                break
        pools[is_required & (pools[:, 0] == 0)] = 1, values.max_sizes.argmax(), values.max_sizes.max()
        members, assays = _lay_out_pools(pools, values.max_sizes, capacity, rng)

        degrees = np.arange(MAX_DEGREE + 1)
        later_aliquots = np.clip(aliquots[:, None] - degrees, 0, (horizon - 1) * MAX_DEGREE)
        levels, table_indices = np.unique(later_aliquots, return_inverse=True)
        degree_costs = np.where(degrees > aliquots[:, None], np.inf, TRANSFER_COST * values.costs.min() * degrees)
        degree_costs[is_required, 0] = 2 * values.costs.max() + self._loss.scale  # more than any pool costs
        space = SearchSpace(
            probabilities=probabilities,
            confounding=approximation.discount_probabilities(probabilities),
            tables=approximation.deferral * np.array([values.get_table(horizon - 1, n) for n in levels.tolist()]),
            table_indices=table_indices,
            degree_costs=degree_costs,
            costs=values.costs,
            max_sizes=values.max_sizes,
            rates=values.rates,
        )
        anneal_pools(space, members, assays, move_multiplier * MOVES_PER_PERSON * len(probabilities), rng)
        is_used = members.any(axis=1)
        return Design(members[is_used], assays[is_used])

    def _simulate_cost(self, inputs: DesignInputs, horizon: int, design: Design) -> float:
        """Return the cost of `design` plus the mean cost-to-go after it, on plates that are the same for any design."""
        (probabilities, aliquots, _), (members, assays), rng = inputs, design, np.random.default_rng(1)
        plate_count = max(SIMULATED_PEOPLE // len(probabilities), 16)
        prior_odds = np.resize(ODDS_FACTORS, (plate_count, 1)) * probabilities / (1 - probabilities)
        statuses = rng.random(prior_odds.shape) < prior_odds / (1 + prior_odds)
        rates = np.clip(self._values.rates[assays, members.sum(axis=1)], 1e-15, 1 - 1e-15)  # (P, 2)
        is_contaminated = statuses.astype(np.float32) @ members.T.astype(np.float32) > 0
        is_positive = rng.random(is_contaminated.shape) < np.where(is_contaminated, rates[:, 1], rates[:, 0])
        log_ratios = np.where(is_positive, np.diff(np.log(rates))[:, 0], np.diff(np.log1p(-rates))[:, 0])
        masks = np.tile(pack_members(members), (plate_count, 1, 1))
        log_odds = safe_log(propagate_beliefs(prior_odds, masks, log_ratios, masks[:, :0].copy())[0])
        later_aliquots = (aliquots - members.sum(axis=0)).tolist()
        tables = (self._values.get_table(horizon - 1, count, MIDDLE_ROUND) for count in later_aliquots)
        later_cost = sum(np.interp(x, LOG_ODDS, table).mean() for x, table in zip(log_odds.T, tables, strict=True))
        return float(self._values.costs[assays].sum() + later_cost)


def _lay_out_pools(pools: Ints, max_sizes: Ints, capacity: int, rng: np.random.Generator) -> tuple[Bools, Ints]:
    """Return `capacity` slots that approximate each person's (n, 3) choice of `pools`, as membership and assays.

    Each layer gives every person who needs another pool one, shared at random with people who chose a similar size.
    """
    membership, assays, first_slot = np.zeros((capacity, len(pools)), bool), np.zeros(capacity, np.int64), 0
    for layer, assay in np.ndindex(pools[:, 0].max(), len(max_sizes)):
        people = rng.permutation(np.flatnonzero((pools[:, 0] > layer) & (pools[:, 1] == assay)))
        if not len(people) or first_slot == capacity:
            continue
        people = people[np.argsort(pools[people, 2], kind="stable")]
        shares = 1 / pools[people, 2]
        pool_count = min(max(round(shares.sum()), -(-len(people) // int(max_sizes[assay]))), capacity - first_slot)
        slots = first_slot + ((shares.cumsum() - shares / 2) * pool_count / shares.sum()).astype(np.int64)
        fits = np.arange(len(slots)) - np.searchsorted(slots, slots) < max_sizes[assay]
        membership[slots[fits], people[fits]], assays[slots] = True, assay
        first_slot += pool_count
    return membership, assays
