"""Spread a step in the estimate over time, for a control loop."""

import math

import msgspec


class Ramp(msgspec.Struct):
    """What is added to the estimate: `size` at first, falling evenly to nothing at `end`."""

    size: float = 0.0
    duration: float = 0.0
    end: float = -math.inf

    def at(self, time: float) -> float:
        return self.size * (self.end - time) / self.duration if time < self.end else 0.0

    def start(self, time: float, size: float, duration: float) -> None:
        if duration:
            self.size, self.duration, self.end = size, duration, time + duration
