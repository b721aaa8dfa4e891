"""A square grid of sensors that measure a hidden field in Gaussian noise.

A 64 × 64 grid has 4,096 sensors and may have as many hypotheses, so the sensor × hypothesis table is not built.
A field takes only L distinct heights, and a subclass defines the height at each sensor under each hypothesis.
A sum over hypotheses is then a convolution or one matrix product.
"""

import dataclasses
from abc import abstractmethod
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from scipy.special import log_softmax, ndtri

from ..belief import State
from ..core.arrays import Array, Floats, Ints, iterate_chunks
from ..core.errors import InputError
from .base import Model
from .world import World

NODE_SPACING = 1.35  # between quadrature nodes, in standard deviations
NODE_MARGIN = 2.1  # of the nodes beyond the extreme heights, in standard deviations
MAX_LOOKAHEAD_SNR = 12.0  # look-ahead clips the contrast to this many standard deviations
LEAVE_ONE_OUT_COUNT = 8  # the most probable hypotheses, which EJS leaves out of the mixture in turn
MAX_EXACT_EJS_PAIRS = 1 << 13  # sensors × hypotheses up to which EJS does that for every hypothesis
MAX_TABLE_PAIRS = 1 << 18  # sensors × hypotheses, for the policies that need the full table
_MIN_PROBABILITY = 1e-12  # a mixture's probabilities are not resolved below this


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class FieldWorld(World):
    """A world whose hidden state determines a field. Sensor k is in row k // size and column k % size."""

    sd: float  # of a reading

    matches_branches: ClassVar[bool] = True

    @abstractmethod
    def get_fields(self, truth: Ints) -> Floats:
        """Return the (n, size, size) noise-free readings under the (n,) hypotheses `truth`."""

    def sample(self, state: State, experiments: Ints, truth: Array, uniforms: Floats) -> Array:
        means = self.get_fields(truth).reshape(len(truth), -1)[np.arange(len(truth)), experiments]
        return self.add_noise(means, uniforms[:, 0])

    def add_noise(self, means: Floats, uniforms: Floats) -> Floats:
        """Return `means` plus Gaussian noise, generated from `uniforms` of the same shape."""
        return means + self.sd * ndtri(uniforms)


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class FixedField(FieldWorld):
    """A world with the same field in every episode."""

    matrix: Floats  # (size, size)
    hypothesis: int  # the one that counts as true
    experiments: tuple[str, ...] = dataclasses.field(compare=False)
    hypotheses: tuple[str, ...] = dataclasses.field(compare=False)

    def sample_initial_state(self, uniform: Floats) -> Array:
        return np.full(len(uniform), self.hypothesis)

    def get_fields(self, truth: Ints) -> Floats:
        return np.broadcast_to(self.matrix, (len(truth), *self.matrix.shape))


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class FieldModel(FieldWorld, Model):
    """A sensor at height h ≥ 0 reads low + h × (high − low), plus noise. Only overlapping sources give h > 1.

    A parameter named `values` has shape (F, L), and tabulates F functions of the L `heights`.
    """

    size: int
    levels: tuple[float, float]  # low and high

    matches_branches = True

    @property
    @abstractmethod
    def heights(self) -> Floats:
        """(L,) the heights that a field can take."""

    @abstractmethod
    def gather_by_sensor(self, values: Floats, sensors: Ints) -> Floats:
        """Return the (..., F, M) `values` at the (...) `sensors`, under every hypothesis."""

    @abstractmethod
    def gather_by_hypothesis(self, values: Floats, hypotheses: Ints) -> Floats:
        """Return the (..., F, K) `values` at every sensor, under the (...) `hypotheses`."""

    @abstractmethod
    def sum_over_hypotheses(self, values: Floats, weights: Floats) -> Floats:
        """Return the (n, F, K) `values` at every sensor, summed over the hypotheses with (n, M) `weights`."""

    @abstractmethod
    def compute_variance_reduction(self, forecast: State) -> Floats:
        """Return the (n, K) expected reduction of the estimand's variance under `forecast` by each sensor's reading."""

    @property
    def contrast(self) -> float:
        """The high level minus the low level."""
        return self.levels[1] - self.levels[0]

    def get_fields(self, truth: Ints) -> Floats:
        return self.gather_by_hypothesis(self._means, truth).reshape(-1, self.size, self.size)

    def log_likelihood(self, state: State, experiments: Ints, outcomes: Array) -> Floats:
        result = self.gather_by_sensor(self._means, experiments)[:, 0]
        result -= outcomes[:, None]
        result *= result
        result *= -0.5 * (self._snr / self.contrast) ** 2
        return result

    def encode_outcomes(self, outcomes: Array) -> Floats:
        return np.tanh((outcomes[:, None] - np.mean(self.levels)) / (self.contrast + 2 * self.sd))

    def instruct(self, state: State, experiment: int) -> str:
        return "the sensor in row {}, column {}".format(*divmod(experiment, self.size))

    def get_derived_defaults(self) -> dict[str, Any]:
        return {"noise": self.sd}

    @cached_property
    def log_nodes(self) -> Floats:
        """(Y, L) log P(node | height). Evenly spaced nodes integrate a Gaussian almost exactly."""
        snr = min(self._snr, MAX_LOOKAHEAD_SNR)
        span = snr * self.heights.max()
        node_count = int(np.ceil((span + 2 * NODE_MARGIN) / NODE_SPACING)) + 1
        nodes = span / 2 + NODE_SPACING * (np.arange(node_count) - (node_count - 1) / 2)
        return log_softmax(-0.5 * (nodes[:, None] - snr * self.heights) ** 2, axis=0)

    @cached_property
    def log_branches(self) -> Floats:
        return np.ascontiguousarray(self._build_table(self.log_nodes).transpose(0, 2, 1))

    def get_branch_log_likelihoods(self, experiments: Ints, forecast: State | None = None) -> Floats:
        return self.gather_by_sensor(self.log_nodes, experiments)

    def compute_divergences(self, hypothesis: int) -> Floats:
        heights = self._build_table(self.heights[None])[:, 0]
        return (self._snr * (heights - heights[:, hypothesis, None])) ** 2 / 2

    def compute_rival_divergences(self, leader: int, forecast: State) -> Floats:
        heights = self.gather_by_hypothesis(self.heights[None], np.array(leader))[0]
        moments = self.sum_over_hypotheses(self.heights ** np.arange(3)[:, None], forecast.rivals)
        square_distances = heights**2 * moments[:, 0] - 2 * heights * moments[:, 1] + moments[:, 2]
        return self._snr**2 / 2 * np.maximum(square_distances, 0)

    def js(self, forecast: State) -> Floats:
        return self._compute_mixture_divergences(forecast, 0)

    def ejs(self, forecast: State) -> Floats:
        is_small = len(self.hypotheses) * self.size**2 <= MAX_EXACT_EJS_PAIRS
        return self._compute_mixture_divergences(forecast, len(self.hypotheses) if is_small else LEAVE_ONE_OUT_COUNT)

    def _compute_mixture_divergences(self, forecast: State, left_out_count: int) -> Floats:
        """Return (n, K) Σᵢ ρᵢ D(pᵢ ‖ mixture). The mixture omits i if i is among the `left_out_count` most probable."""
        nodes = np.exp(self.log_nodes)
        values = np.vstack([nodes, -(nodes * self.log_nodes).sum(axis=0)])
        result = np.empty((len(forecast), self.size**2))
        for rows in iterate_chunks(len(forecast), 4 * len(values) * self.size**2):
            state = forecast[rows]
            # Terms are differences from the leader's, which stay precise as its belief approaches 1.
            leader = self.gather_by_hypothesis(values, state.leader)
            rivals = self.sum_over_hypotheses(values, state.rivals)
            delta = state.error[:, None, None] * (rivals - leader)
            excess_entropy, leader, delta = delta[:, -1], leader[:, :-1], delta[:, :-1]
            mixture = np.maximum(leader + delta, _MIN_PROBABILITY)
            log_mixture = np.log(mixture)
            log_ratio = np.log1p(np.maximum(delta / (leader + _MIN_PROBABILITY), _MIN_PROBABILITY - 1))
            result[rows] = -(delta * log_mixture + leader * log_ratio).sum(axis=1) - excess_entropy
            if left_out_count:
                gain = (leader * (log_mixture - np.log(np.maximum(rivals[:, :-1], _MIN_PROBABILITY)))).sum(axis=1)
                result[rows] += (1 - state.error[:, None]) * gain
                result[rows] += self._compute_rival_corrections(state, mixture, left_out_count - 1)
        return np.maximum(result, 0)

    def _compute_rival_corrections(self, state: State, mixture: Floats, rival_count: int) -> Floats:
        """Return the (n, K) gain from leaving each of the top `rival_count` rivals out of the (n, Y, K) `mixture`.

        Each term is a small correction, so float32 is precise enough, and three times as fast.
        """
        nodes, inverse = np.exp(np.maximum(self.log_nodes, -40), dtype=np.float32), (1 / mixture).astype(np.float32)
        result = np.zeros((len(state), self.size**2))
        for rival in np.argsort(-state.rivals, axis=1, kind="stable")[:, :rival_count].T:
            rho = (state.error * state.rivals[np.arange(len(state)), rival])[:, None]
            likelihoods = self.gather_by_hypothesis(nodes, rival)
            remainder = 1 - likelihoods * inverse * np.where(rho > 1e-9, rho, 0).astype(np.float32)[..., None]
            log_remainder = np.log(np.maximum(remainder, 1e-7, out=remainder), out=remainder)
            result += rho * (np.log1p(-rho) - np.einsum("nyk,nyk->nk", likelihoods, log_remainder))
        return result

    def _build_table(self, values: Floats) -> Floats:
        """Return the (K, F, M) `values` for all sensors and hypotheses. Raises `InputError` above `MAX_TABLE_PAIRS`."""
        sensor_count, hypothesis_count = len(self.experiments), len(self.hypotheses)
        if sensor_count * hypothesis_count > MAX_TABLE_PAIRS:
            raise InputError(
                f"This operation needs a table of {sensor_count:,} sensors × {hypothesis_count:,} hypotheses, and the "
                f"limit is {MAX_TABLE_PAIRS:,} pairs. Use a smaller grid, or a policy such as js, ejs or myopic."
            )
        return self.gather_by_sensor(values, np.arange(sensor_count))

    @cached_property
    def _means(self) -> Floats:
        return self.levels[0] + self.contrast * self.heights[None]

    @cached_property
    def _snr(self) -> float:
        """The contrast in standard deviations. It is finite, so every reading has a positive density."""
        return 1 / max(self.sd / self.contrast, 1e-6)


def select_distinct_sensors(scores: list[Floats]) -> Ints:
    """Return (n, min(C, K)) sensors: for each of the C (n, K) `scores` in turn, the best one not yet selected."""
    row_count, sensor_count = scores[0].shape
    selected = np.empty((row_count, min(len(scores), sensor_count)), np.int64)
    for column in range(selected.shape[1]):
        score = scores[column].copy()
        np.put_along_axis(score, selected[:, :column], -np.inf, axis=1)
        selected[:, column] = score.argmax(axis=1)
    return selected


def compute_spread_features(state: State, sqrt_belief: Floats) -> list[Floats]:
    """Return four (n,) measures of the dispersion of `state.belief`, whose float32 square root is `sqrt_belief`."""
    log_sqrt_belief = np.log(np.maximum(sqrt_belief, np.float32(1e-18)))
    entropy = -2 * np.einsum("nm,nm,nm->n", sqrt_belief, sqrt_belief, log_sqrt_belief)
    square_sum = np.einsum("nm,nm->n", state.belief, state.belief)
    return [entropy / 1.5 - 1.5, np.log(sqrt_belief.sum(axis=1)) - 1.5, 3 * square_sum - 1, 3 * state.error - 1.5]
