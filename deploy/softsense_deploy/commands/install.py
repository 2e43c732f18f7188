"""`softsense install`: set the agent up as a service, upgrade it, or remove it."""

from pathlib import Path

import click

SYSTEM_PYTHON = Path("/usr/bin/python3")


@click.command()
@click.argument("source", required=False, type=click.Path(exists=True, path_type=Path))
@click.option(
    "--trainer/--no-trainer",
    default=None,
    help="Add the trainer, for retraining on the box.  [default: as installed or bundled]",
)
@click.option("--dry-run", is_flag=True, help="Show the steps, and change nothing.")
@click.option("--uninstall", is_flag=True, help="Remove the program. Settings and data stay.")
@click.option(
    "--python",
    type=click.Path(dir_okay=False, path_type=Path),
    default=SYSTEM_PYTHON,
    show_default=True,
    help="The Python for the service. It must not be in a home folder.",
)
@click.option(
    "--root",
    type=click.Path(file_okay=False, path_type=Path),
    help="Only lay the files out under this folder, to try it: no sudo, user or service.",
)
def command(
    source: Path | None,
    trainer: bool | None,
    dry_run: bool,
    uninstall: bool,
    python: Path,
    root: Path | None,
) -> None:
    """Set the agent up as a systemd service on this box, or upgrade it.

    SOURCE is a checkout, a wheel or a bundle. Without it, the softsense that you are running
    installs itself. It is safe to repeat: settings and data are kept, and the old version
    stays in service unless the new one accepts the configuration and comes up.
    """
    from softsense_deploy.install.origin import choose_origin
    from softsense_deploy.install.plans import alone_on, installation, removal
    from softsense_deploy.install.platforms import require_fit
    from softsense_deploy.install.systems import find_system, require_powers

    require_fit()
    system = find_system(root)
    if uninstall:
        steps = removal(system)
    else:
        origin = choose_origin(source, trainer, python.absolute(), system.layout)
        steps = installation(origin, system, click.echo)
    if dry_run:
        for step in steps:
            click.echo(f"- {step.text}")
        click.echo("This was a dry run: nothing has changed.")
        return
    require_powers(system)
    with alone_on(system.layout):
        for step in steps:
            click.echo(f"- {step.text}")
            step.do()
