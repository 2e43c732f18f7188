"""Turn a column of cells into numbers, and account for every cell that is not one."""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from softsense_trainer.reading.cells import NOT_DETECTED, Row, is_blank, plain, says_no_value
from softsense_trainer.reading.names import is_unit
from softsense_trainer.reading.notes import Origin, counted, quoted
from softsense_trainer.reading.options import ReadOptions

_WRITTEN = re.compile(
    r"(?P<bound>[<>≤≥]?)=? ?(?P<sign>[-+–(]?) ?(?P<digits>[.,]?\d(?:[\d.,' ]{0,40}\d)?\.?)"
    r"(?P<power>e[-+]?\d{1,3})?(?P<close>[-)]?) ?(?P<unit>\D.{0,15})?"
)
_SPELLING = {
    ".": re.compile(r"(?:\d*|[1-9]\d{0,2}(?:,\d\d)*(?:[,' ]\d{3})+)(?:\.\d*)?"),
    ",": re.compile(r"(?:\d*|[1-9]\d{0,2}(?:[.' ]\d{3})+)(?:,\d+)?"),
}
_SHARE_OF_LIMIT = {"half": 0.5, "limit": 1.0, "zero": 0.0, "missing": math.nan}
_LIMIT_RULES = {"half": "half the limit", "limit": "the limit", "zero": "0", "missing": "missing"}
_STATES = dict.fromkeys(["on", "true", "running", "run", "open", "开", "运行"], 1.0)
_STATES |= dict.fromkeys(["off", "false", "stopped", "stop", "closed", "关", "停止"], 0.0)
_WORDS_LISTED = 12
_EVIDENCE_CELLS = 5000
_ONES = str.maketrans("23456789", "11111111")  # only the shape of a number matters


@dataclass(frozen=True)
class Notation:
    decimal: str | None = None
    """The decimal mark, where the user or the first rows leave no doubt."""
    assume_point: bool = True
    """Whether 1.234 is a fraction if nothing shows it. Semicolons hint at decimal commas."""


def find_notation(rows: list[Row], separator: str, options: ReadOptions) -> Notation:
    if options.decimal:
        return Notation("." if options.decimal == "point" else ",")
    marks = _proven_marks(cell for row in rows for cell in row if isinstance(cell, str))
    return Notation(marks.pop() if len(marks) == 1 else None, assume_point=separator != ";")


def _proven_marks(texts: Iterable[str]) -> set[str]:
    """Return the decimal marks that some text cannot be read without."""
    proven: set[str] = set()
    for text in {text.translate(_ONES) for text in itertools.islice(texts, _EVIDENCE_CELLS)}:
        found = _WRITTEN.fullmatch(plain(text))
        if found and not found["unit"] and len(marks := _possible_marks(found["digits"])) == 1:
            proven.update(marks)
    return proven


def _possible_marks(digits: str) -> list[str]:
    return [mark for mark, spelling in _SPELLING.items() if spelling.fullmatch(digits)]


def read_numbers(
    cells: pd.Series, name: str, notation: Notation, origin: Origin, options: ReadOptions
) -> np.ndarray | None:
    """Return the column as floats, or None if it is a column of text."""
    if cells.dtype.kind in "fiub":
        values = cells.to_numpy(np.float64, na_value=np.nan)
    else:
        values = np.full(len(cells), np.nan)
        if notation.decimal == ".":
            values[:] = pd.to_numeric(np.asarray(cells.array, object), errors="coerce")
        rest = np.isnan(values)
        parsed = _ColumnReader(cells[rest], name, notation, origin, options).read((~rest).sum())
        if parsed is None:
            return None
        values[rest] = parsed
    void = np.isinf(values)
    for marker in options.missing:
        void |= values == marker
    if void.any():
        text = f"{quoted(name)}: {values[void][0]:g} read as missing"
        origin.note(f"{text} in {counted(void.sum(), 'cell')}", cells.index[void])
        values = np.where(void, np.nan, values)
    return values


