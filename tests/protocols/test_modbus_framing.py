"""Replies are found in any stream of bytes, and never made up."""

import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from softsense_agent.protocols.modbus.master import ReadRequest
from softsense_agent.protocols.modbus.owed import Debt, OwedReplies
from softsense_agent.protocols.modbus.serial_line import ASCII, RTU
from softsense_agent.protocols.modbus.tcp import take_replies
from tests.support.analyzers import with_crc

seeded = settings(max_examples=200)


def body(data, device=1):
    return bytes([device, 3, len(data)]) + data


def mbap(transaction, content):
    return struct.pack(">HHH", transaction, 0, len(content)) + content


def ascii_frame(content):
    return b":" + (content + bytes([-sum(content) & 0xFF])).hex().upper().encode() + b"\r\n"


def replies_in(stream, size):
    found, rest = [], b""
    for start in range(0, len(stream), size):
        replies, rest = take_replies(rest + stream[start : start + size])
        found += replies
        assert len(rest) <= 260
    return found


data = st.binary(min_size=1, max_size=40)
# Registers may hold anything, even a whole frame.
data_or_frame = data | data.map(lambda inner: mbap(2, body(inner)))
bodies = data_or_frame.map(body) | st.integers(1, 11).map(lambda code: bytes([1, 0x83, code]))
odd_headers = st.sampled_from(
    [b"\0\1\0\1\0\5\1\3\2\7\7", b"\0\1\0\0\xff\xff\1\3\2\7\7", b"\0\1\0\0\0\7\1\3\2\7\7"]
)
noise = st.binary(max_size=12) | odd_headers


@seeded
@given(st.lists(st.tuples(noise, bodies), min_size=1, max_size=5), st.integers(1, 300))
def test_tcp_replies_are_found_among_odd_bytes_however_they_are_cut(parts, size):
    sent = [(0x0A10 + n, content) for n, (_, content) in enumerate(parts)]
    stream = b"".join(odd + mbap(*reply) for (odd, _), reply in zip(parts, sent, strict=True))
    assert replies_in(stream, size) == sent


@seeded
@given(data, st.data())
def test_a_tcp_reply_that_is_cut_off_is_not_completed_with_the_next(registers, draw):
    missing = draw.draw(st.integers(1, len(registers)))
    following = (0x0A11, body(bytes([7] * 50)))
    stream = mbap(0x0A10, body(registers))[:-missing] + mbap(*following)
    assert replies_in(stream, len(stream)) == [following]


@pytest.mark.parametrize(("framing", "frame"), [(RTU, with_crc), (ASCII, ascii_frame)])
@seeded
@given(st.binary(max_size=20), data, st.binary(max_size=20), st.data())
def test_a_serial_reply_is_found_unless_it_is_damaged(framing, frame, before, values, after, draw):
    sound = frame(body(values, 9))
    assert framing.encode(body(values, 9)) == sound
    stream = before + frame(body(b"\0\7", 8)) + sound + after
    assert framing.find_reply(stream, 9) == (body(values, 9), after)
    damaged = bytearray(sound)
    damaged[draw.draw(st.integers(0, len(sound) - 1))] ^= 1 << draw.draw(st.integers(0, 4))
    assert framing.find_reply(bytes(damaged), 9) is None


@seeded
@given(st.lists(st.tuples(st.integers(1, 3), st.sampled_from("adelr")), max_size=40))
def test_a_reply_that_is_still_on_its_way_is_always_owed(steps):
    """The device answers (a), refuses (r) or loses (l) a request, and delivers (d, e) in order."""
    owed, on_the_way = OwedReplies(), []
    for quantity, step in steps:
        if step in "alr":
            owed.debts.append(debt := Debt(ReadRequest(1, 3, 0, quantity), 1e9))
            if step != "l":
                on_the_way.append((debt, body(bytes(2 * quantity)) if step == "a" else b"\1\x83\2"))
        elif on_the_way:
            assert owed.settle(on_the_way.pop(0)[1])
        assert all(debt in owed.debts for debt, _ in on_the_way)
