"""Uploads in HJ 212-2017."""

import socket
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from softsense_agent.sources.hj212.frames import FrameReader, encode_frame
from tests.support.brokers import is_listening
from tests.support.commands import free_port, wait_until

ZONE = "Asia/Shanghai"
SIGNALS = '[hj212.signals]\ncod = { code = "w01018" }\nflow = { code = "w00000", scale = 3.6 }'


def station(url, keys=""):
    return f'timezone = "{ZONE}"\n[[hj212]]\nurl = "{url}"\nmn = "A1"\n{keys}\n{SIGNALS}'


def digits(date):
    return datetime.fromtimestamp(date, ZoneInfo(ZONE)).strftime("%Y%m%d%H%M%S")


def upload(values, date, mn="A1", command=2011, flag=4):
    stamp = digits(date)
    header = f"QN={stamp}001;ST=32;CN={command};PW=123456;MN={mn};Flag={flag}"
    return encode_frame(f"{header};CP=&&DataTime={stamp};{values}&&".encode())


@pytest.fixture
def listening(poller):
    """An agent that listens, and a function that uploads to it and waits for the answer."""
    port = free_port()
    agent = poller(station(f"listen://127.0.0.1:{port}"))
    wait_until(lambda: is_listening(port))

    def send(values, age=0, before=b"", **keys):
        with socket.create_connection(("127.0.0.1", port), timeout=20) as logger:
            logger.sendall(before + upload(values, agent.clock.now() - age, flag=5, **keys))
            return logger.makefile("rb").readline()

    return agent, send


def test_the_standards_example_has_its_length_and_checksum():
    data = (
        b"QN=20160801085857223;ST=32;CN=1062;PW=100000;MN=010000A8900016F000169DC0;Flag=5;"
        b"CP=&&RtdInterval=30&&"
    )
    assert encode_frame(data) == b"##0101" + data + b"1C80\r\n"


def test_an_upload_is_read_and_acknowledged(listening):
    agent, send = listening
    answer = send("w01018-Rtd=42.5,w01018-Flag=N;w00000-Rtd=10,w00000-Flag=N")
    assert agent.cycle() == {"cod": 42.5, "flow": 36}
    number = answer[6:26]
    assert number.startswith(b"QN=20")
    assert answer == encode_frame(number + b";ST=91;CN=9014;PW=123456;MN=A1;Flag=4;CP=&&&&")
    agent.clock.ahead += 301
    assert agent.cycle() == {"cod": "stale", "flow": "stale"}


def test_only_the_normal_flag_is_good(listening):
    agent, send = listening
    for flag, expected in [("S", (1, "doubtful")), *((f, "device_status") for f in "FMDCTB?")]:
        send(f"w01018-Rtd=1,w01018-Flag={flag}")
        assert agent.cycle()["cod"] == expected
    send("w01018-Rtd=2,w01018-Flag=N")
    send("w01018-Flag=D")
    assert agent.cycle()["cod"] == "device_status"


def test_backlog_averages_and_other_stations_never_look_live(listening):
    agent, send = listening
    send("w01018-Rtd=1", age=3600)
    assert agent.cycle()["cod"] == "stale"
    assert "in the past. Check both clocks" in agent.health.problem
    send("w01018-Rtd=2", age=-3600)
    assert agent.cycle()["cod"] == "stale"
    send("w01018-Rtd=3", age=100)
    send("w01018-Rtd=4", age=200)
    send("w01018-Rtd=5", age=3600)
    other = upload("w01018-Rtd=6", agent.clock.now(), mn="B2")
    damaged = upload("w01018-Rtd=8", agent.clock.now()).replace(b"Rtd=8", b"Rtd=9")
    send("w01018-Avg=7,w01018-Flag=D", command=2051, before=other + damaged)
    assert agent.cycle()["cod"] == 3
    agent.clock.ahead += 201
    assert agent.cycle()["cod"] == "stale", "a value ages from its DataTime"


def test_a_value_is_only_as_good_as_its_sample_is_recent(listening):
    agent, send = listening
    now = agent.clock.now()
    for sampled, expected, words in [
        (digits(now - 2.5 * 3600), 22, None),
        (digits(now - 7 * 86400), "stale", "before the upload"),
        (digits(now + 60), 22, None),
        (digits(now + 86400), "stale", "Check its clock"),
        ("", 22, None),
        ("0" * 14, "stale", "is not a time"),
    ]:
        send(f"w01018-SampleTime={sampled},w01018-Rtd=22,w01018-Flag=N;w00000-Rtd=10")
        assert agent.cycle() == {"cod": expected, "flow": 36}
        assert words in agent.health.problem if words else agent.health.problem is None


def test_the_limit_on_a_samples_age_can_be_set(new_wire, poller):
    wire = new_wire(serial=True)
    agent = poller(station(f"serial://{wire.place}", 'max_sample_age = "12h"'))
    for hours, expected in [(11, 5), (13, "stale")]:
        now = agent.clock.now()
        frame = upload(f"w01018-SampleTime={digits(now - hours * 3600)},w01018-Rtd=5", now)
        agent.until({"cod": expected, "flow": "no_reply"}, lambda frame=frame: wire.send(frame))


def test_a_clock_request_is_answered_but_an_answer_is_not(listening):
    agent, send = listening
    an_answer = upload("", agent.clock.now() - 60, command=9012, flag=5)
    answer = send("PolId=w01018", command=1013, before=an_answer)
    assert answer == encode_frame(answer[6:26] + b";ST=91;CN=9013;PW=123456;MN=A1;Flag=4;CP=&&&&")


def test_on_a_serial_port_the_agent_only_listens(new_wire, poller):
    wire, heard = new_wire(serial=True), []
    wire.on_data = heard.append
    agent = poller(station(f"serial://{wire.place}"))
    for cod in (1, 2):
        frame = upload(f"w01018-Rtd={cod}", agent.clock.now(), flag=5)
        agent.until({"cod": cod, "flow": "no_reply"}, lambda frame=frame: wire.send(frame))
    assert not heard


def test_a_port_that_is_taken_is_reported_and_tried_again(poller):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        agent = poller(station(f"listen://127.0.0.1:{port}"))
        assert "already in use" in wait_until(lambda: agent.health.problem)
    wait_until(lambda: agent.health.problem is None)
    assert is_listening(port)


@settings(max_examples=100)
@given(st.lists(st.binary(max_size=20), min_size=1, max_size=4), st.integers(1, 90))
def test_frames_are_found_among_noise_however_the_bytes_are_cut(noises, size):
    frames = [upload(f"n={i}", 1e9) for i in range(len(noises))]
    data = b"".join(noise + frame[:30] + frame for noise, frame in zip(noises, frames, strict=True))
    reader = FrameReader()
    packets = [p for i in range(0, len(data), size) for p in reader.feed(data[i : i + size]) if p]
    assert [packet.fields["n"] for packet in packets] == [str(i) for i in range(len(noises))]
