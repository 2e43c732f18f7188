"""From a sheet of cells to timed numbers."""

import re
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from softsense_trainer.reading import long_form
from softsense_trainer.reading.cells import Kind, is_blank, kind_of
from softsense_trainer.reading.flags import apply_flags
from softsense_trainer.reading.layout import Sheet
from softsense_trainer.reading.limits import MAX_COLUMNS, check_limit
from softsense_trainer.reading.moments import Moments
from softsense_trainer.reading.names import is_time_name, tidy_name, words_of
from softsense_trainer.reading.notes import NoTableError, Origin, counted, quoted
from softsense_trainer.reading.numbers import read_numbers
from softsense_trainer.reading.options import ReadOptions
from softsense_trainer.reading.swapped_dates import mend_swapped_dates
from softsense_trainer.reading.time_columns import (
    TimeColumns,
    find_time_columns,
    read_times,
    sample_of,
)
from softsense_trainer.reading.zones import to_utc, zone_in

_COUNTER = re.compile(
    r"(?:(?:sample|row|record) ?)?(?:id|no|nr|number|index)|record|row|序号|编号|"
)
_UNREADABLE_SHARE = 0.05


@dataclass
class Part:
    """Signals that share their times, in file order and with repeats."""

    origin: Origin
    values: pd.DataFrame
    """Indexed by time, or by row number if not `timed`."""
    units: dict[str, str] = field(default_factory=dict)
    timed: bool = True
    zoned: bool = False
    reported: np.ndarray | None = None
    label: str = ""
    """The name of the sheet or file, to tell its columns from others of the same name."""

    def rows(self, chosen: np.ndarray) -> "Part":
        """Return the rows that a mask or a list of positions picks."""
        if chosen.dtype == bool and chosen.all():
            return self
        reported = None if self.reported is None else self.reported[chosen]
        return replace(self, values=self.values.iloc[chosen], reported=reported)

    @cached_property
    def span(self) -> tuple[pd.Timestamp, pd.Timestamp]:
        return self.values.index.min(), self.values.index.max()

    @cached_property
    def gaps(self) -> np.ndarray:
        """Seconds between successive times."""
        gaps = np.diff(np.sort(self.values.index.to_numpy())) / np.timedelta64(1, "s")
        return np.asarray(gaps[gaps > 0])

    @cached_property
    def step(self) -> float:
        """The usual seconds between rows that hold a value; infinite for a single one."""
        filled = replace(
            self, values=self.values.iloc[:, :0][self.values.notna().any(axis="columns")]
        )
        return float(np.median(filled.gaps)) if len(filled.gaps) else np.inf


def read_parts(sheet: Sheet, options: ReadOptions) -> list[Part]:
    columns = find_time_columns(sheet, options)
    if blocks := _side_by_side(sheet, columns):
        return [
            part
            for block in blocks
            for part in read_parts(block, replace(options, time_column=None))
        ]
    if not columns.time.names:
        return [_in_row_order(sheet, columns, options)]
    moments = read_times(sheet, columns.time, options)
    _note_time_columns(sheet, columns)
    values, texts = _read_values(sheet, columns, options)
    _check_times(sheet, moments, values, columns.time.names)
    mend_swapped_dates(moments, values.index, sheet.origin, options)
    tag_columns = long_form.find_tag_columns(sheet, texts, list(values.columns), moments.clock)
    tags = long_form.read_tags(sheet, tag_columns) if tag_columns else None
    values = values.drop(columns=tag_columns, errors="ignore")
    _note_text_columns(sheet, [name for name in texts if name not in tag_columns])

    zone = zone_in(" ".join(columns.time.names)) or options.timezone
    times, zoned = to_utc(moments, zone, values, tags, sheet.origin)
    part = Part(
        sheet.origin,
        values.set_axis(pd.DatetimeIndex(times, name="time")),
        sheet.units,
        zoned=zoned,
    )
    if columns.reported.names:
        reporting = read_times(sheet, columns.reported, options)
        part.reported = _reporting_times(sheet, reporting, moments, part, zone, options)
    if tags is None:
        return [part.rows(~np.isnat(times))]
    sheet.origin.note(
        f"each row belongs to the series in {' and '.join(map(quoted, tag_columns))}", routine=True
    )
    return _by_tag(part, tags, sheet, long_form.find_unit_column(texts))


