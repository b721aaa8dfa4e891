"""A spreadsheet of cases, partitioned into a label, tests and excluded columns."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike

import numpy as np

from ..core.arrays import Ints
from ..core.errors import InputError
from ..core.validation import check_integer, find_name_index
from ..io.problem_schema import Layout
from ..io.sheet_files import read_sheet
from ..io.sheets import Sheet
from .cases import Cases, order_cases
from .columns import CutSettings, Test, build_test, get_exclusion_reason
from .groups import can_hold_out, count_groups_by_class, determines_labels, find_duplicates, is_dominated, merge_groups
from .keys import find_keys, group_rows, is_possible_key

MAX_CLASSES = 100
MAX_TESTS = 1000
BLOCK_COUNT = 10  # blocks of consecutive rows, which replace too few sequences


@dataclass(frozen=True)
class Dataset:
    """The input to `fit_problem`."""

    layout: Layout
    classes: list[str]
    class_sizes: Ints
    tests: list[Test]
    cases: Cases
    excluded_columns: dict[str, str]  # the reason for each column that the user did not ask to ignore
    key_names: list[str]  # the key columns behind `cases.groups`

    def find_test_index(self, name: str) -> int:
        """Return the index of the test `name`, ignoring case. Raises `InputError` if it is unknown or was excluded."""
        for column, reason in self.excluded_columns.items():
            if column.casefold() == name.strip().casefold():
                raise InputError(f"The column {column!r} is not a test: {reason}. To keep it, see --categorical.")
        return find_name_index("test", name, [test.name for test in self.tests])


def read_dataset(
    path: str | PathLike[str],
    layout: Layout,
    ignore: Sequence[str] = (),
    categorical: Sequence[str] = (),
    numeric: Sequence[str] = (),
    bins: int | None = None,
) -> Dataset:
    """Read the sheet at `path`. Each column is a test, unless it is in `layout` or `ignore`, or looks like an id.

    `categorical` and `numeric` force columns to be tests of that kind. With `bins`, numbers are cut at that many
    quantiles only. Raises `InputError` if the classes, groups or tests do not allow cross-validation.
    """
    sheet = read_sheet(path, layout.missing).apply_header(str(layout.label)).keep_na(categorical)
    label = sheet.find_column(str(layout.label))
    kinds = {sheet.find_column(name): "numeric" for name in numeric}
    kinds |= {sheet.find_column(name): "categorical" for name in categorical}
    keys = find_keys(sheet, label, layout, kinds)
    layout = layout.model_copy(update={"label": sheet.names[label]})
    if layout.time and not layout.sequence:
        layout.sequence = [sheet.names[index] for index in keys]
    reserved = {label, *map(sheet.find_column, [*filter(None, [layout.time]), *layout.sequence, *ignore])}
    sheet, labels, classes, sequences = order_cases(sheet, label, layout)
    class_sizes = np.bincount(labels + 1, minlength=len(classes) + 1)[1:]
    _check_classes(sheet, label, classes, class_sizes.tolist())
    check_integer("The number of columns that are tests", len(sheet.names) - len(reserved), 1, MAX_TESTS)
    groups, key_names = group_rows(sheet, keys, labels, sequences)
    if layout.time or layout.sequence or key_names:
        groups, key_names = _check_groups(sheet, layout, labels, groups, key_names)

    # More cases can fill more ranges: 4 for 300 cases, and 10 from about 3,500.
    default_bins = int(np.clip(round(len(sheet) ** (1 / 3) / 1.6), 2, 10))
    quantile_count = check_integer("bins", default_bins if bins is None else bins, 2, 100)
    clusters = np.unique(groups * (len(classes) + 1) + labels, return_inverse=True)[1]
    cluster_size = (class_sizes / count_groups_by_class(groups, labels)).min()
    settings = CutSettings(labels, clusters, cluster_size, quantile_count, is_supervised=bins is None)
    tests, excluded_columns = [], {}
    for index, name in enumerate(sheet.names):
        if index in reserved:
            continue
        if index in keys:
            excluded_columns[name] = "it is an id"
            continue
        column = sheet.parse_column(index)
        if index not in kinds and (reason := get_exclusion_reason(name, column)):
            excluded_columns[name] = reason
            continue
        tests.append(build_test(sheet, index, column, settings, kinds.get(index)))
        if index not in kinds and is_possible_key(column.codes, labels):
            warnings.warn(
                f"{sheet.path}: each of the {len(column.words)} values in {name!r} has only one label. If they "
                "identify patients or machines, the accuracy is overestimated: pass the column to --sequence. "
                "If they are test results, pass it to --categorical.",
                stacklevel=2,
            )
    if not tests:
        reasons = "; ".join(f"{name}: {reason}" for name, reason in excluded_columns.items())
        raise InputError(f"{sheet.path} has no column that can be a test ({reasons}).")
    codes = np.column_stack([test.codes for test in tests])
    if not layout.time:
        measurements = [test.binning.codes for test in tests if test.binning]
        groups = merge_groups(groups, find_duplicates(measurements, len(sheet)))
    cases = Cases(labels, np.maximum(codes, 0), codes < 0, sequences, groups)
    return Dataset(layout, classes, class_sizes, tests, cases, excluded_columns, key_names)


def _check_groups(
    sheet: Sheet, layout: Layout, labels: Ints, groups: Ints, key_names: list[str]
) -> tuple[Ints, list[str]]:
    """Return `groups` and `key_names` if they allow cross-validation. Raises `InputError` if no grouping does.

    In a log that is mostly one sequence, or has too few, blocks of rows replace the groups.
    """
    group_count, is_valid = groups.max() + 1, can_hold_out(groups, labels)
    needs_blocks = group_count == 1 or (layout.time and (not is_valid or is_dominated(groups)))
    if needs_blocks and not determines_labels(groups, labels):
        return np.arange(len(groups)) * BLOCK_COUNT // len(groups), []
    if not is_valid:
        source = f" by {' and '.join(map(repr, key_names))}" if key_names else ""
        raise InputError(
            f"{sheet.path} has too few sequences to cross-validate: {group_count:,}{source}. Each is held out "
            "whole, so at least two classes must each occur in two sequences or more. Record more of them."
        )
    return groups, key_names


def _check_classes(sheet: Sheet, label: int, classes: list[str], sizes: list[int]) -> None:
    location = f"{sheet.path}: the column {sheet.names[label]!r}"
    if 0 in sizes:
        raise InputError(f"{location} has no case of the class {classes[sizes.index(0)]!r}.")
    if len(classes) < 2:
        raise InputError(f"{location} has only the class {classes[0]!r}. At least two classes are required.")
    if len(classes) > MAX_CLASSES or max(sizes) == 1:
        raise InputError(
            f"{location} has {len(classes):,} different values in {len(sheet):,} rows. A label names one "
            f"of at most {MAX_CLASSES} classes that have several cases each. Merge values with --classes."
        )
