"""What the cycle expects of a source, and what all share: held readings, health, a thread."""

import logging
import math
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import tzinfo
from pathlib import Path
from queue import SimpleQueue  # noqa: TID251 - it is waited on with no timeout
from typing import TYPE_CHECKING, NamedTuple, Protocol

from softsense_agent.core.clock import Clock
from softsense_agent.core.quality import Quality
from softsense_agent.core.readings import LinkHealth, Reading
from softsense_agent.core.time import MINUTE, format_duration
from softsense_agent.protocols.ports import Link
from softsense_agent.sources.signal import NO_REPLY, STALE, UNDECODED, SignalSettings

if TYPE_CHECKING:  # an agent with no broker need not load its client
    from softsense_agent.protocols.mqtt.connection import Connection

_log = logging.getLogger(__name__)

# The cycle stops waiting for a device that has been silent this many polls running.
DEAD_AFTER = 2
_STOP_WAIT = 0.25
_MOST_PROBLEMS_SHOWN = 5
_FURTHEST_AHEAD = 5 * MINUTE

Subscribe = Callable[[str, Callable[[bytes, bool], None]], None]
"""Has a callback called with each payload on a topic, and whether the broker had stored it."""


class Declaration(NamedTuple):
    """What the tables of one kind of source define, as known before anything is opened."""

    signals: Sequence[tuple[str, SignalSettings]]
    links: Sequence[Link] = ()  # once each, even where several tables share one
    profiles: Sequence[str | None] = ()


class SourceContext(NamedTuple):
    """What a source may use of the agent."""

    clock: Clock
    period: float
    zone: tzinfo | None
    subscribe: Subscribe
    broker: "Connection | None"
    agent: str
    state_dir: Path


class ProbedSignal(NamedTuple):
    name: str
    reading: Reading
    unit: str
    raw: str
    notes: list[str]


class ProbedLink(NamedTuple):
    """What `softsense probe` shows of a source."""

    name: str
    problem: str | None
    signals: list[ProbedSignal]
    advice: list[str]

    @property
    def bad_signals(self) -> int:
        return sum(signal.reading.quality is Quality.BAD for signal in self.signals)


class Source(Protocol):
    """One link, polled on its own. The cycle asks every link, then collects from each."""

    @property
    def units(self) -> Mapping[str, str]:
        """The unit of each signal by name; empty text where none is configured."""

    def start(self) -> None:
        """Begin work in the background. Never blocks, and never fails for a dead link."""

    def request(self) -> None:
        """Ask for this cycle's readings, without blocking."""

    def collect(self, deadline: float) -> Mapping[str, Reading]:
        """Return a reading of every signal, waiting no longer than `time.monotonic()` deadline."""

    def health(self) -> LinkHealth: ...

    def stop(self) -> None:
        """Release the link within a second."""


class Held:
    """Written by a link's thread and read by the cycle. `taken_at` is on the monotonic clock."""

    def __init__(self, names: Iterable[str], max_age: float) -> None:
        self.names = list(names)
        self.max_age = max_age
        self._dated = -math.inf
        self._latest: tuple[Mapping[str, Reading], float]
        self.fail(NO_REPLY)

    @property
    def taken_at(self) -> float:
        return self._latest[1]

    def put(self, readings: Mapping[str, Reading], taken_at: float) -> None:
        self._latest = readings, taken_at

    def put_dated(self, readings: Mapping[str, Reading], date: float, clock: Clock) -> str | None:
        """Hold readings that age from the date their sender gave. Return what is wrong with it."""
        now, age = clock.monotonic(), clock.now() - date
        expired = now - self.taken_at > self.max_age
        if -min(self.max_age, _FURTHEST_AHEAD) <= age <= self.max_age:
            if date >= self._dated or expired:
                self._dated = date
                self.put(readings, now - max(age, 0))
            return None
        if not expired:
            return None  # a backlog that is sent between current values
        self.fail(STALE)
        return f"the value {misdated(age)}"

    def fail(self, reading: Reading) -> None:
        self.put(dict.fromkeys(self.names, reading), -math.inf)

    def current(self, now: float, asked_at: float) -> Mapping[str, Reading]:
        """Return the readings if taken for this cycle or young enough, and else bad ones."""
        readings, taken_at = self._latest
        if taken_at >= asked_at or now - taken_at <= self.max_age:
            return readings
        return {
            name: reading if reading.quality is Quality.BAD else STALE
            for name, reading in readings.items()
        }


