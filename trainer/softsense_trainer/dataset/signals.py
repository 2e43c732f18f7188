"""A table's columns as they would have reached a soft sensor."""

from dataclasses import dataclass

import numpy as np

from softsense_agent.core.arrays import Floats, Ints
from softsense_trainer.reading import Table


@dataclass(frozen=True)
class SignalRows:
    """Puts rows together only as they are asked for, so that years of them are not held twice."""

    signals: list[Floats]

    def __getitem__(self, rows: slice | Ints) -> Floats:
        """Each column is contiguous, which is how the soft sensor works quickest."""
        return np.moveaxis(np.array([each[rows] for each in self.signals]), 0, -1)


def signal_on(table: Table, name: str, lab_delay: float, times: Floats) -> Floats:
    """Put each value in the first row at or after the time it was known.

    A column with a lab delay is known that long after sampling, or when the table says so.
    """
    column: Floats = table.frame[name].to_numpy(float)
    if not lab_delay and len(times) == len(column):
        return column
    present, values = np.isfinite(column), np.full(len(times), np.nan)
    known = (_reporting_times(table, lab_delay) if lab_delay else table.seconds)[present]
    rows = times.searchsorted(known)
    values[rows[rows < len(times)]] = column[present][rows < len(times)]
    return values


def _reporting_times(table: Table, delay: float) -> Floats:
    assumed = table.seconds + delay
    if table.reported is None:
        return assumed
    stated = to_seconds(table.reported.reindex(table.frame.index).to_numpy())
    return np.where(np.isnan(stated), assumed, stated)


def to_seconds(times: np.typing.NDArray[np.datetime64]) -> Floats:
    """NaT becomes NaN."""
    seconds: Floats = (times - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    return seconds
