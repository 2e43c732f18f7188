"""Keep the heads' past, compare each lab result with it, and answer for the result."""

import math

import msgspec
import numpy as np

from softsense_agent.arrays import Floats
from softsense_agent.durations import DAY, HOUR, MINUTE, format_duration
from softsense_agent.sensor.forecast import Forecast
from softsense_agent.sensor.lab_book import LAB_HORIZON, LabBook
from softsense_agent.sensor.learning import Belief, Learner, Sample
from softsense_agent.sensor.manifest import Features, Lab, Manifest
from softsense_agent.sensor.results import NO_ESTIMATE, LabAnswer, LabOutcome, LabResult
from softsense_agent.sensor.trail import Trail

_CLOCK_SLACK = 10 * MINUTE
_FINE_ROWS = 4096
_COARSE_CELL = HOUR / 2
_COMPOSITE_POINTS = 24
_OVERDUE_INTERVALS = 5
_LARGEST_RESULT = 1e30  # so that squared errors stay finite


class CorrectorState(msgspec.Struct):
    book: LabBook
    fine: Trail  # the heads, for comparing with results that come later
    coarse: Trail
    started: float = math.inf
    trained_until: float = -math.inf


def sampling_ages(lab: Lab, features: Features) -> Floats:
    """Return the ages, at a sample's time, of the estimates whose mean it is compared with."""
    # An estimate from averaged rows already stands for the step before it.
    span = lab.composite - (features.step if features.rows == "averages" else 0.0)
    return np.linspace(0, span, _COMPOSITE_POINTS) if span > 0 else np.zeros(1)


class Corrector:
    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest
        self._learner = Learner(manifest)
        lab, heads, start = manifest.lab, len(manifest.heads), self._learner.start()
        self._patience = max(_OVERDUE_INTERVALS * lab.every, DAY) + lab.delay
        cell = min(manifest.features.step / 4, 5 * MINUTE)
        self.state = CorrectorState(
            LabBook(start, start),
            Trail.empty(cell, cell * _FINE_ROWS + lab.composite, heads),
            Trail.empty(_COARSE_CELL, LAB_HORIZON + lab.composite, heads),
        )
        self._forecast = start, self._learner.forecast(start)

    @property
    def belief(self) -> Belief:
        return self.state.book.belief

    @property
    def forecast(self) -> Forecast:
        if self._forecast[0] is not self.belief:
            self._forecast = self.belief, self._learner.forecast(self.belief)
        return self._forecast[1]

    @property
    def overdue_at(self) -> float:
        return max(self.belief.offsets[-1].time, self.state.started) + self._patience

    def begin(self, time: float, utc_offset: float) -> None:
        """Start from the training period's last results, where they were known by `time`."""
        self.state.started = time
        self.state.trained_until = self._manifest.training.end - utc_offset
        for known in self._manifest.correction.last_results:
            sampled = known.time - utc_offset
            if sampled + self._manifest.lab.delay < time:
                sample = Sample(sampled, known.value, np.array(known.heads), trained_on=True)
                self.state.book.enter(self._learner, sample)

    def record(self, times: Floats, heads: Floats) -> None:
        self.state.fine.extend(times, heads)
        self.state.coarse.extend(times, heads)

    def add(self, result: LabResult, now: float, skew: float) -> LabAnswer:
        """`skew` is how far the times given to `record` run ahead of the clock."""
        book = self.state.book
        if problem := self.problem(result, now):
            return LabAnswer(LabOutcome.REFUSED, problem)
        earlier = book.find(result.time)
        if result.value is None:
            if earlier is None:
                return LabAnswer(LabOutcome.REFUSED, "no result with that sampling time is in use")
            book.withdraw(self._learner, result.time)
            return LabAnswer(LabOutcome.WITHDRAWN, f"{earlier.value:g} no longer counts")
        if earlier is not None and earlier.value == result.value:
            return LabAnswer(LabOutcome.REPEATED, "already known; it counts once")
        heads = earlier.heads if earlier else self._heads_at(result.time + skew, now - result.time)
        if heads is None:
            return LabAnswer(LabOutcome.REFUSED, f"{NO_ESTIMATE} at its sampling time")
        sample = Sample(result.time, result.value, heads, result.time <= self.state.trained_until)
        estimate, held = book.enter(self._learner, sample)
        if held:
            detail = (
                f"{result.value:g} is far from the estimate {estimate:.4g}. Check its decimal "
                "point; it is used only if the next result agrees"
            )
            return LabAnswer(LabOutcome.HELD, detail, estimate)
        if earlier is not None:
            return LabAnswer(LabOutcome.CORRECTED, f"replaces {earlier.value:g}", estimate)
        return LabAnswer(LabOutcome.USED, f"the estimate then was {estimate:.4g}", estimate)

    def problem(self, result: LabResult, now: float) -> str | None:
        target, value = self._manifest.target, result.value
        if not math.isfinite(result.time) or not abs(value or 0.0) < _LARGEST_RESULT:
            return "its time and value must be finite numbers"
        if result.time > now + _CLOCK_SLACK:
            ahead = format_duration(result.time - now)
            return f"its sampling time is {ahead} in the future; check the date and time zone"
        if result.time < now - LAB_HORIZON or result.time <= self.state.book.closed_until:
            return (
                f"it is too old: results stay open for {format_duration(LAB_HORIZON)}, "
                "or until a thousand newer ones have come"
            )
        if value is not None and target.minimum is not None and value < target.minimum:
            return f"{value:g} is below the physical minimum, {target.minimum:g}"
        if value is not None and target.maximum is not None and value > target.maximum:
            return f"{value:g} is above the physical maximum, {target.maximum:g}"
        return None

    def _heads_at(self, time: float, age: float) -> Floats | None:
        fine = self.state.fine
        trail = fine if age <= fine.resolution * _FINE_ROWS else self.state.coarse
        times = time - sampling_ages(self._manifest.lab, self._manifest.features)
        reach = max(1.5 * self._manifest.features.step, trail.resolution, _CLOCK_SLACK)
        covered = trail.distance(times) <= reach
        if covered.mean() < 0.5:
            return None
        heads: Floats = trail.at(times[covered]).mean(axis=0)
        return heads
