"""Array type aliases, batched records and kernel compilation."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Self, cast

import numba
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]

# glibc returns free memory to the OS above twice the largest block freed so far, so each step of a large batch would
# page-fault its temporaries in again. Freeing one untouched block raises that threshold to 32 MB.
np.empty(16 << 20, np.uint8)


def compile_kernel[F: Callable[..., Any]](function: F, fastmath_flags: tuple[str, ...] = ("contract",)) -> F:
    """Return `function` compiled by numba with LLVM's `fastmath_flags`.

    Kernels are serial, so they are fork-safe. numba does not invalidate a caller's cache when a callee in another
    file changes, so kernels call only their own file's kernels and `elementary`, whose semantics are fixed.
    """
    options = {"error_model": "numpy", "fastmath": set(fastmath_flags)}
    try:
        return cast(F, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # no cache directory is writable, so each process compiles the kernel
        return cast(F, numba.njit(**options)(function))


def compile_reordering_kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile `function` with reorderable sums and maxima. Its values may be infinite, but never NaN."""
    return compile_kernel(function, ("contract", "reassoc", "nnan", "nsz"))


@dataclass(frozen=True, eq=False)
class Batch:
    """A record whose fields all have one row per episode."""

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    def __getitem__(self, rows: slice | Array) -> Self:
        if isinstance(rows, slice):
            return type(self)(*(field[rows] for field in vars(self).values()))
        return self.take(np.flatnonzero(rows) if np.asarray(rows).dtype == bool else rows)

    def take(self, indices: Array, axis: int = 0) -> Self:
        """Return the rows at `indices`. The signature is NumPy's, so a field may itself be a `Batch`."""
        return type(self)(*(field.take(indices, axis=axis) for field in vars(self).values()))

    def replace_rows(self, rows: Array, other: Self) -> Self:
        """Return a copy in which `rows` are replaced by the rows of `other`, in order."""
        fields = [field.copy() for field in vars(self).values()]
        for field, values in zip(fields, vars(other).values(), strict=True):
            field[rows] = values
        return type(self)(*fields)


def iterate_chunks(row_count: int, row_size: int, chunk_size: int = 1 << 18) -> Iterator[slice]:
    """Return slices that split `row_count` rows of `row_size` entries into chunks of about `chunk_size` entries."""
    stride = max(1, chunk_size // max(1, row_size))
    return (slice(start, min(start + stride, row_count)) for start in range(0, row_count, stride))