def misdated(age: float) -> str:
    side = "in the past" if age > 0 else "in the future"
    return f"is dated {format_duration(abs(age))} {side}. Check both clocks"


def streamed_max_age(configured: float | None, period: float, usual: float) -> float:
    """By default two periods at least, lest a sender at the agent's own pace flicker."""
    return configured or max(usual, 2 * period)


class HeldSource:
    """A source that gives the cycle whatever it holds, without waiting."""

    uses_broker = False

    def __init__(self, name: str, signals: Mapping[str, SignalSettings], clock: Clock) -> None:
        self.name = name
        self.units = {name: signal.unit for name, signal in signals.items()}
        self.raw: dict[str, str] = {}  # the text that each signal last came in
        self._clock = clock
        self._held: dict[object, Held] = {}
        self._built_at = clock.monotonic()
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
        for held in self._held.values():
            readings.update(held.current(now, self._asked_at))
        return readings

    def health(self) -> LinkHealth:
        age = None if self._last_good is None else self._clock.monotonic() - self._last_good
        problems = list(self._problems.copy().values()) or self._overdue()
        problem = " ".join(problems[:_MOST_PROBLEMS_SHOWN]) or None
        return LinkHealth(
            self.name, self._connected, age, self._missed_polls, self._errors, problem
        )

    def stop(self) -> None:
        pass

    def needs_time(self) -> bool:
        """Whether a probe would learn more by asking again."""
        return len(self.raw) < len(self.units) and "link" not in self._problems

    def probe(self, deadline: float) -> ProbedLink:
        readings = self.collect(deadline)
        signals = [
            ProbedSignal(
                name, readings[name], unit, self._raw(name), self._notes(name, readings[name])
            )
            for name, unit in self.units.items()
        ]
        return ProbedLink(self.name, self.health().problem, signals, self._advice())

    def _raw(self, name: str) -> str:
        return self.raw.get(name, "nothing arrived")

    def _notes(self, name: str, reading: Reading) -> list[str]:
        return []

    def _advice(self) -> list[str]:
        return []

    def _hold_singly(self, max_ages: Mapping[str, float]) -> None:
        """Prepare for signals that arrive, and age, each on its own."""
        self._held |= {name: Held([name], max_age) for name, max_age in max_ages.items()}

    def _hold(self, name: str, reading: Reading, raw: str, date: float | None = None) -> None:
        held, problem = self._held[name], None
        if date is None:
            held.put({name: reading}, self._clock.monotonic())
        else:
            problem = held.put_dated({name: reading}, date, self._clock)
        self._report(held, problem and f"{name}: {problem}")
        self.raw[name] = raw
        if reading is not UNDECODED and not problem:
            self._last_good = self._clock.monotonic()

    def _fail_link(self, problem: str) -> None:
        self._problems.clear()
        self._report("link", problem)
        self._connected = False
        for held in self._held.values():
            held.fail(NO_REPLY)

    def _overdue(self) -> list[str]:
        now = self._clock.monotonic()
        return [
            f"{held.names[0]}: nothing has arrived for over {format_duration(held.max_age)}."
            for held in self._held.values()
            if now - max(held.taken_at, self._built_at) > held.max_age
        ]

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

    def _close(self) -> None:
        self._connected = False

    def _recover(self, error: Exception) -> None:
        self._fail_link(f"unexpected error: {error!r}")
        self._close()

    def _run(self) -> None:
        logged = False
        while not self._stopping.is_set():
            try:
                self._step()
                logged = False
            except Exception as error:  # noqa: BLE001 - polling must never end
                if not logged:
                    _log.exception("%s: unexpected error", self.name)
                logged = True
                self._recover(error)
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

    def needs_time(self) -> bool:
        return False

    @abstractmethod
    def _poll(self) -> None: ...

    def _overdue(self) -> list[str]:
        return []  # a poll that fails says so itself

    def _step(self) -> None:
        self._requests.get()
        self._serving = self._asked
        if not self._stopping.is_set():
            self._poll()
        self._release_cycle()

    def _recover(self, error: Exception) -> None:
        super()._recover(error)
        self._release_cycle()

    def _release_cycle(self) -> None:
        if self._answered < self._serving:
            self._answered = self._serving
            if self._progress.locked():
                self._progress.release()
