"""One network connection to a broker, from login to loss. It is never reconnected.

A new paho client for each connection means that nothing old is resent on a live topic, and that
no broken state outlives a fault. paho's callbacks only take notes here, for the caller to act on.
"""

import select
import socket
import ssl
import struct
import time
from contextlib import suppress
from typing import Any

import msgspec
from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, LogLevel, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from softsense_agent.durations import DAY
from softsense_agent.mqtt.session import Message
from softsense_agent.mqtt.settings import MqttSettings

WINDOW = 20
SESSION_EXPIRY = int(30 * DAY)
LARGEST_INBOUND = 2**20
_TCP_CORK: int | None = getattr(socket, "TCP_CORK", None)
_QUICK_LOGIN = 0.3
_BRIEF_STAY = 3.0
_UNSUPPORTED_VERSION = 132
_KEEP_ALIVE_TIMEOUT = 141
_PACKET_OVERHEAD = 10
_NEVER_SUBSCRIBED = "softsense"


class LinkError(Exception):
    """The connection is over; the text says why."""


class OldBrokerError(LinkError):
    """The broker does not speak this version of MQTT."""


class Link:
    """Not thread-safe."""

    def __init__(self, settings: MqttSettings, client_id: str, version: str, durable: bool) -> None:
        self.version = version
        self.accepted = False
        self.acks: list[tuple[Any, str | None]] = []
        self.inbound: list[MQTTMessage] = []
        self.refused_topics: list[str] = []
        self.unanswered: dict[int, Any] = {}
        self.window = WINDOW
        self._settings = settings
        self._durable = durable
        self._largest_packet = 2**28
        self._subscribing: dict[int | None, str] = {}
        self._opened = self._waiting_since = 0.0
        self._error: LinkError | None = None
        self._socket_error = ""
        is_5 = version == "5"
        self.client = Client(
            CallbackAPIVersion.VERSION2,
            client_id,
            clean_session=None if is_5 else not durable,
            protocol=MQTTProtocolVersion.MQTTv5 if is_5 else MQTTProtocolVersion.MQTTv311,
            reconnect_on_failure=False,
            manual_ack=True,
        )

    def open(self, will: Message | None, window: int) -> None:
        """Connect and send the login. Blocks for up to the timeout, plus any name lookup."""
        client, settings = self.client, self._settings
        client.on_connect = self._on_connect
        client.on_disconnect = self._on_disconnect
        client.on_publish = self._on_publish
        client.on_subscribe = self._on_subscribe
        client.on_unsubscribe = lambda _client, _data, mid, *_: self._answered(mid, None)
        client.on_message = lambda _client, _data, message: self.inbound.append(message)
        client.on_log = self._on_log
        # With this set, paho only queues, so that `flush` can send a cycle in one segment.
        client.on_socket_register_write = lambda *_: None
        client.connect_timeout = settings.timeout
        client.max_inflight_messages = window
        if settings.username:
            client.username_pw_set(settings.username, settings.read_password())
        if context := settings.tls_context():
            client.tls_set_context(context)
        if will:
            client.will_set(will.topic, will.payload, qos=1, retain=will.retained)
        session: dict[str, Any] = {}
        if self.version == "5" and self._durable:
            properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
            properties.SessionExpiryInterval = SESSION_EXPIRY
            properties.MaximumPacketSize = LARGEST_INBOUND
            session = {"clean_start": False, "properties": properties}
        try:
            client.connect(settings.host, settings.port, round(settings.timeout), **session)
        except ssl.SSLCertVerificationError as error:
            raise LinkError(
                f"its certificate was not accepted: {error.verify_message.rstrip('.')}. "
                "Check the CA file, the host name in the url, and this machine's clock"
            ) from None
        except ssl.SSLError as error:
            raise LinkError(f"TLS failed: {error.reason}. Is that the TLS port?") from None
        except OSError as error:
            if settings.uses_tls and isinstance(error, ConnectionResetError):
                raise LinkError("TLS failed: it hung up. Is that the TLS port?") from None
            raise LinkError(f"cannot connect: {error.strerror or 'no answer'}") from None
        self.socket: socket.socket = client.socket()  # type: ignore[assignment]
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._opened = self._waiting_since = time.monotonic()

    def rule_out_old_broker(self) -> None:
        """Raise OldBrokerError if the login goes unanswered because the broker lacks MQTT 5.

        Some such brokers misread a full login and fall silent, but do refuse a bare one. Silence
        alone proves nothing, and must not cost us version 5's word on refused messages.
        """
        if self._await_login(_QUICK_LOGIN):
            return
        anonymous = {"username": None, "password_file": None, "password_env": None}
        bare = Link(msgspec.structs.replace(self._settings, **anonymous), "", "5", durable=False)
        try:
            bare.open(None, WINDOW)
            bare._await_login(self._settings.timeout)
        except LinkError:
            return
        finally:
            bare.close(politely=True)
        if isinstance(bare._error, OldBrokerError):
            raise bare._error
        self._await_login(0)

    def publish(self, message: Message, qos: int, token: Any) -> None:
        topic, payload, retained = message
        if len(topic.encode()) + len(payload) + _PACKET_OVERHEAD > self._largest_packet:
            # Sending it would only make the broker hang up.
            self.acks.append((token, f"over its limit of {self._largest_packet} bytes"))
            return
        mid = self.client.publish(topic, payload, qos, retained).mid
        if qos:
            self._await_answer(mid, token)

    def confirm(self, token: Any) -> None:
        """Every broker answers an UNSUBSCRIBE, whatever its ACL, and no subscriber sees it."""
        self._await_answer(self.client.unsubscribe(_NEVER_SUBSCRIBED)[1] or 0, token)

    def subscribe(self, topic: str, qos: int) -> None:
        self._subscribing[self.client.subscribe(topic, qos)[1]] = topic

    def flush(self) -> bool:
        """Write what the socket takes at once, and return whether that was everything."""
        if self.client.want_write():
            self._cork(True)
            self.client.loop_write()
            self._cork(False)
        return not self.client.want_write()

    def read(self) -> None:
        self.client.loop_read()
        # TLS may hold decrypted bytes that select cannot see.
        while isinstance(self.socket, ssl.SSLSocket) and not self._error and self.socket.pending():
            self.client.loop_read()

    def check(self) -> None:
        """Keep the link alive, and raise LinkError if it is not."""
        self.client.loop_misc()
        if self._error:
            raise self._error
        waiting = self.unanswered or not self.accepted
        if waiting and time.monotonic() - self._waiting_since > self._settings.timeout:
            raise self._silence()

    def close(self, politely: bool) -> None:
        """A polite close sends no will. Any other discards what the kernel has yet to send."""
        if self.client.socket() is None:
            return
        with suppress(OSError):
            if politely:
                self.client.disconnect()
                self.flush()
            else:
                self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.socket.close()

    def _silence(self) -> LinkError:
        return LinkError(f"no answer for {self._settings.timeout:g}s")

    def _cork(self, on: bool) -> None:
        """Have a cycle's messages share a segment: half the packets, and one wake-up for acks."""
        if _TCP_CORK and self.socket.fileno() >= 0:
            self.socket.setsockopt(socket.IPPROTO_TCP, _TCP_CORK, on)

    def _await_login(self, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        self.flush()
        while not (self.accepted or self._error):
            if not select.select([self.socket], [], [], max(0, deadline - time.monotonic()))[0]:
                return False
            self.read()
        return True

    def _on_connect(self, _: Client, __: Any, ___: Any, reason: ReasonCode, limits: Any) -> None:
        if reason.is_failure:
            kind = OldBrokerError if reason.value == _UNSUPPORTED_VERSION else LinkError
            self._error = kind(f"the login was refused: {reason}")
            return
        self.accepted = True
        self.client.on_log = None  # it would format a line for every packet
        self.window = min(WINDOW, getattr(limits, "ReceiveMaximum", WINDOW))
        self._largest_packet = getattr(limits, "MaximumPacketSize", self._largest_packet)

    def _on_disconnect(self, _: Client, __: Any, flags: Any, reason: ReasonCode, ___: Any) -> None:
        if self._error:
            return
        if flags.is_disconnect_packet_from_server:
            self._error = LinkError(f"the broker ended the connection: {reason}")
        elif reason.value == _KEEP_ALIVE_TIMEOUT:
            self._error = self._silence()
        elif self.accepted:
            brief = time.monotonic() - self._opened < _BRIEF_STAY
            hint = " at once. Does another agent have the same name?" if brief else ""
            self._error = LinkError(f"the connection was lost{hint}")
        elif "SSL" in self._socket_error:
            self._error = LinkError(
                f"TLS failed: {self._socket_error}. Check the client certificate"
            )
        else:
            self._error = LinkError(
                "it hung up before the login. Does this port need mqtts://, "
                "a client certificate, or protocol 3.1.1?"
            )

    def _on_publish(self, _: Client, __: Any, mid: int, reason: ReasonCode, ___: Any) -> None:
        self._answered(mid, str(reason) if reason.is_failure else None)

    def _await_answer(self, mid: int, token: Any) -> None:
        if not self.unanswered:
            self._waiting_since = time.monotonic()
        self.unanswered[mid] = token

    def _answered(self, mid: int, refusal: str | None) -> None:
        if mid in self.unanswered:
            self._waiting_since = time.monotonic()
            self.acks.append((self.unanswered.pop(mid), refusal))

    def _on_subscribe(self, _: Client, __: Any, mid: int, reasons: Any, ___: Any) -> None:
        topic = self._subscribing.pop(mid, "")
        if any(reason.is_failure for reason in reasons):
            self.refused_topics.append(topic)

    def _on_log(self, _: Client, __: Any, level: int, text: str) -> None:
        # The only place where paho tells of a TLS alert, such as a refused client certificate.
        if level == LogLevel.MQTT_LOG_ERR:
            self._socket_error = text.partition(": ")[2].partition(" (_ssl")[0]
