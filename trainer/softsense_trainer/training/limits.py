"""Learn from the history what is normal, so that the sensor can tell what is not.

The margins are wide: a healthy plant goes beyond its training data every season.
"""

import numpy as np
import pandas as pd

from softsense_agent.arrays import Floats
from softsense_agent.durations import HOUR
from softsense_agent.sensor.manifest import Input, Novelty, Target
from softsense_trainer.blocks import even_stride
from softsense_trainer.training.history import Column, History
from softsense_trainer.training.options import TrainOptions

# Margins beyond the training range, in widths of that range.
_FAMILIAR = 0.75
_PLAUSIBLE = {"snapshots": 5.0, "averages": 10.0}  # a live reading swings more than its averages
_BELOW_ZERO = 0.25
_SPIKE = 2.0  # times the largest jump seen
_STUCK = 2.0  # times the longest rest seen
_LEAST_STUCK_STEPS = 6
_MAY_REST = 0.2  # a signal that rested for this share of the history is never called stuck
_SAMPLED_AGE = 3.5  # spacings
_NOVELTY_ROWS = 20_000
_NOVELTY_MARGIN = 2.0
_NOVELTY_SHRINKAGE = 0.1
_USUAL = (0.01, 0.99)
_RAREST = 0.005  # of the readings, at each end
_GLITCH = 5.0  # widths of the others' range beyond it


def describe_target(history: History, options: TrainOptions) -> Target:
    minimum = options.minimum
    if minimum is None and history.results.min() >= 0:
        minimum = 0.0
    low, high = np.quantile(history.results, _USUAL).tolist()
    return Target(history.target, history.unit, minimum, options.maximum, (low, high))


def describe_inputs(history: History) -> list[Input]:
    columns = zip(history.columns, history.values.T, strict=True)
    return [_describe(history, column, values) for column, values in columns]


def describe_novelty(history: History, inputs: list[Input]) -> Novelty:
    """From rows of every hour, not just those at which the lab sampled."""
    values = history.with_columns([each.name for each in inputs]).values
    held = pd.DataFrame(values).ffill().to_numpy()[even_stride(len(values), _NOVELTY_ROWS)]
    centred = np.nan_to_num(held - [each.mean for each in inputs])
    standard = centred / [each.scale for each in inputs]
    covariance = standard.T @ standard / len(standard) + _NOVELTY_SHRINKAGE * np.eye(len(inputs))
    whitening = np.linalg.inv(np.linalg.cholesky(covariance)).T
    distances = np.linalg.norm(standard @ whitening, axis=1)
    typical = max(np.quantile(distances, 0.995), np.sqrt(len(inputs)) + 2)
    return Novelty(whitening.tolist(), float(_NOVELTY_MARGIN * typical))


def _describe(history: History, column: Column, values: Floats) -> Input:
    present = np.isfinite(values)
    # A lab column may have had nothing reported yet within a short history.
    times, values = history.times[present], values[present] if present.any() else np.zeros(1)
    low, high = float(values.min()), float(values.max())
    width = high - low or 1.0
    margin = _PLAUSIBLE[history.rows] * width
    lowest = max(low - margin, -_BELOW_ZERO * width) if low >= 0 else low - margin
    jump = np.abs(np.diff(values)).max(initial=width / 4)
    return Input(
        name=column.name,
        unit=column.unit,
        mean=float(values.mean()),
        scale=float(values.std()) or 1.0,
        familiar=_familiar(values),
        plausible=(lowest, high + margin),
        spike=float(_SPIKE * jump),
        stuck_after=_stuck_after(times, values, max(column.spacing, history.step)),
        sampled=column.sampled,
        max_age=_SAMPLED_AGE * column.spacing if column.sampled else 2 * min(history.step, HOUR),
        lab_delay=column.lab_delay,
    )


def _familiar(values: Floats) -> tuple[float, float]:
    """Leave out glitches, as one would make every reading up to its size look familiar."""
    low = np.quantile(values, _RAREST, method="higher")
    high = np.quantile(values, 1 - _RAREST, method="lower")
    if (reach := _GLITCH * (high - low)) > 0:
        values = values[(values >= low - reach) & (values <= high + reach)]
    margin = _FAMILIAR * (float(np.ptp(values)) or 1.0)
    return float(values.min()) - margin, float(values.max()) + margin


def _stuck_after(times: Floats, values: Floats, spacing: float) -> float | None:
    if len(times) < 2:
        return None
    # From a rest's first reading to its last, so that a hole in the data is no rest.
    last = np.append(np.flatnonzero(np.diff(values)), len(values) - 1)
    longest = float(np.max(times[last] - times[np.append(0, last[:-1] + 1)])) + spacing
    if longest > _MAY_REST * np.ptp(times):
        return None
    return max(_STUCK * longest, _LEAST_STUCK_STEPS * spacing, HOUR)
