"""Bytes to and from a TCP connection or a serial port. Every failure is an OSError."""

import contextlib
import errno
import os
import re
import socket
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Protocol
from urllib.parse import urlsplit

# A receive returns this often, so that its caller can watch a deadline and the order to stop.
_SLICE = 0.05
_CHUNK = 4096
# Seconds. Firewalls forget an idle connection, and tell neither end.
_KEEP_ALIVE = 30

_ADDRESS = re.compile(r"(\[[\w:.%]+\]|[\w-]{1,63}(\.[\w-]{1,63})*\.?)(:\d+)?/?", re.ASCII)

_HINTS = {
    errno.ECONNREFUSED: "Check the address and the port.",
    errno.ENOENT: "Check that the adapter is plugged in.",
    errno.EACCES: "Add the user to the group that owns the port, dialout or plugdev.",
    errno.EAGAIN: (
        "Another program, such as a running agent, has the port open, "
        "or another table names it differently."
    ),
}


class Link(NamedTuple):
    """A serial port if `path` is set, and otherwise a TCP address."""

    url: str
    scheme: str
    path: str = ""
    host: str = ""
    port: int = 0
    baud: int = 0
    format: str = ""

    @property
    def character_time(self) -> float:
        """Seconds on the wire for a byte, which takes at most 11 bits."""
        return 11 / self.baud if self.path else 0.0


def split_address(text: str, default_port: int | None = None) -> tuple[str, int] | None:
    """Return the host and port of "host:port", or None if it is not that."""
    try:
        parts = urlsplit(f"//{text}")
        port = default_port if parts.port is None else parts.port
    except ValueError:
        return None
    if not parts.hostname or port is None or not _ADDRESS.fullmatch(text):
        return None
    return parts.hostname, port


class Port(Protocol):
    def send(self, data: bytes) -> None: ...

    def receive(self) -> bytes:
        """Return what has arrived, or nothing after a short wait."""

    def take_waiting(self) -> bytes:
        """Return what has arrived, without waiting."""

    def close(self) -> None: ...


def open_port(link: Link, timeout: float) -> Port:
    return SerialPort(link, timeout) if link.path else TcpPort(link, timeout)


def port_identity(path: str) -> int | str:
    """Return what all names of one serial port have in common, as far as it is plugged in."""
    with contextlib.suppress(OSError):
        if device_number := Path(path).stat().st_rdev:
            return device_number
    return os.path.realpath(path)


def receive_until(port: Port, deadline: float, stopping: threading.Event) -> Iterator[bytes]:
    while time.monotonic() < deadline and not stopping.is_set():
        if data := port.receive():
            yield data
    if data := port.take_waiting():  # it may have come in time, while this box was held up
        yield data


def describe_failure(error: OSError) -> str:
    if error.errno in _HINTS:
        return f"{os.strerror(error.errno).lower()}. {_HINTS[error.errno]}"
    return error.strerror or str(error)


class TcpPort:
    def __init__(self, link: Link, timeout: float) -> None:
        self._socket = socket.create_connection((link.host, link.port), timeout)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        if hasattr(socket, "TCP_KEEPIDLE"):  # macOS lacks it
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, _KEEP_ALIVE)
        self._socket.settimeout(_SLICE)

    def send(self, data: bytes) -> None:
        self._socket.sendall(data)

    def receive(self) -> bytes:
        try:
            data = self._socket.recv(_CHUNK)
        except (TimeoutError, BlockingIOError):
            return b""
        if not data:
            raise ConnectionResetError("the other end closed the connection")
        return data

    def take_waiting(self) -> bytes:
        self._socket.settimeout(0)
        try:
            return self.receive()
        finally:
            self._socket.settimeout(_SLICE)

    def close(self) -> None:
        self._socket.close()


class SerialPort:
    def __init__(self, link: Link, timeout: float) -> None:
        import serial

        bits, parity, stop_bits = list(link.format)
        try:
            self._serial = serial.Serial(
                link.path,
                link.baud,
                int(bits),
                parity,
                int(stop_bits),
                timeout=_SLICE,
                write_timeout=timeout,
                exclusive=True,
            )
        except OSError:
            raise
        except Exception as error:  # ValueError, or termios.error, which only POSIX has
            raise OSError(f"the port refuses {link.baud} baud {link.format}: {error}") from error

    def send(self, data: bytes) -> None:
        self._serial.write(data)

    def receive(self) -> bytes:
        return self._serial.read(self._serial.in_waiting or 1)

    def take_waiting(self) -> bytes:
        return self._serial.read(self._serial.in_waiting)

    def close(self) -> None:
        with contextlib.suppress(OSError):  # an unplugged adapter fails even this
            self._serial.close()
