"""Class probabilities from a logistic regression. As targets, they spare a forest the noise of a few hundred labels."""

import warnings

import numpy as np
from scipy.special import ndtri
lazy from sklearn.linear_model import LogisticRegression

from ..core.arrays import Floats, Ints
from .cases import Cases
from .folds import Split

INVERSE_REGULARISATION = 0.3  # scikit-learn's C
INDICATOR_SCALE = 2.0  # gives a balanced flag the variance of a normal score
MAX_INDICATORS = 16  # of a categorical test, for its most frequent outcomes


def predict_class_probabilities(split: Split, cases: Cases) -> Floats:
    """Return the (n, classes) fitted probabilities of a regression on `cases`, which have the outcomes of `split`."""
    probabilities = np.eye(len(split.dataset.classes))[cases.labels]
    if len(labels := np.unique(cases.labels)) > 1:
        columns = zip(split.counts, split.range_counts, np.where(cases.missing, -1, cases.outcomes).T, strict=True)
        values = np.hstack([_encode_outcomes(counts, range_count)[codes] for counts, range_count, codes in columns])
        with warnings.catch_warnings(action="ignore"):  # separable classes, and rare ones
            regression = LogisticRegression(C=INVERSE_REGULARISATION, tol=1e-3).fit(values, cases.labels)
        probabilities[:, labels] = regression.predict_proba(values)
    return probabilities


def compute_normal_scores(masses: Floats) -> Floats:
    """Return the standard normal quantile at the middle of each of the ordered, positive `masses`."""
    return ndtri((masses.cumsum() - masses / 2) / masses.sum())


def _encode_outcomes(counts: Ints, range_count: int) -> Floats:
    """Return centred inputs for each outcome of a test with (classes, outcomes) `counts`, then 0 for a missing one."""
    masses = counts.sum(axis=0) + 0.5
    words = np.arange(range_count + (len(masses) == 2 and not range_count), len(masses))
    table = np.arange(len(masses))[:, None] == words[np.argsort(-masses[words], kind="stable")[:MAX_INDICATORS]]
    table = INDICATOR_SCALE * table
    if range_count:
        table = np.column_stack([table, np.pad(compute_normal_scores(masses[:range_count]), (0, len(words)))])
    return np.pad(table - masses @ table / masses.sum(), [(0, 1), (0, 0)]).astype(np.float32)
