"""Find the table in a grid: where its values start, and what its columns are called."""

import itertools
import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from softsense_trainer.reading.cells import Kind, Row, is_blank, kind_of, plain, usual_kind
from softsense_trainer.reading.grid import TOP_ROWS, CellGrid, Grid
from softsense_trainer.reading.header import Header, read_header
from softsense_trainer.reading.limits import MAX_COLUMNS, check_limit
from softsense_trainer.reading.names import is_time_name, tidy_name
from softsense_trainer.reading.notes import HeaderOnlyError, NoTableError, Origin, counted, quoted
from softsense_trainer.reading.numbers import Notation, find_notation
from softsense_trainer.reading.options import ReadOptions

SECOND_TABLE = (
    "a second table with other columns starts here. "
    "Save each table on its own, and give all the files."
)
_GLANCE = 40  # cells of a row or column that show which way a table lies
_SUMMARY_ROWS = 12
_SUMMARY_LABEL = re.compile(
    r"(?:(?:grand|sub|monthly|daily|weekly|annual) ?)?(?:totals?|sum|summe|average|avg|mean|median"
    r"|min|minimum|max|maximum|count|st?d ?dev|mittelwert|gesamt|gemiddelde?|totaal|moyenne"
    r"|promedio)[.:]?|.{0,2}(?:合计|总计|平均|最大|最小).?"
)


@dataclass
class Sheet:
    """Named columns of cells as they were written, indexed by their row in the file."""

    origin: Origin
    cells: pd.DataFrame
    units: dict[str, str]
    notation: Notation


def find_table(grid: Grid, options: ReadOptions) -> Sheet:
    top = grid.top()
    if (dates := _row_of_dates(top)) is not None:
        grid = _turned(grid, dates)
        top = grid.top()
    width = max(map(len, top), default=0)
    check_limit(grid.origin.name, width, MAX_COLUMNS, "columns")
    top = [[*row, *[None] * (width - len(row))] for row in top]
    kinds = [[kind_of(cell) for cell in row] for row in top]
    usual = _usual_kinds(kinds)
    start = _first_values(top, kinds, usual, options.header_row)
    if start is None:
        lines = sum(Kind.WORD in row for row in kinds)
        raise (HeaderOnlyError if 1 <= lines <= 2 and not usual and width > 1 else NoTableError)(
            f"{grid.origin.name}: there are no rows of values"
            + (f" among the first {TOP_ROWS}." if len(top) == TOP_ROWS else ".")
        )
    header = read_header(top[:start], usual, grid.origin, options.header_row)
    notation = find_notation(top[start:], grid.separator, options)
    cells = _named(grid.body(start, notation.decimal), header, grid)
    cells = _without_other_rows(cells, header, grid.origin)
    units = {name: unit for name, unit in zip(header.names, header.units, strict=True) if unit}
    return Sheet(grid.origin, cells, units, notation)


def _row_of_dates(top: list[Row]) -> int | None:
    """Return the row that holds the times, if variables are in rows."""
    dated = [[kind_of(cell) is Kind.DATE for cell in row[:_GLANCE]] for row in top[:_GLANCE]]
    rows = [number for number, row in enumerate(dated) if sum(row) >= 3]
    down = max(map(sum, itertools.zip_longest(*dated, fillvalue=False)), default=0)
    if not rows or down >= 3:
        return None
    filled = sum(not is_blank(cell) for cell in top[rows[0]][:_GLANCE])
    return rows[0] if 2 * sum(dated[rows[0]]) > filled else None


def _turned(grid: Grid, first: int) -> CellGrid:
    grid.origin.note("variables are in rows and times in columns", routine=True)
    columns = [list(column) for column in itertools.zip_longest(*grid.rows()[first:])]
    return CellGrid(replace(grid.origin, axis="column"), columns, grid.separator)


