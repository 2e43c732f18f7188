"""What one lab result teaches: the heads' offsets, their weights and the size of the errors.

`Learner.learn` is a pure step from one belief to the next, so results that come late, are
corrected or are withdrawn are handled by running the steps again in sampling order.
"""

from typing import NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from softsense_agent.arrays import Floats
from softsense_agent.sensor.blend import member_weights
from softsense_agent.sensor.forecast import Forecast, unaided_weights
from softsense_agent.sensor.interval import KEPT_ERRORS, half_width
from softsense_agent.sensor.manifest import Manifest
from softsense_agent.sensor.results import LabComparison
from softsense_agent.sensor.tracking import Offsets, TrackerBank

KEPT_COMPARISONS = 50
_LOSS_MEMORY = 30.0  # lab results
# A result this many times the estimate, or this fraction of it, may have a slipped point.
_SLIP_RATIO = 4.0
# In half-widths of the interval: one result alone pulls no further than this.
_MAX_PULL = 2.5
_USELESS = 4.0


class Sample(msgspec.Struct, frozen=True):
    """A lab result beside the heads at its sampling time."""

    time: float
    value: float
    heads: Floats
    trained_on: bool


class Belief(msgspec.Struct, frozen=True):
    offsets: tuple[Offsets, ...]  # oldest first; older ones stay while results are in the lab
    values: tuple[float | None, ...]  # the lab value behind each of them
    losses: Floats
    evidence: float
    half_width: float  # for an error of relative size 1
    errors: tuple[float, ...] = ()  # each over its relative size
    comparisons: tuple[LabComparison, ...] = ()
    uncorrected: tuple[float, ...] = ()
    suspect: Sample | None = None
    surprise: int = 0  # the sign of the last error, if it was a large one
    disputed: bool = False  # whether that error was too large for the estimate to be good


class Expected(NamedTuple):
    """What the sensor gave at a sampling time, from the results reported by then."""

    estimate: float
    size: float
    reported: int  # the place of the last such result in the belief


class Learner:
    def __init__(self, manifest: Manifest) -> None:
        self._bank = TrackerBank(manifest.correction.trackers, manifest.lab.every)
        self._manifest = manifest
        self._correction = correction = manifest.correction
        self._unaided_weights = unaided_weights(np.array(correction.losses), correction.evidence)
        self._first_half_width = half_width(correction.errors, ())
        self._delay = manifest.lab.delay
        self._usual = manifest.target.usual

    def start(self) -> Belief:
        losses, width = np.array(self._correction.losses), self._first_half_width
        offsets = self._bank.start(len(losses))
        return Belief((offsets,), (None,), losses, self._correction.evidence, width)

    def forecast(self, belief: Belief, reported: int = -1) -> Forecast:
        offsets, weights = belief.offsets[reported], member_weights(belief.losses, belief.evidence)
        inflation = max(belief.half_width / self._first_half_width, 1.0)
        in_service = bool(belief.comparisons)
        return Forecast(self._manifest, self._bank, offsets, weights, in_service, inflation)

    def expect(self, belief: Belief, sample: Sample) -> Expected:
        reported = sum(each.time + self._delay <= sample.time for each in belief.offsets[1:])
        estimate, size = self.forecast(belief, reported).at(sample.time, sample.heads.tolist())
        return Expected(estimate, size, reported)

    def learn(self, belief: Belief, sample: Sample) -> Belief:
        """Return the belief after `sample`, which is newer than all before it."""
        expected = self.expect(belief, sample)
        error = (sample.value - expected.estimate) / (belief.half_width * expected.size)
        direction = 1 if error > 0 else -1
        slipped = self._looks_slipped(sample.value, expected.estimate, abs(error))
        large = slipped or abs(error) > _MAX_PULL
        confirmed = direction == belief.surprise and (large or abs(error) > 1)
        if slipped and not confirmed:
            return replace(belief, suspect=sample, surprise=direction, disputed=True)
        if confirmed and (suspect := belief.suspect) is not None:
            belief = self._absorb(belief, suspect, self.expect(belief, suspect), confirmed)
            expected = self.expect(belief, sample)
        # The interval grows to hold any errors, so its first width is a yardstick too.
        disputed = large or abs(error) * belief.half_width > _USELESS * self._first_half_width
        belief = self._absorb(belief, sample, expected, confirmed)
        return replace(belief, suspect=None, surprise=direction if large else 0, disputed=disputed)

    def _looks_slipped(self, value: float, estimate: float, half_widths: float) -> bool:
        low, high = self._usual
        if low <= value <= high and half_widths < 2 * _MAX_PULL:
            return False
        if abs(value) > abs(estimate):
            return abs(value) > _SLIP_RATIO * abs(estimate) and half_widths > 1
        return abs(value) * _SLIP_RATIO < abs(estimate) and half_widths > 0.5

    def _absorb(
        self, belief: Belief, sample: Sample, expected: Expected, confirmed: bool
    ) -> Belief:
        estimate, size, reported = expected
        reach = np.inf if confirmed else _MAX_PULL * belief.half_width * size
        head_errors = min(max(sample.value, estimate - reach), estimate + reach) - sample.heads
        offsets = self._bank.update(belief.offsets[-1], sample.time, head_errors, confirmed)
        learned = replace(
            belief,
            offsets=(*belief.offsets[reported:], offsets),
            values=(*belief.values[reported:], sample.value),
        )
        if sample.trained_on:
            return learned  # its errors flatter the heads that were fitted to it

        foreseen = self._bank.predict(belief.offsets[reported], np.array([sample.time]))[0]
        evidence = min(belief.evidence + 1, _LOSS_MEMORY)
        losses = belief.losses + ((head_errors[:, None] - foreseen) ** 2 - belief.losses) / evidence
        errors = (*belief.errors, abs(sample.value - estimate) / size)[-KEPT_ERRORS:]
        uncorrected = float(sample.heads @ self._unaided_weights)
        comparison = LabComparison(sample.time, sample.value, estimate, belief.values[reported])
        return replace(
            learned,
            losses=np.maximum(losses, 1e-12 * losses.max() + 1e-300),
            evidence=evidence,
            half_width=half_width(self._correction.errors, errors),
            errors=errors,
            comparisons=(*belief.comparisons, comparison)[-KEPT_COMPARISONS:],
            uncorrected=(*belief.uncorrected, sample.value - uncorrected)[-KEPT_COMPARISONS:],
        )
