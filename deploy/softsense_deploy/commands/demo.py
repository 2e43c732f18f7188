"""`softsense demo`: a simulated plant with live estimates."""

import math
import os
import sys

import click

from softsense_deploy.options import DURATION


@click.command()
@click.option("--duration", type=DURATION, help="Stop this long after the first estimate, as 30s.")
@click.option(
    "--port",
    type=click.IntRange(1, 65535),
    default=8080,
    show_default=True,
    help="The status page's port. If it is busy, a free one is taken.",
)
@click.option("--no-browser", is_flag=True, help="Do not open the status page.")
def command(duration: float | None, port: int, no_browser: bool) -> None:
    """Train on a simulated plant, then estimate its effluent live, beside the true values.

    Runs simulated analyzers, a broker and the real agent, all on this machine, at an hour a
    second. Ctrl-C ends it, and nothing is left behind.
    """
    from softsense_deploy.demo.ending import Ending

    with Ending() as ending:
        click.echo("Training on a simulated wastewater plant. Ctrl-C ends the demo.")
        from softsense_deploy.demo.session import run_demo

        browse = not no_browser and _has_desktop()
        run_demo(math.inf if duration is None else duration, port, browse, ending)


def _has_desktop() -> bool:
    """Without one, a text browser would take over the terminal."""
    display = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    return sys.stdout.isatty() and (sys.platform != "linux" or bool(display))
