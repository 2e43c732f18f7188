"""Join series on time. A value may be carried to later rows, and never to earlier ones."""

import fnmatch
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd

from softsense_agent.durations import DAY, HOUR, MINUTE, format_duration
from softsense_agent.errors import SoftsenseError, suggestion
from softsense_trainer.reading.limits import MAX_CELLS, check_limit
from softsense_trainer.reading.names import folded, made_unique, words_of
from softsense_trainer.reading.notes import Notes, quoted
from softsense_trainer.reading.options import ReadOptions
from softsense_trainer.reading.parts import Part
from softsense_trainer.reading.screening import screened
from softsense_trainer.reading.stacking import concatenated, in_time_order, stacked
from softsense_trainer.reading.table import Table

UNTIMED_START = np.datetime64("2000-01-01", "us")
UNTIMED_STEP = MINUTE
_LAB_STEP = 2 * HOUR  # anything faster is an instrument
_LAB_SPARSENESS = 4
_LONGEST_HOLD = DAY
_STEADY_SHARE = 0.7


def joined(parts: list[Part], notes: Notes, options: ReadOptions) -> Table:
    if not all(part.timed for part in parts):
        return _in_row_order(parts, notes, options)
    _check_zones(parts)
    parts = stacked(parts)
    labs = _find_labs(parts, options)
    parts = [
        in_time_order(part, lab or part.reported is not None)
        for part, lab in zip(parts, labs, strict=True)
    ]
    parts = [screened(part, options) for part in _with_distinct_names(parts, labs)]
    if options.row_step:
        parts = [
            part if lab else _thinned(part, options.row_step)
            for part, lab in zip(parts, labs, strict=True)
        ]
    lab_columns = tuple(
        name for part, lab in zip(parts, labs, strict=True) if lab for name in part.values.columns
    )
    return Table(
        _on_one_timeline(parts, labs, options),
        zoned=parts[0].zoned,
        units={name: unit for part in parts for name, unit in part.units.items()},
        lab_columns=lab_columns,
        reported=_reported(parts),
        notes=notes,
    )


def _in_row_order(parts: list[Part], notes: Notes, options: ReadOptions) -> Table:
    untimed = next(part for part in parts if not part.timed)
    if any(part.timed or set(part.values.columns) != set(untimed.values.columns) for part in parts):
        raise untimed.origin.error(
            "there is no time column, so its rows cannot be matched with others. "
            "Name one with --time-column, or choose sheets with --sheet."
        )
    part, step = concatenated(parts), options.row_step or UNTIMED_STEP
    part.origin.note(
        f"has no time column: rows are taken in order, {format_duration(step)} apart (--row-step)"
    )
    times = UNTIMED_START + np.arange(len(part.values)) * np.timedelta64(round(step * 1e6), "us")
    frame = screened(part, options).values.set_axis(pd.DatetimeIndex(times, name="time"))
    return Table(frame, timed=False, units=part.units, notes=notes)


def _check_zones(parts: list[Part]) -> None:
    by_zoning = {part.zoned: part.origin.name for part in parts}
    if len(by_zoning) > 1:
        raise SoftsenseError(
            f"the times in {by_zoning[True]} have an offset from UTC, and those in "
            f"{by_zoning[False]} have none. Name the plant's zone, as in "
            "--timezone Europe/Amsterdam."
        )


def _is_on_change(name: str, options: ReadOptions) -> bool:
    return any(
        folded(name) == folded(each) or fnmatch.fnmatchcase(folded(name), folded(each))
        for each in options.on_change
    )


def _find_labs(parts: list[Part], options: ReadOptions) -> list[bool]:
    """A lab's part says so, by its name or its reporting times, or is far sparser than the rest."""
    if len(parts) == 1:
        return [False]
    declared = [
        part.reported is not None
        or (part.step >= _LAB_STEP and "lab" in words_of(part.label).split())
        for part in parts
    ]
    if all(declared):
        declared = [False] * len(parts)
    fastest = min(part.step for part, lab in zip(parts, declared, strict=True) if not lab)
    return [
        (lab or (part.step >= max(_LAB_STEP, _LAB_SPARSENESS * fastest) and part.step > fastest))
        and not all(_is_on_change(name, options) for name in part.values.columns)
        for part, lab in zip(parts, declared, strict=True)
    ]


