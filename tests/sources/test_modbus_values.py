"""From registers to readings."""

import math
import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from softsense_agent.protocols.modbus.fields import ORDERS, TYPE_CODES, Field
from softsense_agent.sources.modbus.decoding import plan_blocks
from tests.support.agents import agent_thread, steady_plant, write_configuration
from tests.support.analyzers import float_words, words
from tests.support.brokers import Subscriber

SCHEMES = ["tcp", "rtu", "ascii", "rtu+tcp", "ascii+tcp"]
SAMPLES = {
    "int16": -1234,
    "uint16": 54321,
    "int32": -123456789,
    "uint32": 3123456789,
    "int64": -1234567890123456,
    "uint64": 1234567890123456,
    "float32": 7.123456001281738,
    "float64": -1234.5678901234,
}


def on_the_wire(value, type_name, order):
    data = struct.pack(f">{TYPE_CODES[type_name]}", value)
    pairs = [data[i : i + 2] for i in range(0, len(data), 2)]
    return {
        "ABCD": data,
        "DCBA": data[::-1],
        "CDAB": b"".join(pairs[::-1]),
        "BADC": b"".join(pair[::-1] for pair in pairs),
    }[order]


@pytest.mark.parametrize("scheme", SCHEMES)
def test_every_type_in_every_order_is_read_in_one_request(new_bus, poller, table, scheme):
    bus, signals, expected, address = new_bus(scheme), {}, {}, 100
    for type_name, value in SAMPLES.items():
        for order in ORDERS:
            registers = words(on_the_wire(value, type_name, order))
            bus.put(address, registers)
            signals[type_name + order] = f'input={address}, type="{type_name}", order="{order}"'
            expected[type_name + order] = value
            address += len(registers)
    assert poller(table(bus, **signals)).cycle() == expected
    assert bus.requests == [(1, 4, 100, address - 100)]


@pytest.mark.parametrize("scheme", ["tcp", "rtu"])
def test_coils_discrete_inputs_and_register_bits(new_bus, poller, table, scheme):
    bus = new_bus(scheme)
    bus.put(0, [0, 1, 0, 0, 0, 0, 0, 0, 0, 1, 0xFFFF, 0x0004])
    coils = {f"c{i}": f"coil={i}" for i in range(10)}
    bits = {"top": "holding=10, bit=15", "on": "holding=11, bit=2", "off": "holding=11, bit=3"}
    readings = poller(table(bus, **coils, **bits, door="discrete=1")).cycle()
    expected = {f"c{i}": float(i in (1, 9)) for i in range(10)}
    assert readings == {**expected, "top": 1, "on": 1, "off": 0, "door": 1}
    assert sorted(bus.requests) == [(1, 1, 0, 10), (1, 2, 1, 1), (1, 3, 10, 2)]


def test_a_devices_order_spares_its_single_registers(new_bus, poller, table):
    bus = new_bus()
    bus.put(0, [*words(struct.pack("<f", 7.25)), 250])
    signals = {"ph": 'holding=0, type="float32"', "t": 'holding=2, type="int16"'}
    assert poller(table(bus, 'order="DCBA"', **signals)).cycle() == {"ph": 7.25, "t": 250}


def test_the_no_value_marker_in_a_block_is_bad_and_spares_its_neighbours(new_bus, poller, table):
    bus = new_bus()
    bus.put(0, [53, 0x8000, 54])
    signals = {name: f'holding={i}, type="int16", scale=0.1' for i, name in enumerate("abc")}
    assert poller(table(bus, **signals)).cycle() == {"a": 5.3, "b": "no_value", "c": 5.4}


@pytest.mark.parametrize(
    ("registers", "keys", "expected"),
    [
        ([0x7FA0, 0], 'type="float32"', "no_value"),
        ([0x7F80, 0], 'type="float32"', "no_value"),
        ([0xFF7F, 0xFFFF], 'type="float32"', "no_value"),
        (float_words(-999.9), 'type="float32", no_value=-999.9', "no_value"),
        (float_words(9999), 'type="float32", no_value=[-1, 9999]', "no_value"),
        (float_words(-2.5), 'type="float32"', -2.5),
        (float_words(2.5), 'type="float32", range=[3, 4]', "out_of_range"),
        (float_words(2.5), 'type="float32", scale=2', 5),
        (float_words(3.6), 'type="float32", span_4_20=[0, 1]', "device_status"),
        ([0x7FFF], 'type="int16"', "no_value"),
        ([0xFFFF], 'type="int16"', -1),
        ([0xFFFF], 'type="int16", no_value=[0xFFFF]', "no_value"),
        ([0xFFFF], 'type="uint16", no_value=-1', "no_value"),
        ([0xFFFF], 'type="uint16", no_value=[]', 65535),
        ([0x8000, 0], 'type="int32"', "no_value"),
        ([0, 0], 'type="float32"', 0),
        (float_words(7.25)[::-1], 'type="float32", range=[0, 14]', "undecoded"),
        (float_words(1e-39), 'type="float32", tiny_is_zero=true', 0),
        (float_words(14.5), 'type="float32", range=[0, 14]', "out_of_range"),
        ([1400], 'type="int16", scale=0.01, range=[0, 14]', 14),
        ([2931], 'type="int16", scale=0.1, offset=-273.15', 19.95),
    ],
)
def test_markers_scaling_and_ranges(new_bus, poller, table, registers, keys, expected):
    bus = new_bus()
    bus.put(0, registers)
    assert poller(table(bus, x=f"holding=0, {keys}")).cycle() == {"x": expected}


