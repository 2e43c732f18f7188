"""Checks on each reading before the model may see it: missing, out of range, spike, stuck."""

from collections.abc import Sequence
from enum import IntEnum

import msgspec
import numpy as np
from numpy.typing import NDArray

from softsense_agent.arrays import Bools, Floats
from softsense_agent.sensor.manifest import Features, Input

Faults = NDArray[np.uint8]

_RAW_SWING = 4.0  # a raw reading may jump this much further than the averages in training did


class Fault(IntEnum):
    """What is wrong with one input in one row. Each is named after its `Reason`."""

    NONE = 0
    DOUBTFUL = 1
    UNFAMILIAR = 2
    WARMING_UP = 3
    SPIKE = 4
    # From here on, the model goes without the input.
    MISSING = 5
    STALE = 6
    OUT_OF_RANGE = 7
    STUCK = 8


class ScreenState(msgspec.Struct):
    recent: Floats  # the last two plausible readings
    changed_at: Floats
    usable: Floats  # the last reading that passed every check
    usable_at: Floats
    time: float = -np.inf


class Screen:
    def __init__(self, inputs: Sequence[Input], features: Features) -> None:
        self._averaged_below = features.step / 2 if features.rows == "averages" else 0.0
        self._low, self._high = np.array([each.plausible for each in inputs]).T.copy()
        self._spike = np.array([each.spike for each in inputs])
        self._stuck_after = np.array([each.stuck_after or np.inf for each in inputs])
        self._max_age = np.array([each.max_age for each in inputs])
        self._sampled = np.array([each.sampled for each in inputs])
        unknown, never = np.full(len(inputs), np.nan), np.full(len(inputs), -np.inf)
        self.state = ScreenState(np.stack((unknown, unknown)), never, unknown, never)

    def apply(self, times: Floats, values: Floats) -> tuple[Floats, Faults]:
        """Return the values to use, NaN where there is none, and each one's fault."""
        state, when = self.state, times[:, None]
        plausible = (values >= self._low) & (values <= self._high)
        series = np.concatenate((state.recent, _carry(values, plausible, state.recent[1])))
        latest = series[2:]
        jump = np.abs(latest - series[1:-1])
        # Far from both readings before it: so a step passes on its second reading, and the
        # return from a spike is no spike.
        leap = np.minimum(jump, np.abs(latest - series[:-2]))
        spike = leap > self._spike
        changed_at = _latest(np.where(jump, when, state.changed_at))
        stuck = when - changed_at > self._stuck_after
        state.recent, state.changed_at = series[-2:], changed_at[-1]
        before, state.time = state.time, times.item(-1)

        usable = plausible > (spike | stuck)
        faults = np.zeros(values.shape, np.uint8)
        if np.count_nonzero(usable) == usable.size:
            state.usable, state.usable_at = latest[-1], times[-1:].copy()
            return values, faults

        averaged = np.diff(times, prepend=before)[:, None] < self._averaged_below
        spike &= ~averaged | (leap > _RAW_SWING * self._spike)
        usable = plausible > (spike | stuck)
        held = _carry(values, usable, state.usable)
        usable_at = _latest(np.where(usable, when, state.usable_at))
        state.usable, state.usable_at = held[-1].copy(), usable_at[-1]
        recent = when - usable_at <= self._max_age
        absent = np.isnan(values)
        faults[spike] = Fault.SPIKE
        faults[stuck] = Fault.STUCK
        faults[~plausible] = Fault.OUT_OF_RANGE
        faults[absent] = Fault.MISSING
        awaited = absent & self._sampled & np.isfinite(usable_at)
        faults[awaited] = np.where(recent[awaited], Fault.NONE, Fault.STALE)
        return np.where(recent, held, np.nan), faults


def _latest(times: Floats) -> Floats:
    return np.maximum.accumulate(times) if len(times) > 1 else times


def _carry(values: Floats, keep: Bools, before: Floats) -> Floats:
    """Replace each value that is not kept by the last kept one in its column."""
    if np.count_nonzero(keep) == keep.size:
        return values
    source = np.maximum.accumulate(keep * np.arange(1, len(values) + 1)[:, None])
    return np.vstack((before, values))[source, np.arange(len(before))]
