"""CSV, TSV and space-separated text."""

import io
import itertools
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import chardet
import numpy as np
import pandas as pd

from softsense_trainer.reading.cells import BLANKS, Kind, Row, kind_of
from softsense_trainer.reading.grid import TOP_ROWS
from softsense_trainer.reading.limits import MAX_CELLS, check_limit
from softsense_trainer.reading.notes import Origin, counted
from softsense_trainer.reading.separators import SEPARATORS, find_separator, realign_names, split

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "gb18030"]
_NO_DECIMAL = "\x01"  # makes pandas leave every fraction as text, for `numbers` to judge
_MILLIONS = re.compile(rb"\.\d{3}\.\d")
_BYTES_JUDGED = 4_000_000
_RARE = 0.01


class TextGrid:
    def __init__(self, path: Path, origin: Origin, encoding: str | None) -> None:
        self.origin = origin
        self._data = _as_utf8(path.read_bytes(), origin, encoding)
        lines = list(itertools.islice(self._lines(), TOP_ROWS))
        if re.match(r'\s*(?:<[?!a-zA-Z]+[ >]|\[?\s*\{\s*")', "".join(lines[:3])):
            raise origin.error("this is HTML, XML or JSON. Save the table as CSV or xlsx.")
        self.separator = find_separator(lines)
        origin.note(f"separated by {SEPARATORS[self.separator]}", routine=True)

    def top(self) -> list[Row]:
        rows: list[Row] = [
            list(row) for row in itertools.islice(self._split(self._lines()), TOP_ROWS)
        ]
        for number, row in enumerate(rows, 1):
            self._check_quotes(row, number)
        if self.separator == " ":
            realign_names(rows, list(itertools.islice(self._lines(), TOP_ROWS)))
        return rows

    def rows(self) -> list[Row]:
        return [list(row) for row in self._split(self._lines())]

    def body(self, skip: int, decimal: str | None) -> pd.DataFrame:
        stream = io.BytesIO(self._data)
        for _ in itertools.islice(self._split(map(bytes.decode, stream)), skip):
            pass
        widths = self._widths(stream.tell(), skip)
        check_limit(self.origin.name, len(widths) * int(widths.max()), MAX_CELLS, "cells")
        # pandas takes the width of the table from its first row, unless told.
        frame = self._parse(stream, int(widths.max()), decimal or self._unrivalled_point())
        frame.index = pd.RangeIndex(skip + 1, skip + 1 + len(frame))
        return self._without_ragged_rows(frame, widths)

    def _unrivalled_point(self) -> str | None:
        """Return the point if no cell could show 1.234 to be a thousand; pandas is far quicker."""
        comma_in_cell = b'"' if self.separator == "," else b","
        doubt = self.separator == ";" or comma_in_cell in self._data or _MILLIONS.search(self._data)
        return None if doubt else "."

    def _lines(self) -> Iterator[str]:
        return map(bytes.decode, io.BytesIO(self._data))

    def _split(self, lines: Iterable[str]) -> Iterator[list[str]]:
        return split(lines, self.separator)

    def _widths(self, start: int, skip: int) -> np.ndarray:
        """Count the fields of each row from byte `start` on, which pandas does not tell."""
        stream = io.BytesIO(self._data)
        stream.seek(start)
        if self.separator == " " and b'"' not in self._data:
            return np.array([len(line.split()) for line in stream])
        # With all else deleted, a line's length is its width, unless a quote holds a separator.
        others = bytes(set(range(256)) - set(f'{self.separator}"\n'.encode()))
        above = len(self._data[:start].translate(None, others))
        marks = self._data.translate(None, others)[above:].replace(b'""', b"")
        if self.separator != " " and b'"' not in marks:
            marks += b"" if self._data.endswith(b"\n") else b"\n"
            return np.diff(np.flatnonzero(np.frombuffer(marks, np.uint8) == ord("\n")), prepend=-1)
        widths = []
        for number, row in enumerate(self._split(map(bytes.decode, stream)), skip + 1):
            self._check_quotes(row, number)
            widths.append(len(row))
        return np.array(widths)

    def _check_quotes(self, row: Sequence[object], number: int) -> None:
        spilled = "".join(map(str, row)).partition("\n")[2].split(self.separator)
        if len(spilled) >= max(2, len(row)) and kind_of(spilled[0]) in (Kind.DATE, Kind.NUMBER):
            raise self.origin.error('a stray quote (") swallows the rows below. Remove it.', number)

    def _parse(self, stream: io.BytesIO, width: int, decimal: str | None) -> pd.DataFrame:
        try:
            with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
                return pd.read_csv(
                    stream,
                    sep=r"\s+" if self.separator == " " else self.separator,
                    names=range(width),
                    index_col=False,
                    decimal=decimal if decimal and decimal != self.separator else _NO_DECIMAL,
                    na_values=BLANKS,
                    keep_default_na=False,
                    skip_blank_lines=False,
                    skipinitialspace=True,
                )
        except pd.errors.ParserError as error:
            raise self.origin.error(f"a quote is left open or a row is broken ({error}).") from None

    def _without_ragged_rows(self, frame: pd.DataFrame, widths: np.ndarray) -> pd.DataFrame:
        """Deal with rows whose values may have slid into the wrong columns."""
        filled = np.flatnonzero(widths > 1)
        if not len(filled) or len(widths) != len(frame):
            return frame
        usual = int(np.bincount(widths[filled]).argmax())
        short = filled[widths[filled] < usual]
        # Many writers leave out empty fields at the end of a row, but they do so throughout.
        if len(short) and (self.separator == " " or len(short) <= max(1, _RARE * len(filled))):
            rows = frame.index[short]
            for column in range(1, usual - 1):
                slid = [
                    row
                    for row, cell in frame.loc[rows, column].items()
                    if kind_of(cell) is Kind.NUMBER
                ]
                if slid:
                    frame[column] = frame[column].mask(frame.index.isin(slid))
            self.origin.note(
                f"set aside the values of {counted(len(short), 'row')} with fewer than {usual} "
                "fields, as it is unknown which are absent",
                rows,
            )
        return frame


def _as_utf8(data: bytes, origin: Origin, encoding: str | None) -> bytes:
    encoding = (
        encoding
        or chardet.detect(data, include_encodings=ENCODINGS, max_bytes=_BYTES_JUDGED)["encoding"]
    )
    if encoding is None:
        raise origin.error("this is neither text nor a workbook. Save it as CSV or xlsx.")
    try:
        if encoding not in ("ascii", "utf-8") or not data.isascii():  # else it is UTF-8 already
            data = data.decode(encoding).encode()
    except LookupError:
        raise origin.error(
            f"--encoding {encoding} is unknown. Try utf-8, cp1252 or gb18030."
        ) from None
    except UnicodeError as error:
        row = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise origin.error(
            f"this is not {encoding} text. Name its encoding with --encoding.", row
        ) from None
    origin.note(f"read as {encoding}", routine=True)
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    # A logger that loses power leaves NULs, at which pandas would cut a number short.
    return data.removeprefix("\ufeff".encode()).replace(b"\0", b"?")
