"""The arguments that define a model by a table of likelihoods or by Gaussian means."""

import warnings
from collections.abc import Sequence, Sized
from typing import Any

import numpy as np

from ..core.arrays import Floats
from ..core.errors import InputError
from ..core.validation import (
    check_array,
    check_broadcast,
    check_distribution,
    check_entries,
    check_integer,
    check_names,
    check_nonnegative,
    check_size,
    find_name_index,
)
from ..models.base import Model
from ..models.codecs import TextCodec
from ..models.table import Table
lazy from ..models.gaussian import Gaussian

Names = Sequence[str] | None
Outcomes = Sequence[str] | Sequence[Sequence[str]] | None
Cuts = Sequence[Sequence[float]] | None

# P(y = 1 | experiment, hypothesis) in the "Additional Queries" example of Mitra's slides.
_PROBABILITIES = np.array([[0.2, 0.8, 0.2], [0.2, 0.2, 0.8], [0.2, 1e-7, 0.2], [0.2, 0.2, 1e-7]])
DEFAULT_LIKELIHOODS = np.stack([1 - _PROBABILITIES, _PROBABILITIES], axis=-1)


def build_model(
    likelihoods: Any,
    means: Any,
    sds: Any,
    prior: Any,
    hypotheses: Names,
    experiments: Names,
    outcomes: Outcomes,
    cuts: Cuts = None,
) -> tuple[Model, TextCodec]:
    """Return a model with unit costs, and its codec: a `Table` of `likelihoods`, or a `Gaussian` of `means` and `sds`.

    `outcomes` is one list of names, or one list per experiment, of any lengths. Raises `InputError` for invalid input.
    """
    model: Model
    if means is None and sds is None:
        table = DEFAULT_LIKELIHOODS if likelihoods is None else likelihoods
        model, codec = build_table(table, prior, hypotheses, experiments, outcomes, cuts)
        warn_indistinguishable(model, model.likelihoods)
        return model, codec

    if means is None or likelihoods is not None or outcomes is not None or cuts is not None:
        raise InputError("Give either likelihoods (and outcomes), or means (and sds) for Gaussian outcomes.")
    means = check_array("means", means, experiment=None, hypothesis=None)
    sds = check_broadcast("sds", 1.0 if sds is None else sds, experiment=means.shape[0], hypothesis=means.shape[1])
    check_entries("sds", sds, sds > 0, "must be above 0")
    check_size("The quadrature table for means", *means.shape, 8)
    model = Gaussian(means=means, sds=sds, **_build_common_fields(means, prior, hypotheses, experiments))
    warn_indistinguishable(model, np.stack([means, sds], axis=-1))
    return model, TextCodec(model)


def build_table(
    likelihoods: Any, prior: Any, hypotheses: Names, experiments: Names, outcomes: Outcomes, cuts: Cuts
) -> tuple[Table, TextCodec]:
    """Return the `Table` form of `build_model`, without a warning about indistinguishable hypotheses."""
    if outcome_lists := _check_outcome_lists(outcomes):
        likelihoods = _pad_likelihoods(likelihoods, outcome_lists)
    table = check_distribution("likelihoods", likelihoods, experiment=None, hypothesis=None, outcome=None)
    names = check_names("outcomes", None if outcome_lists else outcomes, [str(y) for y in range(table.shape[2])])
    model = Table(likelihoods=table, outcomes=names, **_build_common_fields(table, prior, hypotheses, experiments))
    bounds = () if cuts is None else _check_cuts(cuts, model.experiments, outcome_lists or (names,) * len(table))
    return model, TextCodec(model, outcome_lists, bounds)


def build_prior(prior: Any, count: int, axis: str = "hypothesis") -> Floats:
    """Return the validated (`count`,) `prior`, uniform if None. `axis` is the term for a hypothesis in errors."""
    return np.full(count, 1 / count) if prior is None else check_distribution("prior", prior, **{axis: count})


