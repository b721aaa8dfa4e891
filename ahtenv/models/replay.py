"""A world whose readings are recorded windows."""

from dataclasses import dataclass

import numpy as np

from ..belief import State
from ..core.arrays import Array, Batch, Floats, Ints
from ..core.errors import InputError
from .sensors import SensorNetwork
from .world import World


@dataclass(frozen=True, eq=False)
class Recordings(Batch):
    """Windows of d features, each labelled with its activity."""

    values: Floats  # (n, d)
    activities: Ints  # (n,) hypothesis indices
    subjects: Ints  # (n,) subject ids
    times: Floats  # (n,) sort keys of one subject's windows


class Replay(World):
    """An episode follows one subject of `recordings`, whose activity follows the Markov chain of `network`.

    Each activity's windows are replayed cyclically in recorded order from a random offset, which preserves the
    autocorrelation of errors. Raises `InputError` if a sensor takes several samples, or a subject lacks an activity.
    """

    moves = True

    def __init__(self, network: SensorNetwork, recordings: Recordings) -> None:
        if network.samples.max() > 1:
            raise InputError(f"Replay has one window per step, so max_samples must be 1, not {network.samples.max()}.")
        subject_ids, subjects = np.unique(recordings.subjects, return_inverse=True)
        counts = np.zeros((len(subject_ids), len(network.hypotheses)), np.int64)
        np.add.at(counts, (subjects, recordings.activities), 1)
        if not counts.all():
            subject, activity = np.argwhere(counts == 0)[0]
            raise InputError(
                f"The recordings have no window of {network.hypotheses[activity]!r} to replay for subject "
                f"{subject_ids[subject]}. Each subject needs every activity."
            )
        self.network, self._counts = network, counts
        self._starts = counts.cumsum().reshape(counts.shape) - counts
        self._windows = recordings.values[np.lexsort((recordings.times, recordings.activities, subjects))]

    def sample_initial_state(self, uniform: Floats) -> Array:
        """Return (n, 3) activities, subjects and window offsets, each from different bits of `uniform`."""
        subject, offset = uniform * 2**16 % 1 * len(self._counts), uniform * 2**32 % 1 * 2**20
        return np.column_stack([self.network.sample_initial_state(uniform), subject, offset]).astype(np.int64)

    def sample_next_state(self, truth: Array, uniform: Floats) -> Array:
        return np.column_stack([self.network.sample_next_state(truth[:, 0], uniform), truth[:, 1], truth[:, 2] + 1])

    def get_truth(self, hidden: Array) -> Array:
        return hidden[:, 0]

    def sample(self, state: State, experiments: Ints, truth: Array, uniforms: Floats) -> Array:
        return self.get_readings(experiments, truth)

    def get_readings(self, experiments: Ints, hidden: Ints) -> Floats:
        """Return the (n, D) readings of the (n,) `experiments` in the windows that the (n, 3) `hidden` states index."""
        activity, subject, offset = hidden.T
        rows = self._starts[subject, activity] + offset % self._counts[subject, activity]
        features = self.network.reading_features[experiments]
        return np.where(features >= 0, self._windows[rows[:, None], features], 0.0)
