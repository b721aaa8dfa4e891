"""Fitting a calibrated sensor network to recordings."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.errors import InputError
from ..core.validation import check_array, check_indices
from ..models.replay import Recordings, Replay
from ..problem import Problem
from ..registry import make_problem
from .calibration import fit_calibration
from .estimates import estimate_gaussians, estimate_transitions

SMOOTHING = 1 / 6  # the weight of the pooled variances, relative to an activity's sample covariance

type Fold = tuple[Recordings, Recordings]  # training windows and held-out windows


def fit_sensors(
    recordings: Recordings, *, activities: Sequence[str], folds: Sequence[Fold] | None = None, **network: Any
) -> dict[str, Any]:
    """Return WBAN-v0's arguments: `network`, with the Gaussians and calibration of `activities` in `recordings`.

    Unless `network` has a transition, that is fitted too, from each subject's windows in time order.
    The calibration comes from `folds`. By default each subject is held out in turn, or if there is only one,
    the later half of each activity. Raises `InputError` if the arrays of `recordings` are inconsistent.
    """
    values = check_array("values", recordings.values, window=None, feature=None)
    labels = check_indices("activity", recordings.activities, len(activities))
    times = check_array("times", recordings.times, window=len(values))
    if not len(labels) == len(recordings.subjects) == len(values):
        raise InputError(f"activities and subjects need one entry for each of the {len(values)} windows.")
    recordings = Recordings(values, labels, np.asarray(recordings.subjects), times)
    network = {"activities": list(activities), "max_samples": 1, "budget": values.shape[1]} | network
    if "transition" not in network:
        ordered = recordings[np.lexsort((times, recordings.subjects))]
        network["transition"] = estimate_transitions(ordered.activities, len(activities), ordered.subjects).tolist()
    replays = []
    for training, held_out in folds or _make_folds(recordings):
        problem: Problem[Any] = make_problem("WBAN-v0", **network | _fit_moments(training, len(activities)))
        replays.append(Replay(problem.model, held_out))
    return network | _fit_moments(recordings, len(activities)) | fit_calibration(replays)._asdict()


def _fit_moments(recordings: Recordings, activity_count: int) -> dict[str, Any]:
    smoothing = max(SMOOTHING * len(recordings) / activity_count, 1)
    means, covariances = estimate_gaussians(recordings.values, recordings.activities, activity_count, smoothing)
    return {"means": means.tolist(), "covariances": covariances.tolist()}


def _make_folds(recordings: Recordings) -> list[Fold]:
    masks = [recordings.subjects == subject for subject in np.unique(recordings.subjects)]
    if len(masks) == 1:
        for activity in np.unique(recordings.activities):
            rows = recordings.activities == activity
            masks[0][rows] = recordings.times[rows] > np.median(recordings.times[rows])
    return [(recordings[~is_held_out], recordings[is_held_out]) for is_held_out in masks]
