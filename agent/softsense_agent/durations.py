"""Durations as people write them ("10s", "1h30min"), held as seconds."""

import re

from softsense_agent.errors import SoftsenseError

MINUTE = 60.0
HOUR = 3600.0
DAY = 86400.0

_UNITS = {"ms": 1e-3, "s": 1.0, "m": MINUTE, "min": MINUTE, "h": HOUR, "d": DAY, "w": 7 * DAY}
_PART = r"(\d{1,9}(?:\.\d+)?) *(ms|min|s|m|h|d|w) *"


def parse_duration(text: str) -> float:
    cleaned = text.strip().lower()
    if cleaned == "0":
        return 0.0
    if not re.fullmatch(f"(?:{_PART})+", cleaned):
        raise SoftsenseError(
            f"'{text}' is not a duration. Write a number and a unit, "
            "such as 500ms, 10s, 5min, 12h, 1d or 2w."
        )
    return sum(float(number) * _UNITS[unit] for number, unit in re.findall(_PART, cleaned))


def format_duration(seconds: float) -> str:
    """Return a short, rounded form that `parse_duration` reads."""
    for unit in ("d", "h", "min", "s"):
        count = seconds / _UNITS[unit]
        if count >= 2 or count == 1:
            return f"{round(count, 1):g}{unit}"
    return f"{round(seconds * 1000):g}ms" if seconds else "0s"
