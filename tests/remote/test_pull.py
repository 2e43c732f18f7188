import time
import zlib
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from softsense_agent.core.errors import SoftsenseError
from softsense_agent.core.messages import LabMessage
from softsense_agent.core.readings import Reading
from softsense_agent.core.time import format_time
from softsense_agent.journal.records import Cycle, Layout
from softsense_agent.journal.retention import JournalSettings
from softsense_agent.journal.writer import Journal
from softsense_agent.remote.extract import Extractor
from softsense_agent.remote.protocol import ReadRows
from softsense_agent.sensor import LabOutcome
from softsense_deploy.remote.pages import Grid
from softsense_trainer.reading import ReadOptions, read_table
from tests.support.agents import agent_thread
from tests.support.commands import wait_until
from tests.support.updates import model_giving

HOUR = 3600
START = (time.time() // HOUR - 60) * HOUR
TIMES = START + 600.0 * np.arange(1, 301)
READINGS = np.column_stack((np.arange(300) % 7, np.arange(300) % 12 + 0.5))


@pytest.fixture
def box(box):
    box.edit('"50ms"', '"10min"')
    return box


def pulled(box, *flags):
    said = box.order("pull", "--out", box.folder / "out.csv", *flags)
    return said, read_table([box.folder / "out.csv"], ReadOptions(screen=False))


def enter(agent, sampled, value):
    message = LabMessage(time=format_time(sampled), value=value)
    return agent.operator.lab("cod", message).result(30).outcome


def test_the_file_has_no_digits_that_only_arithmetic_made(box):
    readings = [[np.float32(7.1), 0.1 + 0.2], [1e-9 / 3, 4294967295.125], [0, -200 / 3]]
    box.remember(TIMES[:3], np.array(readings))
    with box.running():
        pulled(box)
    rows = [line.split(",")[1:3] for line in (box.folder / "out.csv").read_text().splitlines()]
    assert rows[2:5] == [["7.1", "0.3"], ["3.333333e-10", "4294967295.125"], ["0.0", "-66.66667"]]


def test_train_reads_back_every_good_reading_and_each_result_that_stands(box):
    readings = READINGS.copy()
    readings[10, 0] = np.nan
    held, refused = LabOutcome.HELD, LabOutcome.REFUSED
    results = [(0, 81), (0, 82), (1, 83), (1, None), (2, -5, refused, None), (3, 840, held, 84)]
    results += [(4, 85), (5, 500, held, 84), (6, 510), (7, 9, held, 84)]
    box.remember(TIMES, readings, [(TIMES[9 * n], *rest) for n, *rest in results], doubtful=[20])
    with box.running():
        said, table = pulled(box)
    readings[20] = np.nan
    rows = table.frame.set_axis(table.seconds).reindex(TIMES)
    np.testing.assert_array_equal(rows[["ph", "temp"]], readings)
    assert rows["cod"].dropna().to_dict() == dict(
        zip(TIMES[[0, 36, 45, 54]], [82, 85, 500, 510], strict=True)
    )
    assert (table.zoned, table.units["cod"]) == (True, "mg/L")
    assert "--target cod --lab-delay 1min" in said


def test_results_are_pulled_from_when_the_model_gave_no_estimate(box):
    blind = model_giving(84, input_settings={"plausible": (-2.0, -1.0)})
    (box.folder / "cod.onnx").write_bytes(blind)
    box.remember(TIMES, READINGS)
    with agent_thread(box.configuration) as agent:
        wait_until(lambda: agent.delivery.connection.protocol)
        requests = [(10, 80.0), (10, 81.0), (10, -5.0), (20, 82.0), (20, None), (30, -5.0)]
        outcomes = [enter(agent, TIMES[row], value) for row, value in [*requests, (40, None)]]
        _, table = pulled(box)
    assert outcomes == ["held", "corrected", "refused", "held", "withdrawn", "refused", "refused"]
    assert table.frame["cod"].dropna().tolist() == [81]


def test_a_result_too_old_to_correct_can_still_be_withdrawn(box):
    times = TIMES - 100 * 24 * HOUR
    box.remember(times, READINGS, [(times[10], 81), (times[20], 82)])
    with box.running():
        assert enter(box.agent, times[10], 85.0) == "refused"
        assert enter(box.agent, times[20], None) == "withdrawn"
        _, table = pulled(box, "--step", "10min")
    assert table.frame["cod"].dropna().tolist() == [81]


def test_what_was_journalled_with_the_clock_ahead_spoils_no_pull_and_can_be_withdrawn(box):
    """The clock was a day ahead at the first start, and later ten years."""
    ahead = TIMES[:20] + 3650 * 24 * HOUR
    box.remember(TIMES[144:150] + 1, READINGS[:6])
    box.remember(TIMES[:200], READINGS[:200], [(TIMES[10], 81)])
    box.remember(ahead, READINGS[:20], [(ahead[10], 83)])
    box.remember(TIMES[200:], READINGS[200:], [(TIMES[250], 82)])
    with box.running():
        _, table = pulled(box, "--step", "10min")
        assert [enter(box.agent, ahead[10], None) for _ in range(2)] == ["withdrawn", "refused"]
    assert table.frame["cod"].dropna().tolist() == [81, 82]
    assert table.seconds[0] == TIMES[0]
    assert table.seconds[-1] <= time.time()


def test_long_steps_are_averages_and_can_be_in_plant_time(box):
    box.edit("trusted_keys", 'timezone = "Asia/Shanghai"\ntrusted_keys')
    box.remember(TIMES, READINGS)
    with box.running():
        _, table = pulled(box, "--step", "1h", "--plant-time")
    assert not table.zoned
    np.testing.assert_array_equal(table.seconds[:50], TIMES[5::6] + 8 * HOUR)
    hourly = READINGS.reshape(50, 6, 2).mean(axis=1)
    np.testing.assert_allclose(table.frame[["ph", "temp"]][:50], hourly, rtol=5e-7)


def test_readings_from_when_a_signal_had_another_unit_are_left_out(box):
    box.edit('holding = 2, type = "float32"', 'holding = 2, type = "float32", unit = "°C"')
    box.remember(TIMES[:100], READINGS[:100], units={"ph": "", "temp": "°F"})
    box.remember(TIMES[100:], READINGS[100:], units={"ph": "", "temp": "degC"})
    with box.running():
        _, table = pulled(box)
    assert table.frame["temp"][:300].isna().tolist() == [True] * 100 + [False] * 200


def test_a_broken_pull_goes_on_and_skips_decades_with_no_data(box, monkeypatch):
    """The first cycles are from a boot at which the clock said 1970."""
    times = np.concatenate((600.0 * np.arange(1, 11), TIMES[10:]))
    box.remember(times, READINGS)
    monkeypatch.setattr("softsense_deploy.remote.pages.MOST_PAGE_ROWS", 100)
    rows, pages = Extractor.rows, []

    def failing_once(*arguments):
        pages.append(arguments[1].edges[0])
        if len(pages) == 5:
            raise SoftsenseError("the link is down")
        return rows(*arguments)

    monkeypatch.setattr(Extractor, "rows", failing_once)
    out, spool = box.folder / "out.csv", box.folder / "out.csv.partial"
    with box.running():
        assert "link is down" in box.order("pull", "--out", out, "--step", "10min", succeeds=False)
        with spool.open("ab") as file:
            file.write(b'{"rows":"cut sho')
        assert "from the earlier try" in box.order("pull", "--out", out, "--step", "10min")
    assert pages[5] == pages[4]
    assert len(pages) < 15
    assert not spool.exists()
    np.testing.assert_array_equal(np.genfromtxt(out, delimiter=",")[2:302, 1:3], READINGS)


@settings(max_examples=40)
@given(st.lists(st.floats(0.6, 9), max_size=8), st.sampled_from([0.05, 60, 86400]))
def test_pages_of_edges_join_up_and_meet_every_lab_sample(gaps, step):
    marks = (START + step * np.cumsum([0.3, *gaps])).tolist()
    grid, edges = Grid(step, marks, START), [START - 3 * step]
    while edges[-1] < marks[-1] + step:
        page = grid.edges(edges[-1], 4).tolist()
        assert page[0] <= edges[-1] < page[1]
        edges[-1:] = page
    assert set(marks) <= set(edges)
    assert 0.5 * step < np.diff(edges).min() <= np.diff(edges).max() < 1.51 * step


@pytest.mark.parametrize("period", [10.0, 60.0, 300.0])
def test_an_average_is_the_same_from_summaries_of_any_length(tmp_path, period):
    """A restart leaves a gap in `seq`, and so a short span. The last cycles are in none yet."""
    layout, values = Layout({"ph": ""}, {}, 3 * period), []
    with closing(Journal(tmp_path, JournalSettings(), delivering=False)) as journal:
        for first, count, value in (1, 130, 7.0), (1000, 2, 90.0), (2000, 3, 1.0):
            for seq in range(first, first + count):
                values.append(value)
                journal.add_cycle(
                    Cycle(seq, len(values) * period, layout, {"ph": Reading(value)}, {})
                )
                journal.sync()
        order = ReadRows(
            signals=["ph"], ranges={}, edges=[0.0, 1e5], kind="averages", summaries=True
        )
        page = Extractor(journal.reader, {"ph": ""}, period, None).rows(order, 1e5)
    assert np.frombuffer(zlib.decompress(page.rows))[-1] == pytest.approx(np.mean(values))
