"""Catch dates whose day and month a spreadsheet has swapped.

Opened under the wrong language setting, 5-10-2014 becomes 10 May while 15-10-2014 stays right.
The rows then leap about the calendar, and swapping back makes them run smoothly again.
"""

import numpy as np
import pandas as pd

from softsense_agent.durations import DAY
from softsense_trainer.reading.moments import Moments
from softsense_trainer.reading.notes import Origin, counted
from softsense_trainer.reading.options import ReadOptions

_FEWEST_DAYS = 3
_MUCH_LESS = 0.5


def mend_swapped_dates(
    moments: Moments, rows: pd.Index, origin: Origin, options: ReadOptions
) -> None:
    known = np.flatnonzero(np.isfinite(moments.clock))
    if options.swapped_dates == "keep" or not len(known):
        return
    days = (moments.clock[known] // DAY).astype(np.int64)
    firsts = np.flatnonzero(np.diff(days, prepend=days[0] - 1))  # one row for each run of a day
    dates = pd.DatetimeIndex(days[firsts].astype("datetime64[D]"))
    early = np.asarray(dates.day <= 12)
    swapped = np.where(early, _swapped(dates), days[firsts])
    if early.all() and len(np.unique(moments.clock[known])) < 3 * len(firsts):
        return  # monthly results: swapped, they would only seem to be daily ones
    moved = swapped != days[firsts]
    only_early_are_typed = not early.all() and (moments.typed[known[firsts]] == early).all()
    expected = options.swapped_dates == "fix" or bool(only_early_are_typed)
    if not _runs_smoother(days[firsts], swapped, expected) and not _lies_closer(
        days[firsts], swapped
    ):
        return
    shifts = np.repeat(swapped - days[firsts], np.diff(firsts, append=len(days)))
    places = rows[known[shifts != 0]]
    if options.swapped_dates is None:
        written = dates[moved][0]
        meant = written.replace(month=written.day, day=written.month)
        raise origin.error(
            f"day and month seem swapped in {counted(len(places), 'date')}, as a spreadsheet does "
            f"where the day is 12 or less. This one says {written.day} {written:%B %Y}, but the "
            f"other rows fit {meant.day} {meant:%B %Y}. Say --swapped-dates fix to swap them "
            "back, or --swapped-dates keep if they are right.",
            places[0],
        )
    moments.clock[known] += shifts * DAY
    origin.note(f"swapped day and month back in {counted(len(places), 'date')}", places)


def _runs_smoother(days: np.ndarray, swapped: np.ndarray, expected: bool) -> bool:
    travel, travel_swapped = np.abs(np.diff(days)).sum(), np.abs(np.diff(swapped)).sum()
    if expected:
        return bool(travel_swapped < travel)
    return bool(travel_swapped < _MUCH_LESS * travel and (days != swapped).sum() >= _FEWEST_DAYS)


def _lies_closer(days: np.ndarray, swapped: np.ndarray) -> bool:
    """If the rows were sorted afterwards, what shows is stray days outside the true period."""
    days, swapped = np.unique(days), np.unique(swapped)
    strays = ((days < swapped[0]) | (days > swapped[-1])).sum()
    inside = days[0] <= swapped[0] and swapped[-1] <= days[-1]
    holes, holes_swapped = (np.square(np.diff(each)).sum() for each in (days, swapped))
    return bool(inside and strays > _FEWEST_DAYS and holes_swapped < _MUCH_LESS * holes)


def _swapped(dates: pd.DatetimeIndex) -> np.ndarray:
    months = np.asarray((dates.year - 1970) * 12 + dates.day - 1).astype("datetime64[M]")
    return np.asarray(months.astype("datetime64[D]").astype(np.int64) + dates.month - 1)
