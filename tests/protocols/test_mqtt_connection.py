"""How a connection to a real broker is made again."""

import time
from contextlib import ExitStack

from softsense_agent.protocols.mqtt import connection
from softsense_agent.protocols.mqtt.connection import Connection
from softsense_agent.protocols.mqtt.limits import REPEATED_HANG_UPS
from softsense_agent.protocols.mqtt.session import Session
from softsense_agent.protocols.mqtt.settings import MqttSettings
from tests.support.commands import wait_until


class Pauses(Session):
    def __init__(self):
        self.seconds, self._lost_at = [], None

    def connected(self):
        if self._lost_at:
            self.seconds.append(time.monotonic() - self._lost_at)

    def disconnected(self, unanswered):
        self._lost_at = time.monotonic()


def test_two_clients_with_one_id_leave_each_other_time_to_say_so(mosquitto, monkeypatch):
    monkeypatch.setattr(connection, "FIRST_RETRY", 0.025)
    monkeypatch.setattr(connection, "LONGEST_RETRY", 0.2)
    sessions = Pauses(), Pauses()
    with ExitStack() as stack:
        for session in sessions:
            client = Connection(MqttSettings(url=mosquitto.url), "twin", session)
            client.start()
            stack.callback(client.stop)
        wait_until(lambda: all(len(each.seconds) > REPEATED_HANG_UPS + 3 for each in sessions))
    assert all(min(each.seconds[REPEATED_HANG_UPS:]) >= 0.2 for each in sessions)
