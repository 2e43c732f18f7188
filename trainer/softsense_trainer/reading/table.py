"""The tidy table that every command works from."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from softsense_agent.errors import SoftsenseError, suggestion
from softsense_trainer.reading.notes import Notes


@dataclass(frozen=True)
class Table:
    frame: pd.DataFrame
    zoned: bool = False
    timed: bool = True
    units: dict[str, str] = field(default_factory=dict)
    lab_columns: tuple[str, ...] = ()
    reported: "pd.Series[pd.Timestamp] | None" = None
    notes: Notes = field(default_factory=Notes)

    @property
    def seconds(self) -> NDArray[np.float64]:
        return self.frame.index.to_numpy("datetime64[us]").astype(np.int64) / 1e6

    def column(self, name: str) -> str:
        for column in self.frame.columns:
            if column.casefold() == name.strip().casefold():
                return column
        raise SoftsenseError(f"there is no column '{name}'. {suggestion(name, self.frame.columns)}")
