"""An operator's connection to a broker: listen, send, and ask agents."""

import getpass
import logging
import queue
import secrets
import socket
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import Self, TypeVar

import msgspec

from softsense_agent.api import LARGEST_PACKET, Connection, Message, MqttSettings, Session
from softsense_agent.core.decoding import UNDECODABLE
from softsense_agent.core.errors import SoftsenseError
from softsense_agent.core.messages import Answer, Request
from softsense_agent.core.time import format_duration
from softsense_agent.core.topics import answer_topic

A = TypeVar("A", bound=Answer)

BATCH = 50  # well within what brokers queue for a client

# What the connection would log is raised here instead.
logging.getLogger("softsense_agent.protocols.mqtt").addHandler(logging.NullHandler())


class NoAnswerError(SoftsenseError):
    """The broker took the request, but no agent answered it."""


class BrokerClient(Session):
    """A context manager. Entering raises SoftsenseError with the cause if the login fails."""

    def __init__(self, settings: MqttSettings) -> None:
        name = f"softsense-op-{secrets.token_hex(5)}"
        self.connection = Connection(settings, name, self, largest_inbound=LARGEST_PACKET)
        self._settings = settings
        self._up = threading.Event()
        self._answers: dict[str, queue.Queue[Message]] = {}

    def __enter__(self) -> Self:
        self.connection.start()
        while not self._up.wait(0.02):
            if problem := self.connection.problem:
                self.connection.stop()
                raise SoftsenseError(problem)
        return self

    def __exit__(self, *_: object) -> None:
        self.connection.stop()

    def listen(self, topic: str) -> queue.Queue[Message]:
        """Subscribe, and return the queue for all that is published from this moment on."""
        messages: queue.Queue[Message] = queue.Queue()
        self.connection.subscribe(topic, messages.put, qos=1)
        subscribed: Future[str | None] = Future()
        if self.connection.confirm(subscribed):
            subscribed.result()
        return messages

    def send(self, topic: str, payload: bytes) -> None:
        """Publish, and wait until the broker has taken the message."""
        self._send_all([Message(topic, payload)])

    def ask(self, topic: str, request: Request, kind: type[A], timeout: float) -> A:
        """Send a request under a new id, and return the agent's answer to it."""
        return next(self.ask_all([(topic, request)], kind, timeout))

    def ask_all(
        self, requests: Sequence[tuple[str, Request]], kind: type[A], timeout: float
    ) -> Iterator[A]:
        """Yield the answers in order. Requests go in batches, as a round trip may take 40 ms."""
        for start in range(0, len(requests), BATCH):
            batch = [
                (topic, msgspec.structs.replace(request, id=secrets.token_hex(8)))
                for topic, request in requests[start : start + BATCH]
            ]
            for topic, _ in batch:
                if topic not in self._answers:
                    self._answers[topic] = self.listen(answer_topic(topic))
            self._send_all([Message(topic, msgspec.json.encode(each)) for topic, each in batch])
            heard: dict[object, A] = {}
            for topic, request in batch:
                deadline = time.monotonic() + timeout
                while request.id not in heard and (left := deadline - time.monotonic()) > 0:
                    with suppress(queue.Empty, *UNDECODABLE):
                        payload = self._answers[topic].get(timeout=left).payload
                        answer = msgspec.json.decode(payload, type=kind)
                        heard[answer.id] = answer
                if request.id not in heard:
                    raise NoAnswerError(
                        f"no answer on {answer_topic(topic)} within {format_duration(timeout)}. "
                        "Check the agent's name, that it is running, and the broker's ACL."
                    )
                yield heard[request.id]

    def _send_all(self, messages: list[Message]) -> None:
        self._up.wait(self._settings.timeout)
        tokens: list[Future[str | None]] = [Future() for _ in messages]
        if not self.connection.publish_all(zip(messages, tokens, strict=True)):
            raise SoftsenseError(self.connection.problem or "the broker is not connected.")
        for message, token in zip(messages, tokens, strict=True):
            if refusal := token.result():
                raise SoftsenseError(
                    f"the broker did not take the message on {message.topic}: {refusal}."
                )

    def connected(self) -> None:
        self._up.set()

    def acknowledged(self, token: Future[str | None], refusal: str | None) -> None:
        token.set_result(refusal)

    def disconnected(self, unanswered: list[Future[str | None]]) -> None:
        self._up.clear()
        for token in unanswered:
            token.set_result("the connection was lost")


def operator_name() -> str:
    """Return user@host, for the agent's journal."""
    try:
        return f"{getpass.getuser()}@{socket.gethostname()}"
    except (KeyError, OSError):
        return socket.gethostname()
