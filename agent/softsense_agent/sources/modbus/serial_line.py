"""Modbus RTU and ASCII, on a serial port or through a serial server.

These replies do not say which request they answer. They give only a device, a function and a
length, so a late one can pass for the answer to the next request of the same shape. But a device
answers in order. So each request stays owed until a reply settles it or a later one, and no
request is trusted while an earlier one of its shape is owed. To settle those, a read of another
length goes first: once that is answered, everything before it has arrived or never will.
"""

import threading
import time
from collections import defaultdict
from typing import NamedTuple

from pymodbus.framer.base import FramerAscii, FramerRTU

from softsense_agent.sources.link import Link
from softsense_agent.sources.modbus.fields import FUNCTIONS
from softsense_agent.sources.modbus.master import (
    EXCEPTION_FLAG,
    READ,
    Garbled,
    Master,
    NoReply,
    Request,
)
from softsense_agent.sources.ports import Port

# A reply is given up for lost after this many seconds, or ten timeouts if that is longer.
_OWED_FOR = 30.0
_LONGEST_FRAME = 513
_SILENCES_BEFORE_REOPENING = 3
# The serial line specification keeps frames 3.5 characters apart, and 1.75 ms at high rates.
_SHORTEST_GAP = 0.00175


class _Owed(NamedTuple):
    request: Request
    until: float


class SerialMaster(Master):
    def __init__(self, link: Link, frame_gap: float, stopping: threading.Event, echo: bool) -> None:
        super().__init__(link, max(frame_gap, 3.5 * link.character_time, _SHORTEST_GAP), stopping)
        self._is_ascii = link.scheme.startswith("ascii")
        self._framer = (FramerAscii if self._is_ascii else FramerRTU)(False, None)
        self._echo = echo
        self._owed: defaultdict[int, list[_Owed]] = defaultdict(list)
        self._silences = 0

    def _ask(self, port: Port, request: Request, timeout: float) -> bytes:
        owed, now = self._owed[request.device], time.monotonic()
        owed[:] = [debt for debt in owed if debt.until > now]
        while any(_shape(debt.request) == _shape(request) for debt in owed):
            settling = _of_another_length(request)
            if not _fits(reply := self._exchange(port, settling, timeout), settling):
                raise Garbled(f"the reply does not fit the request: {reply[:16].hex(' ')}")
        return self._exchange(port, request, timeout)

    def _exchange(self, port: Port, request: Request, timeout: float) -> bytes:
        frame = self._framer.intern_encode(READ.pack(*request), 0)
        self._await_gap()
        port.take_waiting()
        owed = self._owed[request.device]
        owed.append(_Owed(request, time.monotonic() + max(_OWED_FOR, 10 * timeout)))
        port.send(frame)
        characters = len(frame) + (request.size + 6) * (2 if self._is_ascii else 1)
        deadline = time.monotonic() + timeout + characters * self._link.character_time
        buffer, echo_due = b"", True
        for data in self._receive(port, deadline):
            self._silences = 0
            buffer = buffer[-_LONGEST_FRAME:] + data
            # An echo can pass for a reply, so it is skipped even where none is expected.
            if echo_due and frame in buffer:
                buffer, echo_due = buffer.partition(frame)[2], False
            if echo_due and (self._echo or frame.startswith(buffer)):
                continue
            while found := self._next_reply(buffer, request.device):
                reply, buffer = found
                if not _settle(owed, reply) or _fits(reply, request):
                    return reply
        raise self._failure(buffer, echo_due)

    def _next_reply(self, buffer: bytes, device: int) -> tuple[bytes, bytes] | None:
        """Return the device's first sound frame without its checksum, and what follows it."""
        if not self._is_ascii:
            return _find_rtu_reply(buffer, device)
        while True:
            used, sender, _, reply = self._framer.intern_decode(buffer)
            if not reply:
                return None
            buffer = buffer[used:]
            if sender == device and len(reply) >= 3:
                return reply, buffer

    def _failure(self, unread: bytes, echo_due: bool) -> Exception:
        if unread and self._echo and echo_due:
            return Garbled("the request was not echoed. Remove echo = true")
        if unread.strip(b"\x00\xff"):  # an idle RS-485 pair gives such bytes
            return Garbled(
                f"a damaged reply, {unread[:16].hex(' ')}. Check baud, format and wiring"
            )
        self._silences += 1
        if self._silences % _SILENCES_BEFORE_REOPENING == 0:
            self.close()  # a connection may be half open, or an adapter hung
        return NoReply("no reply")


def _find_rtu_reply(buffer: bytes, device: int) -> tuple[bytes, bytes] | None:
    start = -1
    while 0 <= (start := buffer.find(device, start + 1)) <= len(buffer) - 5:
        function, size = buffer[start + 1 : start + 3]
        end = start + 3 + (0 if function & EXCEPTION_FLAG else size)
        if function & ~EXCEPTION_FLAG in FUNCTIONS.values() and end + 2 <= len(buffer):
            reply = buffer[start:end]
            if FramerRTU.check_CRC(reply, int.from_bytes(buffer[end : end + 2])):
                return reply, buffer[end + 2 :]
    return None


def _shape(request: Request) -> tuple[int, int]:
    return request.function, request.size


def _fits(reply: bytes, request: Request) -> bool:
    return reply[1] == request.function | EXCEPTION_FLAG or (reply[1], reply[2]) == _shape(request)


def _settle(owed: list[_Owed], reply: bytes) -> bool:
    """Strike off the earliest request that the reply could answer, and all before it."""
    for index, debt in enumerate(owed):
        if _fits(reply, debt.request):
            del owed[: index + 1]
            return True
    return False


def _of_another_length(request: Request) -> Request:
    """Return a read at the same address whose reply differs. A refusal of it serves as well."""
    if request.function <= FUNCTIONS["discrete"]:
        return request._replace(quantity=1 if request.size > 1 else 9)
    return request._replace(quantity=1 if request.quantity == 2 else 2)
