"""A record of what was assumed or set aside while reading."""

from dataclasses import dataclass, field

SUMMARY_LINES = 8


@dataclass
class Notes:
    lines: list[str] = field(default_factory=list)

    def summary(self) -> list[str]:
        return self.lines[:SUMMARY_LINES]
