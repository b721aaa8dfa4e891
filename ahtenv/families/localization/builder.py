"""SourceLocalization-v0: find one or more sources on a grid of sensors, within a budget of samples."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from ...arguments.grids import Grid, MatrixSource, build_grid, check_square, get_stored_arguments
from ...core.arrays import Floats
from ...core.errors import InputError
from ...core.validation import MAX_STEPS, check_choice, check_entries, check_integer, check_number
from ...models.field_readings import FieldReadings
from ...objectives.budget import Budget
from ...problem import Problem
from .codec import SourceSetCodec
from .loss import MatchedDistance, SquaredDistance
from .model import SourceModel
from .peaks import find_peak, find_peaks
from .source_sets import SourceSetModel

# The height along one axis, at a distance in units of `width`. The slides' Laplacian decays with the L1 distance.
PROFILES = {"gaussian": lambda x: np.exp(-x * x / 2), "laplacian": lambda x: np.exp(-x)}
# By source count. The belief is exact, so it has C(size², sources) entries: at most 85,320 under these limits.
DEFAULT_SIZES = {2: 8, 3: 6, 4: 5}
MAX_SIZES = {2: 16, 3: 9, 4: 6}
ENTROPY_WEIGHT = 0.7  # see `Budget.entropy_weight`


def build_source_localization(
    *,
    size: int | None = None,
    sources: int = 1,
    budget: int | None = None,
    profile: str = "gaussian",
    width: float | None = None,
    levels: ArrayLike | None = None,
    noise: float | None = None,
    prior: MatrixSource | None = None,
    field: MatrixSource | None = None,
) -> Problem:
    """Locate one or more sources on a grid of sensors, with minimal squared error after `budget` noisy samples."""
    sources = check_integer("sources", sources, 1, max(MAX_SIZES))
    size = DEFAULT_SIZES.get(sources) if size is None and field is None else size
    grid = build_grid(size, field, levels, noise, relative_noise=0.4)
    size = grid.size
    horizon = 3 * size * sources if budget is None else check_integer("budget", budget, 1, MAX_STEPS)
    width = size / 5 if width is None else check_number("width", width, 1e-3, 1e6)
    falloff = PROFILES[check_choice("profile", profile, PROFILES)](np.arange(size) / width)
    falloff[falloff < 1e-50] = 0  # arithmetic on subnormal products would be slow
    weights = None if prior is None else check_square("prior", prior, size)
    cell_prior = _normalise_prior(np.ones((size, size)) if weights is None else weights)
    if sources == 1:
        problem = _build_single_source(grid, falloff, cell_prior, horizon)
    else:
        problem = _build_source_set(grid, falloff, cell_prior, horizon, sources)
    return replace(problem, arguments=get_stored_arguments(field=grid.matrix, prior=weights))


def _build_single_source(grid: Grid, falloff: Floats, cell_prior: Floats, horizon: int) -> Problem:
    grid_fields = grid.get_model_fields()
    model = SourceModel(falloff=falloff, hypotheses=grid_fields["experiments"], prior=cell_prior, **grid_fields)
    world = None if grid.matrix is None else grid.build_world(model, find_peak(grid.matrix))
    objective = Budget(horizon=horizon, loss=SquaredDistance(grid.size), entropy_weight=ENTROPY_WEIGHT)
    return Problem(model, objective, context=FieldReadings(model=model), true_model=world)


def _build_source_set(grid: Grid, falloff: Floats, cell_prior: Floats, horizon: int, sources: int) -> Problem:
    if not 3 <= grid.size <= MAX_SIZES[sources]:
        raise InputError(
            f"With sources={sources}, size must be from 3 to {MAX_SIZES[sources]}, not {grid.size}. "
            "The belief has an entry for every set of cells."
        )
    model = SourceSetModel.from_cell_prior(cell_prior, sources, falloff=falloff, **grid.get_model_fields())
    world = None
    if grid.matrix is not None:
        world = grid.build_world(model, model.find_hypothesis(find_peaks(grid.matrix, sources)))
    objective = Budget(horizon=horizon, loss=MatchedDistance(model), entropy_weight=ENTROPY_WEIGHT)
    return Problem(model, objective, context=FieldReadings(model=model), codec=SourceSetCodec(model), true_model=world)


def _normalise_prior(weights: Floats) -> Floats:
    check_entries("prior", weights, weights >= 0, "cannot be negative")
    if not weights.any():
        raise InputError("prior must have a positive entry, but all entries are 0.")
    return weights.ravel() / weights.sum()
