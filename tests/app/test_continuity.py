"""No edit of the configuration gives a sensor's name or address another meaning unasked."""

import math
import re
import shutil
import socket
import struct
from itertools import permutations
from pathlib import Path

import pytest

from softsense_agent.app.loading import ConfigError
from softsense_agent.app.setup import prepare
from softsense_agent.app.summary import summarise_setup
from softsense_agent.core.errors import SoftsenseError
from softsense_agent.core.messages import LabMessage
from softsense_agent.core.time import format_time
from softsense_agent.sensor import Model
from softsense_agent.serving.model_store import read_roles, roles_path
from tests.support.agents import PATIENT, AgentProcess, agent_thread
from tests.support.commands import free_port, softsense, wait_until
from tests.support.hearing import wait_for_cycles
from tests.support.models import linear_model

LEVELS = {"cod": 84.0, "ammonia": 80.0, "solids": 30.0}
RELEASED = Path(__file__).parents[1] / "released/0.1.0"
AMMONIA = 'quantity = { target = "ammonia", unit = "mg/L" }'


class Box:
    def __init__(self, folder, plant):
        self.folder, self.plant, self.port = folder, plant, free_port()
        self.path, self.state = folder / "agent.toml", folder / "state"
        for name in LEVELS:
            self.put_model(name, name)

    def put_model(self, sensor, level, **target):
        model = linear_model({"ph": 1.0}, LEVELS[level] - 7, **{"target": level} | target)
        (self.folder / f"{sensor}.onnx").write_bytes(model)

    def configure(self, *names, **lines):
        tables = (f'[sensors.{n}]\nmodel = "{n}.onnx"\n{lines.get(n, "")}\n' for n in names)
        self.path.write_text(
            f'name = "plant1"\nperiod = "100ms"\n{self.plant.configuration(PATIENT)}\n'
            f'[modbus_server]\nlisten = "127.0.0.1:{self.port}"\n{"".join(tables)}'
        )
        return self.path

    def read(self, blocks):
        """The value in each block, as a PLC reads it: None where it is bad."""
        with socket.create_connection(("127.0.0.1", self.port), 10) as link:
            link.sendall(struct.pack(">3H2B2H", 1, 0, 6, 1, 4, 0, 10 * blocks))
            data = link.makefile("rb").read(9 + 20 * blocks)[9:]
        found = [(each[0], each[3]) for each in struct.iter_unpack(">3f4H", data)]
        assert all(math.isnan(value) == (quality == 0) for value, quality in found)
        return [value if quality else None for value, quality in found]

    def serve(self, *names, blocks=3, **lines):
        with agent_thread(self.configure(*names, **lines)):
            return wait_until(
                lambda: sum(map(bool, found := self.read(blocks))) == len(names) and found
            )

    def fault(self, *names, **lines):
        with pytest.raises(ConfigError) as error:
            prepare(self.configure(*names, **lines))
        return str(error.value)


@pytest.fixture
def box(tmp_path, plant):
    return Box(tmp_path, plant)


def test_no_order_of_the_tables_moves_a_served_address(box):
    for order in permutations(LEVELS):
        assert box.serve(*order) == [84, 80, 30]


def test_a_removed_sensors_registers_read_bad_until_it_returns_or_they_are_asked_for(box):
    box.serve("cod", "ammonia", blocks=2)
    assert box.serve("cod", blocks=2) == [84, None]
    assert box.serve("solids", "cod") == [84, None, 30]
    assert "10-19 read bad: ammonia has left" in "".join(summarise_setup(prepare(box.path)))
    assert box.serve("ammonia", "solids") == [None, 80, 30]
    assert box.serve("solids", solids="address = 0") == [30, None, None]
    assert box.serve("cod", "solids", blocks=4) == [30, None, None, 84]


def test_overlaps_are_refused_and_an_exchange_is_not(box):
    both = {"cod": "address = 10", "ammonia": "address = 10"}
    assert "10 to 19 are those of cod" in box.fault("cod", "ammonia", **both)
    assert "multiple of 10" in box.fault("cod", cod="address = 5")
    assert "sensors.cod.address" in box.fault("cod", cod="address = 65530")
    box.serve("cod", "ammonia", blocks=2)
    assert "are those of cod" in box.fault("solids", "cod", solids="address = 0")
    assert box.serve("cod", "ammonia", blocks=2, **both | {"ammonia": "address = 0"}) == [80, 84]


def test_the_lines_that_check_prints_pin_the_order_without_any_state(box):
    shown = softsense("check", box.configure(*LEVELS)).stdout
    lines = dict(re.findall(r"under \[sensors.(\w+)\]: (.*)", shown))
    assert not box.state.exists()
    assert box.serve(*reversed(LEVELS), **lines) == [84, 80, 30]


@pytest.mark.parametrize("content", [None, b"", b"{}", b"\xff\x00"])
def test_the_journal_stands_in_for_a_lost_record(box, content):
    box.serve("cod", "ammonia", cod="address = 20")
    record = box.state / "sensors.json"
    record.unlink() if content is None else record.write_bytes(content)
    assert box.serve("ammonia", "cod") == [None, 80, 84]


def test_addresses_are_not_guessed_when_the_record_is_damaged_and_the_journal_gone(box):
    box.state.mkdir()
    (box.state / "sensors.json").write_text("{")
    assert "sensors.json is damaged" in box.fault("cod")
    assert box.serve("cod", blocks=1, cod="address = 0") == [84]


