"""Make one table of all the parts."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd

from softsense_agent.durations import MINUTE, format_duration
from softsense_agent.errors import SoftsenseError
from softsense_trainer.reading.names import made_unique, words_of
from softsense_trainer.reading.notes import Notes, Origin, listed
from softsense_trainer.reading.options import ReadOptions
from softsense_trainer.reading.parts import Part
from softsense_trainer.reading.screening import screened
from softsense_trainer.reading.stacking import concatenated, in_time_order, stacked
from softsense_trainer.reading.table import Table
from softsense_trainer.reading.timeline import SLOW_STEP, is_on_change, on_one_timeline

_UNTIMED_START = np.datetime64("2000-01-01", "us")
_UNTIMED_STEP = MINUTE
_LAB_SPARSENESS = 4


def joined(parts: list[Part], notes: Notes, options: ReadOptions) -> Table:
    if not all(part.timed for part in parts):
        return _in_row_order(parts, notes, options)
    _check_zones(parts)
    parts = _with_distinct_names(_with_labs_marked(stacked(parts), options))
    parts = [screened(in_time_order(part), options) for part in parts]
    if lab_columns := [name for part in parts if part.lab for name in part.names]:
        text = f"lab results, which stay at their sampling times: {listed(lab_columns, 4)}"
        Origin("", notes).note(text)
    frame, logged_at = on_one_timeline(parts, options)
    return Table(
        frame,
        zoned=parts[0].zoned,
        units={name: unit for part in parts for name, unit in part.units.items()},
        lab_columns=tuple(lab_columns),
        reported=_reported(parts),
        logged_at=logged_at,
        notes=notes,
    )


def _in_row_order(parts: list[Part], notes: Notes, options: ReadOptions) -> Table:
    untimed = next(part for part in parts if not part.timed)
    if any(part.timed or set(part.names) != set(untimed.names) for part in parts):
        raise untimed.origin.error(
            "there is no time column, so its rows cannot be matched with others. "
            "Name one with --time-column, or choose sheets with --sheet."
        )
    part, step = screened(concatenated(parts), options), options.row_step or _UNTIMED_STEP
    part.origin.note(
        f"has no time column: rows are taken in order, {format_duration(step)} apart (--row-step)"
    )
    times = _UNTIMED_START + np.arange(len(part.values)) * np.timedelta64(round(step * 1e6), "us")
    frame = part.values.set_axis(pd.DatetimeIndex(times, name="time"))
    return Table(frame, timed=False, units=part.units, notes=notes)


def _check_zones(parts: list[Part]) -> None:
    by_zoning = {part.zoned: part.origin.name for part in parts}
    if len(by_zoning) > 1:
        raise SoftsenseError(
            f"the times in {by_zoning[True]} have an offset from UTC, and those in "
            f"{by_zoning[False]} have none. Name the plant's zone, as in "
            "--timezone Europe/Amsterdam."
        )


def _with_labs_marked(parts: list[Part], options: ReadOptions) -> list[Part]:
    """A lab's part says so, by its name or its reporting times, or is far sparser than the rest."""
    if len(parts) == 1:
        return parts
    declared = [_says_lab(part) for part in parts]
    if all(declared):
        declared = [False] * len(parts)
    fastest = min(part.step for part, lab in zip(parts, declared, strict=True) if not lab)
    marked = []
    for part, lab in zip(parts, declared, strict=True):
        sparse = part.step > fastest and part.step >= max(SLOW_STEP, _LAB_SPARSENESS * fastest)
        held = all(is_on_change(name, options.on_change) for name in part.names)
        marked.append(replace(part, lab=(lab or sparse) and not held))
    return marked


def _says_lab(part: Part) -> bool:
    named = {"lab", "laboratory", "labor", "lims"} & set(words_of(part.label).split())
    return part.reported is not None or (bool(named) and part.step >= SLOW_STEP)


def _with_distinct_names(parts: list[Part]) -> list[Part]:
    """Put the sheet's or file's name before a shared name, except for the one live signal."""
    bearers = Counter(name for part in parts for name in part.names)
    live = Counter(name for part in parts if not part.lab for name in part.names)
    wanted = [
        name if bearers[name] == 1 or (not part.lab and live[name] == 1) else f"{part.label} {name}"
        for part in parts
        for name in part.names
    ]
    unique, renamed = iter(made_unique(wanted)), []
    for part in parts:
        names = {name: next(unique) for name in part.names}
        if changed := [new for old, new in names.items() if new != old]:
            part.origin.note(f"other tables have the same names, so these are {listed(changed)}")
        renamed.append(part.renamed(names))
    return renamed


def _reported(parts: list[Part]) -> "pd.Series[pd.Timestamp] | None":
    known = [
        pd.Series(part.reported, part.values.index, name="reported")
        for part in parts
        if part.reported is not None
    ]
    return pd.concat(known).groupby(level=0).max() if known else None
