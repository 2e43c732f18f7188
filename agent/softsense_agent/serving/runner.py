"""One running model: its soft sensor, the signals that feed it, and its place in the journal."""

import logging
import math
import threading
from collections import deque
from collections.abc import Iterable, Mapping
from datetime import tzinfo
from operator import attrgetter

import msgspec
import numpy as np

from softsense_agent.core.decoding import UNDECODABLE
from softsense_agent.core.quality import Quality, Reason
from softsense_agent.core.readings import Reading
from softsense_agent.journal.reader import Extent, HistoryChunk, JournalReader, signal_columns
from softsense_agent.journal.records import LabRecord
from softsense_agent.sensor import Estimate, LabAnswer, LabResult, Model
from softsense_agent.sensor.lab_only import soft_sensor_for
from softsense_agent.serving.inputs import signals_for
from softsense_agent.serving.settings import SensorSettings

log = logging.getLogger(__name__)

# History older than this many cycles is read from summaries, so that catching up is bounded.
MOST_WHOLE_CYCLES = 500_000
# More rows at a time would be no quicker, and take more memory.
CATCH_UP_ROWS = 128
_VALUE, _QUALITY = attrgetter("value"), attrgetter("quality")


class _Cache(msgspec.Struct):
    signals: tuple[str, ...]
    seq: int
    labs_since_seq: int
    snapshot: bytes


class Runner:
    """One thread at a time may use it: another one while it catches up, and then the cycle's."""

    def __init__(
        self,
        name: str,
        model: Model,
        settings: SensorSettings,
        units: Mapping[str, str],
        zone: tzinfo | None,
    ) -> None:
        self.name = name
        self.model = model
        self.signals = signals_for(model, settings, units)
        self.reference = settings.reference
        limits = settings.alarm.low, settings.alarm.high
        self.sensor = soft_sensor_for(
            model, float(settings.ramp), zone, bool(self.reference), limits
        )
        self.estimate: Estimate | None = None
        # The last cycle that it has seen, and how many lab results it has seen since.
        self.seq = 0
        self._labs_since_seq = 0

    @property
    def value(self) -> float | None:
        return self.estimate.value if self.estimate else None

    @property
    def _all_signals(self) -> tuple[str, ...]:
        return (*self.signals, self.reference) if self.reference else self.signals

    def step(self, seq: int, time: float, signals: Mapping[str, Reading]) -> Estimate:
        """Estimate for one cycle. Whatever goes wrong gives a bad estimate, not an exception."""
        readings = list(map(signals.__getitem__, self.signals))
        values, qualities = np.array([list(map(_VALUE, readings))]), list(map(_QUALITY, readings))
        doubtful = None
        if Quality.UNCERTAIN in qualities:
            doubtful = np.array([[each is Quality.UNCERTAIN for each in qualities]])
        reference = None
        if self.reference:
            value, quality, _ = signals[self.reference]
            reference = np.array([value if quality is Quality.GOOD else math.nan])
        self.seq, self._labs_since_seq = seq, 0
        try:
            self.estimate = self.sensor.update(np.array([time]), values, doubtful, reference).row(0)
        except Exception:
            log.exception("The model %s of %s failed", self.model.id, self.name)
            self.estimate = Estimate(time, None, None, None, Quality.BAD, (Reason.MODEL_FAILED,))
        return self.estimate

    def add_lab(self, result: LabResult, now: float) -> LabAnswer:
        answer = self.sensor.add_lab(result, now)
        self._labs_since_seq += 1
        return answer

    def catch_up(
        self, journal: JournalReader, now: float, cancelled: threading.Event | None = None
    ) -> None:
        """Feed it the cycles and lab results that it has not seen, in the order they happened.

        For a new runner this may take minutes. Do that on another thread, then call it once
        more on the cycle's thread for the few cycles that passed meanwhile.
        """
        last_seq = journal.last_seq()
        extent = Extent(self.history_start(now), last_seq=last_seq)
        for record in self.replay(journal, extent, last_seq - MOST_WHOLE_CYCLES, cancelled):
            self._replay_lab(record)

    def replay(
        self,
        journal: JournalReader,
        extent: Extent,
        whole_after: int,
        cancelled: threading.Event | None = None,
    ) -> Iterable[LabRecord]:
        """Feed it what it has not seen of an extent. Return the results after the last cycle."""
        seen = self._labs_since_seq if self.seq >= extent.after_seq else 0
        extent = extent._replace(after_seq=max(extent.after_seq, self.seq))
        labs = deque(journal.labs(self.name, extent)[seen:])
        manifest = self.model.manifest
        units = [each.unit for each in manifest.inputs] + [manifest.target.unit]
        columns = signal_columns(self._all_signals, units[: len(self._all_signals)])
        for chunk in journal.history(columns, extent, whole_after):
            if cancelled and cancelled.is_set():
                return ()
            self._play(chunk, labs)
        if extent.last_seq > self.seq:
            self.seq, self._labs_since_seq = extent.last_seq, 0
        return labs

    def cache(self) -> bytes:
        state = _Cache(self._all_signals, self.seq, self._labs_since_seq, self.sensor.snapshot())
        return msgspec.msgpack.encode(state)

    def restore(self, cache: bytes) -> bool:
        """Return False, and change nothing, if the cache is damaged or of something else."""
        try:
            state = msgspec.msgpack.decode(cache, type=_Cache)
        except UNDECODABLE:
            return False
        if state.signals != self._all_signals or not self.sensor.restore(state.snapshot):
            return False
        self.seq, self._labs_since_seq = state.seq, state.labs_since_seq
        return True

    def history_start(self, now: float) -> float:
        """Reach back to the first lab result that the model may not have been trained on."""
        if self.seq:
            return -math.inf
        trained_until = self.model.manifest.training.end
        return min(trained_until, now - self.sensor.lab_horizon) - self.sensor.memory

    def _play(self, chunk: HistoryChunk, labs: deque[LabRecord]) -> None:
        # Lab results are placed by `seq`, not by time, so a clock jump cannot reorder them.
        done, inputs = 0, slice(len(self.signals))
        reference = None
        if self.reference:
            reference = np.where(chunk.doubtful[:, -1], np.nan, chunk.values[:, -1])
        while done < len(chunk.seqs):
            while labs and labs[0].after_seq < chunk.seqs[done]:
                self._replay_lab(labs.popleft())
            until = done + CATCH_UP_ROWS
            if labs:
                until = min(until, int(chunk.seqs.searchsorted(labs[0].after_seq, "right")))
            rows = slice(done, until)
            estimates = self.sensor.update(
                chunk.times[rows],
                chunk.values[rows, inputs],
                chunk.doubtful[rows, inputs],
                None if reference is None else reference[rows],
            )
            done += len(estimates)
            self.estimate = estimates.row(-1)
            self.seq, self._labs_since_seq = chunk.seqs.item(done - 1), 0

    def _replay_lab(self, record: LabRecord) -> None:
        self.sensor.add_lab(record.result, record.arrived)
        self._labs_since_seq += record.after_seq == self.seq
