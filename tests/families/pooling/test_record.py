"""The record layout stores tests, masks and priors without loss."""

import numpy as np

import ahtenv
from ahtenv.families.pooling.record import FAILED, PENDING, POSITIVE, pack_members, unpack_masks


def test_record_round_trip():
    priors = np.full(50, 0.25)
    problem = ahtenv.make_problem("GroupTestingPlate-v0", people=50, max_steps=3)
    layout, members = problem.model.record_layout, np.arange(50)[None] % 2 == 1  # spans three words
    state = problem.state(np.log([priors] * 2), step=[0, 1])
    record = layout.append_test(state, np.array([0, 499_999]), PENDING, pack_members(members))

    assert record.shape == (2, layout.size)
    np.testing.assert_equal(layout.get_priors(record), [priors] * 2)
    np.testing.assert_equal(unpack_masks(layout.read_masks(record, 2)[1, 1], 50), members[0])
    np.testing.assert_equal(layout.read_tests(record)[0], [[0, -1, -1], [-1, 499_999, -1]])

    rows, slots, indices = layout.locate_pending(record, np.ones(2, bool))
    np.testing.assert_equal([rows, slots, indices], [[0, 1], [0, 1], [0, 0]])
    layout.write_results(record, rows, slots, np.array([FAILED, POSITIVE]))
    np.testing.assert_equal(layout.read_tests(record)[1], [[-1, -1, -1], [-1, POSITIVE, -1]])
