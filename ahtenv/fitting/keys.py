"""Key columns: those that identify a patient, machine or session, and so are not tests."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from ..core.arrays import Ints
from ..core.cells import MISSING_MARKERS, parse_number
from ..io.problem_schema import Layout
from ..io.sheets import Sheet
from .groups import can_hold_out, count_groups_by_class, determines_labels, merge_groups

MAX_INTEGER_LEVELS = 10  # integers with no more distinct values than this are categories
MAX_WORD_LEVELS = 32  # a column with more distinct words is an id or free text, unless the user overrides that
MIN_GROUP_COUNT = 5  # an optional key is not used if it leaves fewer groups
MIN_UNNAMED_COUNT = 8  # distinct values in a key whose name does not suggest one

_ID = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|mrn)$|^id[\W_])|[a-z](Id|ID)$")
_SUFFIX = r"[\W_]*(id|no|nr|num|number|name|code|key|index)?\W*"
_SUBJECT = re.compile(
    rf"(?i)(patient|pat|subject|subj|participant|person|individual|volunteer|donor|user|customer){_SUFFIX}|pid|mrn"
)
_SESSION = re.compile(  # these can also be categories, so their values are checked too
    r"(?i)(session|recording|run|trial|visit|encounter|episode|sequence|series|batch|case|record|sample|serial"
    rf"|name|animal|mouse|machine|device){_SUFFIX}"
)
_FRACTION = re.compile(r"\s*[-+]?\d*[.,]\d*[1-9]\d*\s*")

type Keys = dict[int, bool]  # by column index, whether the key is required: used even if it leaves few groups


def is_id_name(name: str) -> bool:
    """Whether the column header `name` denotes an id."""
    return bool(_ID.search(name)) or name.casefold() in ("patient", "subject", "participant")


def find_keys(sheet: Sheet, label: int, layout: Layout, test_columns: Iterable[int], has_tests: bool = False) -> Keys:
    """Return `layout.sequence` and the other keys of `sheet` outside `label` and `test_columns`, subjects first.

    A column is a key by its name; or because it separates rows with equal times; or, if no other is, because its
    many values each have one label. Unless `has_tests`, that last rule leaves one column to be a test.
    """
    time_columns = [sheet.find_column(layout.time)] if layout.time else []
    declared = [sheet.find_column(name) for name in layout.sequence]
    excluded, labels = {label, *time_columns, *declared, *test_columns}, sheet.parse_labels(label)[0]
    times = _encode_key(sheet, time_columns[0]) if time_columns else None
    max_count = len(sheet) - 1 if times is None else len(sheet) // 2
    columns = {index: _encode_key(sheet, index) for index in declared} | {
        index: codes
        for index, name in enumerate(sheet.names)
        if index not in excluded
        and (is_id_name(name) or not any(map(_FRACTION.fullmatch, sheet.cells[:200, index])))
        and 0 < (codes := _encode_key(sheet, index)).max() < max_count
    }
    subjects, others, optional = [], [], []
    for index, codes in columns.items():
        name = sheet.names[index]
        if _SUBJECT.fullmatch(name) and (is_id_name(name) or codes.max() > 1):  # not a flag, like "donor"
            subjects.append(index)
        elif index in declared or (_SESSION.fullmatch(name) and _is_session_key(codes, labels, times)):
            others.append(index)
        elif is_id_name(name):
            optional.append(index)
    required = subjects + others
    if times is not None and not declared:
        slots = pd.MultiIndex.from_arrays([times, *(columns[index] for index in required + optional)]).factorize()[0]
        required += [index for index, codes in columns.items() if _separates_rows(codes, slots)][:1]
    has_groups = required or any(columns[index].max() >= MIN_GROUP_COUNT for index in optional)
    if not has_groups and (has_tests or len(sheet.names) > len(excluded) + 1):
        optional += [index for index, codes in columns.items() if _is_unnamed_key(sheet, index, codes, labels)][:1]
    return {index: index in required for index in required + optional}


def group_rows(sheet: Sheet, keys: Keys, labels: Ints, sequences: Ints) -> tuple[Ints, list[str]]:
    """Return (n,) groups of `sheet` that each hold whole `sequences`, and the names of the `keys` that define them.

    Only the first key may leave few groups. A further one is used if enough remain to validate `labels`: visits
    within patients give patients, while session numbers that all patients share would give one group.
    """
    groups: Ints = np.unique(sequences, return_inverse=True)[1]
    names: list[str] = []
    for index, is_required in keys.items():
        merged = merge_groups(groups, _encode_key(sheet, index))
        if _has_enough_groups(merged, labels) or (is_required and not names and merged.max() > 0):
            if not names or merged.max() < groups.max():
                names.append(sheet.names[index])
            groups = merged
    return groups, names


def is_possible_key(codes: Ints, labels: Ints) -> bool:
    """Whether the (n,) `codes` have many repeated values that each have one of the (n,) `labels`. −1 is missing."""
    return _has_many_repeats(codes, labels) and determines_labels(codes, np.where(codes < 0, -1, labels))


def _encode_key(sheet: Sheet, index: int) -> Ints:
    """Return (n,) codes from 0 for a column's texts, in order of appearance. Each missing cell has a unique code."""
    if is_id_name(sheet.names[index]) or _SUBJECT.fullmatch(sheet.names[index]):
        sheet = sheet.fill_down(index)
    codes, texts = pd.factorize(sheet.cells[:, index])
    spellings, markers = np.array([text.strip().casefold() for text in texts], object), MISSING_MARKERS | sheet.missing
    is_missing = np.array([text in markers for text in spellings])[codes]
    return pd.factorize(np.where(is_missing, -1 - np.arange(len(codes)), pd.factorize(spellings)[0][codes]))[0]


