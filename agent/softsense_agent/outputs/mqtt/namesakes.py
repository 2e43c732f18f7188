"""Notice another agent that publishes under the same name."""

import logging
import math
import time

import msgspec

from softsense_agent.core.decoding import UNDECODABLE
from softsense_agent.protocols.mqtt.session import Message

log = logging.getLogger(__name__)

SHOWN_FOR = 90.0  # an agent sends its status at least every 30 s


class _Sender(msgspec.Struct):
    online: bool
    started: str | None = None


class NamesakeWatch:
    """Listens on the agent's own status topic. Each run of an agent has its own `started`."""

    def __init__(self) -> None:
        self.started: str | None = None
        self._other: str | None = None
        self._heard_at = -math.inf

    @property
    def problem(self) -> str | None:
        if time.monotonic() - self._heard_at > SHOWN_FOR:
            return None
        return (
            f"another agent with the same name, started at {self._other}, publishes on the same "
            "topics. Give each agent its own name"
        )

    def hear(self, message: Message) -> None:
        try:
            sender = msgspec.json.decode(message.payload, type=_Sender)
        except UNDECODABLE:
            return
        if message.retained or not self.started or sender.started in (None, self.started):
            return
        known = self.problem
        self._other = str(sender.started)[:40]
        self._heard_at = time.monotonic() if sender.online else -math.inf
        if self.problem and not known:
            log.error("Broker: %s", self.problem)
