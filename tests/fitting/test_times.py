"""Time columns, and the sequences that they imply."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest

from ahtenv import InputError
from ahtenv.fitting.cases import order_cases
from ahtenv.fitting.sequences import find_sequences
from ahtenv.fitting.times import parse_time_column
from ahtenv.io.problem_schema import Layout
from ahtenv.io.sheet_files import read_sheet

START = datetime(2024, 5, 1, 22, 30)


@pytest.fixture
def make_sheet(tmp_path):
    def write_sheet(times, **columns):
        pd.DataFrame({"t": times, "x": 1} | columns).to_csv(tmp_path / "log.csv", index=False)
        return read_sheet(tmp_path / "log.csv").apply_header("t")

    return write_sheet


def get_sequences(sheet, **layout):
    order, sequences = find_sequences(sheet, Layout(time="t", **layout))
    return [order[sequences == index].tolist() for index in np.unique(sequences)]


def format_times(pattern, step, count=60, start=START):
    return [(start + index * step).strftime(pattern) for index in range(count)]


@pytest.mark.parametrize(
    "pattern",
    [
        *("%d %b %Y", "%d %B %Y", "%B %d, %Y", "%d-%b-%y", "%d%b%Y", "%A, %d %B %Y", "%d %b", "%Y%m%d"),
        *("%d/%m/%y", "%m/%d/%y", "%d.%m.%Y", "%d. %m. %Y", "%d-%m-%y", "%a %d/%m/%Y", "%d/%m", "%d.%m."),
        *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y年%m月%d日", "%d/%m/%y %H:%M", "%m/%d/%Y %I:%M:%S %p"),
        *("%Y-%m-%dT%H:%M:%S+02:00", "%Y-%m-%d %H:%M CEST", "%Y-%m-%d_%H-%M-%S", "%d%b%Y:%H:%M:%S"),
        *("%a %b %d %H:%M:%S %Y", "%Y-%m-%d %H:%M:%S,%f", "%d.%m.%Y, %H:%M", "%Y%m%d%H%M%S"),
    ],
)
def test_date_formats_parse(make_sheet, pattern):
    times = parse_time_column(make_sheet(format_times(pattern, timedelta(days=1))), 0)
    assert np.diff(times).tolist() == [86_400] * 59


@pytest.mark.parametrize("pattern", ["%d/%m/%y", "%m/%d/%y", "%d %b %Y"])
def test_shuffled_dates_are_sorted(make_sheet, pattern):
    permutation = np.random.default_rng(0).permutation(400)
    sheet = make_sheet(np.array(format_times(pattern, timedelta(days=1), 400))[permutation])
    assert get_sequences(sheet) == [permutation.argsort().tolist()]


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["30 s", "5 mins", "1h30m", "1,5 days", "2 weeks"], [30, 300, 5400, 129_600, 1_209_600]),
        (["0", "15 min", "2 Hours", "1 day, 2:00:00"], [0, 900, 7200, 93_600]),
        (["PT5M", "PT1H", "P1DT30S"], [300, 3600, 86_430]),
        (["0 days 00:00:01.5", "1 days 00:00:00"], [1.5, 86_400]),
        (["-0:00:05", "23:00:00", "100:00:00"], [-5, 82_800, 360_000]),
        (["00:01.5", "59:59.0", "1:00:02"], [1.5, 3599, 3602]),
        (["11 am", "12:30 PM", "1:05:10 p.m."], [39_600, 45_000, 47_110]),
        (["Day 1 08:00", "Day 2 09:30"], [115_200, 207_000]),
        (["Visit 2", "visit 10"], [2, 10]),
        (["day-1", "day-2", "day-10"], [1, 2, 10]),
        (["D-1", "D0", "D7"], [-1, 0, 7]),
        (["1 month", "12 months"], [1, 12]),
    ],
)
def test_durations_and_counters_parse(make_sheet, texts, expected):
    assert parse_time_column(make_sheet(texts), 0).tolist() == expected


@pytest.mark.parametrize(
    "texts",
    [
        ["2023-11", "2023-12", "2024-01"],
        ["11/2023", "12/2023", "01/2024"],
        ["Nov 2023", "Dec 2023", "Jan 2024"],
        ["Nov-23", "Dec-23", "Jan-24"],
        ["Q3 2023", "Q4 2023", "Q1 2024"],
        ["2023-W51", "2023-W52", "2024-W01"],
        ["202311", "202312", "202401"],
        ["30 Dec", "31 Dec", "1 Jan"],
        ["2024-05-01", "2024-05-01 12:00:00", "2 May 2024"],
        format_times("%H:%M", timedelta(minutes=5)),
        format_times("%H%M", timedelta(minutes=5)),
        format_times("%I:%M %p", timedelta(minutes=5)),
        format_times("%I:%M", timedelta(minutes=5)),
        format_times("%H:%M:%S", timedelta(hours=1)),
        format_times("%M:%S", timedelta(seconds=100)),
    ],
)
def test_consecutive_times_form_one_sequence(make_sheet, texts):
    rows = list(range(len(texts)))
    assert get_sequences(make_sheet(texts)) == [rows]
    assert get_sequences(make_sheet(texts[::-1])) == [rows[::-1]]


def test_shuffled_clock_times_are_sorted(make_sheet):
    texts = np.array(format_times("%H:%M", timedelta(minutes=15), start=datetime(2024, 5, 1, 6)))
    by_label = np.argsort(np.arange(60) // 10 % 2, kind="stable")
    for permutation in (by_label, np.random.default_rng(0).permutation(60)):
        assert get_sequences(make_sheet(texts[permutation])) == [permutation.argsort().tolist()]


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (np.random.default_rng(0).permutation(format_times("%H:%M", timedelta(minutes=5))), "midnight"),
        (["01/02/24", "02/01/24", "03/01/24"], "day or its month first"),
        (["2024-05-01", "2024-05-02", "soon"], "line 4, column 't': 'soon'"),
        (["31/05/24", "05/31/24"], "line 3"),
        (["2024-05-01", ""], "the empty cell"),
        (["morning", "noon"], "line 2"),
    ],
)
def test_ambiguous_times_raise(make_sheet, texts, message):
    with pytest.raises(InputError, match=message):
        get_sequences(make_sheet(texts))


def test_long_gap_starts_sequence(make_sheet):
    bursts = [START + timedelta(days=day, minutes=minute) for day in range(4) for minute in range(5)]
    assert get_sequences(make_sheet(bursts)) == np.arange(20).reshape(4, 5).tolist()
    assert get_sequences(make_sheet(pd.bdate_range("2024-05-01", periods=30))) == [list(range(30))]


def test_gap_threshold_is_per_group(make_sheet):
    sheet = make_sheet([*range(20), *range(0, 1000, 100)], unit=["a"] * 20 + ["b"] * 10)
    assert get_sequences(sheet, sequence=["unit"]) == [list(range(20)), list(range(20, 30))]


@pytest.mark.parametrize("jitter", [0, 0.05])
def test_time_restart_starts_sequence(make_sheet, jitter):
    times = np.tile(np.arange(10), 8) + np.random.default_rng(0).uniform(0, jitter, 80)
    assert get_sequences(make_sheet(times)) == np.arange(80).reshape(8, 10).tolist()


def test_long_and_merged_ids_define_sequences(make_sheet):
    ids = np.repeat([str(10**18 + patient) for patient in range(12)], 5)
    for column in (ids, np.where(np.arange(60) % 5, "", ids)):
        sheet = make_sheet(range(60), patient=column, y="a")
        sequences = order_cases(sheet, 3, Layout(time="t", sequence=["patient"]))[3]
        assert sequences.tolist() == np.repeat(range(12), 5).tolist()


def test_rounded_ids_warn(make_sheet):
    with pytest.warns(UserWarning, match="ids in 'patient' are rounded"):
        get_sequences(make_sheet(range(4), patient="1.23457E+18"), sequence=["patient"])


def test_unlabelled_row_is_step(make_sheet):
    _, labels, _, sequences = order_cases(make_sheet(range(4), y=["a", "", "b", "b"]), 2, Layout(time="t"))
    assert (labels.tolist(), sequences.tolist()) == ([0, -1, 1, 1], [0, 0, 0, 0])