def _usual_kinds(kinds: list[list[Kind]]) -> list[Kind]:
    """Judge each column by the later rows that hold values, which titles do not reach."""
    rows = [row for row in kinds if Kind.NUMBER in row or Kind.DATE in row]
    return [usual_kind(column) for column in zip(*rows[len(rows) // 3 :], strict=True)]


def _first_values(
    top: list[Row], kinds: list[list[Kind]], usual: list[Kind], header_row: int | None
) -> int | None:
    filled = [number for number, row in enumerate(kinds) if set(row) - {Kind.BLANK} and usual]
    filled = [number for number in filled if number >= (header_row or 0)]
    for number, following in itertools.zip_longest(filled, filled[1:]):
        if _holds_values(top[number], kinds[number], usual):
            # A date or a number alone, right above the names, is a title.
            alone = sum(kind is not Kind.BLANK for kind in kinds[number]) == 1
            if (
                not alone
                or following is None
                or _holds_values(top[following], kinds[following], usual)
            ):
                return int(number)
    return None


def _holds_values(row: Row, kinds: list[Kind], usual: list[Kind]) -> bool:
    pairs = list(zip(usual, kinds, strict=True))
    if (Kind.DATE, Kind.DATE) in pairs:
        labelled = kinds[0] is Kind.WORD and usual[0] in (Kind.NUMBER, Kind.DATE)
        return not labelled and not str(row[0]).endswith(":")  # as in "Exported: 2024-04-01"
    words = [tidy_name(cell) for cell, kind in zip(row, kinds, strict=True) if kind is Kind.WORD]
    if any(map(is_time_name, words)):
        return False
    if Kind.DATE in usual:  # a serial number or a slip of the pen may stand for the date
        stamp = usual.index(Kind.DATE)
        if sum(map(str.isdecimal, str(row[stamp]))) < 5:
            return False
        del pairs[stamp]
    numbers = pairs.count((Kind.NUMBER, Kind.NUMBER)) + pairs.count((Kind.NUMBER, Kind.CLOCK))
    return numbers > pairs.count((Kind.NUMBER, Kind.WORD))


def _named(body: pd.DataFrame, header: Header, grid: Grid) -> pd.DataFrame:
    """Name the columns, and drop those with neither a name nor a value."""
    names = [*header.names, *(f"column_{n + 1}" for n in range(len(header.names), body.shape[1]))]
    splits_at_text = bool(grid.separator and header.named) and grid.origin.axis == "row"
    if body.shape[1] < len(names):
        body = body.reindex(columns=range(len(names)))
    for column in set(range(len(names))) - set(header.named):
        cells = body[column].dropna()
        if all(map(is_blank, cells)):
            del body[column]
        elif splits_at_text and column >= header.width and column > header.named[-1]:
            raise grid.origin.error(
                f"there are more fields than names: {quoted(cells.iloc[0])} has no column. A "
                "decimal comma, a thousands mark or text with a separator in it needs quotes.",
                cells.index[0],
            )
    return body.set_axis([names[int(column)] for column in body.columns], axis="columns")


def _without_other_rows(cells: pd.DataFrame, header: Header, origin: Origin) -> pd.DataFrame:
    """Drop the header where pasted exports repeat it, and summary rows at the foot."""
    other = np.zeros(len(cells), bool)
    texts = [name for name in cells.columns if cells[name].dtype.kind == "O"]
    written = {
        name: cell
        for name, cell in zip(header.names, header.written, strict=True)
        if name in texts and cell
    }
    if written and len(written) == sum(map(bool, header.written)):
        first = next(iter(written))
        for position in np.flatnonzero(cells[first].isin(written.values())):
            row = cells.iloc[position]
            if any(tidy_name(row[name]) != tidy_name(cell) for name, cell in written.items()):
                raise origin.error(SECOND_TABLE, row.name)
            other[position] = True
        if other.any():
            origin.note(
                f"skipped {counted(other.sum(), 'repeated header')}",
                cells.index[other],
                routine=True,
            )
    foot = cells.tail(_SUMMARY_ROWS)
    # A column in which such words are ordinary, as in "Statistic", labels no summary.
    early = cells.head(max(1, min(TOP_ROWS, len(cells) - _SUMMARY_ROWS)))
    labels = [name for name in texts if not any(map(_is_summary, early[name]))]
    summary = foot.index[foot[labels].map(_is_summary).any(axis="columns").astype(bool)]
    if len(summary):
        origin.note(f"skipped {counted(len(summary), 'summary row')}", summary, routine=True)
        other |= cells.index.isin(summary)
    return cells[~other] if other.any() else cells


def _is_summary(cell: object) -> bool:
    return isinstance(cell, str) and bool(_SUMMARY_LABEL.fullmatch(plain(cell)))
