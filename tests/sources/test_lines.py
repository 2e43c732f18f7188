"""Analyzers that print lines of text."""

import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from softsense_agent.sources.lines.parsing import LONGEST_LINE, LineParser, LineSplitter
from tests.support.commands import wait_until
from tests.support.polling import configure, outcomes

either_wire = pytest.mark.parametrize("serial", [True, False], ids=["serial", "tcp"])
TWO_COLUMNS = "ph = { column = 1 }\ntemp = { column = 2 }"
PH = "ph = { column = 1 }"


def lines_table(url, keys="", signals=PH):
    return f'[[lines]]\nurl = "{url}"\n{keys}\n[lines.signals]\n{signals}'


def url_of(wire):
    return f"{'serial' if wire.place.startswith('/') else 'tcp'}://{wire.place}"


def parse(line, keys="", signals=PH):
    table = configure(lines_table("tcp://127.0.0.1:1", keys, signals)).lines[0].resolved()
    parsed = LineParser(table).parse(line)
    return parsed and outcomes(parsed.readings)


@either_wire
def test_a_stream_ages_and_outlives_an_unplugged_adapter(new_wire, poller, serial):
    wire = new_wire(serial)
    agent = poller(lines_table(url_of(wire), 'max_age="1min"', TWO_COLUMNS))
    agent.until({"ph": 7.25, "temp": 21}, lambda: wire.send(b"7.25,21\r"))

    def gone_stale():
        agent.clock.ahead += 61

    agent.until({"ph": "stale", "temp": "stale"}, gone_stale)
    wait_until(lambda: gone_stale() or "nothing has arrived" in (agent.health.problem or ""))
    wire.unplug()
    agent.until({"ph": "no_reply", "temp": "no_reply"})
    assert not agent.health.connected
    wire.plug()
    agent.until({"ph": 6.5, "temp": 20}, lambda: wire.send(b"6.5,20\r\n"))
    assert agent.health.problem is None


def test_a_silent_connection_is_made_anew(new_wire, poller):
    wire = new_wire(serial=False)
    poller(lines_table(url_of(wire), 'max_age="1s"'))
    wait_until(lambda: wire.connections > 1)


@either_wire
def test_a_command_is_answered_for_its_own_cycle(new_wire, poller, serial):
    wire, replies, heard = new_wire(serial), [b"7.1", b"7.2", None, b"7.4"], []

    def answer(command):
        heard.append(command)
        if reply := replies.pop(0):
            wire.send(b"R\r" + reply + b"\r*OK\r")

    wire.on_data = answer
    agent = poller(
        lines_table(url_of(wire), 'profile="atlas-ezo"\ncommand="R\\r"\ntimeout="700ms"')
    )
    assert [agent.cycle()["ph"] for _ in range(3)] == [7.1, 7.2, "no_reply"]
    assert agent.health.problem == "no reply for ph."
    wire.send(b"7.3\r")  # too late
    time.sleep(0.05)
    assert agent.cycle() == {"ph": 7.4}
    assert heard == [b"R\r"] * 4


@either_wire
def test_polling_outlives_an_unplugged_adapter(new_wire, poller, serial):
    wire = new_wire(serial)
    wire.on_data = lambda _: wire.send(b"7\n")
    agent = poller(lines_table(url_of(wire), 'command="?"'))
    assert agent.cycle() == {"ph": 7}
    wire.unplug()
    assert agent.cycle() == {"ph": "no_reply"}
    wire.plug()
    assert agent.cycle() == {"ph": 7}


@pytest.mark.parametrize(
    ("line", "keys", "expected"),
    [
        (b" +7.25 ", "", 7.25),
        (b"-  1.5E1", "", -15),
        (b"7,25", "", "undecoded"),
        (b"7,25", 'decimal=","\nseparator=";"', 7.25),
        (b"1.234", 'decimal=","\nseparator=";"', "undecoded"),
        (b"7.25,21", "columns=2", 7.25),
        (b"7.25   21", 'columns=2\nseparator=" "', 7.25),
        (b"\t21", 'columns=2\nseparator="\\t"', "no_value"),
        (b"7.2\x005", "", "undecoded"),
        (b"7.2\xff5", "", "undecoded"),
        (b"1_0", "", "undecoded"),
        (b"<0.02", "", "undecoded"),
        (b"no output", "", "undecoded"),
        (b"NaN", "", "no_value"),
        (b"1e999", "", "no_value"),
        (b"----", "", "no_value"),
    ],
)
def test_only_a_whole_number_in_its_place_counts(line, keys, expected):
    assert parse(line, keys) == {"ph": expected}


def test_patterns_pick_values_and_statuses_from_any_line():
    signals = r"""
    ph = { pattern = 'pH=(\S+)', status = { pattern = '\[(\w+)\]', good = "ok", uncertain = [3] } }
    temp = { pattern = '(\S+)°C' }
    """
    keys = 'encoding="latin-1"'
    assert parse(b"pH=7.1 21.5\xb0C [OK]", keys, signals) == {"ph": 7.1, "temp": 21.5}
    assert parse(b"pH=7.1 [3]", keys, signals) == {"ph": (7.1, "doubtful")}
    assert parse(b"pH=7.1 [CAL]", keys, signals) == {"ph": "device_status"}
    assert parse(b"pH=7.1", keys, signals) == {"ph": "undecoded"}
    assert parse(b"Meter v1.2", keys, signals) == {}


def test_no_part_of_a_line_passes_for_a_line():
    splitter = LineSplitter(opened_at=0, longest_pause=2)
    assert splitter.feed(b"9.99\r1", 0.01) == [], "stored, or a tail"
    assert splitter.feed(b"7.25\r17.5\r1", 1) == [b"17.5"]
    assert splitter.feed(b"17.75\r18\r", 9) == [b"18"], "the meter restarted in mid-line"
    assert splitter.feed(b"1" * (LONGEST_LINE + 1), 9) == []
    assert splitter.feed(b"5\r\x0219\x03", 9) == [b"19"]


@settings(max_examples=100)
@given(st.lists(st.floats(-1e9, 1e9)), st.sampled_from(["\r", "\n", "\r\n"]), st.integers(1, 30))
def test_lines_are_the_same_however_the_bytes_are_cut(values, ending, size):
    data = "".join(f"{value}{ending}" for value in values).encode()
    splitter = LineSplitter(opened_at=0, longest_pause=2)
    chunks = (data[i : i + size] for i in range(0, len(data), size))
    lines = [line for chunk in chunks for line in splitter.feed(chunk, 1)]
    assert [parse(line)["ph"] for line in lines] == values
