"""Write the journal. Only the cycle's thread does, and no trouble with the disk ever stops it.

What cannot be written waits in memory, up to a limit, and is tried again.
"""

import logging
import shutil
import sqlite3
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from softsense_agent.journal import database as db
from softsense_agent.journal.outbox import Outbox, SavedOutbox, streams_of
from softsense_agent.journal.reader import JournalReader
from softsense_agent.journal.records import Cycle, Event, LabRecord, Layout, pack
from softsense_agent.journal.settings import JournalSettings
from softsense_agent.journal.spans import MOST_CYCLES, close_next_span
from softsense_agent.journal.thinning import shrink, used_bytes
from softsense_agent.messages import JournalStatus

log = logging.getLogger(__name__)
T = TypeVar("T")

FILE_NAME = "journal.db"
OUTBOX = "outbox"
# A kill repeats what was delivered since the outbox was saved. Each save costs the disk a page.
SAVE_OUTBOX_EVERY_CYCLES = 20
RETRY_AFTER = 2.0
TIDY_TIME = 0.05
LARGEST_LOG = 8 * 2**20
DISK_RESERVE = 32 * 2**20
MOST_UNWRITTEN_BYTES = 8 * 2**20
MOST_UNWRITTEN_RECORDS = 10_000
_ROW_OVERHEAD = 250


