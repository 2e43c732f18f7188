"""Sparkplug B as a source, through Mosquitto. Payloads are written from the schema's numbers."""

import struct
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from softsense_agent.app.loading import ConfigError
from softsense_agent.protocols import sparkplug
from softsense_agent.protocols.mqtt.connection import Connection
from softsense_agent.protocols.mqtt.session import Session
from softsense_agent.protocols.mqtt.settings import MqttSettings
from tests.support.agents import agent_thread, steady_plant, write_configuration
from tests.support.brokers import Subscriber
from tests.support.commands import softsense, wait_until
from tests.support.polling import Poller, configure

TABLE = """
[[sparkplug_nodes]]
group = "g"
node = "plc"
[sparkplug_nodes.signals]
flow = { metric = "Inlet/Flow", unit = "m3/h" }
orp = { metric = "Probe/ORP", device = "tank" }
"""
BORN, DOWN = {"flow": 120.5, "orp": -40}, {"flow": "no_reply", "orp": "no_reply"}


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    if value is None:
        return b""
    if isinstance(value, float):
        return varint(number << 3 | 1) + struct.pack("<d", value)
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    data = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(data)) + data


def milliseconds(age):
    return round(1000 * (time.time() - age))


def metric(value, name=None, alias=None, kind=None, age=0, old=None, quality=None, unit=None):
    properties = b""
    if quality is not None:
        properties += field(1, "Quality") + field(2, field(1, 3) + field(3, quality))
    if unit:
        properties += field(1, "engUnit") + field(2, field(1, 12) + field(8, unit))
    number = {float: 13, int: 10, bytes: 18}.get(type(value))
    head = field(1, name) + field(2, alias) + field(3, milliseconds(age)) + field(4, kind)
    body = field(number, value) if number else field(7, 1)
    return field(2, head + field(5, old) + field(9, properties or None) + body)


def bd_seq(number):
    return field(2, field(1, "bdSeq") + field(4, 4) + field(11, number))


class EdgeNode(Subscriber):
    def __init__(self, port):
        super().__init__(port, "spBv1.0/g/NCMD/plc")
        self.seq = 0

    def send(self, kind, *metrics, retain=False):
        self.seq = 0 if kind == "NBIRTH" else (self.seq + (kind != "NDEATH")) % 256
        payload = field(1, milliseconds(0)) + b"".join(metrics) + field(3, self.seq)
        topic = f"spBv1.0/g/{kind}/plc" + "/tank" * kind.startswith("D")
        self.publish(topic, payload, retain)

    def births(self, alias=1, unit="m³/h", retain=False):
        flow = metric(120.5, "Inlet/Flow", alias, 10, age=9999, unit=unit)
        self.send("NBIRTH", bd_seq(5), flow, metric(0.0, "Other", 3 - alias, 10), retain=retain)
        self.send(
            "DBIRTH", metric(metric(2**32 - 40, "ORP", kind=2), "Probe", 9, 19), retain=retain
        )

    def await_request(self, agent=None, count=1):
        wait_until(lambda: (not agent or agent.cycle()) and len(self.heard) >= count)
        assert sparkplug.asks_for_rebirth(self.heard[-1].payload)


@pytest.fixture
def following(mosquitto):
    connection = Connection(MqttSettings(url=mosquitto.url), "host", Session())
    agent = Poller(TABLE, broker=connection)
    with EdgeNode(mosquitto.port) as node:
        node.births(retain=True)
        connection.start()
        node.await_request(agent)
        assert agent.cycle() == DOWN  # a retained birth is of any age
        node.births()
        agent.until(BORN)
        yield agent, node
    connection.stop()


