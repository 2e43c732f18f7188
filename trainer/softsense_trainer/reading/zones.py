"""From the clock on the wall to UTC."""

import datetime
import re
import zoneinfo

import numpy as np
import pandas as pd

from softsense_agent.errors import SoftsenseError, suggestion
from softsense_trainer.reading.moments import Moments
from softsense_trainer.reading.notes import Origin

_OFFSET = re.compile(r"(?:UTC|GMT)? ?([-+])([01]?\d)(?::?([0-5]\d))?", re.IGNORECASE)


def find_zone(name: str) -> datetime.tzinfo:
    if found := _OFFSET.fullmatch(name.strip()):
        offset = datetime.timedelta(hours=int(found[2]), minutes=int(found[3] or 0))
        return datetime.timezone(-offset if found[1] == "-" else offset)
    try:
        return zoneinfo.ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        hint = suggestion(name, zoneinfo.available_timezones())
        hint = hint if hint.endswith("?") else "Write it as Europe/Amsterdam, UTC or +08:00."
        raise SoftsenseError(f"--timezone '{name}' is not a time zone. {hint}") from None


def zone_in(column_name: str) -> str | None:
    """Return the zone of a column called "Time (UTC)" or "Date, GMT-05:00"."""
    found = re.search(r"(?<![a-z])(?:utc|gmt)(?![a-z])( ?[-+][\d:]+)?", column_name.lower())
    return (found[1] or "+0") if found else None


def as_times(seconds: np.ndarray) -> np.ndarray:
    return np.asarray(np.round(seconds * 1e6).astype("datetime64[us]"))


def to_utc(
    moments: Moments, zone: str | None, rows: pd.DataFrame, tags: pd.Series | None, origin: Origin
) -> tuple[np.ndarray, bool]:
    """Return the times, and whether they are UTC. `rows` are the values read at those times."""
    stated = np.isfinite(moments.offset)
    local = np.isfinite(moments.clock) & ~stated
    times = as_times(moments.clock - np.nan_to_num(moments.offset))
    if zone is None and local.any() and (stated & np.isfinite(moments.clock)).any():
        raise origin.error(
            "this time has no offset from UTC, while others have. Name its zone with --timezone.",
            rows.index[local][0],
        )
    if zone is None or not local.any():
        return times, not local.any()
    wall = pd.DatetimeIndex(times[local])
    summer = _first_pass(wall, find_zone(zone), None if tags is None else tags[local])
    times[local] = wall.tz_localize(
        find_zone(zone), ambiguous=summer, nonexistent="NaT"
    ).tz_convert(None)
    skipped = rows[local & np.isnat(times)].dropna(how="all")
    if len(skipped):
        raise origin.error(
            f"this time does not exist in {zone}: the clocks went forward. If the logger ignores "
            "daylight saving, give its fixed offset, as in --timezone +01:00.",
            skipped.index[0],
        )
    return times, True


def _first_pass(
    wall: pd.DatetimeIndex, zone: datetime.tzinfo, tags: pd.Series | None
) -> np.ndarray:
    """Tell the two passes through autumn's repeated hour apart by the order of the rows."""
    twice = np.flatnonzero(
        wall.tz_localize(zone, ambiguous="NaT", nonexistent="shift_forward").isna()
    )
    if wall[0] > wall[-1]:
        twice = twice[::-1]
    first = np.ones(len(wall), bool)
    latest: dict[object, pd.Timestamp] = {}
    for position in twice.tolist():
        time = wall[position]
        night = (time.date(), None if tags is None else tags.iloc[position])
        first[position] = night not in latest or time > latest[night]
        latest[night] = time if first[position] else pd.Timestamp.max
    return first
