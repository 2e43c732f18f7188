"""A connection to a broker that reconnects by itself, on a thread of its own."""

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

from paho.mqtt.client import MQTTMessage

from softsense_agent.core.errors import SoftsenseError
from softsense_agent.protocols.mqtt.limits import HangUps, Limits
from softsense_agent.protocols.mqtt.session import Handler, Message, Session
from softsense_agent.protocols.mqtt.settings import MqttSettings
from softsense_agent.protocols.mqtt.subscriptions import Subscriptions, deliver
from softsense_agent.protocols.mqtt.transport import (
    LARGEST_INBOUND,
    HungUpError,
    Login,
    OldBrokerError,
    Transport,
    TransportError,
    WillRefusedError,
)

log = logging.getLogger(__name__)

FIRST_RETRY = 0.25
LONGEST_RETRY = 2.0
GOODBYE_TIME = 1.0


class Connection:
    """Every method may be called from any thread, and only `stop` waits for the network.

    Nothing is queued while the transport is down or resent when it returns: the session decides
    that. With `durable`, the broker keeps QoS 1 messages for us while we are away.
    """

    def __init__(
        self,
        settings: MqttSettings,
        client_id: str,
        session: Session,
        durable: bool = False,
        largest_inbound: int = LARGEST_INBOUND,
    ) -> None:
        self.lock = threading.RLock()
        self.limits = Limits()  # of the latest connection
        self.resumed = False  # whether the broker had kept our session until then
        self.logins = 0  # messages may have been missed whenever it changes
        self._problem: str | None = None
        self._settings = settings
        self._login = Login(settings, client_id, durable, largest_inbound)
        self._session = session
        self._transport: Transport | None = None
        self._leaving: Transport | None = None
        self._has_spoken_5 = False
        self._hang_ups = HangUps()
        self._subscriptions = Subscriptions()
        self._stop_by: float | None = None
        self._stopping = threading.Event()
        self._woken, self._waker = socket.socketpair()
        self._waker.setblocking(False)
        self._thread = threading.Thread(target=self._run, name=f"mqtt {client_id}", daemon=True)

    @property
    def protocol(self) -> str | None:
        """The version of MQTT in use, or None while there is no connection."""
        return transport.version if (transport := self._transport) else None

    @property
    def is_listening(self) -> bool:
        return self._transport is not None and not self._subscriptions.draining

    @property
    def problem(self) -> str | None:
        if self._hang_ups.are_repeated:
            return (
                f"{self._settings.url}: it takes the login and hangs up, again and again. "
                "Does another agent have the same name or client_id?"
            )
        return self._problem

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """Give the broker a moment to answer what was sent, then leave."""
        self._stop_by = time.monotonic() + GOODBYE_TIME
        self._stopping.set()
        self.wake()
        if self._thread.is_alive():
            self._thread.join(GOODBYE_TIME + 0.2 if self._transport else 0.1)

    def reconnect(self) -> None:
        """Leave once the broker has answered what was sent, and connect again."""
        with self.lock:
            self._leaving = self._transport
        self.wake()

    def wake(self) -> None:
        """Have the session's `tick` called soon."""
        with suppress(OSError):
            self._waker.send(b"\0")

    def subscribe(self, topic: str, handler: Handler, qos: int = 0, optional: bool = False) -> None:
        """Subscribe now and on every later connection. The broker may deny an `optional` one."""
        with self.lock:
            self._subscriptions.add(topic, handler, qos, optional, self._transport)
        self.wake()

    def watch(self, topic: str, handler: Handler) -> None:
        """Hear a topic of our own until this connection ends, if the broker allows it."""
        with self.lock:
            if self._transport:
                self._subscriptions.watch(topic, handler, self._transport)

    def unwatch(self, topic: str) -> None:
        with self.lock:
            if self._transport:
                self._subscriptions.unwatch(topic, self._transport)

    def refusal(self, message: Message) -> str | None:
        """Say why the broker would refuse a message, if that is known beforehand."""
        with self.lock:
            return self._transport.refusal(message) if self._transport else None

    def publish(self, message: Message, qos: int = 1, token: Any = None) -> bool:
        """Send a message, or return False if there is no connection."""
        return self.publish_all([(message, token)], qos)

    def publish_all(self, messages: Iterable[tuple[Message, Any]], qos: int = 1) -> bool:
        """Send several messages, each given with its token."""
        with self.lock:
            if (transport := self._transport) is None:
                return False
            for message, token in messages:
                transport.publish(message, qos, token)
            if not transport.flush() or transport.acks:
                self.wake()
            return True

    def confirm(self, token: Any) -> bool:
        """Have `token` acknowledged once the broker has all that was sent before, even at QoS 0.

        Returns False if there is no connection.
        """
        with self.lock:
            if self._transport:
                self._transport.confirm(token)
                self.wake()
            return self._transport is not None

    def _run(self) -> None:
        pause = FIRST_RETRY
        while not self._stopping.is_set():
            began = time.monotonic()
            try:
                self._connect()
            except (TransportError, SoftsenseError) as error:
                self._report(str(error))
            except Exception as error:
                log.exception("The MQTT client failed and is being rebuilt")
                self._problem = f"the MQTT client failed: {error!r}"
            if self._hang_ups.are_repeated:
                # A client with the same id is ousted by each login, and needs time to report it.
                pause = LONGEST_RETRY
            else:
                lasted = time.monotonic() - began > LONGEST_RETRY
                pause = FIRST_RETRY if lasted else min(2 * pause, LONGEST_RETRY)
            self._stopping.wait(pause)
        self._woken.close()
        self._waker.close()

    def _report(self, cause: str) -> None:
        problem = f"{self._settings.url}: {cause}"
        is_news, self._problem = problem != self._problem, problem
        if is_news and not self._stopping.is_set():
            log.warning("Broker %s", self.problem)

    def _connect(self) -> None:
        try:
            transport = self._log_in_with_any_version()
        except TransportError:
            self._hang_ups.note_outage()
            self._has_spoken_5 = False  # another kind of broker may be at this address now
            raise
        self._has_spoken_5 = transport.version == "5"
        if self._stopping.is_set():
            transport.close(politely=not self._session.sends_will_on_leaving)
            return
        politely = False
        try:
            self._exchange(transport)
            politely = True
        except HungUpError:
            with self.lock:
                self._hang_ups.note(transport.unanswered_subjects())
            raise
        finally:
            with self.lock:
                transport.close(politely, self._session.sends_will_on_leaving)
                if self._transport:
                    self._transport = None
                    self._session.disconnected(transport.lost_tokens())

    def _log_in_with_any_version(self) -> Transport:
        if self._settings.protocol != "3.1.1":
            try:
                return self._log_in_with_5(Limits())  # first, as it tells of a refused message
            except OldBrokerError:
                if self._settings.protocol == "5":
                    raise
        return self._log_in_with_311()

    def _log_in_with_5(self, limits: Limits) -> Transport:
        try:
            return self._log_in("5", limits)
        except WillRefusedError as error:
            return self._log_in_with_5(error.limits)

    def _log_in_with_311(self) -> Transport:
        """A broker that keeps no retained messages just hangs up on a retained will."""
        try:
            return self._log_in("3.1.1", Limits())
        except HungUpError:
            with self.lock:
                if not ((will := self._session.will()) and will.retained):
                    raise
        self._log_in("3.1.1", Limits(retains=False)).close(politely=True)
        with suppress(HungUpError):
            return self._log_in("3.1.1", Limits())  # it may only have been starting up
        return self._log_in("3.1.1", Limits(retains=False))

    def _log_in(self, version: str, limits: Limits) -> Transport:
        transport = Transport(self._login, version, limits, self._hang_ups)
        with self.lock:
            will = self._session.will()
        transport.open(will)
        try:
            if self._stopping.is_set():
                # A login would oust the agent that follows a reload.
                raise TransportError("stopping")
            self._session.logging_in()
            if version == "5" and not self._has_spoken_5:
                transport.rule_out_old_broker()
            transport.await_acceptance()
        except BaseException:
            transport.close(politely=False)
            raise
        return transport

    def _exchange(self, transport: Transport) -> None:
        """Serve the transport until we stop or it fails."""
        handling: deque[tuple[MQTTMessage, list[Future[Any]]]] = deque()
        readable = False
        with self.lock:
            self._adopt(transport)
        while True:
            with self.lock:
                if readable:
                    transport.read()
                self._tell_session(transport)
                transport.check()
                inbound, transport.inbound = transport.inbound, []
                routed = [(each, self._subscriptions.route(each, transport)) for each in inbound]
            handling.extend((message, self._handle(routes)) for message, routes in routed)
            pause = min(self._session.tick(), 1.0)
            with self.lock:
                if self._subscriptions.draining:
                    pause = min(
                        pause, self._drain(transport, any(each.qos for each, _ in handling))
                    )
                # MQTT wants messages acknowledged in the order of their arrival.
                while handling and all(work.done() for work in handling[0][1]):
                    message, works = handling.popleft()
                    if not any(work.cancelled() for work in works):
                        transport.client.ack(message.mid, message.qos)
                if self._stop_by is not None and self._login.durable:
                    self._subscriptions.end(transport)
                flushed = transport.flush()
                # Closing with an answer unread would reset the transport, and so set off the will.
                if self._leaving is transport and flushed and transport.is_idle:
                    return
                if self._stop_by is not None:
                    pause = min(pause, self._stop_by - time.monotonic())
                    if pause <= 0 or (flushed and transport.is_idle):
                        return
            readable = self._wait(transport, flushed, pause)

    def _drain(self, transport: Transport, unacknowledged: bool) -> float:
        pause = self._subscriptions.drain(transport, unacknowledged)
        if not self._subscriptions.draining:
            self._session.listening()
        return pause

    def _wait(self, transport: Transport, flushed: bool, seconds: float) -> bool:
        try:
            writing = [] if flushed else [transport.socket]
            ready, _, _ = select.select([transport.socket, self._woken], writing, [], seconds)
        except (ValueError, OSError):
            return False  # a failed write closed the socket, and `check` will say so
        if self._woken in ready:
            self._woken.recv(4096)
        return transport.socket in ready

    def _tell_session(self, transport: Transport) -> None:
        acks, transport.acks = transport.acks, []
        for token, refusal in acks:
            if token is not None:
                self._session.acknowledged(token, refusal)
            elif refusal:
                self._report(f"a message was refused: {refusal}")
        while transport.refused_topics:
            self._report(f"the subscription to {transport.refused_topics.pop()} was refused")

    def _adopt(self, transport: Transport) -> None:
        url, client_id = self._settings.url, self._login.client_id
        log.info("Connected to %s as %s, with MQTT %s", url, client_id, transport.version)
        self.logins += 1
        self._transport, self._problem = transport, None
        self.limits, self.resumed = transport.limits, transport.resumed
        self._subscriptions.begin(transport)
        self._session.connected()
        if not self._subscriptions.draining:
            self._session.listening()

    def _handle(self, routes: list[tuple[Handler, Message]]) -> list[Future[Any]]:
        works = [work for handler, message in routes if (work := deliver(handler, message))]
        for work in works:
            work.add_done_callback(lambda _: self.wake())
        return works
