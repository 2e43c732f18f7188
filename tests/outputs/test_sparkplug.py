import time
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from softsense_agent.outputs.sparkplug import output as edge_node
from softsense_agent.outputs.sparkplug.ledger import Ledger, Saved
from softsense_agent.protocols.sparkplug import (
    DataType,
    Metric,
    asks_for_rebirth,
    encode,
)
from tests.outputs.running import stalled
from tests.outputs.sparkplug_host import SparkplugHost
from tests.support.agents import PLAIN_ESTIMATE, agent_thread, write_configuration
from tests.support.brokers import Mosquitto
from tests.support.commands import wait_until
from tests.support.proxy import Proxy

VALUE = "estimate/cod/value"
INT32, STRING = 3, 12


@pytest.fixture
def scada(mosquitto, decoder):
    with SparkplugHost(mosquitto.port, decoder) as host:
        yield host


@pytest.fixture
def node(tmp_path, plant, mosquitto):
    def start(table="", url=mosquitto.url, period="100ms", **more):
        tables = f'[sparkplug]\ngroup = "plant"\n{table}'
        path = write_configuration(tmp_path, plant, url, period=period, sensor=tables, **more)
        return agent_thread(path)

    return start


def with_quality(code):
    return lambda payload: payload.metrics[VALUE]["Quality"] == [INT32, code]


def test_a_birth_declares_everything_and_a_death_ends_it(node, scada):
    with node():
        data = scada.next_data(with_quality(192))
    birth, death = scada.payloads[0], scada.nth("NDEATH", 1)
    assert (birth.kind, birth.seq) == ("NBIRTH", 0)
    assert birth.value("Node Control/Rebirth") is False
    assert birth.metrics["bdSeq"]["type"] == "INT64"
    assert birth.metrics[VALUE]["engUnit"] == [STRING, "mg/L"]
    assert birth.metrics["signal/ph"]["type"] == "DOUBLE"
    assert all(each.metrics.keys() <= birth.metrics.keys() for each in scada.of("NDATA"))
    assert data.value(VALUE) == PLAIN_ESTIMATE
    assert abs(data.metrics[VALUE]["time"] / 1000 - time.time()) < 60
    # The node's own, and then the will, which it must leave with under MQTT 5.
    assert scada.nth("NDEATH", 2).value("bdSeq") == 0
    assert [each.kind for each in scada.payloads[-3:]] == ["NDATA", "NDEATH", "NDEATH"]
    assert (death.seq, list(death.metrics)) == (None, ["bdSeq"])
    assert death.value("bdSeq") == birth.value("bdSeq") == 0


def test_only_changes_are_reported_and_seq_wraps(node, scada):
    with node(period="4ms"):
        scada.nth("NDATA", 270)
    numbered = [each for each in scada.payloads if each.kind != "NDEATH"]
    assert [each.seq for each in numbered] == [n % 256 for n in range(len(numbered))]
    assert {"cycle", VALUE} in [set(each.metrics) for each in numbered]


def test_what_is_not_good_never_has_good_quality(node, scada, plant):
    with node() as agent:
        scada.next_data(with_quality(192))
        with stalled(agent):
            expired = scada.next_data(with_quality(0))
        scada.next_data(with_quality(192))
        plant.fail("ph")
        plant.fail("temp")
        dead = scada.next_data(lambda data: "missing" in (data.value("estimate/cod/reasons") or ""))
    assert expired.metrics[VALUE]["null"]
    assert expired.metrics["signal/ph"]["null"]
    assert expired.value("estimate/cod/reasons") == "stale"
    assert not with_quality(192)(dead)


@pytest.mark.parametrize("period", ["100ms", "2s"])
def test_a_rebirth_keeps_bd_seq_and_needs_no_death(node, scada, period):
    with node(period=period):
        first = scada.nth("NBIRTH", 1)
        scada.command(b"\xff not protobuf")
        scada.ask_for_rebirth(False)
        scada.ask_for_rebirth()
        second = scada.nth("NBIRTH", 2)
        scada.next_data()
        assert (second.seq, second.value("bdSeq")) == (0, first.value("bdSeq"))
        # Not by `index`: two births within one cycle are equal.
        after = [b for a, b in pairwise(scada.payloads) if a is second]
        assert [(each.kind, each.seq) for each in after] == [("NDATA", 1)]
        assert (len(scada.of("NBIRTH")), scada.of("NDEATH")) == (2, [])


