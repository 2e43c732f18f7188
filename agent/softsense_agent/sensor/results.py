"""What goes into and comes out of a soft sensor."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import msgspec
import numpy as np

from softsense_agent.arrays import Floats
from softsense_agent.quality import Quality

Verdict = tuple[Quality, tuple[str, ...]]


class Estimate(msgspec.Struct, frozen=True):
    """One estimate with its 90% interval. The three numbers are None when it is bad."""

    time: float
    value: float | None
    low: float | None
    high: float | None
    quality: Quality
    reasons: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Estimates:
    """A block of estimates, one for each row given. The numbers are NaN where it is bad."""

    times: Floats
    values: Floats
    lows: Floats
    highs: Floats
    verdicts: list[Verdict]

    @classmethod
    def join(cls, blocks: Sequence["Estimates"]) -> "Estimates":
        numbers = [np.array((each.times, each.values, each.lows, each.highs)) for each in blocks]
        times, values, lows, highs = np.hstack([np.empty((4, 0)), *numbers])
        verdicts = [verdict for each in blocks for verdict in each.verdicts]
        return cls(times, values, lows, highs, verdicts)

    def __len__(self) -> int:
        return len(self.times)

    def row(self, index: int) -> Estimate:
        time, value = self.times.item(index), self.values.item(index)
        if math.isnan(value):
            return Estimate(time, None, None, None, *self.verdicts[index])
        low, high = self.lows.item(index), self.highs.item(index)
        return Estimate(time, value, low, high, *self.verdicts[index])


class LabResult(msgspec.Struct, frozen=True):
    """A result for the sample taken at `time` (for a composite, the end of its collection).

    A second result for the same time corrects the first; None withdraws it.
    """

    time: float
    value: float | None


class LabOutcome(StrEnum):
    USED = "used"
    CORRECTED = "corrected"
    WITHDRAWN = "withdrawn"
    REPEATED = "repeated"
    HELD = "held"
    REFUSED = "refused"


class LabAnswer(msgspec.Struct, frozen=True):
    """What became of a lab result, and the estimate at its sampling time if there was one."""

    outcome: LabOutcome
    detail: str
    estimate: float | None = None


class LabComparison(msgspec.Struct, frozen=True):
    """A lab result that the model was not trained on, beside what was known when it was sampled."""

    time: float
    value: float
    estimate: float
    held: float | None


class Score(msgspec.Struct, frozen=True):
    """Recent errors against the lab, beside those of holding the last lab value."""

    lab_results: int
    rmse: float | None
    hold_rmse: float | None
    drift: bool
    last_lab_time: float | None
