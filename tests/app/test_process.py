"""The agent as the process that `softsense run` starts."""

import resource
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress

import pytest

from softsense_agent.app.systemd import Watchdog
from softsense_agent.core.time import parse_time
from softsense_agent.journal.reader import JournalError, JournalReader
from tests.support.agents import PLAIN_ESTIMATE, AgentProcess, agent_thread, write_configuration
from tests.support.commands import softsense, wait_until
from tests.support.hearing import (
    ESTIMATE,
    FAST_BACKLOG,
    SIGNALS,
    STATUS,
    assert_all_arrive,
    seqs,
)


def journalled(folder):
    with suppress(JournalError):
        return JournalReader(folder / "state/journal.db").last_seq()
    return 0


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


def test_the_running_agent_imports_nothing_heavy():
    heavy = "{'pandas', 'scipy', 'onnx', 'softsense_trainer'}"
    script = f"import sys, softsense_agent.app.service; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_every_cycle_arrives_through_kills_in_and_out_of_an_outage(
    tmp_path, plant, mosquitto, listener
):
    configuration = write_configuration(
        tmp_path, plant, mosquitto.url, period="3ms", mqtt=FAST_BACKLOG
    )
    with AgentProcess(configuration) as agent:
        listener.wait_for(ESTIMATE, lambda body: body["seq"] > 20)
        agent.kill()
        listener.wait_for(STATUS, lambda body: body == {"online": False})
        mosquitto.stop()
        agent.start()
        wait_until(lambda: journalled(tmp_path) > 550, 90)
        agent.kill()
        returned, last = time.time(), journalled(tmp_path)
        mosquitto.start()
        agent.start()
        assert_all_arrive(listener, last + 5)
    old = listener.wait_for("softsense/plant1/backlog/signals", lambda body: body["seq"] == last)
    assert parse_time(old["time"], None) < returned
    assert seqs(listener, SIGNALS) == sorted(seqs(listener, SIGNALS))


def test_two_agents_cannot_share_a_state_folder(tmp_path, plant):
    configuration = write_configuration(tmp_path, plant, None)
    with agent_thread(configuration):
        assert "another agent is using" in softsense("run", configuration, succeeds=False).stderr


