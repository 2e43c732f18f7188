"""Mock analyzers on real sockets and pseudo-terminals. They share no code with the product."""

import contextlib
import os
import select
import socket
import struct
import threading
import time
import tty


class Wire:
    """The analyzer's end of a link. Its thread calls `on_data` with what arrives."""

    def __init__(self):
        self.on_data = lambda data: None
        self.connections = 0
        self._thread = None

    def plug(self):
        self._open()
        self._running = True
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def unplug(self):
        if self._thread:
            self._running = False
            self._thread.join()
            self._thread = None
            self._close()

    def _run(self):
        while self._running:
            if data := self._receive():
                self.on_data(data)


class TcpWire(Wire):
    def __init__(self):
        super().__init__()
        self._port = 0
        self._peer = None
        self.plug()
        self.place = f"127.0.0.1:{self._port}"

    def send(self, data):
        with contextlib.suppress(OSError, AttributeError):
            self._peer.sendall(data)

    def hang_up(self):
        if peer := self._peer:
            self._peer = None
            peer.close()

    def _open(self):
        self._listener = socket.create_server(("127.0.0.1", self._port))
        self._port = self._listener.getsockname()[1]

    def _close(self):
        self.hang_up()
        self._listener.close()

    def _receive(self):
        ready, _, _ = select.select([self._listener, *filter(None, [self._peer])], [], [], 0.02)
        if self._listener in ready:
            self.hang_up()
            self._peer, _ = self._listener.accept()
            self._peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.connections += 1
        elif ready:
            with contextlib.suppress(OSError):
                if data := self._peer.recv(4096):
                    return data
            self.hang_up()
        return b""


class SerialWire(Wire):
    """A pseudo-terminal behind a link that comes and goes, as /dev/serial/by-path does."""

    def __init__(self, path):
        super().__init__()
        self._path = path
        self.place = str(path)
        self.plug()

    def send(self, data):
        os.write(self._ours, data)

    def _open(self):
        self._ours, self._theirs = os.openpty()
        tty.setraw(self._theirs)
        self._path.symlink_to(os.ttyname(self._theirs))

    def _close(self):
        self._path.unlink()
        os.close(self._ours)
        os.close(self._theirs)

    def _receive(self):
        ready, _, _ = select.select([self._ours], [], [], 0.02)
        return os.read(self._ours, 4096) if ready else b""


def with_crc(body):
    crc = 0xFFFF
    for byte in body:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0xA001 if crc & 1 else 0)
    return body + crc.to_bytes(2, "little")


def words(data):
    return list(struct.unpack(f">{len(data) // 2}H", data))


def float_words(value):
    return words(struct.pack(">f", value))


class ModbusBus:
    """Devices on a wire. `registers[id][address]` serves every table; anything else is refused.

    `misbehave(request, reply)` returns the bytes to send in place of a framed reply.
    """

    def __init__(self, wire, scheme):
        self.wire = wire
        self.url = f"{scheme}://{wire.place}"
        self.registers = {1: {}}
        self.requests = []
        self.replied_at = 0.0
        self.echoes = False
        self.misbehave = lambda request, reply: reply
        self._framing = scheme.partition("+")[0]
        self._buffer = b""
        wire.on_data = self._on_data

    def put(self, address, values, device=1):
        self.registers.setdefault(device, {}).update(enumerate(values, address))

    def frame(self, body):
        if self._framing == "tcp":
            return self._transaction + struct.pack(">HH", 0, len(body)) + body
        if self._framing == "rtu":
            return with_crc(body)
        return b":" + (body + bytes([-sum(body) & 0xFF])).hex().upper().encode() + b"\r\n"

    def _on_data(self, data):
        if self.echoes:
            self.wire.send(data)
        self._buffer += data
        size = {"tcp": 12, "rtu": 8, "ascii": 17}[self._framing]
        while len(self._buffer) >= size:
            frame, self._buffer = self._buffer[:size], self._buffer[size:]
            self._transaction = frame[:2]
            body = {"tcp": frame[6:], "rtu": frame[:6]}.get(self._framing)
            body = body or bytes.fromhex(frame[1:13].decode())
            if self.frame(body) == frame:
                self._answer(struct.unpack(">BBHH", body))

    def _answer(self, request):
        self.requests.append(request)
        if request[0] in self.registers:
            reply = self.misbehave(request, self.frame(self._reply(*request)))
            if reply:
                self.replied_at = time.monotonic()
                self.wire.send(reply)

    def _reply(self, device, function, address, count):
        values = [self.registers[device].get(address + i) for i in range(count)]
        if None in values:
            return bytes([device, function | 0x80, 2])
        if function <= 2:
            bits = sum(bool(value) << i for i, value in enumerate(values))
            data = bits.to_bytes((count + 7) // 8, "little")
        else:
            data = struct.pack(f">{count}H", *values)
        return bytes([device, function, len(data)]) + data
