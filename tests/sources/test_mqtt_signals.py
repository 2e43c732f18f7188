"""Signals from MQTT topics."""

import json
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from softsense_agent.core.time import format_time
from tests.support.agents import agent_thread
from tests.support.brokers import Subscriber
from tests.support.polling import Poller


def topic_agent(keys=""):
    agent = Poller(f'[mqtt_signals.x]\ntopic = "plc"\n{keys}')

    def send(body, retained=False):
        agent.callbacks["plc"](
            body if isinstance(body, bytes) else json.dumps(body).encode(), retained
        )
        return agent.cycle()["x"]

    return agent, send


@pytest.mark.parametrize(
    ("body", "keys", "expected"),
    [
        (b"7.25", "", 7.25),
        (b" +7.25\r\n", "", 7.25),
        (b'"7.25"', "", 7.25),
        (b"true", "", 1),
        (b"7,25", "", "undecoded"),
        (b"", "", "no_value"),
        (b"NaN", "", "no_value"),
        (b"\xff\xfe", "", "undecoded"),
        pytest.param(b"[" * 100_000, "", "undecoded", id="deep"),
        pytest.param(b" " * 2**20 + b"1", "", "undecoded", id="large"),
        ({"value": None}, "", "no_value"),
        ({"value": 5, "quality": "GOOD"}, "scale = 0.1", 0.5),
        ({"value": 5, "quality": "uncertain"}, "", (5, "doubtful")),
        ({"value": 5, "quality": 0}, "", "device_status"),
        ({"value": 5, "quality": 0}, 'status = { field = "quality", good = 0 }', 5),
        ({"value": 5}, 'status = { field = "q", good = true }', "undecoded"),
        ({"a": [{"v": 1}, {"v": 2}]}, 'field = "a.1.v"', 2),
        ({"a.b": {"value": 3, "quality": "bad"}}, 'field = ["a.b", "value"]', "device_status"),
        ({"value": 5, "time": "yesterday"}, "", "undecoded"),
        ({"value": 5, "ts": 12345}, "", "stale"),
        ({"value": 5, "ts": 12345}, 'time_field = ""', 5),
        ({"value": 5}, 'time_field = "at"', "undecoded"),
        ({"other": 5}, "", "no_reply"),
    ],
)
def test_what_a_message_gives(body, keys, expected):
    assert topic_agent(keys)[1](body) == expected


def test_a_value_lasts_for_its_max_age_and_other_fields_do_not_renew_it():
    agent, send = topic_agent('max_age = "8h"')
    assert send({"value": 1}) == 1
    agent.clock.ahead += 7 * 3600
    assert send({"other": 2}) == 1
    agent.clock.ahead += 2 * 3600
    assert agent.cycle() == {"x": "stale"}


@pytest.mark.parametrize("written", [format_time, float, lambda seconds: int(seconds * 1000)])
def test_a_retained_message_counts_only_from_its_own_time(written):
    agent, send = topic_agent('max_age = "1h"')
    assert send(b"1", retained=True) == "no_reply"
    assert "is retained and has no time" in agent.health.problem
    assert send({"value": 2, "time": written(time.time() - 7200)}, retained=True) == "stale"
    recent = {"value": 3, "time": written(time.time() - 3000)}
    assert send(recent, retained=True) == 3
    assert agent.health.problem is None
    agent.clock.ahead += 601
    assert send(recent, retained=True) == "stale"


documents = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=12),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["value", "time", "quality", "0", "²"]), inner)
    ),
    max_leaves=6,
)


@settings(max_examples=60)
@given(documents | st.binary(max_size=20), st.sampled_from(["", 'field = "0.value"']))
def test_no_message_raises_or_gives_a_value_that_is_not_finite(body, keys):
    outcome = topic_agent(keys)[1](body)
    assert isinstance(outcome, str) or abs(outcome) < 1e30


def test_the_agent_takes_a_topic_from_its_broker_and_not_an_old_retained_value(broker, tmp_path):
    path = tmp_path / "agent.toml"
    path.write_text(
        f'name = "p"\nperiod = "50ms"\n[mqtt]\nurl = "{broker.url}"\n[mqtt_signals]\n'
        'old = { topic = "plc/old" }\n"流量 %" = { topic = "plc/flow", field = "q" }\n'
    )
    with Subscriber(broker.port) as plc:
        plc.publish("plc/old", b"1", retain=True)
        plc.publish("plc/flow", {"q": 5, "time": format_time(time.time())}, retain=True)
        with agent_thread(path):
            plc.wait_for("softsense/p/signals", lambda m: m["signals"]["流量 %"]["value"] == 5)
            plc.publish("plc/flow", {"q": 6})
            last = plc.wait_for(
                "softsense/p/signals", lambda m: m["signals"]["流量 %"]["value"] == 6
            )
    assert last["signals"]["old"]["value"] is None
