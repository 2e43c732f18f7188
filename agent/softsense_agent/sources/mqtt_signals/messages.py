"""Find a value, its status and its date in a message: a bare number, or JSON.

JSON is also read in the forms that small devices get slightly wrong.
"""

import re
from datetime import tzinfo
from itertools import pairwise
from typing import Any, NamedTuple

import msgspec

from softsense_agent.core.decoding import UNDECODABLE
from softsense_agent.core.errors import SoftsenseError
from softsense_agent.core.readings import Reading
from softsense_agent.core.time import parse_time
from softsense_agent.sources.mqtt_signals.settings import FieldPath, TopicSettings
from softsense_agent.sources.signal import (
    UNDECODED,
    Converter,
    WordStatus,
    gated,
    read_typed,
)

LARGEST_MESSAGE = 2**20
# A quoted text, which may be cut off; a bare word or number; or a comma with nothing after it.
_TOKEN = re.compile(r"""("(?:[^"\\]|\\.)*+"?|'[^']*+'?)|([^\s"'{}\[\],:]++)|,(?=\s*+[}\]])""")
_EMPTY_VALUE = re.compile(r'("(?:[^"\\]|\\.)*+"?)|:(?=\s*+[,}])')
_CONTROL = re.compile(r"[\x00-\x1f]")
_JSON_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,17})(?:\.\d+)?(?:[eE][+-]?\d\d?)?", re.ASCII)
_CONSTANTS = {"true": "true", "false": "false", "null": "null", "none": "null"}


def decode_message(payload: bytes) -> Any:
    """Return the JSON document, or else the text.

    A bare word such as NaN becomes a text, so that it spoils only its own field. The structure is
    never guessed at: a message that is cut off, or has a decimal comma, stays undecoded.
    """
    if len(payload) > LARGEST_MESSAGE:
        return "over 1 MiB"
    try:
        return msgspec.json.decode(payload)
    except UNDECODABLE:
        text = payload.decode("utf-8-sig", errors="replace").rstrip("\0")  # as C ends a text
    if text.lstrip().startswith(("{", "[")):
        mended = _EMPTY_VALUE.sub(lambda found: found[1] or ":null", _TOKEN.sub(_mend, text))
    else:
        mended = text
    try:
        return msgspec.json.decode(mended)
    except UNDECODABLE:
        return text


def _mend(token: re.Match[str]) -> str:
    quoted, bare = token.groups()
    if quoted:
        return _quote(quoted[1:-1]) if quoted[0] == "'" else _CONTROL.sub(" ", quoted)
    if not bare or _JSON_NUMBER.fullmatch(bare):
        return bare or ""
    return _CONSTANTS.get(bare.lower()) or _quote(bare)


def _quote(text: str) -> str:
    return msgspec.json.encode(text).decode()


_ABSENT = object()
_ID_KEYS = ("id", "tag", "tagname", "name")
_DEEPEST_TAG = 8
_TIME_KEYS = ("time", "timestamp", "ts")
# 192 is "good" in OPC and Sparkplug.
_USUAL_STATUS = WordStatus(good=("good", "ok", 192, True), uncertain="uncertain")
# As seconds this is the year 5138, and as milliseconds 1973.
_MILLISECONDS_FROM = 1e11

Path = tuple[str, ...]


class Entry(NamedTuple):
    """An entry with an id, which was reached by its place in a list.

    A gateway that gives each entry a quality, as Kepware does, sends only those that changed.
    """

    id: str
    from_gateway: bool


class Found(NamedTuple):
    reading: Reading
    date: float | None = None
    entry: Entry | None = None


_UNREADABLE = Found(UNDECODED)


class Document:
    """A decoded message, for all the signals on its topic."""

    def __init__(self, content: Any) -> None:
        self.content = content
        self._tags: dict[str, list[Path]] | None = None

    def places_of(self, tag: str) -> list[Path]:
        if self._tags is None:
            self._tags = _index_tags(self.content)
        return self._tags.get(tag, [])


def find_values(
    document: Document, signal: TopicSettings, convert: Converter, zone: tzinfo | None
) -> list[Found]:
    """Return nothing if the message is about other signals. A tag may come several times."""
    content = document.content
    if signal.tag is None:
        places: list[Path] = [()]
    elif isinstance(content, dict | list):
        places = document.places_of(str(signal.tag))
    else:
        return [_UNREADABLE]
    return [found for place in places if (found := _find(content, place, signal, convert, zone))]


