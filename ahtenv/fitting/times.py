"""A sheet's time column as numbers: counters, times of day, durations and dates."""

import re
import warnings

import numpy as np
import pandas as pd

from ..core.arrays import Floats, Ints
from ..core.cells import clean_text
from ..io.sheets import Sheet

HOUR, DAY = 3600, 86_400  # seconds

_COMPACT_FORMATS = {4: "%H%M", 6: "%Y%m", 8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}  # by length
_CLOCK = r"^(-)?(\d{1,9})(?:[:h](\d\d))?(?::(\d\d))?(?:[.,](\d+))? ?(?:([ap])\.?m\.?)?(?: ?(?:z|utc|gmt))?$"
_NUMERIC_DATE = r"^(?:[A-Za-z]+\.?,? )?(\d{1,2})[-/. ] ?(\d{1,2})(?:[-/. ] ?(\d{4}|\d\d))?(?![\d:])\.?(.*)"
# Rewrites into formats that pandas parses, as (pattern, replacement).
_DURATION_REWRITES = (
    (r"(\d),(\d\d?)(?!\d)", r"\1.\2"),
    (r"^pt?|(?<=d)t(?=\d)|\band\b", ""),  # ISO 8601
    (r"(?<=hr)s|(?<=min)s|(?<=sec)s", ""),
    (r"(?<![a-z])(weeks?|wks?|w)(?![a-z])", "W"),
    (r"^(?:day|d) ?(\d+),? ", r"\1 days "),
    (r"(?<![a-z])d(?![a-z])", "D"),
    (r"(^|\s)(\d+:\d\d)$", r"\1\2:00"),
)
_DATE_REWRITES = (
    (r"^(\d{4})[年년] ?(\d+)[月월] ?(\d+)[日일]", r"\1-\2-\3"),
    (r"^(\d{4})[.:_](\d\d)[.:_](\d\d)", r"\1-\2-\3"),
    (r"(?<=\d)[_ t](\d\d)[-._](\d\d)[-._](\d\d)$", r" \1:\2:\3"),
    (r"(?<=[a-z]\d{4}):", " "),  # 01May2024:10:00:00
    (r"^(\d{4})-?w(\d\d)$", r"\1-W\2-1"),
    (r"^q(\d)\W*(\d{4})$", r"\2Q\1"),
    (r"(?<=[\dm]) (?:[a-z]{1,2}[sd]t|[cew]et)\b", ""),  # time zone abbreviations
)


def parse_time_column(sheet: Sheet, column: int, groups: Ints | None = None) -> Floats:
    """Return the (n,) times in `column` of `sheet`, in seconds unless it is a counter. Raises `InputError` if invalid.

    A clock that wraps around, as at midnight, is unwrapped in file order within each of `groups`.
    """
    groups = np.zeros(len(sheet), np.int64) if groups is None else groups
    codes, unique_texts = pd.factorize(sheet.cells[:, column])
    if not sheet[:1].parse_column(column).words and not sheet.parse_column(column).words:  # the first test is faster
        numbers, length = sheet.parse_required_numbers(column), len(unique_texts[0])
        pattern = r"0\d\d\d" if length == 4 else r"(19|20)\d+"
        if length not in _COMPACT_FORMATS or not any(re.fullmatch(pattern, text) for text in unique_texts):
            return numbers
        seconds = _to_seconds(pd.to_datetime(unique_texts, format=_COMPACT_FORMATS[length], errors="coerce"))
        if np.isnan(seconds).any() or any(len(text) != length for text in unique_texts):
            return numbers
        return _unwrap_times(sheet, column, seconds[codes], DAY, groups) if length == 4 else seconds[codes]

    texts = pd.Series([clean_text(text) for text in unique_texts], dtype=object)
    best_invalid_mask = np.ones(len(texts), bool)
    for parser in (_parse_clock_times, _parse_counters, _parse_durations, _parse_dates):
        if np.isnan(parser(texts[:1])[0]).all():
            continue
        candidates, period = parser(texts)
        if valid := [candidate[codes] for candidate in candidates if not np.isnan(candidate).any()]:
            times = _choose_candidate(sheet, column, valid)
            return _unwrap_times(sheet, column, times, period, groups) if period else times
        best_invalid_mask = min([best_invalid_mask, *np.isnan(candidates)], key=np.sum)
    reason = "is not a number, date, time or duration like the others"
    raise sheet.make_cell_error(int(best_invalid_mask[codes].argmax()), column, reason)


