"""Modbus TCP, where a transaction id ties each reply to its request."""

import struct
import time

from softsense_agent.sources.modbus.master import READ, Garbled, Master, NoReply, Request
from softsense_agent.sources.ports import Port

_HEADER = struct.Struct(">HHH")
_LONGEST_BODY = 254


def tcp_frame(transaction: int, body: bytes) -> bytes:
    return _HEADER.pack(transaction, 0, len(body)) + body


def split_tcp_frame(buffer: bytes) -> tuple[int, bytes, bytes] | None:
    """Return the first frame's transaction id and body, and what follows; None if incomplete."""
    if len(buffer) < _HEADER.size:
        return None
    transaction, protocol, length = _HEADER.unpack_from(buffer)
    if protocol or not 2 <= length <= _LONGEST_BODY:
        raise Garbled(f"the reply is not Modbus TCP: {buffer[:16].hex(' ')}")
    end = _HEADER.size + length
    return (transaction, buffer[_HEADER.size : end], buffer[end:]) if len(buffer) >= end else None


class TcpMaster(Master):
    _transaction = 0

    def _ask(self, port: Port, request: Request, timeout: float) -> bytes:
        self._transaction = self._transaction % 0xFFFF + 1
        self._await_gap()
        port.send(tcp_frame(self._transaction, READ.pack(*request)))
        try:
            return self._await_reply(port, request, time.monotonic() + timeout)
        except (NoReply, Garbled):
            # The connection may be half open, or hold a part of a frame that the next would join.
            self.close()
            raise

    def _await_reply(self, port: Port, request: Request, deadline: float) -> bytes:
        buffer = b""
        for data in self._receive(port, deadline):
            buffer += data
            while frame := split_tcp_frame(buffer):
                transaction, reply, buffer = frame
                if transaction != self._transaction:
                    continue
                # 0 and 255 mean "whoever has this address", and some devices put their own id.
                if reply[0] != request.device and request.device not in (0, 255):
                    raise Garbled(f"the reply is from device {reply[0]}")
                return reply
        if buffer:
            raise Garbled(f"the reply was cut short: {buffer[:16].hex(' ')}")
        raise NoReply("no reply")
