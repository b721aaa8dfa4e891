"""The default value-function features of a belief."""

from math import sqrt

import numpy as np

from ..belief import State
from ..core.arrays import Floats, Ints, compile_kernel


def compute_belief_features(state: State) -> Floats:
    """Return (n, 4M + 3) float32 features of `state`. Like the value, they are continuous where the leader changes."""
    return _compute_features(state.log_belief, state.belief, state.rivals, state.leader, state.log_odds)


@compile_kernel
def _compute_features(log_belief: Floats, belief: Floats, rivals: Floats, leaders: Ints, log_odds: Floats) -> Floats:
    row_count, m = belief.shape
    features = np.empty((row_count, 4 * m + 3), np.float32)
    for row in range(row_count):
        leader, clipped_log_odds = leaders[row], min(log_odds[row], 1e9)
        log_error = log_belief[row, leader] - clipped_log_odds
        entropy, square_sum, odds_sum = 0.0, 0.0, 0.0
        for i in range(m):
            rho = belief[row, i]
            entropy -= rho * log_belief[row, i] if rho > 0 else 0.0
            square_sum += rho * rho
            odds_sum += 0.0 if i == leader else rho / (1 - rho)
        for i in range(m):
            rho = belief[row, i]
            # Σⱼ≠ᵢ ρⱼ ρᵢ / (1 − ρⱼ): the probability that i is the rival of the true hypothesis.
            rival = belief[row, leader] * rivals[row, i] + rho * (odds_sum - (0 if i == leader else rho / (1 - rho)))
            log_ratio = max(log_belief[row, i], -1e9) - log_error
            features[row, i] = 2 * rho
            features[row, m + i] = 2 * sqrt(rho)
            features[row, 2 * m + i] = 2 * rival
            features[row, 3 * m + i] = 2 * log_ratio / (6 + abs(log_ratio))
        features[row, 4 * m] = entropy
        features[row, 4 * m + 1] = 2 * square_sum - 1
        features[row, 4 * m + 2] = 2 * clipped_log_odds / (6 + abs(clipped_log_odds))
    return features
