"""The tables of the outputs. Each output is off unless its table is present."""

from softsense_agent.settings import Settings


class SparkplugSettings(Settings, frozen=True, kw_only=True):
    group: str


class ModbusServerSettings(Settings, frozen=True, kw_only=True):
    listen: str = "127.0.0.1:5021"


class WebSettings(Settings, frozen=True, kw_only=True):
    listen: str = "127.0.0.1:8080"