class Journal:
    """With `delivering`, every cycle enters the outbox until the broker acknowledges it."""

    def __init__(self, folder: Path, settings: JournalSettings, delivering: bool) -> None:
        self.reader = JournalReader(folder / FILE_NAME)
        self.outbox = Outbox()
        self.last_seq = 0
        self._settings = settings
        self._delivering = delivering
        self._database: sqlite3.Connection | None = None
        self._statements: deque[tuple[str, Sequence[Any]]] = deque(maxlen=MOST_UNWRITTEN_RECORDS)
        self._facts: dict[str, bytes] = {}
        self._layout: Layout | None = None
        self._streams: list[str] = []
        self._failure: str | None = None
        self._damage: str | None = None
        self._log_limit = min(LARGEST_LOG, settings.max_size // 8)
        self._logged = self._row_size = self._size = self._dropped_told = 0
        self._retry_at = 0.0
        self._sync_due = time.monotonic() + settings.sync_every
        self._resumed = False
        self._attempt(lambda _: None)

    def add_cycle(self, cycle: Cycle) -> None:
        """Commit a cycle, so that it survives a kill."""
        if cycle.layout is not self._layout:
            self._layout = self.reader.layouts[cycle.layout.id] = cycle.layout
            self._streams = streams_of(cycle.layout) if self._delivering else []
            self._store_layout(cycle.layout)
        if cycle.seq % SAVE_OUTBOX_EVERY_CYCLES == 0:
            self._save_outbox()
        row, unwritten = pack(cycle), self.reader.unwritten
        unwritten.append(row)
        self.outbox.add(self._streams, cycle.seq, cycle.seq)
        self.last_seq, self._row_size = cycle.seq, len(row.numbers) + _ROW_OVERHEAD
        self._logged += self._row_size + 2 * db.PAGE_SIZE
        self._attempt(self._write)
        if len(unwritten) * self._row_size > MOST_UNWRITTEN_BYTES:
            lost = unwritten.popleft().seq
            self.outbox.drop(lost, lost)

    def add_lab(self, record: LabRecord) -> None:
        """Commit a lab result and sync it, so that it survives a power cut."""
        self._statements.append(("INSERT INTO labs VALUES (?,?,?,?,?,?,?,?,?)", record))
        self._attempt(self._write_durably)

    def add_event(self, event: Event) -> None:
        self._note(event)
        self._attempt(self._write)

    def remember(self, key: str, value: Any) -> None:
        """Keep a small fact, anything that msgspec encodes, through restarts and power cuts."""
        self._facts[key] = msgspec.json.encode(value)
        self._attempt(self._write_durably)

    def recall(self, key: str, kind: type[T]) -> T | None:
        stored = self._facts.get(key)
        if stored is None and self._database:
            with suppress(sqlite3.Error):
                query = self._database.execute("SELECT json FROM facts WHERE key = ?", (key,))
                (stored,) = query.fetchone() or (None,)
        with suppress(msgspec.DecodeError):
            return msgspec.json.decode(stored, type=kind) if stored else None
        return None

    def maintain(self) -> None:
        """Tidy and sync if that is due. Call it when a pause of some milliseconds does no harm."""
        overdue = time.monotonic() >= self._sync_due
        if overdue or self._logged >= self._log_limit or self.reader.damage:
            self.sync()

    def sync(self) -> None:
        self._sync_due, self._logged = time.monotonic() + self._settings.sync_every, 0
        self._attempt(self._tidy)

    def status(self) -> JournalStatus:
        problem = self._failure or self._damage
        return JournalStatus(self._size, int(self._settings.max_size), self.outbox.dropped, problem)

    def close(self) -> None:
        if self._database or self._failure:
            self._retry_at = 0.0
            self._save_outbox()
            self._attempt(self._write)
        if lost := len(self.reader.unwritten):
            log.error("The last %d cycles could not be written to the journal", lost)
        self._disconnect()

    def _attempt(self, work: Callable[[sqlite3.Connection], None]) -> None:
        if self._failure and time.monotonic() < self._retry_at:
            return
        try:
            try:
                if damage := self.reader.damage:
                    raise damage
                work(self._resume(self._database or self._connect()))
            except sqlite3.Error as error:
                if not db.is_damage(error):
                    raise
                work(self._resume(self._start_afresh(error)))
        except (sqlite3.Error, OSError) as error:
            self._fail(error)
        else:
            if self._failure:
                log.warning("The journal can be written again")
                self._failure = None

    def _fail(self, error: Exception) -> None:
        failure = f"cannot write {self.reader.path}: {error}. Is the disk full?"
        if failure != self._failure:
            log.error("Estimates go on without the journal: %s", failure)
        self._failure, self._retry_at = failure, time.monotonic() + RETRY_AFTER
        if self._database:
            with suppress(sqlite3.Error):
                # After a checkpoint the log is reused from its start, which needs no new room.
                self._database.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()

    def _connect(self) -> sqlite3.Connection:
        with db.reserve_released(self.reader.path):
            self._database = db.open_for_writing(self.reader.path)
        self._database.execute(f"PRAGMA journal_size_limit={self._log_limit}").fetchall()
        self._size = used_bytes(self._database)
        return self._database

    def _disconnect(self) -> None:
        if self._database:
            with suppress(sqlite3.Error):
                self._database.close()
        self._database = None

    def _resume(self, database: sqlite3.Connection) -> sqlite3.Connection:
        """Learn what the last run left unsent, the first time that the file can be opened."""
        if self._resumed:
            return database
        self._facts.pop(OUTBOX, None)
        saved = self.recall(OUTBOX, SavedOutbox) or SavedOutbox()
        query = "SELECT seq, layout FROM cycles WHERE seq > ? ORDER BY seq"
        for number, rows in groupby(database.execute(query, (saved.up_to,)), lambda row: row[1]):
            layout = self.reader.layout(database, number)
            streams = streams_of(layout) if layout and self._delivering else []
            for seq, _ in rows:
                self.outbox.add(streams, seq, seq)
        stored = db.number(database, "SELECT max(seq) FROM cycles")
        self.outbox.include(saved)
        self._dropped_told += saved.dropped
        self.last_seq, self._resumed = max(self.last_seq, saved.up_to, stored), True
        return database

    def _start_afresh(self, error: sqlite3.Error) -> sqlite3.Connection:
        self._disconnect()
        kept = db.set_aside(self.reader.path)
        self.reader.damage = None
        self._damage = f"the journal was damaged ({error}). It is kept as {kept.name}."
        log.error("Starting a new journal: %s", self._damage)
        self._note(Event(time.time(), "journal", "", self._damage))
        for layout in list(self.reader.layouts.values()):
            self._store_layout(layout)
        database = self._connect()
        db.salvage(kept, database)
        return database

    def _note(self, event: Event) -> None:
        self._statements.append(("INSERT INTO events VALUES (?,?,?,?,?,?)", event))

    def _store_layout(self, layout: Layout) -> None:
        row = layout.id, msgspec.json.encode(layout)
        self._statements.append(("REPLACE INTO layouts VALUES (?,?)", row))

    def _save_outbox(self) -> None:
        if lost := self.outbox.dropped - self._dropped_told:
            self._dropped_told += lost
            text = f"{lost} unsent messages were dropped, for want of room or through damage."
            log.error("Journal: %s", text)
            self._note(Event(time.time(), "dropped", "", text))
        self._facts[OUTBOX] = msgspec.json.encode(self.outbox.saved())

    def _write(self, database: sqlite3.Connection) -> None:
        unwritten, insert = (
            self.reader.unwritten,
            "INSERT OR REPLACE INTO cycles VALUES (?,?,?,?,?,?)",
        )
        if len(unwritten) == 1 and not self._statements and not self._facts:
            database.execute(insert, unwritten[0])
        else:
            with database:
                database.execute("BEGIN")
                database.executemany(insert, unwritten)
                database.executemany("REPLACE INTO facts VALUES (?,?)", self._facts.items())
                for statement in self._statements:
                    database.execute(*statement)
            self._logged += (2 * len(self._statements) + len(self._facts)) * db.PAGE_SIZE
            self._statements.clear()
            self._facts.clear()
        unwritten.clear()

    def _write_durably(self, database: sqlite3.Connection) -> None:
        database.execute("PRAGMA synchronous=FULL")
        try:
            self._write(database)
        finally:
            database.execute("PRAGMA synchronous=NORMAL")

    def _tidy(self, database: sqlite3.Connection) -> None:
        stop_at = time.monotonic() + TIDY_TIME
        limit = self._settings.max_size - 2 * self._log_limit
        most_cycles = max(2, min(MOST_CYCLES, limit // 16 // max(self._row_size, 1)))
        while time.monotonic() < stop_at and close_next_span(database, most_cycles):
            pass
        # On a disk that is nearly full, the journal stops growing and reuses its own pages.
        spare = shutil.disk_usage(self.reader.path.parent).free - DISK_RESERVE
        room = self.reader.path.stat().st_size + (spare if spare > 0 else -self._log_limit)
        for _ in shrink(database, self.outbox, min(limit, room), limit):
            if time.monotonic() >= stop_at:
                break
        if time.monotonic() >= stop_at:
            self._sync_due = 0.0  # there is more to do after the next cycle
        self._save_outbox()
        self._write(database)
        database.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
        self._size = used_bytes(database)
