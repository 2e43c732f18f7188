"""The tidy table that every command works from."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from softsense_trainer.reading.names import find_name
from softsense_trainer.reading.notes import Notes


@dataclass(frozen=True)
class Table:
    frame: pd.DataFrame
    """Floats, NaN where missing, under a sorted and unique index of naive times called "time"."""
    zoned: bool = False
    """True if the times are UTC; otherwise they are plant time, as written."""
    timed: bool = True
    """False if the files had no times, so that these are made up and evenly spaced."""
    units: dict[str, str] = field(default_factory=dict)
    lab_columns: tuple[str, ...] = ()
    """Columns from a separate lab table. They have values at their sampling times only."""
    reported: "pd.Series[pd.Timestamp] | None" = None
    """When results became known, by sampling time, if a file says."""
    logged_at: dict[str, pd.Index] = field(default_factory=dict)
    """For columns of joined tables: their own times, from which they may be carried to others."""
    notes: Notes = field(default_factory=Notes)

    @property
    def seconds(self) -> NDArray[np.float64]:
        return self.frame.index.to_numpy("datetime64[us]").astype(np.int64) / 1e6

    def column(self, name: str) -> str:
        """Return the column that a user means by `name`, or raise with the nearest."""
        return find_name(name, list(self.frame.columns))

    def as_logged(self, name: str) -> "Table":
        """Return the table with column `name` at its own times only."""
        if name not in self.logged_at:
            return self
        own = self.frame[name].where(self.frame.index.isin(self.logged_at[name]))
        frame = self.frame.copy(deep=False)
        frame[name] = own
        return replace(self, frame=frame)
