import pytest

from softsense_agent.updates import orders
from tests.support.agents import steady_plant
from tests.support.brokers import broker, mosquitto
from tests.support.updates import Box

__all__ = ["broker", "mosquitto"]


@pytest.fixture(scope="module")
def plant():
    with steady_plant() as simulator:
        yield simulator


@pytest.fixture
def box(tmp_path, plant, broker):
    return Box(tmp_path, plant, broker.url)


@pytest.fixture
def no_trial(monkeypatch):
    """For tests of what comes after the trial, whose process takes most of a push's time."""
    monkeypatch.setattr(orders, "run_trial", lambda data: None)
