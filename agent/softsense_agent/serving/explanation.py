"""Say why an estimate moved, from the journal and on a thread of its own.

A spare sensor is run through up to a year before each of the two estimates, as an input's level is
believed only where the sensor has seen it creep with the seasons. The lab correction may remember
longer still, so it comes from the sensor in service while that can be cut back to the results that
had come by then. What the spare cannot reproduce of the journalled change is shown under "others".
"""

import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from datetime import tzinfo
from typing import NamedTuple

import numpy as np

from softsense_agent.core import memory
from softsense_agent.core.clock import Clock
from softsense_agent.core.errors import SoftsenseError, unknown_name
from softsense_agent.core.messages import Part, WhyAnswer, WhyMessage
from softsense_agent.core.parts import describe_change
from softsense_agent.core.time import (
    check_year,
    format_time,
    parse_duration,
    parse_time,
    to_plant_time,
)
from softsense_agent.journal.reader import Extent, JournalReader, estimate_columns
from softsense_agent.journal.records import VALID_PERIODS
from softsense_agent.journal.spans import FEWEST_CYCLES, MOST_CYCLES, SPAN_SECONDS
from softsense_agent.sensor.attribution import Basis, Shares, share_change
from softsense_agent.sensor.correction.open_results import KeptResults
from softsense_agent.serving.inbox import Inbox
from softsense_agent.serving.runner import Runner
from softsense_agent.serving.served_sensor import ServedSensor

MOST_WAITING = 4
# Before each of the two estimates: this many cycles, and before those this many summaries.
WHOLE_CYCLES = 2000
SUMMARIES = 53_000
# A published time is cut to the millisecond, so the cycle's own is later by less than one.
_CUT_OFF = 0.999e-3


class _Journalled(NamedTuple):
    seq: int
    time: float
    value: float
    summarised: bool


