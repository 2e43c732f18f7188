"""The agents on a broker, from their retained status messages."""

import queue
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

import msgspec

from softsense_agent.api import SESSION_EXPIRY
from softsense_agent.core.decoding import UNDECODABLE
from softsense_agent.core.digits import significant
from softsense_agent.core.messages import RivalStatus, SensorStatus, StatusMessage
from softsense_agent.core.time import format_duration
from softsense_agent.core.topics import STATUS, topic
from softsense_deploy.remote.broker_client import BrokerClient

QUIET = 0.3  # a broker sends what it has retained in one go


def collect(client: BrokerClient, names: Sequence[str], timeout: float) -> dict[str, StatusMessage]:
    """Wait up to `timeout` for the named agents, or with no names for the first of any."""
    messages = client.listen(topic(names[0] if len(names) == 1 else "+", STATUS))
    found: dict[str, StatusMessage] = {}
    deadline = time.monotonic() + timeout
    while (left := deadline - time.monotonic()) > 0 and not (names and found.keys() >= set(names)):
        with suppress(queue.Empty, *UNDECODABLE):
            message = messages.get(timeout=left)
            name, status = message.topic.split("/")[1], _decode(message.payload)
            # From a broker that retains nothing, each agent's comes in its own time.
            if not names and name not in found and message.retained:
                deadline = time.monotonic() + QUIET
            if not names or name in names:
                found[name] = status
    return dict(sorted(found.items()))


def describe(name: str, status: StatusMessage) -> Iterator[str]:
    facts = ["online" if status.online else "OFFLINE"]
    if status.time:
        facts.append(f"as of {status.time}")
    if status.delivery:
        facts.append(f"backlog {status.delivery.backlog:,}")
    if status.delivery and status.delivery.unconfirmed:
        facts.append(f"{status.delivery.unconfirmed:,} unconfirmed")
    if status.missed_cycles:
        facts.append(f"{status.missed_cycles:,} missed cycles")
    yield f"{name}: {', '.join(facts)}"
    for sensor, state in status.sensors.items():
        yield from _sensor(sensor, state, status.online)
    expiry = status.delivery.session_expiry if status.delivery else None
    if expiry and expiry < SESSION_EXPIRY:
        yield f"  the broker keeps lab results for an absent agent for {format_duration(expiry)}"
    for link in status.links:
        if link.problem:
            yield f"  problem: {link.name}: {link.problem}"
    parts = [status.delivery, status.journal]
    for problem in (*(part.problem for part in parts if part), *status.outputs.values()):
        if problem:
            yield f"  problem: {problem}"


def _sensor(name: str, state: SensorStatus, online: bool) -> Iterator[str]:
    value = (
        "no value" if state.value is None else f"{significant(state.value)} {state.unit}".strip()
    )
    reasons = f" ({', '.join(state.reasons)})" if state.reasons else ""
    live = f", {value}, {state.quality}{reasons}" if online else ""
    yield f"  {name}: model {state.model}{live}"
    if state.first_model:
        yield f"    {state.first_model}"
    if state.suspects and online:
        yield f"    suspects: {', '.join(state.suspects)}"
    if state.alarms and online:
        yield f"    alarms: {', '.join(state.alarms)}"
    if state.verdict:
        yield f"    in training: {state.verdict.text}"
    score = state.score
    if score.rmse is None or score.hold_rmse is None:
        yield "    score: not yet scored against the lab"
    else:
        yield (
            f"    score: RMSE {significant(score.rmse)} on {score.lab_results} lab results, and "
            f"{significant(score.hold_rmse)} for holding the last one"
            f"{'; DRIFT' if score.drift else ''}"
        )
    if state.shadow:
        yield f"    shadow: {_rival(state.shadow, 'catching up')}"
    if state.previous:
        yield f"    previous: {_rival(state.previous, 'kept for a rollback')}"
    if change := state.last_change:
        why = f": {change.why}" if change.why else ""
        yield f"    version {change.version}: {change.text}, at {change.time} by {change.by}{why}"


def _rival(rival: RivalStatus, when_idle: str) -> str:
    if not rival.running:
        return f"{rival.model}, {when_idle}"
    text = f"{rival.model}, {rival.lab_results} of {rival.needed} lab results"
    if rival.rmse is None or rival.rmse_in_service is None:
        return text
    rmse, in_service = significant(rival.rmse), significant(rival.rmse_in_service)
    return f"{text}, RMSE {rmse} against {in_service} in service"


def _decode(payload: bytes) -> StatusMessage:
    return msgspec.json.decode(payload, type=StatusMessage)
