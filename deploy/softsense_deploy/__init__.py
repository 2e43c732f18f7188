"""The operator's side of softsense: the commands."""

from softsense_agent import __version__

__all__ = ["__version__"]
