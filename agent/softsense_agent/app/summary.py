"""What `softsense check` shows of a configuration that has passed."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime

from softsense_agent.app.config import Config
from softsense_agent.app.figure_names import awaited_figures, figure_names
from softsense_agent.app.setup import Setup
from softsense_agent.core.decoding import UNDECODABLE
from softsense_agent.core.errors import SoftsenseError
from softsense_agent.core.estimates import ANALYZER_ERROR, BEST
from softsense_agent.core.names import plain_name
from softsense_agent.core.settings import child_key
from softsense_agent.core.time import format_duration
from softsense_agent.core.topics import ESTIMATE, topic
from softsense_agent.outputs.modbus_server.output import register_map
from softsense_agent.outputs.modbus_server.settings import BLOCK_SIZE
from softsense_agent.serving.inputs import match_model
from softsense_agent.serving.model_store import configured_roles, read_roles, roles_path

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def summarise_setup(setup: Setup) -> Iterator[str]:
    config = setup.config
    yield (
        f"Agent {config.name} reads {len(setup.units)} signals every "
        f"{format_duration(config.period)} and keeps its state in {config.state_dir}"
    )
    now = datetime.now(UTC).astimezone(config.zone)
    zone = config.timezone or f"the box's ({now:%Z}), as no timezone is set"
    yield f"Plant time is {zone}: it is now {now:%H:%M}"
    if config.mqtt:
        yield f"Broker {config.mqtt.url}"
    for name, formula in setup.units.formulas.items():
        yield f"Derived {_with_unit(name, setup.units[name])} = {formula.text}"
    for name in setup.models:
        yield from _sensor(setup, name)
        yield from _pushed(setup, name)
    yield from _outputs(config)
    yield from _registers(setup)
    for note in _notes(setup):
        yield f"Note: {note}"


def _sensor(setup: Setup, name: str) -> Iterator[str]:
    config, model = setup.config, setup.models[name]
    settings, target = config.sensors[name], model.manifest.target
    where = f", on {topic(config.name, ESTIMATE, name)}" if config.mqtt else ""
    by = (
        f"by model {model.id}" if settings.model else "from lab results alone, until it has a model"
    )
    yield f"Sensor {name}: {_with_unit(target.name, target.unit)} {by}{where}"
    if verdict := model.manifest.training.verdict:
        yield f"  In training: {verdict}"
    signals = match_model(model, settings, setup.units)
    for needed in model.manifest.measured:
        signal = signals[needed.name]
        unit = setup.units[signal]
        line = f"  {_with_unit(needed.name, needed.unit)} from signal {_with_unit(signal, unit)}"
        yield line if bool(unit) == bool(needed.unit) else f"{line}; confirm that the units agree"
    if reference := settings.reference:
        unit = setup.units[reference]
        line = f"  reference analyzer: signal {_with_unit(reference, unit)}"
        yield line if bool(unit) == bool(target.unit) else f"{line}; confirm that the units agree"
    figures = figure_names(config, name, model)
    later = [] if settings.model else [each for each in figures if each in (BEST, ANALYZER_ERROR)]
    if figures := [each for each in figures if each not in later]:
        yield f"  figures: {', '.join(figures)}"
    if later:
        yield f"  until it has a model: the analyzer is only recorded, with no {' or '.join(later)}"


def _pushed(setup: Setup, name: str) -> Iterator[str]:
    config = setup.config
    configured = configured_roles(
        config.state_dir, config.sensors[name].model, setup.models[name].id
    )
    with suppress(SoftsenseError, *UNDECODABLE):
        roles = read_roles(roles_path(config.state_dir, name)) or configured
        if roles.current != roles.configured:
            stays = roles.has_configuration_of(configured)
            fate = "is in service instead" if stays else "gives way to this one at the next start"
            yield f"  {roles.current} was pushed, and {fate}"


def _outputs(config: Config) -> Iterator[str]:
    if sparkplug := config.sparkplug:
        waits = f", waiting for the host {sparkplug.primary_host}" if sparkplug.primary_host else ""
        yield f"Sparkplug edge node {config.name} in the group {sparkplug.group}{waits}"
    if web := config.web:
        yield f"Status page {web.url}"
        if not web.on_loopback and not web.uses_https:
            yield "Note: its password crosses the network unencrypted. Remove https = false."


def _registers(setup: Setup) -> Iterator[str]:
    config, addresses = setup.config, setup.continuity.served.addresses
    if not config.modbus_server:
        return
    yield from register_map(
        config.modbus_server, {name: addresses[name] for name in config.sensors}
    )
    for name, first in addresses.items():
        if name not in config.sensors:
            yield f"  {first}-{first + BLOCK_SIZE - 1} read bad: {name} has left the configuration"
    if unstated := [name for name, each in config.sensors.items() if each.address is None]:
        yield "To keep these addresses on any box, whatever the order of the tables, add:"
        for name in unstated:
            yield f"  under [{child_key('sensors', name)}]: address = {addresses[name]}"


def _notes(setup: Setup) -> Iterator[str]:
    config, mqtt = setup.config, setup.config.mqtt
    if not setup.models:
        yield "there is no [sensors.NAME] table, so signals are only recorded."
    if mqtt is None:
        yield "there is no [mqtt] table, so nothing is published on the agent's topics."
    elif mqtt.username and not mqtt.uses_tls and mqtt.host not in _LOOPBACK:
        yield "the password crosses the network unencrypted. Use an mqtts:// url."
    for server in config.opcua:
        if server.security == "none":
            yield f"anyone on the network could forge the values of {server.url}."
        if server.security != "encrypt" and server.username:
            yield f"the password for {server.url} may cross the network unencrypted."
    if mqtt and mqtt.protocol == "3.1.1":
        yield "with MQTT 3.1.1, a broker does not tell when its ACL refuses a message."
    for name, model in setup.models.items():
        if config.sensors[name].model is None:
            if not (mqtt and config.trusted_keys):
                yield f"`retrain` can give {name} a first model only with [mqtt] and trusted_keys."
            continue
        needed = match_model(model, config.sensors[name], setup.units)
        if unused := [each for each in config.sensors[name].inputs if each not in needed]:
            yield f"the model of {name} has no input named {', '.join(unused)}; that is ignored."
        if config.period > (step := model.manifest.features.step):
            yield (
                f"{name} learned from rows {format_duration(step)} apart, and the period is "
                "longer than that. Shorten it, or the estimate will be coarser than in training."
            )
    for sensor, figure in awaited_figures(config, setup.models):
        yield f"the registers of {sensor} {figure} are bad unless a pushed model has that horizon."
    yield from setup.continuity.notes
    yield from config.profile_notes


def _with_unit(name: str, unit: str) -> str:
    return name if not unit or plain_name(name, unit) != plain_name(name) else f"{name} ({unit})"
