"""The filter between a broker's bytes and paho."""

from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion

from softsense_agent.protocols.mqtt.packets import PacketReader, publish_packet
from softsense_agent.protocols.mqtt.session import Message

LONGEST = 2**17 + 10
PUBACKS = {
    b"\1\2": (258, None),
    b"\0\3\x10": (3, None),
    b"\0\7\x95": (7, "over its size limit"),
    b"\0\4\x01": (4, "code 1"),
    b"\0\5\x87\5\x1f\0\2no": (5, "Not authorized"),
}


def packet(first, body):
    digits, length = [], len(body)
    while not digits or length:
        length, digit = divmod(length, 128)
        digits.append(digit + 128 * bool(length))
    return bytes([first, *digits]) + body


@settings(max_examples=40)
@given(
    st.lists(
        st.sampled_from([0, 1, 127, 128, 16384, LONGEST, LONGEST + 1, 3 * LONGEST]), max_size=4
    ),
    st.lists(st.integers(1, 9), max_size=30),
)
def test_however_the_bytes_are_split_long_messages_are_cut_and_pubacks_taken_out(sizes, steps):
    pubacks = b"".join(packet(0x40, body) for body in PUBACKS)
    sent = b"".join(pubacks + packet(0x30, b"x" * size) for size in sizes)
    expected = b"".join(packet(0x30, b"x" * min(size, LONGEST)) for size in sizes)
    reader, passed = PacketReader(10), b""
    while sent:
        step = steps.pop() if steps else 50_001
        reader.feed(sent[:step])
        sent, passed = sent[step:], passed + reader.take(10**6)
    assert passed == expected
    assert reader.pubacks == [*PUBACKS.values()] * len(sizes)


@given(st.binary(max_size=30))
def test_noise_raises_nothing_else_and_never_grows(data):
    reader = PacketReader(10)
    with suppress(ValueError):
        reader.feed(data)
    assert len(reader.ready) <= len(data)


@given(
    st.text("a/é界 ", min_size=1),
    st.sampled_from([0, 1, 120, 128, 16384, 2**21]),
    st.integers(1, 65535),
    st.booleans(),
    st.sampled_from([MQTTProtocolVersion.MQTTv311, MQTTProtocolVersion.MQTTv5]),
)
def test_a_publish_has_the_bytes_that_paho_gives_it(topic, size, packet_id, retain, version):
    client, queued = Client(CallbackAPIVersion.VERSION2, protocol=version), []
    client._sock, client._packet_queue = True, lambda _, packet, *__: queued.append(packet)
    client._send_publish(packet_id, topic.encode(), bytes(size), 1, retain)
    client._sock, is_5 = None, version is MQTTProtocolVersion.MQTTv5
    assert queued == [publish_packet(Message(topic, bytes(size)), packet_id, retain, is_5)]
