"""The tables of the configuration that say where signals come from."""

from collections import Counter
from collections.abc import Iterator

from softsense_agent.settings import Settings
from softsense_agent.sources.link import Link, share_links
from softsense_agent.sources.modbus.settings import ModbusSettings
from softsense_agent.sources.signal import SignalSettings


class SourceSettings(Settings, frozen=True, kw_only=True):
    """A struct that inherits this and has its own `__post_init__` must call this one."""

    modbus: tuple[ModbusSettings, ...] = ()

    def __post_init__(self) -> None:
        for name, count in Counter(name for name, _ in self._signals()).items():
            if count > 1:
                raise ValueError(f"the signal name '{name}' is used {count} times. Rename one.")
            if not name.strip():
                raise ValueError("a signal has an empty name. Give it one.")
        self.buses()

    @property
    def units(self) -> dict[str, str]:
        """The unit of every signal by name; empty text where none is configured."""
        return {name: signal.unit for name, signal in self._signals()}

    def buses(self) -> list[tuple[Link, list[ModbusSettings]]]:
        return share_links([table.resolved() for table in self.modbus])

    def _signals(self) -> Iterator[tuple[str, SignalSettings]]:
        for table in self.modbus:
            yield from table.resolved().signals.items()
