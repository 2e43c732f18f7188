"""Signals that have stood still for longer than their `stuck_after`."""

from collections.abc import Mapping

from softsense_agent.clock import Clock
from softsense_agent.quality import Quality, Reason
from softsense_agent.sources.base import Reading

_STUCK = Reading.bad(Reason.STUCK)


class FrozenWatch:
    """A model of daily averages needs days to notice a frozen analyzer; its user knows better."""

    def __init__(self, limits: Mapping[str, float], clock: Clock) -> None:
        self._limits = limits
        self._clock = clock
        self._last_change: dict[str, tuple[float, float]] = {}

    def apply(self, readings: dict[str, Reading]) -> None:
        for signal, limit in self._limits.items():
            reading, now = readings[signal], self._clock.monotonic()
            if reading.quality is Quality.BAD:
                continue
            value, since = self._last_change.get(signal, (None, now))
            if reading.value != value:
                self._last_change[signal] = reading.value, now
            elif now - since > limit:
                readings[signal] = _STUCK
