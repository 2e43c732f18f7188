"""Whether a system can run the agent.

The installer runs this file with the box's own Python, which may be as old as 3.7. It prints the
machine and the Python version, or fails with the reason.
"""

from __future__ import annotations

import platform
import sys
from typing import NamedTuple

MACHINES = ("aarch64", "x86_64")
OLDEST_PYTHON = (3, 11)


class Platform(NamedTuple):
    system: str
    machine: str
    bits: int
    python: tuple[int, int]

    def fault(self) -> str | None:
        if self.system != "Linux":
            return (
                f"the service needs Linux with systemd, and this is {self.system}. To prepare "
                "a box from here, use `softsense bundle`."
            )
        # A 32-bit Raspberry Pi OS often boots a 64-bit kernel, so the machine's name is no guide.
        if self.bits < 64:
            return (
                f"this is a 32-bit system (its kernel says {self.machine}), and onnxruntime, "
                "which runs the models, is built for 64-bit systems only. Write a 64-bit OS to "
                "the card: a Raspberry Pi 3, 4, 5 or Zero 2 W can run one."
            )
        if self.machine not in MACHINES:
            return f"onnxruntime is built for {' and '.join(MACHINES)}, and this is {self.machine}."
        if self.python < OLDEST_PYTHON:
            return (
                f"softsense needs Python {dotted(OLDEST_PYTHON)} or newer, and this is "
                f"{dotted(self.python)}. Use Debian or Raspberry Pi OS 12 (Bookworm) or newer."
            )
        return None


def dotted(version: tuple[int, int]) -> str:
    return f"{version[0]}.{version[1]}"


def require_fit() -> Platform:
    bits = sys.maxsize.bit_length() + 1
    here = Platform(platform.system(), platform.machine(), bits, sys.version_info[:2])
    fault = here.fault()
    if fault:
        sys.exit(f"Cannot install here: {fault}")
    return here


if __name__ == "__main__":
    fit = require_fit()
    print(fit.machine, dotted(fit.python))
