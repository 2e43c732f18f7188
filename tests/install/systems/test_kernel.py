"""What a container cannot show: serial drivers, the memory limit and a power cut."""

import shutil
import subprocess

import pytest

from tests.install.systems.boxes import VirtualMachine, nspawn
from tests.support.analyzers import ModbusBus, TcpWire, float_words
from tests.support.commands import wait_until
from tests.support.models import linear_model

pytestmark = pytest.mark.timeout(3600)

CONFIGURATION = """
name = "plant1"
period = "5s"
[mqtt]
url = "mqtt://127.0.0.1:1883"
[[modbus]]
url = "rtu:///dev/ttyS1"
signals.ph = { holding = 0, type = "float32" }
[[modbus]]
url = "rtu:///dev/ttyUSB0"
signals.temp = { holding = 0, type = "float32" }
[sensors.cod]
model = "cod.onnx"
"""


@pytest.fixture(scope="module")
def box(copy_of, make_bundle, tmp_path_factory):
    """Installed before its first boot, as when a card's image is prepared."""
    tree, folder = copy_of("amd64"), tmp_path_factory.mktemp("machine")
    settings = tree / "etc/softsense"
    settings.mkdir()
    (settings / "agent.toml").write_text(CONFIGURATION)
    (settings / "cod.onnx").write_bytes(linear_model({"ph": 2.0, "temp": 1.0}, 50.0))
    shutil.copy(make_bundle(), folder / "bundle.pyz")
    subprocess.run([*nspawn(tree, folder), "--pipe", "python3", "/mnt/bundle.pyz"], check=True)
    wires = TcpWire(), TcpWire()
    for wire, value in zip(wires, (7.0, 20.0), strict=True):
        ModbusBus(wire, "rtu").put(0, float_words(value))
    machine = VirtualMachine(tree, folder, *(wire.place for wire in wires))
    machine.power_on()
    yield machine
    machine.cut_power()
    for wire in wires:
        wire.unplug()


def test_the_sandbox_lets_in_a_serial_port_and_an_adapter_whose_driver_loads_later(box):
    wait_until(lambda: box.hear("signals")["signals"]["ph"]["value"] == 7.0, 600)
    assert "ttyUSB" not in box.run("cat /proc/devices")
    box.plug_in_adapter()
    box.wait_for_estimate()


def test_the_memory_limit_ends_a_leak_and_spares_the_agent(box):
    before = box.show("MainPID")
    join = "echo $$ > /sys/fs/cgroup/system.slice/softsense.service/cgroup.procs"
    box.run(f"{join}; exec python3 -c 'b\"x\" * 600_000_000'", succeeds=False)
    assert "Memory cgroup out of memory" in box.run("dmesg | tail -5")
    box.wait_for_estimate()
    assert box.show("MainPID") == before


def test_it_comes_back_after_a_power_cut(box):
    seq = box.hear("estimate/cod")["seq"]
    box.cut_power()
    box.power_on()
    box.plug_in_adapter()
    box.wait_for_estimate()
    assert box.hear("estimate/cod")["seq"] > seq
