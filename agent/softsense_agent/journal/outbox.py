"""Which messages the broker has yet to acknowledge: ranges of `seq` for each stream.

A stream is a topic below the agent's name, such as `signals` or `estimate/cod`. Each has its own
ranges, so that a topic which the broker refuses holds up no other.
"""

import threading
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator

import msgspec

from softsense_agent.core.topics import ESTIMATE, SIGNALS
from softsense_agent.journal.records import Layout
from softsense_agent.journal.sequence import Owed


def streams_of(layout: Layout) -> list[str]:
    """Estimates come first, because a controller waits for them."""
    return [*(f"{ESTIMATE}/{sensor}" for sensor in layout.sensors), SIGNALS]


class Ranges:
    """A set of whole numbers, held as the sorted edges of half-open runs."""

    def __init__(self, edges: Iterable[int] = ()) -> None:
        self.edges = list(edges)

    def __iter__(self) -> Iterator[tuple[int, int]]:
        """Yield the first and last number of each run."""
        return zip(self.edges[::2], [stop - 1 for stop in self.edges[1::2]], strict=True)

    def __len__(self) -> int:
        return sum(self.edges[1::2]) - sum(self.edges[::2])

    def add(self, first: int, last: int) -> None:
        self._paint(first, last + 1, inside=True)

    def remove(self, first: int, last: int) -> None:
        self._paint(first, last + 1, inside=False)

    def first_from(self, least: int) -> int | None:
        at = bisect_right(self.edges, least)
        if at % 2:
            return least
        return self.edges[at] if at < len(self.edges) else None

    def _paint(self, start: int, stop: int, inside: bool) -> None:
        if stop <= start:
            return
        left, right = bisect_left(self.edges, start), bisect_right(self.edges, stop)
        opening = [start] if left % 2 != inside else []
        self.edges[left:right] = [*opening, stop] if right % 2 != inside else opening


def check_edges(edges: list[int]) -> None:
    """Raise ValueError unless stored edges can be those of Ranges."""
    if len(edges) % 2 or edges != sorted(edges):
        raise ValueError("the ranges are damaged")


class SavedOutbox(msgspec.Struct):
    """Every cycle after `up_to` counts as unsent too.

    An `unconfirmed` message was acknowledged by a broker that may have discarded it.
    """

    up_to: int = 0
    unsent: dict[str, list[int]] = msgspec.field(default_factory=dict)
    dropped: int = 0
    unconfirmed: dict[str, list[int]] = msgspec.field(default_factory=dict)

    def __post_init__(self) -> None:
        for edges in *self.unsent.values(), *self.unconfirmed.values():
            check_edges(edges)


class Outbox:
    """Thread-safe: the cycle adds, and the broker's acknowledgements remove."""

    def __init__(self) -> None:
        self.dropped = 0
        self._lock = threading.RLock()
        self._up_to = 0
        self._unsent: defaultdict[str, Ranges] = defaultdict(Ranges)
        self._unconfirmed: defaultdict[str, Ranges] = defaultdict(Ranges)

    def __len__(self) -> int:
        with self._lock:
            return sum(map(len, self._unsent.values()))

    def add(self, streams: Iterable[str], first: int, last: int) -> None:
        with self._lock:
            self._up_to = max(self._up_to, last)
            for stream in streams:
                self._unsent[stream].add(first, last)

    def include(self, saved: SavedOutbox) -> None:
        """Take in what an earlier run left."""
        with self._lock:
            self._up_to = max(self._up_to, saved.up_to)
            self.dropped += saved.dropped
            for stream, edges in saved.unsent.items():
                for first, last in Ranges(edges):
                    self.add([stream], first, last)
            for stream, edges in saved.unconfirmed.items():
                for first, last in Ranges(edges):
                    self._unconfirmed[stream].add(first, last)

    def delivered(self, stream: str, seq: int) -> None:
        with self._lock:
            self._unsent[stream].remove(seq, seq)

    def mark_unconfirmed(self, stream: str, seq: int) -> None:
        """Stop sending a message, but keep it for `resend`."""
        with self._lock:
            self._unsent[stream].remove(seq, seq)
            self._unconfirmed[stream].add(seq, seq)

    def unconfirmed(self) -> dict[str, int]:
        """Count the unconfirmed messages of each stream that has any."""
        with self._lock:
            return {name: len(each) for name, each in self._unconfirmed.items() if each.edges}

    def resend(self, stream: str, newest_only: bool = False) -> bool:
        """Make a stream's unconfirmed messages unsent again. Return False if it has none."""
        with self._lock:
            runs = list(self._unconfirmed[stream])
            for first, last in [(runs[-1][1], runs[-1][1])] if runs and newest_only else runs:
                self._unconfirmed[stream].remove(first, last)
                self._unsent[stream].add(first, last)
            return bool(runs)

    def drop(self, first: int, last: int) -> int:
        """Give up these cycles, and return how many messages that loses."""
        with self._lock:
            lost = len(self)
            for ranges in self._unsent.values():
                ranges.remove(first, last)
            lost -= len(self)
            self.dropped += lost
            return lost

    def owed(self) -> Owed:
        with self._lock:
            settled, messages = self._up_to, self.dropped
            for each in self._unsent.values():
                if each.edges:
                    settled, messages = min(settled, each.edges[0] - 1), messages + len(each)
            for each in self._unconfirmed.values():
                if each.edges:
                    settled = min(settled, each.edges[0] - 1)
            return Owed(self._up_to, settled, messages)

    def follows_from_owed(self) -> bool:
        """Tell whether all that waits is every stream of every cycle after the settled one.

        The latest cycle may be partly delivered, as its answers come one by one.
        """
        with self._lock:
            run = [self.owed().settled + 1, self._up_to + 1]
            return not self.unconfirmed() and (
                run[0] >= self._up_to or all(each.edges == run for each in self._unsent.values())
            )

    def reconcile(self, owed: Owed) -> None:
        """Take a later account than the saved one. What it has beyond ours has been lost."""
        with self._lock:
            for ranges in *self._unsent.values(), *self._unconfirmed.values():
                ranges.remove(0, owed.settled)
            self._up_to = max(self._up_to, owed.seq)
            kept = len(self) + sum(self.unconfirmed().values())
            self.dropped = max(self.dropped, owed.messages - kept)

    def oldest(self, least: dict[str, int]) -> dict[str, int]:
        """Return each stream's first unsent cycle, no earlier than `least` gives for it."""
        with self._lock:
            return {
                stream: seq
                for stream, ranges in self._unsent.items()
                if (seq := ranges.first_from(least.get(stream, 0))) is not None
            }

    def settled(self) -> Ranges:
        """Return the cycles of which nothing is unsent."""
        with self._lock:
            settled = Ranges([0, self._up_to + 1])
            for ranges in self._unsent.values():
                for first, last in ranges:
                    settled.remove(first, last)
            return settled

    def saved(self) -> SavedOutbox:
        with self._lock:
            unsent, unconfirmed = (
                {name: list(each.edges) for name, each in streams.items() if each.edges}
                for streams in (self._unsent, self._unconfirmed)
            )
            return SavedOutbox(self._up_to, unsent, self.dropped, unconfirmed)
