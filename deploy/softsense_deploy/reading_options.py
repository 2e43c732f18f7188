"""The flags that every command which reads plant files shares."""

import functools
from collections.abc import Callable
from typing import Any

import click

FLAGS: dict[str, dict[str, Any]] = {
    "encoding": {"metavar": "NAME", "help": "Text encoding, such as cp1252 or gb18030."},
    "timezone": {"metavar": "ZONE", "help": "Zone of times with no offset: Europe/Amsterdam."},
}


def reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the flags, and hand the command a `ReadOptions` as `reading`."""

    @functools.wraps(command)
    def with_reading(**arguments: Any) -> None:
        from softsense_trainer.reading import ReadOptions

        given = {name: arguments.pop(name) for name in FLAGS}
        command(reading=ReadOptions(**given), **arguments)

    for name, settings in reversed(FLAGS.items()):
        click.option(f"--{name.replace('_', '-')}", **settings)(with_reading)
    return with_reading
