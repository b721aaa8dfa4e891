"""WBANDaily-v0: a body-area network fitted to recordings of daily activities."""

import json
from dataclasses import replace
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import cast

from numpy.typing import ArrayLike

from ...core.errors import InputError
from ...core.validation import check_choice, check_integer
from ...fitting import daily
from ...models.replay import Replay
from ...models.sensors import SensorNetwork
from ...problem import Problem
from .builder import build_wban

SUBJECT_COUNT = 8


def build_wban_daily(
    *,
    subject: int | None = None,
    fit: str | None = None,
    recordings: str | PathLike[str] | None = None,
    calibrated: bool | None = None,
    transition: ArrayLike = daily.STAY_PROBABILITY,
    prior: ArrayLike | None = None,
    costs: ArrayLike = 1.0,
    budget: int = 5,
    energy_weight: float = 0.02,
    distortion: str = "mse",
    estimator: str = "bayes",
    criterion: str | None = None,
    discount: float | None = None,
    horizon: int | None = None,
) -> Problem:
    """Return the problem of tracking 19 activities with 5 body-worn units, replaying `recordings` if that is a path.

    docs/envs/wban-daily.md defines the arguments. Invalid ones raise `InputError`.
    """
    if subject is not None:
        subject = check_integer("subject", subject, 1, SUBJECT_COUNT)
        fit = check_choice("fit", "own" if fit is None else fit, ("own", "others"))
    elif fit is not None:
        raise InputError(f"fit={fit!r} selects a subject's training data, so give subject (1 to {SUBJECT_COUNT}).")
    models = json.loads((files(__package__) / "daily.json").read_text(encoding="utf-8"))["models"]
    parameters = models["all" if subject is None else f"{fit} {subject}"]
    if calibrated is None:  # Gaussian samples match the model, and recorded windows do not
        calibrated = recordings is not None and estimator != "kalman"
    if not isinstance(calibrated, bool):
        raise InputError(f"calibrated must be true or false, not {calibrated!r}.")
    if calibrated and estimator == "kalman":
        raise InputError("calibrated=true applies to the Bayes filter only. Omit it with estimator='kalman'.")
    if not calibrated:
        parameters = {name: parameters[name] for name in ("means", "covariances")}
    problem = build_wban(
        **daily.NETWORK_ARGUMENTS,
        **parameters,
        transition=transition,
        prior=prior,
        costs=costs,
        budget=budget,
        energy_weight=energy_weight,
        distortion=distortion,
        estimator=estimator,
        criterion=criterion,
        discount=discount,
        horizon=horizon,
    )
    if recordings is None:
        return problem
    windows = daily.read_recordings(recordings, subject or 1)
    if subject is not None and not len(windows := daily.split_recordings(windows, subject, str(fit))[1]):
        hint = f" with t of {daily.TRAINING_WINDOW_COUNT} or more, which is what its own model holds out" * (
            fit == "own"
        )
        raise InputError(f"{recordings} has no window of subject {subject}{hint}.")
    replay = Replay(cast(SensorNetwork, problem.true_model or problem.model), windows)
    resolved_arguments = {"recordings": str(Path(recordings).resolve()), "calibrated": calibrated}  # stored by runs
    return replace(problem, true_model=replay, arguments=resolved_arguments)
