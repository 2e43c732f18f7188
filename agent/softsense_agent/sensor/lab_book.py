"""The lab results of the last weeks, in sampling order, and the belief that follows from them."""

import bisect
from functools import reduce

import msgspec

from softsense_agent.durations import DAY
from softsense_agent.sensor.learning import Belief, Learner, Sample

LAB_HORIZON = 60 * DAY
MAX_OPEN_RESULTS = 1000


class LabBook(msgspec.Struct):
    settled: Belief  # after the results that can no longer be corrected
    belief: Belief
    samples: list[Sample] = []
    closed_until: float = float("-inf")

    def find(self, time: float) -> Sample | None:
        index = self._index(time)
        found = index < len(self.samples) and self.samples[index].time == time
        return self.samples[index] if found else None

    def enter(self, learner: Learner, sample: Sample) -> tuple[float, bool]:
        """Add or replace a result. Return the estimate for it, and whether it is held back."""
        index = self._index(sample.time)
        before = self.belief
        if index < len(self.samples):
            before = reduce(learner.learn, self.samples[:index], self.settled)
        self.samples[index : index + (self.find(sample.time) is not None)] = [sample]
        after = learner.learn(before, sample)
        self.belief = reduce(learner.learn, self.samples[index + 1 :], after)
        self._settle(learner)
        return learner.expect(before, sample).estimate, after.suspect is sample

    def withdraw(self, learner: Learner, time: float) -> None:
        del self.samples[self._index(time)]
        self.belief = reduce(learner.learn, self.samples, self.settled)

    def _index(self, time: float) -> int:
        return bisect.bisect_left(self.samples, time, key=lambda sample: sample.time)

    def _settle(self, learner: Learner) -> None:
        samples = self.samples
        while len(samples) > MAX_OPEN_RESULTS or samples[0].time < samples[-1].time - LAB_HORIZON:
            self.closed_until = samples[0].time
            self.settled = learner.learn(self.settled, samples.pop(0))
