"""What each sensor's name and Modbus address have stood for, as kept in the state folder.

A PLC knows a sensor by its address, and a subscriber by its name. An edit of the configuration
must not give either another meaning unasked.
"""

import logging
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from softsense_agent.app.config import Config
from softsense_agent.core.atomic import write_atomically
from softsense_agent.core.decoding import UNDECODABLE
from softsense_agent.core.errors import SoftsenseError
from softsense_agent.core.names import plain_name
from softsense_agent.core.settings import child_key, toml_text
from softsense_agent.core.units import units_differ
from softsense_agent.journal import database
from softsense_agent.journal.reader import JournalError, JournalReader
from softsense_agent.journal.records import Layout
from softsense_agent.journal.writer import FILE_NAME as JOURNAL
from softsense_agent.journal.writer import Journal
from softsense_agent.outputs.modbus_server.settings import BLOCK_SIZE
from softsense_agent.remote.protocol import spare_lab_column
from softsense_agent.sensor import Model
from softsense_agent.serving.settings import LAST_ADDRESS, Address, Quantity, SensorSettings

log = logging.getLogger(__name__)

FILE_NAME = "sensors.json"
FACT = "sensors"  # the journal's copy of the file


class Served(msgspec.Struct, frozen=True, kw_only=True):
    """Sensors that have left the configuration stay in it."""

    quantities: dict[str, Quantity]
    addresses: dict[str, Address]
    # The registers below this one have been served, so none is given to a new sensor.
    end: int = 0
    # For a sensor that has changed its quantity, the first cycle of the present one.
    first_seqs: dict[str, int] = msgspec.field(default_factory=dict)


def read_served(config: Config, models: Mapping[str, Model]) -> tuple[Served, str | None]:
    """Return what was served until now, and why that is unknown if it should be known."""
    path, problem = config.state_dir / FILE_NAME, None
    try:
        return msgspec.json.decode(path.read_bytes(), type=Served), None
    except (FileNotFoundError, NotADirectoryError):
        pass
    except OSError as error:
        problem = f"cannot read {path}: {error.strerror}"
    except UNDECODABLE:
        problem = f"{path} is damaged"
    copy, layout = _in_journal(config.state_dir / JOURNAL)
    if copy:
        return copy, None
    if layout and not problem:
        return _from_layout(layout, config, models), None
    return Served(quantities={}, addresses={}), problem


def _in_journal(path: Path) -> tuple[Served | None, Layout | None]:
    reader = JournalReader(path)
    unusable = OSError, sqlite3.Error, database.UnusableError, JournalError
    with suppress(*unusable, *UNDECODABLE):
        database.inspect(path, 0)  # merely opening a damaged file can cost it its log
        if text := reader.fact(FACT):
            return msgspec.json.decode(text, type=Served), None
        for cycle in reader.cycles(reader.last_seq(), 1):
            return None, cycle.layout
    return None, None


def _from_layout(layout: Layout, config: Config, models: Mapping[str, Model]) -> Served:
    """Release 0.1.0 served its tables in order, and journalled each one's unit and model id."""
    targets = {model.id: model.manifest.target.name for model in models.values()}
    in_service = {label.model for label in layout.sensors.values()}
    quantities = {}
    for name, label in layout.sensors.items():
        # A model that is gone has most likely been retrained, unless another sensor's replaces it.
        was_anothers = name in models and models[name].id in in_service
        unknown = f"the target of model {label.model}" if was_anothers else ""
        quantities[name] = Quantity(target=targets.get(label.model, unknown), unit=label.unit)
    names = list(layout.sensors) if config.modbus_server else []
    addresses = {name: index * BLOCK_SIZE for index, name in enumerate(names)}
    return Served(quantities=quantities, addresses=addresses, end=len(names) * BLOCK_SIZE)


class Continuity(NamedTuple):
    """What would be served, and the sensors whose quantity would change, as confirmed."""

    served: Served
    changed: list[str]
    faults: list[str]
    notes: list[str]


def carry_over(config: Config, models: Mapping[str, Model]) -> Continuity:
    """Reads the state folder, and changes nothing."""
    before, problem = read_served(config, models)
    quantities, changed, notes = dict(before.quantities), [], []
    faults: list[str] = []
    for name, model in models.items():
        target, settings = model.manifest.target, config.sensors[name]
        new = Quantity(target=target.name, unit=target.unit)
        old = quantities.get(name, new)
        # A model that was trained on pulled history may bear the name that `pull` made up.
        is_pulled = plain_name(new.target, new.unit) == plain_name(spare_lab_column(name))
        if is_pulled or _is_renamed(settings, old):
            old = Quantity(target=new.target, unit=old.unit)
        faults += _quantity_faults(child_key("sensors", name), settings, old, new)
        if _differ(old, new):
            changed.append(name)
            notes.append(
                f"{name} changes from {_words(old)} to {_words(new)}, "
                "and its earlier lab results will no longer be used."
            )
            quantities[name] = new
        else:
            quantities[name] = Quantity(target=new.target, unit=new.unit or old.unit)
    addresses = before.addresses
    if config.modbus_server:
        addresses = _addresses(config, before)
        faults += _address_faults(config, addresses)
        faults += config.modbus_server.figure_faults(config.sensors, addresses)
    if problem:
        problem += ", so the quantities and addresses served until now are unknown."
        unstated = any(each.address is None for each in config.sensors.values())
        if config.modbus_server and unstated:
            faults.append(f"{problem} Mend that, or give each sensor its `address`.")
        else:
            notes.append(problem)
    end = max([before.end, *(address + BLOCK_SIZE for address in addresses.values())])
    served = Served(
        quantities=quantities, addresses=addresses, end=end, first_seqs=before.first_seqs
    )
    return Continuity(served, changed, faults, notes)


