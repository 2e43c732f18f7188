"""From a sheet of cells to timed numbers."""

import itertools
import re
from dataclasses import replace

import numpy as np
import pandas as pd

from softsense_trainer.reading import long_form
from softsense_trainer.reading.cells import Kind, is_blank, kind_of
from softsense_trainer.reading.flags import apply_flags
from softsense_trainer.reading.layout import Sheet
from softsense_trainer.reading.names import is_time_name, words_of
from softsense_trainer.reading.notes import NoTableError, counted, listed, quoted
from softsense_trainer.reading.numbers import read_numbers
from softsense_trainer.reading.options import ReadOptions
from softsense_trainer.reading.parts import Part
from softsense_trainer.reading.row_times import (
    check_times,
    read_reporting_times,
    read_times,
    with_dittos,
)
from softsense_trainer.reading.swapped_dates import mend_swapped_dates
from softsense_trainer.reading.time_columns import TimeColumns, find_time_columns, sample_of
from softsense_trainer.reading.zones import to_utc, zone_in

_COUNTER = re.compile(
    r"(?:(?:sample|row|record) ?)?(?:id|no|nr|number|index)|record|row|序号|编号|"
)
_WIDEST_BLOCK = 4  # time, value, quality and a spare


def read_parts(sheet: Sheet, options: ReadOptions) -> list[Part]:
    columns = find_time_columns(sheet, options)
    if not columns.time.names:
        return [_in_row_order(sheet, columns, options)]
    if blocks := _side_by_side(sheet, columns):
        options = replace(options, time_column=None)
        sheet.origin.note(f"read as {len(blocks)} tables side by side, each with its own times")
        return [part for block in blocks for part in read_parts(block, options)]
    return _timed(sheet, columns, options)


def _timed(sheet: Sheet, columns: TimeColumns, options: ReadOptions) -> list[Part]:
    _note_time_columns(sheet, columns)
    moments = read_times(sheet, columns.time, options)
    values, texts = _read_values(sheet, columns, options)
    # With a row for each sampling point, the date is often written on the first only.
    repeated = with_dittos(
        moments, sheet.cells[columns.time.names[0]], values.notna().any(axis=1).to_numpy()
    )
    tag_columns = long_form.find_tag_columns(sheet, texts, list(values.columns), repeated.clock)
    tags = long_form.read_tags(sheet, tag_columns) if tag_columns else None
    if tags is not None and np.isnan(moments.clock).mean() > long_form.MANY_REPEATS:
        moments = repeated
    values = values.drop(columns=tag_columns, errors="ignore")
    _note_text_columns(sheet, [name for name in texts if name not in tag_columns])
    check_times(sheet, moments, values, columns.time.names)
    mend_swapped_dates(moments, values.index, sheet.origin, options)

    zone = zone_in(" ".join(columns.time.names)) or options.timezone
    times, zoned = to_utc(moments, zone, values, tags, sheet.origin)
    part = Part(
        sheet.origin,
        values.set_axis(pd.DatetimeIndex(times, name="time")),
        sheet.units,
        zoned=zoned,
    )
    if columns.reported.names:
        part.reported = read_reporting_times(sheet, columns.reported, part, zone, options)
    if tags is None:
        return [part.rows(~np.isnat(times))]
    sheet.origin.note(f"each row belongs to the series in {listed(tag_columns)}", routine=True)
    return long_form.split_by_tag(part, tags, sheet, texts)


def _side_by_side(sheet: Sheet, columns: TimeColumns) -> list[Sheet]:
    """Split a sheet in which each signal, or each group of them, has a time column of its own."""
    names = list(sheet.cells.columns)
    dates = [
        n for n in columns.others if kind_of(sample_of(sheet.cells[n]).iloc[0]) is not Kind.CLOCK
    ]
    edges = [*sorted(map(names.index, [columns.time.names[0], *dates])), len(names)]
    widths = set(np.diff(edges))
    if not dates or edges[0] or min(widths) < 2:
        return []
    alike = len(widths) == 1 and max(widths) <= _WIDEST_BLOCK
    if not alike and not all(is_time_name(re.sub(r"[_.]\d+$", "", name)) for name in dates):
        return []  # "Analysed on" and the like belong to the same row
    return [
        replace(sheet, cells=sheet.cells.iloc[:, start:end])
        for start, end in itertools.pairwise(edges)
    ]


def _in_row_order(sheet: Sheet, columns: TimeColumns, options: ReadOptions) -> Part:
    timely = [
        n
        for n in sheet.cells.columns
        if n in columns.others or (is_time_name(n) and n.lower() != "data")
    ]
    values, texts = _read_values(sheet, replace(columns, others=timely), options)
    _note_text_columns(sheet, texts)
    if timely:
        sheet.origin.note(f"left out {listed(timely)}: not used as dates")
    # A row of "Bad"s is a moment without values; an empty line or a remark is nothing.
    valueless = sheet.cells[values.isna().all(axis="columns")]
    written = (~valueless.map(is_blank).astype(bool)).sum(axis="columns")
    if (written > 0).sum() > len(values) - len(valueless) or len(valueless) == len(values):
        raise NoTableError(f"{sheet.origin.name}: this is mostly text, not a table of numbers.")
    nothing = written.index[written < min(2, sheet.cells.shape[1])]
    return Part(sheet.origin, values.drop(nothing), sheet.units, timed=False)


def _read_values(
    sheet: Sheet, columns: TimeColumns, options: ReadOptions
) -> tuple[pd.DataFrame, list[str]]:
    """Return the columns of numbers, and the names of the columns of text."""
    numbers, texts = {}, []
    signals = [name for name in sheet.cells.columns if name not in columns.names]
    for name in apply_flags(sheet, signals):
        values = read_numbers(sheet.cells[name], name, sheet.notation, sheet.origin, options)
        if values is None:
            texts.append(name)
        elif _counts_rows(name, values):
            sheet.origin.note(f"left out {quoted(name)}, which only numbers the rows", routine=True)
        else:
            numbers[name] = values
    if not numbers:
        raise NoTableError(f"{sheet.origin.name}: there is no column of numbers.")
    return pd.DataFrame(numbers, sheet.cells.index, copy=False), texts


def _counts_rows(name: str, values: np.ndarray) -> bool:
    unnamed = name in ("column_1", "Unnamed: 0")
    if not unnamed and (name == "NO" or not _COUNTER.fullmatch(words_of(name))):  # nitric oxide
        return False
    known = values[np.isfinite(values)]
    if unnamed:
        return len(known) > 2 and known[0] in (0, 1) and bool((np.diff(known) == 1).all())
    whole = bool((known == known.round()).all())
    return whole and len(pd.unique(known)) > max(1, 0.9 * len(known))


def _note_time_columns(sheet: Sheet, columns: TimeColumns) -> None:
    used = listed(columns.time.names)
    sheet.origin.note(f"time is in {used}", routine=True)
    if columns.others:
        text = f"rows are timed by {used}, not by {listed(columns.others)}"
        sheet.origin.note(f"{text}; --time-column chooses another")


def _note_text_columns(sheet: Sheet, texts: list[str]) -> None:
    if texts:
        sheet.origin.note(f"left out {counted(len(texts), 'column')} of text: {listed(texts)}")
