"""Find the columns that say when, and read them as one time for each row."""

import re
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from softsense_agent.durations import HOUR, MINUTE
from softsense_agent.errors import SoftsenseError
from softsense_trainer.reading.cells import Kind, kind_of, usual_kind
from softsense_trainer.reading.layout import Sheet
from softsense_trainer.reading.moments import from_numbers, numbers_in
from softsense_trainer.reading.names import find_name, is_reported_name, is_time_name, words_of
from softsense_trainer.reading.notes import quoted
from softsense_trainer.reading.options import ReadOptions

_SAMPLE = 60
_FIELDS = {
    "year": "year|yr|yyyy|jahr|jaar|año|année|年份?",
    "month": "month|mon|mo|mm|monat|maand|mes|mois|月份?",
    "day": "day|dd|tag|dag|día|dia|jour|日",
    "hour": "hour|hr|hh|stunde|uur|hora|heure|时|小时",
    "minute": "minute|min|minuut|分|分钟",
    "second": "second|sec|ss|秒",
}
SECONDS_IN = {"hour": HOUR, "minute": MINUTE, "second": 1.0}
_DATE_WORD = re.compile(r"\b(?:date|datetime|timestamp|datum)\b")
_CLOCK_NAME = re.compile(r"(?:sampl\w+ )?(?:time|zeit|uhrzeit|tijd|时间|hhmm)")
_TIME_OF_DAY = r"[1-9]\d?:|:\d?[1-9]|^\d{5}[.,]\d*[1-9]|^\d{10}|\d[时点h]"
_STAMP_LIKE = re.compile(r"(?=.{0,40}\d:\d\d).{0,40}\d{4}")
_START, _END = re.compile(r"\b(?:start|from|begin|von)|开始"), re.compile(r"\b(?:end|to|bis)|结束")


@dataclass(frozen=True)
class Stamp:
    """The columns that together hold one time."""

    date: str | None = None
    clock: str | None = None
    fields: dict[str, str] = field(default_factory=dict)
    """Columns by the part of the time that they hold, such as "year" and "hour"."""

    @property
    def names(self) -> list[str]:
        return [*filter(None, [self.date, self.clock]), *self.fields.values()]


@dataclass(frozen=True)
class TimeColumns:
    time: Stamp = field(default_factory=Stamp)
    """Has no names if the rows are not timed."""
    reported: Stamp = field(default_factory=Stamp)
    others: list[str] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        return [*self.time.names, *self.reported.names, *self.others]


def sample_of(cells: pd.Series) -> pd.Series:
    """Return some filled cells from the start, so that later rows change no decision."""
    early = cells.head(50 * _SAMPLE).dropna()
    return (early if len(early) else cells.dropna()).head(_SAMPLE)


def find_time_columns(sheet: Sheet, options: ReadOptions) -> TimeColumns:
    samples = {str(name): sample_of(cells) for name, cells in sheet.cells.items()}
    kinds = {name: _kind(name, sample) for name, sample in samples.items()}
    dates = [name for name, kind in kinds.items() if kind is Kind.DATE]
    time = reported = Stamp()
    if options.time_column != "none":
        fields = _fields(kinds, dated=any(not is_reported_name(name) for name in dates))
        reports = [
            n for n in kinds if is_reported_name(n) and (n in dates or words_of(n) == "reported")
        ]
        sampling = [name for name in dates if name not in reports] or dates
        date = None if "year" in fields else _chosen(sheet, sampling, kinds, options)
        if date or "year" in fields:
            time = _with_time_of_day(date, fields, samples, kinds)
        if time.names and (reports := [name for name in reports if name != date]):
            reported = _with_time_of_day(reports[0], {}, samples, kinds)
    timely = [name for name, kind in kinds.items() if kind in (Kind.DATE, Kind.CLOCK)]
    return TimeColumns(time, reported, [n for n in timely if n not in time.names + reported.names])


