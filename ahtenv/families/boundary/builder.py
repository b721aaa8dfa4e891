"""BoundaryDetection-v0: estimate a two-level field, within a budget of samples."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...arguments.grids import MAX_SIZE, MatrixSource, build_grid, get_stored_arguments, load_matrix
from ...arguments.tables import Names, build_prior
from ...core.arrays import Bools
from ...core.errors import InputError
from ...core.validation import MAX_STEPS, check_array, check_entries, check_integer, check_names, check_size
from ...models.field_readings import FieldReadings
from ...objectives.budget import Budget
from ...problem import Problem
from .codec import BoundaryCodec
from .loss import FieldError
from .model import BoundaryModel

DEFAULT_ANGLES, DEFAULT_OFFSETS = 24, 10


def build_boundary_detection(
    *,
    size: int | None = None,
    budget: int = 16,
    angles: int | None = None,
    offsets: int | None = None,
    masks: MatrixSource | Sequence[MatrixSource] | None = None,
    hypotheses: Names = None,
    prior: ArrayLike | None = None,
    levels: ArrayLike | None = None,
    noise: float | None = None,
    field: MatrixSource | None = None,
) -> Problem:
    """Estimate a two-level field, with minimal mean-square error after `budget` noisy samples."""
    horizon = check_integer("budget", budget, 1, MAX_STEPS)
    if masks is None:
        grid = build_grid(size, field, levels, noise, relative_noise=0.5)
        angles = DEFAULT_ANGLES if angles is None else check_integer("angles", angles)
        offsets = DEFAULT_OFFSETS if offsets is None else check_integer("offsets", offsets)
        mask_stack, names = build_half_planes(grid.size, angles, offsets)
    elif angles is None and offsets is None:
        mask_stack = _load_masks(masks)
        if size not in (None, side := mask_stack.shape[1]):
            raise InputError(f"The masks are {side} × {side}, but size is {size!r}. Omit size.")
        grid = build_grid(side, field, levels, noise, relative_noise=0.5)
        names = [f"mask {index}" for index in range(len(mask_stack))]
    else:
        raise InputError("Pass either masks, or angles and offsets for straight lines, not both.")
    if (count := len(mask_stack)) < 2:
        raise InputError(f"masks, or angles and offsets, must define at least two boundaries, not {count}.")

    model = BoundaryModel(
        masks=mask_stack.reshape(count, -1),
        hypotheses=check_names("hypotheses", hypotheses, names),
        prior=build_prior(prior, count, "mask"),
        **grid.get_model_fields(),
    )
    world = None if grid.matrix is None else grid.build_world(model, model.find_nearest_hypothesis(grid.matrix))
    objective = Budget(horizon=horizon, loss=FieldError(model, world or model))
    arguments = get_stored_arguments(field=grid.matrix, masks=None if masks is None else mask_stack.astype(np.int8))
    context, codec = FieldReadings(model=model), BoundaryCodec(model)
    return Problem(model, objective, context=context, codec=codec, true_model=world, arguments=arguments)


def build_half_planes(size: int, angles: int, offsets: int) -> tuple[Bools, list[str]]:
    """Return the distinct (M, `size`, `size`) half-plane masks, and their names.

    The high side faces each of `angles` directions, anticlockwise from the right. In each direction,
    `offsets` lines cut the square into strips of equal width.
    """
    check_size("The family of lines (angles × offsets × sensors)", angles, offsets, size * size)
    y, x = np.indices((size, size)) - (size - 1) / 2
    lines: dict[bytes, tuple[Bools, str]] = {}
    for angle in np.arange(angles) * 2 * np.pi / angles:
        projection = x * np.cos(angle) - y * np.sin(angle)
        max_projection = size / 2 * (abs(np.cos(angle)) + abs(np.sin(angle)))
        for offset in max_projection * (2 * np.arange(1, offsets + 1) - offsets - 1) / (offsets + 1):
            if (mask := projection > offset + 1e-9).any() and not mask.all():
                lines.setdefault(mask.tobytes(), (mask, f"{np.degrees(angle):.7g}° at {offset:+.5g}"))
    return np.array([mask for mask, _ in lines.values()]), [name for _, name in lines.values()]


def _load_masks(source: Any) -> Bools:
    """Return (M, size, size) masks from `source`: an array, a list of arrays or files, or a file of stacked grids."""
    if isinstance(source, str | PathLike):
        stack = load_matrix(source)
        if len(stack) % (side := stack.shape[1]):
            raise InputError(
                f"{source} must contain vertically stacked square masks, but its {len(stack)} rows are not a "
                f"multiple of its {side} columns."
            )
        source = stack.reshape(-1, side, side)
    elif isinstance(source, list | tuple):
        source = [load_matrix(mask) for mask in source]
    masks = check_array("masks", source, mask=None, row=None, column=None)
    if masks.shape[1] != masks.shape[2]:
        raise InputError(f"masks must be square, but have {masks.shape[1]} rows and {masks.shape[2]} columns.")
    check_integer("The side of the masks", masks.shape[1], 2, MAX_SIZE)
    check_entries("masks", masks, (masks == 0) | (masks == 1), "must be 0 (low) or 1 (high)")
    return masks == 1
