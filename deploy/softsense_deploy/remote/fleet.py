"""Give signed orders to one agent or to several at once, and report on each."""

import hashlib
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import TypeVar

import click
import msgspec
from msgspec.structs import replace

from softsense_agent.api import MqttSettings, read_private_key, sign
from softsense_agent.core.decoding import UNDECODABLE
from softsense_agent.core.errors import SoftsenseError, suggestion
from softsense_agent.core.messages import Answer, Request
from softsense_agent.core.topics import topic
from softsense_agent.remote import protocol as p
from softsense_agent.sensor.model import MAX_MODEL_BYTES, identify
from softsense_deploy.remote.broker_client import BrokerClient, NoAnswerError, operator_name
from softsense_trainer.core.wording import printable

A = TypeVar("A", bound=Answer)
C = TypeVar("C", bound=p.Change)
T = TypeVar("T")

_ENVELOPE = 200  # the topic, the request's id, and the longer numbers of a later piece
_SMALLEST_PIECE = 256
_FIRST_PAUSE, _LONGEST_PAUSE = 0.02, 1.0


@dataclass
class RemoteAgent:
    """For one thread. Every method raises SoftsenseError on a refusal or on silence."""

    client: BrokerClient
    name: str
    key: bytes
    timeout: float
    _ticket: str = ""

    def greet(self) -> dict[str, int]:
        """Get a fresh ticket, and return the version of each sensor."""
        welcome = self._ask(p.HELLO, Request(), p.Welcome)
        self._ticket = welcome.ticket
        return welcome.versions

    def push(
        self,
        sensor: str,
        model: bytes,
        history: bytes,
        why: str,
        *,
        now: bool = False,
        renamed: bool = False,
        after_version: int | None = None,
    ) -> str:
        """With `after_version`, the agent refuses if the sensor's models have changed since."""
        data = model + history
        digest, size = hashlib.sha256(data).digest(), len(data)
        whole = p.Push(
            sensor=sensor,
            sha256=digest,
            size=size,
            offset=0,
            piece=b"",
            history_size=len(history),
            now=now,
            renamed=renamed,
        )
        whole = self._stamped(whole, why, after_version)
        step = self._piece_size(whole)
        *earlier, last = (
            replace(whole, offset=at, piece=data[at : at + step]) for at in range(0, size, step)
        )
        for piece in earlier:
            self._order_again_if_lost(piece)
        return self._see_through(last)

    def change(self, change: p.Change, why: str) -> str:
        return self._see_through(self._stamped(change, why, None))

    def read(self, order: p.Order, kind: type[T]) -> T:
        try:
            return msgspec.msgpack.decode(self._order_again_if_lost(order).result, type=kind)
        except UNDECODABLE as error:
            raise SoftsenseError(f"its answer is not understood: {error}.") from None

    def describe(self) -> p.Description:
        self.greet()
        return self.read(p.Describe(), p.Description)

    def results(self, sensor: str, after: float) -> list[p.Result]:
        results: list[p.Result] = []
        while page := self.read(p.ReadResults(sensor=sensor, after=after), list[p.Result]):
            if page[-1].time <= after:
                raise SoftsenseError("its lab results are out of order.")
            results += page
            after = page[-1].time
        return results

    def model(self, sensor: str, model: str) -> bytes:
        data = self._read_file(p.ReadModel(sensor=sensor, model=model, offset=0))
        if identify(data) != model:
            raise SoftsenseError(
                f"the file of {model} has changed on the box since it was loaded. Reload the agent."
            )
        return data

    def history(self, sensor: str, model: str) -> bytes:
        """Return the model's history file, or nothing if the agent has none."""
        return self._read_file(p.ReadHistory(sensor=sensor, model=model, offset=0))

    def _read_file(self, order: p.ReadModel) -> bytes:
        data = bytearray()
        while len(data) <= MAX_MODEL_BYTES and (
            piece := self.read(replace(order, offset=len(data)), bytes)
        ):
            data += piece
        return bytes(data)

    def _piece_size(self, empty: p.Push) -> int:
        """Fit a piece, as base64 text, into the largest packet that the broker says it takes."""
        signed = sign(replace(empty, agent=self.name, ticket=self._ticket), self.key)
        spare = self.client.connection.limits.largest_packet - len(msgspec.json.encode(signed))
        return max(_SMALLEST_PIECE, min(p.PIECE_BYTES, (spare - _ENVELOPE) * 3 // 4))

    def _stamped(self, change: C, why: str, after_version: int | None) -> C:
        versions, sensor = self.greet(), change.sensor
        check_sensor(sensor, versions)
        version = (versions[sensor] if after_version is None else after_version) + 1
        by, why = operator_name()[: p.LONGEST_NOTE], why[: p.LONGEST_NOTE]
        return replace(change, version=version, by=by, why=why)

    def _see_through(self, change: p.Change) -> str:
        """Order a change, and wait for as long as the agent says that it is working on it."""
        question, pause = p.Outcome(sensor=change.sensor, of=self._ticket), _FIRST_PAUSE
        try:
            reply = self._order(change)
            while reply.pending:
                time.sleep(pause)
                reply = self._order_again_if_lost(question)
                pause = min(1.2 * pause, _LONGEST_PAUSE)
        except NoAnswerError as error:
            raise SoftsenseError(
                f"{error} The change may have been made: look at `softsense status`."
            ) from None
        return reply.detail

    def _order_again_if_lost(self, order: p.Order) -> p.Reply:
        try:
            return self._order(order)
        except NoAnswerError:
            self.greet()
            return self._order(order)

    def _order(self, order: p.Order) -> p.Reply:
        signed = sign(replace(order, agent=self.name, ticket=self._ticket), self.key)
        reply = self._ask(p.ORDER, signed, p.Reply)
        self._ticket = reply.ticket
        return reply

    def _ask(self, below_agent: str, request: Request, kind: type[A]) -> A:
        answer = self.client.ask(topic(self.name, below_agent), request, kind, self.timeout)
        if not answer.accepted:
            raise SoftsenseError(f"refused: {answer.detail}")
        return answer


def check_sensor(sensor: str, known: Collection[str]) -> None:
    if sensor not in known:
        raise SoftsenseError(f"no sensor is named '{sensor}'. {suggestion(sensor, known)}")


MOST_AT_ONCE = 16


@dataclass(frozen=True)
class Fleet:
    """The agents that a command names, and how to reach them."""

    broker: MqttSettings
    names: Sequence[str]
    key: Path
    timeout: float

    @contextmanager
    def reach(self) -> Iterator[list[RemoteAgent]]:
        key = read_private_key(self.key)
        with BrokerClient(self.broker) as client:
            yield [RemoteAgent(client, name, key, self.timeout) for name in self.names]

    def order(self, work: Callable[[RemoteAgent], str]) -> None:
        """Do the work on every agent, and report."""
        with self.reach() as agents:
            report((agent.name, outcome) for agent, outcome in on_each(agents, work))


def on_each(
    agents: Sequence[RemoteAgent], work: Callable[[RemoteAgent], T]
) -> Iterator[tuple[RemoteAgent, T | SoftsenseError]]:
    """Yield each agent, in order, with what the work gave or why it failed."""
    # Unlike an executor's, this pool's threads do not hold up the exit after Ctrl-C.
    with ThreadPool(min(len(agents), MOST_AT_ONCE)) as pool:
        yield from zip(agents, pool.imap(lambda each: attempt(work, each), agents), strict=True)


def attempt(work: Callable[..., T], *arguments: object) -> T | SoftsenseError:
    try:
        return work(*arguments)
    except SoftsenseError as error:
        return error


def report(outcomes: Iterable[tuple[str, str | SoftsenseError]]) -> None:
    """Print a line for each, and end with exit code 1 if any failed."""
    failed = False
    for name, outcome in outcomes:
        is_failure = isinstance(outcome, SoftsenseError)
        click.echo(printable(f"{name}: {outcome}"), err=is_failure)
        failed |= is_failure
    if failed:
        raise click.exceptions.Exit(1)
