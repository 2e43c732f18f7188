"""What an edge node keeps through restarts: its bdSeq, and the cycles that its host has missed."""

import logging
from contextlib import suppress
from pathlib import Path

import msgspec

from softsense_agent.core.atomic import write_atomically
from softsense_agent.core.decoding import UNDECODABLE
from softsense_agent.journal.outbox import Ranges, check_edges

log = logging.getLogger(__name__)


class Saved(msgspec.Struct, frozen=True):
    """Every cycle after `up_to` counts as owed too."""

    format: int = 1
    next_bd_seq: int = 0
    up_to: int | None = None
    owed: list[int] = []

    def __post_init__(self) -> None:
        check_edges(self.owed)


class Ledger:
    """A cycle is owed until the broker is known to have it. Not thread-safe."""

    def __init__(self, path: Path) -> None:
        self._path = path
        saved = Saved()
        with suppress(OSError, *UNDECODABLE):
            saved = msgspec.json.decode(path.read_bytes(), type=Saved)
        self.next_bd_seq = saved.next_bd_seq
        self.up_to = saved.up_to
        self._owed = Ranges(saved.owed)
        self._unsent = Ranges(saved.owed)
        self._unconfirmed: list[tuple[int, int]] = []

    @property
    def has_unconfirmed(self) -> bool:
        return bool(self._unconfirmed)

    def first_unsent(self) -> int | None:
        return self._unsent.first_from(0)

    def is_unsent(self, seq: int) -> bool:
        return self._unsent.first_from(seq) == seq

    def add(self, seq: int) -> None:
        """Owe this cycle, and any before it that we never saw."""
        self.owe(seq if self.up_to is None else min(self.up_to + 1, seq), seq)
        self.up_to = seq

    def owe(self, first: int, last: int) -> None:
        self._owed.add(first, last)
        self._unsent.add(first, last)

    def owe_again(self, then: Saved) -> None:
        """Undo all that was sent since that snapshot."""
        self.link_lost()
        for run in Ranges(then.owed):
            self.owe(*run)
        if then.up_to is not None and self.up_to is not None:
            self.owe(then.up_to, self.up_to)

    def sent(self, first: int, last: int) -> None:
        self._unsent.remove(first, last)
        self._unconfirmed.append((first, last))

    def take_unconfirmed(self) -> list[tuple[int, int]]:
        runs, self._unconfirmed = self._unconfirmed, []
        return runs

    def confirmed(self, runs: list[tuple[int, int]]) -> None:
        for run in runs:
            self._owed.remove(*run)

    def link_lost(self) -> None:
        self._unsent, self._unconfirmed = Ranges(self._owed.edges), []

    def snapshot(self) -> Saved:
        return Saved(next_bd_seq=self.next_bd_seq, up_to=self.up_to, owed=list(self._owed.edges))

    def save(self, snapshot: Saved) -> None:
        try:
            write_atomically(self._path, msgspec.json.encode(snapshot))
        except OSError as error:
            log.error("Cannot write %s: %s", self._path, error.strerror)
