"""From files to one table.

    file -> grid of cells    text_files, workbooks
         -> named columns    layout, header
         -> timed parts      extraction: time_columns, row_times, numbers, flags, long_form
         -> one table        joining: stacking, screening, timeline

Every step either reads rightly, sets something aside with a note, or refuses.
"""

import csv
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from softsense_agent.errors import SoftsenseError
from softsense_trainer.reading.extraction import read_parts
from softsense_trainer.reading.frames import sheet_of
from softsense_trainer.reading.joining import joined
from softsense_trainer.reading.layout import find_table
from softsense_trainer.reading.limits import MAX_TEXT_BYTES, check_limit
from softsense_trainer.reading.names import find_name
from softsense_trainer.reading.notes import HeaderOnlyError, NoTableError, Notes, Origin
from softsense_trainer.reading.options import ReadOptions
from softsense_trainer.reading.parts import Part
from softsense_trainer.reading.stacking import stacked
from softsense_trainer.reading.table import Table
from softsense_trainer.reading.text_files import TextGrid
from softsense_trainer.reading.workbooks import is_workbook, read_sheets

DEFAULTS = ReadOptions()
_FRAME = "the DataFrame"
_RESULT_TYPES = {"time": "datetime64[us]", "reported": "datetime64[us]", "value": "float64"}


def read_table(paths: Sequence[Path], options: ReadOptions = DEFAULTS) -> Table:
    """Read plant files and join them on time."""
    if not paths:
        raise SoftsenseError("give at least one file.")
    notes = Notes()
    files = [Path(path) for path in paths]
    alike = len({path.name for path in files}) < len(set(files))
    origins = [Origin(str(path) if alike else path.name, notes) for path in files]
    parts = [
        part
        for path, origin in zip(files, origins, strict=True)
        for part in _read_file(path, origin, options)
    ]
    return joined(parts, notes, options)


def table_from_frame(frame: pd.DataFrame, options: ReadOptions = DEFAULTS) -> Table:
    """Read a DataFrame by the rules for files. Its time may be the index or a column."""
    origin = Origin(_FRAME, Notes())
    return joined(_read_frame(frame, origin, options), origin.notes, options)


def read_lab_results(
    source: Path | pd.DataFrame, target: str, options: ReadOptions = DEFAULTS
) -> pd.DataFrame:
    """Return the columns time, reported and value, in file order.

    A repeated time is a correction or, with no value, a withdrawal. `attrs["zoned"]` says
    whether the times are UTC, `attrs["unit"]` is the target's and `attrs["notes"]` lists what was
    set aside. A file that has no results yet has only "notes".
    """
    origin = Origin(_FRAME if isinstance(source, pd.DataFrame) else source.name, Notes())
    try:
        if isinstance(source, pd.DataFrame):
            parts = _read_frame(source, origin, options)
        else:
            parts = _read_file(source, origin, options)
    except HeaderOnlyError:
        results = pd.DataFrame(columns=list(_RESULT_TYPES)).astype(_RESULT_TYPES)
        results.attrs = {"notes": [f"{origin.name}: holds no results"]}
        return results
    if not all(part.timed for part in parts):
        raise origin.error("lab results need a column with the time of sampling.")
    part, name = _lab_column(stacked(parts), target, origin)
    results = pd.DataFrame(
        {
            "time": part.values.index,
            "reported": part.reporting_times,
            "value": part.values[name].to_numpy(),
        }
    )
    # In a sheet of several analytes, a second row at one time is empty for want of a result.
    other_results = part.values.drop(columns=name).notna().any(axis="columns").to_numpy()
    withdrawn = results["time"].duplicated() & ~other_results
    results = results[results["value"].notna() | withdrawn].reset_index(drop=True)
    unit = part.units.get(name, "")
    results.attrs = {"zoned": part.zoned, "unit": unit, "notes": origin.notes.summary()}
    return results


def _lab_column(parts: list[Part], target: str, origin: Origin) -> tuple[Part, str]:
    """Find the target under its own name, or the one it got when it was joined for training."""
    columns = [(part, name) for part in parts for name in part.values.columns]
    labelled = {f"{part.label} {name}": (part, name) for part, name in columns}
    if target in labelled:
        return labelled[target]
    names = [name for _, name in columns]
    choices = {
        name if names.count(name) == 1 else f"{part.label} {name}": (part, name)
        for part, name in columns
    }
    try:
        return choices["value" if names == ["value"] else find_name(target, choices)]
    except SoftsenseError as error:
        raise origin.error(str(error)) from None


def _read_frame(frame: pd.DataFrame, origin: Origin, options: ReadOptions) -> list[Part]:
    return read_parts(sheet_of(frame, origin, options), options)


def _read_file(path: Path, origin: Origin, options: ReadOptions) -> list[Part]:
    check_limit(origin.name, path.stat().st_size, MAX_TEXT_BYTES, "bytes")
    if is_workbook(path):
        return _read_workbook(path, origin, options)
    try:
        sheet = find_table(TextGrid(path, origin, options.encoding), options)
    except csv.Error as error:
        raise origin.error(f"this is not a table, or a quote is left open ({error}).") from None
    return [replace(part, label=path.stem) for part in read_parts(sheet, options)]


def _read_workbook(path: Path, origin: Origin, options: ReadOptions) -> list[Part]:
    parts: list[Part] = []
    empty = []
    for name, grid in read_sheets(path, origin, options.sheets):
        label = path.stem if grid.origin.name == origin.name else name
        try:
            parts += [
                replace(part, label=label)
                for part in read_parts(find_table(grid, options), options)
            ]
        except NoTableError as error:
            empty.append(str(error))
            grid.origin.note("left out: it holds no table", routine=True)
    if not parts:
        raise SoftsenseError(" ".join(empty) or f"{origin.name}: there is no visible sheet.")
    timed = [part for part in parts if part.timed]
    for part in parts:
        if timed and not part.timed:
            part.origin.note("left out: it has no time column; --sheet reads it alone")
    return timed or parts
