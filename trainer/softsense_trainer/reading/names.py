"""Column names and units as people write them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection

from softsense_agent.errors import SoftsenseError, suggestion
from softsense_trainer.reading.notes import printable

_BRACKETED = re.compile(r"\s*[(\[（]([^()\[\]（）]{1,24})[)\]）]$")
_MEASURE = (
    r"[mμunk]?g|[mk]?l|n?m[23]?|[cmk]m|[mμu]?s|[mk]?v|m?a|[km]?wh?|[mkh]?pa|m?bar|psi[ga]?|t|lbs?"
    r"|ft3?|gal|°[cf]?|o?c|f|k|deg ?[cf]?|%|‰|pp[mbt]|[nf][tna]u|mgd|mld|gp[mdh]|s?cf[ms]|rpm|hz"
    r"|m?mol|meq|cfu|mpn|min|h|d|s\.?u\.?|吨|度|毫克|立方米|万吨|万m3|无量纲"
)
_UNIT = re.compile(
    rf"(?:{_MEASURE})(?: ?(?:o2|[np]|caco3|[dt]s))?(?: ?[/(].{{1,16}}| ?sat)?"
    r"|\w{1,4}/(?:m?l|c?m|m[23]|k?g|[dhs]|min|day)"
)
_TIME_WORDS = (
    "date|day|time|datetime|timestamp|stamp|datum|zeit|uhrzeit|zeitstempel|zeitpunkt|tijd|tijdstip"
    "|fecha|hora|heure|horodatage|data|ora|tid|dato|czas|дата|время|ts|epoch|unix"
)
_TIME_NAME = re.compile(
    rf"(?:(?:{_TIME_WORDS}|sampled?|sampling|collected|lab|local|utc|gmt|of|and|at|elapsed|ms) ?)+"
    r"|.{0,4}(?:时间|日期|时刻|時間|日時)"
)
_REPORTED = re.compile(r"\b(?:report(?:ed|ing)?|result (?:date|time)|released)\b|报告")


def tidy_name(cell: object) -> str:
    text = f"{cell:.15g}" if isinstance(cell, float) else str(cell)
    text = re.sub(r"^'(?=[-=+@'])", "", text)  # the guard that `write_csv` adds
    return " ".join(printable(text).split())


def folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def words_of(name: str) -> str:
    """Return "sample date" for "SampleDate", "sample_date" and "Sample date (UTC)"."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", _BRACKETED.sub("", name))
    return " ".join(re.findall(r"[^\W_]+", folded(spaced)))


def is_unit(text: str) -> bool:
    bare = folded(text)
    return bool(_UNIT.fullmatch(bare) or _BRACKETED.fullmatch(bare))


def bare_unit(text: str) -> str:
    bracketed = _BRACKETED.fullmatch(text)
    return bracketed[1] if bracketed else text


def unit_in(name: str) -> str:
    """Return "mg/L" for "COD (mg/L)", and nothing for "COD (inlet)"."""
    found = _BRACKETED.search(name)
    return found[1] if found and (is_unit(found[1]) or name.endswith("]")) else ""


def same_unit(one: str, other: str) -> bool:
    return _letters(one) == _letters(other)


def is_time_name(name: str) -> bool:
    """True for "Date/Time" and "sample time", not for "retention time"."""
    total_solids = name.startswith("TS") and words_of(name) == "ts"
    return not total_solids and bool(_TIME_NAME.fullmatch(words_of(name)))


def is_reported_name(name: str) -> bool:
    return bool(_REPORTED.search(words_of(name)))


def made_unique(names: list[str]) -> list[str]:
    """Number every bearer of a repeated name, so that the bare name picks none by accident."""
    repeats, taken, unique = Counter(names), set(names), []
    last_number: Counter[str] = Counter()
    for name in names:
        candidate = name
        while repeats[name] > 1 and candidate in taken:
            last_number[name] += 1
            candidate = f"{name}_{last_number[name]}"
        taken.add(candidate)
        unique.append(candidate)
    return unique


def find_name(wanted: str, names: Collection[str], thing: str = "column") -> str:
    """Return the name that the user means, whatever its case, spacing or unit."""
    if wanted in names:
        return wanted
    for key in (folded, _letters, _letters_without_unit):
        matches = [name for name in names if key(name) == key(wanted) != ""]
        if len(matches) == 1 and (
            key is not _letters_without_unit or not _units_differ(wanted, *matches)
        ):
            return matches[0]
    part = f" {words_of(wanted)} "
    holders = [f"'{name}'" for name in names if part in f" {words_of(name)} "]
    hint = f"Did you mean {' or '.join(holders[:6])}?" if holders else suggestion(wanted, names)
    raise SoftsenseError(f"there is no {thing} '{wanted}'. {hint}")


def _letters(name: str) -> str:
    return re.sub(r"[\s_]", "", folded(name))


def _letters_without_unit(name: str) -> str:
    return _letters(_BRACKETED.sub("", name) if unit_in(name) else name)


def _units_differ(one: str, other: str) -> bool:
    return bool(unit_in(one) and unit_in(other))