def _find(
    content: Any, place: Path, signal: TopicSettings, convert: Converter, zone: tzinfo | None
) -> Found | None:
    """The signal's paths count from `place`."""
    entry = _follow(content, place)
    path = place + (_usual_field(entry) if signal.field is None else _steps(signal.field))
    value = _follow(content, path)
    if value is _ABSENT:
        return None if signal.tag is None and isinstance(content, dict | list) else _UNREADABLE
    # The nearest of the objects around the value speaks for it.
    around = [_follow(content, path[:depth]) for depth in reversed(range(len(path)))]
    # Elsewhere than in Kepware's form, q may well be a flow and t a temperature.
    is_vqt = path[-1:] in (("v",), ("V",)) and _tag_of(around[0]) is not None
    reading = read_typed(value, convert)
    if signal.status:
        status = _follow(entry, _steps(signal.status.field))
        reading = (
            UNDECODED if status is _ABSENT else gated(reading, signal.status.quality_of(status))
        )
    elif (status := _nearest(around, ("quality",), "q" if is_vqt else None)) is not _ABSENT:
        reading = gated(reading, _USUAL_STATUS.quality_of(status))
    if signal.time_field:
        stamp = _follow(entry, _steps(signal.time_field))
    elif signal.time_field is None:
        stamp = _nearest(around, _TIME_KEYS, "t" if is_vqt else None)
    else:
        stamp = _ABSENT
    date = _date(stamp, zone)
    if date is None and (signal.time_field or stamp is not _ABSENT):
        reading = UNDECODED
    return Found(reading, date, _entry_by_place(around) if signal.tag is None else None)


def _index_tags(content: Any) -> dict[str, list[Path]]:
    """Find every object that has an id, at any depth. Those of one list keep their order."""
    places: dict[str, list[Path]] = {}
    waiting: list[tuple[Path, Any]] = [((), content)]
    for path, node in waiting:
        if (tag := _tag_of(node)) is not None:
            places.setdefault(tag, []).append(path)
        children = node.items() if isinstance(node, dict) else enumerate(node)
        if len(path) < _DEEPEST_TAG:
            waiting += [
                ((*path, str(key)), child)
                for key, child in children
                if isinstance(child, dict | list)
            ]
    return places


def _tag_of(node: Any) -> str | None:
    if not isinstance(node, dict):
        return None
    ids = {key.lower(): value for key, value in node.items() if isinstance(value, str | int)}
    return next((str(ids[key]) for key in _ID_KEYS if key in ids), None)


def _entry_by_place(around: list[Any]) -> Entry | None:
    for entry, holder in pairwise(around):
        if isinstance(holder, list) and (tag := _tag_of(entry)) is not None:
            return Entry(tag, _nearest([entry], ("quality", "q")) is not _ABSENT)
    return None


def _usual_field(entry: Any) -> Path:
    if not isinstance(entry, dict):
        return ()
    return (
        ("v",)
        if "v" in entry and "value" not in entry and _tag_of(entry) is not None
        else ("value",)
    )


def _steps(path: FieldPath) -> Path:
    return tuple(path.split(".") if isinstance(path, str) else map(str, path))


def _follow(document: Any, path: Path) -> Any:
    for step in path:
        if isinstance(document, list) and step.isdecimal() and int(step) < len(document):
            document = document[int(step)]
        elif isinstance(document, dict) and step in document:
            document = document[step]
        else:
            return _ABSENT
    return document


def _nearest(around: list[Any], keys: tuple[str, ...], beside: str | None = None) -> Any:
    """`beside` is one more key, which counts only in the nearest object."""
    for depth, each in enumerate(around):
        for key, value in each.items() if isinstance(each, dict) else ():
            if key.lower() in keys or (not depth and key.lower() == beside):
                return value
    return _ABSENT


def _date(stamp: Any, zone: tzinfo | None) -> float | None:
    if isinstance(stamp, int | float) and abs(stamp) < 1e15:
        return stamp / 1000 if stamp > _MILLISECONDS_FROM else stamp
    try:
        return parse_time(stamp, zone) if isinstance(stamp, str) else None
    except SoftsenseError:
        return None
