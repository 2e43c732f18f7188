"""Columns that speak of other columns: a historian's quality and a laboratory's "<"."""

import re

import numpy as np
import pandas as pd

from softsense_trainer.reading.cells import Kind, is_blank, kind_of, plain
from softsense_trainer.reading.layout import Sheet
from softsense_trainer.reading.names import words_of
from softsense_trainer.reading.notes import counted, quoted

_FLAG_NAME = re.compile(
    r"(.*?) ?(?:quality|qualität|qual|status|flags?|qc|质量|状态|标记|标识)(?: code)?(?: \d+)?"
)
_GOOD = re.compile(r"good.*|ok|valid|normal|n|gut|正常")
_BAD = re.compile(
    r"(?:bad|uncertain|questionable|suspect|invalid|fault|error|maint|calib|comm).*|故障|维护|校准|无效"
)
_HJ212_BAD = {"f", "m", "d", "c", "t", "b"}  # beside "N" for normal
_OPC_GOOD = 192
_MOST_STATES = 30


def apply_flags(sheet: Sheet, signals: list[str]) -> list[str]:
    """Blank the cells that are flagged bad, join "<" to its number, and return the other names."""
    flags = {
        name: bad for name in signals if (bad := _bad_rows(name, sheet.cells[name])) is not None
    }
    bounds = [name for name in signals if _holds_bounds(sheet.cells[name])]
    others = [name for name in signals if name not in flags and name not in bounds]
    numeric = [name for name in others if _has_numbers(sheet.cells[name])]
    if len(flags) == 1 and len(results := [n for n in numeric if words_of(n) == "value"]) == 1:
        numeric = results  # the other numbers of a long export say which tag a row is about
    for name in bounds:
        for target in _subject(name, signals, numeric, before=False):
            marked = sheet.cells[name].str.strip().isin(["<", ">"])
            cells = sheet.cells[target].astype(object)
            sheet.cells[target] = cells.mask(marked, sheet.cells[name] + cells.astype(str))
    for name, bad in flags.items():
        whole_row = len(flags) == 1 and _stem(name) == "" and name in (signals[0], signals[-1])
        targets = numeric if whole_row else _subject(name, signals, numeric, before=True)
        for target in targets:
            sheet.cells[target] = sheet.cells[target].mask(bad)
        if bad.any() and targets:
            subject = quoted(targets[0]) if len(targets) == 1 else "all values"
            text = f"{quoted(name)} condemns {subject} in {counted(bad.sum(), 'row')}: set aside"
            sheet.origin.note(text, sheet.cells.index[bad])
    return others


def _stem(name: str) -> str | None:
    found = _FLAG_NAME.fullmatch(words_of(name))
    return found[1] if found else None


def _bad_rows(name: str, cells: pd.Series) -> np.ndarray | None:
    """Return the rows that a quality column condemns, or None if it is no such column."""
    if _stem(name) is None or len(states := cells.dropna().unique()) > _MOST_STATES:
        return None
    words = {state: plain(state).removesuffix(".0") for state in states if not is_blank(state)}
    if str(_OPC_GOOD) in words.values() and all(map(str.isdecimal, words.values())):
        bad = [state for state, word in words.items() if int(word) < _OPC_GOOD]
    elif any(_GOOD.fullmatch(word) or _BAD.fullmatch(word) for word in words.values()):
        letters = _HJ212_BAD if "n" in words.values() else set()
        bad = [state for state, word in words.items() if _BAD.fullmatch(word) or word in letters]
    else:
        return None
    return cells.isin(bad).to_numpy()


def _holds_bounds(cells: pd.Series) -> bool:
    signs = {"<", ">", "="}
    if cells.dtype.kind != "O" or not all(
        plain(c) in {*signs, ""} for c in cells.head(100).dropna()
    ):
        return False
    return {plain(cell) for cell in cells.dropna().unique()} - {""} in (
        {"<"},
        {">"},
        signs,
        signs - {">"},
        signs - {"="},
    )


def _has_numbers(cells: pd.Series) -> bool:
    return cells.dtype.kind != "O" or Kind.NUMBER in map(kind_of, cells.dropna().head(1000))


def _subject(flag: str, signals: list[str], numeric: list[str], before: bool) -> list[str]:
    """Return the column that a flag is named after, or else its nearest neighbour."""
    stem = _stem(flag)
    if named := [name for name in numeric if stem and words_of(name) in (stem, f"{stem} value")]:
        return named[:1]
    place = signals.index(flag) + (-0.1 if before else 0.1)
    return sorted(numeric, key=lambda name: abs(signals.index(name) - place))[:1]