def _with_distinct_names(parts: list[Part], labs: list[bool]) -> list[Part]:
    """Put the sheet's or file's name before a shared name, except for the one live signal."""
    bearers = Counter(name for part in parts for name in part.values.columns)
    live = Counter(
        name
        for part, lab in zip(parts, labs, strict=True)
        if not lab
        for name in part.values.columns
    )
    wanted = [
        name if bearers[name] == 1 or (not lab and live[name] == 1) else f"{part.label} {name}"
        for part, lab in zip(parts, labs, strict=True)
        for name in part.values.columns
    ]
    unique, renamed_parts = iter(made_unique(wanted)), []
    for part in parts:
        names = {name: next(unique) for name in part.values.columns}
        if changed := [quoted(new) for old, new in names.items() if new != old]:
            part.origin.note(f"other tables have the same names, so these are {', '.join(changed)}")
        units = {names[name]: unit for name, unit in part.units.items() if name in names}
        renamed_parts.append(replace(part, values=part.values.rename(columns=names), units=units))
    return renamed_parts


def _thinned(part: Part, step: float) -> Part:
    """Keep each signal's last value up to every multiple of `step`."""
    ticks = pd.DatetimeIndex(part.values.index).ceil(pd.Timedelta(seconds=step))
    return replace(part, values=part.values.groupby(ticks).last(), reported=None)


def _on_one_timeline(parts: list[Part], labs: list[bool], options: ReadOptions) -> pd.DataFrame:
    names = [name for part in parts for name in part.values.columns]
    for pattern in options.on_change:
        if not any(_is_on_change(name, replace(options, on_change=(pattern,))) for name in names):
            raise SoftsenseError(
                f"--on-change: there is no column '{pattern}'. {suggestion(pattern, names)}"
            )
    if len(parts) == 1 and not options.on_change:
        return parts[0].values
    live = _union([part for part, lab in zip(parts, labs, strict=True) if not lab])
    times = _union(parts)
    check_limit(
        "the joined table",
        len(times) * len(names),
        MAX_CELLS,
        "cells",
        "Thin it, as in --row-step 1min.",
    )
    lab_only = ~np.isin(times, live)
    columns = {}
    for part, lab in zip(parts, labs, strict=True):
        own = part.values.index.to_numpy()
        latest = np.searchsorted(own, times, side="right") - 1
        age = np.where(latest < 0, np.inf, (times - own[latest]) / np.timedelta64(1, "s"))
        hold = 0.0 if lab else _hold(part)
        # A slow series may be the target, and carried onto other rows it would pose as results.
        valid = (age == 0) | ((age < hold) & (lab_only | (part.step < _LAB_STEP)))
        for name in part.values.columns:
            if _is_on_change(name, options):
                columns[name] = np.where(
                    latest < 0, np.nan, part.values[name].ffill().to_numpy()[latest]
                )
            else:
                columns[name] = np.where(valid, part.values[name].to_numpy()[latest], np.nan)
        _note_join(part, lab, hold if (valid & (age > 0) & ~lab_only).any() else 0.0, parts)
    return pd.DataFrame(columns, pd.DatetimeIndex(times, name="time"), copy=False)


def _union(parts: list[Part]) -> np.ndarray:
    times = np.sort(np.concatenate([part.values.index.to_numpy() for part in parts]), kind="stable")
    return np.asarray(times[np.append(True, times[1:] != times[:-1])])


def _hold(part: Part) -> float:
    """Return how long a value stands: a step if logged by the clock, a day if on change."""
    step = float(np.median(part.gaps)) if len(part.gaps) else _LONGEST_HOLD
    steady = len(part.gaps) > 1 and np.isclose(part.gaps, step, rtol=0.1).mean() >= _STEADY_SHARE
    if not steady and part.values.shape[1] == 1:  # each signal changes at times of its own
        return _LONGEST_HOLD
    return step * (1 if (part.gaps >= step).all() else 1.1)


def _note_join(part: Part, lab: bool, hold: float, parts: list[Part]) -> None:
    subject = quoted(part.values.columns[0]) if part.values.shape[1] == 1 else "its columns"
    if lab:
        part.origin.note(
            f"took {subject} for lab results, which stay at their sampling times", routine=True
        )
    elif hold:
        part.origin.note(
            f"carried {subject} to later rows for less than {format_duration(hold)}", routine=True
        )
    others = [other.span for other in parts if other is not part]
    if others and all(end < part.span[0] or start > part.span[1] for start, end in others):
        part.origin.note(
            f"runs from {part.span[0]} to {part.span[1]}, when no other table has rows"
        )


def _reported(parts: list[Part]) -> "pd.Series[pd.Timestamp] | None":
    known = [
        pd.Series(part.reported, part.values.index, name="reported")
        for part in parts
        if part.reported is not None
    ]
    return pd.concat(known).groupby(level=0).max() if known else None
