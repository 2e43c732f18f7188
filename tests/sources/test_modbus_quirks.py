"""Devices and gateways that keep to the protocol only loosely are read, and never misread."""

import select
import threading
import time

import pytest

from softsense_agent.protocols import ports
from softsense_agent.protocols.modbus import master
from tests.support.commands import wait_until

SHORT = 'timeout="150ms"'
A, B = 'holding=0, type="uint32"', 'holding=100, type="uint32"'
TRUTH = {"a": 111, "b": 222}


@pytest.fixture
def bus_with_a_and_b(new_bus):
    def make(scheme="tcp"):
        bus = new_bus(scheme)
        bus.put(0, [0, 111])
        bus.put(100, [0, 222])
        return bus

    return make


def polled(agent):
    """Run one cycle to the end of its poll, even where the cycle has stopped waiting."""
    source, ended = agent.sources[0], threading.Event()
    source._poll = lambda: (type(source)._poll(source), ended.set())
    source.request()
    assert ended.wait(30)
    return agent.outcomes()


def polls_until(agent, truth):
    """Return how many polls failed before all was good. None may be wrong."""
    for failed in range(40):
        if (readings := polled(agent)) == truth:
            return failed
        assert all(isinstance(x, str) or x == truth[name] for name, x in readings.items()), readings
    pytest.fail(f"still {readings}: {agent.health.problem}")


@pytest.mark.parametrize("scheme", ["tcp", "rtu+tcp"])
@pytest.mark.parametrize("ignored", [1, 2, 5])
def test_a_device_that_is_deaf_just_after_connecting(
    bus_with_a_and_b, poller, table, scheme, ignored
):
    bus, heard = bus_with_a_and_b(scheme), []

    def deaf_at_first(request, reply):
        heard.append(bus.wire.connections)
        return reply if heard.count(heard[-1]) > ignored else b""

    bus.misbehave = deaf_at_first
    polls_until(poller(table(bus, SHORT, a=A, b=B)), TRUTH)
    assert bus.wire.connections == (1 if ignored < 3 else 2)


def test_silent_devices_never_cost_their_gateway_its_connection(new_bus, poller, table):
    bus = new_bus()
    bus.registers = {5: {0: 0, 1: 111}}
    tables = [table(bus, f"device_id={i}\n{SHORT}", **{f"d{i}": A}) for i in range(1, 6)]
    agent = poller(*tables)
    for _ in range(4):
        assert polled(agent) == {**{f"d{i}": "no_reply" for i in range(1, 5)}, "d5": 111}
        agent.clock.ahead += 30
    assert bus.wire.connections == 1


@pytest.mark.parametrize("scheme", ["tcp", "rtu+tcp"])
def test_a_half_open_connection_is_replaced(bus_with_a_and_b, poller, table, scheme):
    bus = bus_with_a_and_b(scheme)
    agent = poller(table(bus, SHORT, a=A, b=B))
    assert polled(agent) == TRUTH
    bus.misbehave = lambda _, reply: reply if bus.wire.connections > 1 else b""
    assert 3 <= polls_until(agent, TRUTH) <= 4
    assert bus.wire.connections == 2


