"""A small MQTT broker on loopback, for the demo and for tests. It is not fit for a plant."""

import asyncio
import logging
import socket
import threading
from contextlib import suppress
from typing import Self

from amqtt.broker import Broker

HOST = "127.0.0.1"
STOP_TIME = 2.0


class EmbeddedBroker:
    """A context manager that serves MQTT 3.1.1 on its own thread. Port 0 picks a free one."""

    def __init__(self, port: int = 0) -> None:
        with socket.create_server((HOST, port)) as probe:
            self.port: int = probe.getsockname()[1]
        self.url = f"mqtt://{HOST}:{self.port}"
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="broker", daemon=True)

    def __enter__(self) -> Self:
        # It logs an error for each client that tries MQTT 5 first, or leaves in a hurry.
        for name in ("amqtt", "transitions"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
        self._loop.set_exception_handler(lambda *_: None)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *_: object) -> None:
        asyncio.run_coroutine_threadsafe(self._stop(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _start(self) -> None:
        anonymous = "amqtt.plugins.authentication.AnonymousAuthPlugin"
        self._broker = Broker(
            {
                "listeners": {"default": {"type": "tcp", "bind": f"{HOST}:{self.port}"}},
                "plugins": {anonymous: {"allow_anonymous": True}},
            }
        )
        await self._broker.start()

    async def _stop(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._broker.shutdown(), STOP_TIME)
        if others := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in others:
                task.cancel()
            await asyncio.wait(others, timeout=STOP_TIME)
