import pytest

from tests.support.analyzers import ModbusBus, SerialWire, TcpWire
from tests.support.brokers import broker, mosquitto  # noqa: F401
from tests.support.polling import Poller


@pytest.fixture
def new_wire(tmp_path):
    wires = []

    def make(serial):
        wires.append(SerialWire(tmp_path / f"tty{len(wires)}") if serial else TcpWire())
        return wires[-1]

    yield make
    for wire in wires:
        wire.unplug()


@pytest.fixture
def new_bus(new_wire):
    return lambda scheme="tcp": ModbusBus(new_wire("tcp" not in scheme), scheme)


@pytest.fixture
def poller(new_wire):
    """Depends on the wires so that it stops before they are unplugged."""
    pollers = []

    def make(*tables, **options):
        pollers.append(Poller("\n".join(tables), **options))
        return pollers[-1]

    yield make
    for each in pollers:
        each.stop()


@pytest.fixture
def table():
    """Write a [[modbus]] table from its other keys and the keys of each signal."""

    def write(bus, keys="", **signals):
        lines = [f"{name} = {{ {signal} }}" for name, signal in signals.items()]
        return "\n".join(["[[modbus]]", f'url = "{bus.url}"', keys, "[modbus.signals]", *lines])

    return write
