"""The arguments that the sensor field families share."""

from os import PathLike
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..core.arrays import Floats
from ..core.errors import InputError
from ..core.validation import check_array, check_integer, check_number
from ..models.field import FieldModel, FixedField
lazy from ..io.sheet_files import read_matrix

MAX_SIZE = 256
MAX_MAGNITUDE = 1e100  # of a level or of the noise, so that its square does not overflow

MatrixSource = ArrayLike | str | PathLike[str]  # a matrix, or the path of a file that contains one


class Grid(NamedTuple):
    """The validated arguments of a sensor grid."""

    size: int
    levels: tuple[float, float]
    sd: float
    matrix: Floats | None  # the `field` argument, if any

    def get_model_fields(self) -> dict[str, Any]:
        """Return the `FieldModel` keyword arguments that depend only on the grid."""
        sensors = tuple(f"r{row}c{column}" for row in range(self.size) for column in range(self.size))
        common = {"size": self.size, "levels": self.levels, "sd": self.sd}
        return common | {"experiments": sensors, "costs": np.ones(len(sensors))}

    def build_world(self, model: FieldModel, hypothesis: int) -> FixedField:
        """Return the world whose field is `matrix`, and in which `hypothesis` of `model` counts as true."""
        assert self.matrix is not None
        names = {"experiments": model.experiments, "hypotheses": model.hypotheses}
        return FixedField(sd=self.sd, matrix=self.matrix, hypothesis=hypothesis, **names)


def build_grid(size: Any, field: Any, levels: Any, noise: Any, relative_noise: float) -> Grid:
    """Return the grid. `size` and `levels` default to those of `field`, and `noise` to `relative_noise` × contrast."""
    side = None if size is None else check_integer("size", size, 2, MAX_SIZE)
    matrix = None if field is None else check_square("field", field, side)
    side = len(matrix) if matrix is not None else side or 16
    if levels is None:
        levels = (0, 1) if matrix is None else (matrix.min(), matrix.max())
        if levels[0] == levels[1]:
            raise InputError(f"field is the same everywhere ({levels[0]:g}), so levels=[low, high] is required.")
    pair = check_array("levels", levels, level=2).tolist()
    low, high = (check_number("Each of the levels", level, -MAX_MAGNITUDE, MAX_MAGNITUDE) for level in pair)
    if high - low < 1 / MAX_MAGNITUDE:
        raise InputError(f"levels must be [low, high] with low below high, not {pair}.")
    sd = relative_noise * (high - low) if noise is None else check_number("noise", noise, 0, MAX_MAGNITUDE)
    return Grid(side, (low, high), sd, matrix)


def load_matrix(source: Any) -> Any:
    """Return the matrix in the file `source`, or `source` itself if it is not a path."""
    if not isinstance(source, str | PathLike):
        return source
    # A square matrix with one extra row or column may have a header of column or row indices.
    matrix = read_matrix(source, max_width=MAX_SIZE + 2)
    row_count, column_count = matrix.shape
    if row_count % column_count == 1 and _is_index_header(matrix[0]):
        return matrix[1:]
    return matrix[:, 1:] if column_count == row_count + 1 and _is_index_header(matrix[:, 0]) else matrix


def _is_index_header(values: Floats) -> bool:
    return values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def get_stored_arguments(**tables: Any) -> dict[str, Any]:
    """Return the `tables` that are not None. A run stores their values, so it does not depend on their files."""
    return {name: table for name, table in tables.items() if table is not None}


def check_square(name: str, source: Any, size: int | None) -> Floats:
    """Return the argument `name` from `source` as a square matrix, of side `size` if set, or raise `InputError`."""
    matrix = check_array(name, load_matrix(source), row=None, column=None)
    row_count, column_count = matrix.shape
    if row_count != column_count or size not in (None, row_count):
        expected = "square" if size is None else f"{size} × {size} to match size"
        raise InputError(f"{name} must be {expected}, but has {row_count} rows and {column_count} columns.")
    check_integer(f"The size of {name}", row_count, 2, MAX_SIZE)
    return matrix
