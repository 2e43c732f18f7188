"""The running score against holding the last lab value, and the drift flag."""

import math
from collections.abc import Sequence
from statistics import fmean

from softsense_agent.sensor.learning import Belief
from softsense_agent.sensor.manifest import Correction
from softsense_agent.sensor.results import Score

_SCORED = 30
_DRIFT_RESULTS = 10
_DRIFT_FACTOR = 2.0
_WORSE_THAN_HOLD = 1.3


def running_score(belief: Belief, correction: Correction) -> Score:
    paired = [
        (each.value - each.estimate, each.value - each.held)
        for each in belief.comparisons[-_SCORED:]
        if each.held is not None
    ]
    last = belief.offsets[-1].time
    last_time = last if math.isfinite(last) else None
    if not paired:
        return Score(0, None, None, False, last_time)
    ours, held = zip(*paired, strict=True)
    loses_to_hold = len(ours) == _SCORED and _rms(ours) > _WORSE_THAN_HOLD * _rms(held)
    drift = loses_to_hold or (
        len(ours) >= _DRIFT_RESULTS
        and (
            _has_grown(ours, correction.shape.rmse)
            or _has_grown(belief.uncorrected, correction.uncorrected_rmse)
        )
    )
    return Score(len(ours), _rms(ours), _rms(held), drift, last_time)


def _has_grown(errors: Sequence[float], validated_rmse: float) -> bool:
    """Leaves out the largest error, as one upset is no drift."""
    sizes = sorted(map(abs, errors[-_DRIFT_RESULTS:]))[:-1]
    return _rms(sizes) > _DRIFT_FACTOR * validated_rmse


def _rms(values: Sequence[float]) -> float:
    return math.sqrt(fmean(value * value for value in values))
