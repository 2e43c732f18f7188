"""Put the pieces of each series together: monthly files, overlapping exports, repeated times."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd

from softsense_trainer.reading.names import folded, same_unit
from softsense_trainer.reading.notes import counted, quoted
from softsense_trainer.reading.parts import Part

_SIMILAR_STEP = 4
_MOSTLY = 0.5


def stacked(parts: list[Part]) -> list[Part]:
    """Return one part for each set of parts that continue one another."""
    spelling: dict[str, str] = {}
    groups: list[list[Part]] = []
    for part in [_respelled(part, spelling) for part in parts]:
        fitting = [group for group in groups if _continues(part, group)]
        if fitting:
            max(
                fitting, key=lambda group: (group[0].label == part.label, _likeness(part, group[0]))
            ).append(part)
        else:
            groups.append([part])
    return [concatenated(group) for group in groups]


def _respelled(part: Part, spelling: dict[str, str]) -> Part:
    """Spell each name as the first file does that has it."""
    repeats = Counter(map(folded, part.names))
    alone = [name for name in part.names if repeats[folded(name)] == 1]
    names = {name: spelling.setdefault(folded(name), name) for name in alone}
    return part.renamed({name: names.get(name, name) for name in part.names})


def _likeness(one: Part, other: Part) -> float:
    mine, theirs = set(one.values.columns), set(other.values.columns)
    return len(mine & theirs) / len(mine | theirs)


def _continues(part: Part, group: list[Part]) -> bool:
    likeness = _likeness(part, group[0])
    if not likeness:
        return False
    steps = sorted([part.step, group[0].step])
    if likeness < 1 and steps[1] > _SIMILAR_STEP * steps[0]:
        return False
    return not any(_rivals(part, other) for other in group)


def _rivals(one: Part, other: Part) -> bool:
    """True if two parts cover the same period with different values, as inlet and outlet do."""
    start, end = max(one.span[0], other.span[0]), min(one.span[1], other.span[1])
    if start >= end:
        return False
    shared = one.values.columns.intersection(other.values.columns)
    mine, theirs = (
        frame[(frame.index >= start) & (frame.index <= end) & ~frame.index.duplicated()]
        for frame in (one.values[shared], other.values[shared])
    )
    if max(len(mine) / len(one.values), len(theirs) / len(other.values)) < _MOSTLY:
        return False
    left, right = (frame.to_numpy() for frame in mine.align(theirs, join="inner"))
    both = np.isfinite(left) & np.isfinite(right)
    if not both.any():
        return len(left) < min(len(mine), len(theirs))
    return bool(np.isclose(left[both], right[both], rtol=1e-3).mean() < _MOSTLY)


def concatenated(group: list[Part]) -> Part:
    if len(group) == 1:
        return group[0]
    units: dict[str, str] = {}
    for part in group:
        for name, unit in part.units.items():
            if not same_unit(units.setdefault(name, unit), unit):
                raise part.origin.error(
                    f"{quoted(name)} is in {unit} here, but in {units[name]} in the files before. "
                    "Convert it to one unit."
                )
    reported = None
    if any(part.reported is not None for part in group):
        reported = np.concatenate([part.reporting_times for part in group])
    origin = replace(group[0].origin, name=f"{group[0].origin.name} and {len(group) - 1} more")
    values = pd.concat([part.values for part in group])
    label = min((part.label for part in group), key=len)
    return replace(
        group[0], label=label, origin=origin, values=values, units=units, reported=reported
    )


def in_time_order(part: Part) -> Part:
    """Sort by time and make one row of each time's rows."""
    if not part.values.index.is_monotonic_increasing:
        times = part.values.index.to_numpy()
        newest_first = (times[1:] <= times[:-1]).mean() > 0.9 and times[0] > times[-1]
        positions = np.arange(len(times))[:: -1 if newest_first else 1]
        part = part.rows(positions[np.argsort(times[positions], kind="stable")])
        part.origin.note("sorted the rows by time", routine=True)
    return part if part.values.index.is_unique else _without_repeats(part)


def _without_repeats(part: Part) -> Part:
    """A lab's later row is a correction. A probe's may be an hour younger, from the night when
    the clocks go back, so there the first value stands.
    """
    times, corrections = part.values.index, part.lab or part.reported is not None
    repeated = times.duplicated(keep=False)
    rows = part.values[repeated].groupby(level=0)
    _note_repeats(part, rows.max() > rows.min(), times.nunique(), corrections)
    kept = ~times.duplicated(keep="last" if corrections else "first")
    withdrawals = part.reported is not None and len(part.names) == 1
    part = part.rows(kept)
    part.values.loc[repeated[kept]] = (
        rows.last(skipna=not withdrawals) if corrections else rows.first()
    )
    return part


def _note_repeats(part: Part, differs: pd.DataFrame, times: int, corrections: bool) -> None:
    conflicts = differs.index[differs.any(axis="columns")]
    if len(conflicts) > max(2, _MOSTLY * times) and part.reported is None:
        raise part.origin.error(
            f"{len(conflicts):,} of its {times:,} times, such as {conflicts[0]}, have several rows "
            "with different values. The time of day, the seconds or AM/PM may have been lost, or "
            "the rows may be from several places. Export it again, name the right column with "
            "--time-column, or say --time-column none to use the order of the rows."
        )
    if len(conflicts):
        kept = "last" if corrections else "first"
        hint = "" if part.zoned or corrections else "; if the clocks went back, give --timezone"
        text = f"kept the {kept} of differing rows at {counted(len(conflicts), 'repeated time')}"
        part.origin.note(text + hint, conflicts)
    if len(same := differs.index.difference(conflicts)):
        part.origin.note(
            f"merged agreeing rows at {counted(len(same), 'repeated time')}", same, routine=True
        )
