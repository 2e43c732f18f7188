"""The agent's process on a disk that is full, read-only or shared: what it says is what holds."""

import os
import resource
import sqlite3
import sys
import time
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from softsense_agent.core.errors import SoftsenseError
from softsense_agent.journal import recent
from softsense_agent.journal.reader import JournalReader
from softsense_agent.remote.keys import write_key_pair
from tests.support.agents import PLAIN_ESTIMATE, AgentProcess, agent_thread, write_configuration
from tests.support.commands import softsense, wait_until
from tests.support.hearing import ESTIMATE, LAB, ROOT, SIGNALS, STATUS
from tests.support.updates import invoke, model_giving

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="limits and inspects processes")

# Root may write anywhere, unless it gives that up.
AS_A_USER = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []


def ask(listener, body, topic=LAB):
    mark = len(listener.heard)
    listener.publish(topic, body)
    return listener.wait_for(topic.replace(ROOT, f"{ROOT}/answer"), since=mark)


def next_estimate(listener):
    listener.next(ESTIMATE)  # it may have been on its way already
    return listener.next(ESTIMATE, lambda body: body["value"] is not None)


def problem(listener):
    status = listener.wait_for(STATUS, lambda body: body.get("journal", {}).get("problem"))
    return status["journal"]["problem"]


def results(folder):
    return [each.value for each in JournalReader(folder / "state/journal.db").labs("cod")]


