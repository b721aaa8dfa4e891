"""Information about a class of hypotheses, rather than about the hypothesis."""

import numpy as np
from scipy.special import entr

from ..core.arrays import Bools, Floats, iterate_chunks


class ClassScorer:
    """Scores the experiments of the (K, M, Y) `branches` by what they reveal about the (C, M) masks `classes`."""

    def __init__(self, branches: Floats, classes: Bools) -> None:
        is_possible = branches.any(axis=1)  # experiments with few outcomes are padded
        table = branches.transpose(1, 0, 2)[:, is_possible]  # (M, the outcomes of all experiments)
        self._starts = np.append(0, is_possible.sum(axis=1).cumsum()[:-1])
        self._members = [(indices, table[indices]) for indices in map(np.flatnonzero, classes)]
        self._entropies = np.add.reduceat(entr(table), self._starts, axis=1)

    def compute_information(self, belief: Floats) -> tuple[Floats, Floats]:
        """Return the (n, K) mutual information of each outcome with the class, and with the hypothesis, in nats."""
        outcome_entropies, class_information = np.empty((2, len(belief), len(self._starts)))
        for rows in iterate_chunks(len(belief), self._members[0][1].shape[1]):
            marginals, conditional_entropies = np.zeros((2, len(belief[rows]), self._members[0][1].shape[1]))
            for indices, table in self._members:
                weights = belief[rows][:, indices]
                joint = weights @ table
                marginals += joint
                conditional_entropies -= joint * np.log(joint / (weights.sum(axis=1, keepdims=True) + 1e-300) + 1e-300)
            terms = -marginals * np.log(marginals + 1e-300)
            outcome_entropies[rows] = np.add.reduceat(terms, self._starts, axis=1)
            class_information[rows] = np.add.reduceat(terms - conditional_entropies, self._starts, axis=1)
        return np.maximum(class_information, 0), np.maximum(outcome_entropies - belief @ self._entropies, 0)
