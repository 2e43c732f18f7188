"""The one way that CSV is written."""

from pathlib import Path

import pandas as pd

from softsense_agent.atomic import write_atomically


def write_csv(frame: pd.DataFrame, path: Path, *, zoned: bool = False) -> None:
    """Write `frame`, with a DatetimeIndex as the first column. `zoned`: naive times are UTC."""
    text = frame.to_csv(
        index=isinstance(frame.index, pd.DatetimeIndex),
        date_format="%Y-%m-%dT%H:%M:%S" + ("Z" if zoned else ""),
    )
    write_atomically(path, text.encode())
