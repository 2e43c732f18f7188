"""Cycles on their way to the database: read like any other, and safe from a kill and a cut."""

import math
import os
import random
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from softsense_agent.journal import connection, recent, sequence, writer
from softsense_agent.journal.reader import Extent, JournalReader, signal_columns
from softsense_agent.journal.records import Event, Layout
from softsense_agent.journal.retention import JournalSettings
from softsense_agent.journal.writer import Journal
from tests.journal.journals import LAYOUT, add, cycle, fill, whole_seqs

DATABASE = "journal.db", "journal.db-wal"


def opened(folder, **settings):
    folder.mkdir(exist_ok=True)
    return closing(Journal(folder, JournalSettings(**settings), delivering=True))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def killed(tmp_path):
    """The database has cycles 1 to 30. After 31 to 40, `recent` has what is left of those."""
    with opened(tmp_path / "live") as journal:
        fill(journal, range(1, 31))
        add(journal, range(31, 41))
        return shutil.copytree(tmp_path / "live", tmp_path / "killed")


def test_another_process_reads_the_recent_cycles_too(killed):
    reader = JournalReader(killed / "journal.db")
    assert reader.last_seq() == 40
    assert reader.cycles(35, 3) == [cycle(35), cycle(36), cycle(37)]
    for extent in Extent(280, 330), Extent(after_seq=27, last_seq=33):
        chunks = reader.history(signal_columns(["s0"]), extent)
        assert [value for chunk in chunks for value in chunk.values[:, 0]] == [*range(28, 34)]
    assert list(reader.missing_cycles(0, 42)) == [(41, 42)]
    places = [(1, 40, 355.0), (1, 33, 999.0), (1, 40, 255.0), (36, 40, 355.0)]
    assert list(reader.last_cycles(places)) == [cycle(35), cycle(33), cycle(25), None]


def test_a_commit_in_the_middle_of_a_read_neither_hides_nor_repeats_a_cycle(tmp_path):
    with opened(tmp_path) as journal:
        fill(journal, range(1, 101))
        add(journal, range(101, 111))
        chunks = JournalReader(tmp_path / "journal.db").history(signal_columns(["s0"]))
        seqs = next(chunks).seqs.tolist()
        journal.sync()
        add(journal, [111])
        seqs += [seq for chunk in chunks for seq in chunk.seqs.tolist()]
    assert seqs == [*range(1, 111)]


def test_damage_anywhere_costs_only_its_own_cycle_and_is_counted(killed, tmp_path):
    data = (killed / "recent").read_bytes()
    size = len(data) // 30
    for at in random.Random(0).sample(range(9 * size), 25):
        folder = shutil.copytree(killed, tmp_path / str(at))
        (folder / "recent").write_bytes(data[:at] + bytes([data[at] ^ 0x55]) + data[at + 1 :])
        with opened(folder) as journal:
            assert len(set(range(1, 41)) - set(whole_seqs(journal))) == 1
            assert (journal.last_seq, len(journal.outbox), journal.outbox.dropped) == (40, 78, 2)


@pytest.mark.parametrize("rubbish", [None, b"", b"\xc1\x02" * 999], ids=["gone", "empty", "marks"])
def test_seq_never_repeats_when_the_file_is_lost_after_a_kill(killed, rubbish):
    path = killed / "recent"
    path.unlink() if rubbish is None else path.write_bytes(rubbish)
    with opened(killed) as journal:
        assert journal.last_seq > 40
        assert whole_seqs(journal) == [*range(1, 31)]


def test_the_file_deleted_under_the_agent_costs_nothing_after_the_next_sync(tmp_path):
    with opened(live := tmp_path / "live", sync_every=0) as journal:
        add(journal, range(1, 11))
        (live / "recent").unlink()
        add(journal, range(11, 14))
        shutil.copytree(live, tmp_path / "killed")
    with opened(tmp_path / "killed") as journal:
        assert (journal.last_seq, whole_seqs(journal)) == (13, [*range(1, 14)])


