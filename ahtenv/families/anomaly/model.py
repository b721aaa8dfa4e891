"""A system in which at most one component is anomalous. Hypothesis 0 is that it is safe."""

from dataclasses import dataclass, field
from math import exp, log, sqrt

import numpy as np

from ...belief import State
from ...core.arrays import Floats, Ints, compile_kernel
from ...models.labelled import LabelledModel
from ...models.ranks import get_feature_ranks

MAX_INDIVIDUAL_FEATURES = 32  # the largest component count at which each ρ̃ⱼ is a feature


@dataclass(frozen=True, eq=False, kw_only=True)
class AnomalyModel(LabelledModel):
    """Label 0 is a reading that covers no anomaly."""

    is_symmetric: bool = field(compare=False)  # whether the model is invariant under permutations of the components

    def get_observation_blocks(self, state: State) -> list[Floats]:
        return [np.exp(_compute_log_conditional(state.log_belief))]

    def features(self, state: State) -> Floats:
        log_conditional = _compute_log_conditional(state.log_belief)
        component_count = log_conditional.shape[1]
        rank_features = _compute_ranked_features(np.sort(log_conditional, axis=1), get_feature_ranks(component_count))
        if self.is_symmetric or component_count > MAX_INDIVIDUAL_FEATURES:
            return rank_features
        log_ratios = np.maximum(log_conditional + np.log(component_count), -8)
        return np.hstack([log_ratios / 2, np.exp(log_conditional) * 3, rank_features], dtype=np.float32)


@compile_kernel
def _compute_log_conditional(log_belief: Floats) -> Floats:
    """Return (n, components) log ρ̃ⱼ: the belief in each component, conditional on an anomaly."""
    row_count, m = log_belief.shape
    result = np.empty((row_count, m - 1))
    for row in range(row_count):
        maximum, total = -1e300, 0.0
        for j in range(1, m):
            maximum = max(maximum, log_belief[row, j])
        for j in range(1, m):
            result[row, j - 1] = max(log_belief[row, j], -1e300) - maximum
            total += exp(result[row, j - 1])
        shift = log(total)
        for j in range(m - 1):
            result[row, j] -= shift
    return result


@compile_kernel
def _compute_ranked_features(log_conditional: Floats, ranks: Ints) -> Floats:
    """Return log(ρ̃ / uniform) and a scaled √ρ̃ at each of `ranks`, then the mean log-ratio. Rows must ascend."""
    row_count, component_count = log_conditional.shape
    width, log_count = len(ranks), log(component_count)
    result = np.empty((row_count, 2 * width + 1), np.float32)
    for row in range(row_count):
        total = 0.0
        for j in range(component_count):
            total += max(log_conditional[row, j] + log_count, -12.0)
        for index in range(width):
            value = log_conditional[row, component_count - 1 - ranks[index]]
            result[row, index] = max(value + log_count, -12.0) / 2
            result[row, width + index] = 3 * sqrt(exp(value) * (1 + ranks[index])) - 1
        result[row, 2 * width] = total / component_count
    return result
