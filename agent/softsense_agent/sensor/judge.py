"""From what is wrong with a row to its quality, its reasons and the widening of its interval."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from softsense_agent.arrays import Floats
from softsense_agent.quality import Quality, Reason
from softsense_agent.sensor.manifest import Manifest
from softsense_agent.sensor.results import Verdict
from softsense_agent.sensor.screen import Fault

# Added to the interval's own variance, which counts as 1.
_CONDITION_VARIANCE = 1.0
_LEAST_INPUT_VARIANCE = 0.2
_MOST_IMPORTANCE_LOST = 0.85


class Conditions(NamedTuple):
    """What may be wrong with a whole row. Each is named after its `Reason`."""

    model_failed: bool
    warming_up: bool
    lab_overdue: bool
    lab_disagrees: bool
    recovering: bool


class Strangeness(NamedTuple):
    """How a row departs from the training data. With neither, it is familiar."""

    far: bool  # all inputs together
    outside: bytes  # 1 for each input beyond its familiar range; empty if none is


class Judge:
    def __init__(self, manifest: Manifest) -> None:
        self._inputs = inputs = manifest.inputs
        low, high = np.array([each.familiar for each in inputs]).T
        mean, scale = np.array([(each.mean, each.scale) for each in inputs]).T
        whitening = np.array(manifest.novelty.whitening) / scale[:, None] / manifest.novelty.limit
        reach = np.maximum((high - low) / 2, 1e-150)
        self._measures = np.hstack((whitening, np.diag(1 / reach)))
        self._centre = np.concatenate((mean @ whitening, (high + low) / 2 / reach))
        self._decided = lru_cache(maxsize=256)(self._decide)

    def strangeness(self, current: Floats) -> list[Strangeness]:
        # Squared distances with 1 as the limit: the first half of a row sums to that of all
        # inputs together, and the second is each input's own.
        distances = current @ self._measures
        distances -= self._centre
        distances *= distances
        inputs, found = len(self._inputs), []
        for row in distances.tolist():
            own = row[inputs:]
            outside = bytes(distance > 1 for distance in own) if max(own) > 1 else b""
            found.append(Strangeness(sum(row[:inputs]) > 1, outside))
        return found

    def verdict(
        self, faults: bytes, strangeness: Strangeness, conditions: Conditions
    ) -> tuple[Verdict, float]:
        """Also returns the relative variance that it adds, which is NaN if the estimate is bad."""
        if strangeness.outside:
            pairs = zip(faults, strangeness.outside, strict=True)
            faults = bytes(max(fault, Fault.UNFAMILIAR * outside) for fault, outside in pairs)
        return self._decided(faults, strangeness.far, conditions)

    def _decide(self, faults: bytes, far: bool, conditions: Conditions) -> tuple[Verdict, float]:
        pairs = zip(self._inputs, faults, strict=True)
        faulty = [(each, Fault(code)) for each, code in pairs if code]
        lost = [each for each, fault in faulty if fault >= Fault.MISSING]
        raised = [Reason(name).value for name, on in conditions._asdict().items() if on]
        # The distance means little once an input has a fault of its own.
        raised += [Reason.UNFAMILIAR.value] if far and not faulty else []
        reasons = (*(f"{Reason[fault.name]}:{each.name}" for each, fault in faulty), *raised)
        essential = len(lost) > 1 and sum(each.importance for each in lost) > _MOST_IMPORTANCE_LOST
        if essential or 2 * len(lost) > len(self._inputs):
            return (Quality.BAD, (Reason.TOO_MUCH_MISSING.value, *reasons)), math.nan
        if conditions.model_failed:
            return (Quality.BAD, reasons), math.nan
        variance = _CONDITION_VARIANCE * len(raised)
        variance += sum(max(each.extra_variance, _LEAST_INPUT_VARIANCE) for each, _ in faulty)
        return (Quality.UNCERTAIN if reasons else Quality.GOOD, reasons), variance
