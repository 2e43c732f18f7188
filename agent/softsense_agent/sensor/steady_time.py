"""Time for the filters, which must not run back when the box's clock is set."""

import math

import msgspec


class SteadyTime(msgspec.Struct):
    last: float = -math.inf  # by the clock
    skew: float = 0.0  # how far the steady time is ahead of the clock
    spacing: float = 1.0

    def follow(self, time: float) -> float:
        """A step back counts as one more of the usual steps forward."""
        pause = time - self.last
        if pause <= 0:
            self.skew += self.spacing - pause
        elif self.skew and pause > self.skew + 2 * self.spacing:
            self.skew = 0.0  # the clock has been set forward again
        elif pause < math.inf:
            self.spacing = pause
        self.last = time
        return time + self.skew
