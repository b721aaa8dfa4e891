"""Recorded cases, one per spreadsheet row: their labels, their order in time and their outcomes."""

import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from os import PathLike

import numpy as np

from ..core.arrays import Array, Batch, Bools, Ints
from ..core.cells import NA_MARKERS, fold_text, get_label_key, match_labels
from ..core.errors import InputError
from ..core.validation import check_names
from ..io.problem_schema import Layout
from ..io.sheet_files import read_sheet
from ..io.sheets import Sheet
from ..models.codecs import TextCodec
from ..problem import Problem
from .keys import find_keys, group_rows
from .sequences import find_sequences


@dataclass(frozen=True, eq=False)
class Cases(Batch):
    """n cases with outcomes of K experiments."""

    labels: Ints  # (n,) the true hypotheses; −1 for an unlabelled step of a timed sequence
    outcomes: Array  # (n, K), with 0 where the outcome is missing
    missing: Bools  # (n, K)
    sequences: Ints  # (n,) the rows of one sequence are consecutive, and in time order
    groups: Ints  # (n,) rows with the same index are not independent; a group holds whole sequences


def read_cases(path: str | PathLike[str], problem: Problem, layout: Layout) -> Cases:
    """Read the sheet at `path`, which has a column for each experiment of `problem` and the columns of `layout`.

    Raises `InputError` if a label is not a hypothesis, or if most cells of a column are not outcomes.
    """
    model, codec = problem.model, problem.codec
    sheet = read_sheet(path, layout.missing).apply_header(*filter(None, [layout.label, *model.experiments]))
    columns = {a: sheet.find_column(name) for a, name in enumerate(model.experiments) if not codec.is_deferred(a)}
    label = sheet.find_column(layout.label or _infer_label_name(sheet, [*columns.values()], model.class_names))
    na_columns = {index for a, index in columns.items() if not np.isnan(_parse_outcomes(codec, a, [*NA_MARKERS])).all()}
    if NA_MARKERS.intersection(map(fold_text, model.class_names)):
        na_columns.add(label)
    keys = find_keys(sheet, label, layout, columns.values(), has_tests=True)
    sheet, codes, classes, sequences = order_cases(replace(sheet, na_columns=frozenset(na_columns)), label, layout)
    labels = np.array([*match_labels(classes, model.class_names), -1])[codes]
    sheet.reject_cells((labels < 0) & (codes >= 0), label, f"is none of the hypotheses: {', '.join(model.class_names)}")

    outcomes = np.zeros((len(sheet), len(model.experiments)), np.int64 if model.is_discrete else np.float64)
    missing, reason = np.ones(outcomes.shape, bool), "is not an outcome of this experiment"
    for a, index in columns.items():
        cell_codes, texts = sheet.parse_labels(index)
        values = np.append(_parse_outcomes(codec, a, texts), np.nan)[cell_codes]
        if (is_invalid := np.isnan(values) & (cell_codes >= 0)).any():
            error = sheet.make_cell_error(int(is_invalid.argmax()), index, reason)
            if 2 * is_invalid.sum() > (cell_codes >= 0).sum():
                raise error
            warnings.warn(f"{error} Such cells ({is_invalid.sum():,}) count as missing.", stacklevel=2)
        outcomes[:, a], missing[:, a] = np.nan_to_num(values), np.isnan(values)
    cases = Cases(labels, outcomes, missing, sequences, group_rows(sheet, keys, codes, sequences)[0])
    return cases if model.moves else cases[labels >= 0]


def order_cases(sheet: Sheet, label: int, layout: Layout) -> tuple[Sheet, Ints, list[str], Ints]:
    """Return the sorted `sheet`, its (n,) class indices from column `label`, the class names, and (n,) sequences.

    With `layout.time`, an unlabelled row is still a step and has the class index −1. Otherwise it is dropped.
    """
    for name in layout.sequence:
        sheet = sheet.fill_down(sheet.find_column(name))
    if any(fold_text(member) in NA_MARKERS for members in layout.classes.values() for member in members):
        sheet = replace(sheet, na_columns=sheet.na_columns | {label})
    codes, classes = _merge_classes(*sheet.parse_labels(label), layout.classes)
    if (codes < 0).all():
        raise InputError(f"{sheet.path}: the column {sheet.names[label]!r} is empty.")
    if (codes < 0).any() and not layout.time:
        location = sheet.format_location(int(codes.argmin()))
        warnings.warn(f"{location} has no label. Such rows ({(codes < 0).sum():,}) are left out.", stacklevel=2)
    order, sequences = find_sequences(sheet, layout)
    is_kept = (codes[order] >= 0) | bool(layout.time)
    if not np.array_equal(order[is_kept], np.arange(len(sheet))):  # copying a large sheet's cells is slow
        sheet = sheet[order[is_kept]]
    return sheet, codes[order[is_kept]], classes, sequences[is_kept]


def _merge_classes(codes: Ints, labels: list[str], classes: Mapping[str, Sequence[str]]) -> tuple[Ints, list[str]]:
    """Return the merged `codes` and their names: first `classes`, then the `labels` that are in none of them."""
    members = [(member, name) for name in classes for member in classes[name]]
    keys = [get_label_key(member) for member, _ in members]
    check_names("The labels in classes", keys, keys)
    pairs = [*((name, name) for name in classes), *members]
    indices = match_labels([member for member, _ in pairs], labels)
    class_names = {index: name for index, (_, name) in zip(indices, pairs, strict=True)}
    names = [class_names.get(index, label) for index, label in enumerate(labels)]
    class_indices = {name: index for index, name in enumerate(dict.fromkeys([*classes, *names]))}
    return np.array([*(class_indices[name] for name in names), -1])[codes], list(class_indices)


def _infer_label_name(sheet: Sheet, test_columns: list[int], hypotheses: Sequence[str]) -> str:
    """Return the one column outside `test_columns` that holds only names of `hypotheses`."""
    others = {name: sheet.parse_labels(index)[1] for index, name in enumerate(sheet.names) if index not in test_columns}
    matches = [name for name, labels in others.items() if labels and -1 not in match_labels(labels, hypotheses)]
    if len(matches := matches or list(others)) != 1:
        raise InputError(f"{sheet.path}: name the column that holds the true hypothesis, with --label.")
    return matches[0]


def _parse_outcomes(codec: TextCodec, experiment: int, texts: Sequence[str]) -> Array:
    """Return the outcome of `experiment` that each of `texts` names, or NaN."""
    outcomes = np.full(len(texts), np.nan)
    for index, text in enumerate(texts):
        with suppress(InputError):
            outcomes[index] = codec.parse_outcome(experiment, text)
    return outcomes