def test_a_current_loop_follows_the_namur_levels(new_bus, poller, table):
    bus = new_bus()
    agent = poller(table(bus, x='input=0, type="uint16", scale=0.001, span_4_20=[0, 160]'))
    for microamps, expected in [
        (0, "device_status"),
        (3600, "device_status"),
        (3700, (pytest.approx(-3), "doubtful")),
        (3800, pytest.approx(-2)),
        (12000, 80),
        (20500, 165),
        (20750, (167.5, "doubtful")),
        (21000, "device_status"),
    ]:
        bus.put(0, [microamps])
        assert agent.cycle() == {"x": expected}


def test_a_status_gates_its_value(new_bus, poller, table):
    bus = new_bus()
    own = "{holding=2, mask=0xF0, good=1, uncertain=[2]}, {coil=50, good=0}"
    signals = {"x": f'holding=0, type="int16", status=[{own}]', "y": 'holding=1, type="int16"'}
    agent = poller(table(bus, "status={holding=3, bit=7, good=0}", **signals))
    for state, device_state, cleaning, x, y in [
        (0x1F, 0x7F, 0, 5, 6),
        (0x20, 0, 0, (5, "doubtful"), 6),
        (0x30, 0, 0, "device_status", 6),
        (0x20, 0, 1, "device_status", 6),
        (0x10, 0x80, 0, "device_status", "device_status"),
        (0x10, 0, 0, 5, 6),
    ]:
        bus.put(0, [5, 6, state, device_state])
        bus.put(50, [cleaning])
        agent.cycle()
        assert agent.cycle() == {"x": x, "y": y}
    del bus.registers[1][50]
    assert agent.cycle() == {"x": "device_error", "y": 6}, "a status that is not read is not good"


@pytest.mark.parametrize("status_at", [0, 20])
def test_cleaning_that_starts_or_ends_between_two_requests(new_bus, poller, table, status_at):
    bus = new_bus()

    def clean_from_the_fourth_request_to_the_seventh(_, reply):
        cleaning = 3 <= len(bus.requests) < 7
        bus.put(status_at, [int(cleaning)])
        bus.put(10, [0 if cleaning else 5])
        return reply

    bus.misbehave = clean_from_the_fourth_request_to_the_seventh
    bus.misbehave(None, None)
    agent = poller(
        table(bus, x=f'holding=10, type="int16", status={{holding={status_at}, good=0}}')
    )
    assert [agent.cycle()["x"] for _ in range(5)] == [5, *["device_status"] * 3, 5]


def test_a_value_stays_bad_while_its_probe_settles(new_bus, poller, table):
    bus = new_bus()
    keys = 'settle="2min"\nstatus={holding=1, good=0}'
    agent = poller(table(bus, keys, x='holding=0, type="int16"'))
    for later, status, expected in [(0, 0, 5), (0, 1, None), (100, 0, None), (21, 0, 5)]:
        bus.put(0, [5, status])
        agent.clock.ahead += later
        assert agent.cycle() == {"x": expected or "device_status"}


def test_values_are_stale_unless_the_heartbeat_changes(new_bus, poller, table):
    bus = new_bus()
    agent = poller(table(bus, 'heartbeat={holding=1, within="1min"}', x='holding=0, type="int16"'))
    for later, beat, expected in [(0, 7, "stale"), (1, 8, 5), (30, 8, 5), (31, 8, "stale")]:
        bus.put(0, [5, beat])
        agent.clock.ahead += later
        assert agent.cycle() == {"x": expected}
    assert agent.health.problem == "device 1: its heartbeat is not changing."


def test_five_hundred_signals_take_nine_requests(new_bus, poller, table):
    bus = new_bus()
    bus.put(0, [word for i in range(500) for word in float_words(i)])
    signals = {f"s{i}": f'holding={2 * i}, type="float32"' for i in range(500)}
    assert poller(table(bus, **signals)).cycle() == {f"s{i}": i for i in range(500)}
    assert len(bus.requests) == 9


fields = st.builds(
    Field,
    st.sampled_from(["holding", "input"]),
    st.integers(0, 200),
    st.sampled_from([name for name in TYPE_CODES if "int" in name]),
    st.sampled_from(list(ORDERS)),
)


@settings(max_examples=60)
@given(st.sets(fields, min_size=1, max_size=40), st.integers(4, 125), st.integers(0, 10))
def test_any_layout_of_fields_is_planned_and_decoded_exactly(layout, most, gap):
    memory = bytes(i * 37 % 251 for i in range(420))
    planned = plan_blocks(layout, most, gap)
    for blocks in (planned, [half for block in planned for half in block.halves() or [block]]):
        numbers = [None] * len(layout)
        for block in blocks:
            assert block.count <= most
            data = memory[2 * block.address : 2 * (block.address + block.count)]
            numbers[block.slots] = block.numbers(data)
        for field, number in zip(sorted(layout), numbers, strict=True):
            sent = memory[2 * field.address : 2 * field.end]
            assert on_the_wire(number, field.type, field.order) == sent


def test_nan_and_infinity_leave_the_agent_as_null_and_reach_no_estimate(broker, tmp_path):
    with steady_plant() as plant, Subscriber(broker.port) as listener:
        plant.fail("ph", math.nan)
        plant.fail("temp", math.inf)
        with agent_thread(write_configuration(tmp_path, plant, broker.url)):
            signals = listener.wait_for("softsense/plant1/signals")["signals"]
            estimate = listener.wait_for("softsense/plant1/estimate/cod")
    for each in (*signals.values(), estimate):
        assert (each["value"], each["quality"]) == (None, "bad")