@pytest.mark.parametrize("backlog", [0, 50])
def test_a_kill_repeats_only_the_last_few_messages(tmp_path, backlog):
    with opened(tmp_path / "live") as journal:
        add(journal, range(1, backlog + 1))
        add(journal, range(backlog + 1, 200), delivered=True)
        shutil.copytree(tmp_path / "live", tmp_path / "killed")
    with opened(tmp_path / "killed") as journal:
        repeated = len(journal.outbox) // 2 - backlog
        assert 0 <= repeated <= (writer.SAVE_OUTBOX_EVERY_CYCLES if backlog else 1)


@pytest.mark.parametrize("delivered", [True, False])
def test_a_routine_sync_touches_no_other_file_until_the_hour_is_over(
    tmp_path, monkeypatch, delivered
):
    with opened(tmp_path, sync_every=0) as journal:
        add(journal, [1, 2], delivered)
        before = contents(tmp_path)
        add(journal, range(3, 100), delivered)
        assert [name for name, data in contents(tmp_path).items() if data != before[name]] == [
            "recent"
        ]
        with monkeypatch.context() as later:
            later.setattr(writer.time, "monotonic", lambda: math.inf)
            journal.maintain()
        assert (tmp_path / "journal.db").stat().st_size > len(before["journal.db"])
    assert not (tmp_path / "recent").exists()


def test_a_sync_between_the_answers_to_one_cycle_commits_nothing(tmp_path):
    with opened(tmp_path, sync_every=0) as journal:
        fill(journal, [1, 2], delivered=True)
        journal.add_cycle(cycle(3))
        journal.outbox.delivered("signals", 3)
        journal.maintain()
        assert journal.written.cycles == 2


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="names the files that are synced")
def test_a_power_cut_at_any_moment_keeps_everything_before_the_last_sync(tmp_path, monkeypatch):
    live, disk, checkpoint = tmp_path / "live", {}, connection.WriteConnection._checkpoint

    def keep(*paths):
        disk.update({path.name: path.read_bytes() for path in paths if path.parent == live})

    def sync(descriptor):
        keep(Path(f"/proc/self/fd/{descriptor}").readlink())

    def checkpoint_and_keep(self, mode):
        is_done = checkpoint(self, mode)
        keep(*(self._path.with_name(name) for name in DATABASE))
        return is_done

    monkeypatch.setattr(os, "fsync", sync)
    monkeypatch.setattr(recent, "_sync_data", sync)
    monkeypatch.setattr(recent, "FULL_AT", 3000)
    monkeypatch.setattr(connection.WriteConnection, "_checkpoint", checkpoint_and_keep)
    chance, layout, cuts, synced = random.Random(3), LAYOUT, [], 1
    events = synced_events = 0
    with opened(live) as journal:
        fill(journal, [1])
        for seq in range(2, 70):
            if chance.random() < 0.05:
                layout = Layout({"s0": "", f"new{seq}": ""}, LAYOUT.sensors, 30.0)
            journal.add_cycle(cycle(seq, layout=layout))
            if chance.random() < 0.1:
                journal.add_event(Event(0.0, "alarm", "cod", "high"))
                events += 1
            if chance.random() < 0.3:
                journal.sync(checkpoint=False)
                synced, synced_events = seq, events
            # The system may write a file back before it is asked to.
            early = {"recent": (live / "recent").read_bytes()} if seq % 2 else {}
            cuts.append((disk | early, synced, synced_events, seq))
    monkeypatch.setattr(sequence, "_BOOT_ID", tmp_path / "another boot")
    for files, synced, synced_events, seq in cuts:
        (folder := tmp_path / str(seq)).mkdir()
        for name, data in files.items():
            (folder / name).write_bytes(data)
        with opened(folder) as journal:
            assert journal.last_seq >= seq
            add(journal, [journal.last_seq + 1])
            assert whole_seqs(journal)[:synced] == [*range(1, synced + 1)], seq
            assert len(journal.outbox) >= 2 * synced
            assert sum(event.kind == "alarm" for event in journal.reader.events()) >= synced_events
