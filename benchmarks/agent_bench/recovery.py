"""How soon the agent is back after each kind of outage, and how soon it stops."""

import time
from collections.abc import Callable

from benchmarks.agent_bench.workload import SIGNALS, SOFTSENSE, Analyzer, Bench
from tests.support.brokers import Mosquitto, Subscriber
from tests.support.commands import wait_until
from tests.support.proxy import Proxy

OUTAGES = (1, 4, 7, 12, 18)  # seconds; they end at different points of the agent's retries


def measure(bench: Bench, broker: Mosquitto) -> None:
    """With default settings, where a period of 10 s gives little traffic to notice a loss by."""
    with (
        Analyzer(SIGNALS) as analyzer,
        Proxy(broker.port) as proxy,
        # One for all outages: a new one would miss an agent that is back before it.
        Subscriber(broker.port, "softsense/bench/#") as listener,
    ):
        bench.broker_port = proxy.port
        command = [*SOFTSENSE, "run", bench.configure(analyzer.address[1], "10s")]

        def swallow(on: bool) -> Callable[[], None]:
            return lambda: setattr(proxy, "swallowing", on)

        def await_news() -> None:
            heard, since = listener.heard, len(listener.heard)
            wait_until(lambda: any(not m.retained and m.body.get("seq") for m in heard[since:]), 60)

        with bench.running("softsense", command) as process:
            await_news()
            for name, (cut, mend) in {
                "the broker stopped": (broker.stop, broker.start),
                "a half-open link": (swallow(True), swallow(False)),
            }.items():
                delays = []
                for seconds in OUTAGES:
                    cut()
                    time.sleep(seconds)
                    mend()
                    began = time.monotonic()
                    await_news()
                    delays.append(f"{time.monotonic() - began:.1f}")
                print(f"Seconds to the first message after {name}: {', '.join(delays)}")
            began = time.monotonic()
            process.terminate()
            process.wait()
            print(f"Seconds from SIGTERM to the end: {time.monotonic() - began:.2f}")
