"""What sources share: held readings, health, and a thread that outlives any error."""

import logging
import math
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from queue import SimpleQueue

from softsense_agent.clock import Clock
from softsense_agent.sources.base import LinkHealth, Reading
from softsense_agent.sources.held import Held
from softsense_agent.sources.signal import NO_REPLY, SignalSettings

_log = logging.getLogger(__name__)

_STOP_WAIT = 0.5


class HeldSource:
    """A source that gives the cycle whatever it holds, without waiting."""

    def __init__(self, name: str, signals: Mapping[str, SignalSettings], clock: Clock) -> None:
        self.name = name
        self.units = {name: signal.unit for name, signal in signals.items()}
        self._clock = clock
        self._held: list[Held] = []
        self._asked_at = math.inf
        self._connected = False
        self._last_good: float | None = None
        self._missed_polls = 0
        self._errors = 0
        self._problems: dict[object, str] = {}

    def start(self) -> None:
        pass

    def request(self) -> None:
        pass

    def collect(self, deadline: float) -> Mapping[str, Reading]:
        now = self._clock.monotonic()
        readings: dict[str, Reading] = {}
        for held in self._held:
            readings.update(held.current(now, self._asked_at))
        return readings

    def health(self) -> LinkHealth:
        age = None if self._last_good is None else self._clock.monotonic() - self._last_good
        problem = " ".join(dict.fromkeys(self._problems.copy().values())) or None
        return LinkHealth(
            self.name, self._connected, age, self._missed_polls, self._errors, problem
        )

    def stop(self) -> None:
        pass

    def _report(self, subject: object, problem: str | None) -> None:
        """Count and show a problem, until None is reported for the same subject."""
        if problem is None:
            self._problems.pop(subject, None)
        else:
            self._errors += 1
            self._problems[subject] = problem if problem.endswith((".", "?")) else f"{problem}."


class ThreadedSource(HeldSource, ABC):
    """A source with a thread of its own, which repeats `_step`."""

    def __init__(self, name: str, signals: Mapping[str, SignalSettings], clock: Clock) -> None:
        super().__init__(name, signals, clock)
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join(_STOP_WAIT)

    @abstractmethod
    def _step(self) -> None: ...

    @abstractmethod
    def _close(self) -> None: ...

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                self._step()
                self._report("driver", None)
            except Exception as error:  # noqa: BLE001 - polling must never end
                if "driver" not in self._problems:
                    _log.exception("%s: unexpected error", self.name)
                self._report("driver", f"unexpected error: {error!r}")
                for held in self._held:
                    held.fail(NO_REPLY)
                self._close()
                self._stopping.wait(0.1)
        self._close()


class PolledSource(ThreadedSource):
    """A source that polls once for each request. At most one request waits behind a slow poll."""

    def __init__(self, name: str, signals: Mapping[str, SignalSettings], clock: Clock) -> None:
        super().__init__(name, signals, clock)
        self._requests: SimpleQueue[None] = SimpleQueue()
        self._asked = self._serving = self._answered = 0
        self._worth_waiting = True
        # Released to wake the cycle; a bare lock costs a fraction of an Event.
        self._progress = threading.Lock()

    def request(self) -> None:
        self._asked_at = self._clock.monotonic()
        self._asked += 1
        if self._requests.empty():
            self._requests.put(None)
        else:
            self._missed_polls += 1

    def collect(self, deadline: float) -> Mapping[str, Reading]:
        while self._answered < self._asked and self._worth_waiting:
            remaining = deadline - time.monotonic()
            if remaining <= 0 or not self._progress.acquire(timeout=remaining):
                break
        return super().collect(deadline)

    def stop(self) -> None:
        self._stopping.set()
        self._requests.put(None)
        super().stop()

    @abstractmethod
    def _poll(self) -> None: ...

    def _step(self) -> None:
        self._requests.get()
        self._serving = self._asked
        try:
            if not self._stopping.is_set():
                self._poll()
        finally:
            self._release_cycle()

    def _release_cycle(self) -> None:
        if self._answered < self._serving:
            self._answered = self._serving
            if self._progress.locked():
                self._progress.release()