def build_costs(costs: Any, count: int) -> Floats:
    """Return (`count`,) non-negative costs. `costs` is one number, or one per experiment."""
    return check_nonnegative("costs", check_broadcast("costs", costs, experiment=count), experiment=count)


def find_index(kind: str, key: Any, names: Sequence[str]) -> int:
    """Return the index in `names` of `key`, a name or an index. Raises an `InputError` that mentions `kind`."""
    if isinstance(key, str):
        return find_name_index(kind, key, names)
    return check_integer(f"The index of the {kind}", key, 0, len(names) - 1)


def warn_indistinguishable(model: Model, parameters: Floats) -> None:
    """Warn about hypotheses of `model` whose (K, M, ...) `parameters` agree for every experiment."""
    groups: dict[bytes, list[str]] = {}
    for i in np.flatnonzero(model.support):
        mantissas, exponents = np.frexp(parameters[:, i] + 0.0)
        groups.setdefault(mantissas.round(12).tobytes() + exponents.tobytes(), []).append(model.hypotheses[i])
    if duplicates := [" and ".join(map(repr, names)) for names in groups.values() if len(names) > 1]:
        warnings.warn(f"No experiment separates the hypotheses {'; nor '.join(duplicates)}.", stacklevel=2)


def _check_outcome_lists(outcomes: Any) -> tuple[tuple[str, ...], ...]:
    """Return the outcome names of each experiment, or () unless `outcomes` is a list of lists."""
    if not isinstance(outcomes, list | tuple) or not all(isinstance(names, list | tuple) for names in outcomes):
        return ()
    return tuple(check_names(f"outcomes[{a}]", names, names) for a, names in enumerate(outcomes))


def _pad_likelihoods(likelihoods: Any, outcomes: Sequence[Sequence[str]]) -> Floats:
    """Return the ragged `likelihoods` as (K, M, Y), padded with outcomes of probability 0."""
    _check_length("likelihoods", likelihoods, len(outcomes))
    m = len(check_array("likelihoods[0]", likelihoods[0], hypothesis=None, outcome=None))
    shape = len(outcomes), m, max(map(len, outcomes))
    check_size("likelihoods", *shape)
    table = np.zeros(shape)
    for a, names in enumerate(outcomes):
        table[a, :, : len(names)] = check_array(f"likelihoods[{a}]", likelihoods[a], hypothesis=m, outcome=len(names))
    return table


def _check_cuts(cuts: Any, experiments: Sequence[str], outcomes: Sequence[Sized]) -> tuple[tuple[float, ...], ...]:
    """Return the `cuts` of each experiment: none, or increasing numbers that define one interval per outcome."""
    _check_length("cuts", cuts, len(experiments))
    result = []
    for experiment, values, names in zip(experiments, cuts, outcomes, strict=True):
        name = f"experiments.{experiment}.cuts"
        bounds = np.empty(0) if isinstance(values, list | tuple) and not values else check_array(name, values, cut=None)
        check_entries(name, bounds, np.diff(bounds, prepend=-np.inf) > 0, "must be above the previous cut")
        if len(bounds) >= len(names):
            raise InputError(f"{name} make {len(bounds) + 1} ranges, but there are only {len(names)} outcomes.")
        result.append(tuple(bounds.tolist()))
    return tuple(result)


def _check_length(name: str, value: Any, experiment_count: int) -> None:
    if not isinstance(value, list | tuple | np.ndarray) or len(value) != experiment_count:
        raise InputError(f"{name} must be a list with one entry for each of the {experiment_count} experiments.")


def _build_common_fields(table: Floats, prior: Any, hypotheses: Names, experiments: Names) -> dict[str, Any]:
    k, m = table.shape[:2]
    if m < 2:
        raise InputError(f"There must be at least two hypotheses, not {m}. Index tables as [experiment][hypothesis].")
    return {
        "hypotheses": check_names("hypotheses", hypotheses, [f"h{i}" for i in range(m)]),
        "experiments": check_names("experiments", experiments, [f"u{a + 1}" for a in range(k)]),
        "prior": build_prior(prior, m),
        "costs": np.ones(k),
    }
