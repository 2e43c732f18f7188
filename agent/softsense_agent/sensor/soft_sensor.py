"""The soft sensor. It reads no clock, file or socket.

It takes rows in blocks; live is a block of one, and results do not depend on the split.
Work on all inputs is numpy, a block at a time. Work on one number a row is plain Python,
because in a live cycle each numpy call costs as much as dozens of Python's own steps.
"""

import math
from datetime import UTC, datetime, tzinfo
from functools import lru_cache
from typing import NamedTuple

import msgspec
import numpy as np

from softsense_agent.arrays import Bools, Floats
from softsense_agent.sensor import snapshot
from softsense_agent.sensor.corrector import Corrector, CorrectorState
from softsense_agent.sensor.judge import Conditions, Judge
from softsense_agent.sensor.lab_book import LAB_HORIZON
from softsense_agent.sensor.model import Model
from softsense_agent.sensor.ramp import Ramp
from softsense_agent.sensor.recovery import Recovery
from softsense_agent.sensor.results import Estimates, LabAnswer, LabComparison, LabResult, Score
from softsense_agent.sensor.scoring import running_score
from softsense_agent.sensor.screen import Fault, Screen, ScreenState
from softsense_agent.sensor.steady_time import SteadyTime
from softsense_agent.sensor.windows import Windows, WindowState

BLOCK_ROWS = 256  # keeps the work of a long block in the processor's cache
_OFFSET_CELL = 900.0  # zones change their offset on a quarter of an hour
_MOSTLY = 0.5


class OutputState(msgspec.Struct):
    clock: SteadyTime
    ramp: Ramp  # in steady time
    recovery: Recovery
    heads: list[float] | None = None  # of the last estimate
    continue_from: float | None = None


class _State(NamedTuple):
    screen: ScreenState
    windows: WindowState
    corrector: CorrectorState
    output: OutputState


