"""Make one name and one unit for each column out of the rows above the values."""

from dataclasses import dataclass

from softsense_trainer.reading.cells import Kind, Row, is_blank, kind_of
from softsense_trainer.reading.names import (
    bare_unit,
    folded,
    is_time_name,
    is_unit,
    made_unique,
    tidy_name,
    unit_in,
)
from softsense_trainer.reading.notes import Origin, counted, listed

_GROUP_ROWS = 2
_NO_UNIT = {"", "-", "--", "/", "ph", "1", "unit", "units"}
_STATISTICS = {"", "avg", "average", "mean", "smp", "value", "tot", "wert"}


@dataclass(frozen=True)
class Header:
    names: list[str]
    units: list[str]
    named: list[int]
    """The columns whose name is from the file; the others are called column_N."""
    written: list[str]
    """The cells of the main row of names."""
    width: int
    """How many fields that row has, empty ones included."""


def read_header(
    above: list[Row], usual: list[Kind], origin: Origin, header_row: int | None
) -> Header:
    texts = [
        ["" if cell is None or cell != cell else tidy_name(cell) for cell in row] for row in above
    ]
    values = [column for column, kind in enumerate(usual) if kind not in (Kind.DATE, Kind.CLOCK)]
    levels, unit_row = _header_rows(texts, usual, values, header_row)
    blank = [""] * len(usual)
    names = _joined([texts[number] for number in levels], values) if levels else blank
    units = blank if unit_row is None else [bare_unit(text) for text in texts[unit_row]]
    _note_layout(above, levels, unit_row, origin)
    labels = [name or f"column_{column + 1}" for column, name in enumerate(names)]
    unique = made_unique(labels)
    if renamed := [new for new, old in zip(unique, labels, strict=True) if new != old]:
        origin.note(f"numbered repeated names from left to right: {listed(renamed)}")
    return Header(
        unique,
        [unit_in(name) or unit.strip("-/") for name, unit in zip(names, units, strict=True)],
        [column for column, name in enumerate(names) if name],
        texts[levels[-1]] if levels else blank,
        sum(cell is not None for cell in above[levels[-1]]) if levels else len(usual),
    )


def _header_rows(
    texts: list[list[str]], usual: list[Kind], values: list[int], header_row: int | None
) -> tuple[list[int], int | None]:
    """Return the rows of names from the top down, and the row of units."""
    used = [column for column in values if usual[column] is not Kind.BLANK] or values
    full = [number for number, row in enumerate(texts) if _names_most(row, used)]
    if header_row is not None:
        full = [header_row - 1, *(n for n in full if n >= header_row)] if header_row else []
    if not full:
        return [], None
    unit_rows = [n for n in range(full[0] + 1, len(texts)) if _is_units(texts[n], values)]
    named = [n for n in full if n not in unit_rows and not _is_statistics(texts[n], values)] or full
    main = named[0] if header_row else named[-1]
    unit_row = next((n for n in unit_rows if n >= main - 1 and n != main), None)
    top, highest = main, main if header_row else max(0, main - _GROUP_ROWS)
    while top > highest and _is_level(texts[top - 1], values):
        top -= 1
    return [n for n in range(top, main + 1) if n != unit_row], unit_row


def _names_most(row: list[str], columns: list[int]) -> bool:
    cells = [row[column] for column in columns if row[column]]
    alone = sum(map(bool, row)) <= 1
    dated = any(kind_of(cell) in (Kind.DATE, Kind.CLOCK) for cell in row)
    if any(map(is_time_name, row)) and not alone and not dated:
        return 2 * len(cells) >= len(columns)  # names may be numbers, such as wavelengths
    words = sum(
        kind_of(cell) in (Kind.WORD, Kind.NO_VALUE) and any(map(str.isalnum, cell))
        for cell in cells
    )
    return any(row) and 2 * words >= len(columns) + alone and not row[0].endswith(":")


def _is_units(row: list[str], values: list[int]) -> bool:
    cells = [row[column] for column in values if folded(row[column]) not in _NO_UNIT]
    if not cells:
        return any(row[column] in ("-", "--") for column in values)
    return 2 * sum(map(is_unit, cells)) >= len(cells)


def _is_statistics(row: list[str], values: list[int]) -> bool:
    """True for a logger's row of "Avg" and "Smp" under the names."""
    statistics = all(folded(row[column]) in _STATISTICS for column in values)
    return statistics and not any(map(is_time_name, row))


def _is_level(row: list[str], values: list[int]) -> bool:
    """True for a row of group names. A title has one cell, at the left."""
    return any(row[column] for column in values if column) and not row[0].endswith(":")


def _joined(levels: list[list[str]], values: list[int]) -> list[str]:
    """Use the lowest row of names, with as many rows above as it takes to tell columns apart."""
    names = levels[-1]
    for level in reversed(levels[:-1]):
        given = [names[column] for column in values if names[column]]
        if len(set(given)) == len(given):
            names = [name or upper for name, upper in zip(names, level, strict=True)]
            continue
        spread = _spread(level)
        names = [
            " ".join(dict.fromkeys([group, name])).strip()
            if name and column in values
            else name or own
            for column, (name, group, own) in enumerate(zip(names, spread, level, strict=True))
        ]
    return names


def _spread(level: list[str]) -> list[str]:
    """A merged cell has its text in its first column only."""
    spread = level[:1]
    for cell in level[1:]:
        spread.append(cell or ("" if is_time_name(spread[-1]) else spread[-1]))
    return spread


def _note_layout(above: list[Row], levels: list[int], unit_row: int | None, origin: Origin) -> None:
    if levels:
        origin.note("found the names", [number + 1 for number in levels], routine=True)
    else:
        origin.note("has no row of names, so columns are called column_1, column_2 and so on")
    if unit_row is not None:
        origin.note("found the units", [unit_row + 1], routine=True)
    used = [*levels, unit_row]
    skipped = [
        n + 1 for n, row in enumerate(above) if n not in used and not all(map(is_blank, row))
    ]
    if skipped:
        origin.note(
            f"skipped {counted(len(skipped), origin.axis)} before the values", skipped, routine=True
        )
