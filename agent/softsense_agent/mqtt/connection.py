"""A connection to a broker that mends itself, on a thread of its own."""

import logging
import select
import socket
import threading
import time
from collections import deque
from collections.abc import Iterable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from paho.mqtt.client import MQTTMessage, topic_matches_sub

from softsense_agent.errors import SoftsenseError
from softsense_agent.mqtt.link import WINDOW, Link, LinkError, OldBrokerError
from softsense_agent.mqtt.session import Handler, Message, Session
from softsense_agent.mqtt.settings import MqttSettings

log = logging.getLogger(__name__)

FIRST_RETRY = 0.25
LONGEST_RETRY = 2.0
GOODBYE_TIME = 1.0


class Connection:
    """Every method may be called from any thread, and only `stop` waits for the network.

    Nothing is queued while the link is down or resent when it returns: the session decides that.
    With `durable`, the broker keeps QoS 1 messages for us while we are away.
    """

    def __init__(
        self, settings: MqttSettings, client_id: str, session: Session, durable: bool = False
    ) -> None:
        self.lock = threading.RLock()
        self.problem: str | None = None
        self._settings = settings
        self._client_id = client_id
        self._session = session
        self._durable = durable
        self._link: Link | None = None
        self._leaving: Link | None = None
        self._window = WINDOW
        self._has_spoken_5 = False
        self._subscriptions: dict[str, tuple[int, list[Handler]]] = {}
        self._stop_by: float | None = None
        self._stopping = threading.Event()
        self._woken, self._waker = socket.socketpair()
        self._waker.setblocking(False)
        self._thread = threading.Thread(target=self._run, name=f"mqtt {client_id}", daemon=True)

    @property
    def protocol(self) -> str | None:
        """The version of MQTT in use, or None while there is no connection."""
        return link.version if (link := self._link) else None

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """Give the broker a moment to answer what was sent, then leave without a will."""
        self._stop_by = time.monotonic() + GOODBYE_TIME
        self._stopping.set()
        self.wake()
        if self._thread.is_alive():
            self._thread.join(GOODBYE_TIME + 0.2 if self._link else 0.1)

    def reconnect(self) -> None:
        """Leave without a will once the broker has answered what was sent, and connect again."""
        with self.lock:
            self._leaving = self._link
        self.wake()

    def wake(self) -> None:
        """Have the session's `tick` called soon."""
        with suppress(OSError):
            self._waker.send(b"\0")

    def subscribe(self, topic: str, handler: Handler, qos: int = 0) -> None:
        """Subscribe now and on every later connection."""
        with self.lock:
            known_qos, handlers = self._subscriptions.get(topic, (0, []))
            qos = max(qos, known_qos)
            self._subscriptions = {**self._subscriptions, topic: (qos, [*handlers, handler])}
            if self._link:
                self._link.subscribe(topic, qos)
                self.wake()

    def publish(self, message: Message, qos: int = 1, token: Any = None) -> bool:
        """Send a message, or return False if there is no connection."""
        return self.publish_all([(message, token)], qos)

    def publish_all(self, messages: Iterable[tuple[Message, Any]], qos: int = 1) -> bool:
        """Send several messages, each given with its token."""
        with self.lock:
            if (link := self._link) is None:
                return False
            for message, token in messages:
                link.publish(message, qos, token)
            if not link.flush() or link.acks:
                self.wake()
            return True

    def confirm(self, token: Any) -> None:
        """Have `token` acknowledged once the broker has all that was sent before, even at QoS 0."""
        with self.lock:
            if self._link:
                self._link.confirm(token)
                self.wake()

    def _run(self) -> None:
        pause = FIRST_RETRY
        while not self._stopping.is_set():
            began = time.monotonic()
            try:
                self._connect()
            except (LinkError, SoftsenseError) as error:
                self._report(str(error))
            except Exception as error:
                log.exception("The MQTT client failed and is being rebuilt")
                self.problem = f"the MQTT client failed: {error!r}"
            lasted = time.monotonic() - began > LONGEST_RETRY
            pause = FIRST_RETRY if lasted else min(2 * pause, LONGEST_RETRY)
            self._stopping.wait(pause)
        self._woken.close()
        self._waker.close()

    def _report(self, cause: str) -> None:
        problem = f"{self._settings.url}: {cause}"
        if problem != self.problem and not self._stopping.is_set():
            log.warning("Broker %s", problem)
        self.problem = problem

    def _connect(self) -> None:
        if self._settings.protocol != "auto":
            self._serve(self._settings.protocol)
            return
        try:
            self._serve("5")  # first, because only 5 tells of a refused message
        except OldBrokerError:
            self._serve("3.1.1")

    def _serve(self, version: str) -> None:
        link = Link(self._settings, self._client_id, version, self._durable)
        with self.lock:
            will = self._session.will()
        link.open(will, self._window)
        if self._stopping.is_set():
            link.close(politely=False)  # a login now would oust the agent that follows a reload
            return
        politely = False
        try:
            if version == "5" and not self._has_spoken_5:
                link.rule_out_old_broker()
            self._exchange(link)
            politely = True
        finally:
            # After a failed login, another kind of broker may be at this address.
            self._has_spoken_5 = version == "5" and link.accepted
            with self.lock:
                link.close(politely)
                if self._link:
                    self._link = None
                    tokens = [*(token for token, _ in link.acks), *link.unanswered.values()]
                    self._session.disconnected([each for each in tokens if each is not None])

    def _exchange(self, link: Link) -> None:
        """Serve the link until we stop or it fails."""
        handling: deque[tuple[MQTTMessage, list[Future[Any]]]] = deque()
        readable = False
        while True:
            with self.lock:
                if readable:
                    link.read()
                self._tell_session(link)
                link.check()
                inbound, link.inbound = link.inbound, []
            handling.extend((message, self._handle(message)) for message in inbound)
            pause = min(self._session.tick(), 1.0) if self._link else 1.0
            with self.lock:
                # MQTT wants messages acknowledged in the order of their arrival.
                while handling and all(work.done() for work in handling[0][1]):
                    message, works = handling.popleft()
                    if not any(work.cancelled() for work in works):
                        link.client.ack(message.mid, message.qos)
                flushed = link.flush()
                # Closing with an answer unread would reset the link, and so set off the will.
                if self._leaving is link and flushed and not link.unanswered:
                    return
                if self._stop_by is not None:
                    pause = min(pause, self._stop_by - time.monotonic())
                    if pause <= 0 or (flushed and not link.unanswered):
                        return
            readable = self._wait(link, flushed, pause)

    def _wait(self, link: Link, flushed: bool, seconds: float) -> bool:
        try:
            writing = [] if flushed else [link.socket]
            ready, _, _ = select.select([link.socket, self._woken], writing, [], seconds)
        except (ValueError, OSError):
            return False  # a failed write closed the socket, and `check` will say so
        if self._woken in ready:
            self._woken.recv(4096)
        return link.socket in ready

    def _tell_session(self, link: Link) -> None:
        if link.accepted and self._link is None:
            self._adopt(link)
        acks, link.acks = link.acks, []
        for token, refusal in acks:
            if token is not None:
                self._session.acknowledged(token, refusal)
            elif refusal:
                self._report(f"a message was refused: {refusal}")
        while link.refused_topics:
            self._report(f"the subscription to {link.refused_topics.pop()} was refused")

    def _adopt(self, link: Link) -> None:
        if link.window < self._window:
            self._window = link.window  # paho takes a new window only before it connects
            link.close(politely=True)
            raise LinkError(f"it takes only {link.window} messages at a time; connecting again")
        url = self._settings.url
        log.info("Connected to %s as %s, with MQTT %s", url, self._client_id, link.version)
        self._link, self.problem = link, None
        for topic, (qos, _) in self._subscriptions.items():
            link.subscribe(topic, qos)
        self._session.connected()

    def _handle(self, received: MQTTMessage) -> list[Future[Any]]:
        works = []
        try:
            message = Message(received.topic, bytes(received.payload), bool(received.retain))
            for pattern, (_, handlers) in self._subscriptions.items():
                wild = "+" in pattern or "#" in pattern
                if topic_matches_sub(pattern, message.topic) if wild else pattern == message.topic:
                    works += [work for handler in handlers if (work := handler(message))]
        except Exception:
            # Dropping the link would only bring the same message again.
            log.exception("A message could not be handled")
        for work in works:
            work.add_done_callback(lambda _: self.wake())
        return works
