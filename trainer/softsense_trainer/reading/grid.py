"""A rectangle of cells, before anything is known about its meaning."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import pandas as pd

from softsense_trainer.reading.cells import Row
from softsense_trainer.reading.notes import Origin

TOP_ROWS = 200


class Grid(Protocol):
    """Rows are numbered from 1, as a spreadsheet shows them, and columns from 0."""

    origin: Origin
    separator: str

    def top(self) -> list[Row]:
        """Return the first `TOP_ROWS` rows, each as long as it was written."""

    def rows(self) -> Sequence[Row]: ...

    def body(self, skip: int, decimal: str | None) -> pd.DataFrame:
        """Return what follows the first `skip` rows, with plain numbers already converted."""


@dataclass
class CellGrid:
    origin: Origin
    cells: Sequence[Row]
    separator: str = ""

    def top(self) -> list[Row]:
        return list(self.cells[:TOP_ROWS])

    def rows(self) -> Sequence[Row]:
        return self.cells

    def body(self, skip: int, decimal: str | None) -> pd.DataFrame:
        numbers = pd.RangeIndex(skip + 1, len(self.cells) + 1)
        return pd.DataFrame(list(self.cells[skip:]), index=numbers, dtype=object)
