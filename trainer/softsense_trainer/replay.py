"""Drive the soft sensor from files, as the agent would have from live signals."""

from dataclasses import dataclass
from datetime import UTC, tzinfo

import numpy as np
import pandas as pd

from softsense_agent.config.units import units_differ
from softsense_agent.errors import SoftsenseError
from softsense_agent.sensor import LabAnswer, LabResult, Model, Score, SoftSensor
from softsense_agent.sensor.manifest import Input
from softsense_agent.sensor.playback import play
from softsense_trainer.reading import Table
from softsense_trainer.signals import signal_values, to_seconds


@dataclass(frozen=True)
class Replayed:
    estimates: pd.DataFrame  # value, low, high, quality and reasons, by time
    answers: list[tuple[LabResult, LabAnswer]]
    score: Score


def replay(
    model: Model,
    table: Table,
    lab: pd.DataFrame | None = None,
    *,
    ramp: float = 0.0,
    zone: tzinfo | None = None,
) -> Replayed:
    """`lab` is from `read_lab_results`. `zone` is the plant's, for a table whose times have one."""
    manifest, times = model.manifest, table.seconds
    if lab is not None and lab.attrs.get("zoned", table.zoned) != table.zoned:
        raise SoftsenseError(
            "only one of the signals and the lab results has times with a zone. "
            "Give the plant's zone with --timezone."
        )
    delays = {_column(table, each): each.lab_delay for each in manifest.inputs}
    sensor = SoftSensor(model, ramp, zone if table.zoned else UTC)
    labs = [] if lab is None else _arrivals(lab, manifest.lab.delay)
    estimates, answers = play(sensor, times, signal_values(table, delays, times), labs)
    numbers = {"value": estimates.values, "low": estimates.lows, "high": estimates.highs}
    words = {
        verdict: (str(verdict[0]), " ".join(verdict[1])) for verdict in set(estimates.verdicts)
    }
    frame = pd.DataFrame(numbers, index=table.frame.index)
    frame["quality"] = [words[verdict][0] for verdict in estimates.verdicts]
    frame["reasons"] = [words[verdict][1] for verdict in estimates.verdicts]
    return Replayed(frame, answers, sensor.score())


def _column(table: Table, needed: Input) -> str:
    try:
        name = table.column(needed.name)
    except SoftsenseError as error:
        raise SoftsenseError(f"the model needs the input '{needed.name}', but {error}") from None
    unit = table.units.get(name, "")
    if units_differ(unit, needed.unit):
        raise SoftsenseError(f"'{name}' is in {unit}, but the model was trained on {needed.unit}.")
    return name


def _arrivals(lab: pd.DataFrame, delay: float) -> list[tuple[float, LabResult]]:
    sampled = to_seconds(lab["time"].to_numpy("datetime64[us]"))
    reported = to_seconds(lab["reported"].to_numpy("datetime64[us]"))
    if (early := np.flatnonzero(reported < sampled)).size:
        raise SoftsenseError(
            f"the lab result sampled at {lab['time'].iloc[early[0]]} is reported before that time."
        )
    arrivals = np.where(np.isnan(reported), sampled + delay, reported)
    rows = zip(arrivals.tolist(), sampled.tolist(), lab["value"].tolist(), strict=True)
    return [(at, LabResult(time, None if np.isnan(value) else value)) for at, time, value in rows]