def _kind(name: str, sample: pd.Series) -> Kind:
    kinds = [kind_of(cell) for cell in sample]
    kind = usual_kind(kinds)
    if kind is not Kind.NUMBER:
        return kind
    timely = kinds.count(Kind.DATE) + kinds.count(Kind.CLOCK)
    if 5 * timely >= len(kinds) and re.search("time|date", name.lower()):  # among serial numbers
        return Kind.DATE if Kind.DATE in kinds else Kind.CLOCK
    named = is_time_name(name) or is_reported_name(name) or _DATE_WORD.search(words_of(name))
    if not named and name != "column_1":
        return kind
    numbers = numbers_in(sample)
    # With no name to go by, only a steady climb tells serial dates from a flow of 45,000.
    climbing = len(numbers) > 4 and (numbers[1:] > numbers[:-1]).all()
    dated = np.isfinite(from_numbers(numbers)[0]).mean() > 0.5
    return Kind.DATE if dated and (named or climbing) else kind


def _fields(kinds: dict[str, Kind], dated: bool) -> dict[str, str]:
    found = {
        part: name
        for part, pattern in _FIELDS.items()
        for name in reversed(kinds)
        if re.fullmatch(pattern, words_of(name)) and kinds[name] not in (Kind.DATE, Kind.CLOCK)
    }
    clock = {}
    for part in SECONDS_IN:  # without an hour, "min" and "SS" are a minimum and suspended solids
        if part not in found or (part == "second" and found[part].isupper()):
            break
        clock[part] = found[part]
    calendar = {part: found[part] for part in ("year", "month", "day") if part in found}
    if dated:
        return clock
    return calendar | clock if {"year", "month"} <= found.keys() else {}


def _chosen(
    sheet: Sheet, dates: list[str], kinds: dict[str, Kind], options: ReadOptions
) -> str | None:
    if options.time_column:
        try:
            return find_name(options.time_column, kinds)
        except SoftsenseError as error:
            if len(dates) != 1:  # the option may be meant for another of the files
                raise sheet.origin.error(f"--time-column: {error}") from None
            sheet.origin.note(
                f"has no column '{options.time_column}', so {quoted(dates[0])} is used"
            )
    if not dates:
        # Dates in a spelling that is not known must be refused, not passed over as text.
        texts = [name for name, kind in kinds.items() if kind is Kind.WORD]
        firsts = {name: str(sample_of(sheet.cells[name]).iloc[0]) for name in texts}
        return next((n for n in texts if is_time_name(n) or _STAMP_LIKE.match(firsts[n])), None)
    if len(dates) > 1 and _START.search(words_of(dates[0])) and _END.search(words_of(dates[1])):
        return dates[1]  # an average over an interval is known at its end
    precise = [
        name
        for name in dates
        if is_time_name(name) and _has_time_of_day(sample_of(sheet.cells[name]))
    ]
    dates = precise[:1] + dates if is_time_name(dates[0]) else dates  # "Date" beside "Timestamp"
    return next((name for name in dates if re.search("sampl|collect|采样", name.lower())), dates[0])


def _has_time_of_day(sample: pd.Series) -> bool:
    return bool(sample.astype(str).str.contains(_TIME_OF_DAY).any())


def _with_time_of_day(
    date: str | None, fields: dict[str, str], samples: dict[str, pd.Series], kinds: dict[str, Kind]
) -> Stamp:
    """Add the column named like the date's, or else the clock that stands nearest after it."""
    if date and _has_time_of_day(samples[date]):
        return Stamp(date)
    if "hour" in fields:
        return Stamp(date, None, fields)
    names, words = [name for name in kinds if name != date], words_of(date or "")
    twins = [name for name in names if words_of(name) == words.replace("date", "time") != words]
    after = list(kinds).index(date) if date else 0
    clocks = [
        name
        for name in names[after:] + names[:after]
        if kinds[name] is Kind.CLOCK
        or (kinds[name] is Kind.NUMBER and _CLOCK_NAME.fullmatch(words_of(name)))
        if is_reported_name(name) == is_reported_name(words)
    ]
    return Stamp(date, next(iter(twins + clocks), None), fields)
