"""Time for the filters, which must not run back when the box's clock is set."""

import math

import msgspec

from softsense_agent.arrays import Floats


class SteadyTime(msgspec.Struct):
    last: float = -math.inf  # by the clock
    skew: float = 0.0  # how far the steady time is ahead of the clock

    def follow(self, times: Floats, spacing: float) -> Floats:
        """Take rising times. A step back counts as `spacing` forward."""
        pause = times.item(0) - self.last
        if pause <= 0:
            self.skew += spacing - pause
        elif pause > self.skew + spacing:
            self.skew = 0.0  # the clock has been set forward again
        self.last = times.item(-1)
        return times + self.skew if self.skew else times
