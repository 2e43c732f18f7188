"""Find a value, its status and its date in a message: a bare number, or JSON."""

from datetime import tzinfo
from typing import Any, NamedTuple

import msgspec

from softsense_agent.errors import SoftsenseError
from softsense_agent.sources.base import Reading
from softsense_agent.sources.signal import NO_VALUE, UNDECODED, Converter, gated
from softsense_agent.sources.text import WordStatus, read_number
from softsense_agent.sources.topics.settings import FieldPath, TopicSettings
from softsense_agent.timestamps import parse_time

LARGEST_MESSAGE = 2**20
_ABSENT = object()
_TIME_KEYS = ("time", "timestamp", "ts")
# 192 is "good" in OPC and Sparkplug.
_USUAL_STATUS = WordStatus(good=("good", "ok", 192, True), uncertain="uncertain")
# As seconds this is the year 5138, and as milliseconds 1973.
_MILLISECONDS_FROM = 1e11


class Found(NamedTuple):
    reading: Reading
    date: float | None = None


def decode_message(payload: bytes) -> Any:
    """Return the JSON document, or else the text."""
    if len(payload) > LARGEST_MESSAGE:
        return "over 1 MiB"
    try:
        return msgspec.json.decode(payload)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return payload.decode("utf-8-sig", errors="replace")


def find_value(
    document: Any, signal: TopicSettings, convert: Converter, zone: tzinfo | None
) -> Found | None:
    """Return None if the message is about other signals."""
    default = ("value",) if isinstance(document, dict) else ()
    path = default if signal.field is None else _steps(signal.field)
    value = _follow(document, path)
    if value is _ABSENT:
        return None if isinstance(document, dict | list) else Found(UNDECODED)
    # The nearest of the objects around the value speaks for it.
    around = [_follow(document, path[:depth]) for depth in reversed(range(len(path)))]
    reading = _read(value, convert)
    if signal.status:
        status = _follow(document, _steps(signal.status.field))
        reading = UNDECODED if status is _ABSENT else gated(reading, signal.status.judge(status))
    elif (status := _nearest(around, ("quality",))) is not _ABSENT:
        reading = gated(reading, _USUAL_STATUS.judge(status))
    if signal.time_field:
        stamp = _follow(document, _steps(signal.time_field))
    elif signal.time_field is not None or (stamp := _nearest(around, _TIME_KEYS)) is _ABSENT:
        return Found(reading)
    date = _date(stamp, zone)
    return Found(UNDECODED) if date is None else Found(reading, date)


def _steps(path: FieldPath) -> tuple[str, ...]:
    return tuple(path.split(".") if isinstance(path, str) else map(str, path))


def _follow(document: Any, path: tuple[str, ...]) -> Any:
    for step in path:
        if isinstance(document, list) and step.isdecimal() and int(step) < len(document):
            document = document[int(step)]
        elif isinstance(document, dict) and step in document:
            document = document[step]
        else:
            return _ABSENT
    return document


def _nearest(around: list[Any], keys: tuple[str, ...]) -> Any:
    objects = (each for each in around if isinstance(each, dict))
    return next((v for each in objects for k, v in each.items() if k.lower() in keys), _ABSENT)


def _read(value: Any, convert: Converter) -> Reading:
    if isinstance(value, int | float):
        return convert(value)
    if isinstance(value, str):
        return read_number(value, convert)
    return NO_VALUE if value is None else UNDECODED


def _date(stamp: Any, zone: tzinfo | None) -> float | None:
    if isinstance(stamp, int | float) and abs(stamp) < 1e15:
        return stamp / 1000 if stamp > _MILLISECONDS_FROM else stamp
    try:
        return parse_time(stamp, zone) if isinstance(stamp, str) else None
    except SoftsenseError:
        return None
