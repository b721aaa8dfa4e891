"""The regions that a search may probe. None contains more than half of the bins."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...core.arrays import Ints
from ...core.streams import generate_uniforms
from ...models.labellings import Labelling, MatrixLabelling, PrefixLabelling, RangeLabelling

SUBSET_DIVISORS = (2, 3, 5, 8)  # a random subset contains 1 / divisor of its pool
SUBSET_COUNT = 120  # per pool and divisor; a multiple of every divisor


class Regions(NamedTuple):
    """K regions, with their names and (K,) bin counts. `subset_parameters` is as in `SearchModel`."""

    labelling: Labelling
    names: list[str]
    sizes: Ints
    subset_parameters: Ints = np.empty((0, 2), np.int64)


def build_prefixes(bins: int) -> Regions:
    """Return the regions "top k" of the k most probable bins, for k up to `bins` / 2."""
    sizes = np.arange(1, bins // 2 + 1)
    return Regions(PrefixLabelling.from_max_length(bins // 2, bins), [f"top {k}" for k in sizes], sizes)


def build_dyadic_ranges(bins: int) -> Regions:
    """Return the halves, quarters, … down to single bins. At depth d the edges are at ⌊j × `bins` / 2ᵈ⌋."""
    edges = [np.arange((1 << depth) + 1) * bins >> depth for depth in range(1, (bins - 1).bit_length() + 1)]
    return _build_ranges(np.vstack([np.column_stack([level[:-1], level[1:]]) for level in edges]), bins)


def build_intervals(bins: int) -> Regions:
    """Return every contiguous range of at most `bins` / 2 bins."""
    return _build_ranges(np.column_stack(np.triu_indices(bins + 1, 1)), bins)


def build_subsets(bins: int) -> Regions:
    """Return the prefixes, then a fixed codebook of random subsets of all `bins` ranks, of the top half, quarter, …

    Each round partitions a pool into subsets of equal size, so every rank is probed equally often.
    """
    prefixes = build_prefixes(bins)
    blocks, names, subset_parameters = [prefixes.labelling.labels], prefixes.names, []
    for pool_size in (bins >> depth for depth in range(bins.bit_length() - 1)):
        for divisor in (divisor for divisor in SUBSET_DIVISORS if divisor <= pool_size):
            rounds = np.arange(SUBSET_COUNT // divisor)
            keys = np.full(len(rounds), pool_size * 16 + divisor, np.uint64)
            assignments = generate_uniforms(keys, rounds, pool_size).argsort() % divisor
            members = (assignments[:, None] == np.arange(divisor)[:, None]).reshape(-1, pool_size)
            members = np.unique(members[members.sum(axis=1) <= bins // 2], axis=0)
            blocks.append(np.pad(members, [(0, 0), (0, bins - pool_size)]))
            names += [f"1/{divisor} of top {pool_size} #{number + 1}" for number in range(len(members))]
            subset_parameters += [(pool_size, divisor)] * len(members)
    matrix = np.vstack(blocks).astype(np.int8)
    return Regions(MatrixLabelling(matrix), names, matrix.sum(axis=1), np.array(subset_parameters))


def _build_ranges(bounds: Ints, bins: int) -> Regions:
    sizes = bounds[:, 1] - bounds[:, 0]
    bounds = np.unique(bounds[(sizes > 0) & (sizes <= bins // 2)], axis=0)
    names = [f"bin {start}" if stop == start + 1 else f"bins {start}-{stop - 1}" for start, stop in bounds.tolist()]
    return Regions(RangeLabelling(bounds, bins), names, bounds[:, 1] - bounds[:, 0])


# The builder and the maximum bin count for each value of `queries`.
QUERY_TYPES: dict[str, tuple[Callable[[int], Regions], int]] = {
    "sorted": (build_prefixes, 65_536),
    "dyadic": (build_dyadic_ranges, 4096),
    "interval": (build_intervals, 512),
    "subsets": (build_subsets, 1024),
}