# Each parser returns the candidate interpretations of `texts`, with NaN for an invalid text, and the period
# after which the values wrap around, or 0.
type Candidates = tuple[list[Floats], float]


def _parse_clock_times(texts: pd.Series) -> Candidates:
    """Parse 23:59, 11:59 pm, 100:00:00, and a stopwatch's 59:59.5."""
    parts = texts.str.lower().str.extract(_CLOCK)
    first, second, third = (parts[index].astype(float).to_numpy() for index in (1, 2, 3))
    has_meridiem, has_two_fields = parts[5].notna().to_numpy(), np.isnan(third)
    hours = np.where(has_meridiem, first % 12 + 12 * (parts[5] == "p"), first)
    seconds = HOUR * hours + 60 * np.where(has_meridiem, np.nan_to_num(second), second) + np.nan_to_num(third)
    period = 12 * HOUR if not has_meridiem.any() and ((first >= 1) & (first <= 12)).all() else DAY
    if (has_two_fields & ((first > 24) | parts[4].notna())).any():  # minutes:seconds
        seconds, period = np.where(has_two_fields, seconds / 60, seconds), HOUR
    seconds = (seconds + ("0." + parts[4].fillna("0")).astype(float).to_numpy()) * np.where(parts[0] == "-", -1, 1)
    return [seconds], period if np.ptp(seconds) <= period else 0


def _parse_counters(texts: pd.Series) -> Candidates:
    """Parse one number with the same text around it in every cell, such as "visit 2", "T0" or "3 months"."""
    parts = texts.str.lower().str.extract(r"^(\D*?)(-?\d+(?:\.\d+|,\d\d?)?)(\D*?)(?:(?<=[a-z]{2})s)?$")
    has_same_affixes = (parts[0] == parts[0].iloc[0]) & (parts[2] == parts[2].iloc[0]) & (parts[2] != ".")
    numbers = parts[1].str.replace(",", ".").astype(float).where(has_same_affixes).to_numpy()
    return [np.abs(numbers) if re.search(r"[a-z]$", str(parts[0].iloc[0])) and (numbers <= 0).all() else numbers], 0


def _parse_durations(texts: pd.Series) -> Candidates:
    """Parse 90 s, 1h30m, 2 weeks, "1 day, 2:00:00" and PT5M."""
    texts = texts.str.lower()
    is_duration = texts.str.contains(r"[a-z]|^[-\d:.]+:\d\d|^0$")  # pandas also reads "2024-05" as a duration
    durations = pd.to_timedelta(_apply_rewrites(texts, _DURATION_REWRITES).where(is_duration), errors="coerce")
    return [durations.dt.total_seconds().to_numpy()], 0


def _parse_dates(texts: pd.Series) -> Candidates:
    """Parse dates with optional times. A numeric date has a candidate for each common order of its fields."""
    rewrites = tuple(pair for pair in _DATE_REWRITES if re.search(pair[0], texts.iloc[0], re.I))
    texts = _apply_rewrites(texts, rewrites)
    parts = texts.str.extract(_NUMERIC_DATE) if not texts.iloc[0][:4].isdigit() else None
    if parts is None or parts[0].isna().all():
        seconds = _parse_timestamps(texts)
        has_no_year = (seconds < _to_seconds(pd.to_datetime(["0002-01-01"]))).all()  # pandas then uses year 1
        return [seconds], 365 * DAY if has_no_year else 0
    candidates, period = [], 366 * DAY if parts[2].isna().all() else 0
    parts[2] = parts[2].fillna("2000" if period else "")
    for order in ((0, 1, 2), (1, 0, 2), (2, 1, 0)):
        day, month, year = (parts[index] for index in order)
        year = year.where(year.str.len() != 2, np.where(year.fillna("") < "69", "20", "19") + year)
        codes, dates = pd.factorize(year + "-" + month + "-" + day, use_na_sentinel=False)
        dates = pd.to_datetime(dates, format="%Y-%m-%d", errors="coerce").strftime("%Y-%m-%d")
        timestamps = (pd.Series(dates[codes], dtype=object) + parts[3]).where(parts[0].notna(), texts)
        candidates.append(_parse_timestamps(timestamps))
    *year_last, year_first = candidates
    # 31/05/24 is also 24 May 2031. That candidate is dropped if it spans more time or is far less sorted.
    for times in year_last:
        is_likelier = np.ptp(times) <= np.ptp(year_first) or 2 * _count_reversals(times) < _count_reversals(year_first)
        if is_likelier and not np.isnan(times).any():
            return year_last, period
    return candidates, period


