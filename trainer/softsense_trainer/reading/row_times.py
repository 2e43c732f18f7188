"""Give each row its time, and account for the rows that have none."""

import numpy as np
import pandas as pd

from softsense_agent.durations import DAY
from softsense_trainer.reading.cells import Kind, is_blank, kind_of
from softsense_trainer.reading.layout import SECOND_TABLE, Sheet
from softsense_trainer.reading.moments import Moments, read_clocks, read_moments
from softsense_trainer.reading.names import is_time_name, tidy_name
from softsense_trainer.reading.notes import counted, quoted
from softsense_trainer.reading.options import ReadOptions
from softsense_trainer.reading.parts import Part
from softsense_trainer.reading.swapped_dates import mend_swapped_dates
from softsense_trainer.reading.time_columns import SECONDS_IN, Stamp
from softsense_trainer.reading.zones import to_utc

_UNREADABLE_SHARE = 0.05


def read_times(sheet: Sheet, stamp: Stamp, options: ReadOptions) -> Moments:
    cells = sheet.cells[stamp.date] if stamp.date else _joined_fields(sheet, stamp.fields)
    moments = read_moments(cells, sheet.origin, options)
    if stamp.clock:
        seconds, offset = read_clocks(sheet.cells[stamp.clock])
        moments.offset = np.fmax(moments.offset, offset)
        midnight = _blank_among(
            sheet.cells[stamp.clock], np.isnan(seconds) & np.isfinite(moments.clock)
        )
        if midnight.any():
            text = f"took midnight where {quoted(stamp.clock)} is empty"
            sheet.origin.note(text, cells.index[midnight])
        seconds[midnight] = 0.0
    elif "hour" in stamp.fields:
        sizes = {
            stamp.fields[part]: size for part, size in SECONDS_IN.items() if part in stamp.fields
        }
        counts = sheet.cells[list(sizes)].apply(pd.to_numeric, errors="coerce")
        seconds = counts.to_numpy(float) @ list(sizes.values())
    else:
        return moments
    moments = with_dittos(moments, cells, np.isfinite(seconds))
    moments.clock = moments.clock // DAY * DAY + seconds
    return moments


def with_dittos(moments: Moments, cells: pd.Series, wanted: np.ndarray) -> Moments:
    """Give the `wanted` rows whose date is blank the date above, as a merged cell means."""
    ditto = _blank_among(cells, np.isnan(moments.clock) & wanted)
    if not ditto.any():
        return moments
    above = np.maximum.accumulate(np.where(ditto, 0, np.arange(len(cells))))
    return Moments(moments.clock[above], moments.offset[above], moments.typed[above])


def _blank_among(cells: pd.Series, candidates: np.ndarray) -> np.ndarray:
    candidates[candidates] = [is_blank(cell) for cell in cells[candidates]]
    return candidates


def _joined_fields(sheet: Sheet, fields: dict[str, str]) -> pd.Series:
    texts = {
        part: sheet.cells[name].astype(str).str.removesuffix(".0") for part, name in fields.items()
    }
    return texts["year"] + "-" + texts["month"] + "-" + texts.get("day", "1")


def check_times(sheet: Sheet, moments: Moments, values: pd.DataFrame, columns: list[str]) -> None:
    """Note the rows with no time. A few slips are set aside; more mean a misreading."""
    untimed = sheet.cells[np.isnan(moments.clock)]
    if untimed.empty:
        return
    written = [filter(lambda cell: not is_blank(cell), row) for row in untimed[columns].to_numpy()]
    stamps = pd.Series([" ".join(map(tidy_name, row)) for row in written], untimed.index)
    _refuse_new_headers(
        sheet, untimed[stamps.isin(list(filter(is_time_name, stamps.unique())))], columns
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
    reasons = {
        "whose time cannot be read": slipped,
        "with no time": valued & ~slipped,
        "of text": remarks,
    }
    for reason, chosen in reasons.items():
        if len(texts := stamps[chosen]):
            example = f", such as {quoted(texts.iloc[0])}" if texts.iloc[0] else ""
            text = f"set aside {counted(len(texts), sheet.origin.axis)} {reason}{example}"
            sheet.origin.note(text, texts.index, routine=chosen is remarks)


def _refuse_new_headers(sheet: Sheet, rows: pd.DataFrame, time_columns: list[str]) -> None:
    for name, cells in rows.drop(columns=time_columns).items():
        for row, cell in cells.drop_duplicates().items():
            own = f"{name} {sheet.units.get(str(name), '')}"
            if kind_of(cell) is Kind.WORD and tidy_name(cell) not in own:
                raise sheet.origin.error(SECOND_TABLE, row)


def read_reporting_times(
    sheet: Sheet, stamp: Stamp, part: Part, zone: str | None, options: ReadOptions
) -> np.ndarray:
    origin, rows = sheet.origin, sheet.cells.index
    moments = read_times(sheet, stamp, options)
    written = ~_blank_among(sheet.cells[stamp.names[0]], np.ones(len(rows), bool))
    sampled = part.values.index.to_numpy()
    valued = part.values.notna().any(axis="columns").to_numpy() & ~np.isnat(sampled)
    if (unread := written & valued & np.isnan(moments.clock)).any():
        cell = sheet.cells[stamp.names[0]][unread].iloc[0]
        if kind_of(cell) is not Kind.NO_VALUE:
            raise origin.error(
                f"cannot read {quoted(cell)} as the time of reporting.", rows[unread][0]
            )
    mend_swapped_dates(moments, rows, origin, options)
    times, zoned = to_utc(moments, zone, part.values.set_axis(rows), None, origin)
    if zoned != part.zoned and np.isfinite(moments.clock).any():
        raise origin.error(
            "only one of the sampling and reporting times has an offset from UTC. "
            "Name the other's zone with --timezone."
        )
    if np.nansum(moments.clock % DAY) == 0 and (times < sampled).any():
        times = times + np.timedelta64(1, "D")
        origin.note("reporting dates have no time of day, so results count from the day's end")
    if (early := times < sampled).any():
        raise origin.error("this result is reported before it was sampled.", rows[early][0])
    return times
