"""A journal that is cut short, overwritten or deleted: what is saved, and what is counted."""

import random
import re
import shutil
import sqlite3
import struct
import threading
from contextlib import ExitStack, closing
from itertools import islice

import pytest

from softsense_agent.journal import connection, database, writer
from softsense_agent.journal.reader import JournalError, signal_columns
from softsense_agent.journal.records import Event, Layout, pack
from softsense_agent.journal.retention import JournalSettings
from softsense_agent.journal.sqlite_pages import Pages
from softsense_agent.journal.writer import Journal, NotStoredError
from tests.journal.journals import LAYOUT, SMALL, cycle, fill, lab, whole_seqs
from tests.support.commands import wait_until

PAGE = database.PAGE_SIZE
CYCLES, DELIVERED = 300, 50
SECTORS = bytes(512), b"\xff" * 4096, *(random.Random(seed).randbytes(512) for seed in range(4))
LABS = [lab(1e9 + n + 0.25, 80.5 + n)._replace(after_seq=5 * n) for n in range(1, 61)]


def opened(folder):
    return closing(Journal(folder, JournalSettings(), delivering=True))


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sound")
    with opened(folder) as journal:
        journal.remember("note", "kept")
        for record in LABS:
            seqs = range(record.after_seq - 4, record.after_seq + 1)
            fill(journal, seqs, delivered=record.after_seq <= DELIVERED)
            journal.add_lab(record)
            journal.add_event(Event(record.time, "alarm", "cod", "high"))
    return folder


def damaged(sound, folder, harm):
    shutil.rmtree(folder)
    shutil.copytree(sound, folder)
    (folder / "journal.db").write_bytes(data := harm((sound / "journal.db").read_bytes()))
    return data


def overwriting(start, new):
    return lambda data: data[:start] + new + data[start + len(new) :]


