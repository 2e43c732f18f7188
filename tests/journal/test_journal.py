"""The journal on its own: what it keeps, what it gives up, and in which order."""

import math
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from softsense_agent.core.quality import Quality, Reason
from softsense_agent.core.readings import Reading
from softsense_agent.journal import database, sequence, spans, writer
from softsense_agent.journal.outbox import Ranges, streams_of
from softsense_agent.journal.reader import Extent, estimate_columns, signal_columns, standing
from softsense_agent.journal.records import Event, Layout
from softsense_agent.journal.retention import JournalSettings
from softsense_agent.journal.writer import Journal
from softsense_agent.outputs.mqtt.payloads import payloads
from softsense_agent.sensor import Estimate, LabOutcome
from tests.journal.journals import LAYOUT, SMALL, cycle, fill, lab, whole_seqs


@pytest.fixture
def journal(tmp_path):
    with closing(Journal(tmp_path, SMALL, delivering=True)) as opened:
        yield opened


@settings(max_examples=150)
@given(st.lists(st.tuples(st.booleans(), st.integers(0, 30), st.integers(0, 6)), max_size=12))
def test_ranges_behave_as_a_set_of_numbers(steps):
    ranges, expected = Ranges(), set()
    for adding, first, extra in steps:
        (ranges.add if adding else ranges.remove)(first, first + extra)
        (expected.update if adding else expected.difference_update)(range(first, first + extra + 1))
    assert [n for first, last in ranges for n in range(first, last + 1)] == sorted(expected)
    assert len(ranges) == len(expected)
    assert ranges.edges == sorted(set(ranges.edges))
    assert ranges.first_from(15) == min((n for n in expected if n >= 15), default=None)


def test_a_stored_cycle_gives_the_very_bytes_that_went_out_live(journal):
    live = cycle(1, 1e9 + 0.1)
    live.signals.update(
        s1=Reading.bad(Reason.NO_REPLY),
        s2=Reading(0.1 + 0.2, Quality.UNCERTAIN, Reason.DEVICE_STATUS),
    )
    live.estimates["cod"] = Estimate(live.time, None, None, None, Quality.BAD, ("missing:s1",))
    journal.add_cycle(live)
    (stored,) = journal.reader.cycles(1, 10)
    assert payloads(stored, streams_of(LAYOUT)) == payloads(live, streams_of(LAYOUT))
    (chunk,) = journal.reader.history(signal_columns(["s1", "s2", "gone"]))
    np.testing.assert_array_equal(chunk.values, [[math.nan, 0.1 + 0.2, math.nan]])
    assert chunk.doubtful.tolist() == [[False, True, False]]


def test_history_is_found_by_name_across_a_change_of_configuration(journal):
    other = Layout({"new": "", "s3": ""}, LAYOUT.sensors, 30.0)
    for seq in range(1, 201):
        journal.add_cycle(cycle(seq, layout=LAYOUT if seq <= 100 else other))
    journal.sync()
    chunks = journal.reader.history(signal_columns(["s3", "new"]), Extent(995, 1025))
    rows = np.concatenate([chunk.values for chunk in chunks])
    np.testing.assert_array_equal(rows, [[100, math.nan], [101, 101], [102, 102]])


def test_history_recorded_in_another_unit_is_left_out(journal):
    for seq, unit in enumerate(["L/s", "m³/d", ""], 1):
        journal.add_cycle(cycle(seq, layout=Layout({"flow": unit}, LAYOUT.sensors, 30.0)))
    chunks = journal.reader.history(signal_columns(["flow"], ["m3/d"]))
    np.testing.assert_array_equal([chunk.values.item() for chunk in chunks], [math.nan, 2, 3])


def test_a_period_is_found_though_the_clock_went_back(journal):
    for seq in range(1, 401):
        journal.add_cycle(cycle(seq, 10.0 * (seq if seq <= 200 else seq - 150)))
    journal.sync()
    chunks = journal.reader.history(signal_columns(["s0"]), Extent(1000, 1010))
    assert [seq for chunk in chunks for seq in chunk.seqs] == [100, 101, 250, 251]


def test_a_box_with_no_time_to_spare_still_summarises_and_keeps_to_its_size(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "TIDY_TIME", 0.0)
    with closing(Journal(tmp_path, SMALL, delivering=False)) as journal:
        fill(journal, range(1, 4001))
        assert journal.status().size <= SMALL.max_size
        assert next(journal.reader.history(signal_columns(["s0"]))).summarised


