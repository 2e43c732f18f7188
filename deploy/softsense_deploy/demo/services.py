"""The simulated analyzers, the broker and the real agent, on loopback."""

import logging
import socket
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from queue import Queue
from typing import NamedTuple

from softsense_agent.api import (
    VALID_PERIODS,
    Agent,
    Cycle,
    Journal,
    LabRecord,
    Layout,
    Message,
    MqttSettings,
    Runner,
    SensorLabel,
    Setup,
    in_background,
    listen,
    prepare,
)
from softsense_agent.core.clock import Clock, FastClock
from softsense_agent.core.errors import SoftsenseError
from softsense_agent.core.readings import Reading
from softsense_agent.core.time import MINUTE
from softsense_agent.core.topics import topic
from softsense_agent.sensor import LabResult
from softsense_deploy.demo.broker import HOST, EmbeddedBroker
from softsense_deploy.demo.plant import (
    ANALYZER,
    LIMITS,
    SIGNAL_UNITS,
    STEP,
    UNIT,
    WATCHED,
    ExamplePlant,
)
from softsense_deploy.demo.simulator import Simulator
from softsense_deploy.remote.broker_client import BrokerClient

AGENT = "demo"
POLL_TIMEOUT = "20s"  # the simulated analyzers fall silent only when the computer is busy


class DemoClock(FastClock):
    """Stands still until the demo moves it, so a busy computer shows the same hours, later."""

    def now(self) -> float:
        return self.start

    def monotonic(self) -> float:
        return self.start

    def real_seconds(self, seconds: float) -> float:
        return seconds


class Services(NamedTuple):
    clock: DemoClock
    agent: Agent
    analyzers: Simulator
    client: BrokerClient
    messages: Queue[Message]  # on each sensor's topics, in the order of publication
    broker_url: str
    page_url: str

    def next_hour(self) -> None:
        self.clock.start += STEP
        self.agent.inbox.wake()


@contextmanager
def start_services(plant: ExamplePlant, folder: Path, port: int, pace: float) -> Iterator[Services]:
    """`folder` holds the models, and gets the configuration and the agent's state."""
    # The agent's warnings would tear the table, which shows their substance.
    logging.getLogger("softsense_agent").setLevel(logging.ERROR)
    clock = DemoClock(plant.live_from, speed=STEP / pace)
    with ExitStack() as stack:
        analyzers = stack.enter_context(_analyzers(plant, clock))
        broker = stack.enter_context(EmbeddedBroker())
        client = stack.enter_context(BrokerClient(MqttSettings(url=broker.url, protocol="3.1.1")))
        with _reserve(port) as reserved:
            page = f"{HOST}:{reserved.getsockname()[1]}"
            setup = _configure(folder, analyzers, broker.url, page)
            write_past(plant, setup)
        messages = client.listen(topic(AGENT, "+", "+"))  # before the first is published
        agent = Agent(setup, clock)
        stack.enter_context(in_background(agent))
        yield Services(clock, agent, analyzers, client, messages, broker.url, f"http://{page}/")


def _analyzers(plant: ExamplePlant, clock: Clock) -> Simulator:
    # A little early, so that a poll on the hour never meets the row before.
    times, units = plant.times - MINUTE, list(SIGNAL_UNITS.values())
    return Simulator(times, plant.signals, list(SIGNAL_UNITS), clock, units=units)


def _reserve(port: int) -> socket.socket:
    try:
        return listen((HOST, port))
    except SoftsenseError:
        return listen((HOST, 0))


def _configure(folder: Path, analyzers: Simulator, broker_url: str, page: str) -> Setup:
    tables = [
        f'name = "{AGENT}"\nperiod = "1h"\ntimezone = "UTC"\n',
        f'[mqtt]\nurl = "{broker_url}"\nprotocol = "3.1.1"\n',
        f'[web]\nlisten = "{page}"\n',
        analyzers.configuration(f'timeout = "{POLL_TIMEOUT}"'),
        *(
            f'[sensors.{sensor}]\nmodel = "{sensor}.onnx"\n'
            f'alarm = {{ high = {limit}, delay = "0s" }}\n'
            + (f'reference = "{ANALYZER}"\n' if sensor == WATCHED else "")
            for sensor, limit in LIMITS.items()
        ),
    ]
    path = folder / "agent.toml"
    path.write_text("\n".join(tables), encoding="utf-8")
    return prepare(path)


def write_past(plant: ExamplePlant, setup: Setup) -> None:
    """Journal what the agent would have, had it run from the end of training until now."""
    config = setup.config
    runners = {
        name: Runner(name, model, config.sensors[name], setup.units, config.zone)
        for name, model in setup.models.items()
    }
    labels = {
        name: SensorLabel(UNIT, each.model.id, each.sensor.figures)
        for name, each in runners.items()
    }
    layout = Layout(SIGNAL_UNITS, labels, VALID_PERIODS * STEP)
    rows = slice(*plant.times.searchsorted([plant.trained_until, plant.live_from]))
    config.state_dir.mkdir()
    with closing(Journal(config.state_dir, config.journal, delivering=False)) as journal:
        for seq, row in enumerate(range(rows.start, rows.stop), 1):
            now = plant.times.item(row)
            readings = dict(
                zip(SIGNAL_UNITS, map(Reading, plant.signals[row].tolist()), strict=True)
            )
            estimates = {name: each.step(seq, now, readings) for name, each in runners.items()}
            journal.add_cycle(Cycle(seq, now, layout, readings, estimates))
            for moment, sensor, value in plant.reported_between(now - STEP, now):
                answer = runners[sensor].add_lab(LabResult(moment, value), now)
                outcome = answer.outcome, answer.detail, answer.estimate
                journal.add_lab(LabRecord(sensor, seq, now, moment, value, *outcome, "lab"))
