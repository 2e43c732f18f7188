"""The linear members."""

import numpy as np

from softsense_agent.sensor.manifest import Tracker
from softsense_trainer.training.auto.ensemble import Member
from softsense_trainer.training.auto.folds import VERSIONS, Corrected
from softsense_trainer.training.auto.ridge import relevance_slopes
from softsense_trainer.training.auto.scales import Plain, Scale
from softsense_trainer.training.auto.views import Limiter, View
from softsense_trainer.training.examples import Examples


def fit_constant(limiter: Limiter) -> list[Member]:
    """With the lab correction, this member is the lab-only estimate."""
    return [Member(limiter, Plain(), np.zeros(len(limiter.centre)))] * VERSIONS


def fit_slopes(
    examples: Examples, view: View, scale: Scale, tracker: Tracker | None
) -> list[Member]:
    data = Corrected.of(examples, view.apply(examples.x), scale.fitted(examples.y), tracker)
    versions = relevance_slopes(data, [view.input_of, view.filter_of])
    return [Member(view.limiter, scale, view.mixing @ slopes) for slopes in versions]
