"""The closed loop: tank -> Modbus -> agent -> MQTT -> controller -> tank, all on loopback."""

import queue
import threading
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np
from controller import Controller, subscribe
from history import SAMPLE_EVERY
from tank import SIGNALS, STEP, Tank, Water, grab_sample, read_probes

from softsense_agent.app.agent import Agent, in_background
from softsense_agent.app.setup import prepare
from softsense_agent.core.clock import SteppedClock
from softsense_agent.core.messages import LabAnswerMessage, LabMessage
from softsense_agent.core.time import HOUR, format_time
from softsense_agent.core.topics import ESTIMATE, LAB, topic
from softsense_agent.protocols.mqtt.settings import MqttSettings
from softsense_deploy.demo.broker import HOST, EmbeddedBroker
from softsense_deploy.demo.simulator import Simulator
from softsense_deploy.remote.broker_client import BrokerClient

AGENT, SENSOR = "waterworks", "residual"
PATIENCE = 60.0  # real seconds
# What fails as each quarter of the run begins.
FAULTS = (None, "turbidity", "analyzers", "agent")
FAULT_STEPS = round(4 * HOUR / STEP)


class Moment(NamedTuple):
    time: str
    dose: float
    residual: float
    mode: str
    fault: str | None


def fault_at(row: int, rows: int) -> str | None:
    quarter, into = divmod(row, rows // len(FAULTS))
    return FAULTS[quarter] if into < FAULT_STEPS else None


class Loop:
    """The plant around the controller. Everything that it opens is closed by `stack`."""

    def __init__(self, stack: ExitStack, model: Path, start: float, fixed_dose: float) -> None:
        self._clock = SteppedClock(start)
        self._controller = Controller(fixed_dose)
        self._inbox: queue.Queue[bytes] = queue.Queue()
        broker = stack.enter_context(EmbeddedBroker())
        self._probes = stack.enter_context(
            Simulator([start], np.zeros(len(SIGNALS)), SIGNALS, self._clock)
        )
        self._operator = stack.enter_context(
            BrokerClient(MqttSettings(url=broker.url, protocol="3.1.1"))
        )
        ready, estimates = threading.Event(), topic(AGENT, ESTIMATE, SENSOR)
        client = subscribe(HOST, broker.port, estimates, self._inbox.put, ready.set)
        stack.callback(client.disconnect)
        ready.wait(PATIENCE)
        self._configuration = model.with_name("agent.toml")
        self._configuration.write_text(
            f'name = "{AGENT}"\nperiod = "{STEP:g}s"\n\n'
            f'[mqtt]\nurl = "{broker.url}"\nprotocol = "3.1.1"\n\n'
            f'{self._probes.configuration()}\n[sensors.{SENSOR}]\nmodel = "{model.name}"\n',
            encoding="utf-8",
        )
        self._agent, self._agent_is_up = stack.enter_context(ExitStack()), False

    def run(self, waters: list[Water], rng: np.random.Generator) -> Iterator[Moment]:
        start, tank = self._clock.time, Tank(waters[0], self._controller.dose)
        for row, water in enumerate(waters):
            dose, mode = self._controller.dose, self._controller.mode
            residual = tank.step(water, dose)
            fault = fault_at(row, len(waters))
            for name, reading in zip(SIGNALS, read_probes(water, dose, rng), strict=True):
                # `fail` serves any number in place of the simulator's own.
                self._probes.fail(name, np.nan if fault in (name, "analyzers") else reading)
            self._advance(start + row * STEP, agent_up=fault != "agent")
            result = grab_sample(tank, rng)
            if row % SAMPLE_EVERY == 0 and self._agent_is_up:
                self._report(result)
            self._controller.decide(self._clock.time)
            yield Moment(format_time(self._clock.time), dose, residual, mode, fault)

    def _advance(self, time: float, agent_up: bool) -> None:
        if not agent_up:
            self._agent.close()
        self._clock.time = time
        if agent_up and not self._agent_is_up:
            agent = Agent(prepare(self._configuration), self._clock)
            self._agent.enter_context(in_background(agent))
        self._agent_is_up = agent_up
        if agent_up:
            self._controller.hear(self._inbox.get(timeout=PATIENCE))

    def _report(self, result: float) -> None:
        message = LabMessage(time=format_time(self._clock.time), value=result, by="operator")
        self._operator.ask(topic(AGENT, LAB, SENSOR), message, LabAnswerMessage, PATIENCE)
