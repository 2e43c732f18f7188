"""Read rows from a SQLite file's pages one by one, for when SQLite itself refuses the file.

No page depends on the header, the schema or the tree above it, so damage costs only the rows that
it touches. The layout is that of https://www.sqlite.org/fileformat2.html, whose sections are cited.
"""

import struct
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

from softsense_agent.journal.database import PAGE_SIZE

_MAGIC = b"SQLite format 3\0"
_LOG_HEADER = 32
_FRAME = struct.Struct(">II8s8x")  # page, size after a commit or else 0, salt (4.1)
_TABLE_LEAF, _INDEX_LEAF, _INDEX_INTERIOR = 13, 10, 2
# The most and least bytes of a row that stay on its own page (1.6).
_MOST_IN_TABLE = PAGE_SIZE - 35
_MOST_IN_INDEX = (PAGE_SIZE - 12) * 64 // 255 - 23
_LEAST = (PAGE_SIZE - 12) * 32 // 255 - 23
_LARGEST_ROW = 2**24
_MOST_PAGES = 2**27  # 256 GiB
_POINTER_MAP_EVERY = PAGE_SIZE // 5 + 1
_FREE_PAGE = b"\2\0\0\0\0"
_NUMBER_SIZES = {0: 0, 1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8, 7: 8, 8: 0, 9: 0}

# The rowid, which a row of an index lacks, and the values.
Row = tuple[int | None, list[Any]]


class Pages:
    """The file as of the last commit in its write-ahead log."""

    def __init__(self, path: Path, cleanup: ExitStack) -> None:
        self._file = cleanup.enter_context(path.open("rb", buffering=0))
        self._log: BinaryIO = BytesIO()
        with suppress(FileNotFoundError):
            self._log = cleanup.enter_context(Path(f"{path}-wal").open("rb", buffering=0))  # noqa: SIM115
        self._logged = self._committed_frames()
        in_file = range(1, -(-path.stat().st_size // PAGE_SIZE) + 1)
        # Not all up to the highest, which a damaged log may put in the millions.
        self.numbers = [*in_file, *sorted(page for page in self._logged if page not in in_file)]

    def user_version(self) -> int:
        """Return 0 if the header is not SQLite's."""
        header = self._page(1)
        return int.from_bytes(header[60:64], signed=True) if header.startswith(_MAGIC) else 0

    def rows(self, number: int) -> Iterator[Row]:
        """Yield each row on a page that is whole and well formed."""
        page = self._page(number)
        if len(page) < 12 or page[0] not in (_TABLE_LEAF, _INDEX_LEAF, _INDEX_INTERIOR):
            return
        if self._is_free(number):
            return  # what it still holds is out of date
        first = 12 if page[0] == _INDEX_INTERIOR else 8
        for pointer in range(first, min(first + 2 * int.from_bytes(page[3:5]), PAGE_SIZE), 2):
            with suppress(ValueError, IndexError, KeyError):
                yield self._cell(page, int.from_bytes(page[pointer : pointer + 2]))

    def _committed_frames(self) -> dict[int, int]:
        """Return where in the log each page is. Unlike SQLite, go on past a damaged frame."""
        committed: dict[int, int] = {}
        pending: dict[int, int] = {}
        frames = list(self._frames())
        # Frames with another salt are from before the log was last begun anew, at its start.
        salts, current = [salt for *_, salt in frames], _read(self._log, 16, 8)
        if salts and current not in salts:
            current = salts[0]
        for at, page, size, salt in frames:
            if salt == current:
                pending[page] = at
                if size:
                    committed |= {page: at for page, at in pending.items() if page <= size}
                    pending.clear()
        return committed

    def _frames(self) -> Iterator[tuple[int, int, int, bytes]]:
        """Yield where a page is, and the head of its frame, unless that is plainly rubbish."""
        for at in range(_LOG_HEADER, self._log.seek(0, 2) - PAGE_SIZE, _FRAME.size + PAGE_SIZE):
            page, size, salt = _FRAME.unpack(_read(self._log, at, _FRAME.size).ljust(_FRAME.size))
            if 0 < page < _MOST_PAGES and size < _MOST_PAGES:
                yield at + _FRAME.size, page, size, salt

    def _page(self, number: int) -> bytes:
        if number in self._logged:
            return _read(self._log, self._logged[number], PAGE_SIZE)
        return _read(self._file, (number - 1) * PAGE_SIZE, PAGE_SIZE)

    def _is_free(self, number: int) -> bool:
        """Ask the pointer map (1.8)."""
        entry = (number - 2) % _POINTER_MAP_EVERY
        return self._page(number - entry)[5 * entry - 5 : 5 * entry] == _FREE_PAGE

    def _cell(self, page: bytes, at: int) -> Row:
        size, at = _varint(page, at + 4 * (page[0] == _INDEX_INTERIOR))
        rowid, most = None, _MOST_IN_INDEX
        if page[0] == _TABLE_LEAF:
            (rowid, at), most = _varint(page, at), _MOST_IN_TABLE
        if size > _LARGEST_ROW:
            raise ValueError("no row is that long")
        here = size if size <= most else _LEAST + (size - _LEAST) % (PAGE_SIZE - 4)
        here = here if here <= most else _LEAST
        record, link = bytearray(page[at : at + here]), page[at + here : at + here + 4]
        for _ in range(-((here - size) // (PAGE_SIZE - 4))):  # overflow pages (1.7)
            overflow = self._page(int.from_bytes(link))
            record, link = record + overflow[4:], overflow[:4]
        if len(record) < size:
            raise ValueError("the row is cut short")
        return rowid, _values(bytes(record[:size]))


def _read(file: BinaryIO, at: int, size: int) -> bytes:
    try:
        file.seek(at)
        return file.read(size)
    except (OSError, ValueError):
        return b""  # a bad sector, or a damaged page number


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """Return a number and where it ends. The journal has none that needs the ninth byte."""
    value = 0
    for end in range(at, at + 8):
        value = value << 7 | data[end] & 0x7F
        if data[end] < 0x80:
            return value, end + 1
    raise ValueError("the number is too long")


def _values(record: bytes) -> list[Any]:
    """Decode a record (2.1)."""
    header_end, at = _varint(record, 0)
    values: list[Any] = []
    start = header_end
    while at < header_end:
        kind, at = _varint(record, at)
        end = start + ((kind - 12) // 2 if kind >= 12 else _NUMBER_SIZES[kind])
        if end > len(record):
            raise ValueError("a value runs past the row")
        data, start = record[start:end], end
        if kind >= 12:
            values.append(data.decode() if kind % 2 else data)
        elif kind == 7:
            values.append(struct.unpack(">d", data)[0])
        elif data:
            values.append(int.from_bytes(data, signed=True))
        else:
            values.append(kind - 8 if kind else None)
    if start != len(record):
        raise ValueError("the values do not fill the row")
    return values
