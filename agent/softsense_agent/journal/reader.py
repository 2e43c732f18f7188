"""Read the journal from any thread or process, without delaying the cycle."""

import math
import sqlite3
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from itertools import chain, groupby, islice, pairwise, zip_longest
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec
import numpy as np

from softsense_agent.core.arrays import Bools, Floats, Ints
from softsense_agent.core.decoding import UNDECODABLE
from softsense_agent.core.errors import SoftsenseError
from softsense_agent.core.estimates import NO_ESTIMATE, LabOutcome, bears_out
from softsense_agent.core.units import units_differ
from softsense_agent.journal import database as db
from softsense_agent.journal.outbox import Ranges
from softsense_agent.journal.recent import read_rows, rows_after
from softsense_agent.journal.records import (
    FAULT,
    RECOVERY,
    REFUSED,
    Cycle,
    CycleRow,
    Event,
    LabRecord,
    Layout,
    Record,
    unpack,
    unpack_record,
)
from softsense_agent.journal.spans import GOOD_SHARE, MEAN, is_summary, numbers_of, summaries_of

T = TypeVar("T")

LAST_SEQ = 2**62
FIRST_BATCH = 64
CHUNK_BYTES = 2**17  # the agent keeps several times this in memory, once it has read a chunk
MOST_TREND_CYCLES = 4000

# For a layout, the column of each thing that is wanted; None for one that it lacks.
Columns = Callable[[Layout], list[int | None]]


class JournalError(SoftsenseError):
    """The journal cannot be read just now."""


class SpanDetails(NamedTuple):
    """For summarised rows: where each span began, and the share of good cycles in each column."""

    first_seqs: Ints
    starts: Floats
    good_shares: Floats


class HistoryChunk(NamedTuple):
    """Rows in order of `seq`. Times go back where the clock did. A bad value is NaN.

    A `summarised` row is the mean of a span, at the time and `seq` of its last cycle.
    """

    seqs: Ints
    times: Floats
    values: Floats
    doubtful: Bools
    summarised: bool
    layout: Layout
    spans: SpanDetails | None = None

    @property
    def cycle_counts(self) -> Floats:
        """How many cycles each row stands for."""
        return self.seqs - self.spans.first_seqs + 1.0 if self.spans else np.ones(len(self.seqs))


class Extent(NamedTuple):
    """Which cycles to read: those within all four bounds."""

    start: float = -math.inf
    end: float = math.inf
    after_seq: int = 0
    last_seq: int = LAST_SEQ


EVERYTHING = Extent()


def signal_columns(names: Sequence[str], units: Sequence[str] = ()) -> Columns:
    """With `units`, a signal counts as missing for the time that it was recorded in another."""

    def column(layout: Layout, name: str, unit: str) -> int | None:
        changed = units_differ(layout.signals.get(name, ""), unit)
        return None if changed else layout.signal_columns.get(name)

    wanted = list(zip_longest(names, units, fillvalue=""))
    return lambda layout: [column(layout, name, unit) for name, unit in wanted]


def estimate_columns(sensor: str, figure: str | None = None) -> Columns:
    """The value, low and high of a sensor or of one of its figures.

    Only the value is ever marked doubtful.
    """

    def columns(layout: Layout) -> list[int | None]:
        if figure is None:
            first = layout.sensor_columns.get(sensor)
        else:
            first = layout.figure_columns.get(sensor, {}).get(figure)
        return [None] * 3 if first is None else [first, first + 1, first + 2]

    return columns