def test_cycles_swallowed_by_a_dead_link_come_back_as_history(node, scada, mosquitto):
    with (
        Proxy(mosquitto.port) as proxy,
        node(url=f"mqtt://127.0.0.1:{proxy.port}", mqtt='timeout = "1s"') as agent,
    ):
        scada.next_data()
        proxy.swallowing, cut_at = True, agent.journal.last_seq
        wait_until(lambda: "sparkplug" in agent.outputs.problems())
        births, proxy.swallowing = len(scada.of("NBIRTH")), False
        birth = scada.nth("NBIRTH", births + 1)
        wait_until(lambda: scada.has_every_cycle(1, birth.value("cycle")))
    before, death = scada.of("NBIRTH")[births - 1], scada.of("NDEATH")[births - 1]
    assert death.value("bdSeq") == before.value("bdSeq") == birth.value("bdSeq") - 1
    missed = next(each for each in scada.payloads if each.value("cycle") == cut_at + 3)
    assert all(metric["historical"] for metric in missed.metrics.values())
    assert missed.metrics[VALUE]["time"] < birth.metrics[VALUE]["time"]
    live = [each.value("cycle") for each in scada.payloads if not each.historical]
    assert all(a <= b for a, b in pairwise(filter(None, live)))


def test_it_follows_the_primary_host(node, scada, caplog):
    with node('primary_host = "scada"') as agent:
        wait_until(lambda: "waiting for the primary host" in str(agent.outputs.problems()))
        assert scada.payloads == []
        scada.announce(True, 2000)
        scada.nth("NBIRTH", 1)
        scada.announce(False, 1000)  # the will of an earlier session of the host
        scada.publish("spBv1.0/STATE/scada", b"OFFLINE")
        scada.ask_for_rebirth()
        scada.nth("NBIRTH", 2)
        assert scada.of("NDEATH") == []
        scada.announce(False, 2000)
        death, lost_at = scada.nth("NDEATH", 1), agent.journal.last_seq
        wait_until(lambda: agent.journal.last_seq > lost_at + 8)
        assert scada.payloads[-2:] == [death, scada.nth("NDEATH", 2)]
        assert scada.payloads[-1].value("bdSeq") == death.value("bdSeq")
        scada.announce(True, 3000)
        birth = scada.nth("NBIRTH", 3)
        wait_until(lambda: scada.has_every_cycle(1, birth.value("cycle")))
    assert birth.value("bdSeq") == death.value("bdSeq") + 1
    assert "connection was lost" not in caplog.text


def test_a_restart_keeps_bd_seq_and_what_is_owed_and_repeats_nothing(node, scada):
    with node():
        scada.next_data()
    scada.nth("NDEATH", 1)
    with node('primary_host = "scada"') as agent:
        wait_until(lambda: "waiting for the primary host" in str(agent.outputs.problems()))
    with node():
        birth = scada.nth("NBIRTH", 2)
        wait_until(lambda: scada.has_every_cycle(1, birth.value("cycle")))
    assert birth.value("bdSeq") == 2
    valued = [each.value("cycle") for each in scada.payloads if each.value(VALUE)]
    assert len(valued) == len(set(valued))


