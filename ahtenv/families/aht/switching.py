"""AHTSwitching-v0: active hypothesis testing on instruments that are costly to change."""

from string import ascii_uppercase

import numpy as np

from ...core.validation import check_integer, check_number
from ...objectives.base import DEFAULT_PENALTY
from ...problem import Problem
from .stopping import build_aht_stopping

MAX_HYPOTHESES = 1024
MAX_TESTS = 32  # per instrument


def build_aht_switching(
    *,
    instance_seed: int = 0,
    hypotheses: int = 6,
    instruments: int = 4,
    tests_per_instrument: int = 3,
    switching_cost: float = 8.0,
    penalty: float = DEFAULT_PENALTY,
    max_steps: int = 500,
) -> Problem:
    """Run random binary tests, then stop and decide. Each change of instrument adds `switching_cost`.

    docs/envs/aht-switching.md defines the arguments. Invalid ones raise `InputError`.
    """
    rng = np.random.default_rng(check_integer("instance_seed", instance_seed, 0))
    hypothesis_count = check_integer("hypotheses", hypotheses, 2, MAX_HYPOTHESES)
    letters = ascii_uppercase[: check_integer("instruments", instruments, 1, len(ascii_uppercase))]
    test_count = check_integer("tests_per_instrument", tests_per_instrument, 1, MAX_TESTS)
    instrument_indices = np.arange(len(letters)).repeat(test_count)
    is_change = instrument_indices[:, None] != instrument_indices
    positive_rates = rng.uniform(0.1, 0.9, (len(instrument_indices), hypothesis_count))
    return build_aht_stopping(
        likelihoods=np.stack([1 - positive_rates, positive_rates], axis=-1),
        experiments=[f"{letter}{number + 1}" for letter in letters for number in range(test_count)],
        costs=rng.uniform(0.5, 1.5, len(instrument_indices)),
        switching_costs=check_number("switching_cost", switching_cost, 0) * is_change,
        penalty=penalty,
        max_steps=max_steps,
    )
