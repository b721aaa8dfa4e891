from itertools import combinations

import numpy as np
import pytest

from ahtenv import make_problem
from ahtenv.analysis import find_dominated_experiments, find_hardest_pairs


def make_model(**arguments):
    return make_problem("AHTStopping-v0", **arguments).model


def test_hardest_pairs_match_brute_force():
    table = np.random.default_rng(0).dirichlet(np.ones(3), (4, 6))
    s = np.linspace(0, 1, 2001)[:, None, None]
    chernoff = {
        (i, j): -np.log((table[:, i] ** s * table[:, j] ** (1 - s)).sum(axis=2)).min()
        for i, j in combinations(range(6), 2)
    }
    pairs = find_hardest_pairs(make_model(likelihoods=table), 3)
    assert [pair[:2] for pair in pairs] == sorted(chernoff, key=chernoff.get)[:3]
    assert [pair.information for pair in pairs] == pytest.approx(sorted(chernoff.values())[:3], abs=1e-5)


def test_garbling_is_dominated_unless_cheaper():
    rng = np.random.default_rng(1)
    informative, other = rng.dirichlet(np.ones(3) / 2, (2, 3))
    table = [informative @ rng.dirichlet(np.ones(3), 3), informative, other, informative[:, ::-1]]
    assert find_dominated_experiments(make_model(likelihoods=table)) == {0: 1, 3: 1}
    assert find_dominated_experiments(make_model(likelihoods=table, costs=[1, 3, 3, 2])) == {1: 3}


def test_gaussian_dominance_is_affine_invariant():
    means, sds = [[0, 1, 2], [5, 3, 1], [0, 2, 1]], [[1] * 3, [1.5] * 3, [9] * 3]
    assert find_dominated_experiments(make_model(means=means, sds=sds)) == {0: 1}
