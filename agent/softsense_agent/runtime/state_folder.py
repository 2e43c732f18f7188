"""The state folder: one agent at a time, and a cycle number that never repeats."""

import logging
import os
import sqlite3
import struct
from contextlib import suppress
from pathlib import Path

from softsense_agent.errors import SoftsenseError

log = logging.getLogger(__name__)

RESERVED_CYCLES = 100_000
_FORMAT = 1
_RECORD = struct.Struct("<Hqq36s")
_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


def claim(folder: Path) -> sqlite3.Connection:
    """Lock the folder until the result is closed or the process ends, however it ends."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # SQLite's lock works on every system, and needs no room on the disk.
        lock = sqlite3.connect(folder / "lock", 0.5, isolation_level=None, check_same_thread=False)
        lock.executescript("PRAGMA journal_mode=OFF; BEGIN EXCLUSIVE")
    except (OSError, sqlite3.Error) as error:
        if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
            raise SoftsenseError(
                f"another agent is using {folder}. Stop it, or give this one its own state_dir."
            ) from None
        raise SoftsenseError(
            f"cannot use the state folder {folder}: {error}. "
            "Make it writable for this user, or change state_dir."
        ) from None
    return lock


class Sequence:
    """Counts cycles in a tiny file beside the journal, rewritten in place to survive a full disk.

    A kill loses no write, so counting goes on without a gap. A power cut may lose the last
    writes; then counting resumes from a ceiling, which is synced well ahead of its use.
    """

    def __init__(self, folder: Path, journalled: int) -> None:
        self._boot = _BOOT_ID.read_bytes()[:36] if _BOOT_ID.exists() else os.urandom(36)
        path = folder / "sequence"
        path.touch()
        self._file = path.open("r+b", buffering=0)
        self.last = journalled
        with suppress(struct.error):
            _, last, ceiling, boot = _RECORD.unpack(self._file.read(_RECORD.size))
            self.last = max(journalled, last if boot == self._boot else ceiling)
        self._ceiling = self.last

    def next(self) -> int:
        self.last += 1
        reserving = self.last > self._ceiling
        if reserving:
            self._ceiling = self.last + RESERVED_CYCLES
        self._write(sync=reserving)
        return self.last

    def close(self) -> None:
        self._ceiling = self.last
        self._write(sync=True)
        self._file.close()

    def _write(self, sync: bool) -> None:
        try:
            self._file.seek(0)
            self._file.write(_RECORD.pack(_FORMAT, self.last, self._ceiling, self._boot))
            if sync:
                os.fsync(self._file.fileno())
        except OSError as error:
            log.error("Cannot write %s: %s", self._file.name, error.strerror)
