"""Bring sensors up to date: from a cached state if there is one, and always from the journal.

A state is valid only for the journal that it was built from. When that is deleted, repaired
or put back from a backup, caches and running sensors alike are made anew.
"""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from weakref import WeakKeyDictionary, WeakSet

import msgspec

from softsense_agent.core import memory
from softsense_agent.core.atomic import write_atomically
from softsense_agent.core.clock import Clock
from softsense_agent.core.decoding import UNDECODABLE
from softsense_agent.journal.reader import JournalError
from softsense_agent.journal.writer import Journal
from softsense_agent.serving.inbox import Inbox
from softsense_agent.serving.runner import Runner

log = logging.getLogger(__name__)

# About daily at the default period. A state has megabytes, more than a day's cycles.
CACHE_EVERY_CYCLES = 10_000
QUICK_CYCLES = CACHE_EVERY_CYCLES + 500  # few enough to catch up on without delaying a start


class _Cache(msgspec.Struct):
    """A runner's state, and the journal, last cycle and last lab result that it follows from."""

    journal: bytes
    seq: int
    labs: int
    state: bytes


class JournalCatchUp:
    """Serves all sensors, on one thread. A state is cached under its sensor and its role."""

    def __init__(self, state_dir: Path, journal: Journal, clock: Clock, inbox: Inbox) -> None:
        self._folder = state_dir / "cache"
        self._journal = journal
        self._clock = clock
        self._inbox = inbox
        self._cancelled = threading.Event()
        self._worker = ThreadPoolExecutor(1, "catch-up")
        self._built_from: WeakKeyDictionary[Runner, bytes | None] = WeakKeyDictionary()
        self._incomplete: WeakSet[Runner] = WeakSet()

    def resume(self, runner: Runner, role: str = "current") -> bool:
        """Restore a new runner, and catch up if that is quick. Return False if it is not done."""
        self._built_from[runner] = self._journal.identity
        with suppress(JournalError):
            last_seq = self._journal.reader.last_seq()
            self._restore(runner, role, last_seq)
            if last_seq - runner.seq > QUICK_CYCLES:
                return False
        self._catch_up(runner)
        return not self.is_journal_damaged

    @property
    def is_journal_damaged(self) -> bool:
        return bool(self._journal.reader.damage)

    def is_outdated(self, runner: Runner) -> bool:
        """Tell whether the journal is no longer the one that a runner was built from."""
        return self._built_from.get(runner, self._journal.identity) != self._journal.identity

    def start(self, runner: Runner, ready: Callable[[Runner], None]) -> None:
        """Catch up in the background, then call `ready` on the cycle's thread, between cycles."""

        def finish() -> None:
            self._catch_up(runner)
            ready(runner)

        self._built_from.setdefault(runner, self._journal.identity)
        # The second pass takes the cycles of the first, which leaves next to none for `finish`.
        for _ in range(2):
            self._worker.submit(self._catch_up, runner)
        self._worker.submit(partial(self._inbox.submit, finish))
        self._worker.submit(memory.give_back)

    def save(self, runner: Runner, role: str = "current") -> None:
        journal, identity = self._journal, self._built_from.get(runner)
        # An older cache is worth more than one that is ahead of the journal.
        if identity is None or journal.failure or runner in self._incomplete:
            return
        try:
            cache = _Cache(identity, runner.seq, journal.written.labs, runner.cache())
            self._folder.mkdir(exist_ok=True)
            write_atomically(self._path(runner, role), msgspec.msgpack.encode(cache))
        except OSError as error:
            log.warning("The state of %s was not cached: %s", runner.name, error.strerror)
        except Exception:
            log.exception("The state of %s was not cached", runner.name)

    def forget(self, sensor: str) -> None:
        for path in self._folder.glob(f"{sensor}.*"):
            with suppress(OSError):
                if path.stem == sensor:
                    path.unlink()

    def stop(self) -> None:
        self._cancelled.set()
        self._worker.shutdown(cancel_futures=True)

    def _restore(self, runner: Runner, role: str, last_seq: int) -> None:
        path, journal = self._path(runner, role), self._journal
        with suppress(OSError, *UNDECODABLE):
            cache = msgspec.msgpack.decode(path.read_bytes(), type=_Cache)
            is_ahead = cache.seq > last_seq or cache.labs > journal.written.labs
            if cache.journal == journal.identity and not is_ahead:
                runner.restore(cache.state)
            else:
                path.unlink()  # or it would seem to fit once the journal has grown

    def _catch_up(self, runner: Runner) -> None:
        try:
            runner.catch_up(self._journal.reader, self._clock.now(), self._cancelled)
        except JournalError as error:
            self._incomplete.add(runner)
            log.error("%s goes on without the rest of its history: %s", runner.name, error)
        except Exception:
            self._incomplete.add(runner)
            log.exception("%s goes on without the rest of its history", runner.name)

    def _path(self, runner: Runner, role: str) -> Path:
        return self._folder / f"{runner.name}.{role}"
