"""Real brokers on free loopback ports, and a subscriber that records what it hears."""

import getpass
import json
import os
import shutil
import socket
import subprocess
import threading
import time
from contextlib import suppress
from typing import NamedTuple

import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from tests.support.commands import free_port, wait_until


def find_tool(name):
    return shutil.which(name) or shutil.which(name, path="/usr/sbin:/usr/local/sbin")


def require(found, name):
    """Without something that the test needs it is skipped, or under CI it fails."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return found


def require_tool(name):
    return require(find_tool(name), name)


def is_listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), 1):
        return True
    return False


class Mosquitto:
    """Sessions and retained messages survive `stop` and `start`.

    `users` maps names to passwords and forbids anonymous logins; `acl` is the text of an ACL
    file; `extra` is more configuration, such as a second listener.
    """

    def __init__(self, folder, users=None, acl=None, extra=""):
        self._program = require_tool("mosquitto")
        self.folder = folder
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        folder.mkdir(exist_ok=True)
        lines = [
            f"user {getpass.getuser()}",
            f"allow_anonymous {'false' if users else 'true'}",
            "persistence true",
            f"persistence_location {folder}/",
            "max_queued_messages 1000000",
            "set_tcp_nodelay true",
        ]
        if users:
            passwords = folder / "passwords"
            passwords.write_text("".join(f"{name}:{word}\n" for name, word in users.items()))
            passwords.chmod(0o600)
            subprocess.run([require_tool("mosquitto_passwd"), "-U", passwords], check=True)
            lines.append(f"password_file {passwords}")
        if acl is not None:
            (folder / "acl").write_text(acl)
            lines.append(f"acl_file {folder / 'acl'}")
        lines += [f"listener {self.port} 127.0.0.1", extra, ""]
        (folder / "mosquitto.conf").write_text("\n".join(lines))

    def start(self):
        with (self.folder / "log").open("a") as log:
            command = [self._program, "-c", self.folder / "mosquitto.conf"]
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        wait_until(lambda: is_listening(self.port) or self.process.poll() is not None)
        assert self.process.poll() is None, (self.folder / "log").read_text()
        return self

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def change_acl(self, acl):
        (self.folder / "acl").write_text(acl)
        self.process.send_signal(1)

    __enter__ = start

    def __exit__(self, *_):
        self.stop()


@pytest.fixture
def mosquitto(tmp_path):
    with Mosquitto(tmp_path / "mosquitto") as running:
        yield running


@pytest.fixture
def broker(request):
    """Mosquitto if it is installed, and otherwise the embedded broker. Has `url` and `port`."""
    if find_tool("mosquitto") or os.environ.get("CI"):
        yield request.getfixturevalue("mosquitto")
        return
    from softsense_deploy.demo.broker import EmbeddedBroker

    with EmbeddedBroker() as running:
        yield running


class Heard(NamedTuple):
    topic: str
    payload: bytes
    retained: bool
    arrived: float

    @property
    def body(self):
        return json.loads(self.payload, parse_constant=pytest.fail)


class Subscriber:
    """A plain paho client with a lasting session, so that it misses nothing in a broker restart."""

    def __init__(self, port, topic="softsense/#", login=None):
        self.heard = []
        self.client = Client(CallbackAPIVersion.VERSION2, os.urandom(8).hex(), clean_session=False)
        subscribed = threading.Event()
        self.client.on_connect = lambda *_: self.client.subscribe(topic, qos=1)
        self.client.on_subscribe = lambda *_: subscribed.set()
        self.client.on_message = lambda _client, _data, message: self.heard.append(
            Heard(message.topic, message.payload, message.retain, time.time())
        )
        self.client.reconnect_delay_set(0.1, 0.5)
        if login:
            self.client.username_pw_set(*login)
        self.client.connect("127.0.0.1", port)
        self.client.loop_start()
        assert subscribed.wait(20)

    def bodies(self, topic, since=0):
        """The JSON heard on a topic, from the `since`-th message heard on any."""
        return [each.body for each in self.heard[since:] if each.topic == topic]

    def wait_for(self, topic, condition=lambda body: True, since=0, timeout=30.0):
        """Return the first JSON message on the topic that meets the condition."""

        def matches():
            nonlocal since
            fresh = self.heard[since:]
            since += len(fresh)
            return [each.body for each in fresh if each.topic == topic and condition(each.body)]

        return wait_until(matches, timeout)[0]

    def next(self, topic, condition=lambda body: True):
        """Like `wait_for`, but only what arrives from now on."""
        return self.wait_for(topic, condition, since=len(self.heard))

    def publish(self, topic, body, retain=False):
        payload = body if isinstance(body, bytes) else json.dumps(body)
        self.client.publish(topic, payload, qos=1, retain=retain).wait_for_publish(20)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.disconnect()
        with suppress(AttributeError):  # paho 2.1 raises it if its thread ends at that moment
            self.client.loop_stop()
