"""The edge node's session: births, data, deaths, and the history that its host has missed.

Births and data go at QoS 0, which nothing acknowledges. So the node follows them with a round trip
to the broker, which proves that they arrived and paces the history to the link. Where it may, it
also reads its first birth back: data that returns without it shows that the broker discards births.
The connection's lock guards all state.
"""

import logging
import math
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import msgspec

from softsense_agent.core.decoding import UNDECODABLE
from softsense_agent.journal.reader import JournalError
from softsense_agent.journal.records import Cycle
from softsense_agent.outputs.base import Current, CycleResult, Host, Latest
from softsense_agent.outputs.sparkplug.ledger import Ledger, Saved
from softsense_agent.outputs.sparkplug.metrics import (
    alarm_metrics,
    cycle_metrics,
    is_sent_unchanged,
)
from softsense_agent.outputs.sparkplug.settings import SparkplugSettings
from softsense_agent.protocols.mqtt.connection import Connection
from softsense_agent.protocols.mqtt.session import Message, Session
from softsense_agent.protocols.mqtt.settings import MqttSettings
from softsense_agent.protocols.sparkplug import (
    NAMESPACE,
    REBIRTH,
    WRAP,
    DataType,
    Metric,
    asks_for_rebirth,
    encode,
)

log = logging.getLogger(__name__)

CONFIRM_EVERY = 1.0
SAVE_EVERY = 60.0
RETRY_BIRTH_EVERY = 10.0
HISTORY_BATCH = 10
# A broker notices a lost host after 1.5 keep-alives, which are commonly a minute.
HOST_LOSS_UNNOTICED = 90.0


class HostState(msgspec.Struct):
    online: bool
    timestamp: float


