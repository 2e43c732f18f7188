"""Write the journal. Only the cycle's thread does, and no trouble with the disk ever stops it.

A cycle goes to the file `recent`. Each commit to the database takes those cycles along.

Cycles, events and facts that cannot be written wait in memory, up to a limit, and are tried again.
A lab result never waits: it is on disk when `add_lab` returns, or it is not kept at all.
"""

import logging
import secrets
import shutil
import sqlite3
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from softsense_agent.core.decoding import UNDECODABLE
from softsense_agent.core.errors import SoftsenseError
from softsense_agent.core.messages import JournalStatus
from softsense_agent.journal import database as db
from softsense_agent.journal.connection import WriteConnection
from softsense_agent.journal.outbox import Outbox, SavedOutbox, streams_of
from softsense_agent.journal.reader import JournalError, JournalReader
from softsense_agent.journal.recent import RecentFile, rows_after
from softsense_agent.journal.records import (
    REFUSED,
    Cycle,
    Event,
    LabRecord,
    Layout,
    pack,
    pack_record,
)
from softsense_agent.journal.retention import (
    MOST_REFUSALS,
    JournalSettings,
    forget_old_refusals,
    shrink,
    used_bytes,
)
from softsense_agent.journal.sequence import Owed, SequenceFile, Written
from softsense_agent.journal.spans import MOST_CYCLES, close_next_span

log = logging.getLogger(__name__)
T = TypeVar("T")

FILE_NAME = "journal.db"
OUTBOX = "outbox"
# While a backlog is sent, a kill may repeat what was delivered since the outbox was saved.
SAVE_OUTBOX_EVERY_CYCLES = 20
# Commits and checkpoints write whole pages, so most syncs make neither.
CHECKPOINT_EVERY = 3600.0
RETRY_AFTER = 2.0
TIDY_TIME = 0.05
LARGEST_LOG = 8 * 2**20
DISK_RESERVE = 32 * 2**20
MOST_UNWRITTEN_BYTES = 8 * 2**20
MOST_UNWRITTEN_EVENTS = 10_000
_ROW_OVERHEAD = 250
_NOT_KEPT = (
    "Until that is mended, lab results are refused, and history, unsent messages, events and "
    "signals taken out of service are not kept through a restart or reload."
)


class NotStoredError(SoftsenseError):
    """The journal cannot be written."""


