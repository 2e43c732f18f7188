"""What a connection tells its owner."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, NamedTuple


class Message(NamedTuple):
    topic: str
    payload: bytes
    retained: bool = False


# Runs on the connection's thread and must not block. If it returns a future, the broker keeps
# its copy of the message until that is done.
Handler = Callable[[Message], Future[Any] | None]


class Session:
    """Override what you need. All run on the connection's thread, and none may block.

    All but `tick` run with the connection's lock held.
    """

    def will(self) -> Message | None:
        """Return the will for the connection about to be made. It is sent at QoS 1."""
        return None

    def connected(self) -> None:
        """The broker accepted the login, and the subscriptions have been sent."""

    def acknowledged(self, token: Any, refusal: str | None) -> None:
        """The broker answered a message that was published with this token."""

    def disconnected(self, unanswered: list[Any]) -> None:
        """The link is gone. The messages with these tokens will not be sent again."""

    def tick(self) -> float:
        """Do timed work while connected, and return the most seconds until the next call."""
        return 1.0
