"""What must hold for every file."""

import contextlib
import csv

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from softsense_agent.core.errors import SoftsenseError
from softsense_trainer.reading import ReadOptions, read_table, write_csv
from tests.support.plant_files import as_csv, read_files

quick = settings(max_examples=40)
START = pd.Timestamp("2024-03-13")
NAMES = ["a", "COD (mg/L)", "进水", "=1+1", "-dP", "@x", 'say "b", c', "d;e", "'q", "2", "TS"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("files")


@st.composite
def frames(draw):
    steps = draw(st.lists(st.sampled_from([0.25, 1, 60, 3600, 86400]), min_size=1, max_size=12))
    times = pd.DatetimeIndex(START + pd.to_timedelta(np.cumsum(steps), unit="s"), name="time")
    cell = st.floats(allow_infinity=False) | st.just(np.nan)
    cells = st.lists(cell, min_size=len(steps), max_size=len(steps))
    names = draw(st.lists(st.sampled_from(NAMES), min_size=1, max_size=4, unique=True))
    return pd.DataFrame({name: draw(cells) for name in names}, times.as_unit("us"))


@quick
@given(frames(), st.booleans())
def test_what_is_written_reads_back_identically(folder, frame, zoned):
    write_csv(frame, folder / "out.csv", zoned=zoned)
    table = read_table([folder / "out.csv"], ReadOptions(screen=False))
    pd.testing.assert_frame_equal(table.frame, frame, check_exact=True, check_freq=False)
    assert table.zoned == zoned


@quick
@given(frames(), st.data())
def test_later_rows_do_not_change_earlier_ones(folder, frame, data):
    count = data.draw(st.integers(1, len(frame)))
    lines = frame.to_csv(na_rep="Bad").splitlines(keepends=True)
    whole = read_files(folder, "".join(lines), screen=False).frame
    start = read_files(folder, "".join(lines[: count + 1]), screen=False).frame
    pd.testing.assert_frame_equal(start, whole.head(count), check_exact=True)


@quick
@given(
    st.lists(st.sets(st.integers(0, 5000), min_size=1, max_size=25), min_size=2, max_size=4),
    st.sampled_from([None, 600.0]),
)
def test_no_row_receives_a_value_from_its_future(folder, minutes, step):
    files = [
        as_csv(START + pd.to_timedelta(sorted(own), unit="min"), **{f"s{n}": sorted(own)})
        for n, own in enumerate(minutes)
    ]
    frame = read_files(folder, *files, row_step=step, screen=False).frame
    now = (frame.index - START) / pd.Timedelta("1min")
    assert not frame.gt(now, axis="index").any(axis=None)
    if step is None:
        assert [set(column.dropna()) for _, column in frame.items()] == minutes


@quick
@given(
    st.lists(st.integers(-(10**9), 10**9), min_size=1, max_size=8),
    st.sampled_from([",.", ".,", " ,", "'."]),
    st.sampled_from(
        ["%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d-%b-%Y %H:%M", "%Y年%m月%d日 %H时%M分"]
    ),
)
def test_any_notation_gives_the_same_table(folder, cents, marks, pattern):
    times = pd.date_range(START, periods=len(cents), freq="331min")
    numbers = [f"{cent / 100:,.2f}".translate(str.maketrans(",.", marks)) for cent in cents]
    rows = [f"{time:{pattern}};{number}\n" for time, number in zip(times, numbers, strict=True)]
    frame = read_files(folder, "time;x\n" + "".join(rows), screen=False).frame
    assert list(frame.index) == list(times)
    assert list(frame["x"]) == [cent / 100 for cent in cents]


CELLS = ["", " ", "time", "date", "tag", "value", "reported", "quality", "year", "month", "Total"]
CELLS += ["2024-03-13", "14/3/24 8:00", "2024-03-15T01:00Z", "08:00", "3月1日", "45376", "1", "2.5"]
CELLS += ["1,234", "<", "<2", "Bad", "a", "mg/L", '"', "1e999", "-9999", "True", "9" * 30, "\0"]


@settings(quick, max_examples=300)
@given(st.lists(st.lists(st.sampled_from(CELLS), max_size=4), max_size=6), st.sampled_from(",;\t "))
def test_any_text_gives_a_sound_table_or_a_message(folder, rows, separator):
    with contextlib.suppress(SoftsenseError):
        frame = read_files(folder, "\n".join(map(separator.join, rows))).frame
        assert frame.index.is_unique and frame.index.is_monotonic_increasing
        assert frame.columns.is_unique and not frame.empty
        assert set(frame.dtypes) == {np.dtype(float)}
        assert not np.isinf(frame.to_numpy()).any()


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    texts = ["=SUM(A1)", "+1", "-2", "@x", 'a,"b"\nc', None]
    write_csv(pd.DataFrame({"=name": texts, "n": [-1.5] * 6}), tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(newline="") as file:
        first, second = zip(*csv.reader(file), strict=True)
    assert first == ("'=name", "'=SUM(A1)", "'+1", "'-2", "'@x", 'a,"b"\nc', "")
    assert second == ("n", *["-1.5"] * 6)


def test_whole_numbers_with_gaps_stay_whole(tmp_path):
    write_csv(pd.DataFrame({"n": pd.array([0, None], "Int64"), "x": 0.5}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "n,x\n0,0.5\n,0.5\n"


@pytest.mark.parametrize("unit", ["mg/L", "pH", "bubbles", "-"])
def test_any_unit_reads_back_as_a_unit(tmp_path, unit):
    frame = pd.DataFrame({"x": [1.5]}, pd.DatetimeIndex([START]))
    write_csv(frame, tmp_path / "out.csv", units={"x": unit})
    assert read_table([tmp_path / "out.csv"]).units == ({} if unit == "-" else {"x": unit})
