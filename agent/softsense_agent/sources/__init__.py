"""Links to analyzers: one folder for each protocol."""

from softsense_agent.clock import Clock
from softsense_agent.sources.base import Source, Subscribe
from softsense_agent.sources.settings import SourceSettings


def build_sources(
    settings: SourceSettings, clock: Clock, period: float, subscribe: Subscribe
) -> list[Source]:
    """Return a source for each link. Nothing is opened until a source is started."""
    sources: list[Source] = []
    if settings.modbus:
        from softsense_agent.sources.modbus.source import ModbusSource

        sources += [ModbusSource(*bus, clock, period) for bus in settings.buses()]
    return sources