def test_a_long_trend_comes_from_ten_minute_means(tmp_path):
    with closing(Journal(tmp_path, JournalSettings(), delivering=False)) as journal:
        fill(journal, range(60, 6061))
        journal.sync()
        (hour,) = journal.reader.trend(estimate_columns("cod"), 6000, 6590)
        summaries = next(journal.reader.trend(estimate_columns("cod"), 0, 1e6))
    assert not hour.summarised
    assert len(hour.times) == 60
    assert summaries.summarised
    assert summaries.values[0].tolist() == [89.5, 88.5, 90.5]


def test_what_is_unsent_is_known_after_a_kill(tmp_path, journal):
    fill(journal, range(1, 11), delivered=True)
    fill(journal, range(11, 21))
    with closing(Journal(tmp_path, SMALL, delivering=True)) as next_run:
        assert next_run.last_seq == 20
        oldest = next_run.outbox.oldest({"signals": 11, "estimate/cod": 20})
        assert oldest == {"signals": 11, "estimate/cod": 20}


def test_a_start_at_which_the_file_cannot_be_opened_forgets_nothing_unsent(
    tmp_path, journal, monkeypatch
):
    def refuse(_):
        raise sqlite3.OperationalError("disk I/O error")

    fill(journal, range(1, 11))
    journal.close()
    monkeypatch.setattr(writer, "RETRY_AFTER", 0)
    with monkeypatch.context() as full_disk:
        full_disk.setattr(database, "open_for_writing", refuse)
        next_run = Journal(tmp_path, SMALL, delivering=True)
        fill(next_run, [11, 12])
        assert "disk I/O error" in next_run.status().problem
    fill(next_run, [13])
    next_run.close()
    with closing(Journal(tmp_path, SMALL, delivering=True)) as third_run:
        assert len(third_run.outbox) == 2 * 13
        assert whole_seqs(third_run) == list(range(1, 14))


def test_delivered_history_is_thinned_before_anything_unsent_is_dropped(tmp_path, journal):
    fill(journal, range(1, 501))
    fill(journal, range(501, 5001), delivered=True)
    kept = whole_seqs(journal)
    assert kept[:500] == list(range(1, 501))
    assert kept[-1] == 5000
    assert len(kept) < 2500
    assert journal.status().dropped == 0
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) < 1.1 * SMALL.max_size
    means = [b.values[0, 0] for b in journal.reader.history(signal_columns(["s0"])) if b.summarised]
    assert means[0] == pytest.approx(569.5)


def test_summaries_never_crowd_out_recent_cycles(journal, monkeypatch):
    monkeypatch.setattr(spans, "SPAN_SECONDS", 10)
    monkeypatch.setattr(spans, "FEWEST_CYCLES", 2)
    fill(journal, range(1, 3001), delivered=True)
    assert len(whole_seqs(journal)) > 200


def test_when_unsent_cycles_must_go_the_oldest_go_and_are_counted(tmp_path, journal):
    journal.add_lab(lab(5.0, 80.0))
    fill(journal, range(1, 4001))
    kept = whole_seqs(journal)
    assert kept == list(range(kept[0], 4001))
    assert journal.status().dropped == 2 * (kept[0] - 1) > 0
    assert len(journal.outbox) == 2 * len(kept)
    journal.close()
    assert "unsent messages were dropped" in journal.reader.events(kind="dropped")[0].text
    assert len(journal.reader.labs("cod")) == 1
    with closing(Journal(tmp_path, SMALL, delivering=True)) as next_run:
        assert next_run.status().dropped == 2 * (kept[0] - 1)


def test_a_value_that_the_disk_has_changed_is_never_read_back(journal):
    fill(journal, range(1, 6))
    journal.close()
    data, three = journal.reader.path.read_bytes(), np.float64(3).tobytes()
    journal.reader.path.write_bytes(data.replace(three * 40, three * 39 + np.float64(48).tobytes()))
    assert whole_seqs(journal) == [1, 2, 4, 5]
    assert [each.seq for each in journal.reader.cycles(3, 1)] == [4]


def test_an_older_journal_is_migrated(tmp_path, journal, monkeypatch):
    fill(journal, [1, 2])
    journal.close()
    with monkeypatch.context() as later_release:
        steps = [*database.MIGRATIONS, "CREATE TABLE later (x)"]
        later_release.setattr(database, "MIGRATIONS", steps)
        with closing(Journal(tmp_path, SMALL, delivering=True)) as upgraded:
            assert whole_seqs(upgraded) == [1, 2]
    with closing(sqlite3.connect(journal.reader.path)) as file:
        assert file.execute("SELECT count(*) FROM later").fetchone() == (0,)


