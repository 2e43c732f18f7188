"""Bytes into whole lines. The tail of "17.25" is a number too, so no part may pass for a line."""

import re

LONGEST_LINE = 8192
# Meters end a line with CR, LF or both, or wrap it in STX and ETX.
_LINE_END = re.compile(rb"[\r\n\x02\x03]")
_DIGIT = re.compile(rb"\d")
# What arrives this soon after a link opens is dropped: it may be a tail, or stored long ago.
SETTLING_TIME = 0.25


class LineSplitter:
    def __init__(self, opened_at: float, longest_pause: float) -> None:
        self._settled_at = opened_at + SETTLING_TIME
        self._longest_pause = longest_pause
        self._heard_at = opened_at
        self._fragment = b""
        self._spoiled = False

    def feed(self, data: bytes, now: float) -> list[bytes]:
        """Return the lines that this data completes."""
        if not data:
            return []
        # A meter that restarts in mid-line would join two numbers into one.
        if now - self._heard_at > self._longest_pause and _DIGIT.search(self._fragment):
            self._spoiled = True
        self._heard_at = now
        *lines, self._fragment = _LINE_END.split(self._fragment + data)
        if lines and self._spoiled:
            lines[0], self._spoiled = b"", False
        if now < self._settled_at:
            lines, self._spoiled = [], bool(self._fragment)
        if len(self._fragment) > LONGEST_LINE:
            self._fragment, self._spoiled = b"", True
        return [line for line in lines if line.strip() and len(line) <= LONGEST_LINE]
