"""Counter-based random numbers.

Each episode has a 64-bit key, and its noise is a hash of the key and the step. The noise is therefore independent
of the batch, the policy and the global generators.
"""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from .arrays import Floats, Ints, compile_kernel

Keys = NDArray[np.uint64]

_GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)


class Purpose(IntEnum):
    """The use of a seed's episodes. No two purposes share an episode, even with the same seed."""

    ENV = 0  # the envs, and so training
    TUNING = 1  # thresholds, scales and control variates
    VALIDATION = 2  # checkpoint selection
    EVALUATION = 3


class Substream(IntEnum):
    """The independent streams derived from an episode's key, in addition to the noise of its outcomes."""

    NEXT_EPISODE = 0
    TRUTH = 1
    TRANSITIONS = 2
    POLICY = 3
    CONTROL_VARIATES = 4
    INITIAL_OUTCOME = 5


def make_episode_keys(seed: int | None, count: int, purpose: Purpose = Purpose.ENV) -> Keys:
    """Return the (count,) keys of the first episodes of `seed` for `purpose`. A `seed` of None uses OS entropy."""
    return np.random.SeedSequence(seed, spawn_key=(purpose,)).generate_state(count, np.uint64).view(np.uint64)


def fork_keys(keys: Keys, substream: Substream) -> Keys:
    """Return the (n,) keys of `substream`, which are independent of `keys` and of their other substreams."""
    return _derive_keys(keys, int(substream))


@compile_kernel
def _derive_keys(keys: Keys, substream: int) -> Keys:
    result = np.empty_like(keys)
    for row in range(len(keys)):
        result[row] = _mix_bits(_mix_bits(keys[row]) - np.uint64(substream + 1) * _GOLDEN_GAMMA)
    return result


@compile_kernel
def generate_uniforms(keys: Keys, steps: Ints, width: int) -> Floats:
    """Return (n, width) uniform numbers in the open interval (0, 1), for the (n,) `keys` at their `steps`."""
    result = np.empty((len(keys), width))
    for column in range(width):
        for row in range(len(keys)):
            bits = _mix_bits(keys[row] + np.uint64(steps[row] * width + column + 1) * _GOLDEN_GAMMA)
            result[row, column] = (np.int64(bits >> np.uint64(12)) + 0.5) * 2.0**-52
    return result


def compute_cdf(probabilities: Floats) -> Floats:
    """Return cumulative `probabilities` on the last axis. They end at exactly 1, so inversion never selects a zero."""
    sums = probabilities.cumsum(axis=-1)
    return sums / sums[..., -1:]


@compile_kernel
def sample_categorical(probabilities: Floats, uniform: Floats) -> Ints:
    """Return (n,) one index for each row of the (n, M) `probabilities`, by inverting its CDF at the (n,) `uniform`."""
    if len(probabilities) != len(uniform):
        raise ValueError("probabilities must have one row for each entry of uniform.")
    result = np.zeros(len(uniform), np.int64)
    for row in range(len(uniform)):
        total, cumulative = 0.0, 0.0
        for probability in probabilities[row]:
            if probability:  # most are 0, and skipping them avoids the latency of the addition
                total += probability
        for index, probability in enumerate(probabilities[row]):
            if probability:
                cumulative, result[row] = cumulative + probability, index
                if cumulative / total > uniform[row]:
                    break
    return result


@compile_kernel
def _mix_bits(z: np.uint64) -> np.uint64:
    """The output function of SplitMix64 (Steele, Lea and Flood, 2014)."""
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))
