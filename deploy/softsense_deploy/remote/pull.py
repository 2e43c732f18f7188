"""Make a table of an agent's history. Pages are spooled, so that a broken transfer can go on."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd

from softsense_agent.core.arrays import Floats
from softsense_agent.core.atomic import write_atomically
from softsense_agent.core.decoding import UNDECODABLE
from softsense_agent.core.errors import SoftsenseError
from softsense_agent.core.time import HOUR, MINUTE
from softsense_agent.remote.protocol import (
    ESTIMATE_COLUMNS,
    QUALITIES,
    Description,
    Result,
    spare_lab_column,
)
from softsense_agent.sensor.manifest import RowKind
from softsense_deploy.remote.fleet import RemoteAgent, check_sensor
from softsense_deploy.remote.pages import (
    FIRST_SIGNAL,
    PLANT_TIME,
    TIME,
    Wanted,
    fetch_pages,
)
from softsense_deploy.remote.trusted_readings import fetch_trusted
from softsense_trainer.dataset.options import row_kind

FORMAT = 1
USUAL_ROWS = 100_000  # the default step is the shortest that gives no more
MOST_TRUSTED = 5000  # readings of a reference analyzer
_DIGITS = 7  # significant ones in the file
_LEAST_DECIMALS = 3  # so that a totaliser keeps its litres
_MOST_DECIMALS = 22  # larger powers of ten are not exact
_STEPS = (1.0, 10.0, MINUTE, 10 * MINUTE)


class PullRequest(msgspec.Struct, frozen=True):
    """What the user asked for. A transfer goes on only if it was begun for the same."""

    agent: str
    sensor: str | None
    last: float | None
    step: float | None
    plant_time: bool
    estimates: bool = False
    figures: bool = False
    format: int = FORMAT


class _Plan(msgspec.Struct, frozen=True):
    request: PullRequest
    wanted: Wanted
    start: float


class _Saved(msgspec.Struct, frozen=True):
    rows: bytes
    go_on_from: float


@dataclass(frozen=True)
class Pulled:
    frame: pd.DataFrame
    units: dict[str, str]
    rows: int
    resumed_rows: int
    step: float
    results: dict[str, list[Result]]  # by column
    trusted: dict[str, tuple[str, int]]  # by column: the analyzer, and its readings added to it


def fetch_history(
    agent: RemoteAgent, request: PullRequest, spool: Path, progress: Callable[[int, int], None]
) -> Pulled:
    """Pages are kept in `spool` as they come. Delete it once the table is safe."""
    described = agent.describe()
    if request.sensor:
        check_sensor(request.sensor, described.sensors)
    plan, saved = _resume(spool, request, _names(request, described)) or (
        _plan(request, described),
        [],
    )
    width = plan.wanted.width
    pages = [np.frombuffer(each.rows, "<f8").reshape(-1, width) for each in saved]
    resumed, start = sum(map(len, pages)), saved[-1].go_on_from if saved else plan.start
    with _spooling(spool, [plan, *saved]) as keep:
        for rows, reached in fetch_pages(
            agent, plan.wanted, described.period, start, described.now
        ):
            pages.append(rows)
            keep(_Saved(rows.tobytes(), reached))
            progress(round(reached - plan.start), round(described.now - plan.start))
    rows = np.concatenate([np.empty((0, width)), *pages])
    if not len(rows):
        spool.unlink()
        raise SoftsenseError("its journal has no rows yet for that period and step.")

    clock = PLANT_TIME if request.plant_time else TIME
    step = max(plan.wanted.step, described.period)
    if request.estimates:
        frame = _estimates_table(rows, plan.wanted.signals, clock)
        return Pulled(frame, {}, len(frame), resumed * len(plan.wanted.signals), step, {}, {})
    units, results, targets, trusted = dict(described.signals), {}, {}, {}
    for name, sensor in described.sensors.items():
        if request.sensor in (None, name):
            column = spare_lab_column(name) if sensor.target in units else sensor.target
            units[column], results[column] = sensor.unit, agent.results(name, plan.start)
            targets[column] = results[column]
            if sensor.reference:
                every = max(plan.wanted.step, (described.now - plan.start) / MOST_TRUSTED)
                readings = fetch_trusted(agent, name, plan.start, every, results[column])
                targets[column] = results[column] + readings
                trusted[column] = sensor.reference, len(readings)
    frame = _table(rows, plan.wanted.signals, targets, clock)
    return Pulled(frame, units, len(rows), resumed, step, results, trusted)


def _names(request: PullRequest, described: Description) -> list[str]:
    if not request.estimates:
        return list(described.signals)
    if not described.sensors:
        raise SoftsenseError("it has no sensors, and so no estimates.")
    names = []
    for name, sensor in described.sensors.items():
        if request.sensor in (None, name):
            names += [name, *(f"{name}/{each}" for each in sensor.figures if request.figures)]
    return names


def _plan(request: PullRequest, described: Description) -> _Plan:
    start = max(described.first - described.period, described.now - (request.last or math.inf))
    span, period = described.now - start, described.period
    usual = (step for step in (period, *_STEPS) if step >= period and span / step <= USUAL_ROWS)
    step = request.step or next(usual, HOUR)
    # At half the period, no cycle is passed over.
    kind: RowKind = row_kind(step) if step > period else "snapshots"
    step, names = step if step > period else period / 2, _names(request, described)
    return _Plan(request, Wanted(names, step, kind, estimates=request.estimates), start)


def _resume(
    spool: Path, request: PullRequest, signals: list[str]
) -> tuple[_Plan, list[_Saved]] | None:
    try:
        first, *others = spool.read_bytes().split(b"\n")
        plan = msgspec.json.decode(first, type=_Plan)
    except (FileNotFoundError, *UNDECODABLE):
        return None
    saved = []
    with suppress(*UNDECODABLE):  # the last line may have been cut short
        for line in others:
            saved.append(msgspec.json.decode(line, type=_Saved))
    return (plan, saved) if (plan.request, plan.wanted.signals) == (request, signals) else None


@contextmanager
def _spooling(spool: Path, known: list[_Plan | _Saved]) -> Iterator[Callable[[_Saved], object]]:
    write_atomically(spool, msgspec.json.Encoder().encode_lines(known))
    with spool.open("ab", buffering=0) as file:
        yield lambda page: file.write(msgspec.json.encode(page) + b"\n")


def _table(
    rows: Floats, signals: list[str], results: dict[str, list[Result]], clock: int
) -> pd.DataFrame:
    """Each lab result has a row at its sampling time."""
    parts = [pd.DataFrame(_rounded(rows[:, FIRST_SIGNAL:]), _index(rows[:, clock]), signals)]
    for column, found in results.items():
        times = np.array([each[clock] for each in found])
        values = _rounded(np.array([each.value for each in found]))
        parts.append(pd.DataFrame({column: values}, _index(times)))
    return pd.concat([each[~each.index.duplicated()] for each in parts], axis=1, sort=True)


def _estimates_table(rows: Floats, names: list[str], clock: int) -> pd.DataFrame:
    """Each estimate has a row, in order of time and then of sensor."""
    numbers = _rounded(rows[:, FIRST_SIGNAL:]).reshape(-1, len(ESTIMATE_COLUMNS))
    frame = pd.DataFrame(numbers, _index(rows[:, clock].repeat(len(names))), ESTIMATE_COLUMNS)
    frame.insert(0, "sensor", names * len(rows))
    frame = frame.dropna(subset="quality")
    return frame.assign(
        quality=frame["quality"].map({n: each.value for n, each in enumerate(QUALITIES)})
    )


def _rounded(values: Floats) -> Floats:
    """Drop the digits that only arithmetic made, as in a mean or a 32-bit register's 7.1."""
    with np.errstate(divide="ignore", over="ignore"):
        decimals = _DIGITS - 1 - np.floor(np.log10(np.abs(values)))
        scale = 10.0 ** decimals.clip(_LEAST_DECIMALS, _MOST_DECIMALS)
        rounded = np.round(values * scale) / scale
    return np.where(np.isfinite(rounded), rounded, values)


def _index(seconds: Floats) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(np.round(seconds * 1e6).astype("datetime64[us]"), name="time")
