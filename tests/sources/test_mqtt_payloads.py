"""Payloads as gateways and small devices send them."""

import json
import time

import pytest
from hypothesis import given, settings

from softsense_agent.sources.mqtt_signals.messages import decode_message
from tests.sources.test_mqtt_signals import documents, topic_agent
from tests.support.agents import agent_thread
from tests.support.brokers import Subscriber


def kepware(*tags, age=0):
    now = int(time.time() * 1000)
    values = [{"id": name, "v": v, "q": q, "t": now - 1000 * age} for name, v, q in tags]
    return {"timestamp": now, "values": values}


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        *((word, "no_value") for word in b"NaN nan -nan Infinity -inf None NULL 1e999 ---".split()),
        *((word, "undecoded") for word in (b"ovf", b"1.#QNAN", b"0x1F", b"7.1.2", b'"\xb5S"')),
        *((word, 7.5) for word in (b"07.50", b"+7.5", b".75e1", b"'7.5'", b"75.e-1")),
        (b"", "no_value"),
        (b"9" * 40, "no_value"),
        (b"True", 1),
    ],
)
def test_an_odd_value_spoils_at_most_its_own_field(written, expected):
    payload = b'{"ph": %s, "note": "nan, :}", "flow": 12}' % written
    assert topic_agent('field = "ph"')[1](payload) == expected
    assert topic_agent('field = "flow"')[1](payload) == 12


@pytest.mark.parametrize(
    ("payload", "expected"),
    [
        (b'\xef\xbb\xbf{"ph": 7.1}', 7.1),
        (b'{"ph": 7.1}\0\0', 7.1),
        (b'{"ph": 7.1, }', 7.1),
        (b"{ph: 7.1}", 7.1),
        (b"{'ph': 7.1, 'ok': True}", 7.1),
        (b'{"unit": "\xb0C\r\n", "ph": 7.1}', 7.1),
        (b'{"ph": 7.1, "quality": nan}', "device_status"),
        (b'{"ph": 7.1, "time": NaN}', "undecoded"),
        (b'{"ph": 7,1}', "undecoded"),
        (b'{"ph": 7,1, "flow": 3}', "undecoded"),
        (b'{"ph": 7 1}', "undecoded"),
        (b'{"flow": nan, "ph": 7.', "undecoded"),
        (b'{"ph": 7.1, "quality": "ba', "undecoded"),
        pytest.param(b"{" + b'"\\' * 300_000, "undecoded", id="quotes"),
        pytest.param(b"{" + b"," + b" " * 900_000, "undecoded", id="spaces"),
    ],
)
def test_spelling_is_forgiven_but_structure_is_never_guessed(payload, expected):
    assert topic_agent('field = "ph"')[1](payload) == expected


@settings(max_examples=100)
@given(documents.filter(lambda each: isinstance(each, dict | list)))
def test_a_nan_changes_nothing_else_in_a_document(document):
    clean = json.dumps(document).replace("-Infinity", "0").replace("Infinity", "0")
    clean = clean.replace("NaN", "0")
    mended = decode_message(f"[nan, {clean}]".encode())

    def numbers_as_text(node):
        if isinstance(node, dict):
            return {key: numbers_as_text(each) for key, each in node.items()}
        return list(map(numbers_as_text, node)) if isinstance(node, list) else str(node)

    assert numbers_as_text(mended) == ["nan", numbers_as_text(json.loads(clean))]


@pytest.mark.parametrize(
    ("body", "keys", "expected"),
    [
        ([{"tagname": "Flow", "value": 9}, {"tagname": "pH", "value": 7}], "", 7),
        ({"d": {"tags": [{"name": "pH", "value": 7, "quality": "Bad"}]}}, "", "device_status"),
        ({"quality": "bad", "tags": [{"id": "pH", "value": 7}]}, "", "device_status"),
        ({"id": "pH", "v": 7, "q": 192}, "", 7),
        ([{"id": "pH", "v": 7, "q": 0}], "", "device_status"),
        ([{"id": "pH", "v": 7, "q": 0}], 'status = { field = "q", good = 0 }', 7),
        ([{"id": "pH", "data": {"avg": 7}}], 'field = "data.avg"', 7),
        ([{"id": "pH", "v": 7, "t": 12345}], "", "stale"),
        ([{"id": "pH", "v": 7, "t": 12345}], 'time_field = ""', 7),
        ([{"id": "pH", "q": True}], "", "undecoded"),
        ([{"id": "ph", "v": 7}, {"id": "pH2", "v": 8}], "", "no_reply"),
        (b"offline", "", "undecoded"),
    ],
)
def test_what_a_tag_gives(body, keys, expected):
    assert topic_agent(f'tag = "pH"\n{keys}')[1](body) == expected


@pytest.mark.parametrize("order", [list, reversed])
def test_of_several_values_of_a_tag_the_newest_counts(order):
    old, new = kepware(("pH", 6, True), age=5), kepware(("pH", 7, True))
    values = list(order(old["values"] + new["values"]))
    assert topic_agent('tag = "pH"')[1]({"values": values}) == 7


def test_q_and_t_mean_quality_and_time_only_in_a_tag():
    assert topic_agent('field = "v"')[1]({"v": 3.3, "q": 120, "t": 18.5}) == 3.3


def test_a_place_in_a_list_is_trusted_only_while_it_holds_one_id():
    agent, send = topic_agent('field = "values.0.v"')
    assert send(kepware(("Flow", 9.8, True))) == "undecoded"
    assert 'tag = "Flow"' in agent.health.problem
    agent, send = topic_agent('field = "0.value"')
    places = [("pH", 7), ("pH", 8), ("Flow", 9), ("Flow", 9), ("pH", 7)]
    outcomes = [send([{"name": name, "value": value}]) for name, value in places]
    assert outcomes == [7, 8, "undecoded", "undecoded", "undecoded"]


def test_tags_keep_their_own_value_and_quality_through_a_broker(broker, tmp_path):
    path = tmp_path / "agent.toml"
    path.write_text(
        f'name = "p"\nperiod = "50ms"\n[mqtt]\nurl = "{broker.url}"\n[mqtt_signals]\n'
        'ph = { topic = "iot", tag = "Ch1.Dev1.pH" }\nflow = { topic = "iot", tag = 17 }\n'
    )

    def after(flow, *others):
        plc.publish("iot", kepware((17, flow, True), *others))
        body = plc.wait_for("softsense/p/signals", lambda m: m["signals"]["flow"]["value"] == flow)
        assert body["signals"]["flow"]["quality"] == "good"
        return tuple(plc.next("softsense/p/signals")["signals"]["ph"].values())

    with Subscriber(broker.port) as plc, agent_thread(path):
        plc.wait_for("softsense/p/status")
        assert after(9.5, ("Ch1.Dev1.pH", 7.1, True)) == (7.1, "good")
        assert after(9.8) == (7.1, "good")
        assert after(9.9, ("Ch1.Dev1.pH", 0, False)) == (None, "bad", "device_status")
        assert after(9.1, ("Ch1.Dev1.pH", float("nan"), True)) == (None, "bad", "no_value")
