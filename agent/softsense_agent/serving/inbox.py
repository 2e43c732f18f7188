"""How other threads have work done on the cycle's thread, which alone touches its state."""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

from softsense_agent.core.errors import SoftsenseError

log = logging.getLogger(__name__)
T = TypeVar("T")

MOST_WAITING = 10_000


class Inbox:
    def __init__(self) -> None:
        self._jobs: deque[tuple[Callable[[], Any], Future[Any]]] = deque()
        # Released to end a wait. In a signal handler, a Queue or an Event could deadlock.
        self._news = threading.Lock()
        self._news.acquire()
        self._closed = False

    @property
    def waiting(self) -> int:
        return len(self._jobs)

    def submit(self, job: Callable[[], T]) -> Future[T]:
        """Run a short job between two cycles. The future is cancelled if the agent stops first.

        Safe from any thread and from a signal handler.
        """
        future: Future[T] = Future()
        if self.waiting >= MOST_WAITING:
            future.set_exception(SoftsenseError("the agent has too many requests waiting."))
        else:
            self._jobs.append((job, future))
            self.wake()
        if self._closed:  # asked last, as it may close at any moment
            self.close()
        return future

    def wake(self) -> None:
        with suppress(RuntimeError):
            self._news.release()

    def serve_one(self, seconds: float, start_within: float = math.inf) -> bool:
        """Wait up to `seconds` for a job and run it. Return False if none was run.

        One that comes after `start_within` seconds is kept for a later call. The wait may end
        early.
        """
        start_by = time.monotonic() + start_within
        if start_within <= 0 or not self._jobs:
            self._news.acquire(timeout=max(seconds, 0))
        if not self._jobs or time.monotonic() >= start_by:
            return False
        job, future = self._jobs.popleft()
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(job())
            except SoftsenseError as error:
                future.set_exception(error)
            except Exception as error:
                log.exception("A request failed")
                future.set_exception(error)
        return True

    def close(self) -> None:
        self._closed = True
        with suppress(IndexError):
            while True:
                self._jobs.popleft()[1].cancel()
