"""A mixture for logs in which a class can resemble another for as long as it lasts, as on a new person or machine.

Tempering would also limit the confidence, but it delays the belief after each change of class.
"""

import numpy as np

from ..core.arrays import Floats
from .forests import Components

MAX_NEIGHBOURS = 7


def add_confusions(likelihoods: list[Floats], prior: Floats, confusion: float, max_components: int) -> Components:
    """Return the mixture in which each class has the rows of its nearest classes, with total weight up to `confusion`.

    `likelihoods` has a (classes, outcomes) table for each test. A rare neighbour weighs less, so it stays detectable.
    """
    count = min(len(prior) - 1, max(max_components // len(prior) - 1, 1), MAX_NEIGHBOURS)
    similarities = sum(np.log(np.sqrt(table) @ np.sqrt(table).T + 1e-300) for table in likelihoods)  # Bhattacharyya
    indices = np.argsort(-(similarities + np.eye(len(prior))), axis=1, kind="stable")[:, : count + 1]
    weights = confusion / count * np.minimum(prior[indices] / prior[:, None], 1)
    weights[:, 0] = 1 - weights[:, 1:].sum(axis=1)
    return Components(list(weights), [table[indices.ravel()] for table in likelihoods], persistence=1.0)
