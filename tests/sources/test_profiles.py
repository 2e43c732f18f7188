"""Each profile, against registers laid out as its source describes."""

import struct

import pytest

from softsense_agent.sources.profiles import load_profile, profile_names
from tests.support.analyzers import float_words, words
from tests.support.polling import configure

MODBUS_PROFILES = [name for name in profile_names() if load_profile(name).table == "modbus"]


@pytest.mark.parametrize("name", profile_names())
def test_a_profile_names_its_source_and_says_that_it_is_untried(name):
    assert load_profile(name).source
    assert load_profile(name).caution.startswith("Untried on hardware")


@pytest.mark.parametrize("name", MODBUS_PROFILES)
def test_every_point_is_a_valid_signal_on_the_last_channel(name):
    profile = load_profile(name)
    points = [f'{p} = {{ point = "{p}", channel = {profile.channels} }}' for p in profile.points]
    head = f'[[modbus]]\nurl = "rtu:///dev/x"\nprofile = "{name}"\norder = "ABCD"\n[modbus.signals]'
    assert list(configure("\n".join([head, *points])).units) == list(profile.points)


def test_supmea_gives_the_manuals_example(new_bus, poller, table):
    bus = new_bus("rtu")
    bus.put(0, words(bytes.fromhex("00FA 02BC 0006")))
    agent = poller(table(bus, 'profile="supmea-ph8001"', t='point="temperature"', ph='point="ph"'))
    assert agent.cycle() == {"t": 25, "ph": 7}
    assert agent.sources[0].units == {"t": "°C", "ph": ""}


def test_iq_sensornet_counts_only_a_valid_value_from_a_measuring_sensor(new_bus, poller, table):
    bus = new_bus()
    agent = poller(table(bus, 'profile="wtw-iq-sensornet"', x='point="main", channel=3'))
    for state, status, expected in [(2, 1, 4.5), (5, 1, "device_status"), (2, 3, "device_status")]:
        bus.put(16, [0x0300 | state, 0, 0, status << 4 | 4, *float_words(4.5), 0, 0])
        assert agent.cycle() == {"x": expected}
    assert set(bus.requests) == {(1, 4, 16, 6)}


def test_liquiline_passes_its_status_on(new_bus, poller, table):
    bus = new_bus()
    keys = 'profile="endress-liquiline"\norder="CDAB"'
    agent = poller(table(bus, keys, x='point="value", channel=2'))
    for status, expected in [(0, 4.5), (1, (4.5, "doubtful")), (2, "device_status")]:
        bus.put(4, [*float_words(4.5)[::-1], status, 0], device=247)
        assert agent.cycle() == {"x": expected}


def test_amtax_is_bad_in_warm_up_and_errors_but_not_when_low_on_reagent(new_bus, poller, table):
    bus = new_bus()
    bus.put(0, float_words(1.5)[::-1])
    agent = poller(table(bus, 'profile="hach-amtax"', x='point="ammonium"'))
    for errors_and_warnings, expected in [
        ([0, 0, 0b1000, 0], 1.5),
        ([0, 0, 0b0001, 0], "device_status"),
        ([0, 1, 0, 0], "device_status"),
        ([0, 0, 1 << 10, 0], (1.5, "doubtful")),
    ]:
        bus.put(279, errors_and_warnings)
        agent.cycle()
        assert agent.cycle() == {"x": expected}


def test_spectrolyser_has_a_status_for_the_device_and_each_parameter(new_bus, poller, table):
    bus = new_bus()
    agent = poller(table(bus, 'profile="scan-spectrolyser"', x='point="parameter", channel=2'))
    for device, own, expected in [(0, 0, 9), (4, 0, "device_status"), (0, 1, "device_status")]:
        bus.put(120, [device], device=4)
        bus.put(136, [own, 0, *float_words(9)], device=4)
        assert agent.cycle() == {"x": expected}


def test_the_users_keys_win_and_their_status_adds_to_the_profiles(new_bus, poller, table):
    probe, controller = new_bus(), new_bus()
    probe.put(0x2602, words(struct.pack("<f", 0.5)), device=9)
    controller.put(0, [*float_words(1), 2, 0, 0], device=247)
    own = "status={input=4, good=0}"
    agent = poller(
        table(probe, 'profile="yosemitech"\ndevice_id=9', do='point="oxygen_saturation", scale=1'),
        table(
            controller,
            f'profile="endress-liquiline"\norder="ABCD"\n{own}',
            x=f'point="value", channel=1, {own}',
        ),
        table(probe, f'profile="hach-amtax"\ndevice_id=3\n{own}', y='point="ammonium"'),
    )
    probe.put(0, [0, 0x3F80, 0, 0, 0], device=3)
    probe.put(279, [1, 0, 0, 0], device=3)
    assert agent.cycle() == {"do": 0.5, "x": "device_status", "y": "device_status"}