@pytest.mark.skipif(sys.platform != "linux", reason="limits another process's file size")
def test_a_disk_that_takes_no_more_stops_neither_estimates_nor_delivery(
    tmp_path, plant, mosquitto, listener
):
    configuration = write_configuration(tmp_path, plant, mosquitto.url, mqtt=FAST_BACKLOG)
    with AgentProcess(configuration) as agent:
        listener.wait_for(ESTIMATE)
        allowed = resource.prlimit(agent.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(agent.process.pid, resource.RLIMIT_FSIZE, (2000, allowed[1]))
        mosquitto.stop()
        wait_until(lambda: "cannot write" in agent.log and "cannot connect" in agent.log)
        mosquitto.start()
        status = listener.wait_for(STATUS, lambda body: body.get("journal", {}).get("problem"))
        assert "Is the disk full?" in status["journal"]["problem"]
        last = listener.next(ESTIMATE, lambda body: body["value"] == PLAIN_ESTIMATE)["seq"]
        assert_all_arrive(listener, last)
        assert journalled(tmp_path) < last
        resource.prlimit(agent.process.pid, resource.RLIMIT_FSIZE, allowed)
        wait_until(lambda: journalled(tmp_path) > last)
        agent.stop()
    with closing(sqlite3.connect(tmp_path / "state/journal.db")) as file:
        count, highest = file.execute("SELECT count(*), max(seq) FROM cycles").fetchone()
    assert count == highest


def test_seq_goes_on_when_the_journal_is_destroyed(tmp_path, plant, broker, listener):
    configuration = write_configuration(tmp_path, plant, broker.url)
    with agent_thread(configuration) as agent:
        listener.wait_for(ESTIMATE, lambda body: body["seq"] > 3)
    (tmp_path / "state/journal.db").write_bytes(b"\xff" * 9000)
    with agent_thread(configuration) as successor:
        listener.wait_for(STATUS, lambda body: "damaged" in (body["journal"]["problem"] or ""))
        listener.next(ESTIMATE, lambda body: body["value"] == PLAIN_ESTIMATE)
    assert successor.journal.reader.cycles(1, 1)[0].seq == agent.journal.last_seq + 1


def test_sigterm_ends_it_though_analyzer_and_broker_hang(tmp_path, plant):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        mute.settimeout(60)
        address = f"127.0.0.1:{mute.getsockname()[1]}"
        path = write_configuration(
            tmp_path, plant, f"mqtts://{address}", period="5min", mqtt='timeout = "1min"'
        )
        path.write_text(path.read_text().replace(plant.url, f"tcp://{address}"))
        with AgentProcess(path) as agent, mute.accept()[0], mute.accept()[0]:
            agent.stop()  # it waits 20 s, and either link alone would hold on for a minute


def test_systemd_hears_of_each_stage_and_a_bad_reload_changes_nothing(
    tmp_path, plant, broker, listener
):
    path = write_configuration(tmp_path, plant, broker.url)
    text, address = path.read_text(), f"softsense-test-{time.time_ns()}"

    def hear(state):
        while state not in systemd.recv(4096).decode().splitlines():
            pass

    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0{address}")
        systemd.settimeout(30)
        with AgentProcess(
            path, env={"NOTIFY_SOCKET": f"@{address}", "WATCHDOG_USEC": "4000000"}
        ) as agent:
            hear("READY=1")
            hear("WATCHDOG=1")
            (tmp_path / "blocked").write_text("")
            for broken, cause in [
                ("perod = 1", "perod: unknown key"),
                ('state_dir = "blocked/x"', "cannot use"),
            ]:
                path.write_text(f"{broken}\n{text}")
                agent.reload()
                hear("RELOADING=1")
                hear("READY=1")
                assert cause in agent.log
                listener.next(ESTIMATE, lambda body: body["value"] == PLAIN_ESTIMATE)
            path.write_text(f'{text}inputs = {{ ph = "temp" }}')
            agent.reload()
            last = listener.wait_for(ESTIMATE, lambda body: body["value"] == 110)["seq"]
            assert_all_arrive(listener, last)
            hear("READY=1")
            agent.stop()
            hear("STOPPING=1")


def test_sighup_during_the_launch_does_not_end_the_agent(tmp_path, plant):
    path = write_configuration(tmp_path, plant, None)
    with AgentProcess(path, env={"PYTHONVERBOSE": "1"}) as agent:
        wait_until(lambda: "/click/" in agent.log)  # the first library that it imports
        while "is running" not in agent.log:
            assert agent.process.poll() is None
            agent.reload()
            time.sleep(0.02)
        agent.process.terminate()
        assert agent.process.wait(20) == 0


@pytest.mark.parametrize("moment", ["", "add(*given),"])
def test_a_kill_on_either_side_of_a_commit_leaves_no_gap_in_seq(tmp_path, plant, moment):
    path = write_configuration(tmp_path, plant, None)
    script = (
        "import os; from softsense_agent.journal.writer import Journal; add = Journal.add_cycle\n"
        f"Journal.add_cycle = lambda *given: ({moment} os._exit(9)) if given[1].seq == 3 "
        "else add(*given)\n"
        "from softsense_deploy.__main__ import main; main()"
    )
    assert subprocess.run([sys.executable, "-c", script, "run", path], timeout=60).returncode == 9
    with agent_thread(path) as agent:
        wait_until(lambda: journalled(tmp_path) >= 5)
        assert [each.seq for each in agent.journal.reader.cycles(1, 5)] == [1, 2, 3, 4, 5]


def test_the_watchdog_starves_when_the_cycle_hangs_but_not_in_a_long_period(
    tmp_path, plant, monkeypatch
):
    fed = []
    monkeypatch.setenv("WATCHDOG_USEC", "40000")
    monkeypatch.setattr(Watchdog, "feed", lambda _: fed.append(1))

    def hang():
        before = len(fed)
        time.sleep(0.2)
        return len(fed) - before

    with agent_thread(write_configuration(tmp_path, plant, None, period="1h")) as agent:
        wait_until(lambda: len(fed) > 5)
        assert agent.inbox.submit(hang).result() == 0
