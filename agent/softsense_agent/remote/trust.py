"""Every decision on whom and what to believe. It reads no clock, file or socket.

- An order is not decoded until a trusted key's signature over its exact bytes has been verified.
- It names one agent and carries a ticket which that agent gave out since it last started. A ticket
  is good once, for a few minutes. So a recorded order is worthless, even to a box that has lost
  its state or has the wrong time, and an order that is held back expires.
- A change names one sensor and the next version, so it applies only to the state its signer saw.
- Every piece of a model or its history is an order of its own, so nothing unsigned is ever kept.
- Giving out a ticket stores nothing, so greetings cannot fill memory or push other tickets out.
"""

import hashlib
import hmac
from collections.abc import Mapping
from itertools import count

import msgspec

from softsense_agent.core.decoding import UNDECODABLE
from softsense_agent.core.errors import SoftsenseError
from softsense_agent.core.names import plain_name
from softsense_agent.core.units import units_differ
from softsense_agent.remote.protocol import AnyOrder, Change, Order, Push, Signed, spare_lab_column
from softsense_agent.sensor.history_file import check_history
from softsense_agent.sensor.manifest import Target
from softsense_agent.sensor.model import MAX_MODEL_BYTES, identify

TICKET_LIFE = 300.0
# Signed in front of each order, so that a signature made for anything else is never one of ours.
_CONTEXT = b"softsense order 1\n"


class RefusedError(SoftsenseError):
    """An order or a model is not acceptable. The text completes "refused: "."""


def fingerprint(public_key: bytes) -> str:
    return hashlib.sha256(public_key).hexdigest()[:12]


def sign(order: Order, private_key: bytes) -> Signed:
    from nacl.signing import SigningKey

    key, encoded = SigningKey(private_key), msgspec.msgpack.encode(order)
    signature = key.sign(_CONTEXT + encoded).signature
    return Signed(key=bytes(key.verify_key), order=encoded, signature=signature)


class Gate:
    """`trusted` names each public key, `secret` is new at each start, and `now` never runs back."""

    def __init__(self, agent: str, trusted: Mapping[bytes, str], secret: bytes) -> None:
        self._agent = agent
        self._trusted = trusted
        self._secret = secret
        self._serials = count()
        self._spent: dict[str, float] = {}

    def ticket(self, now: float) -> str:
        self._require_keys()
        terms = f"{now + TICKET_LIFE:.0f}:{next(self._serials)}"
        return f"{terms}:{self._seal(terms)}"

    def admit(self, signed: Signed, now: float) -> tuple[AnyOrder, str]:
        """Return the order and the name of the key that signed it, or raise RefusedError."""
        self._require_keys()
        self._verify(signed)
        try:
            order: AnyOrder = msgspec.msgpack.decode(signed.order, type=AnyOrder)
        except UNDECODABLE as error:
            raise RefusedError(
                f"the order is not understood ({error}). Use one release of softsense on both ends."
            ) from None
        if order.agent != self._agent:
            raise RefusedError(f"the order is meant for {order.agent}, and this is {self._agent}.")
        self._spend(order.ticket, now)
        return order, self._trusted[signed.key]

    def _require_keys(self) -> None:
        if not self._trusted:
            raise RefusedError(
                "this agent trusts no key. Name a .pub file from `softsense keygen` "
                "in its trusted_keys, and reload it."
            )

    def _verify(self, signed: Signed) -> None:
        # Imported here, so that an agent that is sent nothing spends no memory on it.
        from nacl.exceptions import CryptoError
        from nacl.signing import VerifyKey

        if signed.key not in self._trusted:
            raise RefusedError(
                f"the key {fingerprint(signed.key)} is not trusted. "
                "Name its .pub file in the agent's trusted_keys, and reload the agent."
            )
        try:
            VerifyKey(signed.key).verify(_CONTEXT + signed.order, signed.signature)
        except CryptoError:
            raise RefusedError("the signature does not match: the order was altered.") from None

    def _spend(self, ticket: str, now: float) -> None:
        terms, _, seal = ticket.rpartition(":")
        ours = hmac.compare_digest(seal.encode(), self._seal(terms).encode())
        if not ours or (expiry := float(terms.partition(":")[0])) < now:
            raise RefusedError(
                "the order is too old, or from before the agent restarted. Send it anew."
            )
        if ticket in self._spent:
            raise RefusedError("the order is a replay of one that has been dealt with.")
        while self._spent and self._spent[oldest := next(iter(self._spent))] < now:
            del self._spent[oldest]
        self._spent[ticket] = expiry

    def _seal(self, terms: str) -> str:
        return hashlib.blake2b(terms.encode(), key=self._secret, digest_size=16).hexdigest()


def check_version(change: Change, latest: int) -> None:
    if change.version != latest + 1:
        raise RefusedError(
            f"the order is for version {change.version} of {change.sensor}, but the next is "
            f"{latest + 1}: its models have changed. Look at `softsense status`, then send it anew."
        )


def add_piece(received: dict[bytes, bytearray], push: Push) -> bytes | None:
    """Collect one model at a time in `received`. Return it once it is whole and as signed."""
    if push.size - push.history_size > MAX_MODEL_BYTES:
        raise RefusedError(f"the model is over the limit of {MAX_MODEL_BYTES >> 20} MiB.")
    if push.offset == 0:
        received.clear()
        received[push.sha256] = bytearray()
    data = received.get(push.sha256)
    if data is None or push.offset > len(data):
        raise RefusedError("the transfer was interrupted, perhaps by another push. Push again.")
    data[push.offset :] = push.piece
    if len(data) < push.size:
        return None
    received.clear()
    if len(data) > push.size or hashlib.sha256(data).digest() != push.sha256:
        raise RefusedError("the model's bytes are not those that were signed.")
    return bytes(data)


def split_push(data: bytes, push: Push) -> tuple[bytes, bytes]:
    """Return the model and its history, which may be empty, from what `add_piece` collected."""
    end = len(data) - push.history_size
    model, history = data[:end], data[end:]
    if history:
        check_history(history, identify(model), "the history that was sent")
    return model, history


def check_target(sensor: str, offered: Target, served: Target, renamed: bool) -> None:
    """Whoever reads a sensor's topic or register relies on its quantity and unit."""
    if units_differ(offered.unit, served.unit):
        raise RefusedError(f"the model estimates in {offered.unit}, the sensor in {served.unit}.")
    known = plain_name(served.name, served.unit), plain_name(spare_lab_column(sensor))
    if plain_name(offered.name, offered.unit) not in known and not renamed:
        raise RefusedError(
            f"the model estimates '{offered.name}', the sensor '{served.name}'. "
            "If that is one quantity under two names, add --renamed."
        )