@pytest.mark.parametrize(
    "change",
    [
        lambda reply: reply[1::-1] + reply[2:],
        lambda reply: reply[:6] + b"\0" + reply[7:],
        lambda reply: reply[:6] + b"\xff" + reply[7:],
        lambda reply: b"REG-0042\r\n" + reply,
        lambda reply: reply + b"\0\0",
        lambda reply: reply + reply,
        lambda reply: reply[:3] + b"\1" + reply[4:-1] + b"\x09" + reply,
        lambda reply: reply[:4] + b"\xff" + reply[5:-1] + b"\x09" + reply,
        lambda reply: reply[:6] + b"\2" + reply[7:-1] + b"\x09" + reply,
    ],
    ids=["swap", "id 0", "id 255", "greeting", "padding", "twice", "protocol", "length", "other"],
)
def test_the_reply_is_read_despite_odd_bytes(bus_with_a_and_b, poller, table, change):
    bus = bus_with_a_and_b()
    bus.misbehave = lambda _, reply: change(reply)
    agent = poller(table(bus, a=A, b=B))
    # Enough for the transaction id to need both its bytes.
    assert [agent.cycle() for _ in range(140)] == [TRUTH] * 140
    assert (bus.wire.connections, agent.health.errors) == (1, 0)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda reply: b"\0\0" + reply[2:], "transaction id 0, not 1"),
        (lambda reply: reply[:3] + b"\1" + reply[4:], "not Modbus TCP: 00 01 00 01"),
        (lambda reply: reply[:5] + b"\x09" + reply[6:], "not Modbus TCP"),
        (lambda reply: reply[:6] + b"\2" + reply[7:], "from device 2"),
    ],
)
def test_a_reply_that_cannot_be_trusted_is_named(bus_with_a_and_b, poller, table, change, words):
    bus = bus_with_a_and_b()
    bus.misbehave = lambda _, reply: change(reply)
    agent = poller(table(bus, SHORT, a=A))
    assert agent.cycle() == {"a": "undecoded"}
    assert words in agent.health.problem
    bus.misbehave = lambda _, reply: reply
    assert (agent.cycle(), bus.wire.connections) == ({"a": 111}, 1)


@pytest.mark.parametrize("rest_follows", [True, False])
@pytest.mark.parametrize("cut", [3, 8, 10, 12])
def test_a_timeout_in_mid_reply_spoils_no_other(bus_with_a_and_b, poller, table, cut, rest_follows):
    bus, rest = bus_with_a_and_b(), []

    def stall_once(request, reply):
        if len(bus.requests) == 1:
            rest.append(reply[cut:] * rest_follows)
            return reply[:cut]
        return (rest.pop() if rest else b"") + reply

    bus.misbehave = stall_once
    agent = poller(table(bus, SHORT, a=A, b=B))
    assert agent.cycle() == {"a": "undecoded", "b": "undecoded"}
    assert (agent.cycle(), bus.wire.connections) == (TRUTH, 1)


def test_a_device_that_is_always_late_is_never_read_and_says_why(bus_with_a_and_b, poller, table):
    bus, held = bus_with_a_and_b(), [b""]
    bus.misbehave = lambda _, reply: held.append(reply) or held.pop(0)
    agent = poller(table(bus, SHORT, a=A, b=B))
    assert [polled(agent) for _ in range(2)] == [{"a": "no_reply", "b": "no_reply"}] * 2
    assert "Raise timeout" in agent.health.problem


@pytest.mark.parametrize("scheme", ["rtu", "ascii", "rtu+tcp"])
@pytest.mark.parametrize(
    ("answers", "most_failures"),
    [(lambda count: True, 0), (lambda count: count % 2 == 0, 1), (lambda count: count == 2, 1)],
    ids=["any length", "whole floats", "one length"],
)
def test_one_lost_reply_costs_a_poll_or_two(
    bus_with_a_and_b, poller, table, scheme, answers, most_failures
):
    bus = bus_with_a_and_b(scheme)
    agent = poller(table(bus, SHORT, a=A, b=B))
    for value in (112, 113):
        lost = len(bus.requests) + 1
        bus.misbehave = lambda request, reply, lost=lost: (
            reply if answers(request[3]) and len(bus.requests) != lost else b""
        )
        assert polled(agent)["a"] == "no_reply"
        bus.put(0, [0, value])
        assert polls_until(agent, {"a": value, "b": 222}) <= most_failures
        asked = len(bus.requests)
        assert polled(agent) == {"a": value, "b": 222}
        assert len(bus.requests) == asked + 2