class JournalReader:
    """Each call opens the file anew and keeps its transactions short. All raise JournalError.

    Recent cycles are fetched before the database is asked, so none is missed on its way there.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        # Shared with the writer in the same process.
        self.layouts: dict[int, Layout] = {}
        self.recent: Callable[[], list[CycleRow]] = partial(read_rows, path.parent)
        self.unwritten: deque[CycleRow] = deque()
        self.damage: sqlite3.Error | None = None
        self.closed: str | None = None  # why the file must not be opened
        self.generation = 0  # rises when a repaired file takes its place
        # For a sensor that has changed its quantity, the first cycle of the present one.
        self.first_seqs: Mapping[str, int] = {}

    def seq_before_quantity(self, sensor: str) -> int:
        """Return the `after_seq` of the history in which a sensor had its present quantity."""
        return max(self.first_seqs.get(sensor, 0) - 1, 0)

    def cycles(self, first_seq: int, count: int) -> list[Cycle]:
        """Return up to `count` whole cycles from `first_seq` on, even those not yet on disk."""
        unwritten = [row for row in self.unwritten.copy() if row.seq >= first_seq][:count]
        if unwritten and unwritten[0].seq == first_seq:
            return [unpack(row, self.layouts[row.layout]) for row in unwritten]
        with self._open() as database:
            batches = self._cycle_batches(database, Extent(after_seq=first_seq - 1), count)
            stored = (unpack(row, layout) for layout, rows in batches for row in rows)
            found = list(islice(stored, count))
        return found or [unpack(row, self.layouts[row.layout]) for row in unwritten]

    def history(
        self, columns: Columns, extent: Extent = EVERYTHING, whole_after: int = 0
    ) -> Iterator[HistoryChunk]:
        """Yield history: summaries where it is thinned or not after `whole_after`, else cycles."""
        with self._open() as database:
            for first, last, summarised in _runs(database, extent, whole_after):
                read = self._summary_chunks if summarised else self._cycle_chunks
                yield from read(
                    database, columns, extent._replace(after_seq=first - 1, last_seq=last)
                )

    def trend(
        self, columns: Columns, start: float, end: float, after_seq: int = 0
    ) -> Iterator[HistoryChunk]:
        """Yield enough to draw a period: its cycles if they are few, or else summaries."""
        extent = Extent(start, end, after_seq)
        with self._open() as database:
            cycles = database.execute(
                "SELECT total(last_seq - first_seq + 1) FROM spans WHERE end >= ? AND start <= ?",
                (start, end),
            ).fetchone()[0]
        return self.history(columns, extent, LAST_SEQ if cycles > MOST_TREND_CYCLES else 0)

    def last_seq(self) -> int:
        """Return the last cycle on disk, or the one before a lab result that has outlived it."""
        recent = self.recent()[-1:]
        with self._open() as database:
            return max(
                *(row.seq for row in recent),
                db.number(database, "SELECT max(seq) FROM cycles"),
                db.number(database, "SELECT after_seq FROM labs ORDER BY rowid DESC LIMIT 1"),
            )

    def whole_cycles(self, after_seq: int) -> Iterator[tuple[int, int, Layout | None]]:
        """Yield the first and last `seq` of each run of cycles on disk, with its layout."""
        query = (
            "SELECT max(first_seq, ?1 + 1), last_seq, layout FROM spans"
            " WHERE last_seq > ?1 AND NOT thinned UNION ALL SELECT seq, seq, layout FROM cycles"
            " WHERE seq > max(?1, (SELECT coalesce(max(last_seq), 0) FROM spans))"
        )
        recent = self.recent()
        with self._open() as database:
            database.execute("BEGIN")
            runs = _typed(database.execute(query, (after_seq,)), list[tuple[int, int, Any]])
            recent = rows_after(recent, max(after_seq, db.last_cycle(database)))
            database.execute("COMMIT")
            runs += [(row.seq, row.seq, row.layout) for row in recent]
            for first, last, number in runs:
                yield first, last, self.layout(database, number)

    def missing_cycles(self, after_seq: int, last_seq: int) -> Ranges:
        """Return the cycles between the two that can be read neither from disk nor from memory."""
        missing = Ranges()
        missing.add(after_seq + 1, last_seq)
        for first, last, layout in self.whole_cycles(after_seq):
            if layout:
                missing.remove(first, last)
        for row in self.unwritten:
            missing.remove(row.seq, row.seq)
        return missing

    def fact(self, key: str) -> bytes | None:
        query = "SELECT CAST(json AS BLOB) FROM facts WHERE key = ?"
        with self._open() as database:
            return next((text for (text,) in database.execute(query, (key,))), None)

    def labs(self, sensor: str, extent: Extent = EVERYTHING) -> list[LabRecord]:
        """Return accepted results as they came: sampled in the extent's times, in its cycles.

        Those of a quantity that the sensor no longer estimates are left out.
        """
        first = max(extent.after_seq, self.first_seqs.get(sensor, 0))
        return self.labs_of_any_quantity(sensor, extent._replace(after_seq=first))

    def labs_of_any_quantity(self, sensor: str, extent: Extent) -> list[LabRecord]:
        query = (
            "SELECT * FROM labs WHERE sensor = ? AND time BETWEEN ? AND ?"
            " AND after_seq BETWEEN ? AND ? ORDER BY rowid"
        )
        with self._open() as database:
            records = _records(database.execute(query, (sensor, *extent)), LabRecord)
        return list(filter(None, map(_accepted, records)))

    def events(self, count: int = 100, kind: str | None = None) -> list[Event]:
        """Return the latest events, newest first."""
        query = "SELECT * FROM events WHERE ?1 IS NULL OR kind = ?1 ORDER BY rowid DESC LIMIT ?2"
        with self._open() as database:
            return _records(database.execute(query, (kind, count)), Event)

    def events_in(
        self, kinds: Sequence[str], start: float, end: float, after: int, count: int
    ) -> list[tuple[int, Event]]:
        """Return a period's events with their numbers, from the number `after` on; no refusals.

        They include each probe's last fault or recovery before the period.
        """
        query = (
            "SELECT rowid, * FROM events WHERE rowid > ?1 AND time <= ?3 AND text NOT LIKE ?4"
            " AND kind IN (SELECT value FROM json_each(?5)) AND (time > ?2 OR rowid IN"
            " (SELECT max(rowid) FROM events WHERE kind IN (?6, ?7) AND time <= ?2"
            " GROUP BY subject)) ORDER BY rowid LIMIT ?8"
        )
        wanted = f"{REFUSED}%", msgspec.json.encode(kinds).decode(), FAULT, RECOVERY
        with self._open() as database:
            rows = database.execute(query, (after, start, end, *wanted, count)).fetchall()
            events = _records((row[1:] for row in rows), Event)
        return [(row[0], event) for row, event in zip(rows, events, strict=True)]

    def last_cycles(self, places: Iterable[tuple[int, int, float]]) -> Iterator[Cycle | None]:
        """For each first `seq`, last `seq` and time, yield the last whole cycle not after it."""
        query = (
            "SELECT * FROM cycles WHERE seq BETWEEN ? AND ? AND time <= ? ORDER BY seq DESC LIMIT 1"
        )
        recent = self.recent()
        with self._open() as database:
            recent = rows_after(recent, db.last_cycle(database))
            for first, last, time in places:
                later = reversed(rows_after(recent, first - 1))
                found = (each for each in later if each.seq <= last and each.time <= time)
                stored = database.execute(query, (first, last, time)).fetchall()
                row = next(chain(found, map(CycleRow._make, stored)), None)
                layout = self.layout(database, row.layout) if row and row.is_intact() else None
                yield unpack(row, layout) if row and layout else None

    def layout(self, database: sqlite3.Connection, number: int) -> Layout | None:
        """Return None for a layout that damage has taken."""
        if number not in self.layouts:
            for (text,) in database.execute("SELECT json FROM layouts WHERE id = ?", (number,)):
                with suppress(ValueError, TypeError, *UNDECODABLE):
                    layout = msgspec.json.decode(text, type=Layout)
                    self.layouts[layout.id] = layout
        return self.layouts.get(number)

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        generation = self.generation
        if closed := self.closed:
            raise JournalError(f"cannot read {self.path}: {closed}")
        try:
            with closing(db.open_for_reading(self.path)) as database:
                yield database
        except sqlite3.Error as error:
            if db.is_damage(error) and generation == self.generation:
                self.damage = error
            raise JournalError(f"cannot read {self.path}: {error}") from None

    def _cycle_batches(
        self, database: sqlite3.Connection, extent: Extent, first_count: int = FIRST_BATCH
    ) -> Iterator[tuple[Layout, list[CycleRow]]]:
        query = "SELECT * FROM cycles WHERE time BETWEEN ? AND ? AND seq > ? AND seq <= ?"
        recent = self.recent()
        last_seq = max(extent.after_seq, db.last_cycle(database))
        for number, rows in _batches(database, query, extent, first_count):
            last_seq = max(last_seq, rows[-1][0])
            intact = list(filter(CycleRow.is_intact, map(CycleRow._make, rows)))
            if intact and (layout := self.layout(database, number)):
                yield layout, intact
        wanted = (
            row
            for row in rows_after(recent, last_seq)
            if extent.start <= row.time <= extent.end and row.seq <= extent.last_seq
        )
        for number, alike in groupby(wanted, lambda row: row.layout):
            if layout := self.layout(database, number):
                yield layout, list(alike)

    def _cycle_chunks(
        self, database: sqlite3.Connection, columns: Columns, extent: Extent
    ) -> Iterator[HistoryChunk]:
        for layout, rows in self._cycle_batches(database, extent):
            yield _chunk(rows, layout, columns(layout), *numbers_of(rows), False)

    def _summary_chunks(
        self, database: sqlite3.Connection, columns: Columns, extent: Extent
    ) -> Iterator[HistoryChunk]:
        query = (
            "SELECT last_seq AS seq, end, layout, summary, first_seq, start FROM spans NOT INDEXED"
            " WHERE end >= ? AND start <= ? AND seq > ? AND seq <= ?"
        )
        for number, rows in _batches(database, query, extent, FIRST_BATCH):
            if layout := self.layout(database, number):
                if not all(
                    is_summary(row[3], layout) and type(row[1]) is type(row[5]) is float
                    for row in rows
                ):
                    raise db.DamageError("a summary is malformed")
                summaries = summaries_of([row[3] for row in rows])
                means, flagged = summaries[:, MEAN], summaries[:, GOOD_SHARE] <= 0.5
                shares = summaries[:, GOOD_SHARE, [column or 0 for column in columns(layout)]]
                firsts, starts = (np.array([row[field] for row in rows]) for field in (4, 5))
                chunk = _chunk(rows, layout, columns(layout), means, flagged, True)
                yield chunk._replace(spans=SpanDetails(firsts, starts, shares.astype(float)))


def standing(records: Iterable[LabRecord]) -> list[LabRecord]:
    """Return the results that stand after corrections and withdrawals, by sampling time."""
    latest = {record.time: record for record in records}
    return [record for _, record in sorted(latest.items()) if record.value is not None]


def is_unconfirmed(record: LabRecord, following: LabRecord | None) -> bool:
    """Tell whether a result was held for a slipped decimal point, and is not yet borne out."""
    if record.outcome is not LabOutcome.HELD or record.estimate is None or record.value is None:
        return False
    if following is None or following.value is None:
        return True
    return not bears_out(following.value, record.value, record.estimate)


def unconfirmed_times(results: Sequence[LabRecord]) -> set[float]:
    """`results` are those that stand."""
    pairs = zip_longest(results, results[1:])
    return {each.time for each, following in pairs if is_unconfirmed(each, following)}


def _typed(rows: sqlite3.Cursor, kind: type[T]) -> T:
    try:
        return msgspec.convert(rows.fetchall(), kind)
    except msgspec.ValidationError as error:
        raise db.DamageError(f"a row is malformed: {error}") from None


def _records(rows: Iterable[Sequence[Any]], kind: type[Record]) -> list[Record]:
    try:
        return [unpack_record(row, kind) for row in rows]
    except (msgspec.ValidationError, ValueError) as error:
        raise db.DamageError(f"a row is malformed: {error}") from None


def _accepted(record: LabRecord) -> LabRecord | None:
    """Release 0.1.0 stored repeats and refusals too, and gave `pull` two kinds of the latter."""
    if record.outcome is not LabOutcome.REFUSED:
        return None if record.outcome is LabOutcome.REPEATED else record
    if record.value is None:
        return record._replace(outcome=LabOutcome.WITHDRAWN)
    is_kept = record.detail.startswith(NO_ESTIMATE)
    return record._replace(outcome=LabOutcome.HELD) if is_kept else None


def _runs(
    database: sqlite3.Connection, extent: Extent, whole_after: int
) -> list[tuple[int, int, bool]]:
    """Return (first seq, last seq, summarised) for the runs of cycles that the extent touches."""
    newest = db.number(database, "SELECT max(last_seq) FROM spans")
    index = "NOT INDEXED" if extent.start == -math.inf else "INDEXED BY spans_by_time"
    spans = database.execute(
        f"SELECT first_seq, last_seq, thinned OR last_seq <= ? FROM spans {index} WHERE end >= ?"
        " AND start <= ? AND last_seq > ? AND first_seq <= ? AND last_seq <= ? ORDER BY last_seq",
        (whole_after, *extent, newest),
    )
    runs: list[tuple[int, int, bool]] = []
    for first, last, summarised in chain(
        _typed(spans, list[tuple[int, int, Any]]), [(newest + 1, LAST_SEQ, False)]
    ):
        if runs and runs[-1][1:] == (first - 1, summarised):
            first = runs.pop()[0]
        runs.append((first, last, bool(summarised)))
    return [(max(a, extent.after_seq + 1), min(b, extent.last_seq), s) for a, b, s in runs]


def _batches(
    database: sqlite3.Connection, query: str, extent: Extent, count: int
) -> Iterator[tuple[int, list[Any]]]:
    """Yield rows of (seq, time, layout, bytes, ...) in batches that each have one layout."""
    while rows := database.execute(f"{query} ORDER BY seq LIMIT ?", (*extent, count)).fetchall():
        # Past a damaged row number, the next batch could start further back, without end.
        if any(a >= b for a, b in pairwise([extent.after_seq, *(row[0] for row in rows)])):
            raise db.DamageError("its rows are out of order")
        for layout, alike in groupby(rows, lambda row: row[2]):
            yield layout, list(alike)
        extent = extent._replace(after_seq=rows[-1][0])
        count = max(32, CHUNK_BYTES // sys.getsizeof(rows[-1][3]))


def _chunk(
    rows: Sequence[CycleRow],
    layout: Layout,
    columns: list[int | None],
    numbers: np.ndarray,
    flagged: Bools,
    summarised: bool,
) -> HistoryChunk:
    picked = [column or 0 for column in columns]
    values = numbers[:, picked].astype(float, copy=False)
    values[:, [column is None for column in columns]] = np.nan
    seqs, times = np.array([row[0] for row in rows]), np.array([row[1] for row in rows])
    doubtful = flagged[:, picked] & ~np.isnan(values)
    return HistoryChunk(seqs, times, values, doubtful, summarised, layout)
