"""Feed each configured output on a thread of its own, so that none can stall the cycle."""

import logging
import threading
import time
from contextlib import suppress
from queue import Empty, SimpleQueue  # noqa: TID251 - it is waited on with no timeout

from softsense_agent.outputs.base import CycleResult, Host, Output
from softsense_agent.outputs.registry import build_outputs

log = logging.getLogger(__name__)

MOST_WAITING = 64
STOP_TIME = 1.5


class Feed:
    def __init__(self, name: str, output: Output) -> None:
        self.name = name
        self.problem: str | None = None
        self._output = output
        self._waiting: SimpleQueue[CycleResult | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)

    def start(self) -> None:
        self._output.start()
        self._thread.start()

    def offer(self, result: CycleResult) -> None:
        if self._waiting.qsize() >= MOST_WAITING:
            with suppress(Empty):
                self._waiting.get_nowait()
            self.problem = "it is not keeping up, and misses cycles"
            log.warning("Output %s: %s", self.name, self.problem)
        self._waiting.put(result)

    def ask_to_stop(self) -> None:
        self._waiting.put(None)

    def join(self, deadline: float) -> None:
        self._thread.join(max(0, deadline - time.monotonic()))

    def _run(self) -> None:
        while result := self._waiting.get():
            try:
                self.problem = self._output.publish(result)
            except Exception as error:
                log.exception("Output %s failed", self.name)
                self.problem = repr(error)
        self._output.stop()


class Outputs:
    def __init__(self) -> None:
        self._feeds: list[Feed] = []

    def start(self, host: Host) -> None:
        for table, output in build_outputs(host):
            self.add(table, output)

    def add(self, name: str, output: Output) -> None:
        feed = Feed(name, output)
        feed.start()
        self._feeds.append(feed)

    def offer(self, result: CycleResult) -> None:
        for feed in self._feeds:
            feed.offer(result)

    def problems(self) -> dict[str, str]:
        return {feed.name: feed.problem for feed in self._feeds if feed.problem}

    def stop(self) -> None:
        for feed in self._feeds:
            feed.ask_to_stop()
        deadline = time.monotonic() + STOP_TIME
        for feed in self._feeds:
            feed.join(deadline)
