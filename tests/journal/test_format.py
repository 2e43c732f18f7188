"""Format 2: figures, checksums on lab results and events, and the way there from format 1."""

import math
import shutil
import sqlite3
import struct
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from softsense_agent.core.estimates import Figure
from softsense_agent.core.quality import Quality
from softsense_agent.journal import database
from softsense_agent.journal.reader import LAST_SEQ, JournalError, JournalReader, estimate_columns
from softsense_agent.journal.records import Event, Layout, SensorLabel, pack, unpack
from softsense_agent.journal.retention import JournalSettings
from softsense_agent.journal.writer import Journal
from tests.journal.journals import cycle, fill, lab, whole_seqs
from tests.support.commands import wait_until

# Written by release 0.1.0: cycles 1 to 150, of which 50 were delivered, a result and an event.
RELEASED = Path(__file__).parents[1] / "released" / "0.1.0" / "unsent" / "journal.db"
PLAIN = Layout({"s0": ""}, {"cod": SensorLabel("mg/L", "abc")}, 30.0)
FIGURES = {"best": "mg/L", "forecast_2h": "mg/L"}
WITH_FIGURES = Layout({"s0": ""}, {"cod": SensorLabel("mg/L", "abc", FIGURES)}, 30.0)
LAB, EVENT = lab(5.25, 80.5), Event(7.5, "alarm", "cod", "high alarm")

numbers = st.none() | st.floats(allow_nan=False)


def opened(folder):
    return closing(Journal(folder, JournalSettings(), delivering=True))


def with_figures(seq, *figures):
    plain = cycle(seq, layout=WITH_FIGURES)
    return plain._replace(estimates={"cod": replace(plain.estimates["cod"], figures=figures)})


def any_figure(name):
    qualities = st.sampled_from(Quality)
    return st.builds(Figure, st.just(name), numbers, numbers, numbers, qualities, st.text())


@given(any_figure("best"), any_figure("forecast_2h"), any_figure("other"))
def test_any_figures_come_back_with_their_own_sensor(best, forecast, other):
    sensors = WITH_FIGURES.sensors | {"tss": SensorLabel("", "x")}
    layout = Layout({"s0": ""}, sensors | {"nh4": SensorLabel("", "y", {"other": ""})}, 30.0)
    plain = cycle(1, layout=layout)
    estimate = plain.estimates["cod"]
    figures = {"cod": (best, forecast), "tss": (), "nh4": (other,)}
    estimates = {name: replace(estimate, figures=each) for name, each in figures.items()}
    whole = plain._replace(estimates=estimates)
    assert unpack(pack(whole), layout) == whole


def test_a_declared_figure_that_is_missing_is_bad_and_an_undeclared_one_is_left_out():
    row = pack(with_figures(1, Figure("unknown", 1.0), Figure("forecast_2h", 2.0)))
    assert unpack(row, WITH_FIGURES).estimates["cod"].figures == (
        Figure("best", None, quality=Quality.BAD),
        Figure("forecast_2h", 2.0),
    )


def test_figures_are_read_from_cycles_and_from_spans_after_a_restart(tmp_path):
    best = Figure("best", 7.0, source="analyzer")
    forecast = Figure("forecast_2h", 9.0, 8.0, 10.0, Quality.UNCERTAIN)
    with opened(tmp_path) as journal:
        for seq in range(1, 181):
            journal.add_cycle(with_figures(seq, best, forecast))
        journal.sync()
    reader = JournalReader(tmp_path / "journal.db")
    assert reader.cycles(70, 1) == [with_figures(70, best, forecast)]
    for whole_after in 0, LAST_SEQ:
        for name, values, doubtful in [
            ("best", [7, math.nan, math.nan], False),
            ("forecast_2h", [9, 8, 10], True),
            ("unknown", [math.nan] * 3, False),
        ]:
            chunk = next(reader.history(estimate_columns("cod", name), whole_after=whole_after))
            assert chunk.summarised == bool(whole_after)
            np.testing.assert_array_equal(chunk.values[0], values)
            assert chunk.doubtful[0, 0] == doubtful


