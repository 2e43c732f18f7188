"""How the demo is told to end."""

import signal
from typing import Self

_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP")


class _Ended(BaseException):
    pass


class Ending:
    """Signals only leave a note, so that none, however many, can interrupt the tidying up."""

    def __init__(self) -> None:
        self.wanted = False

    def __enter__(self) -> Self:
        for name in _SIGNALS:
            if hasattr(signal, name):
                signal.signal(getattr(signal, name), self._note)
        return self

    def __exit__(self, kind: type | None, *_: object) -> bool:
        return kind is _Ended

    def check(self) -> None:
        """Leave the `with` block now, if the end is wanted."""
        if self.wanted:
            raise _Ended

    def _note(self, *_: object) -> None:
        self.wanted = True