class SoftSensor:
    """`ramp` spreads the step of a lab result or a model swap over that many seconds.

    `zone` is the plant's (None: the box's), for a model trained on times with no zone.
    """

    lab_horizon = LAB_HORIZON

    def __init__(self, model: Model, ramp: float = 0.0, zone: tzinfo | None = None) -> None:
        manifest = model.manifest
        self.model = model
        self.memory = manifest.features.memory
        self._ramp = ramp
        self._zone = zone if manifest.features.plant_time else UTC
        self._minimum = -math.inf if manifest.target.minimum is None else manifest.target.minimum
        self._maximum = math.inf if manifest.target.maximum is None else manifest.target.maximum
        self._screen = Screen(manifest.inputs, manifest.features)
        self._windows = Windows(manifest.features, manifest.inputs, manifest.novelty)
        self._corrector = Corrector(manifest)
        self._judge = Judge(manifest)
        self._output = OutputState(SteadyTime(), Ramp(), Recovery())

    def update(self, times: Floats, values: Floats, doubtful: Bools | None = None) -> Estimates:
        """Estimate for rows of the manifest's inputs. NaN is a missing or bad reading."""
        estimates = Estimates()
        for start in range(0, len(times), BLOCK_ROWS):
            rows = slice(start, start + BLOCK_ROWS)
            doubts = None if doubtful is None else doubtful[rows]
            self._add_block(estimates, times[rows], values[rows], doubts)
        return estimates

    def add_lab(self, result: LabResult, now: float) -> LabAnswer:
        output = self._output
        before = self._latest()
        answer = self._corrector.add(result, now, output.clock.skew)
        if step := before - self._latest():
            steady = output.clock.last + output.clock.skew
            output.ramp.start(steady, step + output.ramp.at(steady), self._ramp)
        return answer

    def lab_problem(self, result: LabResult, now: float) -> str | None:
        """Return why `add_lab` would refuse a result whatever the estimates were, if it would."""
        return self._corrector.problem(result, now)

    def take_over(self, value: float | None) -> None:
        """Ramp from `value`, the last estimate of the model that this one replaces."""
        self._output.continue_from = value

    def score(self) -> Score:
        return running_score(self._corrector.belief, self.model.manifest.correction)

    def comparisons(self) -> list[LabComparison]:
        """Return the latest lab results that were used and not trained on, oldest first."""
        return list(self._corrector.belief.comparisons)

    def snapshot(self) -> bytes:
        state = self._screen.state, self._windows.state, self._corrector.state, self._output
        return snapshot.pack(state, self.model.id)

    def restore(self, data: bytes) -> bool:
        """Return False, and change nothing, if `data` is damaged or not of this model."""
        state = snapshot.unpack(data, self.model.id, _State)
        if state is not None:
            self._screen.state, self._windows.state, self._corrector.state, self._output = state
        return state is not None

    def _add_block(
        self, estimates: Estimates, times: Floats, values: Floats, doubtful: Bools | None
    ) -> None:
        corrector, output = self._corrector, self._output
        moments: list[float] = times.tolist()
        if self._windows.state.time is None:
            corrector.begin(moments[0], _utc_offset(self._zone, moments[0] // _OFFSET_CELL))
        steady_moments = list(map(output.clock.follow, moments))
        steady = np.array(steady_moments)
        screened, faults = self._screen.apply(steady, values)
        totals, warming = self._windows.advance(steady, screened)
        means, filled = self._windows.read(steady, screened, totals)
        heads = self.model.heads(self._windows.flatten(means, self._local_times(moments)))
        if doubtful is not None:
            np.maximum(faults, doubtful, out=faults)
        if filled is not None:
            np.maximum(faults, (filled > _MOSTLY) * np.uint8(Fault.WARMING_UP), out=faults)

        forecast, belief, overdue_at = corrector.forecast, corrector.belief, corrector.overdue_at
        strangeness, head_rows = self._judge.strangeness(means[:, 0]), heads.tolist()
        codes, width, usable = faults.tobytes(), faults.shape[1], []
        for row, time in enumerate(moments):
            best, size = forecast.at(time, head_rows[row])
            failed = not math.isfinite(best + size)
            unfamiliar = any(strangeness[row])
            recovering = output.recovery.follow(time, unfamiliar, belief.offsets[-1].time)
            conditions = Conditions(
                failed, warming[row], time > overdue_at, belief.disputed, recovering
            )
            row_codes = codes[row * width : (row + 1) * width]
            verdict, extra = self._judge.verdict(row_codes, strangeness[row], conditions)
            if math.isnan(extra):
                estimates.append(time, math.nan, math.nan, math.nan, verdict)
                continue
            half_width = belief.half_width * size * forecast.widening(extra)
            estimates.append(time, *self._bounded(steady_moments[row], best, half_width), verdict)
            usable.append(row)
        if usable:
            output.heads = head_rows[usable[-1]]
            kept = slice(None) if len(usable) == len(moments) else usable
            corrector.record(steady[kept], heads[kept])

    def _local_times(self, times: list[float]) -> list[float]:
        if self._zone is UTC or not self.model.manifest.features.time_of_day:
            return times
        return [time + _utc_offset(self._zone, time // _OFFSET_CELL) for time in times]

    def _bounded(self, steady: float, best: float, half_width: float) -> tuple[float, float, float]:
        """Return the value, ramped, and its interval, all within the physical range."""
        output, best = self._output, self._physical(best)
        if output.continue_from is not None:
            output.ramp.start(steady, output.continue_from - best, self._ramp)
            output.continue_from = None
        value = self._physical(best + output.ramp.at(steady))
        low, high = min(best - half_width, value), max(best + half_width, value)
        return value, max(low, self._minimum), min(high, self._maximum)

    def _physical(self, value: float) -> float:
        return min(max(value, self._minimum), self._maximum)

    def _latest(self) -> float:
        """Return what the last row would give now, before the ramp; 0 if nothing is ramped."""
        if not self._ramp or self._output.heads is None:
            return 0.0
        best, _ = self._corrector.forecast.at(self._output.clock.last, self._output.heads)
        return self._physical(best)


@lru_cache(maxsize=8)
def _utc_offset(zone: tzinfo | None, cell: float) -> float:
    offset = datetime.fromtimestamp(cell * _OFFSET_CELL, UTC).astimezone(zone).utcoffset()
    return offset.total_seconds() if offset else 0.0
