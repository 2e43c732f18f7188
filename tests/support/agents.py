"""A small plant for tests, and the real agent on it: as a process, or on a thread."""

import os
import signal
import subprocess
import threading
from contextlib import contextmanager

import numpy as np

from softsense_agent.app.agent import Agent, in_background
from softsense_agent.app.setup import prepare
from softsense_agent.core.clock import Clock
from softsense_deploy.demo.simulator import Simulator
from tests.support.commands import SOFTSENSE
from tests.support.models import linear_model

PLAIN_ESTIMATE = 84.0  # what the model below gives for the readings below
# On a busy machine a poll can outlast a test's short period. The last reading then stands.
PATIENT = 'max_age = "1d"\ntimeout = "1min"'


def steady_plant():
    """A context manager that serves ph = 7 and temp = 20 over Modbus TCP."""
    return Simulator(np.zeros(1), np.array([[7.0, 20.0]]), ["ph", "temp"], Clock())


def write_configuration(
    folder, plant, url, *, period="50ms", top="", mqtt="", sensor="", model=None
):
    """Write agent.toml for the agent plant1 with the sensor cod. `sensor` may add more tables."""
    (folder / "cod.onnx").write_bytes(model or linear_model({"ph": 2.0, "temp": 1.0}, 50.0))
    path = folder / "agent.toml"
    broker = f'[mqtt]\nurl = "{url}"\n{mqtt}\n' if url else ""
    path.write_text(
        f'name = "plant1"\nperiod = "{period}"\n{top}\n{broker}{plant.configuration(PATIENT)}\n'
        f'[sensors.cod]\nmodel = "cod.onnx"\n{sensor}\n'
    )
    return path


class AgentProcess:
    """`softsense run`, as a context manager. It can be stopped or killed and started again."""

    def __init__(self, configuration, *flags, env=None, through=()):
        self._command = [*through, *SOFTSENSE, "run", str(configuration), *flags]
        self._env = os.environ | (env or {})
        self._log = configuration.with_suffix(".log")

    @property
    def log(self):
        return self._log.read_text()

    def start(self):
        with self._log.open("a") as log:
            self.process = subprocess.Popen(self._command, stdout=log, stderr=log, env=self._env)
        return self

    def stop(self):
        self.process.terminate()
        assert self.process.wait(20) == 0, self.log
        assert "Traceback" not in self.log, self.log

    def kill(self):
        self.process.kill()
        self.process.wait()

    def reload(self):
        self.process.send_signal(signal.SIGHUP)

    __enter__ = start

    def __exit__(self, *_):
        self.kill()
        print(self.log)  # pytest shows it when the test fails


@contextmanager
def agent_thread(configuration, clock=None):
    """Yield an agent that runs in this process and has done its first cycle. Much cheaper."""
    agent, ready = Agent(prepare(configuration), clock or Clock()), threading.Event()
    with in_background(agent, ready.set) as thread:
        assert ready.wait(30)
        yield agent
        assert thread.is_alive(), "the cycle died"
