"""NoisySearch-v0: search with measurement-dependent noise (Javidi's tutorial, section V)."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...arguments.channels import build_binary_channel, build_gaussian_channel
from ...arguments.objectives import build_stopping
from ...arguments.sets import build_membership_matrix, format_set
from ...arguments.tables import build_prior, warn_indistinguishable
from ...core.arrays import Floats
from ...core.errors import InputError
from ...core.validation import check_choice, check_integer, check_names, check_nonnegative, check_number
from ...models.base import Model
from ...models.labellings import MatrixLabelling
from ...problem import Problem
from .codec import SearchCodec
from .model import SearchModel
from .regions import QUERY_TYPES, Regions

NOISE_DEFAULTS = {"linear": (0.1, 0.5), "constant": (0.1, 0.0), "gaussian": (0.1, 2.0)}  # (base, slope)


def build_noisy_search(
    *,
    bins: int = 64,
    queries: str | Sequence[Sequence[int]] = "sorted",
    noise: str | Callable[[float], float] | ArrayLike = "linear",
    base: float | None = None,
    slope: float | None = None,
    prior: ArrayLike | None = None,
    penalty: float = 1000.0,
    max_steps: int = 1000,
) -> Problem:
    """Locate a target in one of `bins` bins, with probes whose `noise` grows with their size."""
    objective = build_stopping(max_steps, penalty)
    bin_count = check_integer("bins", bins, 2, QUERY_TYPES["sorted"][1])
    regions = _build_regions(queries, bin_count)
    fractions = np.arange(1, bin_count // 2 + 1) / bin_count
    stored_arguments = {}
    if callable(noise):  # a run can store the function's values, but not the function
        noise = stored_arguments["noise"] = [check_number(f"noise({x})", noise(x), 0, 0.5) for x in fractions.tolist()]
    model = SearchModel(
        hypotheses=tuple(f"bin {i}" for i in range(bin_count)),
        experiments=tuple(regions.names),
        prior=build_prior(prior, bin_count, "bin"),
        costs=np.ones(len(regions.names)),
        labelling=regions.labelling,
        channel=_build_channel(noise, base, slope, fractions),
        settings=regions.sizes - 1,
        queries=queries if isinstance(queries, str) else "listed",
        subset_parameters=regions.subset_parameters,
    )
    if model.queries == "listed":
        warn_indistinguishable(model, regions.labelling.labels.astype(float))
    return Problem(model, objective, codec=SearchCodec(model), arguments=stored_arguments)


def _build_regions(queries: Any, bins: int) -> Regions:
    if isinstance(queries, str):
        build, max_bins = QUERY_TYPES[check_choice("queries", queries, QUERY_TYPES)]
        return build(check_integer(f"bins, with queries={queries!r},", bins, 2, max_bins))
    matrix = build_membership_matrix("queries", queries, bins)
    sizes = matrix.sum(axis=1)
    if sizes.max() > bins // 2:
        raise InputError(
            f"queries[{sizes.argmax()}] contains {sizes.max()} of the {bins} bins, but the limit is half. "
            "List its complement, which is an equivalent query with less noise."
        )
    names = [format_set("bin", np.flatnonzero(row)) for row in matrix]
    return Regions(MatrixLabelling(matrix), list(check_names("queries", names, names)), sizes)


def _build_channel(noise: Any, base: float | None, slope: float | None, fractions: Floats) -> Model:
    """Return a channel with one noise setting for each of `fractions`, the fraction of bins that a probe covers."""
    if isinstance(noise, str):
        default_base, default_slope = NOISE_DEFAULTS[check_choice("noise", noise, NOISE_DEFAULTS)]
        if noise == "constant" and slope:
            raise InputError(f"noise='constant' has no slope, but slope={slope!r}. Use noise='linear', or omit slope.")
        base = default_base if base is None else check_number("base", base, 0)
        levels = base + (default_slope if slope is None else check_number("slope", slope, 0)) * fractions
        if noise == "gaussian":
            sds = np.sqrt(np.column_stack([levels, levels]))
            check_number("The variance of a single bin, base + slope / bins,", levels[0], 1e-6, 1e6)
            return build_gaussian_channel(np.tile([0.0, 1.0], (len(fractions), 1)), sds)
    elif base is not None or slope is not None:
        raise InputError(f"base and slope require noise='linear', 'constant' or 'gaussian', not {noise!r}.")
    elif np.isscalar(noise):
        levels = np.full(len(fractions), check_number("noise", noise, 0))
    else:
        levels = check_nonnegative("noise", noise, size=len(fractions))
    if levels.max() > 0.5 + 1e-12 or levels.min() >= 0.5:
        raise InputError(
            f"With this noise, a probe of {levels.argmax() + 1} bin(s) has flip probability {levels.max():.4g}. "
            "It must be at most 0.5 for every size, and below 0.5 for at least one."
        )
    return build_binary_channel(np.column_stack([levels, 1 - levels]), ("no", "yes"))
