from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from softsense_agent.core.time import DAY, HOUR
from softsense_agent.sensor import Estimates, LabResult, Model, SoftSensor
from softsense_agent.sensor.inputs.features import Windows
from softsense_agent.sensor.manifest import Features
from softsense_agent.sensor.playback import play
from tests.support.models import linear_model

DAILY = {"step": DAY, "rows": "averages", "warm_up": DAY, "lab_every": 30 * DAY}


@pytest.mark.parametrize("spacing", [1.0, 60.0, HOUR])
def test_a_model_of_daily_averages_sees_the_trailing_average_at_any_polling_rate(bench, spacing):
    seconds = np.arange(1, 1.25 * DAY / spacing + 1) * spacing
    rows = np.zeros((len(seconds), 3))
    rows[:, 0] = 5 + 20 * np.sin(2 * np.pi * seconds / DAY)
    found = bench(**DAILY).feed(rows, spacing)
    settled = seconds > 1.1 * DAY
    assert found.values[settled] == pytest.approx(55, abs=0.1)
    assert {found.verdicts[row] for row in np.flatnonzero(settled)} == {("good", ())}
    early = found.row(len(seconds) // 2)
    assert (early.quality, early.reasons) == ("uncertain", ("warming_up",))
    assert early.value is not None


def test_windows_are_the_means_of_the_rows_that_they_cover():
    inputs = Model(linear_model({"a": 1.0})).manifest.inputs
    windows = Windows(Features(HOUR, "averages", [1.0, 2.0, 4.0, 8.0], False, False), inputs)
    times, values = np.arange(30) * HOUR + 777, np.random.default_rng(0).random((30, 1))
    means, _ = windows.read(times, values, windows.advance(times, values)[0])
    expected = [values[29], values[28], values[26:28].mean(0), values[22:26].mean(0)]
    assert means[-1] == pytest.approx(np.array(expected), abs=1e-5)


def test_an_outage_restarts_the_warm_up_but_a_log_that_skips_days_does_not(bench):
    live = bench(**DAILY)
    assert live.idle(2 * DAY, 60).quality == "good"
    live.now += 20 * HOUR
    assert live.idle(60, 60).reasons == ("warming_up",)
    log = bench(**DAILY)
    log.idle(5 * DAY, DAY)
    log.now += 4 * DAY
    assert log.idle(DAY, DAY).quality == "good"


def test_a_probe_back_from_the_dead_is_uncertain_until_its_average_has_filled(bench):
    plant = bench(**DAILY, input_settings={"max_age": HOUR})
    plant.idle(2 * DAY)
    plant.feed([[np.nan, 0, 0]] * 48, HOUR)
    assert plant.idle(HOUR).reasons == ("warming_up:a",)
    assert plant.idle(13 * HOUR).quality == "good"


def test_a_clock_set_back_or_forward_leaves_the_filters_and_the_lab_working(bench):
    plant = bench(step=HOUR, rows="averages")
    plant.feed([[4, 0, 0]] * 120)
    plant.now -= HOUR
    assert plant.feed([[10, 0, 0]] * 30).row(-1).value == pytest.approx(57, abs=0.1)
    answer = plant.sensor.add_lab(LabResult(plant.now, 57.0), plant.now)
    assert answer.estimate == pytest.approx(57, abs=0.3)
    plant.now += 3 * DAY
    assert plant.feed([[2, 0, 0]] * 90).row(-1).value == pytest.approx(52, abs=0.1)


@settings(max_examples=10)
@given(seed=st.integers(0, 1000), kind=st.sampled_from(["snapshots", "averages"]))
def test_results_depend_neither_on_the_split_into_blocks_nor_on_a_restart(seed, kind):
    rng = np.random.default_rng(seed)
    limits = {"spike": 3.0, "stuck_after": 300.0, "plausible": (-4.0, 4.0), "familiar": (-2.0, 2.0)}
    weights = {"a": 1.0, "b": -2.0, "c": 0.5}
    model = Model(linear_model(weights, 50, rows=kind, warm_up=200.0, input_settings=limits))
    times = np.cumsum(rng.choice([1, 7, 60, 900, -50], 400, p=[0.4, 0.3, 0.27, 0.02, 0.01])) + 1e9
    values = rng.normal(0, 1.5, (400, 3))
    values[rng.random((400, 3)) < 0.1] = np.nan
    values[100:160, 1] = 1.0
    whole = SoftSensor(model).update(times, values)

    sensor, cuts = SoftSensor(model), np.unique([0, 400, *rng.integers(400, size=60)])
    for start, end in pairwise(cuts):
        part = sensor.update(times[start:end], values[start:end])
        assert part.verdicts == whole.verdicts[start:end]
        np.testing.assert_allclose(part.values, whole.values[start:end], rtol=1e-9)
        np.testing.assert_allclose(part.highs, whole.highs[start:end], rtol=1e-9)
        saved, sensor = sensor.snapshot(), SoftSensor(model)
        assert sensor.restore(saved)


@pytest.mark.parametrize("seed", range(3))
def test_a_block_gives_what_its_rows_give_live_with_a_lab_a_ramp_and_failing_probes(seed):
    rng, count = np.random.default_rng(seed), 900
    limits = {"spike": 8.0, "stuck_after": 900.0, "familiar": (-3.0, 3.0)}
    weights = {"a": 1.0, "b": -2.0, "c": 0.5}
    model = Model(linear_model(weights, 50, lab_every=HOUR / 2, input_settings=limits))
    times, values = 1e9 + 60.0 * np.arange(count), rng.normal(0, 0.7, (count, 3))
    values[:5], values[100:190, 1], values[400:430, :2] = np.nan, 1.0, np.nan
    values[250:330, 0] += 6.0
    labs = [(time + 600, LabResult(time, rng.normal(53))) for time in times[20:450:30].tolist()]
    live, in_blocks = SoftSensor(model, ramp=HOUR), SoftSensor(model, ramp=HOUR)
    live.take_over(60.0)
    in_blocks.take_over(60.0)
    whole, _ = play(in_blocks, times, values, labs)
    rows, results = Estimates(), dict(labs)
    for row, time in enumerate(times.tolist()):
        if time in results:
            live.add_lab(results[time], time)
        rows.extend(live.update(times[row : row + 1], values[row : row + 1]))
    assert rows.verdicts == whole.verdicts
    reasons = {each.split(":")[0] for _, found in whole.verdicts for each in found}
    assert reasons >= {"stuck", "too_much_missing", "unfamiliar"}
    for name in "values", "lows", "highs":
        np.testing.assert_allclose(getattr(rows, name), getattr(whole, name), rtol=1e-9)


def test_the_state_stops_growing(bench):
    plant = bench(lab_every=HOUR)
    sizes = []
    for _ in range(4):
        plant.idle(80 * DAY, HOUR / 2)
        sizes.append(len(plant.sensor.snapshot()))
    assert sizes[3] < 1.1 * sizes[1] < 500_000


def test_a_damaged_or_foreign_snapshot_is_not_used(bench):
    plant = bench()
    plant.idle(HOUR)
    saved = plant.sensor.snapshot()
    flipped = saved[:200] + bytes([saved[200] ^ 1]) + saved[201:]
    assert not any(bench().sensor.restore(data) for data in (b"", saved[:-9], flipped))
    assert not bench(error=2.0).sensor.restore(saved)
