"""Tell whether two spellings name one unit. Nothing is ever converted."""

import re
import unicodedata
from functools import lru_cache

_SYNONYMS = {
    "g/m3": "mg/l",
    "ppm": "mg/l",
    "mg/m3": "ug/l",
    "ppb": "ug/l",
    "kg/m3": "g/l",
    "fnu": "ntu",
    "celsius": "c",
    "percent": "%",
    "su": "ph",
    "-": "",
}
_SPELLINGS = [
    (r"°|deg(rees?)?|[\s^.]", ""),
    ("μ", "u"),
    ("/day$", "/d"),
    ("/(hr|hour)$", "/h"),
    ("/sec$", "/s"),
    (r"(?<=g)(o2|cod|bod|t?ss|n|p|cl2)(?=/)", ""),
]


def units_differ(first: str, second: str) -> bool:
    """An empty unit is unknown, and so differs from none."""
    first, second = _canonical(first), _canonical(second)
    return bool(first and second) and first != second


@lru_cache(maxsize=256)
def _canonical(unit: str) -> str:
    unit = unicodedata.normalize("NFKC", unit.replace("º", "°")).casefold()
    for pattern, replacement in _SPELLINGS:
        unit = re.sub(pattern, replacement, unit)
    return _SYNONYMS.get(unit, unit)
