"""Make a sound journal of all that can be read in a damaged one, and count what cannot.

The damaged file is only read. Its rows are told apart by their shape, so a migration that changes
a table's columns must teach `_copy_row` and `_cycle` both shapes.
"""

import math
import shutil
import sqlite3
import threading
from array import array
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from softsense_agent.core.decoding import UNDECODABLE
from softsense_agent.journal import database as db
from softsense_agent.journal.outbox import Ranges
from softsense_agent.journal.records import (
    CycleRow,
    Event,
    LabRecord,
    Layout,
    pack_record,
    unpack_record,
)
from softsense_agent.journal.sequence import Written
from softsense_agent.journal.spans import MOST_CYCLES, close_next_span, is_summary
from softsense_agent.journal.sqlite_pages import Pages, Row

_USABLE_ROOM = 0.8  # of the free disk


class _Span(NamedTuple):
    last_seq: int
    first_seq: int
    start: float
    end: float
    layout: int
    thinned: int
    summary: bytes


def salvage(damaged: Path, new: Path, written: Written, cancelled: threading.Event) -> str:
    """Write `new`, and return a sentence on what was saved and lost."""
    with ExitStack() as cleanup:
        pages = Pages(damaged, cleanup)
        db.refuse_later_format(pages.user_version())
        database = cleanup.enter_context(closing(db.open_for_writing(new)))
        database.executescript("PRAGMA journal_mode=OFF; PRAGMA synchronous=FULL; BEGIN")
        copy = _Copy(pages, database, cancelled)
        cycle_pages = copy.records()
        # On a disk too small for both files, the newest cycles come first: they may be unsent.
        size = (len(pages.numbers) + 1) * db.PAGE_SIZE
        share = _USABLE_ROOM * shutil.disk_usage(new.parent).free / size
        copy.cycles(cycle_pages[int(len(cycle_pages) * max(0.0, 1 - share)) :])
        copy.spans()
        database.commit()
        return copy.account(written)


class _Copy:
    def __init__(
        self, pages: Pages, database: sqlite3.Connection, cancelled: threading.Event
    ) -> None:
        self._pages = pages
        self._database = database
        self._cancelled = cancelled
        self._spans: dict[int, _Span] = {}
        self._layouts: dict[int, Layout] = {}
        self._cycles = Ranges()
        self._indexed_labs: set[int] = set()

    def records(self) -> list[int]:
        """Copy all but cycles and spans. Return the pages that hold cycles, oldest first."""
        found = array("q")
        for number in self._pages.numbers:
            self._stop_if_cancelled()
            for row in self._pages.rows(number):
                if cycle := _cycle(row):
                    found.extend((cycle.seq, number))
                    break
                with suppress(ValueError, *UNDECODABLE):
                    self._copy_row(row)
        seqs, numbers = np.array(found).reshape(-1, 2).T
        return list(numbers[seqs.argsort()].tolist())

    def cycles(self, numbers: Iterable[int]) -> None:
        for number in numbers:
            self._stop_if_cancelled()
            rows = list(filter(None, map(_cycle, self._pages.rows(number))))
            self._database.executemany("REPLACE INTO cycles VALUES (?,?,?,?,?,?)", rows)
            for row in rows:
                self._cycles.add(row.seq, row.seq)

    def spans(self) -> None:
        """Summarise the saved cycles anew. An old summary stands in where none of them is left."""
        while close_next_span(self._database, MOST_CYCLES):
            self._stop_if_cancelled()
        summarised = db.number(self._database, "SELECT max(last_seq) FROM spans")
        first_open = self._cycles.first_from(summarised + 1) or math.inf
        for span in self._spans.values():
            is_alone = span.last_seq < (self._cycles.first_from(span.first_seq) or math.inf)
            layout = self._layouts.get(span.layout)
            is_sound = layout is None or is_summary(span.summary, layout)
            if is_alone and is_sound and span.last_seq < first_open:
                self._insert("spans", span._replace(thinned=1))

    def account(self, written: Written) -> str:
        expected = Ranges()
        for span in self._spans.values():
            if not span.thinned:
                expected.add(span.first_seq, span.last_seq)
        first_open = max(self._spans, default=0) + 1 if self._spans else self._cycles.first_from(0)
        expected.add(first_open or 1, max([written.cycles, *(last for _, last in self._cycles)]))
        for first, last in self._cycles:
            expected.remove(first, last)
        labs, lost_labs = self._count("labs", {written.labs, *self._indexed_labs})
        events, lost_events = self._count("events", {written.events})
        return (
            f"Saved: {len(self._cycles)} cycles, {labs} lab results and {events} events. "
            f"Lost, as far as can be told: {len(expected)} cycles, {lost_labs} lab results and "
            f"{lost_events} events."
        )

    def _count(self, table: str, known: set[int]) -> tuple[int, int]:
        """Return how many rows were saved and lost. A gap in their numbers counts as a loss."""
        saved = [rowid for (rowid,) in self._database.execute(f"SELECT rowid FROM {table}")]
        ever = {*saved, *known} - {0}
        first = min(ever) if saved else min(ever - {max(ever, default=0)}, default=1)
        return len(saved), max(ever, default=0) - first + 1 - len(saved)

    def _copy_row(self, row: Row) -> None:
        rowid, values = row
        match values:
            case [str(key), bytes(text)] if rowid is None and key != db.IDENTITY:
                msgspec.json.decode(text)
                self._insert("facts", values)
            case [str(), int() | float(), int(lab)] if rowid is None:
                self._indexed_labs.add(lab)
            case _ if rowid is None:
                pass
            case [None, bytes(text)] if (
                layout := msgspec.json.decode(text, type=Layout)
            ).id == rowid:
                self._layouts[layout.id] = layout
                self._insert("layouts", (rowid, text))
            case [None, *rest] if len(values) == len(_Span._fields):
                span = msgspec.convert((rowid, *rest), _Span)
                self._spans[span.last_seq] = span
            # A row that was written in format 1 lacks the last column, its checksum.
            case _ if len(values) - len(LabRecord._fields) in (0, 1):
                self._insert_record("labs", rowid, unpack_record(values, LabRecord))
            case _ if len(values) - len(Event._fields) in (0, 1):
                self._insert_record("events", rowid, unpack_record(values, Event))

    def _insert_record(self, table: str, rowid: int | None, record: LabRecord | Event) -> None:
        """The rowid keeps the order of arrival."""
        columns = f"(rowid, {', '.join(record._fields)}, checksum)"
        self._insert(table, (rowid, *pack_record(record)), columns)

    def _insert(self, table: str, values: Sequence[Any], columns: str = "") -> None:
        places = ",".join("?" * len(values))
        with suppress(sqlite3.IntegrityError):  # damage has made a number NaN, which is NULL
            self._database.execute(f"REPLACE INTO {table} {columns} VALUES ({places})", values)

    def _stop_if_cancelled(self) -> None:
        if self._cancelled.is_set():
            raise InterruptedError


def _cycle(row: Row) -> CycleRow | None:
    seq, values = row
    if seq is None or len(values) != len(CycleRow._fields):
        return None
    cycle = CycleRow(seq, *values[1:])
    return cycle if cycle.is_intact() else None
