"""Models that track a changing hidden state by allocating samples to sensors."""

from dataclasses import dataclass

import numpy as np

from ..belief import State
from ..core.arrays import Floats, Ints, compile_kernel
from .base import Model
from .transitions import MarkovChain


@dataclass(frozen=True, eq=False, kw_only=True)
class TrackingModel(Model):
    """A model whose hidden state follows a Markov chain, and whose experiments read sensors."""

    transition_model: MarkovChain
    skip: int | None = None  # the experiment with zero cost and no outcome

    @property
    def allocations(self) -> Ints:
        """(K, sensors) the sample counts of each experiment. By default an experiment reads one sensor once."""
        identity = np.eye(len(self.experiments), dtype=np.int64)
        return identity if self.skip is None else np.delete(identity, self.skip, axis=1)

    @property
    def sensors(self) -> tuple[str, ...]:
        """The names of the columns of `allocations`."""
        return tuple(name for index, name in enumerate(self.experiments) if index != self.skip)

    def features(self, state: State) -> Floats:
        """Return (n, 2M + 3) features without log-beliefs: the next transition erases differences among tiny ones."""
        return _compute_features(state.belief, state.log_belief)


@compile_kernel
def _compute_features(belief: Floats, log_belief: Floats) -> Floats:
    row_count, m = belief.shape
    features = np.empty((row_count, 2 * m + 3), np.float32)
    for row in range(row_count):
        entropy, square_sum, maximum = 0.0, 0.0, 0.0
        for i in range(m):
            rho = belief[row, i]
            features[row, i] = 2 * rho
            features[row, m + i] = 6 * rho * (1 - rho)
            entropy -= rho * log_belief[row, i] if rho > 0 else 0.0
            square_sum, maximum = square_sum + rho * rho, max(maximum, rho)
        features[row, 2 * m] = 2 * entropy
        features[row, 2 * m + 1] = 4 * (1 - square_sum)
        features[row, 2 * m + 2] = 4 * (1 - maximum)
    return features