def test_the_results_that_stand_follow_corrections_and_withdrawals(journal):
    records = [lab(3, 30), lab(1, 100), lab(2, 20), lab(1, 10, LabOutcome.CORRECTED)]
    records += [lab(2, None, LabOutcome.WITHDRAWN)]
    # As release 0.1.0 stored them.
    records += [lab(3, -5, LabOutcome.REFUSED), lab(1, 100, LabOutcome.REPEATED)]
    records += [lab(4, 40, LabOutcome.REFUSED)._replace(detail="there was no estimate at its")]
    for record in records:
        journal.add_lab(record)
    found = standing(journal.reader.labs("cod"))
    assert [(each.time, each.value) for each in found] == [(1, 10), (3, 30), (4, 40)]


def test_refusals_push_out_neither_results_nor_events_nor_cycles(journal):
    journal.add_lab(lab(5.0, 80.0))
    journal.add_event(Event(1.0, "model", "cod", "abc is in service"))
    fill(journal, range(1, 1001))
    for number in range(3000):
        journal.add_event(Event(number, "lab", "界" * 200, "refused: " + "界" * 200, "界" * 200))
        journal.maintain()
    journal.sync()
    assert journal.reader.labs("cod") == [lab(5.0, 80.0)]
    assert len(journal.reader.events(kind="model")) == 1
    assert journal.reader.events(kind="lab")[0].time == 2999
    assert whole_seqs(journal) == list(range(1, 1001))


def test_refused_results_that_an_earlier_release_stored_are_given_up_first(journal):
    journal.add_lab(lab(5.0, 80.0))
    with closing(sqlite3.connect(journal.reader.path)) as file, file:
        refused = [lab(6.0, -1.0, LabOutcome.REFUSED), lab(5.0, 80.0, LabOutcome.REPEATED)] * 700
        file.executemany("INSERT INTO labs VALUES (?,?,?,?,?,?,?,?,?,NULL)", refused)
    fill(journal, range(1, 3001), delivered=True)
    with closing(sqlite3.connect(journal.reader.path)) as file:
        assert file.execute("SELECT count(*) FROM labs").fetchone()[0] < 1000
    assert journal.reader.labs("cod") == [lab(5.0, 80.0)]


def test_a_reader_that_makes_the_log_grow_is_named_until_it_ends(journal):
    with closing(sqlite3.connect(journal.reader.path)) as other:
        other.execute("BEGIN")
        other.execute("SELECT count(*) FROM cycles").fetchall()
        for number in range(4500):
            journal.add_event(Event(number, "alarm", "cod", "high"))
        assert "keeps a read" in journal.status().problem
    fill(journal, range(1, 301), delivered=True)
    assert journal.status().problem is None


def test_seq_never_repeats_after_a_power_cut_that_lost_the_last_writes(tmp_path, monkeypatch):
    boot_id = tmp_path / "boot_id"
    monkeypatch.setattr(sequence, "_BOOT_ID", boot_id)
    boot_id.write_text("a" * 36)
    with closing(Journal(tmp_path, SMALL, delivering=True)) as journal:
        fill(journal, [1])
        synced = (tmp_path / "sequence").read_bytes()
        fill(journal, range(2, 51))
    boot_id.write_text("b" * 36)
    with closing(Journal(tmp_path, SMALL, delivering=True)) as after_a_clean_reboot:
        assert after_a_clean_reboot.last_seq == 50
    (tmp_path / "sequence").write_bytes(synced)
    with closing(Journal(tmp_path, SMALL, delivering=True)) as after_a_cut:
        assert after_a_cut.last_seq > 50
        assert (after_a_cut.status().dropped, len(after_a_cut.outbox)) == (0, 100)


@pytest.mark.parametrize("rubbish", [b"", b"\xff" * 200, b"\1\0" + b"\x7f" * 200], ids=len)
def test_a_damaged_sequence_file_gives_way_to_the_journal(tmp_path, journal, rubbish):
    fill(journal, range(1, 11))
    journal.close()
    (tmp_path / "sequence").write_bytes(rubbish)
    with closing(Journal(tmp_path, SMALL, delivering=True)) as next_run:
        assert (next_run.last_seq, len(next_run.outbox), next_run.status().dropped) == (10, 20, 0)
