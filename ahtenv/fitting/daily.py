"""Reading and fitting the Daily and Sports Activities data of Barshan and Altun (2010)."""

from os import PathLike
from typing import Any

import numpy as np
lazy import pandas as pd

from ..core.arrays import Floats
from ..core.cells import fold_text
from ..core.errors import InputError
from ..models.replay import Recordings
lazy from ..io.sheet_files import read_sheet
lazy from .calibration import Calibration
lazy from .sensors import fit_sensors

VERSION = 1
CREDIT = (
    "Fitted from Barshan and Altun (2010), Daily and Sports Activities, UCI Machine Learning Repository, "
    "doi:10.24432/C5C59F, reported as CC BY 4.0."
)
ACTIVITIES = (
    "sitting", "standing", "lying_back", "lying_right", "stairs_up", "stairs_down", "elevator_still",
    "elevator_moving", "walking", "treadmill_flat", "treadmill_incline", "running", "stepper",
    "cross_trainer", "cycling_horizontal", "cycling_vertical", "rowing", "jumping", "basketball",
)  # fmt: skip
UNITS = ("torso", "right_arm", "left_arm", "right_leg", "left_leg")
NETWORK_ARGUMENTS: dict[str, Any] = {
    "activities": ACTIVITIES,
    "sensors": UNITS,
    "features_per_sensor": 2,
    "max_samples": 1,
}
STAY_PROBABILITY = 0.9  # the self-transition probability; the data has no real transitions, so the chain is synthetic
TRAINING_WINDOW_COUNT = 30  # a per-subject model is fitted on the windows with t below this
MAX_ACCELERATION = 1e6  # m/s²


def read_recordings(path: str | PathLike[str], subject: int = 1) -> Recordings:
    """Read the CSV or xlsx file at `path`. Each unit's features are log(UNIT_acc_std) and UNIT_acc_x_mean.

    The other columns are activity, subject (by default `subject`) and t (by default the row order).
    Raises `InputError` for a missing column or an invalid cell.
    """
    if not isinstance(path, str | PathLike):
        raise InputError(f"recordings must be the path of a CSV or xlsx file, not {type(path).__name__}.")
    sheet, features = read_sheet(path).apply_header("activity"), []
    for unit in UNITS:
        sd_column, mean_column = sheet.find_column(f"{unit}_acc_std"), sheet.find_column(f"{unit}_acc_x_mean")
        sds, means = sheet.parse_required_numbers(sd_column), sheet.parse_required_numbers(mean_column)
        sheet.reject_cells(sds <= 0, sd_column, "must be above 0")
        sheet.reject_cells(np.abs(means) > MAX_ACCELERATION, mean_column, "is too large for an acceleration")
        features += [np.log(sds), means]

    codes, labels = sheet.parse_labels(column := sheet.find_column("activity"))
    keys = [fold_text(label).replace(" ", "_") for label in labels]
    activities = np.array([ACTIVITIES.index(key) if key in ACTIVITIES else -1 for key in keys] + [-1])[codes]
    sheet.reject_cells(activities < 0, column, f"is not one of {', '.join(ACTIVITIES)}")

    header = set(map(fold_text, sheet.names))
    subjects: Floats = np.full(len(sheet), float(subject))
    if "subject" in header:
        subjects = sheet.parse_required_numbers(column := sheet.find_column("subject"))
        sheet.reject_cells((subjects % 1 != 0) | (np.abs(subjects) > 1e15), column, "must be an integer")
    if "t" in header:
        times = sheet.parse_required_numbers(sheet.find_column("t"))
    else:
        times = pd.Series(activities).groupby([subjects, activities]).cumcount().to_numpy(np.float64)
    return Recordings(np.column_stack(features), activities, subjects.astype(np.int64), times)


def split_recordings(recordings: Recordings, subject: int, fit: str) -> tuple[Recordings, Recordings]:
    """Return the training and the held-out `recordings` for `subject`, where `fit` is "own" or "others"."""
    is_subject, is_early = recordings.subjects == subject, recordings.times < TRAINING_WINDOW_COUNT
    if fit == "own":
        return recordings[is_subject & is_early], recordings[is_subject & ~is_early]
    return recordings[~is_subject], recordings[is_subject]


def fit_daily(recordings: Recordings) -> dict[str, Any]:
    """Return the content of daily.json for `recordings`. No subject's model depends on its held-out windows."""
    round_values = np.vectorize(lambda value: float(f"{value:.4g}"))

    def fit_model(training: Recordings, folds: Any = None) -> dict[str, Any]:
        arguments = fit_sensors(training, folds=folds, transition=STAY_PROBABILITY, **NETWORK_ARGUMENTS)
        return {name: round_values(arguments[name]).tolist() for name in ("means", "covariances", *Calibration._fields)}

    subjects, models = np.unique(recordings.subjects).tolist(), {"all": fit_model(recordings)}
    for subject in subjects:
        folds = [split_recordings(recordings, other, "own") for other in subjects if other != subject]
        models[f"own {subject}"] = fit_model(split_recordings(recordings, subject, "own")[0], folds)
        models[f"others {subject}"] = fit_model(split_recordings(recordings, subject, "others")[0])
    return {"version": VERSION, "credit": CREDIT, "models": models}