class Journal:
    """With `delivering`, every cycle enters the outbox until the broker acknowledges it."""

    def __init__(self, folder: Path, settings: JournalSettings, delivering: bool) -> None:
        self.reader = JournalReader(folder / FILE_NAME)
        self.outbox = Outbox()
        # Changes when the history is another than before: deleted, replaced or repaired.
        self.identity: bytes | None = None
        # Why nothing can be written just now.
        self.failure: str | None = None
        self._settings = settings
        self._delivering = delivering
        self._log_limit = min(LARGEST_LOG, settings.max_size // 8)
        self._recent = RecentFile(folder)
        self.reader.recent = lambda: self._recent.rows.copy()
        self._sequence = SequenceFile(folder, self._recent.owed_at_start)
        self._connection = WriteConnection(self.reader, self._sequence, self._log_limit)
        # What waits to be written. Refusals wait apart, so that they push nothing else out.
        self._layouts: list[Layout] = []
        self._facts: dict[str, bytes] = {}
        self._events: deque[Event] = deque(maxlen=MOST_UNWRITTEN_EVENTS)
        self._refusals: deque[Event] = deque(maxlen=MOST_REFUSALS)
        self._remembered: dict[str, bytes] = {}
        self._layout: Layout | None = None
        self._streams: list[str] = []
        self._damage: str | None = None
        self._logged = self._row_size = self._size = self._dropped_told = 0
        self._retry_at = self._checkpoint_due = 0.0
        self._sync_due = time.monotonic() + settings.sync_every
        self._resumed = self._has_new_refusals = self._closed = False
        self._is_untidy = False  # tidying was cut short
        self._must_reconcile = True
        self._attempt(self._write)

    @property
    def last_seq(self) -> int:
        """The next cycle has the number after this one."""
        return self._sequence.last

    @property
    def written(self) -> Written:
        return self._sequence.written

    def add_cycle(self, cycle: Cycle) -> None:
        """Store a cycle, so that it survives a kill."""
        if cycle.layout is not self._layout:
            self._layout = self.reader.layouts[cycle.layout.id] = cycle.layout
            self._streams = self._streams_of(cycle.layout)
            self._layouts.append(cycle.layout)
        if cycle.seq % SAVE_OUTBOX_EVERY_CYCLES == 0 and self._outbox_needs_saving:
            self._save_outbox()
        row, unwritten = pack(cycle), self.reader.unwritten
        self.outbox.add(self._streams, cycle.seq, cycle.seq)
        self._sequence.last, self._row_size = cycle.seq, len(row.numbers) + _ROW_OVERHEAD
        self._logged += 2 * self._row_size
        is_sound, owed = self._resumed and not (self.failure or unwritten), self.outbox.owed()
        is_in_recent = is_sound and self._recent.append(row, owed)
        if not is_in_recent:
            unwritten.append(row)
        if self._must_write:
            self._attempt(self._write)
        if len(unwritten) * self._row_size > MOST_UNWRITTEN_BYTES:
            lost = unwritten.popleft().seq
            self.outbox.drop(lost, lost)
        self._save_progress(owed if is_in_recent else None)

    def add_lab(self, record: LabRecord) -> None:
        """Commit a lab result so that it survives a power cut, or raise NotStoredError.

        The cycles before it go with it, as it can be used again after a restart only with them.
        """
        if not self._store(record):
            raise NotStoredError(self.failure)

    def require_writable(self) -> None:
        """Write all that waits, or raise NotStoredError."""
        if not self._store():
            raise NotStoredError(self.failure)

    def add_event(self, event: Event) -> None:
        is_refusal = event.text.startswith(REFUSED)
        (self._refusals if is_refusal else self._events).append(event)
        self._has_new_refusals |= is_refusal
        self._attempt(self._write)

    def remember(self, key: str, value: Any) -> bool:
        """Keep a small fact, anything that msgspec encodes, through restarts and power cuts.

        Returns False if it has to wait in memory.
        """
        self.remember_with_cycle(key, value)
        return self._store()

    def remember_with_cycle(self, key: str, value: Any) -> None:
        """Keep a fact that changes often. It is written with the next cycle, and is as safe."""
        self._facts[key] = self._remembered[key] = msgspec.json.encode(value)

    def recall(self, key: str, kind: type[T]) -> T | None:
        with suppress(JournalError):
            return _decoded(self._remembered.get(key) or self.reader.fact(key), kind)
        return None

    def maintain(self) -> None:
        """Tidy and sync if that is due. Call it when a pause of some milliseconds does no harm."""
        if time.monotonic() >= self._sync_due or self._logged >= self._log_limit:
            self.sync(checkpoint=self._logged >= self._log_limit)
        elif self.reader.damage:
            self._attempt(self._write)

    def sync(self, checkpoint: bool = True) -> None:
        now = time.monotonic()
        self._sync_due = now + self._settings.sync_every
        self._connection.disconnect_if_moved()
        self._sequence.reopen()
        must_commit = self._must_write or self._outbox_needs_saving or self._recent.is_full
        must_tidy = self._is_untidy or self._has_new_refusals
        is_routine = not (must_commit or must_tidy or checkpoint or now >= self._checkpoint_due)
        # Syncing a file with nothing new costs little, and is safer than tracking what has changed.
        if is_routine and self._connection.sync(checkpoint=False) and self._recent.sync():
            return
        is_committed = self._attempt(self._tidy)
        if checkpoint := checkpoint or now >= self._checkpoint_due:
            self._checkpoint_due, self._logged = now + CHECKPOINT_EVERY, 0
        if self._connection.sync(checkpoint) and is_committed:
            self._recent.start_again()
        else:
            self._recent.sync()

    def status(self) -> JournalStatus:
        problems = [self.failure and f"{self.failure} {_NOT_KEPT}", self._sequence.problem]
        if (log_size := self._connection.log_size()) > 4 * self._log_limit + MOST_UNWRITTEN_BYTES:
            problems.append(
                f"another program keeps a read of {self.reader.path} open, so its write-ahead log "
                f"has grown to {log_size // 10**6} MB. Close that program."
            )
        problem = " ".join(filter(None, [*problems, self._damage])) or None
        return JournalStatus(self._size, int(self._settings.max_size), self.outbox.dropped, problem)

    def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        self._save_outbox()
        is_committed = self._store()
        if lost := len(self.reader.unwritten):
            log.error("The last %d cycles could not be written to the journal", lost)
        self._sequence.close()
        if self._connection.sync() and is_committed:
            self._recent.remove()
        self._recent.sync()
        self._recent.close()
        self._connection.close()

    @property
    def _must_write(self) -> bool:
        """Whether more waits for the database than the recent cycles, or it is in trouble."""
        waiting = self._layouts or self._facts or self._events or self._refusals
        in_trouble = self.failure or self._must_reconcile or self.reader.damage
        return bool(waiting or self.reader.unwritten or in_trouble or not self._connection.database)

    @property
    def _outbox_needs_saving(self) -> bool:
        """What each cycle records of it is enough, but for a backlog that is being sent."""
        return self.outbox.dropped != self._dropped_told or not self.outbox.follows_from_owed()

    def _store(self, lab: LabRecord | None = None) -> bool:
        """Write and sync now, however lately that has failed."""

        def write_durably(database: sqlite3.Connection) -> None:
            database.execute("PRAGMA synchronous=FULL")
            try:
                self._write(database, lab)
            finally:
                database.execute("PRAGMA synchronous=NORMAL")

        self._connection.disconnect_if_moved()
        self._retry_at = 0.0
        stored = self._attempt(write_durably)
        self._save_progress()
        return stored

    def _attempt(self, work: Callable[[sqlite3.Connection], None]) -> bool:
        if self.failure and time.monotonic() < self._retry_at:
            return False
        try:
            try:
                work(self._database())
            except sqlite3.Error as error:
                # One byte of the header can make SQLite take a file for read-only.
                read_only = db.error_code(error) == sqlite3.SQLITE_READONLY
                if not (db.is_damage(error) or (read_only and db.is_writable(self.reader.path))):
                    raise
                self.reader.damage = error
                work(self._database())
        except (sqlite3.Error, OSError, db.UnusableError) as error:
            self._fail(error)
            return False
        if self.failure:
            log.warning("The journal can be written again")
            self.failure = None
        return True

    def _database(self) -> sqlite3.Connection:
        database = self._connection.database
        if database is None or self.reader.damage:
            database, self._must_reconcile = self._connection.connect(), True
            # It may be a new file.
            self._layouts, self._size = list(self.reader.layouts.values()), used_bytes(database)
            self._facts |= self._remembered
            while self._connection.incidents:
                self._damage = self._connection.incidents.pop(0)
                log.error("Journal: %s", self._damage)
                self._events.append(Event(time.time(), "journal", "", self._damage))
        if self._must_reconcile:
            identity = msgspec.json.encode(secrets.token_hex(8))
            database.execute("INSERT OR IGNORE INTO facts VALUES (?,?)", (db.IDENTITY, identity))
            self._reconcile_with_file()
        return database

    def _fail(self, error: Exception) -> None:
        failure = f"cannot write {self.reader.path}: {error}.{self._advice(error)}"
        if failure != self.failure:
            log.error("Estimates go on without the journal: %s %s", failure, _NOT_KEPT)
        self.failure, self._retry_at = failure, time.monotonic() + RETRY_AFTER
        # After a checkpoint the log is reused from its start, which needs no new room.
        self._connection.sync()
        if db.error_code(error) in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_ERROR):
            self._connection.disconnect()  # only a new connection sees that the cause is gone
        if not self._resumed:
            self._reconcile_with_file()

    def _advice(self, error: Exception) -> str:
        if isinstance(error, db.UnusableError):
            return ""
        if db.error_code(error) == sqlite3.SQLITE_BUSY:
            return " Close the program that is editing it."
        if not db.is_writable(self.reader.path):
            return " Make its folder and files writable for this user, or change state_dir."
        return " Is the disk full?"

    def _reconcile_with_file(self) -> None:
        """Learn what the file holds, and give up the unsent cycles that it lacks."""
        with suppress(JournalError):
            self._sequence.last = max(self.last_seq, self.reader.last_seq())
            if not self._resumed and not self._resume_outbox():
                return
            settled = self.outbox.owed().settled
            for first, last in self.reader.missing_cycles(settled, self.last_seq):
                self.outbox.drop(first, last)
            self.identity = self.reader.fact(db.IDENTITY)
            self._must_reconcile = self.identity is None

    def _resume_outbox(self) -> bool:
        """Learn what the last run left unsent. Returns False if that has to wait."""
        saved = _decoded(self.reader.fact(OUTBOX), SavedOutbox) or SavedOutbox()
        earlier, owed = Outbox(), self._sequence.owed
        earlier.include(saved)
        for first, last, layout in self.reader.whole_cycles(max(saved.up_to, owed.settled)):
            earlier.add(self._streams_of(layout) if layout else [], first, last)
        needed = self.reader.whole_cycles(min(earlier.owed().settled, self.reader.last_seq() - 1))
        if self._layout is None and not all(layout for *_, layout in needed):
            return False  # damage took the layout, and the first cycle may bring the same one
        if owed.seq > saved.up_to:
            earlier.reconcile(owed)
        self.outbox.include(earlier.saved())
        self._dropped_told += saved.dropped
        self._sequence.last, self._resumed = max(self.last_seq, earlier.owed().seq), True
        return True

    def _streams_of(self, layout: Layout) -> list[str]:
        return streams_of(layout) if self._delivering else []

    def _save_outbox(self) -> None:
        if lost := self.outbox.dropped - self._dropped_told:
            self._dropped_told += lost
            text = f"{lost} unsent messages were dropped, for want of room or through damage."
            log.error("Journal: %s", text)
            self._events.append(Event(time.time(), "dropped", "", text))
        if self._resumed:  # or it would replace what the last run left
            self._facts[OUTBOX] = msgspec.json.encode(self.outbox.saved())

    def _save_progress(self, in_recent: Owed | None = None) -> None:
        if self._resumed:
            self._sequence.owed = in_recent or self.outbox.owed()
        self._sequence.save(is_in_recent=in_recent is not None)

    def _write(self, database: sqlite3.Connection, lab: LabRecord | None = None) -> None:
        events = list(map(pack_record, [*self._events, *self._refusals]))
        layouts = [(each.id, msgspec.json.encode(each)) for each in self._layouts]
        with database:
            database.execute("BEGIN IMMEDIATE")
            recent = rows_after(self._recent.rows, db.last_cycle(database))
            cycles = [*recent, *self.reader.unwritten]
            database.executemany("REPLACE INTO cycles VALUES (?,?,?,?,?,?)", cycles)
            database.executemany("REPLACE INTO layouts VALUES (?,?)", layouts)
            database.executemany("REPLACE INTO facts VALUES (?,?)", self._facts.items())
            database.executemany("INSERT INTO events VALUES (?,?,?,?,?,?,?)", events)
            if lab:
                database.execute("INSERT INTO labs VALUES (?,?,?,?,?,?,?,?,?,?)", pack_record(lab))
            last_rows = (f"SELECT max(rowid) FROM {table}" for table in Written._fields)
            written = Written(*(db.number(database, query) for query in last_rows))
        self._sequence.written = written
        records = len(events) + len(layouts) + bool(lab) + bool(cycles)
        self._logged += (2 * records + len(self._facts)) * db.PAGE_SIZE
        for waiting in self._layouts, self._facts, self._events, self._refusals:
            waiting.clear()
        self.reader.unwritten.clear()

    def _tidy(self, database: sqlite3.Connection) -> None:
        stop_at = time.monotonic() + TIDY_TIME
        limit = self._settings.max_size - 2 * self._log_limit
        self._write(database)
        if self._has_new_refusals:
            forget_old_refusals(database, self._settings.max_size)
            self._has_new_refusals = False
        most_cycles = max(2, min(MOST_CYCLES, limit // 16 // max(self._row_size, 1)))
        while close_next_span(database, most_cycles) and time.monotonic() < stop_at:
            pass
        # On a disk that is nearly full, the journal stops growing and reuses its own pages.
        spare = shutil.disk_usage(self.reader.path.parent).free - DISK_RESERVE
        room = self.reader.path.stat().st_size + (spare if spare > 0 else -self._log_limit)
        if spare <= 0:
            self._checkpoint_due = 0.0  # or the log would grow
        for _ in shrink(database, self.outbox, min(limit, room), limit):
            self._checkpoint_due = 0.0  # what this adds to the log is not counted
            if time.monotonic() >= stop_at:
                break
        self._is_untidy = time.monotonic() >= stop_at
        if self._is_untidy:
            self._sync_due = self._checkpoint_due = 0.0  # there is more to do after the next cycle
        self._save_outbox()
        self._write(database)
        self._size = used_bytes(database)


def _decoded(text: bytes | None, kind: type[T]) -> T | None:
    with suppress(*UNDECODABLE):
        return msgspec.json.decode(text, type=kind) if text else None
    return None
