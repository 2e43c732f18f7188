"""Parameter types that several commands share."""

from pathlib import Path

import click

from softsense_agent.durations import parse_duration
from softsense_agent.errors import SoftsenseError


class Duration(click.ParamType[float]):
    name = "duration"

    def convert(
        self, value: str | float, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        try:
            return parse_duration(value) if isinstance(value, str) else value
        except SoftsenseError as error:
            self.fail(str(error), param, ctx)


DURATION = Duration()
INPUT_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
OUTPUT_FILE = click.Path(dir_okay=False, path_type=Path)
