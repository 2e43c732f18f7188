"""Keep the journal within its size, giving up what matters least first."""

import sqlite3
from collections.abc import Iterator

from softsense_agent.journal.database import PAGE_SIZE, number
from softsense_agent.journal.outbox import Outbox
from softsense_agent.journal.reader import LAST_SEQ

# The most of the limit that each kind of record may keep, and its bytes on disk (about).
_SPAN_SHARE, _SPAN_OVERHEAD = 0.25, 120
_ROW_CAPS = {"labs": (0.2, 200), "events": (0.05, 200)}


def used_bytes(database: sqlite3.Connection) -> int:
    free = number(database, "PRAGMA freelist_count")
    return (number(database, "PRAGMA page_count") - free) * PAGE_SIZE


def shrink(database: sqlite3.Connection, outbox: Outbox, wanted: int, limit: int) -> Iterator[None]:
    """Thin delivered history down to `wanted` bytes, and drop unsent cycles only above `limit`.

    Yields after each small step, so that the caller can stop in time for the next cycle.
    """
    if used_bytes(database) <= wanted:
        return
    while _forget_excess(database, limit):
        yield
    for first, last in outbox.settled():
        while used_bytes(database) > wanted and _thin_oldest(database, first, last):
            yield
    while used_bytes(database) > limit and (thinned := _thin_oldest(database, 0, LAST_SEQ)):
        outbox.drop(*thinned)
        yield
    if number(database, "PRAGMA page_count") * PAGE_SIZE > 1.05 * limit:
        database.executescript("PRAGMA incremental_vacuum(512)")  # the limit has been lowered


def _thin_oldest(database: sqlite3.Connection, first: int, last: int) -> tuple[int, int] | None:
    span: tuple[int, int] | None = database.execute(
        "SELECT first_seq, last_seq FROM spans INDEXED BY whole_spans WHERE NOT thinned"
        " AND last_seq BETWEEN ?1 AND ?2 AND first_seq >= ?1 ORDER BY last_seq LIMIT 1",
        (first, last),
    ).fetchone()
    if span:
        with database:
            database.execute("BEGIN")
            database.execute("DELETE FROM cycles WHERE seq BETWEEN ? AND ?", span)
            database.execute("UPDATE spans SET thinned = 1 WHERE last_seq = ?", span[1:])
    return span


def _forget_excess(database: sqlite3.Connection, limit: int) -> bool:
    """Delete a few of the oldest summaries, lab results or events, if they exceed their share."""
    span_size = number(database, "SELECT length(summary) FROM spans ORDER BY last_seq DESC LIMIT 1")
    caps = {"spans": (_SPAN_SHARE, span_size + _SPAN_OVERHEAD), **_ROW_CAPS}
    for table, (share, row_size) in caps.items():
        excess = number(database, f"SELECT count(*) FROM {table}") - int(share * limit / row_size)
        only = "WHERE thinned" if table == "spans" else ""
        oldest = f"SELECT rowid FROM {table} {only} ORDER BY rowid LIMIT {min(excess, 200)}"
        if (
            excess > 0
            and database.execute(f"DELETE FROM {table} WHERE rowid IN ({oldest})").rowcount
        ):
            return True
    return False
