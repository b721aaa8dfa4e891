"""ActiveLearning-v0: Bayesian active learning with non-persistent noise (Javidi's tutorial, section VI)."""

from math import log
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...arguments.channels import build_discrete_channel
from ...arguments.objectives import build_stopping
from ...arguments.tables import Names, build_prior, warn_indistinguishable
from ...core.arrays import Floats, Ints
from ...core.errors import InputError
from ...core.validation import (
    check_array,
    check_choice,
    check_distribution,
    check_entries,
    check_integer,
    check_names,
    check_number,
    check_size,
)
from ...models.labellings import MatrixLabelling
from ...problem import Problem
from .context import VoteContext
from .model import LearningModel

FUNCTION_CLASSES = ("threshold", "interval", "rich")
MAX_LABELS = 100
MAX_FUNCTIONS = 2048
MAX_RICH_SAMPLES = 65_536


def build_active_learning(
    *,
    function_class: str | None = None,
    functions: int | None = None,
    labels: ArrayLike | None = None,
    noise: float | None = None,
    channel: ArrayLike | None = None,
    prior: ArrayLike | None = None,
    hypotheses: Names = None,
    experiments: Names = None,
    outcomes: Names = None,
    penalty: float = 1000.0,
    max_steps: int = 1000,
) -> Problem:
    """Identify the function that labels the samples, with a minimal number of noisy queries."""
    objective = build_stopping(max_steps, penalty)
    if labels is None:
        class_name = "threshold" if function_class is None else function_class
        check_choice("function_class", class_name, FUNCTION_CLASSES)
        channel_matrix = _build_channel(noise, channel, 2)
        label_matrix = _build_function_class(class_name, functions, len(channel_matrix))
    elif function_class is None and functions is None:
        class_name, label_matrix = "matrix", _parse_labels(labels)
        channel_matrix = _build_channel(noise, channel, max(int(label_matrix.max()) + 1, 2))
    else:
        raise InputError("Pass either a matrix of labels, or function_class and functions, not both.")
    (sample_count, function_count), (label_count, outcome_count) = label_matrix.shape, channel_matrix.shape
    check_size("The table of samples × functions × labels", sample_count, function_count, label_count)
    outcomes = check_names("outcomes", outcomes, [str(i) for i in range(outcome_count)])
    model = LearningModel(
        hypotheses=check_names("hypotheses", hypotheses, [f"h{i}" for i in range(function_count)]),
        experiments=check_names("experiments", experiments, [f"x{a}" for a in range(sample_count)]),
        prior=build_prior(prior, function_count, "function"),
        costs=np.ones(sample_count),
        labelling=MatrixLabelling(label_matrix.astype(np.int8), label_count),
        channel=build_discrete_channel(channel_matrix[None], outcomes),
        settings=np.zeros(sample_count, np.int64),
        function_class=class_name,
    )
    label_classes = np.unique(channel_matrix, axis=0, return_inverse=True)[1]  # labels with equal rows are equivalent
    warn_indistinguishable(model, label_classes.astype(float)[label_matrix])
    return Problem(model, objective, context=VoteContext(model=model))


def _build_channel(noise: float | None, channel: Any, label_count: int) -> Floats:
    """Return (L, Y) P(outcome | label), with L ≥ `label_count`."""
    if channel is None:
        error_rate = check_number("noise", 0.1 if noise is None else noise, 0, 1)
        if error_rate >= (limit := 1 - 1 / label_count):
            raise InputError(f"noise must be below {limit:.4g}, at which queries are uninformative, not {noise}.")
        return np.where(np.eye(label_count), 1 - error_rate, error_rate / (label_count - 1))
    if noise is not None:
        raise InputError(f"Pass either noise={noise!r} (equal for all labels) or a channel, not both.")
    rows = check_distribution("channel", channel, label=None, outcome=None)
    if not label_count <= len(rows) <= MAX_LABELS:
        raise InputError(f"channel needs a row for each label, {label_count} to {MAX_LABELS}, but has {len(rows)}.")
    if not np.ptp(rows, axis=0).any():
        raise InputError("channel has the same row for every label, so queries are uninformative.")
    return rows


def _build_function_class(name: str, functions: int | None, label_count: int) -> Ints:
    """Return the (K, M) label of each sample under each function of the class `name` (definitions 6, 8 and 9)."""
    if name != "rich":
        indices = np.arange(check_integer("functions", 16 if functions is None else functions, 2, MAX_FUNCTIONS))
        return (indices > indices[:, None] if name == "threshold" else indices == indices[:, None]).astype(np.int8)
    count = max(int(log(256.5, label_count)), 2) if functions is None else functions
    max_count = int(log(MAX_RICH_SAMPLES + 0.5, label_count))
    count = check_integer(f"functions, in the rich class with {label_count} labels,", count, 2, max_count)
    labellings = np.arange(label_count**count)[:, None] // label_count ** np.arange(count) % label_count
    return labellings[np.ptp(labellings, axis=1) > 0]


def _parse_labels(labels: Any) -> Ints:
    values = check_array("labels", labels, sample=None, function=None)
    if values.shape[1] < 2:
        raise InputError(f"labels[sample][function] needs at least two functions, but has shape {values.shape}.")
    if np.isin(values, (-1, 1)).all():
        return (values > 0).astype(np.int64)
    is_valid = (values % 1 == 0) & (values >= 0) & (values < MAX_LABELS)
    check_entries("labels", values, is_valid, f"must be an integer from 0 to {MAX_LABELS - 1}, or all must be ±1")
    return values.astype(np.int64)
