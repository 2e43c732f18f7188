"""Run an agent on a thread, for a program that has other work or its own clock."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from softsense_agent.runtime.agent import Agent


@contextmanager
def in_background(
    agent: Agent, ready: Callable[[], None] = lambda: None
) -> Iterator[threading.Thread]:
    with agent:
        thread = threading.Thread(target=agent.run, args=(ready,), name="cycle")
        thread.start()
        try:
            yield thread
        finally:
            agent.stop()
            thread.join()
