"""`softsense bundle`: pack softsense and all that it needs for a box with no internet."""

import re
from pathlib import Path

import click

from softsense_agent import __version__
from softsense_deploy.install.platforms import MACHINES, OLDEST_PYTHON, dotted
from softsense_deploy.options import OUTPUT_FILE, check_output


def _check_pythons(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> list[str]:
    for text in texts:
        found = re.fullmatch(r"3\.(\d\d?)", text)
        if not found or (3, int(found[1])) < OLDEST_PYTHON:
            raise click.BadParameter(f"give two numbers, {dotted(OLDEST_PYTHON)} or newer.")
    return sorted(set(texts))


@click.command()
@click.option("--out", type=OUTPUT_FILE, help="[default: softsense-VERSION-MACHINE.pyz]")
@click.option(
    "--machine",
    type=click.Choice(MACHINES),
    default="aarch64",
    show_default=True,
    help="What `uname -m` says on the box. A Raspberry Pi is aarch64.",
)
@click.option(
    "--python",
    "pythons",
    metavar="VERSION",
    multiple=True,
    default=("3.11", "3.13"),
    show_default=True,
    callback=_check_pythons,
    help="The box's Python; may be repeated. The defaults are those of Debian 12 and 13.",
)
@click.option("--trainer", is_flag=True, help="Add the trainer, for retraining on the box.")
def command(out: Path | None, machine: str, pythons: list[str], trainer: bool) -> None:
    """Pack this softsense and its libraries into one file, for a box with no internet.

    Run it on any computer that has internet. On the box: sudo python3 FILE
    """
    import hashlib
    import tempfile

    from softsense_deploy.install.bundles import Label, write_bundle
    from softsense_deploy.install.downloads import download
    from softsense_deploy.install.programs import Pip
    from softsense_deploy.install.wheels import get_wheel

    out = out or Path(f"softsense-{__version__}-{machine}.pyz")
    check_output(out, [])
    with tempfile.TemporaryDirectory() as scratch:
        pip = Pip(Path(scratch))
        wheel, wheels = get_wheel(None, pip), []
        for python in pythons:
            click.echo(f"Fetching the wheels for Python {python} on {machine}")
            wheels += download(wheel, trainer, machine, python, pip)
        write_bundle(out, Label(machine, pythons, trainer), wheels)
    with out.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    click.echo(f"Wrote {out}: {out.stat().st_size / 1e6:.0f} MB, SHA-256 {digest}")
    click.echo(f"Copy it to the box, and run there: sudo python3 {out.name}")