@dataclass
class Explainer:
    """`why` is safe from any thread. Its future gives a refusal as a SoftsenseError."""

    inbox: Inbox
    journal: JournalReader
    clock: Clock
    zone: tzinfo | None
    period: float
    sensors: Mapping[str, ServedSensor]

    def __post_init__(self) -> None:
        self._worker = ThreadPoolExecutor(1, "why")
        self._places = threading.Semaphore(MOST_WAITING)
        self._stopped = threading.Event()

    def why(self, sensor: str, message: WhyMessage) -> Future[WhyAnswer]:
        if self._stopped.is_set() or not self._places.acquire(blocking=False):
            refused: Future[WhyAnswer] = Future()
            refused.set_exception(SoftsenseError("the agent is busy. Ask again in a moment."))
            return refused
        work = self._worker.submit(self._answer, sensor, message)
        work.add_done_callback(lambda _: self._finish())
        return work

    def stop(self) -> None:
        self._stopped.set()
        self._worker.shutdown(cancel_futures=True)

    def _finish(self) -> None:
        self._places.release()
        memory.give_back()

    def _answer(self, sensor: str, message: WhyMessage) -> WhyAnswer:
        runner, unit, results = self.inbox.submit(lambda: self._spare(sensor)).result()
        end = self._time(message.at) if message.at else self.clock.now()
        after = self._estimate_at(sensor, end)
        if after is None:
            raise SoftsenseError(f"{sensor} had no estimate at {format_time(end)}.")
        start = self._start(message.since, after.time if not message.at else end)
        if start >= end:
            raise SoftsenseError(f"the span must begin before {format_time(end)}, where it ends.")
        first = self._estimate_at(sensor, start) or self._first_estimate(sensor, start, after)
        if runner.signals:
            bases = self._basis(runner, first, results), self._basis(runner, after, results)
            shares = share_change(runner.model, *bases)
        else:  # a sensor with no model yet
            shares = Shares([], 0.0, after.value - first.value)
        inputs = zip(runner.signals, shares.inputs, strict=True)
        parts = [Part(name, "input", change) for name, change in inputs]
        parts.sort(key=lambda part: -abs(part.change))
        if runner.model.manifest.features.time_of_day:
            parts.append(Part("time of day", "time_of_day", shares.time_of_day))
        parts.append(Part("lab", "lab", shares.lab))
        rest = after.value - first.value - sum(part.change for part in parts)
        parts.append(Part("others", "others", rest))
        local = (to_plant_time(each.time, self.zone) for each in (first, after))
        return WhyAnswer(
            id=message.id,
            accepted=True,
            detail=describe_change(parts, after.value, unit, *local),
            since=format_time(first.time),
            at=format_time(after.time),
            before=first.value,
            after=after.value,
            unit=unit,
            parts=tuple(parts),
            notes=tuple(self._notes(runner, start, first, after)),
        )

    def _spare(self, name: str) -> tuple[Runner, str, KeptResults | None]:
        if name not in self.sensors:
            raise SoftsenseError(unknown_name("sensor", name, self.sensors))
        served = self.sensors[name]
        results = None if served.is_provisional else served.runner.sensor.kept_results()
        return served.spare_runner(), served.unit, results

    def _time(self, text: str) -> float:
        return check_year(parse_time(text, self.zone), text)

    def _start(self, since: str, end: float) -> float:
        with suppress(SoftsenseError):
            return max(end - parse_duration(since), 0.0)
        with suppress(SoftsenseError):
            return self._time(since)
        raise SoftsenseError(
            f"'{since}' is neither a duration, such as 6h, nor a time, such as 2024-05-31 06:00."
        )

    def _estimate_at(self, sensor: str, time: float) -> _Journalled | None:
        """Return the estimate that stood at a time, if it had a value."""
        extent = Extent(
            time - VALID_PERIODS * self.period,
            time + _CUT_OFF,
            self.journal.seq_before_quantity(sensor),
        )
        found = None
        for chunk in self.journal.history(estimate_columns(sensor), extent):
            last = chunk.seqs.item(-1), chunk.times.item(-1), chunk.values.item(-1, 0)
            found = _Journalled(*last, chunk.summarised)
        return None if found is None or np.isnan(found.value) else found

    def _first_estimate(self, sensor: str, start: float, last: _Journalled) -> _Journalled:
        """Return an early estimate of a span that begins without one."""
        columns, first_seq = estimate_columns(sensor), self.journal.seq_before_quantity(sensor)
        for chunk in self.journal.trend(columns, start, last.time, first_seq):
            usable = ~np.isnan(chunk.values[:, 0]) & (chunk.seqs < last.seq)
            for time in chunk.times[usable].tolist():
                if (found := self._estimate_at(sensor, time)) and found.seq < last.seq:
                    return found
        return last

    def _basis(self, runner: Runner, estimate: _Journalled, results: KeptResults | None) -> Basis:
        """Run on to an estimate, and return what it was made of."""
        belief = None
        if results:
            known = Extent(results.first_time, last_seq=estimate.seq - 1)
            records = self.journal.labs(runner.name, known)
            belief = results.belief_from({each.time: each.value for each in records})
        span = min(max(SPAN_SECONDS / self.period, FEWEST_CYCLES), MOST_CYCLES)
        # Summaries much coarser than the model's rows would teach it another lab correction.
        coarse = span * self.period > max(runner.model.manifest.features.step, SPAN_SECONDS)
        whole = WHOLE_CYCLES + SUMMARIES * coarse
        reach = whole if coarse else whole + round(SUMMARIES * span)
        start = runner.history_start(estimate.time)
        extent = Extent(start, after_seq=max(estimate.seq - reach, 0), last_seq=estimate.seq)
        runner.replay(self.journal, extent, estimate.seq - whole, self._stopped)
        basis = runner.sensor.basis(belief)
        if basis is None or runner.value is None:
            raise SoftsenseError(
                f"the model in service makes no estimate from the readings of "
                f"{format_time(estimate.time)}. Choose another span."
            )
        return basis

    def _notes(
        self, runner: Runner, start: float, first: _Journalled, last: _Journalled
    ) -> Iterator[str]:
        if first.time > start + self.period and not first.summarised:
            yield f"There was no estimate at {format_time(start)}, so the span begins later."
        if first.summarised or last.summarised:
            yield "The journal holds only means from that long ago, so means are compared."
        for each in dict.fromkeys((first, last)):
            for cycle in () if each.summarised else self.journal.cycles(each.seq, 1):
                when, model = format_time(each.time), cycle.layout.sensors[runner.name].model
                if model != runner.model.id:
                    yield f"Another model, {model}, served at {when}. That counts under others."
                if reasons := cycle.estimates[runner.name].reasons:
                    yield f"The estimate at {when} was uncertain: {', '.join(reasons)}."
