"""Noisy channels from L labels to outcomes, as models whose hypotheses are labels and experiments S settings."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.arrays import Floats
from ..models.base import Model
from ..models.table import Table
lazy from ..models.gaussian import Gaussian


def build_discrete_channel(table: Floats, outcomes: Sequence[str]) -> Model:
    """Return the channel with the (S, L, Y) probabilities `table` and the Y names `outcomes`."""
    return Table(likelihoods=table, outcomes=tuple(outcomes), **_make_placeholder_fields(table))


def build_binary_channel(probabilities: Floats, outcomes: Sequence[str]) -> Model:
    """Return the channel with the (S, L) `probabilities` of the second of two `outcomes`."""
    return build_discrete_channel(np.stack([1 - probabilities, probabilities], axis=-1), outcomes)


def build_gaussian_channel(means: Floats, sds: Floats) -> Model:
    """Return the channel with Gaussian outcomes of (S, L) `means` and standard deviations `sds`."""
    return Gaussian(means=means, sds=sds, **_make_placeholder_fields(means))


def _make_placeholder_fields(parameters: Floats) -> dict[str, Any]:
    k, m = parameters.shape[:2]
    return {"hypotheses": ("",) * m, "experiments": ("",) * k, "prior": np.full(m, 1 / m), "costs": np.ones(k)}