def _has_enough_groups(groups: Ints, labels: Ints) -> bool:
    """Whether `groups` make balanced folds, and are not just the classes under other names."""
    sizes, class_sizes = np.bincount(groups), np.bincount(labels + 1)[1:]
    testable_count = class_sizes[count_groups_by_class(groups, labels) > 1].sum()
    has_many_groups = len(sizes) >= MIN_GROUP_COUNT or determines_labels(groups, labels)
    is_balanced = 2 * sizes.max() <= len(groups) and 2 * testable_count > class_sizes.sum()
    return bool(has_many_groups and is_balanced and can_hold_out(groups, labels))


def _has_many_repeats(codes: Ints, labels: Ints) -> bool:
    return bool(max(MIN_UNNAMED_COUNT, 2 * (labels.max() + 1)) <= codes.max() + 1 <= len(codes) / 2)


def _is_session_key(codes: Ints, labels: Ints, times: Ints | None) -> bool:
    count = codes.max() + 1
    if times is not None:  # a session is a run of rows
        return _is_contiguous(codes) or (count > 2 and 2 * int(np.count_nonzero(np.diff(codes))) < len(codes))
    return count > MAX_INTEGER_LEVELS or (count > 2 and (_is_contiguous(codes) or determines_labels(codes, labels)))


def _separates_rows(codes: Ints, slots: Ints) -> bool:
    """Whether rows often share a slot, and `codes` distinguishes them with few more values than necessary."""
    sizes = np.bincount(slots)
    if len(sizes) >= 0.9 * len(slots) or codes.max() >= 2 * sizes.max():
        return False
    return len(np.unique(slots * (codes.max() + 1) + codes)) >= 0.98 * len(slots)


def _is_unnamed_key(sheet: Sheet, index: int, codes: Ints, labels: Ints) -> bool:
    """Whether the values are names or serial numbers of groups, rather than outcomes that predict the label."""
    if not _has_many_repeats(codes, labels):
        return False
    _, first_rows, sizes = np.unique(codes, return_index=True, return_counts=True)
    texts, count = pd.Series(sheet.cells[first_rows, index], dtype=str), len(sizes)
    is_text = texts.str.match(r"\s*[^\W\d]").mean() > 0.5
    if is_text and count > MAX_WORD_LEVELS:
        return True
    if not determines_labels(codes, labels):
        return False
    has_equal_sizes = np.ptp(sizes) == 0  # 8 or more random outcomes do that with a probability below 0.0003
    if is_text:
        # Contiguous rows indicate one group recorded after another, unless an alphabetical sort explains them.
        by_label = texts.str.strip().str.casefold().groupby(labels[first_rows])
        is_sorted = by_label.is_monotonic_increasing.all() or by_label.is_monotonic_decreasing.all()
        is_numbered = texts.str.replace(r"\d+", "", regex=True).nunique() == 1  # P01, P02, …
        return bool(is_numbered or has_equal_sizes or (_is_contiguous(codes) and not is_sorted))
    numbers = np.array([parse_number(text) for text in texts])
    is_serial = _is_contiguous(codes) and (count > MAX_INTEGER_LEVELS or has_equal_sizes)
    is_serial &= 3 * count <= len(codes) and np.ptp(numbers) == count - 1
    # A measurement that predicts every label changes class only a few times along its range.
    change_count = np.count_nonzero(np.diff(labels[first_rows][numbers.argsort()]))
    return bool(is_serial or (np.isfinite(numbers).all() and change_count > max(count / 4, labels.max() + 1)))


def _is_contiguous(codes: Ints) -> bool:
    return bool((np.diff(codes) >= 0).all())