def _side_by_side(sheet: Sheet, columns: TimeColumns) -> list[Sheet]:
    """Split an export in which every signal has a time column of its own."""
    names = list(sheet.cells.columns)
    starts = sorted(map(names.index, columns.time.names + columns.others))
    if len(columns.time.names) != 1 or len(starts) < 2 or not 2 <= (width := starts[1]) <= 4:
        return []
    if starts != list(range(0, len(names), width)) or len(names) % width:
        return []
    if any(
        kind_of(cell) is Kind.CLOCK
        for name in columns.others
        for cell in sample_of(sheet.cells[name])
    ):
        return []
    return [replace(sheet, cells=sheet.cells.iloc[:, start : start + width]) for start in starts]


def _in_row_order(sheet: Sheet, columns: TimeColumns, options: ReadOptions) -> Part:
    elapsed = [
        name
        for name in sheet.cells.columns
        if is_time_name(name) and name.lower() not in ("ts", "data")
    ]
    columns = replace(columns, others=list(dict.fromkeys(columns.others + elapsed)))
    values, texts = _read_values(sheet, columns, options)
    _note_text_columns(sheet, texts)
    if columns.others:
        sheet.origin.note(f"left out {', '.join(map(quoted, columns.others))}: not used as dates")
    # A row of "Bad"s is a moment without values; an empty line or a remark is nothing.
    empty = sheet.cells[values.isna().all(axis="columns")].map(is_blank)
    written = (~empty).sum(axis="columns")
    if (written > 0).sum() > values.notna().any(axis="columns").sum():
        raise NoTableError(f"{sheet.origin.name}: this is mostly text, not a table of numbers.")
    return Part(
        sheet.origin,
        values.drop(written.index[written < min(2, sheet.cells.shape[1])]),
        sheet.units,
        timed=False,
    )


def _read_values(
    sheet: Sheet, columns: TimeColumns, options: ReadOptions
) -> tuple[pd.DataFrame, list[str]]:
    """Return the columns of numbers, and the names of the columns of text."""
    numbers, texts = {}, []
    for name in apply_flags(
        sheet, [name for name in sheet.cells.columns if name not in columns.names]
    ):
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
    if not unnamed and (name == "NO" or not _COUNTER.fullmatch(words_of(name))):
        return False
    known = values[np.isfinite(values)]
    if unnamed:
        return len(known) > 2 and known[0] in (0, 1) and bool((np.diff(known) == 1).all())
    return (
        len(known) > 1
        and bool((known == known.round()).all())
        and len(np.unique(known)) > 0.9 * len(known)
    )


def _note_time_columns(sheet: Sheet, columns: TimeColumns) -> None:
    used = " and ".join(map(quoted, columns.time.names))
    sheet.origin.note(f"time is in {used}", routine=True)
    if columns.others:
        others = ", ".join(map(quoted, columns.others))
        sheet.origin.note(
            f"rows are timed by {used}, not by {others}; --time-column chooses another"
        )


def _note_text_columns(sheet: Sheet, texts: list[str]) -> None:
    if texts:
        sheet.origin.note(
            f"left out {counted(len(texts), 'column')} of text: {', '.join(map(quoted, texts))}"
        )


