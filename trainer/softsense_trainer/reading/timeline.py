"""Line series up on time. A value may be carried to later rows, and never to earlier ones."""

import fnmatch
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from softsense_agent.durations import DAY, HOUR, format_duration
from softsense_agent.errors import SoftsenseError, suggestion
from softsense_trainer.reading.limits import MAX_CELLS, check_limit
from softsense_trainer.reading.names import folded
from softsense_trainer.reading.notes import listed
from softsense_trainer.reading.options import ReadOptions
from softsense_trainer.reading.parts import Part, gaps_between

SLOW_STEP = 2 * HOUR  # anything faster is surely an instrument
_LONGEST_HOLD = DAY
_STEADY_SHARE = 0.7
_JITTER = 0.1


def is_on_change(name: str, patterns: Iterable[str]) -> bool:
    name = folded(name)
    return any(name == each or fnmatch.fnmatchcase(name, each) for each in map(folded, patterns))


def on_one_timeline(
    parts: list[Part], options: ReadOptions
) -> tuple[pd.DataFrame, dict[str, pd.Index]]:
    """Return a row for every time of every part, or for every `row_step` that holds one.

    Also returns the own times of each column that may have been carried to other rows.
    """
    names = [name for part in parts for name in part.names]
    for pattern in options.on_change:
        if not any(is_on_change(name, [pattern]) for name in names):
            raise SoftsenseError(
                f"--on-change: there is no column '{pattern}'. {suggestion(pattern, names)}"
            )
    holds = [0.0 if part.lab or len(parts) == 1 else _hold(part) for part in parts]
    if step := options.row_step:
        parts = [part if part.lab else _thinned(part, step) for part in parts]
        holds = [hold and max(hold, step) for hold in holds]
    if len(parts) == 1 and not options.on_change:
        return parts[0].values, {}
    times = _union(parts)
    check_limit(
        "the joined table",
        len(times) * len(names),
        MAX_CELLS,
        "cells",
        "Thin it, as in --row-step 1min.",
    )
    lab_only = ~np.isin(times, _union([part for part in parts if not part.lab]))
    columns: dict[str, np.ndarray] = {}
    for part, hold in zip(parts, holds, strict=True):
        columns |= _carried(part, times, hold, lab_only, options)
        _note_no_overlap(part, parts)
    logged_at = {name: part.values.index for part in parts if not part.lab for name in part.names}
    return pd.DataFrame(columns, pd.DatetimeIndex(times, name="time"), copy=False), logged_at


def _thinned(part: Part, step: float) -> Part:
    """Keep each signal's last value up to every multiple of `step`."""
    ticks = pd.DatetimeIndex(part.values.index).ceil(pd.Timedelta(seconds=step))
    # Among several signals a blank is "nothing new"; in a signal's own rows it is a failure.
    values = part.values.groupby(ticks).last(skipna=len(part.names) > 1)
    return replace(part, values=values, reported=None)


def _union(parts: list[Part]) -> np.ndarray:
    times = np.sort(np.concatenate([part.values.index.to_numpy() for part in parts]), kind="stable")
    return np.asarray(times[np.append(True, times[1:] != times[:-1])])


def _hold(part: Part) -> float:
    """Return how long a value stands: a step if logged by the clock, a day if on change."""
    gaps = gaps_between(part.values.index)
    step = float(np.median(gaps)) if len(gaps) else _LONGEST_HOLD
    steady = len(gaps) > 1 and np.isclose(gaps, step, rtol=_JITTER).mean() >= _STEADY_SHARE
    if not steady and len(part.names) == 1:  # each signal changes at times of its own
        return _LONGEST_HOLD
    return step if (gaps >= step).all() else step * (1 + _JITTER)


def _carried(
    part: Part, times: np.ndarray, hold: float, lab_only: np.ndarray, options: ReadOptions
) -> dict[str, np.ndarray]:
    own = part.values.index.to_numpy()
    latest = np.searchsorted(own, times, side="right") - 1
    age = np.where(latest < 0, np.inf, (times - own[latest]) / np.timedelta64(1, "s"))
    # A slow series may be the target, and carried onto other rows it would pose as results.
    valid = (age == 0) | ((age < hold) & (lab_only | (part.step < SLOW_STEP)))
    if (valid & (age > 0) & ~lab_only).any():
        text = f"carried to later rows for less than {format_duration(hold)}"
        part.origin.note(f"{text}: {listed(part.names, 4)}", routine=True)
    return {
        name: np.where(latest >= 0, part.values[name].ffill().to_numpy()[latest], np.nan)
        if is_on_change(name, options.on_change)
        else np.where(valid, part.values[name].to_numpy()[latest], np.nan)
        for name in part.names
    }


def _note_no_overlap(part: Part, parts: list[Part]) -> None:
    first, last = part.span
    others = (other.span for other in parts if other is not part)
    if len(parts) > 1 and all(end < first or start > last for start, end in others):
        part.origin.note(f"runs from {first} to {last}, when no other table has rows")