@pytest.mark.parametrize("delays", [[1.5], [2.5], [3.5], [2.5, 0, 0, 1.5], [2.3, 1.2, 1.2, 1.2]])
def test_a_late_device_that_answers_one_length_is_never_misread(
    bus_with_a_and_b, poller, table, delays
):
    """Each delay is in timeouts. The late reply holds a value that is no longer true."""
    bus, delays = bus_with_a_and_b("rtu"), delays.copy()

    def answer_late(request, reply):
        if request[3] != 2:
            return b""
        bus.put(0, [0, 112])
        time.sleep(0.15 * delays.pop(0) if delays else 0)
        return reply

    bus.misbehave = answer_late
    agent = poller(table(bus, SHORT, a=A, b=B))
    for _ in range(3):
        polls_until(agent, {"a": 112, "b": 222})


@pytest.mark.parametrize("scheme", ["tcp", "rtu"])
@pytest.mark.parametrize("long_reply", [slice(0), slice(30)], ids=["silent", "cut off"])
def test_a_device_that_fails_long_reads_is_read_in_parts(
    new_bus, poller, table, scheme, long_reply
):
    bus = new_bus(scheme)
    bus.put(0, range(48))
    truth = {f"r{i}": i for i in range(48)}
    bus.misbehave = lambda request, reply: reply if request[3] <= 20 else reply[long_reply]
    agent = poller(table(bus, SHORT, **{f"r{i}": f'holding={i}, type="int16"' for i in range(48)}))
    polled(agent)
    assert "set max_registers" in agent.health.problem
    assert polls_until(agent, truth) <= 4
    assert "max_registers = 12" in agent.sources[0].devices[0].advice
    agent.clock.ahead += 3600
    assert [polled(agent) for _ in range(2)] == [truth] * 2, "trying it whole costs no reading"
    bus.misbehave = lambda _, reply: reply
    agent.clock.ahead += 3600
    assert [polled(agent) for _ in range(2)] == [truth] * 2
    assert bus.requests[-2:] == [(1, 3, 0, 48)] * 2


def test_an_outage_or_one_lost_reply_splits_nothing(new_bus, poller, table):
    bus = new_bus()
    agent = poller(table(bus, SHORT, **{f"r{i}": f'holding={i}, type="int16"' for i in range(4)}))
    for silent_polls in (3, 1, 4):
        bus.registers.clear()
        bus.requests.clear()
        for _ in range(silent_polls):
            assert set(polled(agent).values()) == {"no_reply"}
        assert len(bus.requests) == silent_polls
        bus.put(0, range(4))
        assert polled(agent) == {f"r{i}": i for i in range(4)}
        assert bus.requests[-1] == (1, 3, 0, 4)


def test_a_status_that_is_split_from_its_value_is_still_read_after_it(new_bus, poller, table):
    bus = new_bus()
    bus.put(0, [0])
    bus.put(2, [7])
    signal = 'holding=2, type="int16", status={holding=0, good=0}'
    agent = poller(table(bus, "max_gap=1", x=signal))
    assert agent.cycle() == {"x": 7}

    def start_cleaning_after_one_read(request, reply):
        bus.put(0, [1])
        bus.put(2, [0])
        return reply

    bus.misbehave = start_cleaning_after_one_read
    assert agent.cycle() == {"x": "device_status"}


@pytest.mark.parametrize("scheme", ["tcp", "rtu"])
def test_a_reply_that_came_while_the_box_was_held_up_is_read(
    bus_with_a_and_b, poller, table, monkeypatch, scheme
):
    def held_up(port, deadline, stopping):
        wait_until(lambda: select.select([waiting_on(port)], [], [], 0)[0])
        wait_until(lambda: time.monotonic() > deadline)
        return ports.receive_until(port, deadline, stopping)

    def waiting_on(port):
        return port._socket if scheme == "tcp" else port._serial

    monkeypatch.setattr(master, "receive_until", held_up)
    assert polled(poller(table(bus_with_a_and_b(scheme), SHORT, a=A, b=B))) == TRUTH
