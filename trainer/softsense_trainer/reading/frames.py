"""A notebook's DataFrame, as if it were a sheet."""

import pandas as pd

from softsense_trainer.reading.layout import Sheet
from softsense_trainer.reading.names import made_unique, tidy_name, unit_in
from softsense_trainer.reading.notes import HeaderOnlyError, Origin
from softsense_trainer.reading.numbers import find_notation
from softsense_trainer.reading.options import ReadOptions

_ROWS_JUDGED = 100


def sheet_of(frame: pd.DataFrame, origin: Origin, options: ReadOptions) -> Sheet:
    if frame.empty:
        raise HeaderOnlyError(f"{origin.name}: there are no rows of values.")
    levels = [name if isinstance(name, tuple) else (name,) for name in frame.columns]
    cells = frame.set_axis([" ".join(map(tidy_name, name)).strip() for name in levels], axis=1)
    if isinstance(cells.index, pd.PeriodIndex):
        cells = cells.to_timestamp()
    if cells.index.dtype.kind not in "iu" or cells.index.name:
        unnamed = "time" if cells.index.dtype.kind == "M" else "index"
        names = [str(name or unnamed) for name in cells.index.names]
        cells = cells.reset_index(names=names, allow_duplicates=True)
    cells = cells.set_axis(made_unique(list(cells.columns)), axis=1)
    cells.index = pd.RangeIndex(1, len(cells) + 1)
    units = {name: unit for name in cells.columns if (unit := unit_in(name))}
    notation = find_notation(cells.head(_ROWS_JUDGED).to_numpy(object).tolist(), "", options)
    return Sheet(origin, cells, units, notation)
