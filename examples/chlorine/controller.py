"""A dosing controller fed by softsense's estimates. It needs paho-mqtt, and none of our code."""

import json
import math
from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

LIMIT = 0.05  # mg/L, like every figure below
# It steers the low end of the 90% interval, so a model that is less sure doses more.
AIM = 2 * LIMIT
# A very wide interval stays at zero whatever the dose, and would drive it to the top.
WIDEST_MARGIN = 0.1
GAIN = 0.7  # dose added for each mg/L short, on each estimate
LEAST_DOSE, MOST_DOSE = 0.3, 2.5


class Estimate(NamedTuple):
    time: float
    valid_until: float
    low: float
    good: bool


class Controller:
    """Call `hear` with each message, and `decide` on a timer of your own, messages or none."""

    def __init__(self, fixed_dose: float) -> None:
        self.dose = self._fixed_dose = fixed_dose
        self.mode = "fixed"
        self._latest: Estimate | None = None
        self._acted_on: Estimate | None = None

    def hear(self, payload: bytes) -> None:
        self._latest = parse(payload)

    def decide(self, now: float) -> float:
        estimate = self._latest
        if estimate is None or not is_current(estimate, now):
            self.dose, self.mode = self._fixed_dose, "fixed"
        elif estimate != self._acted_on:
            self._acted_on = estimate
            self.mode = "steering" if estimate.good else "cautious"
            # An uncertain estimate may ask for more than the fixed dose, but never for less.
            least = LEAST_DOSE if estimate.good else self._fixed_dose
            self.dose = min(max(self.dose + GAIN * (AIM - estimate.low), least), MOST_DOSE)
        return self.dose


def is_current(estimate: Estimate, now: float) -> bool:
    """One from well in the future is not: the two clocks disagree, so its age is unknown."""
    return abs(now - estimate.time) <= estimate.valid_until - estimate.time


def parse(payload: bytes) -> Estimate | None:
    """Return None for a bad estimate, and for anything that is not one of chlorine in mg/L."""
    try:
        body = json.loads(payload)
        time, until = (datetime.fromisoformat(body[k]).timestamp() for k in ("time", "valid_until"))
        usable = body["quality"] in ("good", "uncertain") and body["unit"] == "mg/L"
        if usable and math.isfinite(body["low"] + body["value"]):
            low = max(body["low"], body["value"] - WIDEST_MARGIN)
            return Estimate(time, until, low, body["quality"] == "good")
    except (ValueError, KeyError, TypeError):
        pass
    return None


def subscribe(
    host: str, port: int, topic: str, hear: Callable[[bytes], None], ready: Callable[[], None]
) -> Client:
    """Keep a subscription alive on a thread. At QoS 0, no old estimates queue up for us."""
    client = Client(CallbackAPIVersion.VERSION2)

    def renew(*_: object) -> None:
        client.subscribe(topic, qos=0)

    client.on_connect = renew
    client.on_subscribe = lambda *_: ready()
    client.on_message = lambda _client, _data, message: hear(bytes(message.payload))
    client.connect_async(host, port)
    client.loop_start()
    return client
