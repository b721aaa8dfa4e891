"""The arguments that GroupTesting-v0 and GroupTestingPlate-v0 share. Invalid ones raise `InputError`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...core.arrays import Floats
from ...core.errors import InputError
from ...core.validation import (
    check_choice,
    check_entries,
    check_integer,
    check_names,
    check_nonnegative,
    check_number,
    check_positive,
)
from ...objectives.stopping import Stopping
from .loss import Misclassification
from .model import Assay, PoolingModel

MAX_ASSAYS = 8
MAX_STEPS = 5000

People = int | Sequence[str]
Assays = Sequence[Mapping[str, Any]] | None
Penalties = float | Mapping[str, float]


def check_population(people: Any, prevalence: Any, limit: int, hint: str) -> tuple[tuple[str, ...], Floats]:
    """Return each person's name and prior. `people` lists names or counts them, and `prevalence` may be a scalar.

    More than `limit` people raise an error that ends with `hint`.
    """
    is_list = isinstance(people, list | tuple | np.ndarray)
    if (count := check_integer("people", len(people) if is_list else people)) > limit:
        raise InputError(f"people is {count:,}, and the limit is {limit:,}: {hint}.")
    names = check_names("people", people if is_list else None, [str(i + 1) for i in range(count)])
    if np.isscalar(prevalence):
        return names, np.full(count, check_number("prevalence", prevalence, 0, 1))
    priors = check_nonnegative("prevalence", prevalence, person=count)
    check_entries("prevalence", priors, priors <= 1, "must be at most 1")
    return names, priors


def build_assays(
    assays: Any, person_count: int, sensitivity: float, specificity: float, dilution: float, max_pool: int
) -> tuple[Assay, ...]:
    """Return an `Assay` per table in `assays`, or an unnamed one for None. The last four arguments are defaults."""
    rates = {"sensitivity": sensitivity, "specificity": specificity, "dilution": dilution}
    defaults = {"cost": 1.0, **rates, "max_pool": max_pool}
    if assays is None:
        return (_build_assay("", defaults, person_count),)
    if not isinstance(assays, list | tuple) or not all(isinstance(assay, Mapping) for assay in assays):
        raise InputError(f'assays must be a list of tables, such as [{{"name": "PCR", "cost": 1}}], not {assays!r}.')
    check_integer("The number of assays", len(assays), 1, MAX_ASSAYS)
    for key in (key for assay in assays for key in assay):
        check_choice("key of an assay", key, ["name", *defaults])
    raw_names = [assay.get("name", f"assay{index + 1}") for index, assay in enumerate(assays)]
    names = check_names("The assays' names", raw_names, raw_names)
    return tuple(_build_assay(name, defaults | dict(assays[index]), person_count) for index, name in enumerate(names))


def _build_assay(name: str, values: Mapping[str, Any], person_count: int) -> Assay:
    prefix = name and f"{name}: "
    rates = {key: check_number(prefix + key, values[key], 0, 1) for key in ("sensitivity", "specificity", "dilution")}
    if (total := rates["sensitivity"] + rates["specificity"]) <= 1:
        raise InputError(f"{prefix}sensitivity and specificity must sum to more than 1 to beat a guess, not {total:g}.")
    max_pool = min(check_integer(prefix + "max_pool", values["max_pool"]), person_count)
    return Assay(name=name, cost=check_number(prefix + "cost", values["cost"], 0), max_pool=max_pool, **rates)


def build_objective(model: PoolingModel, penalty: Any) -> Stopping:
    """Return the objective for `model`. `penalty` is a number, or a table with "missed" and "false_alarm"."""
    keys = ("missed", "false_alarm")
    if isinstance(penalty, Mapping) and set(penalty) == set(keys):
        missed, false_alarm = (check_positive(f"penalty {key}", penalty[key]) for key in keys)
    elif np.isscalar(penalty):
        missed = false_alarm = check_positive("penalty", penalty)
    else:
        raise InputError(f'penalty must be a number or like {{"missed": 500, "false_alarm": 50}}, not {penalty!r}.')
    return Stopping(horizon=model.max_steps, loss=Misclassification(model, missed, false_alarm))