def _check_times(sheet: Sheet, moments: Moments, values: pd.DataFrame, columns: list[str]) -> None:
    """Account for the rows with no time. A few slips are set aside; more mean a misreading."""
    untimed = sheet.cells[np.isnan(moments.clock)]
    if untimed.empty:
        return
    stamps = pd.Series(
        [
            " ".join(tidy_name(cell) for cell in row if not is_blank(cell))
            for row in untimed[columns].to_numpy()
        ],
        untimed.index,
    )
    valued = values.loc[untimed.index].notna().any(axis="columns")
    slipped = valued & (stamps.str.count(r"\d") >= 3)
    if len(untimed) == len(values) or slipped.sum() > max(1, _UNREADABLE_SHARE * len(values)):
        row = slipped.idxmax()
        raise sheet.origin.error(
            f"cannot read {quoted(stamps[row])} in {quoted(columns[0])} as a time. Give its "
            "pattern, as in --time-format '%d.%m.%Y %H:%M', choose another with --time-column, "
            "or say --time-column none to use the order of the rows.",
            row,
        )
    remarks = ~valued & untimed.replace("", None).notna().any(axis="columns")
    for chosen, reason in (
        (slipped, "whose time cannot be read"),
        (valued & ~slipped, "with no time"),
        (remarks, "of text"),
    ):
        if len(texts := stamps[chosen]):
            example = f", such as {quoted(texts.iloc[0])}" if texts.iloc[0] else ""
            text = f"set aside {counted(len(texts), sheet.origin.axis)} {reason}{example}"
            sheet.origin.note(text, texts.index, routine=chosen is remarks)


def _reporting_times(
    sheet: Sheet,
    reporting: Moments,
    sampling: Moments,
    part: Part,
    zone: str | None,
    options: ReadOptions,
) -> np.ndarray:
    mend_swapped_dates(reporting, sheet.cells.index, sheet.origin, options)
    rows = part.values.set_axis(sheet.cells.index)
    times, zoned = to_utc(reporting, zone, rows, None, sheet.origin)
    if zoned != part.zoned and np.isfinite(reporting.clock).any():
        raise sheet.origin.error(
            "only one of the sampling and reporting times has an offset from UTC. "
            "Name the other's zone with --timezone."
        )
    sampled = part.values.index.to_numpy()
    # A bare date means some time that day, and only by its end is the result surely known.
    if (
        np.nansum(reporting.clock % 86400) == 0
        and np.nansum(sampling.clock % 86400) > 0
        and (times < sampled).any()
    ):
        times = times + np.timedelta64(1, "D")
        sheet.origin.note(
            "reporting dates have no time of day, so results count from the day's end"
        )
    if (early := times < sampled).any():
        raise sheet.origin.error(
            "this result is reported before it was sampled. Correct the time.", rows.index[early][0]
        )
    return times


def _by_tag(whole: Part, tags: pd.Series, sheet: Sheet, unit_column: str | None) -> list[Part]:
    check_limit(sheet.origin.name, tags.nunique(), MAX_COLUMNS, "series")
    names = list(whole.values.columns)
    results = [name for name in names if long_form.is_value_name(name)]
    if len(results) == 1 or len(names) == 1:
        if others := [quoted(name) for name in names if name not in (results or names)]:
            sheet.origin.note(
                f"left out {', '.join(others)}, as the values are in {quoted(results[0])}"
            )
        whole = replace(whole, values=whole.values[results or names])
    bare = whole.values.shape[1] == 1 and (bool(results) or names[0].startswith("column_"))
    timed = whole.values.index.notna()
    parts = []
    for tag, positions in tags.groupby(tags, observed=True, sort=False).indices.items():
        part = whole.rows(np.asarray(positions)[timed[positions]])
        renamed = {name: str(tag) if bare else f"{tag} {name}" for name in part.values.columns}
        units = {new: sheet.units[old] for old, new in renamed.items() if old in sheet.units}
        if unit_column and (
            unit := _one_unit(sheet.cells[unit_column].iloc[positions], str(tag), sheet.origin)
        ):
            units = dict.fromkeys(renamed.values(), unit)
        if len(part.values):
            parts.append(replace(part, values=part.values.rename(columns=renamed), units=units))
    return parts


def _one_unit(cells: pd.Series, tag: str, origin: Origin) -> str:
    units = {
        tidy_name(unit).lower(): (row, tidy_name(unit))
        for row, unit in cells.dropna().drop_duplicates().items()
        if not is_blank(unit)
    }
    found = list(units.values())
    if len(found) > 1:
        raise origin.error(
            f"{quoted(tag)} changes from {found[0][1]} to {found[1][1]}. Convert it to one unit.",
            found[1][0],
        )
    return found[0][1] if found else ""
