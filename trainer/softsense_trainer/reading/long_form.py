"""Tables in which a column says what each row is: tag/time/value, or one row per sampling point."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from softsense_trainer.reading.cells import is_blank
from softsense_trainer.reading.layout import Sheet
from softsense_trainer.reading.limits import MAX_COLUMNS, check_limit
from softsense_trainer.reading.names import folded, same_unit, tidy_name, words_of
from softsense_trainer.reading.notes import Origin, listed, quoted
from softsense_trainer.reading.parts import Part

_TAG = re.compile(
    r"(?:.* )?(?:tag|parameter|param|variable|signal|analyte|determinand|characteristic|sensor"
    r"|channel|metric|item|point|location|site|station|stream|messstelle)"
    r"(?: ?(?:name|id|code|index))?|name|test|analysis"
    r"|.*(?:测点|位号|指标|项目|因子|参数|点位).{0,2}"
)
_VALUE = re.compile(
    r"(?:.* )?(?:value|val|result|reading|wert|messwert|waarde|valeur|valor)|.{0,3}[值果]"
)
_UNIT = re.compile(r"(?:.* )?(?:units?|uom|einheit|eenheid)|单位")
MANY_REPEATS = 0.25


def _is_value_name(name: str) -> bool:
    return bool(_VALUE.fullmatch(words_of(name)))


def _unit_column(texts: list[str]) -> str | None:
    return next((name for name in texts if _UNIT.fullmatch(words_of(name))), None)


def find_tag_columns(
    sheet: Sheet, texts: list[str], numbers: list[str], clock: np.ndarray
) -> list[str]:
    """Return the columns that tell which series a row belongs to; none for an ordinary table."""
    lone_value = sum(map(_is_value_name, numbers)) == 1
    coded = [name for name in numbers if lone_value and _TAG.fullmatch(words_of(name))]
    candidates = [name for name in texts if name != _unit_column(texts)] + coded
    counts = {name: sheet.cells[name].nunique() for name in candidates}
    labels = [name for name in candidates if sheet.cells[name].notna().mean() > 0.9]
    named = [name for name in labels if _TAG.fullmatch(words_of(name))]
    if lone_value and not named and len(numbers) == 1:
        named = [name for name in labels if 1 < counts[name] <= len(clock) / 2][:1]
    tags = _informative(sheet, [name for name in named if counts[name] > 1])
    if lone_value and not tags:
        tags = named[-1:]  # the export of a single tag
    for name in sorted(set(labels) - set(tags), key=lambda name: (counts[name], name)):
        repeats = _repeats(sheet, tags, clock)
        if repeats < MANY_REPEATS:
            break
        if counts[name] <= len(clock) / 2 and _repeats(sheet, [*tags, name], clock) < repeats / 4:
            tags.append(name)
    return tags


def _informative(sheet: Sheet, names: list[str]) -> list[str]:
    """Leave out a column that only repeats another, as a tag's number repeats its name."""
    kept: list[str] = []
    for name in names:
        if (
            not kept
            or sheet.cells.groupby([*kept, name]).ngroups > sheet.cells.groupby(kept).ngroups
        ):
            kept.append(name)
    return kept


def _repeats(sheet: Sheet, tags: list[str], clock: np.ndarray) -> float:
    keys = pd.DataFrame(
        {0: clock} | {n + 1: sheet.cells[tag].to_numpy() for n, tag in enumerate(tags)}
    )
    return float(keys[np.isfinite(clock)].duplicated().mean())


def read_tags(sheet: Sheet, columns: list[str]) -> pd.Series:
    """Return each row's series. Tags that differ only in case or spacing are one."""
    groups = sheet.cells.groupby(columns, sort=False, dropna=False).ngroup().to_numpy()
    firsts = sheet.cells[columns].iloc[np.unique(groups, return_index=True)[1]]
    names = [" ".join(map(tidy_name, row.dropna())).strip() for _, row in firsts.iterrows()]
    spelling: dict[str, str] = {}
    names = [spelling.setdefault(folded(name), name) for name in names]
    return pd.Series(
        pd.Categorical([name or "untagged" for name in names]).take(groups), sheet.cells.index
    )


def split_by_tag(whole: Part, tags: pd.Series, sheet: Sheet, texts: list[str]) -> list[Part]:
    check_limit(sheet.origin.name, tags.nunique(), MAX_COLUMNS, "series")
    results = [name for name in whole.names if _is_value_name(name)]
    if len(results) == 1 and (others := [name for name in whole.names if name not in results]):
        sheet.origin.note(f"left out {listed(others)}, as the values are in {listed(results)}")
        whole = replace(whole, values=whole.values[results])
    bare = len(whole.names) == 1 and (bool(results) or whole.names[0].startswith("column_"))
    timed, unit_column, parts = whole.values.index.notna(), _unit_column(texts), []
    for tag, found in tags.groupby(tags, observed=True, sort=False).indices.items():
        positions = np.asarray(found)[timed[found]]
        names = {name: str(tag) if bare else f"{tag} {name}" for name in whole.names}
        part = whole.rows(positions).renamed(names)
        if unit_column and (
            unit := _one_unit(sheet.cells[unit_column].iloc[positions], str(tag), sheet.origin)
        ):
            part.units = dict.fromkeys(part.names, unit)
        parts.append(part)
    return [part for part in parts if len(part.values)]


def _one_unit(cells: pd.Series, tag: str, origin: Origin) -> str:
    first = ""
    for row, cell in cells.drop_duplicates().items():
        unit = "" if is_blank(cell) else tidy_name(cell)
        first = first or unit
        if unit and not same_unit(unit, first):
            raise origin.error(
                f"{quoted(tag)} changes from {quoted(first)} to {quoted(unit)}. "
                "Convert it to one unit.",
                row,
            )
    return first
