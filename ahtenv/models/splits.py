"""Features of a belief for problems whose experiments can realise only some partitions of the hypotheses."""

from math import log, sqrt

import numpy as np

from ..belief import State
from ..core.arrays import Floats, Ints, compile_kernel
from .labellings import Labelling
from .ranks import get_feature_ranks


def compute_split_features(state: State, labelling: Labelling) -> Floats:
    """Return (n, F) float32 measures of how evenly the best, second best, … experiments of `labelling` split `state`.

    Like the value, they are continuous where the leader changes.
    """
    minority_masses = _compute_minority_masses(labelling.sum_by_label(state.belief))
    minority_masses.sort(axis=1)
    return _compute_features(minority_masses, state.error, get_feature_ranks(minority_masses.shape[1]))


@compile_kernel
def _compute_minority_masses(masses: Floats) -> Floats:
    """Return the (n, K) sums of the (n, K, L) `masses` without the most probable label."""
    result = np.empty(masses.shape[:2], np.float32)
    for row in range(len(masses)):
        for a in range(masses.shape[1]):
            max_mass, minority_mass = 0.0, 0.0
            for label in range(masses.shape[2]):
                minority_mass += min(max_mass, masses[row, a, label])
                max_mass = max(max_mass, masses[row, a, label])
            result[row, a] = minority_mass
    return result


@compile_kernel
def _compute_features(minority_masses: Floats, error: Floats, ranks: Ints) -> Floats:
    (row_count, k), width = minority_masses.shape, len(ranks)
    features = np.empty((row_count, 2 * width + 3), np.float32)
    for row in range(row_count):
        for column in range(width):
            mass = minority_masses[row, k - 1 - ranks[column]]
            features[row, column], features[row, width + column] = 6 * mass, _compute_bounded_log(mass)
        # The error probability that the best split does not test needs further experiments, however small it is.
        best_mass = minority_masses[row, k - 1]
        residual = max(error[row] - best_mass, 1e-6 * error[row])
        features[row, 2 * width] = 3 * residual
        features[row, 2 * width + 1] = _compute_bounded_log(residual)
        features[row, 2 * width + 2] = 4 * sqrt(residual * best_mass) / max(error[row], 1e-300) - 1
    return features


@compile_kernel
def _compute_bounded_log(mass: float) -> float:
    """Return a saturating logarithm of `mass`, from −3 at 0 to 2 at 1."""
    nats = -log(max(mass, 1e-300))
    return 2 - 5 * nats / (8 + nats)