def _count_reversals(times: Floats) -> int:
    """Return the number of steps against the majority direction."""
    return int(min((np.diff(times) < 0).sum(), (np.diff(times) > 0).sum()))


def _parse_timestamps(texts: pd.Series) -> Floats:
    """Return seconds since 1970. The format of the first text is tried first, since that is much faster."""
    first_format = "%G-W%V-%u" if re.fullmatch(r"\d{4}-W\d\d-\d", str(texts.iloc[0])) else None  # ISO week
    with warnings.catch_warnings(action="ignore"):  # pandas warns about each format that it infers
        seconds = _to_seconds(pd.to_datetime(texts, errors="coerce", utc=True, format=first_format))
        is_nan = np.isnan(seconds)
        seconds[is_nan] = _to_seconds(pd.to_datetime(texts[is_nan], errors="coerce", utc=True, format="mixed"))
    return seconds


def _to_seconds(timestamps: pd.Series | pd.DatetimeIndex) -> Floats:
    microseconds = pd.DatetimeIndex(timestamps).as_unit("us")
    return np.where(microseconds.isna(), np.nan, microseconds.asi8 / 1e6)


def _apply_rewrites(texts: pd.Series, rewrites: tuple[tuple[str, str], ...]) -> pd.Series:
    for pattern, replacement in rewrites:
        texts = texts.str.replace(pattern, replacement, case=False, regex=True)
    return texts


def _choose_candidate(sheet: Sheet, column: int, candidates: list[Floats]) -> Floats:
    """Return the candidate with the most even steps. Raises `InputError` if the `candidates` order rows differently."""
    if len(candidates) == 1:
        return candidates[0]
    ranks = [np.unique(times, return_inverse=True)[1] for times in candidates]
    reason = "may have its day or its month first. Write dates as 2024-01-31"
    sheet.reject_cells((np.array(ranks) != ranks[0]).any(axis=0), column, reason)
    steps = [np.diff(np.unique(times)) for times in candidates]
    return candidates[np.argmin([step.max(initial=0) / step.min(initial=np.inf) for step in steps])]


def _unwrap_times(sheet: Sheet, column: int, times: Floats, period: float, groups: Ints) -> Floats:
    """Return `times` plus one `period` for each earlier wrap. Raises `InputError` if shuffled rows hide a wrap."""
    unwrapped = times.copy()
    for rows in pd.Series(groups).groupby(groups).indices.values():
        steps, sorted_steps = np.diff(times[rows]), np.diff(np.sort(times[rows]))
        if np.ptp(times[rows]) < period / 2:
            continue
        direction = 1 if np.median(steps[steps != 0] % period) <= period / 2 else -1
        is_wrap = direction * steps < 0
        if sorted_steps.max() < 2 * sorted_steps.min() < (direction * steps % period).max():
            continue  # one evenly spaced series, sorted by another column
        if is_wrap.sum() <= max(1, 0.4 * np.count_nonzero(steps)):
            unwrapped[rows[1:]] += direction * period * is_wrap.cumsum()
        elif sorted_steps.max() > 2 * (period - np.ptp(times[rows])):
            reason = "may be before or after midnight, or another wrap of the clock, as the rows are out of order"
            sheet.reject_cells(times == times[rows].min(), column, f"{reason}. Write times as 2024-01-31 23:59")
    return unwrapped
