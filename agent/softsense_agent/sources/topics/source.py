"""Signals from MQTT topics, each with an age limit."""

from collections.abc import Mapping
from datetime import tzinfo
from functools import partial

from softsense_agent.clock import Clock
from softsense_agent.durations import MINUTE
from softsense_agent.sources.base import Subscribe
from softsense_agent.sources.held import streamed_max_age
from softsense_agent.sources.signal import UNDECODED
from softsense_agent.sources.topics.messages import decode_message, find_value
from softsense_agent.sources.topics.settings import TopicSettings
from softsense_agent.sources.workers import HeldSource

_USUAL_MAX_AGE = MINUTE


class TopicSource(HeldSource):
    def __init__(
        self,
        signals: Mapping[str, TopicSettings],
        clock: Clock,
        period: float,
        zone: tzinfo | None,
        subscribe: Subscribe,
    ) -> None:
        super().__init__("mqtt_signals", signals, clock)
        self._signals = signals
        self._zone = zone
        self._converters = {name: signal.converter() for name, signal in signals.items()}
        by_topic: dict[str, list[str]] = {}
        for name, signal in signals.items():
            self._hold_singly({name: streamed_max_age(signal.max_age, period, _USUAL_MAX_AGE)})
            by_topic.setdefault(signal.topic, []).append(name)
        for topic, names in by_topic.items():
            subscribe(topic, partial(self._take, names))

    def _take(self, names: list[str], payload: bytes, retained: bool) -> None:
        self._connected = True
        document = decode_message(payload)
        text = payload[:80].decode(errors="replace")
        for name in names:
            found = find_value(document, self._signals[name], self._converters[name], self._zone)
            fault = None
            if found and (found.date is not None or not retained):
                self._hold(name, found.reading, text, found.date)
                if found.reading is UNDECODED:
                    fault = "has no number, status or time where one should be"
            elif name not in self.raw:
                fault = "is retained and has no time" if found else "lacks the field"
            if fault:
                self._report(self._held[name], f"{name}: the message {text!r} {fault}")
