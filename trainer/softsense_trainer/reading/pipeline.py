"""From files to one table."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from softsense_trainer.reading.options import ReadOptions
from softsense_trainer.reading.table import Table

DEFAULTS = ReadOptions()


def _tidy(frame: pd.DataFrame) -> tuple[pd.DataFrame, bool]:
    frame = frame if "time" in frame else frame.reset_index(names="time")
    zoned = pd.Timestamp(frame["time"].iloc[0]).tz is not None
    for name in {"time", "reported"} & set(frame):
        frame = frame.assign(
            **{name: pd.to_datetime(frame[name], format="ISO8601", utc=True).dt.tz_localize(None)}
        )
    return frame, zoned


def table_from_frame(frame: pd.DataFrame, options: ReadOptions = DEFAULTS) -> Table:
    frame, zoned = _tidy(frame)
    frame = frame.groupby("time").last()
    reported = frame.pop("reported") if "reported" in frame else None
    return Table(frame.select_dtypes("number").astype(float), zoned, reported=reported)


def read_table(paths: Sequence[Path], options: ReadOptions = DEFAULTS) -> Table:
    frames = [pd.read_csv(path, encoding=options.encoding) for path in paths]
    return table_from_frame(pd.concat(frames), options)


def read_lab_results(path: Path, target: str, options: ReadOptions = DEFAULTS) -> pd.DataFrame:
    frame, zoned = _tidy(pd.read_csv(path, encoding=options.encoding))
    value = frame[Table(frame).column(target)].astype(float)
    results = pd.DataFrame(
        {"time": frame["time"], "reported": frame.get("reported", pd.NaT), "value": value}
    )
    results.attrs["zoned"] = zoned
    return results
