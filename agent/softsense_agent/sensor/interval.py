"""The 90% interval: a percentile of recent lab errors, into which the validation's fade."""

from collections.abc import Sequence

import numpy as np

COVERAGE = 0.9
KEPT_ERRORS = 100
_FADING = 0.97  # of an error's weight, with each newer one
_VALIDATION_WORTH = 12.0  # lab results


def half_width(validated: Sequence[float], recent: Sequence[float]) -> float:
    """Both hold sizes of errors; `recent` has the oldest first."""
    sizes = np.array([*validated, *recent])
    fading = _FADING ** np.arange(len(recent), -1, -1)
    each_validated = fading[0] * _VALIDATION_WORTH / len(validated)
    weights = np.concatenate((np.full(len(validated), each_validated), fading[1:]))
    order = sizes.argsort()
    # The next error counts too, so that few results give a wider interval.
    rank = weights[order].cumsum().searchsorted(COVERAGE * (weights.sum() + 0.5))
    return max(sizes.item(order[min(int(rank), len(sizes) - 1)]), 1e-3 * max(validated), 1e-300)
