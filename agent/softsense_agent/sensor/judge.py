"""From what is wrong with a row to its quality, its reasons and the widening of its interval."""

import math
from functools import lru_cache

import numpy as np

from softsense_agent.arrays import Bools, Floats
from softsense_agent.quality import Quality, Reason
from softsense_agent.sensor.manifest import Manifest
from softsense_agent.sensor.results import Verdict
from softsense_agent.sensor.screen import Fault, Faults

GOOD: Verdict = (Quality.GOOD, ())

# The conditions of a whole row, in the order that `Judge.verdicts` takes them, with the
# variance that each adds to the interval's own.
_CONDITIONS = {
    Reason.MODEL_FAILED: math.nan,
    Reason.WARMING_UP: 1.0,
    Reason.UNFAMILIAR: 1.0,
    Reason.LAB_OVERDUE: 1.0,
    Reason.LAB_DISAGREES: 1.0,
}
_LEAST_EXTRA_VARIANCE = 0.2
_MOST_IMPORTANCE_LOST = 0.85


class Judge:
    def __init__(self, manifest: Manifest) -> None:
        self._inputs = inputs = manifest.inputs
        self._low, self._high = np.array([each.familiar for each in inputs]).T.copy()
        scale = np.array([each.scale for each in inputs])
        self._whitening = np.array(manifest.novelty.whitening) / scale[:, None]
        self._centre = np.array([each.mean for each in inputs]) @ self._whitening
        self._squared_limit = manifest.novelty.limit**2
        self._verdict = lru_cache(maxsize=256)(self._decide)

    def outside_training(self, current: Floats) -> Bools:
        outside: Bools = (current < self._low) | (current > self._high)
        return outside

    def far_from_training(self, current: Floats) -> Bools:
        whitened = current @ self._whitening - self._centre
        far: Bools = np.add.reduce(whitened * whitened, axis=1) > self._squared_limit
        return far

    def verdicts(self, faults: Faults, conditions: Bools) -> tuple[list[Verdict], Floats]:
        """Return each row's verdict, and the factor on its interval: NaN if it is bad."""
        rows = np.concatenate((faults, conditions), axis=1)
        data, width = rows.tobytes(), rows.shape[1]
        decided = [self._verdict(data[at : at + width]) for at in range(0, len(data), width)]
        return [verdict for verdict, _ in decided], np.array([factor for _, factor in decided])

    def _decide(self, row: bytes) -> tuple[Verdict, float]:
        if not any(row):
            return GOOD, 1.0
        faulty = [
            (each, Fault(code)) for each, code in zip(self._inputs, row, strict=False) if code
        ]
        lost = [each for each, fault in faulty if fault >= Fault.MISSING]
        flags = zip(_CONDITIONS, row[len(self._inputs) :], strict=True)
        # The distance means little once an input has a fault of its own.
        raised = [why for why, on in flags if on and not (faulty and why is Reason.UNFAMILIAR)]
        reasons = [f"{Reason[fault.name]}:{each.name}" for each, fault in faulty]
        reasons += map(str, raised)
        essential = len(lost) > 1 and sum(each.importance for each in lost) > _MOST_IMPORTANCE_LOST
        if essential or 2 * len(lost) > len(self._inputs):
            return (Quality.BAD, (str(Reason.TOO_MUCH_MISSING), *reasons)), math.nan
        variance = 1.0 + sum(_CONDITIONS[why] for why in raised)
        variance += sum(max(each.extra_variance, _LEAST_EXTRA_VARIANCE) for each, _ in faulty)
        quality = Quality.BAD if math.isnan(variance) else Quality.UNCERTAIN
        return (quality, tuple(reasons)), math.sqrt(variance)
