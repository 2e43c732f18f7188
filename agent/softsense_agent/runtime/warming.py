"""Bring sensors up to date: from a cached state if there is one, and always from the journal."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

from softsense_agent.atomic import write_atomically
from softsense_agent.clock import Clock
from softsense_agent.journal.reader import JournalError, JournalReader
from softsense_agent.runtime.inbox import Inbox
from softsense_agent.runtime.runner import Runner

log = logging.getLogger(__name__)

CACHE_EVERY_CYCLES = 2000
QUICK_CYCLES = CACHE_EVERY_CYCLES + 500  # few enough to catch up on without delaying a start


class Warmer:
    def __init__(self, folder: Path, journal: JournalReader, clock: Clock, inbox: Inbox) -> None:
        self._folder = folder / "cache"
        self._journal = journal
        self._clock = clock
        self._inbox = inbox
        self._cancelled = threading.Event()
        self._worker = ThreadPoolExecutor(1, "warming")

    def resume(self, runner: Runner, last_seq: int, role: str = "current") -> bool:
        """Restore a new runner, and catch up if that is quick. If not, `warm` it."""
        with suppress(OSError):
            runner.restore(self._path(runner, role).read_bytes())
        if last_seq - runner.seq > QUICK_CYCLES:
            return False
        self._catch_up(runner)
        return True

    def warm(self, runner: Runner, ready: Callable[[Runner], None]) -> None:
        """Catch up in the background, then call `ready` on the cycle's thread, between cycles."""

        def finish() -> None:
            self._catch_up(runner)
            ready(runner)

        # The second pass takes the cycles of the first, which leaves next to none for `finish`.
        for _ in range(2):
            self._worker.submit(self._catch_up, runner)
        self._worker.submit(partial(self._inbox.submit, finish))

    def save(self, runner: Runner, role: str = "current") -> None:
        try:
            self._folder.mkdir(exist_ok=True)
            write_atomically(self._path(runner, role), runner.cache())
        except OSError as error:
            log.warning("The state of %s was not cached: %s", runner.name, error.strerror)
        except Exception:
            log.exception("The state of %s was not cached", runner.name)

    def stop(self) -> None:
        self._cancelled.set()
        self._worker.shutdown(cancel_futures=True)

    def _catch_up(self, runner: Runner) -> None:
        try:
            runner.catch_up(self._journal, self._clock.now(), self._cancelled)
        except JournalError as error:
            log.error("%s goes on without the rest of its history: %s", runner.name, error)
        except Exception:
            log.exception("%s goes on without the rest of its history", runner.name)

    def _path(self, runner: Runner, role: str) -> Path:
        return self._folder / f"{runner.name}.{role}"
