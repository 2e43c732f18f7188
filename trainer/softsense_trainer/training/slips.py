"""Lab results in a history that look like a slipped decimal point.

As in service, one that a neighbour bears out is a real upset, and stays.
"""

from dataclasses import replace

import numpy as np

from softsense_agent.arrays import Bools
from softsense_trainer.training.history import History
from softsense_trainer.training.options import TrainOptions

_BULK = (0.05, 0.95)
_SLIP_RATIO = 4.0
_BORNE_OUT = 1.5
_LISTED_RESULTS = 3


def find_slips(history: History, options: TrainOptions) -> Bools:
    sizes = np.abs(history.results)
    low, high = np.quantile(sizes, _BULK, method="nearest")
    # These two ask for the paper's own treatment of outliers.
    if not high or options.settings.as_published or options.settings.grubbs:
        return np.zeros(len(sizes), bool)
    large = (sizes > _SLIP_RATIO * high) & ~_beside(sizes > _BORNE_OUT * high)
    small = (_SLIP_RATIO * sizes < low) & ~_beside(_BORNE_OUT * sizes < low)
    # Where small results are usual, one that is smaller still does no harm.
    slips: Bools = large | (small & (high < _SLIP_RATIO * low))
    return slips


def without_slips(history: History, options: TrainOptions) -> History:
    kept = ~find_slips(history, options)
    return replace(history, result_times=history.result_times[kept], results=history.results[kept])


def slip_notes(history: History, options: TrainOptions) -> list[str]:
    rows = np.flatnonzero(find_slips(history, options))
    notes = [
        f"{history.target} is {history.results[row]:g} at {history.when(history.result_times[row])}"
        ", far from its other results, so it is not fitted. Check its decimal point."
        for row in rows[:_LISTED_RESULTS]
    ]
    more = len(rows) - len(notes)
    return notes + [f"{more} more such results are not fitted."] * (more > 0)


def _beside(marked: Bools) -> Bools:
    padded = np.pad(marked, 1)
    return padded[:-2] | padded[2:]
