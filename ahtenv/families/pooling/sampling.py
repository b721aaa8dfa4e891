"""A plate's marginals by Markov chain Monte Carlo.

It is a thousand times slower than belief propagation, but stays accurate when pools share several people.
"""

import numpy as np
from numpy.random import Generator

from ...belief import State
from ...core.arrays import Floats, Ints, compile_kernel
from .plate import Plate
from .record import unpack_masks
from .updater import make_marginal_state

UPDATE_COUNT = 20_000_000  # of single people, in one chain
MAX_SWEEPS = 500_000
BURN_IN = 0.05  # of the sweeps, in addition to those that are averaged
MAX_LOG_RATIO = 30.0  # nats, so that products of the likelihood ratios of error-free results stay finite


def sample_posterior(model: Plate, state: State, update_count: int = UPDATE_COUNT) -> State:
    """Return `state` with the marginals of one chain of `update_count` updates for each row. The seed is fixed."""
    person_count, marginals = len(model.people), []
    for prior_odds, masks, log_ratios in zip(*model.get_evidence(state.record, state.step), strict=True):
        members = unpack_masks(masks[log_ratios != 0], person_count)
        ratios = np.exp(np.clip(log_ratios[log_ratios != 0], -MAX_LOG_RATIO, MAX_LOG_RATIO))
        (people, pools), (pool_indices, pool_members) = members.T.nonzero(), members.nonzero()
        by_person = people.searchsorted(np.arange(person_count + 1)), pools.copy()
        by_pool = pool_indices.searchsorted(np.arange(len(members) + 1)), pool_members.copy()
        sweep_count = min(update_count // person_count, MAX_SWEEPS)
        marginals.append(_run_chain(prior_odds, ratios, *by_person, *by_pool, sweep_count, np.random.default_rng(0)))
    return make_marginal_state(
        np.array(marginals) / np.maximum(1 - np.array(marginals), 1e-16), state.record, state.step
    )


@compile_kernel
def _run_chain(
    prior_odds: Floats,
    ratios: Floats,
    pool_starts: Ints,
    pools: Ints,
    member_starts: Ints,
    members: Ints,
    sweep_count: int,
    rng: Generator,
) -> Floats:
    """Return the mean conditional probability of each person, over `sweep_count` sweeps.

    Person i is in pools[pool_starts[i] : pool_starts[i + 1]], and `members` lists the pools likewise. Each Gibbs update
    is followed by a Metropolis exchange with a member of a shared pool, which moves between rival explanations.
    """
    statuses, counts = np.zeros(len(prior_odds), np.int64), np.zeros(len(ratios), np.int64)  # positives in each pool
    totals = np.zeros(len(prior_odds))

    def compute_odds(person: int) -> float:
        odds = prior_odds[person]
        for edge in range(pool_starts[person], pool_starts[person + 1]):
            if counts[pools[edge]] == statuses[person]:
                odds *= ratios[pools[edge]]
        return odds

    def flip_status(person: int) -> None:
        statuses[person] ^= 1
        for edge in range(pool_starts[person], pool_starts[person + 1]):
            counts[pools[edge]] += 2 * statuses[person] - 1

    def choose_entry(starts: Ints, entries: Ints, row: int) -> int:
        return entries[starts[row] + int(rng.random() * (starts[row + 1] - starts[row]))]

    for sweep in range(-int(BURN_IN * sweep_count), sweep_count):
        for person in range(len(prior_odds)):
            probability = 1 - 1 / (1 + compute_odds(person))
            totals[person] += probability * (sweep >= 0)
            if (rng.random() < probability) != statuses[person]:
                flip_status(person)
            if pool_starts[person] == pool_starts[person + 1]:
                continue
            other = choose_entry(member_starts, members, choose_entry(pool_starts, pools, person))
            if statuses[other] != statuses[person]:
                positive, negative = (person, other) if statuses[person] else (other, person)
                flip_status(positive)
                flip_status(negative if rng.random() * compute_odds(positive) < compute_odds(negative) else positive)
    return totals / sweep_count
