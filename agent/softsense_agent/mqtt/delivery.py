"""The agent's own topics. Only the newest cycle is ever sent live; the rest is backlog."""

import logging
import time
from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from softsense_agent.clock import Clock
from softsense_agent.journal.outbox import Outbox, streams_of
from softsense_agent.journal.reader import JournalReader
from softsense_agent.journal.records import Cycle
from softsense_agent.messages import DeliveryStatus, StatusMessage
from softsense_agent.mqtt.backlog import Backlog
from softsense_agent.mqtt.connection import Connection
from softsense_agent.mqtt.payloads import payloads
from softsense_agent.mqtt.session import Message, Session
from softsense_agent.mqtt.settings import MqttSettings
from softsense_agent.topics import BACKLOG, STATUS, topic

log = logging.getLogger(__name__)

BACKLOG_IN_FLIGHT = 16  # below the window, so that a live message never queues behind old ones
LIVE_CYCLES_IN_FLIGHT = 50
REFUSAL_SHOWN_FOR = 600.0


class Sent(NamedTuple):
    """The token of a message in flight. `seq` is 0 for one that is not from the journal."""

    topic: str
    stream: str = ""
    seq: int = 0
    live: bool = False


class Delivery(Session):
    """All its state is guarded by the connection's lock."""

    def __init__(
        self,
        agent: str,
        settings: MqttSettings,
        clock: Clock,
        outbox: Outbox,
        reader: JournalReader,
    ) -> None:
        client_id = settings.client_id or f"softsense-{agent}"
        self.connection = Connection(settings, client_id, self, durable=True)
        self._prefix = topic(agent, "")
        self._clock = clock
        self._outbox = outbox
        self._backlog = Backlog(outbox, reader, settings.backlog_rate)
        self._behind = True
        self._latest: Cycle | None = None
        self._live: set[tuple[str, int]] = set()
        self._old_in_flight = 0
        self._status: StatusMessage | None = None
        self._retained: dict[str, bytes] = {}
        self._refusals: dict[str, tuple[str, float]] = {}  # by topic: the problem, and when

    def offer(self, cycle: Cycle) -> None:
        """Publish a cycle that is in the journal, now if the link allows."""
        with self.connection.lock:
            first, self._latest = self._latest is None, cycle
            streams = streams_of(cycle.layout)
            if len(self._live) < LIVE_CYCLES_IN_FLIGHT * len(streams):
                self._send_live(cycle, streams)
            else:
                self._behind = True
        if first:
            self.connection.wake()

    def send(self, full_topic: str, payload: bytes, retained: bool = False) -> None:
        """Publish once, if connected. A refusal shows in the status."""
        self.connection.publish(Message(full_topic, payload, retained), token=Sent(full_topic))

    def retain(self, below_agent: str, message: msgspec.Struct | None) -> None:
        """Publish a retained message, or clear one, now and on every later connection."""
        with self.connection.lock:
            payload = b"" if message is None else msgspec.json.encode(message)
            self._retained[self._prefix + below_agent] = payload
            self._send_retained([self._prefix + below_agent])

    def show(self, status: StatusMessage) -> None:
        with self.connection.lock:
            self._status = status
            self.send(self._prefix + STATUS, msgspec.json.encode(status), retained=True)
            self._send_retained(self._refusals.keys() & self._retained.keys())

    def status(self) -> DeliveryStatus:
        with self.connection.lock:
            protocol = self.connection.protocol
            since = time.monotonic() - REFUSAL_SHOWN_FOR
            self._refusals = {key: each for key, each in self._refusals.items() if each[1] > since}
            problems = self.connection.problem, *(text for text, _ in self._refusals.values())
            problem = "; ".join(filter(None, problems[:3])) or None
            backlog = max(0, len(self._outbox) - len(self._live))
            self._behind |= backlog > 0
            return DeliveryStatus(protocol is not None, protocol, backlog, problem)

    def will(self) -> Message:
        return Message(self._prefix + STATUS, msgspec.json.encode(StatusMessage(False)), True)

    def connected(self) -> None:
        self._behind = True
        self._backlog.rewind()
        if (cycle := self._latest) and self._clock.now() <= cycle.valid_until:
            unsent = self._outbox.oldest(dict.fromkeys(streams_of(cycle.layout), cycle.seq))
            self._send_live(cycle, [stream for stream, seq in unsent.items() if seq == cycle.seq])
        if self._status:
            self.show(msgspec.structs.replace(self._status, delivery=self.status()))
        self._send_retained(self._retained)

    def acknowledged(self, token: Sent, refusal: str | None) -> None:
        if token.live:
            self._live.discard((token.stream, token.seq))
        elif token.seq:
            self._old_in_flight -= 1
        if refusal:
            self._refused(token, refusal)
            return
        if token.seq:
            self._outbox.delivered(token.stream, token.seq)
        if self._refusals:
            self._refusals.pop(token.topic, None)

    def disconnected(self, unanswered: list[Sent]) -> None:
        self._live.clear()
        self._old_in_flight = 0

    def tick(self) -> float:
        if not self._behind or self._latest is None:
            return 1.0
        with self.connection.lock:
            up_to, live = self._latest.seq, set(self._live)
            self._behind = len(self._outbox) > len(live)
        # The journal is read without the lock, so that a slow disk cannot hold up the cycle.
        taken = self._backlog.take(BACKLOG_IN_FLIGHT - self._old_in_flight, up_to, live)
        self._old_in_flight += len(taken)
        old = f"{self._prefix}{BACKLOG}/"
        self.connection.publish_all(
            (Message(old + stream, payload), Sent(old + stream, stream, seq))
            for stream, seq, payload in taken
        )
        return 1.0 if self._backlog.exhausted else self._backlog.interval

    def _send_retained(self, topics: Iterable[str]) -> None:
        for each in topics:
            self.send(each, self._retained[each], retained=True)

    def _send_live(self, cycle: Cycle, streams: list[str]) -> None:
        if self.connection.protocol is None:
            return
        messages = []
        for stream, payload in zip(streams, payloads(cycle, streams), strict=True):
            live_topic = self._prefix + stream
            messages.append(
                (Message(live_topic, payload), Sent(live_topic, stream, cycle.seq, True))
            )
            self._live.add((stream, cycle.seq))
        self.connection.publish_all(messages)

    def _refused(self, token: Sent, refusal: str) -> None:
        problem = f"the broker refused a message on {token.topic}: {refusal}"
        if token.topic not in self._refusals:
            log.error("Check the broker's ACL and limits: %s", problem)
        self._refusals[token.topic] = problem, time.monotonic()
        self._behind = True
        if token.seq and not token.live:
            self._backlog.pause(token.stream)
