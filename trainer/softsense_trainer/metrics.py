"""The usual measures of error."""

import numpy as np

from softsense_agent.arrays import Floats
from softsense_agent.sensor.manifest import Scores


def score(measured: Floats, estimated: Floats) -> Scores:
    """MAPE leaves out rows measured as zero; it and R² are None where they have no meaning."""
    errors = measured - estimated
    nonzero = measured != 0
    relative = np.abs(errors[nonzero] / measured[nonzero])
    squared, variance = float(np.mean(errors**2)), float(measured.var())
    return Scores(
        rows=len(errors),
        rmse=squared**0.5,
        mae=float(np.abs(errors).mean()),
        mape=100 * float(relative.mean()) if len(relative) else None,
        r2=1 - squared / variance if np.ptp(measured) else None,
    )
