"""Encoding states as bounded float32 observations, and decoding them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from math import inf

import numpy as np

from .belief import State, make_state, safe_log
from .core import bayes
from .core.arrays import Array, Floats, Ints, compile_kernel
from .core.errors import InputError
from .models.base import Model
from .models.contexts import Context
from .models.updaters import BeliefUpdater

LOG_SCALE = 5.0  # nats at which a squashed logarithm is half-way to its limit
ODDS_SCALE = 1.0  # the same for the leader's log-odds
TIME_SCALE = 15.0  # the same for the steps left
GAIN = 0.25  # scales all entries but the belief: stock DQN is more stable when these inputs are small


@dataclass(frozen=True, eq=False)
class ObservationEncoder(ABC):
    """Converts between a problem's states and its observations."""

    model: Model
    context: Context
    updater: BeliefUpdater
    horizon: int

    @abstractmethod
    def encode(self, state: State, actions: Ints | None = None, outcomes: Array | None = None) -> Floats:
        """Return (n, size) observations of `state` in [−1, 1]. `actions` and `outcomes` are those of the last step."""

    @abstractmethod
    def decode(self, observations: Floats) -> State:
        """Return the states that the (n, size) `observations` encode. Raises `InputError` if they hold no belief."""


class FullEncoder(ObservationEncoder):
    """The belief, `rivals`, their squashed logarithms, the leader's log-odds and the remaining steps.

    A float32 belief soon rounds to (1, 0, 0), which hides the ratios among the rivals that determine the next
    experiment. Logarithms are squashed rather than clipped, so the encoding is invertible. The flags `used`, the
    record and the model's observation blocks follow.
    """

    def encode(self, state: State, actions: Ints | None = None, outcomes: Array | None = None) -> Floats:
        m, blocks = len(self.model.hypotheses), self.model.get_observation_blocks(state)
        common = np.empty((len(state), 3 * m + 2), np.float32)
        fields = state.log_belief, state.belief, state.rivals, state.leader, state.log_odds, state.step
        encode_full(*fields, self.horizon, common, bayes.make_unroll_hint(m))
        if blocks or self.context.once or self.context.record_size:
            return np.concatenate([common, state.used, state.record, *blocks], axis=1, dtype=np.float32)
        return common

    def decode(self, observations: Floats) -> State:
        m = len(self.model.hypotheses)
        values = observations[:, : 3 * m + 2].astype(np.float64)
        values[:, m:] /= GAIN
        leader = (values[:, :m] - values[:, m : 2 * m]).argmax(axis=1)
        with np.errstate(divide="ignore"):
            log_weights = LOG_SCALE * (1 - 1 / values[:, 2 * m : 3 * m])
            log_odds = ODDS_SCALE * (1 / values[:, 3 * m] - 1) - np.log(m - 1)
        log_weights[np.arange(len(values)), leader] = np.where(log_odds < inf, log_odds, 0)
        remaining_steps = np.rint(TIME_SCALE * (1 / values[:, 3 * m + 1] - 1)).astype(np.int64)
        used, rest = np.hsplit(observations[:, 3 * m + 2 :], [len(self.context.once)])
        record = rest[:, : self.context.record_size].astype(np.float32)
        return make_state(log_weights, self.horizon - remaining_steps, used > 0.5, record)


class BeliefEncoder(ObservationEncoder):
    """The belief alone."""

    def encode(self, state: State, actions: Ints | None = None, outcomes: Array | None = None) -> Floats:
        return state.belief.astype(np.float32)

    def decode(self, observations: Floats) -> State:
        log_weights = safe_log(observations.astype(np.float64))
        return self.updater.create_state(self.model, self.context, log_weights, np.zeros(len(observations), np.int64))


class HistoryEncoder(ObservationEncoder):
    """The last experiment, one-hot, and its outcome; zeros at the start. For recurrent agents."""

    def encode(self, state: State, actions: Ints | None = None, outcomes: Array | None = None) -> Floats:
        model, count = self.model, len(state)
        if actions is None or outcomes is None:
            actions = np.full(count, -1)
            uniforms = np.full((count, model.noise), 0.5)  # only the shape of these outcomes is used
            outcomes = model.sample(state, actions + 1, model.sample_initial_state(uniforms[:, 0]), uniforms)
        one_hot = actions[:, None] == np.arange(len(model.experiments))
        encoded = model.encode_outcomes(outcomes) * one_hot.any(axis=1, keepdims=True)
        return np.concatenate([one_hot, encoded], axis=1, dtype=np.float32)

    def decode(self, observations: Floats) -> State:
        raise InputError("observation='history' cannot be decoded to a belief. Use it with a recurrent agent.")


ENCODERS: dict[str, type[ObservationEncoder]] = {
    "full": FullEncoder,
    "belief": BeliefEncoder,
    "history": HistoryEncoder,
}
OBSERVATION_MODES = (*ENCODERS, "action_features")


@compile_kernel
def encode_full(
    log_belief: Floats,
    belief: Floats,
    rivals: Floats,
    leader: Ints,
    log_odds: Floats,
    step: Ints,
    horizon: int,
    result: Floats,
    unroll: bayes.UnrollHint,
) -> None:
    """Write the first 3M + 2 entries of `FullEncoder` to `result`, from the fields of n states."""
    m = len(unroll) or belief.shape[1]
    min_log_odds, rivals_start, logs_start = -np.log(m - 1), np.uint64(m), np.uint64(2 * m)
    for row in range(len(belief)):
        top = np.uint64(leader[row])
        log_error = max(log_belief[row, top] - log_odds[row], -1e300)
        for i in range(m):
            result[row, i] = belief[row, i]
        for i in range(m):
            result[row, rivals_start + np.uint64(i)] = GAIN * rivals[row, i]
        for i in range(m):
            result[row, logs_start + np.uint64(i)] = _squash_distance(log_error - log_belief[row, i], LOG_SCALE)
        result[row, logs_start + top] = 0
        result[row, 3 * m] = _squash_distance(log_odds[row] - min_log_odds, ODDS_SCALE)
        result[row, 3 * m + 1] = _squash_distance(horizon - step[row], TIME_SCALE)


@compile_kernel
def _squash_distance(distance: float, scale: float) -> np.float32:
    """Map `distance` in [0, ∞] onto [GAIN, 0]. Large values map near 0, where float32 keeps their precision."""
    return np.float32(GAIN * scale) / np.float32(scale + max(distance, 0.0))
