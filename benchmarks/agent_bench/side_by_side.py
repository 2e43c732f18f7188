"""Run the contenders at the same time, so that all meet the same machine."""

import time
from contextlib import ExitStack

import numpy as np
import psutil

from benchmarks.agent_bench.contenders import Contender, polls_in
from benchmarks.agent_bench.workload import MIB, Analyzer, Bench, cpu_seconds
from softsense_agent.sensor import load_model
from tests.support.brokers import Subscriber
from tests.support.commands import wait_until

SETTLING = 30.0  # lets Node's compiler warm up


class Entry:
    """A contender with an analyzer and a subscriber of its own."""

    def __init__(self, bench: Bench, contender: Contender, stack: ExitStack) -> None:
        self.name = contender.name
        self._analyzer = stack.enter_context(Analyzer(contender.signals))
        self._heard = stack.enter_context(Subscriber(bench.broker_port, contender.topic)).heard
        command = contender.command(bench, self._analyzer.address[1])
        launched = time.time()
        self._process: psutil.Process = stack.enter_context(bench.running(self.name, command))
        self._first = wait_until(lambda: self._heard, 120)[0].arrived - launched
        self._start_cpu = cpu_seconds(self._process)

    def begin(self) -> None:
        self._began = cpu_seconds(self._process), len(self._analyzer.replied), len(self._heard)

    def end(self) -> None:
        self._cpu = cpu_seconds(self._process) - self._began[0]
        self._polls = len(self._analyzer.replied) - self._began[1]
        self._rss = self._process.memory_info().rss

    def row(self) -> str:
        delays = [
            message.arrived - self._analyzer.replied[poll]
            for message in self._heard[self._began[2] :]
            for poll in polls_in(message.payload)
        ]
        p50, p99 = 1000 * np.percentile(delays, [50, 99])
        return (
            f"| {self.name} | {self._polls} | {1000 * self._cpu / self._polls:.2f} "
            f"| {self._rss / MIB:.0f} | {p50:.1f} / {p99:.1f} "
            f"| {self._first:.2f} / {self._start_cpu:.2f} |"
        )


def race(bench: Bench, contenders: list[Contender], seconds: float) -> None:
    manifest = load_model(bench.model).manifest
    print(
        f"Model: {manifest.training.method}, {len(manifest.inputs)} inputs, "
        f"{len(manifest.test_vectors.features[0])} features, {len(manifest.heads)} heads"
    )
    with ExitStack() as stack:
        entries = [Entry(bench, contender, stack) for contender in contenders]
        time.sleep(min(SETTLING, seconds / 2))
        for entry in entries:
            entry.begin()
        time.sleep(seconds)
        for entry in entries:
            entry.end()
        print("| | polls | CPU ms a poll | RSS MiB | latency p50 / p99 ms | start: wall / CPU s |")
        print("|---|--:|--:|--:|--:|--:|")
        for entry in entries:
            print(entry.row())
    print(f"Load average over the last minute: {psutil.getloadavg()[0]:.1f}")