def test_a_released_journal_tells_the_order_and_the_unit_last_served(box):
    box.state.mkdir()
    shutil.copy(RELEASED / "journal.db", box.state)
    shutil.copy(RELEASED / "cod.onnx", box.folder / "solids.onnx")
    box.put_model("cod", "ammonia")
    assert "has served 'cod'" in box.fault("cod", "solids")
    shutil.copy(RELEASED / "cod.onnx", box.folder)
    assert prepare(box.configure("ammonia", "cod")).continuity.served.addresses == {
        "cod": 0,
        "ammonia": 10,
    }


@pytest.mark.parametrize("change", [{"target": "ammonia"}, {"target": "cod", "unit": "g/L"}])
def test_a_changed_quantity_is_refused_until_the_line_in_the_message_is_added(box, change):
    box.serve("cod", blocks=1)
    box.serve("solids", blocks=2)  # an absence is no way round it
    box.put_model("cod", "ammonia", **change)
    line = re.search(r"quantity = .*", box.fault("cod"))[0]
    assert line in softsense("check", box.path, succeeds=False).stderr
    assert "sensors.cod" in box.fault("cod", cod='quantity = { target = "cod" }')
    assert box.serve("cod", blocks=1, cod=line) == [80]
    assert box.serve("cod", blocks=1) == [80]
    box.put_model("cod", "solids")
    assert "sensors.cod.quantity" in box.fault("cod", cod=line)


def test_another_spelling_is_no_change_and_a_model_with_no_unit_hides_none(box):
    for target, unit in ("cod", "mg/L"), ("COD (mg/l)", "g/m³"), ("COD", ""), ("cod lab", ""):
        box.put_model("cod", "cod", target=target, unit=unit)
        assert box.serve("cod", blocks=1) == [84]
    box.put_model("cod", "cod", unit="g/L")
    assert "in g/L" in box.fault("cod")


def test_a_reload_refuses_it_and_goes_on_as_before(box):
    with AgentProcess(box.configure("cod")) as agent:
        wait_until(lambda: "is running" in agent.log)
        box.put_model("cod", "ammonia")
        agent.reload()
        wait_until(lambda: AMMONIA in agent.log)
        wait_until(lambda: box.read(1) == [84])


def test_a_start_that_fails_changes_no_record(box):
    box.serve("cod", blocks=1)
    before = (box.state / "sensors.json").read_bytes()
    box.put_model("cod", "ammonia")
    with (
        socket.create_server(("127.0.0.1", box.port)),
        pytest.raises(SoftsenseError, match="cannot listen"),
        agent_thread(box.configure("cod", "solids", cod=AMMONIA)),
    ):
        pass
    assert (box.state / "sensors.json").read_bytes() == before


def estimate(agent):
    wait_for_cycles(agent, 2)
    return wait_until(lambda: agent.sensors["cod"].estimate.value)


def enter(agent, value):
    estimate(agent)
    message = LabMessage(time=format_time(agent.sensors["cod"].estimate.time), value=value)
    assert agent.operator.lab("cod", message).result().outcome == "used"
    return message


@pytest.mark.parametrize("lost", ["nothing", "cache", "sensors.json"])
def test_results_of_the_old_quantity_correct_nothing_and_those_of_the_new_do(box, lost):
    with agent_thread(box.configure("cod")) as agent:
        old = enter(agent, 83)
    box.put_model("cod", "ammonia")
    with agent_thread(box.configure("cod", cod=f'ramp = "1h"\n{AMMONIA}')) as agent:
        assert agent.operator.lab("cod", old, retained=True).result().outcome == "repeated"
        assert estimate(agent) == 80
        enter(agent, 79)
    if lost == "cache":
        shutil.rmtree(box.state / lost)
    (box.state / lost).unlink(missing_ok=True)
    with agent_thread(box.configure("cod", cod=AMMONIA)) as agent:
        assert 79 <= estimate(agent) < 80
        assert [record.value for record in agent.journal.reader.labs("cod")] == [79]


def test_a_new_journal_after_a_change_hides_no_result(box):
    box.serve("cod", blocks=1)
    with agent_thread(box.path) as agent:
        wait_for_cycles(agent, 8)
    box.put_model("cod", "ammonia")
    box.serve("cod", blocks=1, cod=AMMONIA)
    for path in (*box.state.glob("journal.db*"), box.state / "sequence"):
        path.unlink()
    with agent_thread(box.path) as agent:
        enter(agent, 79)
        assert len(agent.journal.reader.labs("cod")) == 1


def test_no_rollback_brings_the_old_quantity_back(box):
    box.serve("cod", blocks=1)
    data = linear_model({"ph": 1.0}, 70.0)
    pushed = Model(data)
    with agent_thread(box.path) as agent:
        sensor, roles = agent.sensors["cod"], roles_path(agent.config.state_dir, "cod")
        sensor.store.add(pushed, data, b"")
        agent.inbox.submit(lambda: sensor.admit(pushed, True, "", "")).result(30).result(30)
    assert box.serve("cod", blocks=1) == [77]
    box.put_model("cod", "ammonia")
    assert box.serve("cod", blocks=1, cod=AMMONIA) == [80]
    assert read_roles(roles).rolled_back().current != pushed.id


def test_a_renamed_target_keeps_its_results(box):
    with agent_thread(box.configure("cod")) as agent:
        enter(agent, 85)
    box.put_model("cod", "cod", target="DQO")
    line = re.search(r"renamed_from = .*", box.fault("cod"))[0]
    with agent_thread(box.configure("cod", cod=line)) as agent:
        assert estimate(agent) > 84
    box.put_model("cod", "ammonia")
    assert "has served 'DQO'" in box.fault("cod", cod=line)
