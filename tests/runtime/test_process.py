"""The agent as the process that `softsense run` starts."""

from softsense_agent.timestamps import parse_time
from tests.support.agents import PLAIN_ESTIMATE, AgentProcess, write_configuration

ESTIMATE, SIGNALS, STATUS = (
    f"softsense/plant1/{end}" for end in ("estimate/cod", "signals", "status")
)


def test_modbus_readings_become_estimates_on_the_broker(tmp_path, plant, broker, listener):
    with AgentProcess(write_configuration(tmp_path, plant, broker.url)) as agent:
        estimate = listener.wait_for(ESTIMATE, lambda body: body["quality"] == "good")
        signals = listener.wait_for(SIGNALS, lambda body: body["seq"] == estimate["seq"])
        assert listener.wait_for(STATUS)["online"]
        agent.stop()
    listener.wait_for(STATUS, lambda body: not body["online"])
    assert list(estimate) == [
        *("seq", "time", "valid_until", "value", "low", "high"),
        *("unit", "quality", "reasons", "model"),
    ]
    assert estimate["low"] < estimate["value"] == PLAIN_ESTIMATE < estimate["high"]
    assert parse_time(estimate["valid_until"], None) > parse_time(estimate["time"], None)
    assert signals["time"] == estimate["time"]
    assert signals["signals"] == {
        "ph": {"value": 7.0, "quality": "good"},
        "temp": {"value": 20.0, "quality": "good"},
    }
