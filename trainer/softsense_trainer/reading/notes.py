"""A record of what was assumed or set aside while reading."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from softsense_agent.errors import SoftsenseError

SUMMARY_LINES = 8
PLACES_SHOWN = 3
QUOTE_LENGTH = 40


def printable(text: str) -> str:
    """Keep a file's control characters away from the terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def quoted(cell: object) -> str:
    text = printable(str(cell)).strip()
    return f"'{text}'" if len(text) <= QUOTE_LENGTH else f"'{text[:QUOTE_LENGTH]}...'"


def listed(names: Sequence[str], most: int = 12) -> str:
    return ", ".join([*map(quoted, names[:most]), *["..."] * (len(names) > most)])


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"


@dataclass(frozen=True)
class Note:
    origin: str
    text: str
    routine: bool
    """True for what needs no second look, such as the separator that was found."""
    axis: str
    places: np.ndarray
    """Row numbers in the file, or times."""

    def line(self, every_place: bool = False) -> str:
        start = f"{self.origin}: {self.text}" if self.origin else self.text
        if not len(self.places):
            return printable(start)
        shown = self.places if every_place else self.places[:PLACES_SHOWN]
        label = "at" if shown.dtype.kind == "M" else self.axis + "s" * (len(shown) > 1)
        more = ", ..." if len(shown) < len(self.places) else ""
        return printable(f"{start} ({label} {', '.join(map(str, pd.Index(shown)))}{more})")


@dataclass
class Notes:
    entries: list[Note] = field(default_factory=list)

    def __iter__(self) -> Iterator[Note]:
        return iter(self.entries)

    def summary(self) -> list[str]:
        """Return the few lines that a user should see before trusting the table."""
        weighty = [note for note in self.entries if not note.routine]
        weighty.sort(key=lambda note: -(len(note.places) or np.inf))
        lines = [note.line() for note in weighty[:SUMMARY_LINES]]
        if hidden := len(weighty) - len(lines):
            lines.append(f"{counted(hidden, 'more note')}: see `softsense inspect`")
        return lines


@dataclass(frozen=True)
class Origin:
    """A file or a sheet, as notes and errors name it."""

    name: str
    notes: Notes
    axis: str = "row"
    """What holds one time's values: "column" where variables are in rows."""

    def note(self, text: str, places: ArrayLike = (), routine: bool = False) -> None:
        self.notes.entries.append(Note(self.name, text, routine, self.axis, np.asarray(places)))

    def error(self, text: str, row: object = None) -> SoftsenseError:
        return SoftsenseError(f"{self.name}{'' if row is None else f', {self.axis} {row}'}: {text}")


class NoTableError(SoftsenseError):
    """There is nothing to read here, which for one sheet among several is no fault."""


class HeaderOnlyError(NoTableError):
    """There are names but no rows yet."""
