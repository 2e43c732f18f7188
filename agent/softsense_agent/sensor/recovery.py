"""A probe that reads far off for a while leaves its error in the lab correction."""

import math

import msgspec


class Recovery(msgspec.Struct):
    """The last spell of unfamiliar readings that may have taught the correction."""

    start: float = math.inf
    end: float = -math.inf
    under_way: bool = False

    def follow(self, time: float, unfamiliar: bool, last_sampled: float) -> bool:
        """Return whether the readings are normal again, and no lab result has seen them so."""
        taught = self.start <= last_sampled <= self.end
        if unfamiliar:
            if not (self.under_way or taught):
                self.start = time
            self.end = time
        self.under_way = unfamiliar
        return taught and not unfamiliar
