"""Tables of functions of the offset between the agent and the source.

On a grid of side n, a table has (2n − 1)² entries, with the zero offset in the middle. The values for all sources,
seen from one cell, are an n × n window of it.
"""

import numpy as np

from ...core.arrays import Floats, Ints, compile_kernel, compile_reordering_kernel


def make_offsets(size: int) -> Ints:
    """Return the (2, (2 `size` − 1)²) row and column offset of each entry of a table."""
    return np.indices((2 * size - 1, 2 * size - 1)).reshape(2, -1) - (size - 1)


@compile_kernel
def gather_windows(tables: Floats, size: int, cells: Ints, table_indices: Ints) -> Floats:
    """Return (n, M) the entry for every source in each of the (n,) `table_indices`, seen from the (n,) `cells`."""
    result, width = np.empty((len(cells), size * size)), 2 * size - 1
    for index in range(len(cells)):
        window = tables[table_indices[index], _get_window_start(size, cells[index]) :]
        for row in range(size):
            source, target = window[row * width :], result[index, row * size :]
            for column in range(size):
                target[column] = source[column]
    return result


@compile_reordering_kernel
def sum_windows(tables: Floats, size: int, cells: Ints, weights: Floats) -> Floats:
    """Return (T, n, 4) the T finite `tables` seen from the (n, 4) `cells`, summed with the (n, M) `weights`."""
    result, width = np.empty((len(tables), *cells.shape)), 2 * size - 1
    padded = np.zeros((size - 1) * width + size)  # with the tables' row stride, so that each sum is one long loop
    for index in range(len(cells)):
        for row in range(size):
            source, target = weights[index, row * size :], padded[row * width :]
            for column in range(size):
                target[column] = source[column]
        for table in range(len(tables)):  # one loop serves all four cells, so each weight is loaded once
            a = tables[table, _get_window_start(size, cells[index, 0]) :]
            b = tables[table, _get_window_start(size, cells[index, 1]) :]
            c = tables[table, _get_window_start(size, cells[index, 2]) :]
            d = tables[table, _get_window_start(size, cells[index, 3]) :]
            sum_a = sum_b = sum_c = sum_d = 0.0
            for entry in range(len(padded)):
                sum_a += padded[entry] * a[entry]
                sum_b += padded[entry] * b[entry]
                sum_c += padded[entry] * c[entry]
                sum_d += padded[entry] * d[entry]
            for move, total in enumerate((sum_a, sum_b, sum_c, sum_d)):
                result[table, index, move] = total
    return result


@compile_kernel
def _get_window_start(size: int, cell: int) -> int:
    """Return the index in a table of the offset from `cell` to cell 0."""
    return (size - 1 - cell // size) * (2 * size - 1) + size - 1 - cell % size
