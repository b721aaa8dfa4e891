from itertools import product

import numpy as np
import pytest

import ahtenv
from ahtenv.partitions import prune_fields


def enumerate_partitions(field, top, left, height, width):
    """Return the squared error and the number of leaves of every recursive dyadic partition of a block."""
    block = field[top : top + height, left : left + width]
    errors, leaves = np.zeros(1), np.zeros(1, int)
    if block.size == 1:
        return errors, leaves + 1
    top_height, left_width = (height + 1) // 2, (width + 1) // 2
    for (row, child_height), (column, child_width) in product(
        [(top, top_height), (top + top_height, height - top_height)],
        [(left, left_width), (left + left_width, width - left_width)],
    ):
        if child_height and child_width:
            child_errors, child_leaves = enumerate_partitions(field, row, column, child_height, child_width)
            errors, leaves = np.add.outer(errors, child_errors), np.add.outer(leaves, child_leaves)
    return np.append(errors, block.var() * block.size), np.append(leaves, 1)


def sample_half_plane(side, rng):
    angle, (y, x) = rng.uniform(0, 2 * np.pi), (np.indices((side, side)) + 0.5) / side - 0.5
    return 1.0 * (x * np.cos(angle) + y * np.sin(angle) > rng.uniform(-0.25, 0.25))


@pytest.mark.parametrize(("side", "partition_count"), [(1, 1), (2, 2), (3, 9), (4, 17), (5, 451), (8, 83_522)])
def test_pruning_matches_brute_force(side, partition_count):
    rng = np.random.default_rng(side)
    for penalty in [0.02, 0.1, 0.3, 0.7, 2, 50] * 4:
        field = sample_half_plane(side, rng) + 0.4 * rng.standard_normal((side, side))
        errors, leaves = enumerate_partitions(field, 0, 0, side, side)
        best, actual = (errors + penalty * leaves).argmin(), ahtenv.prune(field, penalty=penalty)
        assert len(errors) == partition_count
        assert len(actual.leaves) == leaves[best]
        assert ((actual.estimate - field) ** 2).sum() == pytest.approx(errors[best])
        assert actual.cost == pytest.approx(errors[best] + penalty * leaves[best])


@pytest.mark.parametrize("side", [7, 16, 37])
def test_leaves_tile_field_with_block_means(side):
    rng = np.random.default_rng(0)
    field = sample_half_plane(side, rng) + 0.2 * rng.standard_normal((side, side))
    actual, cover_counts = ahtenv.prune(field), np.zeros((side, side))
    for top, left, height, width in actual.leaves:
        block = np.s_[top : top + height, left : left + width]
        cover_counts[block] += 1
        assert actual.estimate[block] == pytest.approx(field[block].mean())
    assert (cover_counts == 1).all()


def test_error_and_leaf_count_scale_as_square_root():
    rng, sides, rows = np.random.default_rng(0), np.array([16, 32, 64, 128, 256]), []
    for side in sides:
        fields = [sample_half_plane(side, np.random.default_rng(seed)) for seed in range(12)]
        actual = [ahtenv.prune(field + 0.5 * rng.standard_normal(field.shape), 0.5) for field in fields]
        error = np.mean([(partition.estimate - field) ** 2 for partition, field in zip(actual, fields, strict=True)])
        rows.append((error, np.mean([len(partition.leaves) for partition in actual])))
    error_slope, leaf_slope = np.polyfit(np.log(sides**2), np.log(rows), 1)[0]
    assert -0.55 < error_slope < -0.38
    assert 0.38 < leaf_slope < 0.55


def test_noise_estimate_and_offset_invariance():
    rng = np.random.default_rng(1)
    field = sample_half_plane(128, rng) + 0.3 * rng.standard_normal((128, 128))
    actual = ahtenv.prune(field)
    assert actual.penalty == pytest.approx(ahtenv.prune(field, noise=0.3).penalty, rel=0.06)
    assert np.array_equal(ahtenv.prune(1e8 + field).leaves, actual.leaves)


def test_noiseless_field_has_minimal_exact_partition():
    assert len(ahtenv.prune(np.full((7, 7), 0.1)).leaves) == 1
    field = np.kron([[0.1, 0.7], [0.3, 0.1]], np.ones((3, 3)))
    actual = ahtenv.prune(field)
    assert len(actual.leaves) == 4
    assert actual.estimate == pytest.approx(field)


def test_empty_leaf_takes_parent_mean():
    means, counts = np.array([[[0.0, 8], [99, 2]]]), np.array([[[1, 2], [0, 1]]])
    assert prune_fields(means, counts, np.array([0.1])).estimates.tolist() == [[[0, 8], [4.5, 2]]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"readings": np.ones((2, 3))}, "square"),
        ({"readings": [1, 2]}, "laid out"),
        ({"readings": [[1, np.nan], [1, 1]]}, r"readings\[0\]\[1\]"),
        ({"readings": np.eye(2), "penalty": -1}, "penalty"),
        ({"readings": np.eye(2), "penalty": 1, "noise": 1}, "not both"),
    ],
)
def test_invalid_input_raises(arguments, message):
    with pytest.raises(ahtenv.InputError, match=message):
        ahtenv.prune(**arguments)
