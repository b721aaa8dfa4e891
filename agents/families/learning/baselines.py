"""Nowak's two noise-tolerant forms of generalized binary search (Javidi's tutorial, section VI-C)."""

from functools import cached_property
from typing import Any

import numpy as np

from ahtenv.belief import State
from ahtenv.core.arrays import Array, Bools, Floats, Ints
from ahtenv.core.streams import Purpose, make_episode_keys
from ahtenv.core.validation import check_integer, check_number
from ahtenv.families.learning.context import VoteContext
from ahtenv.families.learning.model import LearningModel
from ahtenv.objectives.base import Objective
from ahtenv.problem import Problem

from ...baselines.budgeted import FixedLengthBaseline
from ...estimation.estimator import sample_episodes
from ...estimation.rollouts import get_default_batch_size
from ...policy import TIE_TOLERANCE, Policy, argmax_with_ties, check_requirement, check_stop_action, to_one_hot


class NGBS(Policy):
    """Query the sample that splits the surviving functions most evenly, `repeats` times, and take a majority vote.

    It stops when one function survives, and declares that one. `repeats`="tuned" selects the count with the
    lowest cost on the tuning episodes.
    """

    is_baseline = True

    def __init__(self, problem: Problem[LearningModel, Objective, VoteContext], repeats: int | str = "tuned") -> None:
        super().__init__(problem)
        check_stop_action(problem, "ngbs")
        self.model, self.context = problem.model, problem.context
        self.repeats = 1 if repeats == "tuned" else check_integer("repeats, unless it is 'tuned',", repeats)
        if repeats == "tuned":
            self._tune_repeats()

    def probabilities(self, state: State) -> Floats:
        actions, run_lengths = self.context.get_run(state)
        if (is_choosing := (actions < 0) | (run_lengths >= self.repeats)).any():
            weights = self.context.get_survivors(state[is_choosing]) * self.model.prior
            masses = self.model.labelling.sum_by_label(weights)
            # The weight of the pairs of functions that each sample separates.
            splits = masses.sum(axis=2) ** 2 - (masses**2).sum(axis=2)
            is_divisible = ((masses > 0).sum(axis=2) > 1).any(axis=1)
            actions[is_choosing] = np.where(is_divisible, argmax_with_ties(splits), len(self.model.experiments))
        return to_one_hot(actions, len(self.problem.actions))

    def decide(self, state: State) -> Array:
        return (self.context.get_survivors(state) * self.model.prior).argmax(axis=1)

    def _tune_repeats(self) -> None:
        """Increase `repeats` until the query cost alone exceeds the best total cost, then keep the best value."""
        keys = make_episode_keys(0, max(get_default_batch_size(self.problem) // 2, 256), Purpose.TUNING)
        costs: dict[int, float] = {}
        while self.repeats <= self.problem.objective.horizon:
            mean_return, _, query_cost = sample_episodes(self, keys)[0].totals.mean(axis=0)
            costs[self.repeats] = -mean_return
            if query_cost >= min(costs.values()):
                break
            self.repeats += 2 * (1 + self.repeats // 16)  # odd, so that two labels cannot tie
        self.repeats = min(costs, key=costs.__getitem__)


class MSGBS(FixedLengthBaseline):
    """Modified soft-decision generalized binary search, for two labels.

    Let W(x) = Σᵢ ρᵢ hᵢ(x) with labels ±1, and b = min |W|. If two neighbouring samples have W above b and
    below −b, it queries one or the other; otherwise a sample with |W| = b. Ties are broken at random.
    Its weights are the belief raised to `power`: 1 assumes the model's noise, and a lower value more noise.
    """

    model: LearningModel

    def __init__(
        self, problem: Problem[Any], threshold: float | str | None = None, steps: int | None = None, power: float = 1.0
    ) -> None:
        check_requirement(int(problem.model.labelling.labels.max()) <= 1, "msgbs", "functions with only two labels")
        self.power = check_number("power", power, 0.01, 10)
        super().__init__(problem, threshold, steps)

    def get_experiment_weights(self, forecast: State, action_mask: Bools) -> Floats:
        weights = np.exp(self.power * forecast.log_belief)
        masses = self.model.labelling.sum_by_label(weights / weights.sum(axis=1, keepdims=True))
        # The minority label's mass is (1 − |W|) / 2, which stays precise when |W| is close to 1.
        minority_mass, is_positive = np.minimum(masses[..., 0], masses[..., 1]), masses[..., 1] > masses[..., 0]
        is_balanced = minority_mass >= minority_mass.max(axis=1, keepdims=True) * (1 - TIE_TOLERANCE)
        first, second = self._neighbours
        is_unbalanced = ~is_balanced[:, first] & ~is_balanced[:, second]
        rows, pairs = (is_unbalanced & (is_positive[:, first] != is_positive[:, second])).nonzero()
        flat_indices = np.concatenate([first[pairs], second[pairs]]) + np.tile(rows * action_mask.shape[1], 2)
        counts = np.bincount(flat_indices, minlength=action_mask.size).reshape(action_mask.shape)
        return np.where(counts.any(axis=1, keepdims=True), counts, is_balanced).astype(float)

    @cached_property
    def _neighbours(self) -> Ints:
        """(2, pairs) samples on which only one function, and its complement, differs (definition 7)."""
        labels = self.model.labelling.labels
        functions = np.unique(labels ^ labels[0], axis=1)
        hash_keys = np.random.default_rng(0).integers(1 << 62, size=len(functions.T))
        hashes, samples = np.unique(functions @ hash_keys, return_index=True)
        rows, columns = (functions[samples] == 0).nonzero()
        flipped_hashes = hashes[rows] + hash_keys[columns]
        matches = hashes.searchsorted(flipped_hashes) % len(hashes)
        return samples[np.array([rows, matches])[:, hashes[matches] == flipped_hashes]]