def test_aliases_quality_and_history(following):
    agent, node = following
    for number, (sent, expected) in enumerate(
        [
            (metric(1.0, alias=1), 1),
            (metric(2.0, alias=1, old=1), 1),
            (metric(3.0, alias=1, age=3600), 1),
            (metric(4.0, alias=2), 1),
            (metric(5.0, "Inlet/Flow", quality=192), 5),
            (metric(6.0, alias=1, quality=500), "stale"),
            (metric(7.0, alias=1, quality=0), "device_status"),
            (metric(8.0, alias=1, quality=64), (8, "doubtful")),
            (metric(None, alias=1), "no_value"),
            (metric(9.0, alias=1, age=-3600), "stale"),
        ]
    ):
        node.send("NDATA", sent)
        node.send("DDATA", metric(metric(number, "ORP"), alias=9))
        agent.until({"flow": expected, "orp": number})


def test_a_late_first_value_is_stale_and_a_wrong_unit_stays_bad(following):
    agent, node = following
    node.send("NDATA", metric(1.0, alias=1, age=3600))
    agent.until(BORN | {"flow": "stale"})
    node.births(unit="L/s")
    node.send("NDATA", metric(1.0, alias=1))
    node.send("DDEATH")
    agent.until({"flow": "wrong_unit", "orp": "no_reply"})


def test_only_the_death_of_this_birth_counts(following):
    agent, node = following
    node.send("NDEATH", bd_seq(4))
    node.send("NDATA", metric(1.0, alias=1))
    agent.until(BORN | {"flow": 1})
    node.send("NDEATH", bd_seq(5))
    agent.until(DOWN)
    assert "offline" in agent.health.problem


def test_a_lost_message_drops_all_until_a_rebirth_with_new_aliases(following):
    agent, node = following
    for value in range(260):  # the sequence number wraps
        node.send("NDATA", metric(float(value), alias=1))
    agent.until(BORN | {"flow": 259})
    node.seq += 1
    node.send("NDATA", metric(1.0, alias=1))
    agent.until({"flow": "stale", "orp": "stale"})
    agent.clock.ahead += 11
    node.await_request(agent, 2)
    node.births(alias=2)
    node.send("NDATA", metric(2.0, alias=2), metric(3.0, alias=1))
    agent.until(BORN | {"flow": 2})


def test_a_value_stands_unchanged_but_not_through_long_silence(following):
    agent, node = following
    agent.clock.ahead += 400
    assert agent.cycle() == BORN
    node.await_request(agent, 2)
    agent.clock.ahead += 201
    assert agent.cycle() == {"flow": "stale", "orp": "stale"}


def test_no_value_outlasts_the_connection_to_the_broker(following):
    agent, node = following
    connection = agent.sources[0]._broker
    connection.reconnect()
    wait_until(lambda: connection.logins == 2)
    assert agent.outcomes() == DOWN
    node.await_request(agent, 2)


def test_probe_and_the_agent_ask_for_births(mosquitto, tmp_path):
    with steady_plant() as plant, EdgeNode(mosquitto.port) as node:
        path = write_configuration(tmp_path, plant, mosquitto.url, sensor=TABLE)
        with agent_thread(path) as agent:
            node.await_request()
            node.births()
            wait_until(lambda: agent._acquisition.health()[-1].connected)
        assert "no birth" in softsense("probe", path, "--wait", "2s", succeeds=False).stdout


def test_a_sparkplug_topic_is_no_json_topic():
    with pytest.raises(ConfigError, match="sparkplug_nodes"):
        configure('[mqtt_signals]\nflow = { topic = "spBv1.0/g/NDATA/plc" }')


@settings(max_examples=200)
@given(st.integers(0, 60), st.binary(max_size=4), st.integers(0, 20))
def test_a_damaged_payload_is_refused_or_read(place, noise, datatype):
    whole = field(2, field(1, "Flow") + field(9, field(1, "Quality")) + field(10, 7)) + bd_seq(1)
    try:
        metrics = sparkplug.decode(whole[:place] + noise + whole[place:], {}).metrics
    except ValueError as error:
        assert str(error).startswith("is ")
    else:
        for each in metrics:
            assert isinstance(each.value(datatype), int | float | str | bytes | None | type(...))
            assert isinstance(each.quality, int | None)
