import numpy as np
import pandas as pd
import pytest

from tests.training.plants import fit, hourly_plant, sampled

PLANT = sampled(hourly_plant(30).round(2))
SAMPLE = PLANT.index[13 * 20]


def notes(frame, **options):
    return " ".join(fit(frame, method="rbf", **options).notes)


def test_a_sound_history_gets_no_caution():
    assert notes(PLANT) == ""


@pytest.mark.parametrize(("sign", "slip"), [(1, 10), (1, 0.1), (-1, 100)])
def test_a_slipped_result_is_named_with_its_time(sign, slip):
    frame = PLANT.assign(cod=sign * PLANT["cod"])
    frame.loc[SAMPLE, "cod"] *= slip
    assert f"{frame.loc[SAMPLE, 'cod']:g} at {SAMPLE:%Y-%m-%d %H:%M}, far from" in notes(frame)


def test_a_slipped_result_is_not_fitted_but_an_upset_of_two_results_is():
    slipped, upset = PLANT.copy(), PLANT.copy()
    slipped.loc[SAMPLE, "cod"] *= 100
    upset.loc[SAMPLE : SAMPLE + pd.Timedelta("13h"), "cod"] *= 6
    assert fit(slipped, method="rbf").fit.examples.y.max() == PLANT["cod"].max()
    assert fit(upset, method="rbf").fit.examples.y.max() == upset["cod"].max()


def test_an_input_that_died_is_named():
    frame = PLANT.assign(oxygen=PLANT["oxygen"].where(np.arange(len(PLANT)) < 400))
    assert notes(frame).startswith("oxygen has no value in the last")


def test_results_with_dates_only_are_said_to_count_at_midnight():
    frame = sampled(hourly_plant(30), every=24)
    assert "midnight" in notes(frame)
    assert "midnight" not in notes(frame.set_axis(frame.index + pd.Timedelta("8h")))
