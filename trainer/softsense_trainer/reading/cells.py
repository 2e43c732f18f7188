"""What a single cell looks like: the evidence from which a table's layout is worked out."""

import datetime
import enum
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

import pandas as pd

from softsense_trainer.reading.stamps import is_clock, is_date

Row = list[object]

BLANKS = ["", "NaN", "nan", "NA", "NULL", "null"]
NOT_DETECTED = re.compile(r"nil|n\.?d\.?|bdl|bql|n\.n\.|trace|not detected|未检出|< ?[a-z]{2,4}")
_NO_VALUE = re.compile(
    r"[-–—?*#/\\._x ]+|#[a-z/0]+[!?]?|n[/.]?a\.?|nan|none|null|[-+]?inf(?:inity)?|missing|invalid"
    r"|(?:\[-?\d+\] )?(?:bad|no (?:good )?(?:data|sample|result|value)|i/o timeout|comm fail)\b.*"
    r"|error|err|fault|failed|calc failed|shutdown|scan off|intf shut|pt created|not connect(?:ed)?"
    r"|(?:over|under) range|out of serv(?:ice)?|offline|configure|缺测|无"
)
_NUMBER = re.compile(r"[<>≤≥(]?=? ?[-+]?[.,]?\d[\d.,' ]*(?:e[-+]?\d+)?[-)]?")


class Kind(enum.Enum):
    BLANK = enum.auto()
    NO_VALUE = enum.auto()
    NUMBER = enum.auto()
    DATE = enum.auto()
    CLOCK = enum.auto()
    WORD = enum.auto()


def plain(cell: object) -> str:
    """Lower case, with full-width digits, odd spaces and typographic signs made ordinary."""
    text = str(cell)
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("−", "-").replace("’", "'")
    return text.strip().lower()


def is_blank(cell: object) -> bool:
    if isinstance(cell, str):
        return cell.strip() in BLANKS
    return cell is None or cell is pd.NaT or cell is pd.NA or cell != cell


def says_no_value(text: str) -> bool:
    return bool(_NO_VALUE.fullmatch(text) or NOT_DETECTED.fullmatch(text))


def kind_of(cell: object) -> Kind:
    if is_blank(cell):
        return Kind.BLANK
    if isinstance(cell, int | float):
        return Kind.NUMBER
    if isinstance(cell, datetime.date):
        return Kind.DATE
    if isinstance(cell, datetime.time | datetime.timedelta):
        return Kind.CLOCK
    text = plain(cell)
    if _NUMBER.fullmatch(text):
        return Kind.DATE if (text.count(".") > 1 or " " in text) and is_date(text) else Kind.NUMBER
    if says_no_value(text):
        return Kind.NO_VALUE
    if is_clock(text):
        return Kind.CLOCK
    return Kind.DATE if is_date(text) else Kind.WORD


def usual_kind(kinds: Iterable[Kind]) -> Kind:
    """Return what a column holds. A fair share of times outweighs labels and serial numbers."""
    counts: Counter[Kind] = Counter(
        kind for kind in kinds if kind not in (Kind.BLANK, Kind.NO_VALUE)
    )
    if not counts:
        return Kind.BLANK
    timely = max(Kind.DATE, Kind.CLOCK, key=counts.__getitem__)
    if counts[timely] > counts[Kind.NUMBER] and 4 * counts[timely] >= counts[Kind.WORD]:
        return timely
    return Kind.NUMBER if 2 * counts[Kind.NUMBER] >= counts[Kind.WORD] else Kind.WORD
