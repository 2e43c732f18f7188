"""What a user can say about files that do not explain themselves."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReadOptions:
    encoding: str | None = None
    timezone: str | None = None
    screen: bool = True
    """Set aside dead probes and failed analyzers, which takes a look at the whole file."""
