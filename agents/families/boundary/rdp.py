"""Boundary estimation by recursive dyadic partitions (Mitra's slides, "Boundary Detection")."""

from typing import Any

import numpy as np

from ahtenv.belief import State
from ahtenv.core.arrays import Array, Floats, Ints, iterate_chunks
from ahtenv.core.streams import Keys, generate_uniforms
from ahtenv.core.validation import check_number
from ahtenv.models.field import FieldModel
from ahtenv.models.field_readings import FieldReadings
from ahtenv.objectives.base import Objective
from ahtenv.partitions import compute_leaf_penalty, prune_fields
from ahtenv.problem import Problem
from ahtenv.simulator import Simulator

from ...policy import Policy, to_one_hot


class RDP(Policy):
    """Read every sensor once, then prune by penalised squared error. It ignores the model's boundaries.

    Sensors are read from coarse to fine, so a smaller budget still covers the field evenly, and a larger
    one repeats the order. `penalty`, per leaf, defaults to 2σ² f(n) for n readings.
    """

    is_baseline = True

    def __init__(self, problem: Problem[FieldModel, Objective, FieldReadings], penalty: float | None = None) -> None:
        super().__init__(problem)
        self.model, self.context = problem.model, problem.context
        self._order = get_coarse_to_fine_order(self.model.size)
        self._penalty = None if penalty is None else check_number("penalty", penalty, 0)

    def probabilities(self, state: State) -> Floats:
        return to_one_hot(self._order[state.step % len(self._order)], len(self._order))

    def decide(self, state: State) -> Array:
        counts, heights = self.context.get_readings(state)
        return self.estimate_fields(self.model.levels[0] + self.model.contrast * heights, counts)

    def estimate_fields(self, means: Floats, counts: Floats) -> Floats:
        """Return the (n, size, size) pruned fields, from each sensor's reading `means` and `counts`."""
        penalties = compute_leaf_penalty(self.model.sd, counts.sum(axis=(1, 2)))
        if self._penalty is not None:
            penalties[:] = self._penalty
        return prune_fields(means, counts, penalties).estimates

    def sample_full_scan_losses(self, keys: Keys) -> Floats:
        """Return the (episodes,) loss on `keys` after one reading of every sensor, regardless of the budget."""
        sensor_count, losses = self.model.size**2, np.empty(len(keys))
        for rows in iterate_chunks(len(keys), sensor_count):
            simulator = Simulator(self.problem, keys[rows])
            world: Any = simulator.world  # a FieldWorld
            fields = world.get_fields(simulator.truth)
            uniforms = generate_uniforms(keys[rows], simulator.state.step, sensor_count).reshape(fields.shape)
            estimates = self.estimate_fields(world.add_noise(fields, uniforms), np.ones(fields.shape))
            losses[rows] = self.problem.objective.loss.get_incurred_loss(estimates, simulator.truth)
        return losses


def get_coarse_to_fine_order(size: int) -> Ints:
    """Return the (`size`²,) sensor indices, ordered so that sibling dyadic blocks are visited in rotation."""
    ranks = np.zeros((1, 1), np.int64)
    while len(ranks) < size:
        ranks = np.block([[4 * ranks, 4 * ranks + 2], [4 * ranks + 3, 4 * ranks + 1]])
    # The early ranks lie in the blocks' corners, so they are offset by a third of the block at every scale.
    indices = (np.arange(size) * len(ranks) // size) ^ (len(ranks) // 3)
    return np.argsort(ranks[np.ix_(indices, indices)], axis=None)
