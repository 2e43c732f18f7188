"""The last readings of some signals, which turn bad when they are too old."""

import math
from collections.abc import Iterable, Mapping

from softsense_agent.quality import Quality, Reason
from softsense_agent.sources.base import Reading
from softsense_agent.sources.signal import NO_REPLY

_STALE = Reading.bad(Reason.STALE)


class Held:
    """Written by a link's thread and read by the cycle. Times are on the monotonic clock."""

    def __init__(self, names: Iterable[str], max_age: float, at_first: Reading = NO_REPLY) -> None:
        self.names = list(names)
        self.max_age = max_age
        self._latest: tuple[Mapping[str, Reading], float]
        self.fail(at_first)

    def put(self, readings: Mapping[str, Reading], taken_at: float) -> None:
        self._latest = readings, taken_at

    def fail(self, reading: Reading) -> None:
        self.put(dict.fromkeys(self.names, reading), -math.inf)

    def current(self, now: float, asked_at: float) -> Mapping[str, Reading]:
        """Return the readings if taken for this cycle or young enough, and else bad ones."""
        readings, taken_at = self._latest
        if taken_at >= asked_at or now - taken_at <= self.max_age:
            return readings
        return {
            name: reading if reading.quality is Quality.BAD else _STALE
            for name, reading in readings.items()
        }
