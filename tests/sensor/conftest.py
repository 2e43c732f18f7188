import numpy as np
import pytest

from softsense_agent.sensor import Model, SoftSensor
from tests.support.models import linear_model

START = 1_700_006_400.0  # a midnight


class Bench:
    """A sensor whose model gives 50 + a + b + c, with a clock that the test moves."""

    def __init__(self, ramp=0.0, **model):
        self.model = Model(linear_model({"a": 1.0, "b": 1.0, "c": 1.0}, 50.0, **model))
        self.sensor = SoftSensor(self.model, ramp)
        self.now = START

    def feed(self, rows, spacing=60.0, doubtful=None):
        rows = np.array(rows, float)
        times = self.now + spacing * np.arange(1, len(rows) + 1)
        self.now = times.item(-1)
        return self.sensor.update(times, rows, doubtful)

    def idle(self, seconds, spacing=600.0):
        return self.feed(np.zeros((round(seconds / spacing), 3)), spacing).row(-1)


@pytest.fixture
def bench():
    return Bench