class EdgeNode(Session):
    # tck-id-payloads-ndeath-will-message-publisher-disconnect-mqtt50
    sends_will_on_leaving = True

    def __init__(self, host: Host, settings: SparkplugSettings, mqtt: MqttSettings) -> None:
        self._host, self._settings, self._rate = host, settings, mqtt.backlog_rate
        client_id = mqtt.client_id_of(host.config.name)
        self._connection = Connection(mqtt, f"{client_id}-sparkplug", self)
        self._latest = Latest(host)
        self._ledger = Ledger(host.config.state_dir / "sparkplug.json")
        self._saving = threading.Lock()
        self._bd_seq = self._seq = self._born_at = 0
        # What the host holds of each metric. Empty until a birth.
        self._reported: dict[str, Metric] = {}
        self._connected = self._host_online = self._confirming = self._expired = False
        self._host_since = self._confirm_at = self._history_at = self._save_at = -math.inf
        self._problem: str | None = None
        self._before_birth: Saved | None = None  # the ledger then, until the birth is read back
        self._birth_heard = False
        self._retry_birth_at: float | None = None  # while the broker discards births

    def start(self) -> None:
        self._connection.subscribe(self._topic("NCMD"), self._on_command, qos=1)
        if name := self._settings.primary_host:
            self._connection.subscribe(f"{NAMESPACE}/STATE/{name}", self._on_host_state, qos=1)
        self._connection.start()

    def publish(self, result: CycleResult) -> str | None:
        with self._connection.lock:
            self._latest.keep(result)
            self._ledger.add(result.cycle.seq)
            self._report(self._latest.current())
            if self._connected and not self._host_online:
                return f"waiting for the primary host {self._settings.primary_host}"
        return self._connection.problem or self._problem

    def stop(self) -> None:
        with self._connection.lock:
            if self._connected:
                self._connection.publish(self._death(), token=self._ledger.take_unconfirmed())
            self._connected, self._reported = False, {}
        self._connection.stop()
        self._save()

    def will(self) -> Message:
        self._bd_seq = self._ledger.next_bd_seq
        return self._death()

    def logging_in(self) -> None:
        with self._connection.lock:
            self._ledger.next_bd_seq = (self._bd_seq + 1) % WRAP
        # Not for every login of a long run of refused ones, which would wear the disk.
        if time.monotonic() >= self._save_at:
            self._save()

    def connected(self) -> None:
        self._connected, self._host_online = True, self._settings.primary_host is None
        self._save_at = -math.inf

    def acknowledged(self, token: list[tuple[int, int]], refusal: str | None) -> None:
        if not token:
            return
        self._confirming = False
        if self._host_online and self._retry_birth_at is None:
            self._ledger.confirmed(token)

    def disconnected(self, unanswered: list[Any]) -> None:
        self._connected = self._host_online = self._confirming = False
        self._reported, self._save_at = {}, -math.inf
        self._before_birth, self._birth_heard = None, False
        self._ledger.link_lost()

    def tick(self) -> float:
        if time.monotonic() >= self._save_at:
            self._save()
        with self._connection.lock:
            current = self._latest.current()
            if not self._reported or current.expired != self._expired:
                self._report(current)
            if not self._reported or self._confirming:
                return CONFIRM_EVERY
            first = self._ledger.first_unsent()
        if first is None:
            self._confirm(after=self._confirm_at)
            return CONFIRM_EVERY
        if time.monotonic() >= self._history_at:
            self._send_history(first)
            self._confirm()
        return max(0.0, self._history_at - time.monotonic())

    def _report(self, current: Current, rebirth: bool = False) -> None:
        """Send what has changed, or a birth where one is due."""
        cycle = current.cycle
        if not (self._connected and self._host_online and cycle.seq):
            return
        metrics = [*cycle_metrics(cycle), *alarm_metrics(current.alarms)]
        measured = self._host.clock.now() if current.expired else cycle.time
        # A metric that has gone needs a birth too, or the host would keep its last value as good.
        as_born = len(metrics) == len(self._reported) and all(map(self._is_declared, metrics))
        if rebirth or not as_born:
            sent = self._send_birth(metrics, measured, cycle.seq)
        else:
            known = self._reported
            news = [each for each in metrics if each != known[each.name] or is_sent_unchanged(each)]
            sent = self._send("NDATA", news, measured)
        if not sent:
            return
        self._reported, self._expired = {each.name: each for each in metrics}, current.expired
        if not current.expired:
            self._ledger.sent(cycle.seq, cycle.seq)

    def _send_birth(self, metrics: list[Metric], measured: float, seq: int) -> bool:
        """Return whether data may follow."""
        if self._retry_birth_at is not None:
            if time.monotonic() < self._retry_birth_at:
                return False
            self._retry_birth_at = time.monotonic() + RETRY_BIRTH_EVERY
        if not self._reported:
            self._born_at = seq
        if not self._birth_heard:
            self._before_birth = self._before_birth or self._ledger.snapshot()
            self._connection.watch(self._topic("NBIRTH"), self._on_own_birth)
            self._connection.watch(self._topic("NDATA"), self._on_own_data)
        self._seq = 0
        control = self._bd_seq_metric(), Metric(REBIRTH, DataType.BOOLEAN, False)
        if self._send("NBIRTH", [*control, *metrics], measured, birth=True):
            return self._retry_birth_at is None
        if self._reported:
            self._die_and_reconnect()  # or the host would go on trusting the last values
        return False

    def _on_own_birth(self, message: Message) -> None:
        with self._connection.lock:
            if not message.retained:
                self._birth_heard, self._before_birth, self._retry_birth_at = True, None, None
                self._connection.unwatch(self._topic("NDATA"))

    def _on_own_data(self, message: Message) -> None:
        with self._connection.lock:
            if self._before_birth and self._reported and not message.retained:
                self._ledger.owe_again(self._before_birth)
                self._reported, self._retry_birth_at = {}, time.monotonic() + RETRY_BIRTH_EVERY
                self._complain(f"the broker discards {self._topic('NBIRTH')}")

    def _complain(self, problem: str) -> None:
        problem += ". Check its ACL and size limit"
        if self._problem is None:
            log.error("Sparkplug: %s", problem)
        self._problem = problem

    def _send_history(self, first: int) -> None:
        self._history_at = time.monotonic() + HISTORY_BATCH / self._rate
        with suppress(JournalError):
            cycles = self._host.journal.cycles(first, HISTORY_BATCH)
            with self._connection.lock:
                self._send_cycles(first, cycles)

    def _send_cycles(self, first: int, cycles: list[Cycle]) -> None:
        newest = self._ledger.up_to
        if not self._reported or newest is None:
            return
        for cycle in cycles:
            if cycle.seq <= newest and self._ledger.is_unsent(cycle.seq):
                declared = filter(self._is_declared, cycle_metrics(cycle))
                if not self._send("NDATA", declared, cycle.time, historical=True):
                    return
        # This also settles the cycles that the journal no longer has.
        last = min(cycles[-1].seq, newest) if cycles else newest
        self._ledger.sent(first, max(first, last))

    def _confirm(self, after: float = -math.inf) -> None:
        with self._connection.lock:
            if self._ledger.has_unconfirmed and time.monotonic() >= after:
                self._confirming, self._confirm_at = True, time.monotonic() + CONFIRM_EVERY
                self._connection.confirm(self._ledger.take_unconfirmed())

    def _on_command(self, message: Message) -> None:
        if not message.retained and asks_for_rebirth(message.payload):
            with self._connection.lock:
                self._report(self._latest.current(), rebirth=True)

    def _on_host_state(self, message: Message) -> None:
        try:
            state = msgspec.json.decode(message.payload, type=HostState)
        except UNDECODABLE:
            return
        with self._connection.lock:
            if state.timestamp < self._host_since or not self._connected:
                return
            self._host_online = state.online
            if state.online:
                self._host_since = state.timestamp
            elif self._reported:
                self._leave_lost_host()

    def _leave_lost_host(self) -> None:
        newest, host = self._latest.current().cycle.seq, self._host
        unnoticed = math.ceil(HOST_LOSS_UNNOTICED * host.clock.speed / host.config.period)
        self._ledger.owe(max(self._born_at, newest - unnoticed), newest)
        self._die_and_reconnect()

    def _die_and_reconnect(self) -> None:
        self._connected, self._reported = False, {}
        self._connection.publish(self._death())
        self._connection.reconnect()

    def _send(self, kind: str, metrics: Iterable[Metric], measured: float, **flags: bool) -> bool:
        """Return False if the broker is known not to take it."""
        payload = encode(metrics, measured, self._host.clock.now(), self._seq, **flags)
        message = Message(self._topic(kind), payload)
        if refusal := self._connection.refusal(message):
            self._complain(f"the broker refuses {message.topic}: {refusal}")
            return False
        if self._retry_birth_at is None:
            self._problem = None
        self._seq = (self._seq + 1) % WRAP
        # A token has a birth answered, so that a hang-up can be traced to it.
        return self._connection.publish(message, qos=0, token=[] if kind == "NBIRTH" else None)

    def _save(self) -> None:
        with self._saving:
            with self._connection.lock:
                snapshot, self._save_at = self._ledger.snapshot(), time.monotonic() + SAVE_EVERY
            self._ledger.save(snapshot)

    def _is_declared(self, metric: Metric) -> bool:
        return metric.name in self._reported and self._reported[metric.name].unit == metric.unit

    def _death(self) -> Message:
        now = self._host.clock.now()
        return Message(self._topic("NDEATH"), encode([self._bd_seq_metric()], now, now, None))

    def _bd_seq_metric(self) -> Metric:
        return Metric("bdSeq", DataType.INT64, self._bd_seq)

    def _topic(self, kind: str) -> str:
        return f"{NAMESPACE}/{self._settings.group}/{kind}/{self._host.config.name}"


def build(host: Host, settings: SparkplugSettings) -> EdgeNode:
    assert host.config.mqtt
    return EdgeNode(host, settings, host.config.mqtt)
