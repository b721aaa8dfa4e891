"""The cells that count as the true sources of a user's field."""

import numpy as np
lazy from scipy.ndimage import binary_dilation, label, maximum_filter

from ...core.arrays import Bools, Floats
from ...core.errors import InputError

_NEIGHBOURHOOD = np.ones((3, 3), bool)


def find_peak(matrix: Floats) -> int:
    """Return the flat index of the maximum of `matrix`. On a plateau, as from saturation, the most central one."""
    return _find_central_cell(matrix == matrix.max())


def find_peaks(matrix: Floats, count: int) -> list[int]:
    """Return the flat indices of the `count` highest local maxima of `matrix`. A plateau counts once.

    Raises `InputError` if there are fewer.
    """
    labels, label_count = label(matrix == maximum_filter(matrix, footprint=_NEIGHBOURHOOD), _NEIGHBOURHOOD)
    regions = (labels == index for index in range(1, label_count + 1))
    peaks = [_find_central_cell(region) for region in regions if _is_above_border(matrix, region)]
    if len(peaks) < count:
        raise InputError(f"sources={count} needs a field with at least {count} local maxima, but it has {len(peaks)}.")
    return sorted(peaks, key=lambda cell: -matrix.flat[cell])[:count]


def _is_above_border(matrix: Floats, region: Bools) -> bool:
    """False for a `region` of `matrix` that is only the interior of a larger plateau, such as the background."""
    return bool((matrix[binary_dilation(region, _NEIGHBOURHOOD) & ~region] < matrix[region][0]).all())


def _find_central_cell(region: Bools) -> int:
    cells = np.argwhere(region)
    row, column = cells[((cells - cells.mean(axis=0)) ** 2).sum(axis=1).argmin()]
    return int(row * len(region) + column)