@contextmanager
def full_disk(agent):
    """Meanwhile no file of the agent's takes a byte beyond its first 2,000."""
    allowed = resource.prlimit(agent.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(agent.process.pid, resource.RLIMIT_FSIZE, (2000, allowed[1]))
    yield
    if agent.process.poll() is None:
        resource.prlimit(agent.process.pid, resource.RLIMIT_FSIZE, allowed)


@contextmanager
def read_only(folder):
    paths = [folder, *folder.rglob("*")]
    for path in paths:
        path.chmod(path.stat().st_mode & ~0o222)
    try:
        yield
    finally:
        for path in filter(Path.exists, paths):
            path.chmod(path.stat().st_mode | 0o200)


def test_on_a_full_disk_a_lab_request_is_refused_and_changes_nothing(
    tmp_path, plant, broker, listener
):
    with AgentProcess(write_configuration(tmp_path, plant, broker.url)) as agent:
        first = next_estimate(listener)["time"]
        assert ask(listener, {"time": first, "value": 86})["outcome"] == "used"
        before = next_estimate(listener)
        with full_disk(agent):
            for sampled, value in (before["time"], 80), (first, 82), (first, None):
                answer = ask(listener, {"time": sampled, "value": value})
                assert (answer["accepted"], answer["outcome"]) == (False, "refused")
                assert "could not be stored" in answer["detail"]
                assert next_estimate(listener)["value"] == pytest.approx(before["value"], abs=0.01)
            assert "lab results are refused" in problem(listener)
        assert ask(listener, {"time": first, "value": 82})["outcome"] == "corrected"
        agent.kill()
    assert results(tmp_path) == [86, 82]


def test_on_a_full_disk_a_signal_goes_out_of_service_with_a_warning(
    tmp_path, plant, broker, listener
):
    request = {"signal": "ph", "duration": "1h"}, f"{ROOT}/service"
    with AgentProcess(write_configuration(tmp_path, plant, broker.url)) as agent:
        next_estimate(listener)
        with full_disk(agent):
            assert "not stored, so a restart" in ask(listener, *request)["detail"]
            listener.next(SIGNALS, lambda body: body["signals"]["ph"]["value"] is None)
        assert "not stored" not in ask(listener, *request)["detail"]


def test_on_a_full_disk_a_change_of_model_is_refused(tmp_path, plant, broker, listener):
    write_key_pair(tmp_path / "a.key", tmp_path / "a.pub")
    path = write_configuration(tmp_path, plant, broker.url, top='trusted_keys = ["a.pub"]')
    flags = "--broker", broker.url, "--agent", "plant1", "--sensor", "cod"
    flags += "--key", tmp_path / "a.key"
    (pushed := tmp_path / "pushed.onnx").write_bytes(model_giving(70))
    with AgentProcess(path) as agent:
        configured = next_estimate(listener)["model"]
        invoke("push", pushed, *flags)
        resource.prlimit(agent.process.pid, resource.RLIMIT_FSIZE, (100, 100))
        for order in ["promote"], ["rollback"], ["push", pushed, "--now"]:
            assert "File too large" in invoke(*order, *flags, succeeds=False)
        assert next_estimate(listener)["model"] == configured


def test_unsent_cycles_that_a_full_disk_never_took_are_counted_after_a_kill(
    tmp_path, plant, mosquitto, listener
):
    path = write_configuration(tmp_path, plant, mosquitto.url)
    with AgentProcess(path) as agent:
        next_estimate(listener)
        with full_disk(agent):
            mosquitto.stop()
            wait_until(lambda: "cannot write" in agent.log and "cannot connect" in agent.log)
            time.sleep(0.5)
            agent.kill()
    stored = JournalReader(tmp_path / "state/journal.db").last_seq()
    with agent_thread(path) as successor:
        lost = successor.journal.reader.cycles(stored + 1, 1)[0].seq - 1 - stored
        assert 0 < successor.journal.status().dropped <= 2 * lost


@pytest.mark.parametrize("before", ["stopped", "killed", "empty", "absent"])
def test_a_read_only_state_folder_stops_no_estimate(tmp_path, plant, broker, listener, before):
    path = write_configuration(tmp_path, plant, broker.url, top='state_dir = "box/state"')
    (tmp_path / "box").mkdir()
    expected = PLAIN_ESTIMATE
    if before == "empty":
        (tmp_path / "box/state").mkdir()
    elif before != "absent":
        with AgentProcess(path) as agent:
            ask(listener, {"time": next_estimate(listener)["time"], "value": 86})
            expected = next_estimate(listener)["value"]
            (agent.stop if before == "stopped" else agent.kill)()
    with read_only(tmp_path / "box"), AgentProcess(path, through=AS_A_USER) as agent:
        assert "writable for this user" in problem(listener)
        estimate = next_estimate(listener)
        assert estimate["value"] == pytest.approx(expected, abs=0.01)
        assert not ask(listener, {"time": estimate["time"], "value": 85})["accepted"]
        if before != "absent":
            assert "another agent" in softsense("run", path, succeeds=False).stderr
        agent.stop()


def test_a_folder_that_is_made_writable_again_is_used(tmp_path, plant, broker, listener):
    path = write_configuration(tmp_path, plant, broker.url)
    (tmp_path / "state").mkdir(0o555)
    with AgentProcess(path, through=AS_A_USER):
        assert "not kept" in problem(listener)
        sampled = next_estimate(listener)["time"]
        (tmp_path / "state").chmod(0o755)
        assert ask(listener, {"time": sampled, "value": 86})["outcome"] == "used"
        assert next_estimate(listener)["value"] > PLAIN_ESTIMATE
    assert results(tmp_path) == [86]


@pytest.mark.parametrize(
    "rubbish", [b"1234\n", b"\xff" * 5000, b"SQLite format 3\0" + bytes(999)], ids=len
)
def test_rubbish_in_the_lock_stops_only_a_second_agent(tmp_path, plant, rubbish):
    path, lock = write_configuration(tmp_path, plant, None), tmp_path / "state/lock"
    lock.parent.mkdir()
    lock.write_bytes(rubbish)
    with agent_thread(path) as agent:
        assert agent.journal.status().problem is None
        for harm in lambda: lock.write_bytes(rubbish), lock.unlink:
            harm()
            with pytest.raises(SoftsenseError, match="another agent is using"), agent_thread(path):
                pass


def test_the_lock_of_the_earlier_release_is_heeded(tmp_path, plant):
    path = write_configuration(tmp_path, plant, None)
    (tmp_path / "state").mkdir()
    with closing(sqlite3.connect(tmp_path / "state/lock")) as lock:
        lock.executescript("PRAGMA journal_mode=OFF; BEGIN EXCLUSIVE")
        assert "another agent is using" in softsense("run", path, succeeds=False).stderr


def test_cycles_and_events_are_synced_while_another_program_reads(tmp_path, plant, monkeypatch):
    synced, fsync = [], os.fsync

    def noting(descriptor):
        synced.append(Path(f"/proc/self/fd/{descriptor}").readlink().name)
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", noting)
    monkeypatch.setattr(recent, "_sync_data", noting)
    path = write_configuration(tmp_path, plant, None, sensor='[journal]\nsync_every = "100ms"')
    with agent_thread(path) as agent, closing(sqlite3.connect(agent.journal.reader.path)) as other:
        other.execute("BEGIN")
        other.execute("SELECT count(*) FROM cycles").fetchall()
        for _ in range(3):
            agent.inbox.submit(lambda: (agent.record("note", "", "new"), synced.clear())).result()
            wait_until(lambda: "journal.db-wal" in synced)
            agent.inbox.submit(synced.clear).result()
            wait_until(lambda: {"recent", "journal.db-wal"} <= set(synced))
        assert agent.journal.failure is None


def test_a_program_that_edits_the_journal_is_named_as_the_cause(tmp_path, plant, broker, listener):
    with agent_thread(write_configuration(tmp_path, plant, broker.url)) as agent:
        result = {"time": next_estimate(listener)["time"], "value": 86}
        with closing(sqlite3.connect(agent.journal.reader.path)) as other:
            other.execute("BEGIN IMMEDIATE")
            assert "Close the program" in ask(listener, result)["detail"]
        assert ask(listener, result)["outcome"] == "used"
