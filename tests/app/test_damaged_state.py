"""Whichever file of the state folder is damaged, the agent starts, estimates and serves."""

import random
import shutil
from functools import partial

import pytest

from softsense_agent.core.errors import SoftsenseError
from softsense_agent.sources.opcua.certificate import own_identity
from tests.support.agents import PLAIN_ESTIMATE, steady_plant
from tests.support.brokers import Mosquitto
from tests.support.commands import free_port, wait_until
from tests.support.hearing import wait_for_cycles
from tests.support.updates import Box, invoke, model_giving

PUSHED_ESTIMATE = 90
FILES = [
    "cache/cod.current",
    "journal.db",
    "journal.db-shm",
    "journal.db-wal",
    "models/cod/*.onnx",
    "models/cod/slots.json",
    "recent",
    "sensors.json",
    "sequence",
    "sparkplug.json",
    "web-certificate.pem",
    "web-private/key.pem",
]


def flip_a_bit(data, chance):
    changed = bytearray(data)
    changed[chance.randrange(len(data))] ^= 1 << chance.randrange(8)
    return changed


def spoil_a_sector(data, chance):
    start = chance.randrange(0, len(data), 512)
    return (data[:start] + chance.randbytes(512) + data[start + 512 :])[: len(data)]


DAMAGES = {
    "emptied": lambda data, chance: b"",
    "zeroed": lambda data, chance: bytes(len(data)),
    "cut": lambda data, chance: data[: chance.randrange(len(data))],
    "overwritten": lambda data, chance: chance.randbytes(len(data)),
    "extended": lambda data, chance: data + chance.randbytes(100),
    "flipped": flip_a_bit,
    "sector": spoil_a_sector,
}


@pytest.fixture(scope="module")
def box(tmp_path_factory):
    """`killed` is the state folder as a kill would leave it, after a push and some lab results."""
    folder = tmp_path_factory.mktemp("box")
    with Mosquitto(folder / "broker") as broker, steady_plant() as plant:
        box = Box(folder, plant, broker.url)
        with box.configuration.open("a") as file:
            file.write('[sparkplug]\ngroup = "works"\n')
            file.write(f'[web]\nlisten = "127.0.0.1:{free_port()}"\nhttps = true\n')
        with box.running():
            box.push(model_giving(PUSHED_ESTIMATE), "--now")
            box.serves(PUSHED_ESTIMATE)
        with box.running():
            box.lab(PUSHED_ESTIMATE, 2)
            wait_for_cycles(box.agent, 2)
            # On the cycle's thread, so that no file is in the middle of a write.
            copy = partial(shutil.copytree, folder / "state", folder / "killed")
            box.killed = box.agent.inbox.submit(copy).result(30)
        yield box


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("pattern", FILES)
def test_the_agent_goes_on(box, pattern, damage, caplog):
    chance = random.Random(pattern)
    assert_it_goes_on(box, pattern, lambda data: DAMAGES[damage](data, chance), caplog)


@pytest.mark.parametrize(
    ("pattern", "sound", "damaged"),
    [
        ("models/cod/slots.json", b'"time":"2', b'"time":"r'),
        ("models/cod/slots.json", b"service", b"s\xe5rvice"),
        ("sensors.json", b"mg/L", b"m\xe7/L"),
    ],
)
def test_so_it_does_when_a_file_keeps_its_form(box, pattern, sound, damaged, caplog):
    def damage(data):
        assert sound in data
        return data.replace(sound, damaged)

    assert_it_goes_on(box, pattern, damage, caplog)


def test_a_damaged_opc_ua_key_is_named_and_kept(tmp_path):
    own_identity(tmp_path, "plant1")
    (key := tmp_path / "opcua/client.key").write_bytes(b"damaged")
    with pytest.raises(SoftsenseError, match=r"client\.key.*delete it.*trust the new client\.der"):
        own_identity(tmp_path, "plant1")
    assert key.read_bytes() == b"damaged"


def assert_it_goes_on(box, pattern, damage, caplog):
    shutil.rmtree(box.folder / "state")
    state = shutil.copytree(box.killed, box.folder / "state")
    (path,) = state.glob(pattern)
    path.write_bytes(damage(path.read_bytes()))
    invoke("check", box.configuration)
    with box.running():
        # Only damage to the pushed model, or to its role, may bring back the configured one.
        values = {PUSHED_ESTIMATE, PLAIN_ESTIMATE} if "models" in pattern else {PUSHED_ESTIMATE}
        wait_until(lambda: round(box.status().value or 0) in values)
        box.lab(PUSHED_ESTIMATE)
        wait_for_cycles(box.agent, 2)
        assert box.agent.outputs.problems() == {}
    assert not [record for record in caplog.records if record.exc_info]
