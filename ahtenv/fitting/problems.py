"""Fitting a problem file to a dataset, with its cross-validated accuracy, calibration and cost."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..core.arrays import Floats, Ints
from ..core.errors import InputError
from ..core.validation import (
    check_choice,
    check_integer,
    check_nonnegative,
    check_number,
    check_positive,
)
from .dataset import Dataset
from .estimates import MIN_TEMPERING
from .fitters import Fitter, StoppingFitter, TrackingFitter
from .folds import assign_folds
from .forests import FORESTS, MAX_TABLE_SIZE
from .penalty import suggest_penalty
from .predictions import Predictions
from .selection import Candidate, select_candidate

MODELS = ("auto", "naive-bayes", "mixture")
MIN_MIXTURE_ROWS = 50  # for "auto"


class Fit(NamedTuple):
    """The result of `fit_problem`. Each fold's predictions come from a model that only the other folds chose."""

    content: dict[str, Any]  # of the problem file
    model: str  # "naive-bayes" or "mixture"
    tempering: float
    penalty: float  # the file's
    suggested_penalty: float
    costs: Floats  # of the tests, with 0 for a known fact
    fold_indices: Ints  # (n,)
    held_out_rows: list[Ints]  # of each fold that was run
    validation: Predictions  # with every test; for timed rows, with the most informative one at each step
    tradeoffs: dict[float, Predictions]  # of the policy, by ascending penalty


def fit_problem(
    dataset: Dataset,
    costs: Sequence[float] | None = None,
    repeatable: Sequence[str] = (),
    smoothing: float = 1.0,
    tempering: float | None = None,
    penalty: float | None = None,
    folds: int = 10,
    shared_costs: Mapping[str, Mapping[str, Any]] | None = None,
    model: str = "auto",
    known: Sequence[str] = (),
) -> Fit:
    """Fit AHTStopping-v0 to `dataset`, or Tracking-v0 if it has a time column. Raises `InputError` for a bad option.

    `costs` has one entry per test, tests outside `repeatable` are once-only, and `smoothing` is added to each count.
    The `known` tests are free and come first. Cross-validation in `folds` folds selects the `model` if that is "auto",
    and `tempering` and `penalty` where they are None. `shared_costs` is the env's argument.
    """
    names, is_timed = [test.name for test in dataset.tests], bool(dataset.layout.time)
    if shared_costs and is_timed:
        raise InputError("A group's cost is paid once for each case, so timed rows cannot have one. Remove group_cost.")
    if known and is_timed:
        raise InputError("--known marks what is seen once before a case's tests, so timed rows cannot have it.")
    repeatable_indices = {dataset.find_test_index(name) for name in repeatable}
    known_indices = sorted({dataset.find_test_index(name) for name in known})
    if conflicts := repeatable_indices.intersection(known_indices):
        raise InputError(f"{names[min(conflicts)]!r} cannot be both --known and --repeatable.")
    test_costs = check_nonnegative("costs", [1.0] * len(names) if costs is None else costs, test=len(names))
    test_costs[known_indices] = 0
    fitter = (TrackingFitter if is_timed else StoppingFitter)(
        dataset,
        assign_folds(dataset.cases, check_integer("folds", folds, 2, 100)),
        test_costs,
        [index for index in range(len(names)) if index not in repeatable_indices],
        known_indices,
        check_number("smoothing", smoothing, 0),
        shared_costs or {},
    )
    penalty = None if penalty is None else check_positive("penalty", penalty)
    tempering = None if tempering is None else check_number("tempering", tempering, MIN_TEMPERING, 1)
    bases, penalties = _list_models(dataset, model, len(fitter.once)), fitter.list_penalties()
    all_folds, suggested = range(fitter.fold_count), None
    if penalty is None:  # a pilot model sets the objective by which all models are then compared
        penalty = suggested = _suggest_pilot_penalty(fitter, bases[0], tempering)
    candidate, *fold_candidates = (
        _select_excluding_fold(fitter, fold, bases, tempering, penalty) for fold in (None, *all_folds)
    )
    tradeoffs = _compute_tradeoffs(fitter, fold_candidates, sorted({*penalties, penalty}))
    return Fit(
        fitter.build_content(candidate, penalty),
        "mixture" if candidate.is_mixture else "naive-bayes",
        candidate.tempering,
        penalty,
        suggested or suggest_penalty({each: tradeoffs[each] for each in penalties}, dataset.class_sizes),
        test_costs,
        fitter.fold_indices,
        fitter.held_out_rows,
        Predictions.from_parts(list(map(fitter.predict_at_zero_cost, fold_candidates, all_folds, strict=True))),
        tradeoffs,
    )


def _list_models(dataset: Dataset, model: str, once_count: int) -> list[Candidate]:
    """Return the uncalibrated models that the option `model` allows for `dataset`. The first is the default."""
    if check_choice("model", model, MODELS) == "naive-bayes":
        return [Candidate()]
    mixtures = list(map(Candidate, FORESTS))
    if dataset.layout.time:
        mixtures[0] = Candidate(confusion=0.01)
    min_size = 4 * len(dataset.classes) * sum(len(test.outcomes) for test in dataset.tests)
    if model == "mixture":
        if min_size > MAX_TABLE_SIZE:
            raise InputError(f"A mixture allows {MAX_TABLE_SIZE // 4:,} classes × outcomes, not {min_size // 4:,}.")
        return mixtures
    is_dependent = once_count > 1 or dataset.layout.time
    is_eligible = is_dependent and dataset.class_sizes.sum() >= MIN_MIXTURE_ROWS and min_size <= MAX_TABLE_SIZE
    return [*mixtures, Candidate()] if is_eligible else [Candidate()]


def _select_excluding_fold(
    fitter: Fitter, excluded_fold: int | None, bases: list[Candidate], tempering: float | None, penalty: float
) -> Candidate:
    """Return `select_candidate` on every fold but `excluded_fold`."""
    folds = [fold for fold in range(fitter.fold_count) if fold != excluded_fold]

    def predict(candidate: Candidate) -> Predictions:
        return Predictions.from_parts([fitter.predict_fold(candidate, fold, [penalty])[0] for fold in folds])

    return select_candidate(bases, tempering, predict, penalty)


def _suggest_pilot_penalty(fitter: Fitter, base: Candidate, tempering: float | None) -> float:
    """Return the suggested penalty for `base`, once it is calibrated at a first suggestion."""

    def suggest_candidate_penalty(candidate: Candidate) -> float:
        tradeoffs = _compute_tradeoffs(fitter, [candidate] * fitter.fold_count, fitter.list_penalties())
        return suggest_penalty(tradeoffs, fitter.dataset.class_sizes)

    first_penalty = suggest_candidate_penalty(base._replace(tempering=tempering or 1.0))
    return suggest_candidate_penalty(_select_excluding_fold(fitter, None, [base], tempering, first_penalty))


def _compute_tradeoffs(fitter: Fitter, candidates: list[Candidate], penalties: list[float]) -> dict[float, Predictions]:
    """Return the predictions at each of `penalties`, with one of `candidates` for each fold."""
    by_fold = [fitter.predict_fold(candidate, fold, penalties) for fold, candidate in enumerate(candidates)]
    return dict(zip(penalties, map(Predictions.from_parts, zip(*by_fold, strict=True)), strict=True))