@pytest.mark.parametrize(("protocol", "goodbye"), [("5", b"\xe0\1\4"), ("3.1.1", b"\xe0\0")])
def test_bd_seq_rises_with_every_login_and_leaving_sets_off_the_will(
    node, scada, mosquitto, protocol, goodbye
):
    numbers, sent = [], []

    def refuse_two_logins(data):
        sent.append(data)
        if b"-sparkplug" in data:
            numbers.append(data[-1])  # the will is last, and ends with bdSeq's value
            return data if len(numbers) > 2 else data.replace(b"MQTT", b"NONE")
        return data

    with Proxy(mosquitto.port, alter_requests=refuse_two_logins) as proxy:
        with node(url=f"mqtt://127.0.0.1:{proxy.port}", mqtt=f'protocol = "{protocol}"'):
            birth = scada.nth("NBIRTH", 1)
        wait_until(lambda: any(data.endswith(goodbye) for data in sent))
    assert (numbers, birth.value("bdSeq")) == ([0, 1, 2], 2)
    assert scada.nth("NDEATH", 1).value("bdSeq") == 2


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
@pytest.mark.parametrize("setting", ["max_packet_size", "message_size_limit"])
def test_a_birth_over_the_limit_stops_the_data_and_none_is_lost(
    node, tmp_path, decoder, setting, protocol
):
    many = "[mqtt_signals]\n" + "".join(f's{n} = {{ topic = "x" }}\n' for n in range(60))
    keys = f'protocol = "{protocol}"'
    with (
        Mosquitto(tmp_path / "small", extra=f"{setting} 2000") as small,
        SparkplugHost(small.port, decoder) as host,
        node(many, small.url, mqtt=keys) as agent,
    ):
        wait_until(lambda: "NBIRTH" in agent.outputs.problems().get("sparkplug", ""))
        last = agent.journal.last_seq + 10
        wait_until(lambda: agent.journal.last_seq > last)
        # Where a birth is dropped in silence, only data that returns without it can show that.
        allowed = last - 10 if setting == "message_size_limit" else 0
        assert all(each.kind != "NBIRTH" for each in host.payloads)
        assert all(each.value("cycle") <= allowed for each in host.of("NDATA"))
    with (
        Mosquitto(tmp_path / "large") as large,
        SparkplugHost(large.port, decoder) as host,
        node(many, large.url, mqtt=keys),
    ):
        wait_until(lambda: host.has_every_cycle(1, last))
        assert host.next_data(with_quality(192)).value(VALUE) == PLAIN_ESTIMATE


def test_a_birth_that_the_acl_discards_stops_the_data_until_it_is_allowed(
    node, tmp_path, decoder, monkeypatch
):
    monkeypatch.setattr(edge_node, "RETRY_BIRTH_EVERY", 0.2)
    acl = "topic softsense/#\ntopic read spBv1.0/#\ntopic spBv1.0/plant/NDATA/#\n"
    with (
        Mosquitto(tmp_path / "strict", acl=acl) as strict,
        SparkplugHost(strict.port, decoder) as host,
        node(url=strict.url) as agent,
    ):
        wait_until(lambda: "discards" in agent.outputs.problems().get("sparkplug", ""))
        stopped_at = agent.journal.last_seq
        wait_until(lambda: agent.journal.last_seq > stopped_at + 10)
        assert all(each.value("cycle") <= stopped_at for each in host.of("NDATA"))
        early = len(host.payloads)
        strict.change_acl("topic #\n")
        host.nth("NBIRTH", 1)
        del host.payloads[:early]
        wait_until(lambda: host.has_every_cycle(1, stopped_at + 10))
        assert host.payloads[0].kind == "NBIRTH"
        wait_until(lambda: not agent.outputs.problems())


def test_bd_seq_wraps(node, scada, tmp_path):
    (tmp_path / "state").mkdir()
    Ledger(tmp_path / "state/sparkplug.json").save(Saved(next_bd_seq=255))
    for births in (1, 2):
        with node():
            scada.nth("NBIRTH", births)
    assert [birth.value("bdSeq") for birth in scada.of("NBIRTH")] == [255, 0]


@settings(max_examples=40)
@given(st.text(min_size=1), st.none() | st.floats(allow_nan=False), st.text(min_size=1))
def test_any_metric_reads_back_in_another_decoder(decoder, name, value, unit):
    data = encode([Metric(name, DataType.DOUBLE, value, 500, unit)], 1.5, 2.0, 0, birth=True)
    metric = decoder("NBirth", data)["metrics"][name]
    assert (metric["value"], metric["null"], metric["time"]) == (value, value is None, 1500)
    assert (metric["Quality"], metric["engUnit"]) == ([INT32, 500], [STRING, unit])


@given(st.binary(max_size=18))
def test_noise_is_no_command(data):
    assert not asks_for_rebirth(data)


@pytest.mark.parametrize("owed", ["[7]", "[9, 7]"])
def test_damaged_ranges_in_the_ledger_owe_nothing(tmp_path, owed):
    (path := tmp_path / "sparkplug.json").write_text(f'{{"up_to": 10, "owed": {owed}}}')
    assert Ledger(path).first_unsent() is None
