"""Conversion of a spreadsheet column to a test with a few outcomes."""

import re
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from ..core.arrays import Floats, Ints
from ..core.cells import format_number, format_ranges
from ..core.errors import InputError
from ..io.sheets import Column, Sheet
from .cuts import Binning, find_bins, round_midpoint
from .estimates import count_outcomes
from .groups import estimate_design_effect
from .keys import MAX_INTEGER_LEVELS, MAX_WORD_LEVELS, is_id_name

MAX_CATEGORIES = 1000
MIN_WORD_COUNT = 5  # a word that occurs among numbers less often than this is treated as a typo

_SERIAL = re.compile(r"(patient|subject|participant|case|sample|record|serial|row|index|no|nr|#)\W*(no|nr|number)?\.?")


class Test(NamedTuple):
    """A column as an experiment with discrete outcomes."""

    name: str
    outcomes: list[str]
    cuts: list[float]  # between consecutive numeric outcomes
    codes: Ints  # (n,) each case's outcome, or −1
    binning: Binning | None = None  # if the cuts depend on the rows, and so differ by fold
    is_percent: bool = False

    @property
    def range_count(self) -> int:
        """The number of leading outcomes that are ordered ranges."""
        return len(self.cuts) + bool(self.cuts)

    def replace_cuts(self, cuts: Floats) -> Self:
        """Return this test, which has a `binning`, with the ranges between `cuts`."""
        assert self.binning
        outcomes = format_ranges(cuts.tolist(), self.is_percent) + self.outcomes[self.range_count :]
        codes = np.append(self.binning.map_codes(cuts), -1)[self.binning.codes]
        return self._replace(outcomes=outcomes, cuts=cuts.tolist(), codes=codes)


class CutSettings(NamedTuple):
    """The inputs to discretisation that all numeric columns share."""

    labels: Ints  # (n,) with −1 for an unlabelled row
    clusters: Ints  # (n,) equal for the rows of one group and class
    cluster_size: float  # the mean in the class with the smallest clusters
    quantile_count: int
    is_supervised: bool  # whether to cut also where the class distribution changes


def get_exclusion_reason(name: str, column: Column) -> str | None:
    """Return why the `column` with the header `name` should not be a test, or None."""
    numbers, word_count = column.numbers[~np.isnan(column.numbers)], int((column.codes >= 0).sum())
    filled_count, distinct_count = len(numbers) + word_count, len(np.unique(numbers)) + len(column.words)
    if distinct_count < 2:
        return "it has one value only" if filled_count else "it is empty"
    if is_id_name(name):
        return "it is an id"
    if word_count > len(numbers) and distinct_count == filled_count:
        return "it is an id: no two rows agree"
    if word_count > len(numbers) and distinct_count > MAX_WORD_LEVELS:
        return f"it is an id or free text, with {distinct_count:,} different values"
    if distinct_count == len(numbers) and (numbers % 1 == 0).all():
        is_counter = distinct_count >= 8 and (np.ptp(numbers) == distinct_count - 1 or (np.diff(numbers) > 0).all())
        if is_counter or _SERIAL.fullmatch(name.casefold().replace("_", " ")):
            return "it is an id: it numbers the rows"
    return None


def build_test(sheet: Sheet, index: int, column: Column, settings: CutSettings, kind: str | None = None) -> Test:
    """Return the parsed `column` at `index` of `sheet` as categories, or as ranges that follow `settings`.

    `kind`, "categorical" or "numeric", overrides that choice. Raises `InputError` for a typo among numbers.
    """
    name, is_number, is_word = sheet.names[index], ~np.isnan(column.numbers), column.codes >= 0
    values = np.unique(column.numbers[is_number])
    if kind != "categorical" and is_number.sum() > is_word.sum():
        reason = "is not a number. Correct it, or use --missing for it, or --categorical for the column"
        sheet.reject_cells(is_word & (np.bincount(column.codes + 1)[column.codes + 1] < MIN_WORD_COUNT), index, reason)
    is_continuous = len(values) > MAX_INTEGER_LEVELS or (values % 1 != 0).any()
    if kind == "categorical" or len(values) < 2 or not (kind or is_continuous):
        codes, outcomes = column.encode_labels()
        if not 0 < len(outcomes) <= MAX_CATEGORIES:
            raise InputError(f"{sheet.path}: {name!r} has {len(outcomes):,} categories. Use 1 to {MAX_CATEGORIES:,}.")
        # Integers may be ordinal, so that an unobserved one maps to the nearest. 0 and 1 are a flag.
        is_ordinal = not kind and len(values) > 1 and np.ptp(values) > 1
        has_cuts = is_ordinal and outcomes == [*map(format_number, values), *column.words]
        cuts = [round_midpoint(*pair) for pair in pairwise(values.tolist())] if has_cuts else []
        return Test(name, outcomes, cuts, codes)
    binning, labels = _bin_column(column, settings), settings.labels
    edges = binning.choose_cuts(count_outcomes(labels, labels.max() + 1, binning.codes, binning.code_count))
    return Test(
        name, column.words, [], binning.codes, binning, "%" in sheet.cells[is_number.argmax(), index]
    ).replace_cuts(edges)


def _bin_column(column: Column, settings: CutSettings) -> Binning:
    is_number, design_effect = ~np.isnan(column.numbers), None
    minima, maxima = find_bins(np.sort(column.numbers[is_number]))
    word_codes = np.where(column.codes < 0, -1, len(maxima) + column.codes)
    codes = np.where(is_number, maxima.searchsorted(column.numbers), word_codes).astype(np.int32)
    if settings.is_supervised and (rows := is_number & (settings.labels >= 0)).any():
        labels = settings.labels[rows]
        means = np.bincount(labels, codes[rows]) / np.maximum(np.bincount(labels), 1)
        residuals = codes[rows] - means[labels]
        design_effect = estimate_design_effect(settings.clusters[rows], residuals, settings.cluster_size)
    return Binning(minima, maxima, codes, len(maxima) + len(column.words), settings.quantile_count, design_effect)
