"""The part of softsense that fits models, offline."""

from softsense_agent import __version__

__all__ = ["__version__"]