def _quantity_faults(
    key: str, settings: SensorSettings, old: Quantity, new: Quantity
) -> Iterator[str]:
    stated, other_unit = settings.quantity, units_differ(old.unit, new.unit)
    line = f"quantity = {{ target = {toml_text(new.target)}, unit = {toml_text(new.unit)} }}"
    if stated and _differ(stated, new):
        yield (
            f"{key}.quantity: it is {_words(stated)}, but the model estimates {_words(new)}. "
            f"Name the right model or, if the change is meant, write: {line}"
        )
    elif _differ(old, new) and not (stated and stated.target and (stated.unit or not other_unit)):
        renamed = (
            "\n  If it is the same quantity under another name, add instead: "
            f"renamed_from = {toml_text(old.target)}"
        )
        yield (
            f"{key}: this sensor has served {_words(old)}, but its model estimates {_words(new)}. "
            "Whoever reads it would take the one for the other. Name the right model."
            f"\n  If the change is meant, add under [{key}]: {line}{'' if other_unit else renamed}"
        )


def _is_renamed(settings: SensorSettings, old: Quantity) -> bool:
    former = settings.renamed_from
    return bool(former) and not _differ(Quantity(target=former, unit=old.unit), old)


def _differ(first: Quantity, second: Quantity) -> bool:
    """What is not stated differs from nothing."""
    unit = first.unit or second.unit
    one, other = (plain_name(each.target, unit) for each in (first, second))
    return bool(one and other and one != other) or units_differ(first.unit, second.unit)


def _words(quantity: Quantity) -> str:
    target = f"'{quantity.target}'" if quantity.target else "values"
    return f"{target} in {quantity.unit}" if quantity.unit else target


def _addresses(config: Config, before: Served) -> dict[str, int]:
    """A stated address goes first, then the one served before, then one that was never served."""
    stated = {name: s.address for name, s in config.sensors.items() if s.address is not None}
    addresses = {
        name: address
        for name, address in before.addresses.items()
        if name in config.sensors or address not in stated.values()
    } | stated
    for index, name in enumerate(config.sensors):
        if name not in addresses:
            address = before.end or index * BLOCK_SIZE
            while before.end and address in addresses.values():
                address += BLOCK_SIZE
            addresses[name] = address
    return addresses


def _address_faults(config: Config, addresses: Mapping[str, int]) -> Iterator[str]:
    holders: dict[int, str] = {}
    # Stated addresses come last, so that the fault names the line that caused it.
    for name in sorted(config.sensors, key=lambda each: config.sensors[each].address is not None):
        key, first = child_key("sensors", name), addresses[name]
        if first > LAST_ADDRESS:
            yield f"{key}: no register is left above those served. Give it a free `address`."
        elif (holder := holders.setdefault(first, name)) != name:
            yield (
                f"{key}.address: the registers {first} to {first + BLOCK_SIZE - 1} are those of "
                f"{holder}. Give one of the two another `address`."
            )


class ServedRecord:
    """Make it once the state folder is claimed: another agent may have run since the check."""

    def __init__(self, config: Config, models: Mapping[str, Model]) -> None:
        self.served, self.changed, faults, self._notes = carry_over(config, models)
        if faults:
            raise SoftsenseError("\n".join(faults))
        self._path = config.state_dir / FILE_NAME
        self._is_saved = self._has_failed = False

    def divide_history(self, journal: Journal) -> None:
        """Have the journal leave out what a sensor stored under an earlier quantity."""
        first_seqs, following = self.served.first_seqs, journal.last_seq + 1
        if not journal.failure:  # a new journal may count from 1 again
            first_seqs = {name: min(seq, following) for name, seq in first_seqs.items()}
        journal.reader.first_seqs = first_seqs = first_seqs | dict.fromkeys(self.changed, following)
        self.served = msgspec.structs.replace(self.served, first_seqs=first_seqs)

    def save(self, journal: Journal) -> None:
        """Call it when the start has succeeded, and after each cycle, in case the disk refused."""
        if self._is_saved:
            return
        if not self._has_failed:
            for note in self._notes:
                log.warning("Sensors: %s", note)
            if journal.recall(FACT, Served) != self.served:
                journal.remember(FACT, self.served)
        try:
            write_atomically(self._path, msgspec.json.format(msgspec.json.encode(self.served)))
        except OSError as error:
            if not self._has_failed:
                log.error("Cannot write %s, and will try again: %s", self._path, error.strerror)
            self._has_failed = True
        else:
            self._is_saved = True