@dataclass
class _ColumnReader:
    """Reads each distinct cell once, so that a million "Bad"s cost no more than one."""

    cells: pd.Series
    name: str
    notation: Notation
    origin: Origin
    options: ReadOptions

    def read(self, numbers_elsewhere: int) -> np.ndarray | None:
        codes, distinct = pd.factorize(self.cells.to_numpy(object))
        values = np.array([*map(self._plain_number, distinct), math.nan])  # code -1 is a blank
        odd = {
            int(code): plain(distinct[code])
            for code in np.flatnonzero(np.isnan(values[:-1]))
            if not is_blank(distinct[code])
        }
        remarks: defaultdict[str, list[int]] = defaultdict(list)
        words = self._read_written(odd, values, remarks, codes)
        numbers = numbers_elsewhere + np.isfinite(values[codes]).sum()
        unknown = {text for text in words.values() if not says_no_value(text)}
        if unknown and unknown <= _STATES.keys() and not numbers:
            for code in [code for code, text in words.items() if text in _STATES]:
                values[code] = _STATES[words.pop(code)]
            self.origin.note(f"{quoted(self.name)}: on and off read as 1 and 0", routine=True)
        elif numbers < len(unknown):
            return None
        for listed, (code, text) in enumerate(words.items()):
            word = quoted(distinct[code]) if listed < _WORDS_LISTED else "other text"
            if NOT_DETECTED.fullmatch(text):
                zero = self.options.below_limit == "zero"
                values[code] = 0.0 if zero else math.nan
                remarks[
                    f"{word}, below a limit that is not given, read as {0 if zero else 'missing'}"
                ].append(code)
            else:
                remarks[f"{word} read as missing"].append(code)
        for remark, members in remarks.items():
            rows = self.cells.index[np.isin(codes, members)]
            self.origin.note(f"{quoted(self.name)}: {remark} in {counted(len(rows), 'cell')}", rows)
        return values[codes]

    def _plain_number(self, cell: object) -> float:
        """The quick way for ordinary cells. NaN leaves a cell to `_read_written`."""
        if not isinstance(cell, str):
            return float(cell) if isinstance(cell, int | float | np.number) else math.nan
        if "_" in cell or ("." in cell and self.notation.decimal != "."):
            return math.nan
        try:
            return float(cell.replace(",", ".") if self.notation.decimal == "," else cell)
        except ValueError:
            return math.nan

    def _read_written(
        self,
        odd: dict[int, str],
        values: np.ndarray,
        remarks: defaultdict[str, list[int]],
        codes: np.ndarray,
    ) -> dict[int, str]:
        """Fill in numbers with marks, bounds and units, and return the cells that are words."""
        matches = {code: found for code, text in odd.items() if (found := _as_number(text))}
        units = {found["unit"] for found in matches.values() if found["unit"]}
        if len(units) > 1:  # mg/L beside g/L: neither can be taken at face value
            matches = {code: found for code, found in matches.items() if not found["unit"]}
        proven = _proven_marks(found["digits"] for found in matches.values())
        column_mark = proven.pop() if len(proven) == 1 else self.notation.decimal
        for code, found in matches.items():
            mark = self._mark_of(found["digits"], column_mark, codes, code)
            digits = re.sub(rf"[^\d{mark}]", "", found["digits"]).replace(",", ".")
            values[code] = float(digits + (found["power"] or ""))
            if found["sign"] in ("-", "–", "(") or found["close"]:
                values[code] *= -1
            if found["bound"] in ("<", "≤"):
                values[code] *= _SHARE_OF_LIMIT[self.options.below_limit]
                rule = _LIMIT_RULES[self.options.below_limit]
                remarks[f"a result below a limit (<x) read as {rule}"].append(code)
            elif found["bound"]:
                remarks["a result above a limit (>x) read as the limit"].append(code)
        return {code: text for code, text in odd.items() if code not in matches}

    def _mark_of(self, digits: str, column_mark: str | None, codes: np.ndarray, code: int) -> str:
        marks = _possible_marks(digits)
        if len(marks) == 1 or not re.search("[.,]", digits):
            return marks[0]
        if column_mark or ("." in digits and self.notation.assume_point):
            return column_mark or "."
        raise self.origin.error(
            f"{quoted(digits)} in {quoted(self.name)} may be {digits.replace(',', '.')} or "
            f"{re.sub('[.,]', '', digits)}, and no other number settles it. "
            "Say --decimal point or --decimal comma.",
            self.cells.index[codes == code][0],
        )


def _as_number(text: str) -> re.Match[str] | None:
    found = _WRITTEN.fullmatch(text)
    if not found or not _possible_marks(found["digits"]):
        return None
    signs_agree = found["sign"] + found["close"] in ("", "-", "+", "–", "()")
    return found if signs_agree and (not found["unit"] or is_unit(found["unit"])) else None
