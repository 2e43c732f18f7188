"""The unit that is stacked, screened and joined: signals that share their times."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from softsense_trainer.reading.notes import Origin


@dataclass
class Part:
    origin: Origin
    values: pd.DataFrame
    """Indexed by time, or by row number if not `timed`; at first in file order, with repeats."""
    units: dict[str, str] = field(default_factory=dict)
    timed: bool = True
    zoned: bool = False
    reported: np.ndarray | None = None
    label: str = ""
    """The name of the sheet or file, to tell its columns from others of the same name."""
    lab: bool = False

    @property
    def names(self) -> list[str]:
        return list(self.values.columns)

    @property
    def reporting_times(self) -> np.ndarray:
        if self.reported is None:
            return np.full(len(self.values), "NaT", "datetime64[us]")
        return self.reported

    @cached_property
    def span(self) -> tuple[pd.Timestamp, pd.Timestamp]:
        return self.values.index.min(), self.values.index.max()

    @cached_property
    def step(self) -> float:
        """The usual seconds between rows that hold a value; infinite for a single one."""
        gaps = gaps_between(self.values.index[self.values.notna().any(axis="columns")])
        return float(np.median(gaps)) if len(gaps) else np.inf

    def rows(self, chosen: np.ndarray) -> "Part":
        """Return the rows that a mask or a list of positions picks."""
        if chosen.dtype == bool and chosen.all():
            return self
        reported = None if self.reported is None else self.reported[chosen]
        return replace(self, values=self.values.iloc[chosen], reported=reported)

    def renamed(self, names: Mapping[str, str]) -> "Part":
        units = {new: self.units[old] for old, new in names.items() if old in self.units}
        return replace(self, values=self.values.rename(columns=names), units=units)


def gaps_between(times: pd.Index) -> np.ndarray:
    """Return the seconds between successive distinct times."""
    gaps = np.diff(np.sort(times.to_numpy())) / np.timedelta64(1, "s")
    return np.asarray(gaps[gaps > 0])
