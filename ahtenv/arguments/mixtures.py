"""The argument `components`, which makes each hypothesis a mixture. The other arguments stay those of the classes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..core.arrays import Floats
from ..core.components import check_components, list_component_names
from ..core.errors import InputError
from ..models.base import Model
from ..models.codecs import TextCodec
from ..models.mixture import Mixture
from .tables import Cuts, Names, Outcomes, build_model, build_prior, build_table

Components = Sequence[Sequence[float]] | None


def build_class_model(
    components: Components,
    likelihoods: Any,
    means: Any,
    sds: Any,
    prior: Any,
    hypotheses: Names,
    experiments: Names,
    outcomes: Outcomes,
    cuts: Cuts,
) -> tuple[Model, TextCodec]:
    """Return `build_model` of these arguments, or with `components` a mixture. Raises `InputError`."""
    if components is None:
        return build_model(likelihoods, means, sds, prior, hypotheses, experiments, outcomes, cuts)
    if likelihoods is None or means is not None or sds is not None:
        raise InputError("components needs likelihoods, with a row for each component, and no means or sds.")
    return _build_mixture(components, likelihoods, prior, hypotheses, experiments, outcomes, cuts)


def _build_mixture(
    components: Any, likelihoods: Any, prior: Any, hypotheses: Names, experiments: Names, outcomes: Outcomes, cuts: Cuts
) -> tuple[Mixture, TextCodec]:
    """Return a mixture with unit costs, and its codec. `likelihoods` has a row for each component, class by class."""
    classes, weights = check_components(components, hypotheses)
    table, codec = build_table(likelihoods, None, None, experiments, outcomes, cuts)
    sizes, names = [len(row) for row in weights], list_component_names(classes, weights)
    if len(table.hypotheses) != len(names):
        raise InputError(f"likelihoods has {len(table.hypotheses)} rows for each test, and components {len(names)}.")
    labels, firsts = np.arange(len(classes)).repeat(sizes), np.cumsum([0, *sizes[:-1]])
    order = np.append(firsts, np.delete(np.arange(len(names)), firsts))
    model = Mixture(
        likelihoods=np.ascontiguousarray(table.likelihoods[:, order]),
        outcomes=table.outcomes,
        hypotheses=(*classes, *(names[index] for index in order[len(classes) :])),
        experiments=table.experiments,
        prior=(build_prior(prior, len(classes))[labels] * np.concatenate(weights))[order],
        costs=table.costs,
        component_classes=labels[order],
    )
    return model, replace(codec, model=model)


def expand_rows(model: Model, matrix: Floats) -> Floats:
    """Return `matrix`, which has a row for each of `model.class_names`, with one for each hypothesis."""
    return matrix if model.class_masks is None else matrix[model.class_masks.argmax(axis=0)]


def expand_transition(model: Mixture, components: Any, transition: Floats, persistence: float) -> Floats:
    """Return the chain on the `components` of `model`, from the `transition` matrix of its classes.

    While the class stays the same, so does the component with probability `persistence`. Otherwise it is drawn anew.
    """
    labels, weights = model.component_classes, np.empty(len(model.hypotheses))
    for mask, row in zip(model.class_masks, check_components(components, None)[1], strict=True):
        weights[mask] = row
    stays = persistence * np.diag(transition)
    return (transition - np.diag(stays))[labels][:, labels] * weights + np.diag(stays[labels])
