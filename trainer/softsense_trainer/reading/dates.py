"""Decide what a column's dates mean: which field is the day, and which year it is."""

import datetime
from collections.abc import Callable

import numpy as np

from softsense_trainer.reading.notes import Origin, quoted
from softsense_trainer.reading.options import ReadOptions
from softsense_trainer.reading.stamps import DateFields, Order, parse_date

EPOCH = datetime.date(1970, 1, 1)
_ORDER_NAMES = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_LEAP_YEAR = 2000
_TURN_OF_CENTURY = 69  # as POSIX reads two-digit years

Readings = dict[str, dict[str, datetime.date]]
"""For each text, its date under each order in which it is one."""


def read_dates(
    texts: list[str], row_of: Callable[[str], object], origin: Origin, options: ReadOptions
) -> dict[str, int]:
    """Return days since 1970 for those of `texts` (distinct, in file order) that are dates."""
    dates = {text: fields for text in texts if (fields := parse_date(text))}
    # Among days, a whole month is the label of a subtotal.
    dates = {text: fields for text, fields in dates.items() if not fields.whole_month} or dates
    readings = {text: _readings(fields) for text, fields in dates.items()}
    open_ones = {text: readings[text] for text, fields in dates.items() if len(fields.orders) > 1}
    if not options.date_order and not any("mdy" in dates[text].orders for text in open_ones):
        open_ones = _day_first_by_custom(open_ones)
    order = _settle_order(open_ones, row_of, origin, options)
    chosen = {
        text: next(iter(valid.values())) if text not in open_ones else valid.get(order)
        for text, valid in readings.items()
        if valid
    }
    days = {text: day for text, day in chosen.items() if day}
    yearless = [text for text in days if len(dates[text].numbers) == 2]
    if yearless and (options.year is not None or 2 * len(yearless) > len(days)):
        if options.year is None:
            raise origin.error(
                f"{quoted(yearless[0])} has no year. Give the year in which the file starts, "
                "as in --year 2024.",
                row_of(yearless[0]),
            )
        dated = _with_years({text: days[text] for text in yearless}, options.year, row_of, origin)
    else:
        dated = {}
    days = {text: day for text, day in days.items() if len(dates[text].numbers) == 3} | dated
    return {text: (day - EPOCH).days for text, day in days.items()}


def _readings(fields: DateFields) -> dict[str, datetime.date]:
    """Return the date under each order that gives a real one."""
    readings = {}
    for order in fields.orders:
        if day := _date(fields.numbers, order):
            readings[order if len(order) == 3 else f"{order}y"] = day
    return readings


def _date(numbers: tuple[int, ...], order: Order) -> datetime.date | None:
    field = dict(zip(order, numbers, strict=True))
    year = field.get("y", _LEAP_YEAR)
    if year < 100:
        year += 1900 if year >= _TURN_OF_CENTURY else 2000
    try:
        return datetime.date(year, field["m"], field["d"])
    except ValueError:
        return None


def _settle_order(
    readings: Readings,
    row_of: Callable[[str], object],
    origin: Origin,
    options: ReadOptions,
) -> str:
    """Return the one order that fits every date. The user's choice settles what is left open."""
    readings = {text: valid for text, valid in readings.items() if valid}
    if not readings:
        return ""
    fitting = [
        order for order in _ORDER_NAMES if all(order in valid for valid in readings.values())
    ]
    if options.date_order and (options.date_order in fitting or not fitting):
        return options.date_order
    if not fitting:
        raise _mixed_orders(readings, row_of, origin)
    if "ymd" in fitting and len(fitting) > 1 and not _may_be_year_first(readings, fitting[0]):
        fitting.remove("ymd")
    for text, valid in readings.items():
        if len({valid[order] for order in fitting}) > 1:
            meanings = " or ".join(
                f"{valid[order].day} {valid[order]:%B}"
                + f" {valid[order].year}" * ("ymd" in fitting)
                for order in fitting
            )
            flags = " or ".join(f"--date-order {order}" for order in fitting)
            raise origin.error(
                f"{quoted(text)} is ambiguous: it may be {meanings}, and no other date "
                f"settles it. Say {flags}.",
                row_of(text),
            )
    if options.date_order:
        origin.note(f"dates fit only {_ORDER_NAMES[fitting[0]]}, so --date-order was not used here")
    else:
        origin.note(f"dates are {_ORDER_NAMES[fitting[0]]}", routine=True)
    return fitting[0]


def _span(readings: Readings, order: str) -> int:
    days = [valid[order].toordinal() for valid in readings.values() if order in valid]
    return max(days) - min(days) if days else 0


def _may_be_year_first(readings: Readings, rival: str) -> bool:
    """Days taken for years scatter a few weeks of rows over decades."""
    years = [len({valid[order].year for valid in readings.values()}) for order in ("ymd", rival)]
    return years[0] <= years[1] or _span(readings, "ymd") <= _span(readings, rival)


def _day_first_by_custom(readings: Readings) -> Readings:
    """25.03.24 and 25-Mar-24 have the day in front, unless the dates speak against it."""
    if _span(readings, "ymd") < _span(readings, "dmy"):
        return readings
    return {
        text: {order: day for order, day in valid.items() if order != "ymd"}
        for text, valid in readings.items()
    }


def _mixed_orders(readings: Readings, row_of: Callable[[str], object], origin: Origin) -> Exception:
    usual = max(_ORDER_NAMES, key=lambda order: sum(order in valid for valid in readings.values()))
    odd = next(text for text, valid in readings.items() if usual not in valid)
    return origin.error(
        f"{quoted(odd)} is {_ORDER_NAMES[next(iter(readings[odd]))]}, but other dates are "
        f"{_ORDER_NAMES[usual]}. Correct it, or say --date-order {usual} to set such rows aside.",
        row_of(odd),
    )


def _with_years(
    days: dict[str, datetime.date], first_year: int, row_of: Callable[[str], object], origin: Origin
) -> dict[str, datetime.date]:
    """Count on from `first_year` at each new year, whichever way the rows run."""
    steps = np.diff([day.toordinal() for day in days.values()])
    direction = -1 if (steps < 0).sum() > (steps > 0).sum() else 1
    turns = np.cumsum([0, *(direction * (steps * direction < -180))])
    dated = {}
    for (text, day), year in zip(days.items(), first_year + turns - turns.min(), strict=True):
        if not (real := _date((int(year), day.month, day.day), "ymd")):
            raise origin.error(f"{year} has no {quoted(text)}. Check --year.", row_of(text))
        dated[text] = real
    return dated
