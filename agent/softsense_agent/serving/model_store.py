"""A sensor's pushed models and their roles on disk, and the journal's record of each change.

A model's file is whole before the roles name it, and the roles are replaced in one step,
so a crash at any moment leaves a model that can be served.
"""

import logging
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from softsense_agent.core.atomic import sync_folder, write_atomically
from softsense_agent.core.clock import Clock
from softsense_agent.core.decoding import UNDECODABLE
from softsense_agent.core.errors import SoftsenseError
from softsense_agent.core.messages import ModelChange
from softsense_agent.core.time import format_time, parse_time
from softsense_agent.core.units import units_differ
from softsense_agent.journal.records import Event
from softsense_agent.journal.writer import Journal
from softsense_agent.sensor import Model, load_model
from softsense_agent.sensor.history_file import history_path, read_history
from softsense_agent.sensor.lab_only import LabOnlyModel
from softsense_agent.sensor.model import identify
from softsense_agent.serving.inputs import input_faults
from softsense_agent.serving.promotion import ROLES_FORMAT, ModelRoles, RoleChange, reconfigure
from softsense_agent.serving.settings import Quantity, SensorSettings

log = logging.getLogger(__name__)

EVENT = "model"
AGENT = "the agent"  # who made a change that nobody ordered


class _Versioned(msgspec.Struct):
    format: int


def roles_path(state_dir: Path, sensor: str) -> Path:
    return state_dir / "models" / sensor / "slots.json"


def configured_model(sensor: str, settings: SensorSettings) -> Model:
    if settings.model is None:
        stated = settings.quantity or Quantity(target=sensor)
        return LabOnlyModel(stated.target or sensor, settings.unit or stated.unit)
    model = load_model(settings.model)
    if units_differ(unit := model.manifest.target.unit, settings.unit):
        raise SoftsenseError(f"it estimates in {unit}, but the sensor's unit is {settings.unit}.")
    return model


def configured_roles(state_dir: Path, model_path: Path | None, model: str) -> ModelRoles:
    """Return the roles before any push."""
    # Relative, so that moving the whole installation is no change of model.
    path = os.path.relpath(model_path, state_dir) if model_path else ""
    return ModelRoles(configured=model, configured_path=path, current=model)


def read_roles(path: Path) -> ModelRoles | None:
    """Return None if nothing was ever pushed.

    Raises UNDECODABLE for damage, and SoftsenseError for a file that may be sound but unreadable.
    """
    try:
        text = path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise SoftsenseError(
            f"cannot read {path}: {error.strerror}. Mend that, and reload."
        ) from None
    if (found := msgspec.json.decode(text, type=_Versioned).format) > ROLES_FORMAT:
        raise SoftsenseError(
            f"{path} has format {found}, and this softsense reads up to {ROLES_FORMAT}. "
            "Upgrade softsense, or delete the file and reload."
        )
    roles = msgspec.json.decode(text, type=ModelRoles)
    if roles.change:
        try:
            parse_time(roles.change.time, None)
        except SoftsenseError:
            raise msgspec.ValidationError("the time of its last change is no time") from None
    return roles


