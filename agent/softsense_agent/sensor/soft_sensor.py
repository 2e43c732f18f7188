"""The soft sensor. It reads no clock, file or socket.

It takes rows in blocks; live is a block of one, and results do not depend on the split.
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
from softsense_agent.sensor.judge import Judge
from softsense_agent.sensor.lab_book import LAB_HORIZON
from softsense_agent.sensor.model import Model
from softsense_agent.sensor.results import Estimates, LabAnswer, LabComparison, LabResult, Score
from softsense_agent.sensor.scoring import running_score
from softsense_agent.sensor.screen import Fault, Screen, ScreenState
from softsense_agent.sensor.windows import Windows, WindowState

BLOCK_ROWS = 256  # keeps the work of a long block in the processor's cache
_OFFSET_CELL = 900.0  # zones change their offset on a quarter of an hour
_MOSTLY = 0.5


class OutputState(msgspec.Struct):
    time: float = -math.inf
    skew: float = 0.0  # added to the clock's times, so that the filters' time never runs back
    heads: Floats | None = None
    ramp_size: float = 0.0
    ramp_end: float = -math.inf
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
        self._screen = Screen(manifest.inputs)
        self._windows = Windows(manifest.features, manifest.inputs)
        self._corrector = Corrector(manifest)
        self._judge = Judge(manifest)
        self._output = OutputState()

    def update(self, times: Floats, values: Floats, doubtful: Bools | None = None) -> Estimates:
        """Estimate for rows of the manifest's inputs. NaN is a missing or bad reading."""
        if len(times) == 1:
            return self._update_block(times, values, doubtful)
        clock_set_back = np.flatnonzero(np.diff(times) <= 0) + 1
        starts = sorted({*range(0, len(times), BLOCK_ROWS), *clock_set_back.tolist()})
        blocks = map(slice, starts, [*starts[1:], len(times)])
        return Estimates.join(
            [
                self._update_block(
                    times[at], values[at], None if doubtful is None else doubtful[at]
                )
                for at in blocks
            ]
        )

    def add_lab(self, result: LabResult, now: float) -> LabAnswer:
        before = self._latest_value()
        answer = self._corrector.add(result, now, self._output.skew)
        self._ramp_from(before)
        return answer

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

    def _update_block(self, times: Floats, values: Floats, doubtful: Bools | None) -> Estimates:
        steady = self._steady_times(times)
        screened, faults = self._screen.apply(steady, values)
        totals, settled_at = self._windows.advance(steady, screened)
        means, filled = self._windows.read(steady, screened, totals)
        heads = self.model.heads(self._windows.flatten(means, self._local_times(times)))
        best = self._corrector.combine(times, heads)

        current = means[:, 0]
        np.maximum(faults, self._judge.outside_training(current) * _UNFAMILIAR, out=faults)
        if doubtful is not None:
            np.maximum(faults, doubtful, out=faults)
        if filled is not None:
            np.maximum(faults, (filled > _MOSTLY) * _WARMING_UP, out=faults)
        conditions = np.empty((len(times), 5), bool)
        conditions[:, 0] = ~np.isfinite(best)
        conditions[:, 1] = steady < settled_at
        conditions[:, 2] = self._judge.far_from_training(current)
        conditions[:, 3] = times > self._corrector.overdue_at
        conditions[:, 4] = self._corrector.belief.suspect is not None
        verdicts, widening = self._judge.verdicts(faults, conditions)

        usable = widening > 0
        if (count := np.count_nonzero(usable)) < len(times):
            best[~usable] = np.nan
            steady, heads = steady[usable], heads[usable]
        if count:
            self._corrector.record(steady, heads)
            self._output.heads = heads[-1:]
        self._output.time = times.item(-1)
        values, lows, highs = self._bounded(
            times, best, widening * self._corrector.belief.half_width
        )
        return Estimates(times, values, lows, highs, verdicts)

    def _steady_times(self, times: Floats) -> Floats:
        output, first = self._output, times.item(0)
        if output.time == -math.inf:
            self._corrector.begin(first, _utc_offset(self._zone, first // _OFFSET_CELL))
        elif first <= output.time:
            output.skew += output.time - first + self._windows.state.spacing
            output.ramp_end += first - output.time
        elif output.skew and first - output.time > output.skew + self._windows.state.spacing:
            output.skew = 0.0  # the clock has been set forward again
        return times + output.skew if output.skew else times

    def _local_times(self, times: Floats) -> Floats:
        if self._zone is UTC or not self.model.manifest.features.time_of_day:
            return times
        return times + [_utc_offset(self._zone, time // _OFFSET_CELL) for time in times.tolist()]

    def _bounded(self, times: Floats, best: Floats, half_width: Floats) -> Floats:
        """Return [value, low, high], ramped and within the physical range."""
        output = self._output
        if output.continue_from is not None and self._ramp and math.isfinite(best.item(0)):
            output.ramp_size = output.continue_from - best.item(0)
            output.ramp_end = times.item(0) + self._ramp
        output.continue_from = None
        # Clipped first, so that an estimate beyond the range keeps an interval inside it.
        best = np.minimum(np.maximum(best, self._minimum), self._maximum)
        numbers = np.array((best, best - half_width, best + half_width))
        if times.item(0) < output.ramp_end and self._ramp:
            numbers[0] += self._ramp_offsets(times)
            numbers[1:] = np.minimum(numbers[1], numbers[0]), np.maximum(numbers[2], numbers[0])
        return np.minimum(np.maximum(numbers, self._minimum), self._maximum)

    def _ramp_offsets(self, times: Floats) -> Floats:
        left = np.maximum(self._output.ramp_end - times, 0) / self._ramp
        return self._output.ramp_size * left

    def _latest_value(self) -> float | None:
        """Return what the latest row would give now, or None if there is nothing to ramp."""
        if not self._ramp or self._output.heads is None:
            return None
        time = np.array([self._output.time])
        best = self._corrector.combine(time, self._output.heads).clip(self._minimum, self._maximum)
        return float((best + self._ramp_offsets(time))[0])

    def _ramp_from(self, before: float | None) -> None:
        after, output = self._latest_value(), self._output
        if before is not None and after is not None and after != before:
            output.ramp_size = self._ramp_offsets(np.array([output.time])).item() + before - after
            output.ramp_end = output.time + self._ramp


_UNFAMILIAR = np.uint8(Fault.UNFAMILIAR)
_WARMING_UP = np.uint8(Fault.WARMING_UP)


@lru_cache(maxsize=8)
def _utc_offset(zone: tzinfo | None, cell: float) -> float:
    offset = datetime.fromtimestamp(cell * _OFFSET_CELL, UTC).astimezone(zone).utcoffset()
    return offset.total_seconds() if offset else 0.0
