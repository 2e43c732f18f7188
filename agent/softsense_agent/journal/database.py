"""The journal's SQLite file: its tables, their versions, and what to do when it is damaged."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from softsense_agent.errors import SoftsenseError

PAGE_SIZE = 2048
RESERVE = 2**16

# Step n takes a journal from version n to n + 1. A released step is never edited: add one.
MIGRATIONS = [
    """
    CREATE TABLE layouts (id INTEGER PRIMARY KEY, json BLOB NOT NULL);
    -- No index on time: it would double the pages written each cycle. Spans serve as one.
    CREATE TABLE cycles (
        seq INTEGER PRIMARY KEY, time REAL NOT NULL, layout INTEGER NOT NULL,
        numbers BLOB NOT NULL, verdicts BLOB, checksum INTEGER NOT NULL);
    CREATE TABLE spans (
        last_seq INTEGER PRIMARY KEY, first_seq INTEGER NOT NULL, start REAL NOT NULL,
        end REAL NOT NULL, layout INTEGER NOT NULL, thinned INTEGER NOT NULL,
        summary BLOB NOT NULL);
    CREATE INDEX spans_by_time ON spans (end, start, first_seq, thinned);
    CREATE INDEX whole_spans ON spans (last_seq) WHERE NOT thinned;
    CREATE TABLE labs (
        sensor TEXT NOT NULL, after_seq INTEGER NOT NULL, arrived REAL NOT NULL,
        time REAL NOT NULL, value REAL, outcome TEXT NOT NULL, detail TEXT NOT NULL,
        estimate REAL, by TEXT NOT NULL);
    CREATE INDEX labs_by_time ON labs (sensor, time);
    CREATE TABLE events (
        time REAL NOT NULL, kind TEXT NOT NULL, subject TEXT NOT NULL, text TEXT NOT NULL,
        by TEXT NOT NULL, why TEXT NOT NULL);
    CREATE TABLE facts (key TEXT PRIMARY KEY, json BLOB NOT NULL) WITHOUT ROWID;
    """,
]

SALVAGE_TIME = 1.0
# First what people typed or decided, then the newest cycles, which may be unsent.
_SALVAGE_ORDER = {
    "labs": "",
    "facts": "",
    "layouts": "",
    "events": "",
    "cycles": "ORDER BY seq DESC",
}


def open_for_writing(path: Path) -> sqlite3.Connection:
    """Open, create or upgrade the journal. A commit survives a kill, and a checkpoint a cut."""
    database = sqlite3.connect(path, timeout=0.1, isolation_level=None, check_same_thread=False)
    try:
        version = number(database, "PRAGMA user_version")
        if version > len(MIGRATIONS):
            raise SoftsenseError(
                f"{path} has format {version}, and this softsense reads up to {len(MIGRATIONS)}. "
                "Upgrade softsense, or move the file away."
            )
        if version == 0:
            database.executescript(f"PRAGMA page_size={PAGE_SIZE}; PRAGMA auto_vacuum=INCREMENTAL")
        database.executescript(
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; PRAGMA wal_autocheckpoint=0;"
            "PRAGMA cache_size=-256; PRAGMA secure_delete=FAST"
        )
        for reached, step in enumerate(MIGRATIONS[version:], version + 1):
            database.executescript(f"BEGIN; {step}; PRAGMA user_version={reached}; COMMIT")
    except BaseException:
        database.close()
        raise
    return database


@contextmanager
def reserve_released(path: Path) -> Iterator[None]:
    """Even reading needs room for SQLite's index file, so keep some for a start on a full disk."""
    reserve = path.with_name("reserve")
    reserve.unlink(missing_ok=True)
    try:
        yield
    finally:
        with suppress(OSError):
            reserve.write_bytes(bytes(RESERVE))


def open_for_reading(path: Path) -> sqlite3.Connection:
    uri = f"{path.absolute().as_uri()}?mode=ro"
    database = sqlite3.connect(uri, uri=True, isolation_level=None)
    database.execute("PRAGMA cache_size=-128")
    return database


def number(database: sqlite3.Connection, query: str) -> int:
    """Return the one whole number that a query gives, or 0 for none."""
    row = database.execute(query).fetchone()
    return int(row[0] or 0) if row else 0


def is_damage(error: Exception) -> bool:
    """Tell a broken file from a passing trouble such as a full disk."""
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def set_aside(path: Path) -> Path:
    """Rename a damaged journal, with its write-ahead log, and return its new path."""
    kept = path.with_name(f"{path.stem}.damaged-{time.time_ns() // 10**6}{path.suffix}")
    for ending in ("-wal", "-shm", ""):
        with suppress(FileNotFoundError):
            Path(f"{path}{ending}").rename(f"{kept}{ending}")
    return kept


def salvage(damaged: Path, database: sqlite3.Connection) -> None:
    """Copy what can still be read, for a short time: the cycle is waiting."""
    deadline = time.monotonic() + SALVAGE_TIME
    with suppress(sqlite3.Error), closing(open_for_reading(damaged)) as old:
        database.execute("BEGIN")
        for table, order in _SALVAGE_ORDER.items():
            with suppress(sqlite3.Error):
                for row in old.execute(f"SELECT * FROM {table} {order}"):
                    database.execute(
                        f"INSERT INTO {table} VALUES ({','.join('?' * len(row))})", row
                    )
                    if order and time.monotonic() > deadline:
                        break
    database.commit()
