"""Split lines of text into fields, and find out what separates them."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from softsense_trainer.reading.cells import Kind, Row, kind_of

SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_LINES_JUDGED = 30
_FIELDS_JUDGED = 100


def split(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def find_separator(lines: list[str]) -> str:
    """Return the separator that cuts the most dates and numbers out of the later lines."""
    lines = [line for line in lines if re.search(r"\d", line)][-_LINES_JUDGED:] or lines
    for separator in "\t;|":  # unlike commas and spaces, these seldom stand inside a value
        cut = [line for line in lines if separator in line]
        if 2 * len(cut) >= len(lines) and _values_cut(cut, separator):
            return separator
    return max(", ", key=lambda separator: _values_cut(lines, separator))


def _values_cut(lines: list[str], separator: str) -> int:
    count = 0
    for line in lines:
        row = next(split([line], separator), [])
        fields = [field.strip() for field in row[:_FIELDS_JUDGED]] if len(row) > 1 else []
        for field, kind in zip(fields, map(kind_of, fields), strict=True):
            whole = kind is Kind.NUMBER and " " not in field and not field.endswith(",")
            # Spaces do not win by cutting a date from its time.
            count += whole or kind in (Kind.DATE, Kind.NO_VALUE)
    return count


def realign_names(rows: list[Row], lines: list[str]) -> None:
    """Make lines of names as wide as the values, where spaces both split and join."""
    width = Counter(len(row) for row in rows if row).most_common(1)[0][0]
    values = next(row for row in reversed(rows) if len(row) == width)
    clocks = [column for column, cell in enumerate(values) if kind_of(cell) is Kind.CLOCK]
    for row, line in zip(rows, lines, strict=False):
        if not row or kind_of(row[0]) in (Kind.NUMBER, Kind.DATE):
            continue
        words = row[1:] if row[0] == "#" else row[:]
        row[:] = [line.strip()]  # a title, unless it fits
        for names in (words, re.split(r"\s{2,}|\t", line.strip())):
            if clocks and len(names) == width - 1:
                row[:] = [*names[: clocks[0]], "", *names[clocks[0] :]]
            elif len(names) == width:
                row[:] = names
