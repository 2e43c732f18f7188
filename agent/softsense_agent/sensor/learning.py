"""What one lab result teaches: the heads' offsets, their weights and the size of the errors.

`Learner.learn` is a pure step from one belief to the next, so results that come late, are
corrected or are withdrawn are handled by running the steps again in sampling order.
"""

import math

import msgspec
import numpy as np

from softsense_agent.arrays import Floats
from softsense_agent.sensor.manifest import Manifest
from softsense_agent.sensor.results import LabComparison
from softsense_agent.sensor.tracking import Offsets, TrackerBank

COVERAGE = 0.9
KEPT_COMPARISONS = 50
_LOSS_MEMORY = 30.0  # lab results
_SHARPNESS = 0.3  # likelihood would say 0.5, but errors are neither independent nor normal
# A result this many times the estimate, or this fraction of it, may have a slipped point.
_SLIP_RATIO = 4.0
# In half-widths of the interval: one result alone pulls no further than this.
_MAX_PULL = 2.5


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
    half_width: float
    comparisons: tuple[LabComparison, ...] = ()
    uncorrected: tuple[float, ...] = ()
    suspect: Sample | None = None
    surprise: int = 0  # the sign of the last error, if it was a large one


def member_weights(losses: Floats, evidence: float) -> Floats:
    """Weight each (head, tracker) by its mean squared error, more sharply with more evidence."""
    weights: Floats = (losses / losses.min()) ** (-_SHARPNESS * evidence)
    return weights / float(weights.sum())


class Learner:
    def __init__(self, manifest: Manifest) -> None:
        self.bank = TrackerBank(manifest.correction.trackers, manifest.lab.every)
        self._correction = manifest.correction
        self._delay = manifest.lab.delay
        self._usual = manifest.target.usual

    def start(self) -> Belief:
        losses = np.array(self._correction.losses)
        offsets = self.bank.start(len(losses))
        return Belief((offsets,), (None,), losses, self._correction.evidence, self._half_width(()))

    def learn(self, belief: Belief, sample: Sample) -> Belief:
        """Return the belief after `sample`, which is newer than all before it."""
        estimate = self.estimate(belief, sample)
        error = sample.value - estimate
        direction = 1 if error > 0 else -1
        slipped = self._looks_slipped(sample.value, estimate, belief.half_width)
        large = slipped or abs(error) > _MAX_PULL * belief.half_width
        confirmed = direction == belief.surprise and (large or abs(error) > belief.half_width)
        if slipped and not confirmed:
            return msgspec.structs.replace(belief, suspect=sample, surprise=direction)
        if confirmed and belief.suspect is not None:
            belief = self._absorb(belief, belief.suspect, confirmed=True)
        belief = self._absorb(belief, sample, confirmed)
        return msgspec.structs.replace(belief, suspect=None, surprise=direction if large else 0)

    def estimate(self, belief: Belief, sample: Sample) -> float:
        """Return the estimate at the sampling time, from the results reported by then."""
        weights = member_weights(belief.losses, belief.evidence)
        return float(np.vdot(weights, self._members(belief, sample)))

    def _reported(self, belief: Belief, time: float) -> int:
        return max(sum(each.time + self._delay <= time for each in belief.offsets) - 1, 0)

    def _members(self, belief: Belief, sample: Sample) -> Floats:
        offsets = belief.offsets[self._reported(belief, sample.time)]
        members: Floats = self.bank.predict(offsets, np.array([sample.time]))[0]
        return members + sample.heads[:, None]

    def _looks_slipped(self, value: float, estimate: float, half_width: float) -> bool:
        low, high = self._usual
        if low <= value <= high and abs(value - estimate) < 2 * _MAX_PULL * half_width:
            return False
        if abs(value) > abs(estimate):
            return abs(value) > _SLIP_RATIO * abs(estimate) and abs(value - estimate) > half_width
        return abs(value) * _SLIP_RATIO < abs(estimate) and abs(value - estimate) > half_width / 2

    def _absorb(self, belief: Belief, sample: Sample, confirmed: bool) -> Belief:
        weights = member_weights(belief.losses, belief.evidence)
        members = self._members(belief, sample)
        estimate = float(np.vdot(weights, members))
        reach = math.inf if confirmed else _MAX_PULL * belief.half_width
        value = min(max(sample.value, estimate - reach), estimate + reach)
        offsets = self.bank.update(belief.offsets[-1], sample.time, value - sample.heads, confirmed)
        reported = self._reported(belief, sample.time)
        learned = msgspec.structs.replace(
            belief,
            offsets=(*belief.offsets[reported:], offsets),
            values=(*belief.values[reported:], sample.value),
        )
        if sample.trained_on:
            return learned  # its errors flatter the heads that were fitted to it
        comparison = LabComparison(sample.time, sample.value, estimate, belief.values[reported])
        comparisons = (*belief.comparisons, comparison)[-KEPT_COMPARISONS:]
        uncorrected = sample.value - float(weights.sum(axis=1) @ sample.heads)
        evidence = min(belief.evidence + 1, _LOSS_MEMORY)
        losses = belief.losses + ((value - members) ** 2 - belief.losses) / evidence
        return msgspec.structs.replace(
            learned,
            losses=np.maximum(losses, 1e-12 * losses.max() + 1e-300),
            evidence=evidence,
            half_width=self._half_width(comparisons),
            comparisons=comparisons,
            uncorrected=(*belief.uncorrected, uncorrected)[-KEPT_COMPARISONS:],
        )

    def _half_width(self, comparisons: tuple[LabComparison, ...]) -> float:
        """The recent errors' 90th percentile; those of the validation fade out as they come."""
        prior = self._correction.errors
        sizes = np.array([*prior, *(abs(each.value - each.estimate) for each in comparisons)])
        fading = (1 - 2 / KEPT_COMPARISONS) ** np.arange(len(comparisons), -1, -1)
        prior_weight = fading[0] * KEPT_COMPARISONS / 4 / len(prior)
        weights = np.concatenate((np.full(len(prior), prior_weight), fading[1:]))
        order = sizes.argsort()
        # The next error counts as one more, so that few results give a wide interval.
        wanted = COVERAGE * (weights.sum() + 0.5)
        rank = min(int(weights[order].cumsum().searchsorted(wanted)), len(sizes) - 1)
        return max(sizes.item(order[rank]), 1e-3 * max(prior))