class ModelStore:
    """Only the cycle's thread changes `roles`. Any thread may read them, and add or open models."""

    def __init__(
        self,
        state_dir: Path,
        sensor: str,
        settings: SensorSettings,
        configured: Model,
        units: Mapping[str, str],
        journal: Journal,
        clock: Clock,
    ) -> None:
        self.configured = configured
        self.roles = configured_roles(state_dir, settings.model, configured.id)
        self._sensor = sensor
        self._settings = settings
        self._units = units
        self._journal = journal
        self._clock = clock
        self._roles_path = roles_path(state_dir, sensor)
        self._folder = self._roles_path.parent
        self._fact = f"model change {sensor}"
        # Why the folder is left as it is: its roles may be sound, though we cannot read them.
        self._off_limits: str | None = None

    def resume(self, new_quantity: bool) -> Model:
        """Return the model to serve at a start: the chosen one, or the best that still opens."""
        configured = self.roles
        self._load_roles()
        if not self.roles.has_configuration_of(configured):
            self.force(reconfigure(self.roles, configured, new_quantity))
        while True:
            try:
                return self.open(self.roles.current)
            except SoftsenseError as error:
                roles = self.roles.rolled_back()
                self.force(RoleChange(roles, f"{roles.current} is back in service", str(error)))

    def add(self, model: Model, data: bytes, history: bytes) -> None:
        """Keep a model's files, in place of any that have no role or that a crash left over."""
        self._check_inputs(model)
        roles = self.roles
        kept = {model.id, roles.configured, roles.current, roles.shadow, roles.previous}
        for pattern in ("*.onnx", "*.history", ".*.onnx.*", ".*.history.*"):
            for path in self._folder.glob(pattern):
                if path.stem not in kept and not self._off_limits:
                    with suppress(OSError):
                        path.unlink()
        if history:
            self._write(history_path(self._pushed(model.id)), history)
        self._write(self._pushed(model.id), data)

    def open(self, model_id: str) -> Model:
        if model_id == self.configured.id:
            return self.configured
        model = Model(self._read(model_id), model_id)
        self._check_inputs(model)
        return model

    def piece(self, model_id: str, offset: int, size: int) -> bytes:
        """Return part of the file of the model in service."""
        self._require_in_service(model_id)
        with self._path(model_id).open("rb") as file:
            file.seek(offset)
            return file.read(size)

    def history_piece(self, model_id: str, offset: int, size: int) -> bytes:
        """Return part of its history: the one that was pushed, or else the one beside its file."""
        self._require_in_service(model_id)
        pushed = read_history(self._pushed(model_id), model_id)
        return (pushed or read_history(self._path(model_id), model_id))[offset : offset + size]

    def commit(self, change: RoleChange, by: str) -> None:
        """Make a change last, or raise SoftsenseError and change nothing."""
        if change.roles.current not in (self.roles.current, self.configured.id):
            self._read(change.roles.current)  # it may run from memory, but a restart needs its file
        roles = self._stamped(change, by)
        self._write(self._roles_path, msgspec.json.encode(roles))
        self._adopt(roles)

    def force(self, change: RoleChange) -> None:
        """Make a change that cannot be refused, whether or not the disk takes it."""
        try:
            self.commit(change, AGENT)
        except SoftsenseError as error:
            log.error("%s", error)
            self._adopt(self._stamped(change, AGENT))

    def _load_roles(self) -> None:
        why = None
        try:
            self.roles = read_roles(self._roles_path) or self.roles
        except SoftsenseError as error:
            why = self._off_limits = str(error)
        except UNDECODABLE as error:
            why = f"{self._roles_path} is damaged: {error}"
        if why:
            self.force(RoleChange(self.roles, f"{self.roles.current} is in service", why))
        # A kill may have come between writing the roles and writing the journal.
        if self._journal.recall(self._fact, ModelChange) != self.roles.change:
            self._adopt(self.roles)

    def _stamped(self, change: RoleChange, by: str) -> ModelRoles:
        now = format_time(self._clock.now())
        stamp = ModelChange(self.roles.version + 1, now, change.text, by, change.why)
        return msgspec.structs.replace(change.roles, change=stamp)

    def _adopt(self, roles: ModelRoles) -> None:
        self.roles = roles
        if change := roles.change:
            reason = f": {change.why}" if change.why else ""
            log.info("%s: %s, by %s%s", self._sensor, change.text, change.by, reason)
            when = parse_time(change.time, None)
            event = Event(when, EVENT, self._sensor, change.text, change.by, change.why)
            self._journal.add_event(event)
            self._journal.remember(self._fact, change)

    def _require_in_service(self, model_id: str) -> None:
        if model_id != self.roles.current:
            raise SoftsenseError(f"{model_id} is no longer in service.")

    def _check_inputs(self, model: Model) -> None:
        if faults := list(input_faults(self._sensor, model, self._settings, self._units)):
            raise SoftsenseError(" ".join(faults[:3]))

    def _path(self, model_id: str) -> Path:
        if model_id != self.configured.id:
            return self._pushed(model_id)
        if self._settings.model is None:
            raise SoftsenseError(f"{self._sensor} has no model yet.")
        return self._settings.model

    def _pushed(self, model_id: str) -> Path:
        return self._folder / f"{model_id}.onnx"

    def _read(self, model_id: str) -> bytes:
        """Return a model's file, if it is still the one that was pushed or configured."""
        path = self._path(model_id)
        try:
            data = path.read_bytes()
        except OSError as error:
            raise SoftsenseError(f"cannot read {path}: {error.strerror}.") from None
        if identify(data) != model_id:
            raise SoftsenseError(
                f"{path} is no longer the model {model_id}: it is damaged or edited."
            )
        return data

    def _write(self, path: Path, data: bytes) -> None:
        if self._off_limits:
            raise SoftsenseError(self._off_limits)
        try:
            if not self._folder.is_dir():
                self._folder.mkdir(parents=True, exist_ok=True)
                sync_folder(self._folder.parent)
                sync_folder(self._folder.parent.parent)
            write_atomically(path, data)
        except OSError as error:
            raise SoftsenseError(f"cannot write {path}: {error.strerror}.") from None
