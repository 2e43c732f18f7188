"""A sensor's state as bytes. It is only a cache: one that does not fit is not used."""

import zlib
from typing import Any, TypeVar

import msgspec
import numpy as np

from softsense_agent import __version__
from softsense_agent.core.decoding import UNDECODABLE

State = TypeVar("State")

_CHECKSUM_BYTES = 4


def pack(state: object, owner: str) -> bytes:
    body = msgspec.msgpack.encode(state, enc_hook=_pack_array)
    return _checksum(body, owner) + body


def unpack(data: bytes, owner: str, kind: type[State]) -> State | None:
    """Return None for damaged bytes, or those of another model or release."""
    body = data[_CHECKSUM_BYTES:]
    if data[:_CHECKSUM_BYTES] != _checksum(body, owner):
        return None
    try:
        return msgspec.msgpack.decode(body, type=kind, dec_hook=_unpack_array)
    except UNDECODABLE:
        return None


def _checksum(body: bytes, owner: str) -> bytes:
    return zlib.crc32(body, zlib.crc32(f"{owner} {__version__}".encode())).to_bytes(_CHECKSUM_BYTES)


def _pack_array(array: Any) -> Any:
    if isinstance(array, np.generic):
        return array.item()
    return array.shape, array.astype("<f8").tobytes()


def _unpack_array(kind: type, packed: Any) -> Any:
    shape, data = packed
    return np.frombuffer(data, "<f8").reshape(shape).copy()
