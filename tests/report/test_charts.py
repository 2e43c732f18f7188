import subprocess
import sys
from itertools import pairwise
from types import SimpleNamespace

import matplotlib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from softsense_agent.core.time import find_zone
from softsense_trainer.evaluation.metrics import format_metric
from softsense_trainer.report.chart import Axis, Chart
from softsense_trainer.report.drawing import STYLE, plot
from softsense_trainer.report.figures import time_axis
from softsense_trainer.report.thinning import thin_band, thin_dots, thin_line
from tests.support.strictness import warnings_fail

seeded = settings(max_examples=50)
numbers = st.floats(-1e30, 1e30)
DATES = time_axis(SimpleNamespace(timed=True, zone_label="UTC", zone=None))


def line_chart(x_axis, x, y):
    chart = Chart("", x_axis, Axis(""))
    chart.line(np.array(x, float), np.array(y, float), "estimated")
    return chart


def on_a_phone(chart, name):
    """Return the limits of an axis, and the place, text and box of each label shown."""
    with matplotlib.rc_context(STYLE):
        figure = plot(chart, 310, 230)
        figure.draw_without_rendering()
        axis = getattr(figure.axes[0], name)
        low, high = axis.get_view_interval()
        ticks = zip(axis.get_ticklocs(), axis.get_ticklabels(), strict=True)
        shown = [(at, t.get_text(), t.get_window_extent()) for at, t in ticks if low <= at <= high]
        return low, high, shown, axis.get_offset_text().get_text()


def strokes(points):
    return [part[:-1] for part in np.split(points, np.flatnonzero(np.isnan(points[:, 0])) + 1)][:-1]


@seeded
@given(numbers, numbers)
def test_a_number_axis_covers_its_values_with_distinct_true_labels(first, second):
    chart = line_chart(Axis(""), range(4), [first, second, np.nan, np.inf])
    low, high, shown, factor = on_a_phone(chart, "yaxis")
    assert low <= min(first, second) <= max(first, second) <= high
    assert 2 <= len({text for _, text, _ in shown}) == len(shown) <= 8
    for value, text, _ in shown:
        assert abs(float((text + factor[1:]).replace("−", "-")) - value) < (high - low) / 1000


@seeded
@given(st.floats(0, 3e9), st.floats(1, 9.3))
@warnings_fail
def test_a_time_axis_has_a_few_labels_that_stand_apart_for_any_span(start, digits):
    _, _, shown, _ = on_a_phone(line_chart(DATES, [start, start + 10**digits], [0, 1]), "xaxis")
    assert 1 <= len(shown) <= 8
    assert all(left[2].x1 < right[2].x0 for left, right in pairwise(shown))


def test_months_are_labelled_where_they_start():
    times = [pd.Timestamp(day).timestamp() for day in ("2023-11-20", "2024-03-10")]
    _, _, shown, _ = on_a_phone(line_chart(DATES, times, [0, 1]), "xaxis")
    places = {text: at * 86400 for at, text, _ in shown}
    assert places["Feb"] == pd.Timestamp("2024-02-01").timestamp()
    assert DATES.title == "UTC"


def test_a_long_line_is_thinned_but_keeps_its_peaks():
    x, y = np.linspace(0, 1, 100_001), np.random.default_rng(0).uniform(0.4, 0.6, 100_001)
    y[[12_300, 77_700]] = 0.95, 0.02
    (points,) = strokes(thin_line(x, y, 400))
    assert len(points) < 1000
    assert [x[12_300], 0.95] in points.tolist()
    assert [x[77_700], 0.02] in points.tolist()


def test_lines_and_bands_do_not_bridge_gaps():
    x = np.r_[0:301:10, 700:1001:10].astype(float)
    y = np.full(62, 0.5)
    y[40] = np.nan
    for points in thin_line(x, y, 400), thin_band(x, y - 0.1, y + 0.1, 400):
        spans = [(part[:, 0].min(), part[:, 0].max()) for part in strokes(points)]
        assert spans == [(0, 300), (700, 780), (800, 1000)]


@pytest.mark.parametrize("rows", [0, 3])
def test_marks_that_are_never_known_draw_nothing(rows):
    x, unknown = np.arange(float(rows)), np.full(rows, np.nan)
    chart = line_chart(DATES, x, unknown)
    chart.band(x, unknown, unknown, "estimated")
    chart.dots(x, unknown, "estimated")
    assert len(thin_band(x, unknown, unknown, 400)) == 0
    assert chart.svg(310, 230).startswith("<svg")


def test_hidden_dots_are_dropped_and_a_lone_one_is_kept():
    x, y = np.random.default_rng(0).uniform(0.4, 0.41, (2, 100_000))
    x[7], y[7] = 0.9, 0.9
    dots = [part.tolist() for part in strokes(thin_dots(x, y, 200, 200))]
    assert len(dots) < 500
    assert [[0.9, 0.9]] * 2 in dots


def test_a_chart_is_the_same_each_time_whatever_the_users_matplotlib_settings():
    chart = line_chart(DATES, [0, 7200], [1, 2])
    plain = chart.svg(310, 230)
    with matplotlib.rc_context({"text.usetex": True, "timezone": "Asia/Tokyo", "font.size": 30}):
        assert chart.svg(310, 230) == plain
        assert matplotlib.rcParams["font.size"] == 30
    assert "url(" not in plain


def test_matplotlib_is_loaded_only_to_draw():
    code = "import sys, softsense_trainer.report; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        (("rmse", 12345.6, 78.9), "12,346±79"),
        (("rmse", 99.97), "100"),
        (("mae", 0.01134, 0.00021), "0.0113±0.0002"),
        (("mae", 2.5e-7, 3e-8), "2.50e-07±3e-08"),
        (("mape", 4.04, 0.26), "4.0±0.3%"),
        (("r2", None), "-"),
    ],
)
def test_a_spread_has_the_decimals_of_its_value(arguments, text):
    assert format_metric(*arguments) == text


def test_dates_are_labelled_by_the_plants_clock():
    chart = Chart("", Axis("", dates=True, zone=find_zone("+08:00")), Axis(""))
    chart.line(np.array([3600.0, 5 * 3600.0]), np.array([0.0, 1.0]), "estimated")
    drawn = chart.svg(780, 260)
    assert "12:00" in drawn
    assert "04:00" not in drawn


@pytest.mark.parametrize("holes", [[], [50]])
@pytest.mark.parametrize("count", [1, 2, 100])
def test_no_mark_refers_to_an_id_as_a_page_keeps_none(count, holes):
    x = np.arange(float(count))
    y = np.where(np.isin(x, holes), np.nan, np.sin(x))
    chart = line_chart(Axis(""), x, y)
    chart.band(x, y - 1, y + 1, "estimated")
    chart.dots(x, y, "measured")
    chart.bars(np.array([[0.0, 1.0]]), np.ones(1), "frozen")
    chart.periods(np.array([[0.0, 1.0]]), "guide")
    chart.rule(0.5)
    assert "<use" not in chart.svg(780, 260)