def test_a_sensor_without_figures_has_the_row_that_format_1_gave_it():
    with closing(sqlite3.connect(f"{RELEASED.as_uri()}?immutable=1", uri=True)) as released:
        assert released.execute("SELECT * FROM cycles").fetchone() == pack(cycle(1, layout=PLAIN))


@pytest.mark.parametrize("damaged", [False, True])
def test_a_released_journal_opens_whole_and_still_owes_its_unsent_cycles(tmp_path, damaged):
    data = RELEASED.read_bytes()
    assert int.from_bytes(data[60:64]) == 1
    (tmp_path / "journal.db").write_bytes(bytes(50) + data[50:] if damaged else data)
    with opened(tmp_path) as journal:
        assert journal.reader.cycles(1, 150) == [cycle(n, layout=PLAIN) for n in range(1, 151)]
        assert journal.outbox.saved().unsent == {"estimate/cod": [51, 151], "signals": [51, 151]}
        assert (journal.status().problem is not None, journal.outbox.dropped) == (damaged, 0)
        journal.add_lab(later := lab(6.0, 81.0))
        fill(journal, [151])
    with opened(tmp_path) as journal:
        assert journal.reader.labs("cod") == [LAB, later]
        assert journal.reader.events(kind="alarm") == [EVENT]
        assert (whole_seqs(journal), len(journal.outbox)) == ([*range(1, 152)], 202)
    with closing(database.open_for_reading(tmp_path / "journal.db")) as converted:
        assert database.number(converted, "PRAGMA user_version") == 2


def test_a_conversion_that_fails_halfway_leaves_format_1_readable(tmp_path, monkeypatch):
    shutil.copy(RELEASED, tmp_path)
    first, second = database.MIGRATIONS
    with monkeypatch.context() as failing:
        failing.setattr(database, "MIGRATIONS", [first, f"{second}; SELECT no_such_function()"])
        with pytest.raises(sqlite3.Error):
            database.open_for_writing(tmp_path / "journal.db")
    assert JournalReader(tmp_path / "journal.db").labs("cod") == [LAB]
    with opened(tmp_path) as journal:
        assert (journal.status().problem, len(journal.outbox)) == (None, 200)


@pytest.mark.parametrize(
    ("stored", "altered", "labs", "events"),
    [(struct.pack(">d", 80.5), struct.pack(">d", 88.5), 0, 1), (b"high al", b"huge al", 1, 0)],
    ids=["lab result", "event"],
)
def test_a_record_that_the_disk_altered_is_never_used_and_is_counted(
    tmp_path, stored, altered, labs, events
):
    with opened(tmp_path) as journal:
        journal.add_lab(LAB)
        journal.add_event(EVENT)
    path = tmp_path / "journal.db"
    path.write_bytes(path.read_bytes().replace(stored, altered))
    with opened(tmp_path) as journal:
        reader = journal.reader
        with pytest.raises(JournalError, match="checksum"):
            reader.events() if labs else reader.labs("cod")
        wait_until(lambda: journal.maintain() or not reader.damage)
        assert (reader.labs("cod"), reader.events(kind="alarm")) == ([LAB] * labs, [EVENT] * events)
        assert f"0 cycles, {1 - labs} lab results and {1 - events} events. It" in (
            journal.status().problem
        )


@pytest.mark.parametrize("number", [0, -0.0, 3, np.float64(2.5), math.inf, math.nan, None])
def test_no_number_that_sqlite_stores_in_another_form_passes_for_damage(tmp_path, number):
    with opened(tmp_path) as journal:
        journal.add_lab(LAB._replace(estimate=number, by="界\0é"))
        assert [each.value for each in journal.reader.labs("cod")] == [80.5]