def untouched(before, after, needles):
    """Return the keys of those needles whose page is as it was."""
    pages = {key: before.index(needle) // PAGE * PAGE for key, needle in needles.items()}
    return {key for key, at in pages.items() if before[at : at + PAGE] == after[at : at + PAGE]}


def assert_all_is_saved_or_counted(sound, folder, data):
    before = (sound / "journal.db").read_bytes()
    with opened(folder) as journal:
        fill(journal, [CYCLES + 1])
        seqs, labs, status = whole_seqs(journal), journal.reader.labs("cod"), journal.status()
        assert journal.failure is None
        unsent = len(journal.outbox)
        chunks = [b for b in journal.reader.history(signal_columns(["s7"])) if not b.summarised]
    assert all((chunk.values[:, 0] == chunk.seqs).all() for chunk in chunks)
    numbers = {seq: pack(cycle(seq)).numbers for seq in range(1, CYCLES + 1)}
    assert set(seqs) >= untouched(before, data, numbers)
    times = {each: struct.pack(">dd", each.time, each.value) for each in LABS}
    assert untouched(before, data, times) <= set(labs)
    assert unsent + status.dropped == 2 * (CYCLES + 1 - DELIVERED)
    return seqs, labs, status


def test_a_file_cut_at_any_place_loses_only_what_was_cut_off(sound, tmp_path):
    size = (sound / "journal.db").stat().st_size
    for keep in [0, 1, 100, PAGE, *range(3 * PAGE, size, 7001), size - PAGE, size - 512, size - 1]:
        data = damaged(sound, tmp_path, lambda data, keep=keep: data[:keep])
        seqs, labs, status = assert_all_is_saved_or_counted(sound, tmp_path, data)
        assert status.dropped == 2 * len(set(range(DELIVERED + 1, CYCLES + 1)) - set(seqs)), keep
        assert set(labs) <= set(LABS)
        if keep:
            lost = f"told: {CYCLES + 1 - len(seqs)} cycles, {len(LABS) - len(labs)} lab results"
            assert lost in status.problem, keep
            assert [path.read_bytes() for path in tmp_path.glob("journal.damaged-*.db")] == [data]


@pytest.mark.parametrize("filler", [b"\0", b"\xff"])
def test_any_one_page_overwritten_loses_only_its_own_rows(sound, tmp_path, filler):
    size = (sound / "journal.db").stat().st_size
    for start in [*range(0, 16 * PAGE, PAGE), *range(16 * PAGE, size, 6 * PAGE)]:
        data = damaged(sound, tmp_path, overwriting(start, filler * PAGE))
        seqs, labs, status = assert_all_is_saved_or_counted(sound, tmp_path, data)
        assert status.dropped == 2 * len(set(range(DELIVERED + 1, CYCLES + 1)) - set(seqs)), start
        assert set(labs) <= set(LABS)


def test_header_schema_layout_and_outbox_all_gone_cost_only_the_rows_beside_them(sound, tmp_path):
    data = damaged(sound, tmp_path, overwriting(0, bytes(16 * PAGE)))
    seqs, _, status = assert_all_is_saved_or_counted(sound, tmp_path, data)
    assert len(seqs) > CYCLES - 30
    assert status.dropped == 0


def test_random_bytes_at_random_places_stop_nothing(sound, tmp_path):
    chance, size = random.Random(1), (sound / "journal.db").stat().st_size
    places = [*range(16, 60, 2), *(chance.randrange(64, size) for _ in range(40))]
    for start in places:
        rubbish = chance.randbytes(chance.choice([1, 1, 30, 512]) if start >= 64 else 2)
        data = damaged(sound, tmp_path, overwriting(start, rubbish))
        assert_all_is_saved_or_counted(sound, tmp_path, data)


@pytest.mark.parametrize("version", [0, -1, -(2**31)])
def test_a_format_number_that_no_release_writes_is_mended(sound, tmp_path, version):
    data = damaged(sound, tmp_path, overwriting(60, version.to_bytes(4, signed=True)))
    seqs, labs, status = assert_all_is_saved_or_counted(sound, tmp_path, data)
    assert (len(seqs), labs, status.dropped) == (CYCLES + 1, LABS, 0)
    assert "0 cycles, 0 lab results and 0 events" in status.problem
    with opened(tmp_path) as journal:
        assert journal.recall("note", str) == "kept"
        assert len(journal.reader.events(kind="alarm")) == len(LABS)


@pytest.mark.parametrize(("version", "cut"), [(3, 0), (2**31 - 1, 0), (3, PAGE), (0, 0)])
def test_what_may_be_a_later_releases_journal_is_left_as_it_is(sound, tmp_path, version, cut):
    damaged(sound, tmp_path, bytes)
    with closing(sqlite3.connect(path := tmp_path / "journal.db")) as later:
        later.executescript(f"CREATE TABLE later (x); PRAGMA user_version={version}")
    path.write_bytes(data := path.read_bytes()[: -cut or None])
    with opened(tmp_path) as journal:
        fill(journal, [CYCLES + 1])
        assert re.search("ove the file away.*not kept", journal.status().problem)
        assert journal.reader.cycles(CYCLES + 1, 1) == [cycle(CYCLES + 1)]
        with pytest.raises(NotStoredError):
            journal.add_lab(lab(5.0, 80.0))
        with pytest.raises(JournalError):
            journal.reader.labs("cod")
    assert path.read_bytes() == data
    assert not list(tmp_path.glob("journal.damaged*"))


@pytest.mark.parametrize(
    ("ending", "harm"),
    [
        ("", lambda data: b""),
        ("-wal", overwriting(0, b"\xff" * 24)),
        *(("-wal", overwriting(0, sector)) for sector in SECTORS),
        ("-wal", overwriting(30 * PAGE, b"\xff" * 100)),
    ],
)
def test_the_log_that_a_kill_left_is_read_past_damage(tmp_path, ending, harm):
    (tmp_path / "live").mkdir()
    with opened(tmp_path / "live") as journal:
        for seq in range(1, 41):
            journal.add_cycle(cycle(seq))
        journal.add_lab(LABS[0])
        folder = shutil.copytree(tmp_path / "live", tmp_path / "killed")
    path = folder / f"journal.db{ending}"
    path.write_bytes(harm(path.read_bytes()))
    with opened(folder) as journal:
        assert (whole_seqs(journal), journal.reader.labs("cod")) == ([*range(1, 41)], LABS[:1])
        assert (len(journal.outbox), journal.status().dropped) == (80, 0)


def test_rows_longer_than_a_page_are_read_as_sqlite_reads_them(tmp_path):
    wide = Layout({f"signal {number}": "" for number in range(700)}, LAYOUT.sensors, 30.0)
    with opened(tmp_path) as journal:
        for seq in range(1, 21):
            journal.add_cycle(cycle(seq, layout=wide))
            journal.remember(f"fact {seq}", "é" * 157 * seq)
    with closing(sqlite3.connect(tmp_path / "journal.db")) as whole, ExitStack() as cleanup:
        pages = Pages(tmp_path / "journal.db", cleanup)
        rows = [row for number in pages.numbers for row in pages.rows(number)]
        for table in "cycles", "layouts":
            for rowid, *values in whole.execute(f"SELECT * FROM {table}"):
                assert (rowid, [None, *values]) in rows
        assert all((None, list(row)) in rows for row in whole.execute("SELECT * FROM facts"))


def test_summaries_of_thinned_history_are_saved_and_its_cycles_stay_gone(tmp_path):
    def history(journal):
        chunks = journal.reader.history(signal_columns(["s0"]))
        return [(value, b.summarised) for b in chunks for value in b.values[:, 0].tolist()]

    with closing(Journal(tmp_path, SMALL, delivering=True)) as journal:
        fill(journal, range(1, 3001), delivered=True)
        before = history(journal)
    assert before[0][1]
    with (tmp_path / "journal.db").open("r+b") as damaging:
        damaging.write(b"\xff" * 50)
    with opened(tmp_path) as journal:
        assert history(journal) == before
        assert "told: 0 cycles" in journal.status().problem


def test_a_long_repair_goes_on_beside_the_cycles_and_starts_again_after_a_stop(
    sound, tmp_path, monkeypatch
):
    go, salvage = threading.Event(), connection.salvage

    def slowly(*given):
        wait_until(lambda: go.is_set() or given[-1].is_set())
        return salvage(*given)

    monkeypatch.setattr(connection, "salvage", slowly)
    monkeypatch.setattr(connection, "REPAIR_WAIT_AT_START", 0)
    monkeypatch.setattr(writer, "RETRY_AFTER", 0)
    damaged(sound, tmp_path, overwriting(0, bytes(100)))
    with opened(tmp_path) as stopped_early:
        assert "being repaired" in stopped_early.status().problem
    with opened(tmp_path) as journal:
        fill(journal, range(CYCLES + 1, CYCLES + 31))
        with pytest.raises(NotStoredError, match="being repaired"):
            journal.add_lab(lab(5.0, 80.0))
        go.set()
        wait_until(lambda: journal.maintain() or not journal.failure)
        assert whole_seqs(journal) == list(range(1, CYCLES + 31))
        assert (len(journal.outbox), journal.outbox.dropped) == (2 * (CYCLES + 30 - DELIVERED), 0)
        assert journal.reader.labs("cod") == LABS


def test_damage_that_a_reader_meets_later_is_repaired(sound, tmp_path, monkeypatch):
    monkeypatch.setattr(database, "LARGEST_CHECKED", 0)
    page = (sound / "journal.db").read_bytes().index(pack(cycle(150)).numbers) // PAGE
    damaged(sound, tmp_path, overwriting(page * PAGE, b"\xff" * PAGE))
    with opened(tmp_path) as journal:
        identity = journal.identity
        with pytest.raises(JournalError, match="malformed"):
            whole_seqs(journal)
        wait_until(lambda: journal.maintain() or not journal.reader.damage)
        assert 0 < journal.status().dropped == 2 * (CYCLES - len(whole_seqs(journal))) <= 10
        assert journal.identity not in (identity, None)


@pytest.mark.parametrize("seq", [140, 150, 151, 152, 153, 154, CYCLES])
def test_a_damaged_row_number_in_a_large_file_ends_no_read_in_a_loop(
    sound, tmp_path, monkeypatch, seq
):
    monkeypatch.setattr(database, "LARGEST_CHECKED", 0)
    data, number = (sound / "journal.db").read_bytes(), bytes([0x80 | seq >> 7, seq & 0x7F])
    at = data.rindex(number, 0, data.index(pack(cycle(seq)).numbers) - 12)
    damaged(sound, tmp_path, overwriting(at, b"\x81\x00"))
    with opened(tmp_path) as journal:
        with pytest.raises(JournalError, match="out of order"):
            list(islice(journal.reader.history(signal_columns(["s0"])), 100))
        wait_until(lambda: journal.maintain() or not journal.reader.damage)
        assert whole_seqs(journal) == [each for each in range(1, CYCLES + 1) if each != seq]


@pytest.mark.parametrize("ending", database.ENDINGS)
def test_a_result_is_stored_though_a_file_was_deleted_under_the_agent(tmp_path, ending):
    (live := tmp_path / "live").mkdir()
    with opened(live) as journal:
        fill(journal, range(1, 11))
        (live / f"journal.db{ending}").unlink()
        journal.add_cycle(cycle(11))
        journal.add_lab(LABS[0])
        killed = shutil.copytree(live, tmp_path / "killed")
    with opened(killed) as journal:
        assert journal.reader.labs("cod") == LABS[:1]
        assert (len(journal.outbox), journal.outbox.dropped) == ((22, 0) if ending else (2, 20))
