"""The step that makes millions of time stamps quick to read."""

import numpy as np

_WIDEST = 40
_ZERO, _COLON = ord("0"), ord(":")


def whole_hours(texts: list[str]) -> tuple[list[str], np.ndarray, np.ndarray]:
    """Take the minutes and seconds out of stamps, so that an hour's rows become one text.

    Returns those texts, each stamp's position among them, and the seconds taken out of it.
    A stamp that is not understood here stays as it is.
    """
    widest = max(map(len, texts))
    if widest > _WIDEST or not "".join(texts).isascii():
        return texts, np.arange(len(texts)), np.zeros(len(texts))
    stamps = np.array(texts, f"S{widest + len(':MM:SS')}")  # room to look past the end
    letters = stamps.view(np.uint8)
    place = np.arange(len(stamps)) * stamps.itemsize + np.strings.find(stamps, b":").clip(0)
    taken, sound = np.zeros(len(stamps)), np.ones(len(stamps), bool)
    for seconds in (60.0, 1.0):
        tens, ones = letters[place + 1] - _ZERO, letters[place + 2] - _ZERO
        sound &= (letters[place] == _COLON) & (tens < 6) & (ones < 10)
        taken += (tens * 10 + ones) * sound * seconds
        letters[place[sound] + 1] = letters[place[sound] + 2] = _ZERO
        place += 3
    starts = np.append(True, stamps[1:] != stamps[:-1])
    return stamps[starts].astype(str).tolist(), np.cumsum(starts) - 1, taken
